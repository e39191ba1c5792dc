"""Decides which seconds are final, and keeps count of what arrives for them afterwards."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from heapq import heappop, heappush
from math import ceil, floor, inf

from lagscope.model.inputs import Window
from lagscope.model.observations import Stop, Tally
from lagscope.model.spans import overlap
from lagscope.model.stops import StopChange
from lagscope.model.tallies import distribution_of, ops_of

LONGEST_GAP_S = 3600


class Watermark:
    """Hands out each second once, in order, from the first with data to the last."""

    def __init__(self, window: Window, on_gap: Callable[[int, int], None]) -> None:
        self.first: int | None = None
        self.next: float = -inf  # every second before this has been handed out, or skipped
        self._window = window
        self._on_gap = on_gap
        self._filled: list[tuple[int, int]] = []  # a heap of spans with data

    @property
    def waiting_from(self) -> float:
        """The first second with data that is not final yet."""
        return max(self._filled[0][0], self.next, self._window.start) if self._filled else inf

    def fill(self, start: int, end: int) -> None:
        if end > self.next:
            heappush(self._filled, (start, end))

    def fill_seconds(self, epochs: Sequence[int]) -> None:
        """These are in order. Short gaps between them are handed out in any case."""
        first = at = 0
        while at < len(epochs) - 1:
            near = bisect_right(epochs, epochs[at] + LONGEST_GAP_S + 1, at) - 1
            if near == at:
                self.fill(epochs[first], epochs[at] + 1)
                first = near = at + 1
            at = near
        self.fill(epochs[first], epochs[-1] + 1)

    def advance(self, until: float, longest_s: int) -> Iterator[range]:
        """Yield runs of the seconds that end by `until`.

        A gap in the data is yielded, or skipped, only once it is known where the data resumes.
        """
        run = range(0)
        for more in self._pieces(until):
            if more.start == run.stop and len(run) < longest_s:
                run = range(run.start, more.stop)
            else:
                yield from _cut(run, longest_s)
                run = more
        yield from _cut(run, longest_s)

    def _pieces(self, until: float) -> Iterator[range]:
        filled, window = self._filled, self._window
        while filled:
            start, end = filled[0]
            if start - self.next > LONGEST_GAP_S:
                if start + 1 > until:
                    return
                if self.first is not None and start < window.end:
                    self._on_gap(int(self.next), start)
                self.next = start
            beyond = floor(min(end, until))
            low, high = ceil(max(self.next, window.start - 0.999)), ceil(min(beyond, window.end))
            self.next = max(self.next, beyond)
            if low < high:
                self.first = low if self.first is None else self.first
                yield range(low, high)
            if end > until:
                return
            heappop(filled)


def _cut(run: range, longest_s: int) -> Iterator[range]:
    return (run[index : index + longest_s] for index in range(0, len(run), longest_s))


class Lateness:
    """What reached one server's logs after its second was final."""

    def __init__(self) -> None:
        self.total_ops = 0
        self._ops = 0
        self._peak_ms: float | None = None
        self._stopped_s = 0.0

    def __bool__(self) -> bool:
        return bool(self._ops or self._stopped_s > 0)

    def add_tally(self, tally: Tally) -> None:
        self._ops += ops_of(tally)
        self.total_ops += ops_of(tally)
        if (peak_ms := distribution_of((tally,)).peak_ms) is not None:
            self._peak_ms = max(self._peak_ms or 0, peak_ms)

    def add_stops(self, change: StopChange, final: Window) -> None:
        def missed(stop: Stop) -> float:
            if stop.kind == "allocation" or not stop.placed:
                return 0
            return overlap(stop.start, stop.end, *final)

        self._stopped_s += max(0, missed(change.added) - sum(map(missed, change.removed)))

    def take(self, has_access_log: bool, has_gc_log: bool) -> dict[str, float]:
        figures: dict[str, float] = {}
        if has_access_log:
            figures["late"] = self._ops
        if self._peak_ms is not None:
            figures["late_peak_ms"] = self._peak_ms
        if has_gc_log:
            figures["late_gc_ms"] = 1000 * self._stopped_s
        self._ops, self._peak_ms, self._stopped_s = 0, None, 0
        return figures
