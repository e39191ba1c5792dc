"""Standard input and named pipes, replayed or followed: read once, as the bytes come."""

import errno
import fcntl
import mmap
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO, cast

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import ALL_TIME, STANDARD_INPUT, Input, Window
from lagscope.model.observations import Note, Observation, Origin, Source
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.compression import decompressed
from lagscope.sources.logs.coverage import FollowerStatus, within
from lagscope.sources.logs.errors import unreadable, unrecognised
from lagscope.sources.logs.file import MAX_BANNER_BYTES, ROTATED_KINDS, SAMPLE_BYTES, LogFile
from lagscope.sources.logs.parsing import DetectingParser
from lagscope.sources.logs.raw import RawFiles
from lagscope.sources.logs.streams import Chunk, ReadAhead, chunks_of
from lagscope.sources.protocol import RawLog

MAX_SPOOL_BYTES = 256 << 20
_QUEUE_DEPTH = 16
_PIPE_BYTES = 1 << 20
_POLL_BYTES = 4 << 20
_TRICKLE_BYTES = 32 << 10
_GATHER_S = 0.02
_WAIT_S = 0.25
_IDLE_S = 5
_HELD_S = 6 * 3600  # a longer window is not kept in memory until the pipe ends
_LIVE_S = 300  # a log that ends longer ago than this is an old one, not a quiet one


class _Pipe:
    def __init__(
        self,
        given: Input,
        origin: Origin,
        keep: bool,
        on_chunk: Callable[[], None] | None = None,
        descriptor: int | None = None,
    ) -> None:
        """With `on_chunk` the pipe is being followed. A `descriptor` is read in its place."""
        self.path = "standard input" if given.path == STANDARD_INPUT else given.path
        self.ended = False
        self._context = LogContext(origin, given.options, self.path, following=on_chunk is not None)
        self._lines = DetectingParser(self._context)
        self._taken_bytes = 0
        self._spool = Spool() if keep else None
        chunks = chunks_from(descriptor or given.path, gather=self._context.following)
        self._reader = ReadAhead(
            self._spool.keep(chunks) if self._spool else chunks, _QUEUE_DEPTH, on_chunk
        )

    @property
    def clock(self) -> float | None:
        return self._lines.clock

    @property
    def raw_logs(self) -> list[RawLog]:
        parser = self._lines.parser
        if not parser or parser.source.kind not in ROTATED_KINDS:
            return []
        return [RawFiles(lambda: parser.source, self._kept_files, self._extent)]

    def close(self) -> None:
        self.ended = True
        self._reader.close()

    def _kept_files(self) -> list[LogFile]:
        return self._spool.files(self._context) if self._spool else []

    def _extent(self) -> Window | None:
        first = self._lines.first
        return None if first is None else Window(first, self.clock or first)

    def _take(self, timeout_s: float) -> bool:
        if chunk := self._reader.take(timeout_s):
            self._taken_bytes += chunk.size + chunk.too_long
            self._lines.add(chunk)
        return chunk is not None

    def _unusable(self) -> UnusableInput:
        reason = "empty; pipe a log in, or name a file"
        if self._taken_bytes:
            reason = unrecognised(self._context.options, self._lines.context.head)
        return UnusableInput(f"{self.path}: {reason}")


class PipeArchive(_Pipe):
    """A pipe, to its end. Opening waits until its first lines can be recognised."""

    own_window = None

    def __init__(self, given: Input, origin: Origin, keep: bool) -> None:
        super().__init__(given, origin, keep)
        while not self._lines.parser:
            if self._reader.ended or self._taken_bytes > MAX_BANNER_BYTES:
                self.close()
                raise self._unusable()
            if not self._take(_WAIT_S) or self._taken_bytes >= SAMPLE_BYTES:
                self._lines.detect()
        self._parser = self._lines.parser
        self._window = ALL_TIME

    @property
    def clock(self) -> float | None:
        """Until the pipe ends, more lines of the window may come, as from `cat one two`."""
        clock, (start, end) = self._lines.clock, self._window
        if clock is None or abs(clock - time.time()) < _LIVE_S:  # a live one never ends
            return clock
        return min(clock, start if end - start <= _HELD_S else end - _LIVE_S)

    @property
    def progress(self) -> tuple[int, int]:
        return self._taken_bytes, 0

    def last_time(self) -> float | None:
        return None

    def seek(self, window: Window) -> None:
        self._window = window

    def read(self) -> list[Observation]:
        if self.ended:
            return []
        if not self._lines.pending:
            self._take(_WAIT_S)
        batch = self._lines.step()
        self.ended = self._reader.ended and not self._lines.pending
        return list(within(batch + self._parser.finish() if self.ended else batch, self._window))


