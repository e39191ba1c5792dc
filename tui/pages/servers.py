"""Several servers on one time axis, and one table of all their outliers."""

from collections.abc import Sequence

from lagscope.model.text import counted
from lagscope.outputs.panes import CPU, DISK, GC, PEAK, THROUGHPUT, Pane
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import Line, span
from lagscope.tui.pages.main import table_and_verdict
from lagscope.tui.parts.charts import Chart
from lagscope.tui.state.screen_state import State

_AROUND_SERVERS = 2  # rows for the title and the time axis
_LEAST_BELOW = 9
_MOST_ROWS_EACH = 12


def draw_servers(state: State, room: Room) -> list[Section]:
    above = max(room.rows // 2, min(room.rows * 2 // 3, room.rows - _LEAST_BELOW))
    rows = above - _AROUND_SERVERS
    places = state.panes.scroller.shown(len(state.servers), rows, state.servers.index(state.server))
    charts = [Chart(state, room.width, state.servers[place]) for place in places]
    each = min(rows // len(charts), _MOST_ROWS_EACH)
    panes = _on_one_scale(charts)
    lines = [line for chart in charts for line in _band(state, chart, panes, each)]
    lines.append(charts[0].times([charts[0].when()]))
    note = "peak etime; " * (each == 1) + "one scale for all"
    if left_out := len(state.servers) - len(charts):
        note = f"peak etime; Tab: {counted(left_out, 'more server')}"
    overview = Section(charts[0].title(), lines, len(lines) + 1, [span(note, "dim")])
    return [overview, *table_and_verdict(state, Room(room.width, room.rows - overview.rows))]


def _on_one_scale(charts: Sequence[Chart]) -> list[Pane]:
    """The panes that any of the servers has, the most telling first."""
    panes = []
    for pane in (PEAK, THROUGHPUT, GC, CPU, DISK):
        tracers = [chart.tracer for chart in charts if not chart.tracer.absence(pane)]
        if tops := [tracer.trace(tracer.suited(pane)).scale.top for tracer in tracers]:
            panes.append(pane._replace(least_top=max(tops)))
    return panes


def _band(state: State, chart: Chart, panes: list[Pane], rows: int) -> list[Line]:
    """A server's name and outliers above its sparklines; or, in one row, its name and etime."""
    current = chart.server == state.server
    name = ("▸" if current else " ") + (chart.server or "(unnamed)")
    panes = [pane for pane in panes if not chart.tracer.absence(pane)] or [PEAK]
    if rows == 1:
        lines = chart.stack([panes[0]._replace(name=name)], 1)
    else:
        label = [span(name + " ", "bold reverse" if current else "bold", chart.label_target)]
        lines = [
            chart.row(label, " ", chart.causes(), []),
            *chart.stack(panes[: rows - 1], rows - 1),
        ]
    return lines
