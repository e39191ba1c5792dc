"""Files observations under their servers, and tells the sinks what follows from them."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from math import ceil, floor, inf

from lagscope.analysis.figures import Seconds, is_stray
from lagscope.collector.server import RunOptions, Server
from lagscope.collector.sink import Sink
from lagscope.collector.snapshot import Snapshot
from lagscope.collector.watermark import Watermark
from lagscope.model.blocks import Block
from lagscope.model.inputs import Window
from lagscope.model.observations import (
    UNNAMED_SERVER,
    Coverage,
    HostSample,
    Note,
    Observation,
    Origin,
    SeriesSample,
    Tally,
)
from lagscope.model.stops import StopChange, seconds_of

OWN_ORIGIN = Origin(UNNAMED_SERVER, "lagscope")
# Enough for the longest episode and the baseline before it.
_ANALYSIS_NEEDS_S = 720
# A busy second with nanosecond etimes takes 20 kB. Older ones are read again when wanted.
_SCREEN_KEEPS_S = 1800
_FORGET_EVERY_S = 120
_WARNINGS_KEPT = 50
# The most seconds handed to the sinks at once: when every second takes memory, and when only the
# busy ones do.
_DENSE_RUN_S = 3600
_SPARSE_RUN_S = 30 * 86_400


class Engine:
    """One thread feeds it. Others read its snapshots."""

    def __init__(self, options: RunOptions, sinks: Iterable[Sink] = ()) -> None:
        self.sinks = list(sinks)
        outliers = options.outliers or any(sink.wants_outliers for sink in self.sinks)
        self.options = options._replace(
            outliers=outliers, reads_twice=options.reads_twice and outliers
        )
        self.servers: dict[str, Server] = {}
        self.warnings: deque[Note] = deque(maxlen=_WARNINGS_KEPT)
        self.watermark = Watermark(options.window, self._tell_of_gap)
        self.charted: Window | None = None
        self.revision = 0
        self.on_forget: Callable[[Server, Window, list[Observation]], None] | None = None
        self._forgotten_at = -inf
        self._misaligned: set[str] = set()
        self._snapshot: Snapshot | None = None

    def snapshot(self) -> Snapshot:
        latest = self._snapshot
        if latest is None or latest.revision != self.revision:
            servers, warnings = self.servers, self.warnings
            latest = Snapshot(self.revision, self.charted, servers, warnings, earlier=latest)
            self._snapshot = latest
        return latest

    def server(self, name: str) -> Server:
        if name not in self.servers:
            self.servers[name] = Server(name, self.options)
        return self.servers[name]

    def add(self, observations: Sequence[Observation]) -> None:
        if not observations:
            return
        for observation in observations:
            self._file(observation)
        for server in self.servers.values():
            if server.silences:
                server.silences.forget()
        self.revision += 1
        for sink in self.sinks:
            sink.observed(observations)

    def add_unfiltered(self, observations: Iterable[Observation]) -> None:
        """Take observations from the pass without `--where`. They serve only to find outliers."""
        if self.options.reads_twice:
            for observation in observations:
                self.server(observation.origin.server).unfiltered.add(observation)

    def warn(self, text: str) -> None:
        """From any thread: it touches no timeline."""
        note = Note(OWN_ORIGIN, "warning", text)
        self.warnings.append(note)
        self.revision += 1
        for sink in self.sinks:
            sink.warned(text)

    def settle(self, until: float) -> None:
        """Finalise every second that ends by `until`, and hand it to the sinks."""
        listeners = [sink for sink in self.sinks if sink.wants_seconds]
        timelines = [server.timeline for server in self.servers.values()]
        is_dense = any(each.host or each.series for each in timelines)
        is_dense |= not all(sink.skips_blank_seconds for sink in listeners)
        for epochs in self.watermark.advance(until, _DENSE_RUN_S if is_dense else _SPARSE_RUN_S):
            seconds = [each.settle(epochs) for each in self.servers.values() if listeners]
            if self.options.charts:
                self._chart(epochs, seconds)
            for sink in listeners:
                sink.settled(seconds)

    def revise(self, until: float, chart_from: float | None = None, is_live: bool = False) -> None:
        """Work out again whatever late lines have changed, and announce finished outliers."""
        concluded = []
        for server in self.servers.values():
            server.revise(until, chart_from, is_live)
            concluded += server.outliers.conclude(inf if until == inf else self.watermark.next)
        self.revision += 1
        for outlier in concluded:
            for sink in self.sinks:
                sink.concluded(outlier)
        if is_live and self.options.outliers:
            lasting = [one for each in self.servers.values() for one in each.outliers.ongoing()]
            for sink in self.sinks:
                sink.lasting(lasting)

    def check_alignment(self) -> None:
        """Warn, once for each server, if its logs disagree about the time."""
        for name, server in self.servers.items():
            if name not in self._misaligned and (complaint := server.misalignment()):
                self._misaligned.add(name)
                self.warn(complaint)

    def extend_charts(self, start: float, end: float) -> None:
        known = self.charted or Window(start, end)
        self.charted = Window(min(known.start, start), max(known.end, end))
        self.revision += 1

    def forget_old(self) -> None:
        newest = self.watermark.next
        if newest == -inf or newest - self._forgotten_at < _FORGET_EVERY_S:
            return
        self._forgotten_at = newest
        oldest = floor(newest) - (_SCREEN_KEEPS_S if self.options.charts else _ANALYSIS_NEEDS_S)
        for server in self.servers.values():
            span = Window(server.timeline.kept_from, oldest)
            sampled = server.timeline.forget_before(oldest)
            if self.options.reads_twice:
                server.unfiltered.forget_before(oldest)
            server.history.forget(floor(newest))
            if self.on_forget:
                self.on_forget(server, span, sampled)

    def finish(self, until: float = inf) -> None:
        """Settle the remaining seconds, and one more if late lines have to be reported."""
        self.settle(until)
        is_printed = any(sink.wants_seconds for sink in self.sinks)
        if is_printed and any(server.lateness for server in self.servers.values()):
            self.watermark.fill(int(self.watermark.next), int(self.watermark.next) + 1)
            self.settle(self.watermark.next + 1)
        self.revise(inf)

    def _chart(self, epochs: range, settled: Sequence[Seconds]) -> None:
        by_server = {each.server: each for each in settled}
        for name, server in self.servers.items():
            server.chart(epochs, by_server.get(name))
        # A lone timestamp far from all others would stretch the time axis over years.
        if len(epochs) > 1 or not any(
            is_stray(each.timeline, epochs[0]) for each in self.servers.values()
        ):
            self.extend_charts(epochs.start, epochs.stop)

    def _file(self, observation: Observation) -> None:
        server = self.server(observation.origin.server)
        change = server.timeline.add(observation)
        watermark = self.watermark
        match observation:
            case Tally(epoch=epoch):
                watermark.fill(epoch, epoch + 1)
                if epoch < watermark.next and self.options.window.holds(epoch):
                    server.lateness.add_tally(observation)
            case Block():
                watermark.fill_seconds(observation.seconds.epoch)
                window = self.options.window
                for at in observation.places(window.start, min(window.end, watermark.next)):
                    server.lateness.add_tally(observation.tally(at))
            case HostSample(epoch=epoch, interval_s=interval_s):
                watermark.fill(epoch, epoch + interval_s)
            case SeriesSample(epoch=epoch):
                watermark.fill(epoch, epoch + 1)
            case Coverage():
                self._file_coverage(server, observation)
            case Note(kind="warning"):
                self.warnings.append(observation)
        if change:
            self._file_stop(server, change)

    def _file_coverage(self, server: Server, coverage: Coverage) -> None:
        """Have empty seconds printed as zero where `--where` or the window left their lines out."""
        origin, start, end = coverage
        source, window = server.timeline.sources.get(origin), self.options.window
        if source and source.kind == "access":
            ends = (start, ceil(end) - 1) if self.options.filtered else ()
            outside = (each for each in (window.start - 1, window.end) if start <= each < end)
            for epoch in map(floor, (*ends, *outside)):
                self.watermark.fill(epoch, epoch + 1)

    def _file_stop(self, server: Server, change: StopChange) -> None:
        stop, window = change.added, self.options.window
        if stop.placed:
            seconds = seconds_of(stop)
            self.watermark.fill(seconds.start, seconds.stop)
            server.alignment.add(stop)
            server.lateness.add_stops(change, Window(window.start, self.watermark.next))
        if window.holds(stop.end):
            for sink in self.sinks:
                sink.stops_changed(change)

    def _tell_of_gap(self, start: int, end: int) -> None:
        since, until = (datetime.fromtimestamp(each, UTC).isoformat() for each in (start, end))
        self.warn(f"skipped from {since} to {until}, since no input has anything in between")
