"""One stretch of a followed log, from one rotation to the next.

A generation is known by its first bytes, not by a name or an inode. Whichever file begins with
those bytes can supply the rest: the live file, its renamed self, a copy or a compressed copy. One
offset serves them all, so each byte is read once.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from lagscope.parsers.encodings import LineDecoder, encoding_of
from lagscope.sources.logs.compression import MAGIC_BYTES, CutOff, compression_of, decompressed
from lagscope.sources.logs.file import HEAD_BYTES, SAMPLE_BYTES, LogFile, content_start, head_of
from lagscope.sources.logs.streams import Chunk
from lagscope.sources.remote.paths import remote_path

if TYPE_CHECKING:
    from lagscope.sources.remote.files import RemoteFile

READ_BYTES = 256 << 10  # small enough to stay in the cache, and for its memory to be reused
_LAST_BYTES = 256
_FRESH_BYTES = 4 << 20
_NUL_PATIENCE_S = 2  # over NFS, fresh data may read as NULs for a moment

Identity = tuple[int, int]
Signature = tuple[int, int, int, int]


class Replaced(Exception):
    """The open file no longer holds the generation."""


def identity_of(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def signature_of(status: os.stat_result) -> Signature:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class OpenLogFile:
    """An open file. Raises OSError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb", buffering=0)
        self._remote = cast("RemoteFile", self._file) if remote_path(path) else None
        try:
            self.stat = self.status()
            self.identity = identity_of(self.stat)
            magic = self.read_at(0, MAGIC_BYTES)
            self.is_compressed = compression_of(magic) is not None
            # A shorter file may still turn out to be compressed.
            self.start, self.head = self.beginning() if len(magic) == MAGIC_BYTES else (0, b"")
        except OSError:
            self.close()
            raise

    def status(self) -> os.stat_result:
        return self._remote.status() if self._remote else os.fstat(self._file.fileno())

    def directory(self) -> Path:
        """Where it is now, or was when it was deleted. Only Linux can tell."""
        with suppress(OSError):
            return Path(f"/proc/self/fd/{self._file.fileno()}").readlink().parent
        return self.path.parent

    def read_at(self, offset: int, size: int) -> bytes:
        if self._remote:
            return self._remote.read_at(offset, size)
        return os.pread(self._file.fileno(), size, offset)

    def beginning(self) -> tuple[int, bytes]:
        if self.is_compressed:
            return head_of(self.content(HEAD_BYTES))
        start = content_start(self._file)
        head = self.read_at(start, HEAD_BYTES).partition(bytes(4))[0]
        return start if head else 0, head

    def content(self, block_bytes: int) -> Iterator[bytes]:
        self._file.seek(0)
        return decompressed(iter(partial(self._file.read, SAMPLE_BYTES), b""), block_bytes)

    def close(self) -> None:
        self._file.close()


