"""What every follower says besides its log's own observations: its state, and quiet time."""

from math import floor, inf

from lagscope.model.inputs import Window
from lagscope.model.observations import Coverage, Note, Observation, Origin, Source, Stop, Tally
from lagscope.sources.logs.sets import without_gap

_IN_FLIGHT_S = 1


class Reporter:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.seen: Window | None = None  # the span in which something was counted
        self._told: dict[Origin, Source] = {}
        self._covered_to: float | None = None

    def report(
        self, parsed: list[Observation], source: Source, gc_source: Source | None = None
    ) -> list[Observation]:
        """`source` stands in for the parser's own, which does not know of waiting."""
        self.source = source
        observations = [seen for seen in parsed if not isinstance(seen, Source)]
        times = [time for seen in observations if (time := _time_of(seen)) is not None]
        if times:
            times += self.seen or ()
            self.seen = Window(min(times), max(times))
        news = [
            each for each in (source, gc_source) if each and self._told.get(each.origin) != each
        ]
        self._told.update((each.origin, each) for each in news)
        return [*news, *observations]

    def cover_from(self, time: float) -> None:
        self._covered_to = time

    def quiet_time(self, now: float) -> list[Observation]:
        """Call when the log has been read to its end: what it has not told did not happen."""
        telling = [
            each for each in self._told.values() if each.kind == "access" or each.stops != "none"
        ]
        if self.source.waiting or not telling:
            self._covered_to = None
            return []
        if self._covered_to is None:
            self._covered_to = floor(now)
        until = floor(now - self.source.buffer_s - _IN_FLIGHT_S)
        if until <= self._covered_to:
            return []
        start, self._covered_to = self._covered_to, until
        return [Coverage(source.origin, start, until) for source in telling]


def from_time(observations: list[Observation], start: float) -> list[Observation]:
    """Without what was read only in order to reach `start`."""

    def is_earlier(seen: Observation) -> bool:
        time = seen.time if isinstance(seen, Note) else _time_of(seen)
        return time is not None and time < floor(start)

    return [seen for seen in covering_from(observations, start) if not is_earlier(seen)]


def covering_from(observations: list[Observation], start: float) -> list[Observation]:
    return list(without_gap(observations, Window(-inf, start)))


def _time_of(seen: Observation) -> float | None:
    if isinstance(seen, Tally):
        return seen.epoch
    return seen.end if isinstance(seen, Stop) and seen.placed else None
