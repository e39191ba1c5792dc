"""Collects observations for the next frame, and tracks what has already been recorded."""

from collections.abc import Iterable, Iterator
from math import inf

from lagscope.model.observations import (
    Block,
    Bookmark,
    Coverage,
    Observation,
    Origin,
    Renaming,
    Settings,
    Source,
    Stop,
    Tally,
)
from lagscope.model.spans import Spans
from lagscope.model.tallies import merge_tallies, renamed
from lagscope.recording.schema import HighWaterMark

# A step back longer than this means that the log's clock was set back, not that lines were
# repeated.
_CLOCK_STEP_S = 3600

Standing = Source | Settings | Bookmark  # every frame states the latest of each again


def without_blocks(observations: Iterable[Observation]) -> Iterator[Observation]:
    """A block is recorded as the tallies of its seconds."""
    for seen in observations:
        yield from seen.tallies() if isinstance(seen, Block) else [seen]


class FrameBuffer:
    """Observations on their way into a frame, with the parts of each second added up."""

    def __init__(self, observations: Iterable[Observation] = ()) -> None:
        self.standing: dict[tuple[type, Origin], Standing] = {}  # the latest of each
        self._tallies: dict[tuple[Origin, int], Tally] = {}
        self._coverage: dict[Origin, Spans] = {}
        self._others: list[Observation] = []
        self.add(observations)

    def __len__(self) -> int:
        return len(self._tallies) + len(self._coverage) + len(self._others)

    def add(self, observations: Iterable[Observation]) -> None:
        for seen in observations:
            if isinstance(seen, Standing):
                earlier = self.standing.get((type(seen), seen.origin))
                if isinstance(earlier, Settings) and earlier != seen:
                    self._others.append(earlier)
                self.standing[type(seen), seen.origin] = seen
            elif isinstance(seen, Tally):
                part = self._tallies.get((seen.origin, seen.epoch))
                self._tallies[seen.origin, seen.epoch] = merge_tallies(part, seen) if part else seen
            elif isinstance(seen, Coverage):
                self._coverage.setdefault(seen.origin, Spans()).add(seen.start, seen.end)
            else:
                self._others.append(seen)
            if isinstance(seen, Renaming):
                self._rename(seen)

    def _rename(self, renaming: Renaming) -> None:
        """Folded shapes take less room. The renaming itself is still needed for earlier frames."""
        for key, tally in self._tallies.items():
            is_affected = any(cell.shape in renaming.shapes for cell in tally.cells)
            if is_affected and tally.origin == renaming.origin:
                self._tallies[key] = renamed(tally, renaming.shapes)

    def observations(self) -> list[Observation]:
        coverage = [
            Coverage(origin, *span) for origin, spans in self._coverage.items() for span in spans
        ]
        return [*self._tallies.values(), *self._others, *coverage, *self.standing.values()]


class HighWaterMarks:
    """How far each log has been recorded, in this run and before it.

    A log that is read again after a restart is not recorded twice.
    """

    def __init__(self, earlier: Iterable[HighWaterMark], now: float) -> None:
        self._reached: dict[Origin, HighWaterMark] = {
            each.origin: each
            for each in earlier
            if max(each.covered or 0, each.last_stop or 0) < now + _CLOCK_STEP_S
        }
        self._earlier = dict(self._reached)

    def marks(self) -> tuple[HighWaterMark, ...]:
        return tuple(self._reached.values())

    def new_parts(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        for seen in observations:
            if isinstance(seen, Coverage):
                yield from self._new_coverage(seen)
            elif not isinstance(seen, Stop) or self._is_new_stop(seen):
                yield seen

    def _new_coverage(self, coverage: Coverage) -> Iterator[Coverage]:
        """Only the new part of a span.

        One that began days ago would delay a replay by those days.
        """
        origin, start, end = coverage
        reached = self._reached.get(origin, HighWaterMark(origin))
        covered = -inf if reached.covered is None else reached.covered
        if end > covered or end < covered - _CLOCK_STEP_S:
            self._reached[origin] = reached._replace(covered=end)
            yield Coverage(origin, max(start, covered) if end > covered else start, end)

    def _is_new_stop(self, stop: Stop) -> bool:
        """Skip stops that were recorded before a restart.

        Those of the last second are recorded again; a reader drops the repeats by their identity.
        """
        if not stop.placed:
            return True
        earlier = self._earlier.get(stop.origin, HighWaterMark(stop.origin)).last_stop
        if earlier is not None and stop.end < earlier - 1:
            return False
        reached = self._reached.get(stop.origin, HighWaterMark(stop.origin))
        self._reached[stop.origin] = reached._replace(last_stop=max(stop.end, earlier or -inf))
        return True