class PipeFollower(_Pipe):
    def __init__(
        self,
        given: Input,
        origin: Origin,
        wake: Callable[[], None],
        keep: bool,
        descriptor: int | None = None,
    ) -> None:
        self._wake = wake
        self._is_idle = True
        self._is_live = False
        self._read_at = 0.0
        self._unpolled = 0
        super().__init__(given, origin, keep, self._on_chunk, descriptor)
        self._status = FollowerStatus(Source(origin, "unknown", path=self.path))

    @property
    def behind(self) -> bool:
        return self._has_lines_to_parse() or self._reader.waiting > _QUEUE_DEPTH // 2

    def poll(self, now: float) -> list[Observation]:
        """Raises UnusableInput if the pipe closes and nothing in it was recognised."""
        if self.ended:
            return []
        self._unpolled = 0
        enough = self._taken_bytes + (0 if self._has_lines_to_parse() else _POLL_BYTES)
        while self._taken_bytes < enough and self._take(0):
            self._read_at = now
        self._is_idle = now - self._read_at > _IDLE_S
        self._lines.detect()
        parsed, parser = self._lines.step(now if self._is_live else None), self._lines.parser
        self.ended = self._reader.ended and not self._has_lines_to_parse()
        if not parser:
            if self.ended:
                raise self._unusable()
            waiting = f"{self.path} has no recognised line yet"
            return self._status.report(parsed, self._status.source._replace(waiting=waiting))
        if not self._lines.pending:
            parsed += parser.finish() if self.ended else parser.drain()
        self._is_live = self._is_live or abs(now - (self.clock or 0)) < _LIVE_S
        observations = self._status.report(parsed, parser.source, parser.gc_source)
        if self._is_live and not self.ended and not self.behind:
            observations += self._status.quiet_time(now)
        if self.ended:
            observations.append(Note(self._context.origin, "warning", f"{self.path} has ended"))
        return observations

    def _has_lines_to_parse(self) -> bool:
        return bool(self._lines.parser and self._lines.pending)

    def _on_chunk(self) -> None:
        """A busy pipe waits for the timer, unless the writer is about to be held up."""
        self._unpolled += 1
        if self._is_idle or self._unpolled == _QUEUE_DEPTH - 2:
            self._is_idle = False
            self._wake()


class Spool:
    """Keeps the latest lines of a pipe, in two temporary files that are used in turn."""

    def __init__(self, limit: int = MAX_SPOOL_BYTES) -> None:
        self._limit = limit
        self._parts: list[tuple[BinaryIO, int]] = []

    def keep(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            try:
                self._add(chunk.joined())
            except OSError:  # a full disk costs the old lines, not the monitor
                self._parts = []
            yield chunk

    def files(self, context: LogContext) -> list[LogFile]:
        context = context._replace(modified=time.time())
        files = [
            LogFile(partial(_reader, *part), context, part[1]) for part in self._parts if part[1]
        ]
        return [file for file in files if file.recognise()]

    def _add(self, lines: bytes) -> None:
        from tempfile import TemporaryFile

        parts = self._parts  # replaced, never changed, since other threads read it
        if not parts or parts[-1][1] + len(lines) > self._limit // 2:
            parts = [*parts[-1:], (TemporaryFile(prefix="lagscope-"), 0)]  # noqa: SIM115
        file, size = parts[-1]
        file.write(lines)
        file.flush()
        self._parts = [*parts[:-1], (file, size + len(lines))]


def _reader(file: BinaryIO, size: int) -> BinaryIO:
    """The file up to this size, with a position of its own."""
    return cast(BinaryIO, mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ))


def chunks_from(pipe: str | int, gather: bool = False) -> Iterator[Chunk]:
    """Raises UnusableInput at once, and reads only when asked."""
    blocks = _arriving(_opened(pipe) if isinstance(pipe, str) else pipe, gather)
    return chunks_of(decompressed(blocks, _PIPE_BYTES))


def _opened(path: str) -> str | int:
    """A named pipe is only checked: opening it would wait for its writer."""
    if path not in (STANDARD_INPUT, "/dev/stdin"):
        if not os.access(path, os.R_OK):
            code = errno.EACCES if os.path.lexists(path) else errno.ENOENT
            raise unreadable(path, OSError(code, os.strerror(code)))
        return path
    if os.isatty(0):
        raise UnusableInput("standard input is a terminal; pipe a log in, or name a file")
    try:
        return os.dup(0)  # the screen is about to put the terminal there
    except OSError as error:
        raise unreadable("standard input", error) from None


def _arriving(source: str | int, gather: bool) -> Iterator[bytes]:
    """With `gather`, small writes are given a moment to add up."""
    with open(source, "rb", buffering=0) as pipe:  # noqa: PTH123 - or a descriptor
        with suppress(OSError, AttributeError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        while (block := pipe.read(_PIPE_BYTES)) != b"":
            if block:  # None from a pipe that was left non-blocking
                yield block
            if not block or (gather and len(block) < _TRICKLE_BYTES):
                time.sleep(_GATHER_S)