class Generation:
    def __init__(self, opened: OpenLogFile) -> None:
        """Nothing is read until `attach`."""
        self.path = opened.path.resolve()
        self.identity = opened.identity
        self.start, self.head = opened.start, opened.head
        self.offset = self.start  # always at the start of a line, bar one longer than a read
        self.modified = opened.stat.st_mtime
        self.opened: OpenLogFile | None = None
        self.is_complete = False  # seen to its end, so a compressed copy has nothing to add
        self.has_more = False
        self.was_sought = False  # elsewhere, after it had left its directory
        self.grew_at: float | None = None
        self.file: LogFile | None = None  # if it was there at the start
        self._decoder: LineDecoder | None = None
        self._last_bytes = b""  # the bytes just before the offset
        self._stream: Iterator[Chunk] | None = None
        self._nuls_since: float | None = None
        self._holes_until = 0
        self._size = READ_BYTES

    def attach(self, opened: OpenLogFile) -> None:
        self.detach()
        self.opened, self.identity, self.path = opened, opened.identity, opened.path.resolve()
        self.head = max(self.head, opened.head, key=len)
        self.is_complete, self.has_more = False, True
        if opened.is_compressed:
            self._stream = self._decompress(opened)

    def detach(self) -> None:
        if self.opened:
            self.opened.close()
        self.opened = self._stream = None
        self.has_more = False

    def skip_to(self, offset: int, opened: OpenLogFile, *, mid_line: bool = False) -> None:
        if offset > self.start:
            encoding = encoding_of(self.head)
            self.offset = offset - offset % len(encoding.newline)
            self._decoder = LineDecoder(encoding, mid_line=mid_line)
            if not opened.is_compressed:
                # A copy may have been taken before the last lines that were read.
                self.offset = min(self.offset, opened.stat.st_size)
                size = min(_LAST_BYTES, self.offset - self.start)
                self._last_bytes = opened.read_at(self.offset - size, size)
                self._holes_until = opened.stat.st_size

    def continues_in(self, opened: OpenLogFile) -> bool:
        """Whether this plain file has the same bytes up to the offset."""
        return (
            bool(self.head)
            and opened.head.startswith(self.head)
            and opened.stat.st_size >= self.offset
            and opened.read_at(self.offset - len(self._last_bytes), len(self._last_bytes))
            == self._last_bytes
        )

    def check(self) -> None:
        """Learn more of the first bytes. Raises Replaced or OSError."""
        if not self.opened or self.opened.is_compressed:
            return
        if not self.head:
            self.start, self.head = self.opened.beginning()
            self.offset = self.start
            return
        head = self.opened.read_at(self.start, HEAD_BYTES).partition(bytes(4))[0]
        if not head.startswith(self.head):
            raise Replaced
        self.head = head

    def read(self, now: float, size: int) -> Chunk:
        """About `size` of what is new. Half a line stays unread. Raises Replaced or OSError."""
        assert self.opened
        before, self._size = self.offset, size
        chunk = next(self._stream, None) if self._stream else self._read_plain(self.opened, now)
        if self.offset > before or self.grew_at is None:
            self.grew_at = now
        if chunk is None:
            self.detach()
        return chunk or Chunk([])

    def retire(self) -> Chunk:
        """Close the file. Only now does a last line without a line end count as complete."""
        assert self.opened
        try:
            rest = self.opened.read_at(self.offset, READ_BYTES) if self.head else b""
            self.check()
        except (OSError, Replaced):
            rest = b""
        self.detach()
        self.is_complete = True
        return self._take(rest, is_last=True)

    def _read_plain(self, opened: OpenLogFile, now: float) -> Chunk:
        if not self.head:
            self.check()
        self.has_more = False
        if not self.head:
            return Chunk([])
        status, behind = opened.status(), len(self._last_bytes)
        data = opened.read_at(self.offset, max(min(status.st_size - self.offset, READ_BYTES), 0))
        # Checked afterwards, so that no truncation can slip in between the check and the read.
        self.check()
        if (
            status.st_size < self.offset
            or opened.read_at(self.offset - behind, behind) != self._last_bytes
        ):
            raise Replaced
        self.modified = status.st_mtime
        data = self._before_fresh_nuls(data, status.st_size, now)
        usable = self._usable(data)
        self.has_more = len(data) == READ_BYTES or (usable > 0 and self._size < len(data))
        return self._take(data[:usable])

    def _before_fresh_nuls(self, data: bytes, size: int, now: float) -> bytes:
        """Stop before NULs at the end of a file, until they have been there for a while."""
        at = data.find(bytes(4)) if 0 in data else -1
        if at < 0 or self.offset + at < self._holes_until or size - self.offset > _FRESH_BYTES:
            self._nuls_since = None
            return data
        if self._nuls_since is None:
            self._nuls_since = now
        if now - self._nuls_since < _NUL_PATIENCE_S:
            return data[:at]
        self._holes_until = size
        return data

    def _usable(self, data: bytes) -> int:
        """Whole lines, or else all of a line that is longer than one read."""
        encoding = encoding_of(self.head)
        whole = encoding.whole_lines(data[: self._size]) or encoding.whole_lines(data)
        return whole or (len(data) if len(data) >= READ_BYTES else 0)

    def _take(self, data: bytes, *, is_last: bool = False) -> Chunk:
        if not data and not is_last:
            return Chunk([])
        self._decoder = decoder = self._decoder or LineDecoder(encoding_of(self.head))
        self.offset += len(data)
        self._last_bytes = (self._last_bytes + data[-_LAST_BYTES:])[-_LAST_BYTES:]
        pieces = decoder.push(data) + (decoder.flush() if is_last else [])
        return Chunk(pieces, decoder.take_too_long())

    def _decompress(self, opened: OpenLogFile) -> Iterator[Chunk]:
        position, held = 0, b""
        try:
            for block in opened.content(READ_BYTES):
                held += block[max(self.offset - position, 0) :]
                position += len(block)
                while usable := self._usable(held):
                    chunk, held = self._take(held[:usable]), held[usable:]
                    yield chunk
        except CutOff:
            return  # still being written: it is taken up again when it has grown
        self.is_complete = True
        yield self._take(held, is_last=True)
