"""Which charts each view has, and how many rows they take."""

from collections.abc import Callable, Mapping, Sequence

from lagscope.model.inputs import ALL_TIME
from lagscope.outputs import panes as known
from lagscope.outputs.panes import Pane
from lagscope.tui.charts.gauges import gauge_rows
from lagscope.tui.charts.latency import latency_rows
from lagscope.tui.charts.servers import server_rows
from lagscope.tui.charts.stack import AROUND_PANES, Chart, Row, pane_rows
from lagscope.tui.state.screen_state import State

_CHART_SHARE = 0.58
_LEAST_BELOW, _WANTED_BELOW = 9, 11  # for the table and the verdict
_ROWS_BEFORE_SPARES = 2.6  # for each pane, before any more are added

_Draw = Callable[[State, int, int], list[Row]]  # given the width and height of the whole view


def _main(state: State, width: int, height: int) -> list[Row]:
    chart = Chart(state, width)
    series, marks = chart.tracer.series, state.view.marks(state.server, ALL_TIME)
    wanted = (*known.DEFAULT_PANES, *known.special_panes(series, marks))
    panes = [pane for pane in wanted if not chart.tracer.absence(pane)]
    rows = max(min(round(height * _CHART_SHARE), height - _WANTED_BELOW), len(panes) + AROUND_PANES)
    rows = max(min(rows, height - _LEAST_BELOW), min(height, 6)) if state.has_table else height
    fitting = int((rows - AROUND_PANES) / _ROWS_BEFORE_SPARES) + len(state.panes.hidden)
    panes += known.spare_panes(series)[: max(0, fitting - len(panes))]
    return pane_rows(state, chart, panes or wanted, rows, tallest=8 if state.has_table else 12)


def _above_a_table(*panes: Pane) -> _Draw:
    def draw(state: State, width: int, height: int) -> list[Row]:
        rows = AROUND_PANES + len(panes) * max(1, height // 14)
        return pane_rows(state, Chart(state, width), panes, rows)

    return draw


def _beneath_peak(panes_of: Callable[[Sequence[str]], list[Pane]], least_rows: int) -> _Draw:
    """Host panes. Peak etime heads them, since that is what they are compared with."""

    def draw(state: State, width: int, height: int) -> list[Row]:
        chart = Chart(state, width)
        panes = panes_of(chart.tracer.series)
        if not chart.tracer.absence(panes[0]):
            panes.insert(0, known.PEAK._replace(weight=1.2))
        return pane_rows(state, chart, panes, height, least_rows if height > 24 else 1, tallest=12)

    return draw


def _servers(state: State, width: int, height: int) -> list[Row]:
    return server_rows(state, width, max(height // 2, min(height * 3 // 5, height - _WANTED_BELOW)))


CHARTS: Mapping[str, _Draw] = {
    "main": _main,
    "outliers": _above_a_table(known.PEAK),
    "latency": latency_rows,
    "top": _above_a_table(known.THROUGHPUT, known.PEAK),
    "host": _beneath_peak(known.host_panes, 2),
    "disks": _beneath_peak(known.disk_panes, 2),
    "net": _beneath_peak(known.link_panes, 2),
    "cores": _beneath_peak(known.core_panes, 1),
    "gauges": gauge_rows,
    "servers": _servers,
}
