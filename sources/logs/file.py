"""One saved file: what it holds, and from when to when."""

import os
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import copy
from itertools import chain
from pathlib import Path
from sys import maxsize
from typing import BinaryIO

from lagscope.model.inputs import GroupKey
from lagscope.model.observations import Origin, Source
from lagscope.model.where import Where
from lagscope.parsers.detect import LogParser, detect_log
from lagscope.parsers.encodings import encoding_of, split_after
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.compression import (
    BLOCK_BYTES,
    MAGIC_BYTES,
    CutOff,
    compression_of,
    decompressed,
)
from lagscope.sources.logs.names import rotated_files_of
from lagscope.sources.logs.streams import Chunk, chunks_of
from lagscope.sources.remote.paths import path_of

ROTATED_KINDS = ("access", "gc", "events")
SAMPLE_BYTES = 64 << 10
HEAD_BYTES = 4096
MAX_BANNER_BYTES = 4 << 20
PROBE_BYTES = 8 << 10
PROBE_LINES = 9
STRAY_S = 3600  # a first or last stamp this far from its neighbours is not believed
_SMALL_ARCHIVE_BYTES = 256 << 10
# Read enough that nearly every block comes out full, so that the allocator can reuse their memory.
_COMPRESSED_BLOCK_BYTES = 512 << 10


def content_start(file: BinaryIO) -> int:
    """Where the content begins, after the NULs that truncation under a writer leaves."""
    file.seek(0)
    if file.read(4) != bytes(4):
        return 0
    try:
        position = file.seek(0, os.SEEK_DATA)
    except (OSError, AttributeError, ValueError):
        position = file.seek(0)
    while block := file.read(SAMPLE_BYTES):
        if content := block.lstrip(b"\0"):
            return position + len(block) - len(content)
        position += len(block)
    return position


def head_of(blocks: Iterator[bytes]) -> tuple[int, bytes]:
    """A stream's first bytes, which identify it under any name, and their offset."""
    start, head = 0, b""
    try:
        for block in blocks:
            if not head and (start or block.startswith(bytes(4))):
                content = block.lstrip(b"\0")
                start, block = start + len(block) - len(content), content
            if len(head := head + block[:HEAD_BYTES]) >= HEAD_BYTES:
                break
    except CutOff:
        pass
    return start, head[:HEAD_BYTES]


def same_beginning(one: bytes, other: bytes) -> bool:
    return bool(one and other) and (one.startswith(other) or other.startswith(one))


