"""Works out when a slow operation really ran.

Its duration is exact, but its timestamp is not. That may be cut to the second, or come from a
cached clock that stands still during a pause, so a result can be stamped before the pause that
delayed it. Nothing begins or ends during a pause, so an operation contains a whole pause or none of
it. It is moved, within the error of its stamp, to where it contains the most paused time.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lagscope.analysis.silence import Silence
from lagscope.model.observations import Operation, Stop
from lagscope.model.spans import overlap, time_within
from lagscope.model.waits import Wait

# OpenDJ's cached clock ticks every 200 ms.
_CLOCK_TICK_S = 0.21
# The two logs' clocks, and an anchor taken from the process's start, differ by this much.
_SKEW_S = 0.06


class Placed(NamedTuple):
    operation: Operation
    start: float
    end: float
    stops: tuple[Stop, ...] = ()  # those that it was caught in

    @property
    def etime_s(self) -> float:
        """With any time in a queue that the server's own etime leaves out."""
        return (self.operation.response_ns or 0) / 1e9

    @property
    def queued_s(self) -> float:
        return (self.operation.queue_ns or 0) / 1e9

    @property
    def stopped_s(self) -> float:
        return min(self.etime_s, sum(stop.duration_s for stop in self.stops))


def search_span(operation: Operation, stamp_step_s: float) -> tuple[float, float]:
    """Every pause that `place` could match touches this span."""
    etime_s = (operation.response_ns or 0) / 1e9
    return operation.end - etime_s - _SKEW_S, operation.end + _blur_s(stamp_step_s) + etime_s


def place(
    operation: Operation, stamp_step_s: float, stops: Sequence[Stop], holes: Sequence[Silence]
) -> Placed:
    etime_s = (operation.response_ns or 0) / 1e9
    as_stamped = operation.end + (stamp_step_s / 2 if stamp_step_s >= 0.1 else 0)
    earliest, latest = operation.end - _SKEW_S, operation.end + _blur_s(stamp_step_s)
    # An operation can still begin while the JVM waits for its last threads to halt.
    fitting = [
        stop for stop in stops if stop.duration_s - (stop.reaching_s or 0) <= 1.1 * etime_s + 0.003
    ]

    def caught_in(end: float) -> Placed:
        held = (
            stop
            for stop in fitting
            if overlap(end - etime_s, end, stop.start, stop.end)
            >= 0.8 * min(stop.duration_s, etime_s)
        )
        return Placed(operation, end - etime_s, end, tuple(held))

    longest = sorted(fitting, key=lambda stop: -stop.duration_s)[:8]
    ends = [as_stamped, *(end for stop in longest for end in (stop.end, stop.start + etime_s))]
    possible = [
        each for each in map(caught_in, ends) if earliest <= each.end <= latest + each.stopped_s
    ]
    best = max(possible, key=_time_in_stops)
    if best.stopped_s >= etime_s / 2:
        return best
    for hole in holes:
        alike = 0.5 * hole.duration_s <= etime_s <= 1.5 * hole.duration_s + 0.2
        if alike and hole.start - _blur_s(stamp_step_s) <= operation.end <= hole.end + 0.2:
            return caught_in(hole.end)
    return possible[0]


def onto_waits(placed: Placed, stamp_step_s: float, waits: Sequence[Wait]) -> Placed:
    """The kernel's times are exact, so an operation is slid onto the wait that fits it best."""
    if placed.stopped_s >= placed.etime_s / 2 or not waits or stamp_step_s < 0.1:
        return placed
    earliest, length_s = placed.operation.end, placed.etime_s

    def fit(end: float) -> float:
        return max(
            round(overlap(end - length_s, end, wait.start, wait.end), 2) ** 2
            / max(wait.longest_ms / 1000, length_s)
            * (0.5 if wait.waiting == 1 and wait.kind in ("unanswered", "backend") else 1)
            for wait in waits
        )

    ends = (min(max(wait.end, earliest), earliest + stamp_step_s) for wait in waits)
    end = max((placed.end, *ends), key=fit)
    return placed._replace(start=end - length_s, end=end)


def _time_in_stops(placed: Placed) -> float:
    spans = ((stop.start, stop.end) for stop in placed.stops)
    return round(time_within(spans, placed.start, placed.end), 3)


def _blur_s(stamp_step_s: float) -> float:
    return stamp_step_s + _CLOCK_TICK_S + _SKEW_S
