"""Several servers: a row of sparklines each, and one table of all their outliers."""

from collections.abc import Sequence
from math import ceil

from lagscope.tui.drawing.bars import bar_rows, with_cursor
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import Line, Span, Target, aimed, fitted, padded, span, spread
from lagscope.tui.drawing.scales import tick_text
from lagscope.tui.pages.main import table_and_verdict
from lagscope.tui.parts.charts import AROUND_PANES, Chart
from lagscope.tui.parts.panes import CPU, DISK, GC, PEAK, THROUGHPUT, Pane
from lagscope.tui.parts.timing import step_text
from lagscope.tui.parts.traces import Tracer
from lagscope.tui.state.screen_state import State
from lagscope.tui.state.viewport import Axis

_VALUE_WIDTH = 9
_LEAST_COLUMN_WIDTH = 22
_LEAST_BELOW = 9
_TALLEST = 4


def draw_servers(state: State, room: Room) -> list[Section]:
    above = max(room.rows // 2, min(room.rows * 3 // 5, room.rows - _LEAST_BELOW))
    count = len(state.servers)
    with_lanes = above >= 2 * count + AROUND_PANES + 1
    lanes = [_lanes(state, room.width)] if with_lanes else []
    rows = above - sum(each.rows for each in lanes) - 2
    places = state.panes.scroller.shown(count, rows, state.servers.index(state.server))
    height = max(1, min(rows // len(places), _TALLEST))
    grid = _grid(state, [state.servers[place] for place in places], Room(room.width, height))
    used = grid.rows + sum(each.rows for each in lanes)
    return [grid, *lanes, *table_and_verdict(state, Room(room.width, room.rows - used))]


def _name(state: State, server: str, width: int) -> Line:
    current = server == state.server
    name = span(("▸" if current else " ") + (server or "(unnamed)"), "bold" if current else "")
    return aimed(fitted([name], width), Target("server", server))


def _lanes(state: State, width: int) -> Section:
    """Every server's outliers on one axis, so that those at the same moment line up."""
    chart = Chart(state, width)
    lanes = [
        chart.row(_name(state, server, chart.gutters.left), "│", chart.causes(server), [])
        for server in state.servers
    ]
    return Section(chart.title(), [*lanes, chart.times()], len(lanes) + 2)


def _grid(state: State, servers: Sequence[str], row: Room) -> Section:
    name_width = min(max(9, *map(len, servers)), 16) + 2
    fitting = max(1, (row.width - name_width) // _LEAST_COLUMN_WIDTH)
    panes = _panes(state)[:fitting]
    width = (row.width - name_width) // len(panes)
    axis = _narrowed(state.viewport.axis, max(1, width - _VALUE_WIDTH - 1))
    tracers = [Tracer(state, server, axis) for server in servers]
    lines: list[Line] = [[Span(" " * name_width)]]
    for server in servers:
        lines.append(_name(state, server, name_width))
        lines += [[Span(" " * name_width)] for _ in range(row.rows - 1)]
    for pane in panes:
        for line, part in zip(lines, _column(state, pane, tracers, width, row.rows), strict=True):
            line += fitted(part, width)
    title = [span("Servers", "bold"), span(f"  {step_text(axis.step)} a cell, one scale a column")]
    hint = f"{len(state.servers) - len(servers)} more  " * (len(servers) < len(state.servers))
    return Section(title, lines, len(lines) + 1, [span(f"{hint}Tab picks, 1 opens", "dim")])


def _panes(state: State) -> list[Pane]:
    known = {name for server in state.servers for name in state.view.series(server)}
    return [THROUGHPUT, PEAK, *(pane for pane in (GC, CPU, DISK) if pane.series[0] in known)]


def _narrowed(axis: Axis, columns: int) -> Axis:
    """The same stretch of time in fewer cells."""
    merged = ceil(axis.cells / columns)
    step = axis.step * merged
    start = axis.start // step * step
    cells = min(columns, ceil((axis.window.end - start) / step))
    return Axis((ceil(axis.window.end / step) - cells) * step, step, cells)


def _column(
    state: State, pane: Pane, tracers: Sequence[Tracer], width: int, rows: int
) -> list[Line]:
    traces = [tracer.trace(pane) for tracer in tracers]
    scale = max(trace.scale for trace in traces)
    limit = span(f"0–{tick_text(scale.top, pane.unit)}{' log' * pane.log} ", "dim")
    lines = [spread([span(pane.name, f"bold {pane.colour}")], [limit], width)]
    cursor = state.viewport.cursor
    for tracer, trace in zip(tracers, traces, strict=True):
        if absence := tracer.absence(pane):
            lines += [[span(absence.partition(":")[0], "dim")], *([] for _ in range(rows - 1))]
            continue
        column = None if cursor is None else tracer.axis.column_of(cursor)
        for number, bars in enumerate(bar_rows(trace.cells, scale, rows)):
            value = trace.value_text(pane.unit) if number == 0 else ""
            plot = with_cursor(bars, pane.colour, column)
            lines.append([*plot, Span(" " + padded(value, _VALUE_WIDTH - 1), pane.colour)])
    return lines
