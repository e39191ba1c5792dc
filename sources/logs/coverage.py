"""The time that a log covers. Inside it, a second with no line is zero; outside, it is unknown."""

from collections.abc import Iterable, Iterator
from math import floor, inf

from lagscope.model.blocks import Block
from lagscope.model.inputs import Window
from lagscope.model.observations import Coverage, Note, Observation, Origin, Source, Stop, Tally

_IN_FLIGHT_S = 1


class FollowerStatus:
    """What a follower says besides its log's observations: its sources, and quiet time."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.seen: Window | None = None  # the span in which something was counted
        self._reported: dict[Origin, Source] = {}
        self.covered_to: float | None = None

    def report(
        self, parsed: list[Observation], source: Source, gc_source: Source | None = None
    ) -> list[Observation]:
        """`source` stands in for the parser's own, which does not know of waiting."""
        self.source = source
        observations = [seen for seen in parsed if not isinstance(seen, Source)]
        times = [time for seen in observations for time in _times_of(seen)]
        if times:
            times += self.seen or ()
            self.seen = Window(min(times), max(times))
        news = [
            each for each in (source, gc_source) if each and self._reported.get(each.origin) != each
        ]
        self._reported.update((each.origin, each) for each in news)
        return [*news, *observations]

    def quiet_time(self, now: float) -> list[Observation]:
        """Call when the log has been read to its end, so that the time without lines counts as
        zero.
        """
        covering = [
            each
            for each in self._reported.values()
            if each.kind == "access" or each.stops != "none"
        ]
        if self.source.waiting or not covering:
            self.covered_to = None
            return []
        if self.covered_to is None:
            self.covered_to = floor(now)
        until = floor(now - self.source.buffer_s - _IN_FLIGHT_S)
        if until <= self.covered_to:
            return []
        start, self.covered_to = self.covered_to, until
        return [Coverage(source.origin, start, until) for source in covering]


def within(observations: Iterable[Observation], window: Window) -> Iterator[Observation]:
    """Without the operations of the seconds outside the window."""
    start = floor(window.start) if window.start > -inf else -inf
    for seen in observations:
        if isinstance(seen, Block):
            if (inside := seen.cut(start, window.end)) is not None:
                yield inside
        elif not isinstance(seen, Tally) or start <= seen.epoch < window.end:
            yield seen


def from_time(observations: list[Observation], start: float) -> list[Observation]:
    """Without what was read only in order to reach `start`."""

    def is_earlier(seen: Observation) -> bool:
        times = [seen.time] if isinstance(seen, Note) else _times_of(seen)
        return any(time is not None and time < floor(start) for time in times)

    later = without_gap(within(observations, Window(start)), Window(-inf, start))
    return [seen for seen in later if not is_earlier(seen)]


def without_gap(observations: Iterable[Observation], gap: Window) -> Iterator[Observation]:
    """The same, but claiming no coverage inside the gap."""
    for seen in observations:
        if not isinstance(seen, Coverage) or seen.end <= gap.start or seen.start >= gap.end:
            yield seen
            continue
        if seen.start < gap.start:
            yield seen._replace(end=gap.start)
        if seen.end > gap.end:
            yield seen._replace(start=gap.end)


def _times_of(seen: Observation) -> list[float]:
    if isinstance(seen, Block):
        return [seen.start, seen.end - 1]
    if isinstance(seen, Tally):
        return [seen.epoch]
    return [seen.end] if isinstance(seen, Stop) and seen.placed else []
