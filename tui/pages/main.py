"""The panes, the outliers and the verdict; and the pages that give one of them the whole screen."""

from collections.abc import Callable, Sequence

from lagscope.model.inputs import ALL_TIME
from lagscope.outputs.panes import DEFAULT_PANES, PEAK, Pane, spare_panes, special_panes
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.parts.charts import AROUND_PANES, pane_section
from lagscope.tui.parts.table import outlier_section
from lagscope.tui.parts.verdicts import verdict_section
from lagscope.tui.state.screen_state import State

_CHART_SHARE = 0.6
_LEAST_BELOW = 9
_ROWS_BEFORE_SPARES = 2.6  # for each pane, before any more are added


def draw_main(state: State, room: Room) -> list[Section]:
    series = state.view.series(state.server)
    panes = [*DEFAULT_PANES, *special_panes(series, state.view.marks(state.server, ALL_TIME))]
    wanted = max(round(room.rows * _CHART_SHARE), len(panes) + 1 + AROUND_PANES)
    rows = max(min(wanted, room.rows - _LEAST_BELOW), min(room.rows, len(DEFAULT_PANES)))
    if not _has_access_log(state) and not state.table.rows:
        rows = room.rows
    fitting = int((rows - AROUND_PANES) / _ROWS_BEFORE_SPARES) + len(state.panes.hidden)
    panes += spare_panes(series)[: max(0, fitting - len(panes))]
    return [
        pane_section(state, Room(room.width, rows), panes),
        *table_and_verdict(state, Room(room.width, room.rows - rows)),
    ]


def draw_outliers(state: State, room: Room) -> list[Section]:
    rows = AROUND_PANES + room.rows // 14
    return [
        pane_section(state, Room(room.width, rows), [PEAK]),
        *table_and_verdict(state, Room(room.width, room.rows - rows), verdict_share=0.3),
    ]


def table_and_verdict(state: State, room: Room, verdict_share: float = 0.46) -> list[Section]:
    if room.rows < 3:
        return [Section([], [], room.rows)] if room.rows > 0 else []
    below = min(round(room.rows * verdict_share), 11) if room.rows > 6 else 0
    sections = [outlier_section(state, Room(room.width, room.rows - below))]
    return [*sections, verdict_section(state, Room(room.width, below))] if below else sections


def beneath_peak(
    panes_of: Callable[[Sequence[str]], list[Pane]], least_rows: int
) -> Callable[[State, Room], list[Section]]:
    """A page of host panes. Peak etime heads them, since that is what they are compared with."""

    def draw(state: State, room: Room) -> list[Section]:
        panes = panes_of(state.view.series(state.server))
        if _has_access_log(state):
            panes = [PEAK._replace(weight=1.2), *panes]
        return [pane_section(state, room, panes, least_rows if room.rows > 24 else 1, tallest=12)]

    return draw


def _has_access_log(state: State) -> bool:
    """Or a file that may yet turn out to be one."""
    kinds = {each.source.kind for each in state.view.sources(state.server)}
    return not kinds.isdisjoint(("access", "unknown"))
