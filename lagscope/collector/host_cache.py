"""Keeps old host samples in compressed form, since no log could supply them again."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from heapq import nlargest
from math import inf

from lagscope.model.inputs import Window
from lagscope.model.observations import Observation
from lagscope.model.outliers import Outlier
from lagscope.model.spans import Spans

MOST_BYTES = 16_000_000
_LARGEST_OUTLIERS = 100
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
        if self._bytes <= MOST_BYTES:
            return
        near_outliers = Spans()
        for outlier in nlargest(_LARGEST_OUTLIERS, outliers, key=lambda each: each.size_ms):
            near_outliers.add(outlier.start - _CONTEXT_S, outlier.end + _CONTEXT_S)
        for oldest in sorted(self._blocks, key=lambda each: (near_outliers.touch(*each), each)):
            if self._bytes > MOST_BYTES:
                self._bytes -= len(self._blocks.pop(oldest))

    def take(self, window: Window, before: float = inf) -> Iterator[Observation]:
        """Whole blocks, so there may be some from outside the window. Any thread may call it.

        They are chosen at once but unpacked one by one: all of them together take gigabytes.
        """
        kept = self._blocks.copy().items()
        blocks = [block for span, block in kept if window.touches(*span) and span.end <= before]
        return (sample for block in blocks for sample in pickle.loads(zlib.decompress(block)))
