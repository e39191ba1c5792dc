"""Sets of time spans."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from lagscope.model.inputs import Window


def overlap(start: float, end: float, other_start: float, other_end: float) -> float:
    return max(0, min(end, other_end) - max(start, other_start))


def time_within(spans: Iterable[tuple[float, float]], start: float, end: float) -> float:
    """How much of `start` to `end` the spans take up. Where they overlap it counts once."""
    total = 0.0
    for span_start, span_end in sorted(spans):
        total += overlap(start, end, span_start, span_end)
        start = max(start, span_end)
    return total


class Spans:
    """A union of spans that grows."""

    def __init__(self) -> None:
        self._starts: list[float] = []
        self._ends: list[float] = []

    def __iter__(self) -> Iterator[Window]:
        return map(Window, self._starts, self._ends)

    def __copy__(self) -> "Spans":
        twin = Spans()
        twin._starts, twin._ends = self._starts[:], self._ends[:]
        return twin

    @property
    def extent(self) -> Window | None:
        return Window(self._starts[0], self._ends[-1]) if self._starts else None

    def add(self, start: float, end: float) -> None:
        first = bisect_left(self._ends, start)
        beyond = bisect_right(self._starts, end)
        if first < beyond:
            start, end = min(start, self._starts[first]), max(end, self._ends[beyond - 1])
        self._starts[first:beyond] = [start]
        self._ends[first:beyond] = [end]

    def within(self, start: float, end: float) -> Iterator[Window]:
        """Those that touch the span, whole."""
        places = slice(bisect_right(self._ends, start), bisect_left(self._starts, end))
        return map(Window, self._starts[places], self._ends[places])

    def touch(self, start: float, end: float) -> bool:
        index = bisect_right(self._ends, start)
        return index < len(self._starts) and self._starts[index] < end

    def contain(self, start: float, end: float) -> bool:
        index = bisect_right(self._starts, start) - 1
        return index >= 0 and self._ends[index] >= end
