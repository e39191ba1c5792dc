"""Plays one recording, by itself or from a dump."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate
from math import inf
from pathlib import Path

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input, Window
from lagscope.model.observations import (
    UNNAMED_SERVER,
    Bookmark,
    Coverage,
    Note,
    Observation,
    Origin,
    Settings,
    Source,
    Tally,
)
from lagscope.model.tallies import only_kinds
from lagscope.recording.dumps import Dump
from lagscope.recording.reader import Frame, Recording
from lagscope.recording.schema import shifted
from lagscope.sources.protocol import Archive, RawLog
from lagscope.sources.recordings.raw import FilteredLines, log_in_dump, log_on_disk


class RecordingArchive:
    def __init__(self, recording: Recording, given: Input, dump: Dump | None = None) -> None:
        self.recording = recording
        self.server = given.server  # the name that its unnamed server takes
        self.is_new: Callable[[Observation], bool] = lambda _: True
        self.clock: float | None = None
        self.ended = False
        self.threshold_ms = dump.manifest.threshold_ms if dump else None
        self._dump = dump
        self._where = given.options.where
        self._shift_s = round(given.options.shift_s)
        if self._shift_s != given.options.shift_s:
            raise UnusableInput(f"{recording.name}: a recording shifts by whole seconds only")
        self._frames = recording.frames
        self._done_bytes = self._faults_told = 0
        self._batches = self._read_all()
        self._described: dict[tuple[type, Origin], Observation] = {}

    @property
    def own_window(self) -> Window | None:
        return self._shifted(self._dump.manifest.window) if self._dump else None

    @property
    def extent(self) -> Window:
        return self._shifted(self.recording.extent)

    @property
    def filtered(self) -> bool:
        return self.recording.about.filtered

    @property
    def progress(self) -> tuple[int, int]:
        return self._done_bytes, self._total_bytes

    @cached_property
    def _total_bytes(self) -> int:
        return sum(frame.header.length for frame in self._frames)

    @cached_property
    def raw_logs(self) -> list[RawLog]:
        sources, dump = self.recording.sources, self._dump
        logs = []
        for place in dump.manifest.raw if dump else self.recording.about.logs:
            if place.origin in sources:
                source = sources[place.origin]._replace(origin=self._named(place.origin))
                options = place.options.for_reading()
                options = options._replace(shift_s=options.shift_s + self._shift_s)
                host = self.recording.about.host
                logs.append(
                    log_in_dump(dump, source, place.path, options)
                    if dump
                    else log_on_disk(host, source, Path(place.path), options, self._told)
                )
        return [log for log in logs if log]

    def filtered_lines(self) -> list[Archive]:
        """What takes the place of its tallies under a condition that they cannot answer."""
        if self._where is None or self._where.only_kinds:
            return []
        logs = [log for log in self.raw_logs if log.source.kind == "access"]
        if not logs:
            absent = f"{self.recording.name}: its raw lines are not at hand"
            raise UnusableInput(
                f"{(self.recording.faults or [absent])[-1]}, so only the kind of "
                "operation can be filtered: use --where op=..., or replay the log itself"
            )
        span = self.own_window or self.extent
        self.recording.faults += filter(None, (log.missing(span) for log in logs))
        self.recording.faults += self._dump.manifest.notes if self._dump else ()
        return [FilteredLines(log, self._where, span, self.own_window) for log in logs]

    def last_time(self) -> float | None:
        """Within its last second."""
        return (self.own_window or self.extent).end - 1

    def seek(self, window: Window) -> None:
        # Any one frame says what the sources are.
        self._frames = self._frames_of(window) or self._frames[:1]

    def read(self) -> list[Observation]:
        batch = next(self._batches, [])
        faults = self.recording.faults[self._faults_told :]
        self._faults_told += len(faults)
        server = batch[0].origin.server if batch else self._first_server()
        return batch + [Note(Origin(server, "recording"), "warning", fault) for fault in faults]

    def close(self) -> None:
        self.ended = True
        self._batches = iter(())

    def tallies(self, window: Window) -> Iterator[Tally]:
        for seen in self._told(window):
            if isinstance(seen, Tally) and window.holds(seen.epoch):
                yield seen

    def _told(self, window: Window) -> Iterator[Observation]:
        """As recorded, but named and shifted. Does not disturb `read`."""
        for contents in filter(None, self.recording.read(self._frames_of(window))):
            yield from map(self._placed, contents.observations)

    def _frames_of(self, window: Window) -> list[Frame]:
        return self.recording.touching(window.widened(self._shift_s, -self._shift_s))

    def _read_all(self) -> Iterator[list[Observation]]:
        # Lines were recorded as they arrived, and a stop only once it was over. The clock is
        # therefore the oldest time of which any frame still to come has something to tell.
        starts = [frame.header.span.start for frame in reversed(self._frames)]
        to_come = list(accumulate(starts, min, initial=inf))[:-1]
        for frame, contents in zip(self._frames, self.recording.read(self._frames), strict=True):
            self._done_bytes += frame.header.length
            self.clock = min(to_come.pop(), self.recording.extent.end) + self._shift_s
            self.ended = not to_come
            placed = map(self._placed, contents.observations if contents else ())
            wanted = (self._wanted(each) for each in placed if self._is_news(each))
            yield [each for each in wanted if each]
        self.ended = True

    def _first_server(self) -> str:
        return next((self._named(origin).server for origin in self.recording.sources), self.server)

    def _named(self, origin: Origin) -> Origin:
        return origin._replace(server=self.server) if origin.server == UNNAMED_SERVER else origin

    def _shifted(self, window: Window) -> Window:
        return Window(window.start + self._shift_s, window.end + self._shift_s)

    def _placed(self, seen: Observation) -> Observation:
        if self.server != UNNAMED_SERVER:
            seen = seen._replace(origin=self._named(seen.origin))
        return shifted(seen, self._shift_s) if self._shift_s else seen

    def _is_news(self, seen: Observation) -> bool:
        if isinstance(seen, Source | Settings):  # each frame states them again
            earlier = self._described.get((type(seen), seen.origin))
            self._described[type(seen), seen.origin] = seen
            return seen != earlier
        return not isinstance(seen, Bookmark) and self.is_new(seen)

    def _wanted(self, seen: Observation) -> Observation | None:
        if self._where is None:
            return seen
        if isinstance(seen, Tally):
            return only_kinds(seen, self._where) if self._where.only_kinds else None
        if isinstance(seen, Coverage) and not self._where.only_kinds and self.own_window:
            # A dump has raw lines for its own window only.
            source = self._described.get((Source, seen.origin))
            if isinstance(source, Source) and source.kind == "access":
                start, end = self.own_window
                seen = Coverage(seen.origin, max(seen.start, start), min(seen.end, end))
                return seen if seen.start < seen.end else None
        return seen
