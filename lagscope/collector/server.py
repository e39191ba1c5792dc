"""All that is kept about one server."""

from math import floor, inf
from typing import NamedTuple

from lagscope.analysis.alignment import Alignment
from lagscope.analysis.figures import Seconds, seconds_of
from lagscope.analysis.series import chart
from lagscope.analysis.silence import Silences
from lagscope.analysis.tracker import OutlierTracker
from lagscope.collector.watermark import Lateness
from lagscope.model.history import History
from lagscope.model.inputs import ALL_TIME, Window
from lagscope.model.metrics import LATE_FIELDS
from lagscope.model.timeline import Timeline, filled_seconds
from lagscope.model.where import Where

# Whether a second was a stall, and what caused it, also depends on the few after it.
_AFTERMATH_S = 3
_LONGEST_REVISION_S = 3600


class RunOptions(NamedTuple):
    """What a run is to work out and keep."""

    window: Window = ALL_TIME
    threshold_ms: float | None = None
    filtered: bool = False  # only some operations are counted, so silence means nothing
    outliers: bool = False
    charts: bool = False  # keep history, and more detail, for a screen or a report
    breakdowns: bool = True  # chart each kind of request and each band of etimes too
    expected_end: float | None = None  # the input reaches at least this far
    settle_s: float | None = None  # None: what suits the inputs
    expected: tuple[Where, ...] = ()  # requests that are never outliers
    # The logs are also read without the condition. Outliers are found there, and then selected.
    reads_twice: bool = False


class Server:
    def __init__(self, name: str, options: RunOptions) -> None:
        self.timeline = Timeline(name)
        self.silences = None if options.filtered else Silences(self.timeline)
        self.history = History(options.expected_end)
        self.unfiltered = Timeline(name) if options.reads_twice else self.timeline
        self.outliers = OutlierTracker(
            self.unfiltered,
            Silences(self.unfiltered) if options.reads_twice else self.silences,
            options.threshold_ms,
            options.window,
            options.expected,
            self.timeline if options.reads_twice else None,
        )
        self.alignment = Alignment(self.unfiltered)
        self.lateness = Lateness()
        self._options = options
        self._charted_until = -inf

    def chart(self, span: range, settled: Seconds | None = None) -> None:
        if settled:
            figures = {n: each for n, each in settled.columns.items() if n not in LATE_FIELDS}
            chart(settled._replace(columns=figures), self.history, self._options.breakdowns)
        elif span:
            seconds = seconds_of(self.timeline, self.silences, span, {})
            chart(seconds, self.history, self._options.breakdowns)
        self._charted_until = max(self._charted_until, span.stop)

    def settle(self, span: range) -> Seconds:
        sources = self.timeline.sources.values()
        has_access_log = any(source.kind == "access" for source in sources)
        has_gc_log = any(source.stops != "none" for source in sources)
        late = self.lateness.take(has_access_log, has_gc_log)
        return seconds_of(self.timeline, self.silences, span, late)

    def misalignment(self) -> str | None:
        return self.alignment.complaint(self.outliers.outliers())

    def revise(self, until: float, chart_from: float | None, is_live: bool) -> None:
        """Bring the outliers up to date, and from `chart_from` on the charts too."""
        revised = min(self.timeline.take_revision(), self.unfiltered.take_revision())
        # With a GC log they are needed in any case, to tell whether the two logs agree.
        if self._options.outliers or self.timeline.sources_of("gc"):
            written_until = self._written_until(until) if is_live else None
            self.outliers.revise(revised - _AFTERMATH_S, until, written_until)
        if self._options.charts and chart_from is not None:
            earliest = max(chart_from, self.timeline.kept_from, until - _LONGEST_REVISION_S)
            changed = max(min(revised, self._charted_until, until), earliest)
            self._chart_again(floor(changed), earliest, until)

    def _written_until(self, now: float) -> float:
        """A followed log's coverage ends where lines may still be held back, or cannot be read."""
        timeline = self.unfiltered
        logs = (timeline.coverage.get(each.origin) for each in timeline.sources_of("access"))
        return min([now, *(spans.extent.end for spans in logs if spans and spans.extent)])

    def _chart_again(self, changed: int, earliest: float, until: float) -> None:
        if self.silences and filled_seconds(self.timeline.ops, changed, until):
            changed = self.silences.previous_busy(changed) or changed  # a hole may have ended
        self.chart(range(floor(max(changed - _AFTERMATH_S, earliest)), floor(until)))
        self._charted_until = until
