"""Host samples that have left the timeline, compressed, since no log could supply them again."""

import pickle
import zlib
from collections.abc import Callable, Iterator

from lagscope.model.inputs import Window
from lagscope.model.observations import Observation

SHELF_BYTES = 16_000_000


class Shelf:
    def __init__(self) -> None:
        self._blocks: dict[Window, bytes] = {}
        self._bytes = 0

    def put(
        self, span: Window, samples: list[Observation], matters: Callable[[Window], bool]
    ) -> None:
        """When full, the oldest block that does not matter goes first."""
        if not samples:
            return
        self._blocks[span] = zlib.compress(pickle.dumps(samples), 1)
        self._bytes += len(self._blocks[span])
        while self._bytes > SHELF_BYTES:
            oldest = next(iter(self._blocks))
            spare = next((each for each in self._blocks if not matters(each)), span)
            self._bytes -= len(self._blocks.pop(oldest if spare == span else spare))

    def take(self, window: Window) -> Iterator[Observation]:
        """Whole blocks, so there may be some from outside the window."""
        for span, block in self._blocks.items():
            if window.touches(*span):
                yield from pickle.loads(zlib.decompress(block))
