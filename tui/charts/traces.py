"""What a pane has to draw: its values, and for every cell without one, the reason."""

from math import inf, isfinite
from statistics import median
from typing import NamedTuple

from lagscope.model.observations import Source
from lagscope.outputs.panes import STALLS, THROUGHPUT, WAITS, Aside, Pane
from lagscope.outputs.scales import Scale, amount_text, scale_for
from lagscope.tui.charts.bars import Cell
from lagscope.tui.palette import GAP, UNWRITTEN
from lagscope.tui.state.screen_state import State
from lagscope.tui.state.viewport import Axis

NOTHING = " "
# A sample or a row may be this late before its place counts as a gap.
_SAMPLE_DELAY_S = 3
_MOSTLY = 0.7
_NO_SOURCE = {
    "access": "no access log: name one on the command line",
    "gc": "no GC log: name one (java -Xlog:gc,safepoint:FILE)",
    "host": "no host counters: add sar data or a recording",
}
_WHY_NO_VALUE = {GAP: "no data", UNWRITTEN: "not yet", NOTHING: "-"}


class Trace(NamedTuple):
    cells: list[Cell]
    scale: Scale
    focus: int  # the cell whose value is written out

    def value_text(self, unit: str) -> str:
        cell = self.cells[self.focus]
        return _WHY_NO_VALUE[cell] if isinstance(cell, str) else amount_text(cell, unit)


class Tracer:
    """Reads one server along one axis, for one frame."""

    def __init__(self, state: State, server: str, axis: Axis) -> None:
        self.axis = axis
        self.series = state.view.series(server)
        self._state = state
        self._server = server
        self._statuses = state.view.sources(server)
        self._read: dict[tuple[str, Axis], list[float | None]] = {}
        span = state.viewport.span
        self._inside = range(axis.index_of(span.start), axis.index_of(span.end - 1) + 1)

    def absence(self, pane: Pane) -> str:
        """Why the pane can show nothing at all, and what would supply it; else empty."""
        if any(name in self.series for name in pane.series):
            return ""
        sources = [each.source for each in self._statuses if each.source.kind == pane.source]
        if sources:
            return self._lack_of(pane, sources[0])
        if pane.source == "host" and self._state.session.live:
            return "waiting for the first sample"
        for source, *_ in self._statuses:
            if source.kind == "unknown" and source.waiting and pane.source != "host":
                return f"waiting: {source.waiting}"
        return _NO_SOURCE.get(pane.source, "")

    def values(self, pane: Pane, series: str) -> list[float | None]:
        if (series, self.axis) not in self._read:
            found = self._state.loader.cells(self._server, series, self.axis, _is_filtered(pane))
            self._read[series, self.axis] = [
                value if value is not None and index in self._inside and isfinite(value) else None
                for index, value in enumerate(found)
            ]
        return self._read[series, self.axis]

    def suited(self, pane: Pane) -> Pane:
        """A cell of several seconds can show only one of them. This chooses which."""
        if pane.name == THROUGHPUT.name:
            return self._throughput(pane)
        if self.axis.step == 1 and pane.source == "series":
            return pane._replace(asides=())
        return self._csv_column(pane) if pane.source == "series" and pane.asides else pane

    def _throughput(self, pane: Pane) -> Pane:
        """Its dips, unless the server is so quiet that nearly every cell has an empty second."""
        if self.axis.step == 1:
            return pane._replace(caption="operations", asides=())
        pairs = zip(self.values(pane, "ops_min"), self.values(pane, "ops"), strict=True)
        lowest = [low for low, mean in pairs if mean]
        if lowest.count(0) > _MOSTLY * len(lowest):
            return pane._replace(series=("ops",), caption="mean", asides=())
        return pane

    def _csv_column(self, pane: Pane) -> Pane:
        """Its peaks or its dips, whichever stray further from the usual."""
        peaks, dips = pane.series[0], pane.asides[0].series
        highs, lows = (
            [value for value in self.values(pane, series) if value is not None]
            for series in (peaks, dips)
        )
        if highs and lows and median(lows) - min(lows) > max(highs) - median(highs):
            asides = (Aside("highest", peaks, pane.unit),)
            return pane._replace(series=(dips,), caption="lowest second", asides=asides)
        return pane

    def trace(self, pane: Pane) -> Trace:
        layers = zip(*(self.values(pane, series) for series in pane.series), strict=True)
        values = [max((v for v in each if v is not None), default=None) for each in layers]
        cells = self._explained(pane, values)
        highest = max([pane.least_top, *filter(None, values)])
        # A share can overshoot by a rounding error, which must not double its scale.
        top = 100 if pane.unit == "%" and highest < 110 else highest
        return Trace(cells, scale_for(top, log=pane.log), self._focus(cells))

    def _explained(self, pane: Pane, values: list[float | None]) -> list[Cell]:
        axis = self.axis
        witness = self.values(pane, pane.witness) if pane.witness else [None] * axis.cells
        read_from, written_until = self._written(pane)
        cells: list[Cell] = []
        for index, value in enumerate(values):
            start = axis.start + index * axis.step
            unwritten = start + axis.step > written_until or start + axis.step <= read_from
            # Half a second's lines would look like a dip.
            partial = pane.name == THROUGHPUT.name and start + 1 > written_until
            if value is not None and not partial:
                cells.append(value)
            elif index not in self._inside:
                cells.append(NOTHING)
            else:
                cells.append(UNWRITTEN if unwritten else GAP if witness[index] is None else NOTHING)
        return cells

    def _written(self, pane: Pane) -> tuple[float, float]:
        """Outside these bounds, values are still to come."""
        state = self._state
        until = inf
        if state.session.live:
            ends = [
                each.covered.end
                for each in self._statuses
                if each.covered and each.source.kind == pane.source and not each.source.waiting
            ]
            until = max(ends, default=state.viewport.span.end - _SAMPLE_DELAY_S)
            if pane is STALLS:  # a silence is known only once the lines after it have come
                until -= _SAMPLE_DELAY_S
        if state.loader.where and _is_filtered(pane):
            start, end = state.loader.window or (-inf, -inf)
            return start, min(until, end if end < state.viewport.span.end else inf)
        return -inf, until

    def _focus(self, cells: list[Cell]) -> int:
        viewport = self._state.viewport
        index = max(0, min(self.axis.index_of(viewport.moment), len(cells) - 1))
        while viewport.following and index and cells[index] == UNWRITTEN:
            index -= 1
        return index

    def _lack_of(self, pane: Pane, source: Source) -> str:
        if source.waiting:
            return f"waiting: {source.waiting}"
        if pane is WAITS:
            return "seen only while lagscope watches the server's sockets; doctor says more"
        if pane.source == "host":
            remedy = "" if self._state.session.live else ": export with sadf -d FILE -- -A"
            return f"not among the host counters{remedy}"
        if pane is STALLS:
            narrowed = self._state.options.where_text
            return "cannot be told under --where" if narrowed else "too little traffic to tell"
        no_etime = pane.source == "access" and pane.log and source.etime_step_ms is None
        if no_etime or (pane.source == "gc" and source.stops == "none"):
            return next(iter(source.advice), "the log does not say: press i for more")
        return ""


def _is_filtered(pane: Pane) -> bool:
    """A stall is the whole server's, whatever the filter."""
    return pane.source == "access" and pane is not STALLS
