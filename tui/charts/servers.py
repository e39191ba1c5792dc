"""Several servers on one time axis and one scale."""

from collections.abc import Sequence

from rich.text import Text

from lagscope.model.text import counted
from lagscope.outputs.panes import CPU, DISK, GC, PEAK, SERVER_ERRORS, THROUGHPUT, Pane
from lagscope.tui.charts.stack import Chart, Row
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import safe

_AROUND_SERVERS = 2  # rows for the title and the time axis
_MOST_ROWS_EACH = 12


def server_rows(state: State, width: int, height: int) -> list[Row]:
    rows = max(1, height - _AROUND_SERVERS)
    places = state.panes.shown(state.servers, state.server, rows)
    charts = [Chart(state, width, state.servers[place]) for place in places]
    each = min(rows // len(charts), _MOST_ROWS_EACH)
    panes = _on_one_scale(charts)
    bands = [row for chart in charts for row in _band(state, chart, panes, each)]
    peak = state.in_users_words(PEAK.name)
    note = f"{peak}; " * (each == 1) + "one scale for all"
    if left_out := len(state.servers) - len(charts):
        note = f"{peak}; Tab: {counted(left_out, 'more server')}"
    return [charts[0].title(note), *bands, charts[0].times(charts[0].when())]


def _on_one_scale(charts: Sequence[Chart]) -> list[Pane]:
    """The panes that any of the servers has, the most telling first."""
    panes = []
    for pane in (PEAK, SERVER_ERRORS, THROUGHPUT, GC, CPU, DISK):
        tracers = [chart.tracer for chart in charts if not chart.tracer.absence(pane)]
        if tops := [tracer.trace(tracer.suited(pane)).scale.top for tracer in tracers]:
            panes.append(pane._replace(least_top=max(tops)))
    return panes


def _band(state: State, chart: Chart, panes: list[Pane], rows: int) -> list[Row]:
    """A server's name and outliers above its sparklines; or, in one row, its name and etime."""
    current = chart.server == state.server
    name = ("▸" if current else " ") + (chart.server or "(unnamed)")
    panes = [pane for pane in panes if not chart.tracer.absence(pane)] or [PEAK]
    if rows == 1:
        return chart.stack([panes[0]._replace(name=name)], 1)
    label = safe(name + " ", "bold reverse" if current else "bold")
    return [
        chart.row(label, " ", chart.causes(), Text()),
        *chart.stack(panes[: rows - 1], rows - 1),
    ]
