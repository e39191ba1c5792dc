"""The charts of the view. Only the rows that changed are painted again."""

from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from lagscope.tui import actions
from lagscope.tui.charts.stack import Gutters, Row
from lagscope.tui.charts.views import CHARTS
from lagscope.tui.state.screen_state import State


class StateChanged(Message):
    """The user did something, so every widget should look again."""


class Charts(Widget):
    ALLOW_SELECT = False

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._rows: list[Row] = []
        self._dragged_from: float | None = None

    def show(self, width: int, height: int) -> int:
        """Given the size of the whole view. Returns how many of its rows the charts took."""
        old = self._rows
        self._rows = CHARTS[self._state.view_name](self._state, width, height)[:height]
        if len(old) != len(self._rows):
            self.styles.height = len(self._rows)
            self.refresh()
        for number, (before, after) in enumerate(zip(old, self._rows, strict=False)):
            if before.text != after.text:
                self.refresh(Region(0, number, width, 1))
        return len(self._rows)

    def render_line(self, y: int) -> Strip:
        segments = self._rows[y].text.render(self.app.console) if y < len(self._rows) else ()
        return Strip(segments).adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        state = self._state
        self._dragged_from = self._time_at(event)
        if self._dragged_from is not None:
            state.touch()
            actions.point_at(state, self._dragged_from)
        elif event.x <= Gutters.of(self.size.width).left and 0 <= event.y < len(self._rows):
            _, pane, server = self._rows[event.y]
            state.touch()
            actions.click_label(state, pane, server)
        self.post_message(StateChanged())

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button and self._dragged_from is not None and (time := self._time_at(event)):
            actions.choose_range(self._state, self._dragged_from, time)
            self.post_message(StateChanged())

    def on_mouse_scroll_up(self) -> None:
        self._zoom(-1)

    def on_mouse_scroll_down(self) -> None:
        self._zoom(1)

    def _zoom(self, direction: int) -> None:
        self._state.touch()
        actions.zoom(self._state, direction)
        self.post_message(StateChanged())

    def _time_at(self, event: events.MouseEvent) -> float | None:
        axis = self._state.viewport.axis
        column = event.x - Gutters.of(self.size.width).left - 1
        on_plot = 0 <= column < axis.width and self._state.view_name != "gauges"
        return axis.time_at(column) if on_plot else None
