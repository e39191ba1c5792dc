"""A table whose rows and selection are kept in the state, and that changes only what differs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.containers import Vertical
from textual.coordinate import Coordinate
from textual.message import Message
from textual.widgets import DataTable

from lagscope.outputs.scales import amount_text
from lagscope.tui import actions
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import fitted, safe, spread
from lagscope.tui.widgets.charts import StateChanged
from lagscope.tui.widgets.lines import Lines

# Thousands of rows take seconds to add, so more are added as the user gets near the end.
_ROWS_AHEAD = 60


class Column(NamedTuple):
    heading: str
    width: int
    right: bool = False


class Table(DataTable[Text], can_focus=False):
    class Clicked(Message):
        def __init__(self, row: int | None, heading: str) -> None:
            """`row` is None for a click on the heading."""
            super().__init__()
            self.row, self.heading = row, heading

    def __init__(self) -> None:
        super().__init__(cursor_type="row", cell_padding=0, cursor_foreground_priority="css")
        self._columns_shown: tuple[Sequence[Column], str] = ((), "")
        self._cells: list[list[Text]] = []
        self._rows_of: tuple[int, Callable[[int], Sequence[Text]]] = (0, lambda _: ())
        self._selected: int | None = None

    def show(
        self,
        columns: Sequence[Column],
        sorted_by: str,
        count: int,
        cells_of: Callable[[int], Sequence[Text]],
        selected: int | None,
    ) -> None:
        if (columns, sorted_by) != self._columns_shown:
            self._columns_shown, self._cells = (columns, sorted_by), []
            self.clear(columns=True)
            for column in columns:
                mark = "▾" * (column.heading == sorted_by)
                self.add_column(_cell(safe(column.heading + mark), column), width=column.width + 1)
        moved = selected != self._selected
        self._selected, self._rows_of = selected, (count, cells_of)
        self._fill()
        self.display, self.show_cursor = count > 0, selected is not None
        if moved or (selected or 0) != self.cursor_row:
            self.move_cursor(row=selected or 0)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.call_later(self._fill)

    def _fill(self) -> None:
        (count, cells_of), columns = self._rows_of, self._columns_shown[0]
        reach = max(self._selected or 0, int(self.scroll_y) + self.size.height) + _ROWS_AHEAD
        wanted = min(count, max(reach, len(self._cells)))
        if wanted < len(self._cells):
            self._cells = []
            self.clear()
        first_seen = min(int(self.scroll_y), len(self._cells))
        # Rows out of sight are brought up to date when they come into it.
        stale = range(first_seen, min(len(self._cells), first_seen + self.app.size.height))
        for row in (*stale, *range(len(self._cells), wanted)):
            cells = list(map(_cell, cells_of(row), columns))
            if row == len(self._cells):
                self._cells.append(cells)
                self.add_row(*cells)
            for place, cell in enumerate(cells):
                if cell != self._cells[row][place]:
                    self._cells[row][place] = cell
                    self.update_cell_at(Coordinate(row, place), cell)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()  # the state moves the cursor
        row, place = event.style.meta.get("row"), event.style.meta.get("column")
        if row is not None and place is not None and row < len(self._cells):
            heading = self._columns_shown[0][place].heading
            self.post_message(self.Clicked(None if row < 0 else row, heading))


class TitledTable(Vertical):
    def __init__(self, state: State) -> None:
        self._state, self._title, self._table = state, Lines(), Table()
        super().__init__(self._title, self._table)

    def on_table_clicked(self, event: Table.Clicked) -> None:
        self._state.touch()
        actions.click_table(self._state, event.row, event.heading)
        self.post_message(StateChanged())


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    if unit == "ms" and 1000 <= value < 10_000:
        return f"{value / 1000:.1f} s"  # so that a sorted column reads as sorted
    if unit == "ms" and 0 < value < 0.1:
        return "<0.1 ms"
    if unit == "%":
        return "<1%" if 0 < value < 1 else f"{value:.0f}%"
    return amount_text(value, unit)


def _cell(text: Text, column: Column) -> Text:
    cell = spread(Text(), text, column.width) if column.right else fitted(text, column.width)
    return cell + " "
