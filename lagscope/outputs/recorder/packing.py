"""Gathers observations into frames that can each be read alone."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf

from lagscope.model.inputs import Window
from lagscope.model.observations import (
    Bookmark,
    Coverage,
    HostSample,
    Note,
    Observation,
    Operation,
    Origin,
    ProcessScan,
    SeriesSample,
    Settings,
    Source,
    Stop,
    Tally,
)
from lagscope.model.spans import Spans
from lagscope.model.tallies import merge_tallies
from lagscope.recording.about import About
from lagscope.recording.frames import frame
from lagscope.recording.records import Contents, TooLarge, encode

LONGEST_TEXT = 16_384
# A stamp this far from its log's clock must not hold a whole replay back.
_STRAY_S = 3600

Standing = Source | Settings | Bookmark


class Gathering:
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

    def observations(self) -> list[Observation]:
        coverage = [
            Coverage(origin, *span) for origin, spans in self._coverage.items() for span in spans
        ]
        return [*self._tallies.values(), *self._others, *coverage, *self.standing.values()]


def frames_of(
    observations: Sequence[Observation], about: About, number: int, *, provisional: bool = False
) -> list[bytes]:
    """Usually one frame. Several take successive numbers, unless they are provisional."""
    parts = _payloads([_clipped(seen) for seen in observations], about)
    return [
        frame(number if provisional else number + index, span, payload, provisional)
        for index, (span, payload) in enumerate(parts)
    ]


def _payloads(observations: list[Observation], about: About) -> Iterator[tuple[Window, bytes]]:
    try:
        yield _span_of(observations, about), encode(Contents(about, observations))
    except TooLarge:
        sources: list[Observation] = [seen for seen in observations if isinstance(seen, Source)]
        rest = [seen for seen in observations if not isinstance(seen, Source)]
        if len(rest) > 1:
            yield from _payloads(sources + rest[: len(rest) // 2], about)
            yield from _payloads(sources + rest[len(rest) // 2 :], about)


def _clipped(seen: Observation) -> Observation:
    if isinstance(seen, Tally):
        slowest = tuple(map(_clipped_operation, seen.slowest))
        return seen._replace(slowest=slowest, first=seen.first and _clipped_operation(seen.first))
    return seen._replace(text=seen.text[:LONGEST_TEXT]) if isinstance(seen, Note) else seen


def _clipped_operation(operation: Operation) -> Operation:
    return Operation._make(
        field[:LONGEST_TEXT] if isinstance(field, str) else field for field in operation
    )


def _span_of(observations: Sequence[Observation], about: About) -> Window:
    clocks = {
        each.origin: Window(each.covered, each.covered) for each in about.reached if each.covered
    }
    for seen in observations:
        if isinstance(seen, Coverage) and seen.origin in clocks:
            known = clocks[seen.origin]
            clocks[seen.origin] = Window(min(known.start, seen.start), max(known.end, seen.end))
    start, end = inf, -inf
    for seen in observations:
        clock = clocks.get(seen.origin, Window()).widened(_STRAY_S, _STRAY_S)
        if (times := times_of(seen)) and clock.touches(*times):
            start, end = min(start, max(times.start, clock.start)), max(end, times.end)
    return Window(start, end)


def times_of(seen: Observation) -> Window | None:
    """None for what describes, or cannot be placed."""
    match seen:
        case Tally() | SeriesSample():
            return Window(seen.epoch, seen.epoch + 1)
        case HostSample():
            return Window(seen.epoch, seen.epoch + seen.interval_s)
        case Stop(placed=True) | Coverage() | ProcessScan():
            return Window(seen.start, seen.end)
        case Note() if seen.time is not None:
            return Window(seen.time, seen.time)
    return None
