"""Each page: how it is drawn, the keys that differ on it, and those that its foot offers."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from lagscope.outputs.panes import core_panes, disk_panes, host_panes, link_panes
from lagscope.tui import keys
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.pages.breakdown import draw_breakdown
from lagscope.tui.pages.details import draw_details
from lagscope.tui.pages.gauges import draw_gauges
from lagscope.tui.pages.help import draw_help
from lagscope.tui.pages.latency import draw_latency
from lagscope.tui.pages.main import beneath_peak, draw_main, draw_outliers
from lagscope.tui.pages.servers import draw_servers
from lagscope.tui.pages.sources import draw_sources
from lagscope.tui.state.screen_state import State


class Page(NamedTuple):
    draw: Callable[[State, Room], list[Section]]
    hints: str  # the most useful first, since a narrow terminal cuts them short
    bindings: keys.Bindings = {}


_TIME = "←→ time, +- zoom"
_OF_PANES = f"↑↓ pane, {_TIME}, z enlarge, n next outlier, Esc back, x hide, d dump"
_OF_TEXT = "↑↓ scroll, Esc back"

PAGES: Mapping[str, Page] = {
    "main": Page(
        draw_main,
        f"↑↓ outlier, Enter details, {_TIME}, d dump, / filter, c copy, n next, g go to, Tab pane",
    ),
    "outliers": Page(
        draw_outliers,
        "↑↓ outlier, Enter details, s sort, f find, d dump, c copy, / filter, Esc back",
    ),
    "latency": Page(draw_latency, f"{_TIME}, n next outlier, / filter, Esc back, Tab pane, d dump"),
    "who": Page(
        draw_breakdown,
        "↑↓ row, Enter filter by it, ←→ window, n next outlier, Esc back",
        keys.IN_BREAKDOWN,
    ),
    "host": Page(beneath_peak(host_panes, 2), _OF_PANES, keys.IN_PANES),
    "disks": Page(beneath_peak(disk_panes, 2), _OF_PANES, keys.IN_PANES),
    "net": Page(beneath_peak(link_panes, 2), _OF_PANES, keys.IN_PANES),
    "cores": Page(beneath_peak(core_panes, 1), _OF_PANES, keys.IN_PANES),
    "gauges": Page(draw_gauges, "Esc back, ←→ time"),
    "servers": Page(
        draw_servers,
        f"Tab server, 1 open it, ↑↓ outlier, Enter details, {_TIME}, d dump, / filter",
        keys.IN_SERVERS,
    ),
    "details": Page(
        draw_details, f"{_OF_TEXT}, ←→ other outliers, c copy, d dump, 4 breakdown", keys.IN_DETAILS
    ),
    "sources": Page(draw_sources, _OF_TEXT, keys.IN_TEXT),
    "help": Page(draw_help, _OF_TEXT, keys.IN_TEXT),
}