class LogFile:
    """A file, or anything else that can be read more than once."""

    def __init__(
        self, opener: Callable[[], BinaryIO], context: LogContext, size: int | None = None
    ) -> None:
        """With a `size`, seeking is taken to be cheap."""
        self.context = context
        self.opener = opener
        self.size = size or 0
        self.probe: LogParser | None = None  # for telling times; None unless recognised
        self.first: float | None = None
        self.last: float | None = None  # of a large compressed file: at least this
        self.knows_last = False
        self.probed: dict[int, tuple[tuple[int, float], ...]] = {}  # `order` keeps its work here
        self._packed_sample = b""  # a set may have hundreds of files
        with opener() as file:
            self.seekable = size is not None and not compression_of(file.read(MAGIC_BYTES))
            self.start = content_start(file) if self.seekable else 0
        self.head = head_of(self.blocks(self.start, block_bytes=HEAD_BYTES))[1]
        self.encoding = encoding_of(self.head)

    @property
    def path(self) -> Path:
        return path_of(self.context.path)

    @property
    def kind(self) -> str:
        return self.probe.source.kind if self.probe else "unknown"

    @property
    def source(self) -> Source:
        """The `Source` of a file that was recognised."""
        assert self.probe
        return self.probe.source

    @property
    def _sample(self) -> bytes:
        return zlib.decompress(self._packed_sample)

    def blocks(
        self,
        start: int = 0,
        end: int | None = None,
        block_bytes: int = BLOCK_BYTES,
        on_read: Callable[[int], None] = lambda count: None,
    ) -> Iterator[bytes]:
        """Its content. Offsets are for seekable files only."""

        def stored(size: int) -> Iterator[bytes]:
            with self.opener() as file:
                if start:
                    file.seek(min(start, self.size))
                position, stop = start, maxsize if end is None else end
                while position < stop and (block := file.read(min(size, stop - position))):
                    position += len(block)
                    on_read(len(block))
                    yield block

        if self.seekable:
            return stored(block_bytes)
        return decompressed(stored(min(block_bytes, _COMPRESSED_BLOCK_BYTES)), block_bytes)

    def chunks(
        self,
        start: int = 0,
        end: int | None = None,
        block_bytes: int = BLOCK_BYTES,
        on_read: Callable[[int], None] = lambda count: None,
    ) -> Iterator[Chunk]:
        """The whole lines between two offsets."""
        start = max(start - start % len(self.encoding.newline), self.start)
        return chunks_of(
            self.blocks(start, end, block_bytes, on_read),
            self.encoding,
            mid_line=start > self.start,
            to_the_end=end is None or end >= self.size,
        )

    def lines_at(self, offset: int, size: int) -> bytes:
        chunks = self.chunks(offset, max(offset, self.start) + size)
        return b"".join(piece for chunk in chunks for piece in chunk.pieces)

    def parser(
        self,
        origin: Origin | None = None,
        where: Where | None = None,
        group_by: GroupKey | None = None,
    ) -> LogParser:
        """A fresh one, for a file that was recognised."""
        context = self.context._replace(origin=origin or self.context.origin)
        options = context.options._replace(
            where=where or context.options.where, group_by=group_by or context.options.group_by
        )
        parser = detect_log(self._sample, context._replace(options=options))
        assert parser, "detection depends on the sample alone"
        return parser

    def parser_after(
        self,
        parser: LogParser | None,
        origin: Origin,
        where: Where | None = None,
        group_by: GroupKey | None = None,
    ) -> LogParser:
        """The previous file's parser, ready for this file, or a new one if the format changed."""
        if not parser or (self.probe and not _is_same_layout(parser, self.probe)):
            return self.parser(origin, where, group_by)
        parser.next_file(self.context._replace(origin=origin))
        return parser

    def recognise(self) -> bool:
        """Find its format and its times. The end tells how a live log is written now."""
        tail = self.read_tail() if self.seekable else b""
        self.context = self.context._replace(tail=tail, head=self._first_lines())
        if not (self.context.following and self._detect(tail) and self.kind == "access"):
            any(map(self._detect, chain(self._samples(), [tail])))
        if self.probe and self.kind == "gc" and not self.seekable:
            self.context = self.context._replace(tail=self.read_tail())
            self._detect(self._sample)
        if self.kind in ROTATED_KINDS:
            self._find_times()
        if self.kind != "gc":
            self.context = self.context._replace(tail=b"")
        return self.probe is not None

    def recognise_as(self, sibling: "LogFile") -> bool:
        """For a part of a set that has too few records to be known by itself."""
        self.context = self.context._replace(tail=self.read_tail())
        if self._detect(sibling._sample):
            self._find_times()
        return self.first is not None

    def read_tail(self) -> bytes:
        """Its last lines. A compressed file has to be read through for them."""
        if self.seekable:
            return self.lines_at(self.size - SAMPLE_BYTES, SAMPLE_BYTES)
        tail = b""
        for chunk in self.chunks():
            for piece in chunk.pieces:
                tail = (tail + piece[-2 * SAMPLE_BYTES :])[-2 * SAMPLE_BYTES :]
        return tail if len(tail) < 2 * SAMPLE_BYTES else tail[tail.find(b"\n") + 1 :]

    def find_last(self) -> float | None:
        if self.probe and not self.knows_last:
            times = self.probe.times(self.context.tail or self.read_tail(), PROBE_LINES, last=True)
            self.last, self.knows_last = max(_without_strays(times), default=self.last), True
        return self.last

    def relocated(self) -> "LogFile | None":
        """This log, read from wherever rotation has put its content since."""
        if self.kind not in ROTATED_KINDS:
            return self
        for path in chain([self.path], rotated_files_of(self.path)):
            with suppress(OSError):
                if (there := open_file(path, self.context)).head.startswith(self.head):
                    moved = copy(self)
                    moved.opener, moved.start = there.opener, there.start
                    moved.seekable = there.seekable
                    return moved
        return None

    def grown(self) -> "LogFile":
        """This live file with what has been written since it was recognised."""
        grown = copy(self)
        with suppress(OSError):
            if self.seekable and (size := self.path.stat().st_size) > self.size:
                grown.size, grown.knows_last = size, False
                grown.context = self.context._replace(tail=b"")
                grown.find_last()
        return grown

    def forget_times(self) -> None:
        """Forget the times of a log that was dated by its modification time, which has since
        changed.
        """
        self.first = self.last = None
        self.knows_last = True

    def _first_lines(self) -> bytes:
        lines = next(self.chunks(block_bytes=PROBE_BYTES), Chunk([])).joined()
        return bytes(split_after(lines, PROBE_BYTES)[0])

    def _detect(self, sample: bytes) -> bool:
        if sample.strip() and (parser := detect_log(sample, self.context)):
            self.probe, self._packed_sample = parser, zlib.compress(sample, 1)
            return True
        return False

    def _samples(self) -> Iterator[bytes]:
        """One stretch after another, since start-up output may come first."""
        if self.head.count(0) > len(self.head) // 8 and self.encoding.codec == "utf-8":
            yield self.head.partition(bytes(4))[0].rpartition(b"\n")[0] + b"\n"
            return  # binary, or a short log before a hole
        pending, seen = b"", 0
        for chunk in self.chunks(block_bytes=SAMPLE_BYTES):
            pending += chunk.joined()
            while len(pending) >= SAMPLE_BYTES:
                sample, pending = map(bytes, split_after(pending, SAMPLE_BYTES))
                yield sample
                seen += len(sample)
            if seen > MAX_BANNER_BYTES:
                return
        yield pending

    def _find_times(self) -> None:
        assert self.probe
        if self.kind == "gc":  # its first lines may say how to place it
            self.probe.feed(self._sample)
            self.probe.finish()
        for sample in self._samples():
            if times := self.probe.times(sample, PROBE_LINES):
                self.first = min(_without_strays(times))
                self.last = max(_without_strays(self.probe.times(sample, PROBE_LINES, last=True)))
                break
        if self.seekable or self.context.tail or 0 < self.size <= _SMALL_ARCHIVE_BYTES:
            self.find_last()


def _is_same_layout(one: LogParser, other: LogParser) -> bool:
    """A parser may read another layout of its server's lines without complaint, and wrongly."""
    return one.reads_like(other) and one.source.declaration == other.source.declaration


def median_of(values: Iterable[float]) -> float:
    ordered = sorted(values)  # importing statistics would cost more than a small replay
    return ordered[(len(ordered) - 1) // 2]


def _without_strays(times: list[float]) -> list[float]:
    """Without a stamp that is far from the others, unless they are all far apart."""
    if len(times) < 3:
        return times
    middle = median_of(times)
    reach = STRAY_S + 50 * median_of(abs(time - middle) for time in times)
    return [time for time in times if abs(time - middle) <= reach]


def open_file(path: Path, context: LogContext) -> LogFile:
    """Not yet recognised. Raises OSError."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError("not a regular file")
    context = context._replace(path=str(path), modified=status.st_mtime)
    return LogFile(lambda: path.open("rb", buffering=0), context, status.st_size)
