"""Host samples that have left the timeline, compressed, since no log could supply them again."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from heapq import nlargest

from lagscope.model.inputs import Window
from lagscope.model.observations import Observation
from lagscope.model.outliers import Outlier
from lagscope.model.spans import Spans

SHELF_BYTES = 16_000_000
_OUTLIERS_HONOURED = 100
_CONTEXT_S = 60


class HostSampleCache:
    def __init__(self) -> None:
        self._blocks: dict[Window, bytes] = {}
        self._bytes = 0

    def put(self, span: Window, samples: list[Observation], outliers: Iterable[Outlier]) -> None:
        """When full, the oldest block goes first, unless it is near a large outlier."""
        if not samples:
            return
        self._blocks[span] = zlib.compress(pickle.dumps(samples), 1)
        self._bytes += len(self._blocks[span])
        if self._bytes <= SHELF_BYTES:
            return
        precious = Spans()
        for outlier in nlargest(_OUTLIERS_HONOURED, outliers, key=lambda each: each.size_ms):
            precious.add(outlier.start - _CONTEXT_S, outlier.end + _CONTEXT_S)
        for oldest in sorted(self._blocks, key=lambda each: (precious.touch(*each), each)):
            if self._bytes > SHELF_BYTES:
                self._bytes -= len(self._blocks.pop(oldest))

    def take(self, window: Window) -> Iterator[Observation]:
        """Whole blocks, so there may be some from outside the window.

        They are chosen at once but unpacked one by one: all of them together take gigabytes.
        """
        blocks = [block for span, block in self._blocks.items() if window.touches(*span)]
        return (sample for block in blocks for sample in pickle.loads(zlib.decompress(block)))
