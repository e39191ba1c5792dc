"""Everything known about one server's recent seconds. Its past can be revised."""

from collections import deque
from collections.abc import Iterator
from copy import copy
from math import floor, inf

from lagscope.model.blocks import Block
from lagscope.model.inputs import Window
from lagscope.model.observations import (
    Coverage,
    HostSample,
    Note,
    Observation,
    Origin,
    ProcessScan,
    SeriesSample,
    Settings,
    Source,
    SourceKind,
    Stop,
    Tally,
)
from lagscope.model.operations import Renaming
from lagscope.model.spans import Spans
from lagscope.model.stops import StopChange, StopIndex, seconds_of
from lagscope.model.traffic import Tallies, drop_before
from lagscope.model.traffic import filled_seconds as filled_seconds

MARKS_KEPT = 10_000
_SETTINGS_KEPT = 100


class Timeline:
    def __init__(self, server: str) -> None:
        self.server = server
        self.tallies = Tallies()
        self.ops = self.tallies.ops
        self.renamings: list[Renaming] = []  # until the baselines have taken them
        self.stops = StopIndex()
        self.host: dict[int, HostSample] = {}  # a long sample stands under each of its seconds
        self.series: dict[int, dict[Origin, SeriesSample]] = {}
        self.scans: deque[ProcessScan] = deque()
        self.marks: deque[Note] = deque(maxlen=MARKS_KEPT)
        self.settings: deque[Settings] = deque(maxlen=_SETTINGS_KEPT)
        self.sources: dict[Origin, Source] = {}
        self.unread_lines: dict[Origin, int] = {}
        self.coverage: dict[Origin, Spans] = {}
        self.covered: dict[SourceKind, Spans] = {"access": Spans(), "gc": Spans()}
        self.kept_from = -inf
        self._revised_from = inf

    def __copy__(self) -> "Timeline":
        """A copy that later additions do not change. The observations themselves are shared."""
        twin = Timeline(self.server)
        vars(twin).update({name: copy(value) for name, value in vars(self).items()})
        twin.ops = twin.tallies.ops
        twin.stops.by_second = {epoch: each[:] for epoch, each in self.stops.by_second.items()}
        twin.coverage = {origin: copy(spans) for origin, spans in self.coverage.items()}
        twin.covered = {kind: copy(spans) for kind, spans in self.covered.items()}
        return twin

    def add(self, observation: Observation) -> StopChange | None:
        """File the observation. For a stop, say what that did to the count of stops."""
        match observation:
            case Block() | Tally() | Renaming():
                self._add_operations(observation)
            case Stop():
                return self._add_stop(observation)
            case Coverage():
                self._add_coverage(observation)
            case HostSample():
                self._add_host(observation)
            case SeriesSample() if self._revise(observation.epoch):
                earlier = self.series.get(observation.epoch, {})  # a copy may share it
                self.series[observation.epoch] = earlier | {observation.origin: observation}
            case ProcessScan() if self._revise(observation.start):
                self.scans.append(observation)
            case Note():
                self._add_note(observation)
            case Source():
                self.sources[observation.origin] = observation
            case Settings():
                self.settings.append(observation)
        return None

    def take_revision(self) -> float:
        """The earliest moment that has changed since this was last asked; infinite if none."""
        earliest, self._revised_from = self._revised_from, inf
        return earliest

    def blocks_between(self, start: float, end: float) -> list[Block]:
        return self.tallies.blocks_between(start, end)

    def sources_of(self, kind: SourceKind) -> list[Source]:
        return [source for source in self.sources.values() if source.kind == kind]

    def knows(self, kind: SourceKind, epoch: int) -> bool:
        """Whether the log covers this second, so that no lines means zero and not unknown."""
        return self.covered[kind].touch(epoch, epoch + 1)

    def host_samples(self, start: float, end: float) -> list[HostSample]:
        found = (self.host[epoch] for epoch in filled_seconds(self.host, floor(start), end))
        return list({sample.epoch: sample for sample in found}.values())

    def forget_before(self, epoch: int) -> list[Observation]:
        """Drop old seconds, and return what no log could supply again."""
        sampled = list(self._sampled(Window(self.kept_from, epoch)))
        self.kept_from = epoch
        self.tallies.forget_before(epoch)
        for table in (self.stops.by_second, self.host, self.series):
            drop_before(table, epoch)
        while self.scans and self.scans[0].end < epoch:
            self.scans.popleft()
        return sampled

    def context(self, window: Window) -> Iterator[Observation]:
        """The sources, settings, coverage and marks for the window. These are kept however old."""
        yield from self.sources.values()
        yield from [each for each in self.settings if each.time < window.start][-1:]
        yield from (each for each in self.settings if window.holds(each.time))
        for origin, spans in self.coverage.items():
            for start, end in spans:
                if window.touches(start, end):
                    yield Coverage(origin, max(start, window.start), min(end, window.end))
        for mark in self.marks:
            if mark.time is not None and window.holds(mark.time):
                yield mark

    def measurements(self, window: Window) -> Iterator[Observation]:
        """With `context`, enough to build this window of the timeline again."""
        for epoch in filled_seconds(self.tallies, *window):
            yield self.tallies[epoch]
        by_second = self.stops.by_second
        stops = (stop for epoch in filled_seconds(by_second, *window) for stop in by_second[epoch])
        yield from dict.fromkeys(stops)
        yield from self._sampled(window)

    def _sampled(self, window: Window) -> Iterator[Observation]:
        samples = (self.host[epoch] for epoch in filled_seconds(self.host, *window))
        yield from {sample.epoch: sample for sample in samples}.values()
        for epoch in filled_seconds(self.series, *window):
            yield from self.series[epoch].values()
        yield from (scan for scan in self.scans if window.holds(scan.end))

    def _revise(self, time: float) -> bool:
        if time < self.kept_from:
            return False
        self._revised_from = min(self._revised_from, time)
        return True

    def _add_operations(self, seen: Block | Tally | Renaming) -> None:
        if isinstance(seen, Renaming):
            self.tallies.rename(seen)
            self.renamings.append(seen)
        elif isinstance(seen, Tally):
            if self._revise(seen.epoch):
                self.tallies.add_tally(seen)
        elif kept := seen.cut(self.kept_from, inf):
            self._revise(kept.start)
            self.tallies.add_block(kept)

    def _add_stop(self, stop: Stop) -> StopChange:
        if stop.placed and not self._revise(stop.end):
            return StopChange(stop)
        if stop.placed:
            self._revise(max(seconds_of(stop).start, self.kept_from))
        return self.stops.add(stop)

    def _add_coverage(self, coverage: Coverage) -> None:
        origin, start, end = coverage
        source = self.sources.get(origin)
        if source and source.kind in self.covered:
            spans = self.coverage.setdefault(origin, Spans())
            known = spans.extent
            self._revise(max(start, known.end if known else start, self.kept_from))
            spans.add(start, end)
            self.covered[source.kind].add(start, end)

    def _add_host(self, sample: HostSample) -> None:
        self._revise(max(sample.epoch, self.kept_from))
        for epoch in range(sample.epoch, sample.epoch + sample.interval_s):
            earlier = self.host.get(epoch)
            if earlier is None or sample.interval_s < earlier.interval_s:
                self.host[epoch] = sample
            elif (earlier.epoch, earlier.interval_s) == (sample.epoch, sample.interval_s):
                self.host[epoch] = _joined(earlier, sample)

    def _add_note(self, note: Note) -> None:
        if note.kind == "unread":
            self.unread_lines[note.origin] = self.unread_lines.get(note.origin, 0) + note.lines
        elif note.time is not None:
            self._revise(note.time)
            self.marks.append(note)


def _joined(one: HostSample, other: HostSample) -> HostSample:
    """Merge two samples of one interval: sysstat's reports are often exported to a file each."""
    return one._replace(
        means={**other.means, **one.means},
        disks=one.disks or other.disks,
        links=one.links or other.links,
        cores=one.cores or other.cores,
    )
