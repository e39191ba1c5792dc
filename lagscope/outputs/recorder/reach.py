"""Keeps a recording from saying twice what a log tells again."""

from collections.abc import Iterable, Iterator
from math import inf

from lagscope.model.observations import Coverage, Observation, Origin, Stop
from lagscope.recording.about import Reached

# Further back than this, a log has not repeated itself: its clock was set back.
_CLOCK_STEP_S = 3600


class Reach:
    """How far each log has been recorded, in this run and before it."""

    def __init__(self, earlier: Iterable[Reached], now: float) -> None:
        self._reached: dict[Origin, Reached] = {
            each.origin: each
            for each in earlier
            if max(each.covered or 0, each.last_stop or 0) < now + _CLOCK_STEP_S
        }
        self._earlier = dict(self._reached)

    def marks(self) -> tuple[Reached, ...]:
        return tuple(self._reached.values())

    def new_parts(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        for seen in observations:
            if isinstance(seen, Coverage):
                yield from self._new_coverage(seen)
            elif not isinstance(seen, Stop) or self._is_new_stop(seen):
                yield seen

    def _new_coverage(self, coverage: Coverage) -> Iterator[Coverage]:
        """A span that began days ago would hold the clock of a replay back for those days."""
        origin, start, end = coverage
        reached = self._reached.get(origin, Reached(origin))
        covered = -inf if reached.covered is None else reached.covered
        if end > covered or end < covered - _CLOCK_STEP_S:
            self._reached[origin] = reached._replace(covered=end)
            yield Coverage(origin, max(start, covered) if end > covered else start, end)

    def _is_new_stop(self, stop: Stop) -> bool:
        """Those of the last moments pass again, and a reader knows them by their identity."""
        if not stop.placed:
            return True
        earlier = self._earlier.get(stop.origin, Reached(stop.origin)).last_stop
        if earlier is not None and stop.end < earlier - 1:
            return False
        reached = self._reached.get(stop.origin, Reached(stop.origin))
        self._reached[stop.origin] = reached._replace(last_stop=max(stop.end, earlier or -inf))
        return True
