"""Each shape's response times over a second or a longer period, as coarse histograms.

A histogram is one integer with a lane of 32 bits for each bucket, four buckets to a doubling. So
adding two is `+`, and calm time costs a few operations for each period and shape.
"""

from bisect import bisect_left
from itertools import accumulate, groupby
from math import ceil, log2
from operator import itemgetter
from struct import unpack

from lagscope.model.timeline import Timeline
from lagscope.parsers.access.totals import LANE_BITS, LANE_FLOORS_NS, periods
from lagscope.parsers.access.totals import Period as Period

_LANES_PER_DOUBLING = 4
_FIRST_EDGE_MS = LANE_FLOORS_NS[1] / 1e6
# 2**32 leaves 1 when divided by this, so the remainder of a histogram is the sum of its lanes,
# up to 858 million. Python divides several times faster by a number under 2**30.
_LANE_SUM = ((1 << LANE_BITS) - 1) // 5


def periods_of(
    timeline: Timeline, start: float, end: float, step_s: int
) -> dict[int, list[Period]]:
    """By their starts, in order of time. Periods without operations are left out."""
    found = periods(timeline.blocks_between(start, end), start, end, step_s)
    return {at: list(shapes) for at, shapes in groupby(found, itemgetter(0))}


def count_from(histogram: int, lane: int = 0) -> int:
    """How many are in this lane or a slower one."""
    return (histogram >> LANE_BITS * lane) % _LANE_SUM


def edge_ms(lane: float) -> float:
    """Where a lane begins."""
    return _FIRST_EDGE_MS * 2 ** ((lane - 1) / _LANES_PER_DOUBLING)


def lane_near(ms: float) -> int:
    return round(_position(ms))


def lane_over(ms: float) -> int:
    """The first lane in which everything took at least that long."""
    return ceil(_position(ms))


def _position(ms: float) -> float:
    return 1 + _LANES_PER_DOUBLING * log2(max(ms / _FIRST_EDGE_MS, 1))


class Ranks:
    """Reads times off a histogram, to within about 10%."""

    def __init__(self, histogram: int) -> None:
        lanes = ceil(histogram.bit_length() / LANE_BITS)
        counts = unpack(f"<{lanes}I", histogram.to_bytes(4 * lanes, "little"))
        self._running: list[int] = list(accumulate(counts))
        self.count = self._running[-1] if lanes else 0

    def quantile_ms(self, share: float) -> float:
        return self.slowest_ms(self.count - share * (self.count - 1))

    def slowest_ms(self, rank: float) -> float:
        """Rank 1 is the slowest of all."""
        place = max(self.count - rank, 0) + 0.5
        lane = bisect_left(self._running, place)
        if lane == 0:
            return 0
        below = self._running[lane - 1]
        return edge_ms(lane + (place - below) / (self._running[lane] - below))
