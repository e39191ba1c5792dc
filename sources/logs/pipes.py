"""Standard input and named pipes: read once, as the bytes come."""

import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import STANDARD_INPUT, Input
from lagscope.model.observations import Origin
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.compression import decompressed
from lagscope.sources.logs.faults import unreadable
from lagscope.sources.logs.file import LogFile
from lagscope.sources.logs.names import unique_origin
from lagscope.sources.logs.streams import Chunk, ReadAhead, chunks_of

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_SPOOL_BYTES = 256 << 20
QUEUE_DEPTH = 16
_PIPE_BYTES = 1 << 20
_TRICKLE_BYTES = 32 << 10
_GATHER_S = 0.02


def is_pipe(path: str) -> bool:
    if path == STANDARD_INPUT:
        return True
    try:
        mode = Path(path).stat().st_mode
    except (OSError, ValueError):
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or path == "/dev/stdin"


def pipe_name(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def pipe_origin(given: Input, taken: Sequence[Origin]) -> Origin:
    name = "stdin" if given.path == STANDARD_INPUT else given.path
    return unique_origin(given.server, Path(name), taken)


class Spool:
    """The latest lines of a pipe, in two nameless files that take turns."""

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
        files = [LogFile(partial(_reader, *part), context, part[1]) for part in self._parts]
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


class _View(RawIOBase):
    """A file up to a size, with a position of its own."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._size, self._position = file, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (self._position if whence == os.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        room = memoryview(buffer)[: max(self._size - self._position, 0)]
        count = os.preadv(self._file.fileno(), [room], self._position)
        self._position += count
        return count


def _reader(file: BinaryIO, size: int) -> BinaryIO:
    return BufferedReader(_View(file, size))


def read_pipe(
    path: str, spool: Spool | None, on_chunk: Callable[[], None] | None = None
) -> ReadAhead:
    """Start reading. With `on_chunk` the pipe is live, and small writes are gathered."""
    descriptor = None
    if path in (STANDARD_INPUT, "/dev/stdin"):
        try:
            descriptor = os.dup(0)  # the screen is about to put the terminal there
        except OSError as error:
            raise unreadable(pipe_name(path), error) from None
        if os.isatty(descriptor):
            os.close(descriptor)
            raise UnusableInput("standard input is a terminal; pipe a log in, or name a file")
    elif not os.access(path, os.R_OK):
        raise unreadable(path, PermissionError("permission denied"))
    blocks = _arriving(path if descriptor is None else descriptor, gather=on_chunk is not None)
    chunks = chunks_of(decompressed(blocks, _PIPE_BYTES))
    return ReadAhead(
        spool.keep(chunks) if spool else chunks, QUEUE_DEPTH, on_chunk or (lambda: None)
    )


def _arriving(source: str | int, gather: bool) -> Iterator[bytes]:
    with open(source, "rb", buffering=0) as pipe:  # noqa: PTH123 - or a descriptor
        with suppress(OSError, ImportError, AttributeError):
            import fcntl

            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        while (block := pipe.read(_PIPE_BYTES)) != b"":
            if block:  # None from a pipe that was left non-blocking
                yield block
            if not block or (gather and len(block) < _TRICKLE_BYTES):
                time.sleep(_GATHER_S)
