"""Blocks of bytes turned into lines, ahead of the parser and in bounded memory."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from queue import Empty, Queue
from typing import Generic, NamedTuple, TypeVar

from lagscope.parsers.encodings import Encoding, LineDecoder, Lines, encoding_of
from lagscope.sources.logs.compression import CutOff

_Item = TypeVar("_Item")


class Chunk(NamedTuple):
    pieces: list[Lines]
    too_long: int = 0  # lines dropped
    trouble: str = ""  # why nothing follows
    stored_bytes: int = 0  # how much of the file it stands for, where that is counted

    @property
    def size(self) -> int:
        return sum(map(len, self.pieces))

    def joined(self) -> bytes:
        return b"".join(self.pieces)


def chunks_of(
    blocks: Iterable[bytes],
    encoding: Encoding | None = None,
    *,
    mid_line: bool = False,
    to_the_end: bool = True,
) -> Iterator[Chunk]:
    """A last line without a line end counts, unless it was cut short: its etime may be, too."""
    blocks = iter(blocks)
    try:
        head = next(blocks, b"")
        decoder = LineDecoder(encoding or encoding_of(head), mid_line=mid_line)
        blocks = chain([head], blocks)
        del head
        for block in blocks:
            yield Chunk(decoder.push(block), decoder.take_too_long())
    except CutOff as error:
        yield Chunk([], trouble=str(error))
    except OSError as error:
        yield Chunk([], trouble=reason_of(error))
    else:
        if to_the_end and (last_line := decoder.flush()):
            yield Chunk(last_line)


def reason_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


class ReadAhead(Generic[_Item]):
    """Reads in a thread, and waits while `depth` chunks or batches are untaken."""

    def __init__(
        self, chunks: Iterator[_Item], depth: int, on_chunk: Callable[[], None] | None = None
    ) -> None:
        self.ended = False
        self._queue: Queue[_Item | Exception | None] = Queue(depth)
        self._closed = False
        self._on_chunk = on_chunk or (lambda: None)
        threading.Thread(target=self._run, args=(chunks,), name="log reader", daemon=True).start()

    @property
    def waiting(self) -> int:
        return self._queue.qsize()

    def take(self, timeout_s: float | None) -> _Item | None:
        """None if nothing came in time, or if all has been taken: then `ended` is set."""
        if self.ended:
            return None
        try:
            chunk = self._queue.get(timeout=timeout_s)
        except Empty:
            return None
        if isinstance(chunk, Exception):
            self.ended = True
            raise chunk
        self.ended = chunk is None
        return chunk

    def close(self) -> None:
        self._closed = self.ended = True
        with suppress(Empty):
            while True:
                self._queue.get_nowait()

    def _run(self, chunks: Iterator[_Item]) -> None:
        try:
            for chunk in chunks:
                if not self._hand_over(chunk):
                    return
        except Exception as error:  # noqa: BLE001 - raised again by `take`
            self._hand_over(error)
        else:
            self._hand_over(None)

    def _hand_over(self, item: _Item | Exception | None) -> bool:
        if not self._closed:
            self._queue.put(item)
            self._on_chunk()
        return not self._closed
