"""Plays one recording, by itself or from a dump."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, chain
from math import ceil, floor, inf
from pathlib import Path

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input, Window
from lagscope.model.observations import (
    UNNAMED_SERVER,
    Bookmark,
    Coverage,
    HostSample,
    Note,
    Observation,
    Origin,
    Renaming,
    Settings,
    Source,
    Stop,
    Tally,
)
from lagscope.model.selection import Selection
from lagscope.recording.buffer import without_blocks
from lagscope.recording.dumps import Dump
from lagscope.recording.reader import Frame, Recording
from lagscope.recording.schema import shifted
from lagscope.sources.protocol import Archive, RawLog
from lagscope.sources.recordings.raw import FilteredLines, log_in_dump, log_on_disk


class RecordingArchive:
    def __init__(self, recording: Recording, given: Input, dump: Dump | None = None) -> None:
        self.recording = recording
        self.server = given.server  # the name that its unnamed server takes
        self.is_new: Callable[[Observation], bool] | None = None
        self.shares_seconds = False  # with another input, which has more of them
        self.clock: float | None = None
        self.ended = False
        self.threshold_ms = dump.manifest.threshold_ms if dump else None
        self._dump = dump
        self._selection = Selection(given.options)
        self._shapes = given.options.shapes
        # Where raw lines take the place of its tallies: the spans for which they are available.
        self._with_lines: dict[Origin, list[Window]] | None = None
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
                options = options._replace(
                    shift_s=options.shift_s + self._shift_s, shapes=self._shapes or options.shapes
                )
                host = self.recording.about.host
                logs.append(
                    log_in_dump(dump, source, place.path, options)
                    if dump
                    else log_on_disk(host, source, Path(place.path), options, self._told)
                )
        return [log for log in logs if log]

    def filtered_lines(self) -> list[Archive]:
        """The raw lines to count instead, if the tallies cannot answer the condition or the key."""
        selection, recording = self._selection, self.recording
        if self._counts_from_raw:
            return self._counted_lines()
        if not selection.needs_cells:
            return []
        if not selection.needs_lines and self._has_cells(recording.frames):
            return []
        logs = [log for log in self.raw_logs if log.source.kind == "access"]
        if not logs:
            self._check_that_cells_will_do()
            return []
        span = self.own_window or self.extent
        self._with_lines = {log.source.origin: _without(span, log.gone(span)) for log in logs}
        recording.faults += filter(None, (log.missing(span) for log in logs))
        recording.faults += self._dump.manifest.notes if self._dump else ()
        recording.faults += (
            f"{recording.name}: {origin.source} is left out, because its lines are not available"
            for origin, source in recording.sources.items()
            if source.kind == "access" and self._named(origin) not in self._with_lines
        )
        if self.filtered:
            recording.faults.append(
                f"{recording.name}: this is counted from its raw lines, without the --where "
                "that it was made with"
            )
        return [FilteredLines(log, selection, span, self.own_window) for log in logs]

    @property
    def _counts_from_raw(self) -> bool:
        return self._dump is not None and self._dump.manifest.counted_from_raw

    def _counted_lines(self) -> list[Archive]:
        logs = [log for log in self.raw_logs if log.source.kind == "access"]
        sources, stored = self.recording.sources, self._dump.manifest.raw if self._dump else ()
        kinds = [sources[place.origin].kind for place in stored if place.origin in sources]
        # Without one log's lines, its seconds would be shown as zero.
        if len(logs) < max(kinds.count("access"), 1) or not (span := self.own_window):
            absent = f"{self.recording.name}: its raw lines are missing"
            raise UnusableInput(f"{(self.recording.faults or [absent])[-1]}; copy it again")
        is_new = self.is_new if self.shares_seconds else None
        return [FilteredLines(log, self._selection, span, span, is_new) for log in logs]

    def _has_cells(self, frames: Iterable[Frame]) -> bool:
        """Whether the first tally in these frames has cells.

        A recording may mix formats 1 and 2.
        """
        told = (seen for each in self.recording.read(frames) if each for seen in each.observations)
        return next((bool(seen.cells) for seen in told if isinstance(seen, Tally)), True)

    def _check_that_cells_will_do(self) -> None:
        selection, recording = self._selection, self.recording
        has_cells = self._has_cells(reversed(recording.frames))
        kinds_will_do = selection.group_by == "shape" and not selection.tests_cells
        if selection.needs_lines or not (has_cells or kinds_will_do):
            absent = f"{recording.name}: its raw lines are not available"
            fields = "op, shape, status and backend" if has_cells else "op"
            raise UnusableInput(
                f"{(recording.faults or [absent])[-1]}, so only {fields} can be used to filter "
                "or to group; for the others, name the log itself"
            )

    def last_time(self) -> float | None:
        """Within its last second."""
        return (self.own_window or self.extent).end - 1

    def seek(self, window: Window) -> None:
        # Any one frame says what the sources are.
        self._frames = self._frames_of(window) or self._frames[:1]

    def read(self) -> list[Observation]:
        batch = next(self._batches, [])
        if self.filtered and self._with_lines is None:
            self.recording.complain(
                f"{self.recording.name}: it was made with --where, so only the matching requests "
                "are counted, and outliers are judged by them alone"
            )
        faults = self.recording.faults[self._faults_told :]
        self._faults_told += len(faults)
        server = batch[0].origin.server if batch else self._first_server()
        return batch + [Note(Origin(server, "recording"), "warning", fault) for fault in faults]

    def close(self) -> None:
        self.ended = True
        self._batches = iter(())

    def tallies(self, window: Window) -> Iterator[Tally]:
        logs = self.raw_logs if self._counts_from_raw else []
        counted = (log.observations(window) for log in logs if log.source.kind == "access")
        for seen in without_blocks(chain(self._told(window), *counted)):
            if isinstance(seen, Tally) and window.holds(seen.epoch):
                yield seen

    def _told(self, window: Window) -> Iterator[Observation]:
        """The recorded observations, renamed and shifted as asked. This does not disturb `read`."""
        for contents in filter(None, self.recording.read(self._frames_of(window))):
            yield from map(self._placed, contents.observations)

    def _frames_of(self, window: Window) -> list[Frame]:
        return self.recording.touching(window.widened(self._shift_s, -self._shift_s))

    def _read_all(self) -> Iterator[list[Observation]]:
        # Lines were recorded as they arrived, but a stop only once it was over. So the clock is the
        # oldest time in any frame that is still to come.
        starts = [frame.header.span.start for frame in reversed(self._frames)]
        to_come = list(accumulate(starts, min, initial=inf))[:-1]
        lost = _LostFrames()
        for frame, contents in zip(self._frames, self.recording.read(self._frames), strict=True):
            self._done_bytes += frame.header.length
            self.clock = min(to_come.pop(), self.recording.extent.end) + self._shift_s
            self.ended = not to_come
            if contents is None or frame.header.number in self.recording.after_a_gap:
                lost.begin(frame.header.number)
            placed = map(self._placed, lost.vouched_for(contents.observations if contents else []))
            yield list(self._selected(list(filter(self._is_news, placed))))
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
        return not isinstance(seen, Bookmark) and (not self.is_new or self.is_new(seen))

    def _selected(self, observations: list[Observation]) -> Iterator[Observation]:
        """If operations cannot be counted, drop their coverage too, so they show as unknown, not
        zero.
        """
        selection, known = self._selection, self._with_lines
        lacks_cells = any(isinstance(seen, Tally) and not seen.cells for seen in observations)
        if known is None and selection.needs_cells and lacks_cells:
            known = {} if selection.tests_cells else None
            outcome = "is left out" if selection.tests_cells else "is known by operation only"
            self.recording.complain(
                f"{self.recording.name}: what was recorded in format 1 has no shapes, statuses "
                f"or back ends, and {outcome}"
            )
        for seen in observations:
            if isinstance(seen, Tally | Renaming) and known is not None:
                continue
            if isinstance(seen, Tally):
                yield from filter(None, [selection.of(seen)])
            elif isinstance(seen, Coverage) and known is not None and self._is_access(seen.origin):
                for start, end in known.get(seen.origin, ()):
                    if max(start, seen.start) < min(end, seen.end):
                        yield Coverage(seen.origin, max(start, seen.start), min(end, seen.end))
            else:
                yield seen

    def _is_access(self, origin: Origin) -> bool:
        source = self._described.get((Source, origin))
        return isinstance(source, Source) and source.kind == "access"


class _LostFrames:
    """Keeps a lost frame from reading as zero traffic.

    Coverage is recorded some seconds after its lines, so it may survive when they are lost. After a
    lost frame, it therefore counts only from the next observation.
    """

    def __init__(self) -> None:
        self._number: int | None = None
        self._told_from: dict[Origin | None, float] = {}  # None: the host's own clock

    def begin(self, number: int) -> None:
        if number != self._number:
            self._number, self._told_from = number, {}

    def vouched_for(self, observations: list[Observation]) -> Iterator[Observation]:
        for seen in observations:  # in a frame, coverage comes after what it covers
            if self._number is not None and isinstance(seen, Tally | Stop | HostSample):
                time = seen.end if isinstance(seen, Stop) else seen.epoch
                self._told_from.setdefault(
                    None if isinstance(seen, HostSample) else seen.origin, time
                )
            if self._number is None or not isinstance(seen, Coverage):
                yield seen
                continue
            known = min(self._told_from.get(each, inf) for each in (seen.origin, None))
            if known < seen.end:
                yield seen._replace(start=max(seen.start, known))


def _without(span: Window, gaps: Iterable[Window]) -> list[Window]:
    """`gaps` lie inside the span, in order. A second that is partly gone is gone."""
    edges = [
        span.start,
        *(edge for start, end in gaps for edge in (floor(start), ceil(end))),
        span.end,
    ]
    return list(map(Window, edges[::2], edges[1::2]))
