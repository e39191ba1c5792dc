"""Panes stacked on one time axis: name and scale on the left, the cursor's values on the right."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.text import Text

from lagscope.model.text import counted
from lagscope.outputs.panes import Pane
from lagscope.outputs.scales import amount_text, tick_text
from lagscope.outputs.times import local_time, window_text
from lagscope.tui.charts.bars import bar_rows, with_cursor
from lagscope.tui.charts.timing import axis_line, cause_line, moment_text, step_text
from lagscope.tui.charts.traces import Trace, Tracer
from lagscope.tui.palette import COLOURS, UNWRITTEN, WARNING
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import fitted, rule, safe, spread

AROUND_PANES = 3  # rows for the title, the causes and the time axis


class Row(NamedTuple):
    """With what a click on its label means."""

    text: Text
    pane: str | None = None
    server: str | None = None


class Gutters(NamedTuple):
    left: int  # without the axis
    plot: int
    right: int

    @classmethod
    def of(cls, width: int) -> "Gutters":
        left, right = (17, 9) if width < 106 else (19, 14) if width < 150 else (24, 17)
        return cls(left, max(1, width - left - 1 - right), right)


class Chart:
    """Draws the rows of one server's stack, for one frame."""

    def __init__(self, state: State, width: int, server: str | None = None) -> None:
        self.server = state.server if server is None else server
        self.gutters = Gutters.of(width)
        self.axis = state.viewport.axis
        self.tracer = Tracer(state, self.server, self.axis)
        self._state, self._width = state, width
        cursor = state.viewport.cursor
        self.cursor_column = None if cursor is None else self.axis.column_of(cursor)

    def row(self, label: Text, edge: str, plot: Text, value: Text, pane: str | None = None) -> Row:
        left, width, right = self.gutters
        parts = (
            fitted(label, left),
            (edge, "dim"),
            fitted(plot, width),
            spread(Text(), value, right),
        )
        return Row(Text.assemble(*parts), pane, self.server)

    def title(self, note: str) -> Row:
        state, axis = self._state, self.axis
        viewport, loader = state.viewport, state.loader
        title = Text()
        if state.condition:
            title += safe(f" only {state.condition} ", f"reverse {WARNING}") + " "
        if loader.where and loader.window and loader.cut_short:
            title.append(
                f"read for {window_text(loader.window, state.zone, dated=False)}; ", WARNING
            )
        zone_name = local_time(viewport.moment, state.zone).tzname()
        title.append(f"{window_text(viewport.visible, state.zone)} {zone_name}", "bold")
        title.append(f"  {step_text(axis.step)} a {'cell' if axis.stretch == 1 else 'bar'}")
        if axis.step > 1 and self._width >= 100 and not state.condition:
            title.append(", showing its worst second", "dim")
        return Row(rule(title, safe(note, "dim"), self._width))

    def when(self) -> Text:
        viewport, zone = self._state.viewport, self._state.zone
        return Text(
            "latest" if viewport.following else moment_text(viewport.moment, self.axis, zone)
        )

    def around(self, body: list[Row], note: str = "") -> list[Row]:
        causes = self.row(safe("outliers", "dim"), " ", self.causes(), self.when())
        return [self.title(note), causes, *body, self.times(Text())]

    def causes(self) -> Text:
        state = self._state
        until = state.viewport.span.end
        outliers = (
            each if each.end < until else each._replace(end=until - 1e-3)
            for each in state.loader.outliers()
            if each.server == self.server and each.start < until
        )
        return cause_line(outliers, self.axis, state.viewport.cursor)

    def times(self, value: Text) -> Row:
        state = self._state
        marks = state.view.marks(self.server, state.viewport.visible)
        return self.row(Text(), "└", axis_line(self.axis, marks, state.viewport, state.zone), value)

    def stack(self, panes: Sequence[Pane], rows: int, tallest: int = 99) -> list[Row]:
        heights = _heights([pane.weight for pane in panes], rows, tallest)
        return [row for each in zip(panes, heights, strict=True) for row in self._pane(*each)]

    def _pane(self, pane: Pane, height: int) -> list[Row]:
        pane, colour = self.tracer.suited(pane), COLOURS[pane.subject]
        trace = self.tracer.trace(pane)
        name = self._state.in_users_words(pane.name)
        style = f"bold {colour}" + " reverse" * (pane.name == self._state.panes.picked)
        caption = "log scale" if pane.log else self._state.in_users_words(pane.caption)
        names = [safe(name, style), safe(caption, "dim")]
        values = self._values(pane, trace, height)
        ticks = {row: tick_text(at, pane.unit) for row, at in trace.scale.ticks(height).items()}
        if height == 1 and pane.log:
            names[0] = safe(name.removeprefix("peak "), style)
            ticks[0] = f"log {ticks[0].replace(' ', '')}"
        rows = []
        for row, plot in enumerate(bar_rows(trace.cells, trace.scale, height)):
            tick = safe(f" {ticks[row]}" if row in ticks else "", "dim")
            label = spread(names[row] if row < 2 else Text(), tick, self.gutters.left)
            bars = with_cursor(self.axis.stretched(plot), colour, self.cursor_column)
            rows.append(self.row(label, "┤" if tick else "│", bars, values[row], pane.name))
        return rows

    def _values(self, pane: Pane, trace: Trace, height: int) -> list[Text]:
        known = not isinstance(trace.cells[trace.focus], str)
        style = f"bold {COLOURS[pane.subject]}" if known else "dim"
        values = [safe(trace.value_text(pane.unit), style)]
        behind_s = self.axis.step * trace.cells[trace.focus :].count(UNWRITTEN)
        if self._state.viewport.following and known and behind_s > 2 * self.axis.step:
            values.append(safe(f"{behind_s} s ago", "dim"))
        for label, series, unit in pane.asides[: height - len(values)]:
            value = self.tracer.values(pane, series)[trace.focus]
            if value is not None and known:
                text = f"{label} {amount_text(value, unit)}"
                values += [safe(text, "dim")] * (len(text) < self.gutters.right)
        return values + [Text()] * height


def pane_rows(
    state: State,
    chart: Chart,
    panes: Sequence[Pane],
    height: int,
    least: int = 1,
    tallest: int = 99,
) -> list[Row]:
    """As many of the panes as have `least` rows each. One with no source takes no room."""
    choice, rows = state.panes, max(1, height - AROUND_PANES)
    present = [pane for pane in panes if not chart.tracer.absence(pane)]
    if not present:
        reason = safe(f" {chart.tracer.absence(panes[0])}", "dim")
        return chart.around([chart.row(safe(panes[0].name, "dim"), "│", reason, Text())])
    offered = [pane for pane in present if pane.name not in choice.hidden]
    choice.offered = [pane.name for pane in offered]
    if choice.enlarged and choice.picked in choice.offered:
        picked = [pane for pane in offered if pane.name == choice.picked]
        return chart.around(chart.stack(picked, rows), "z shows all panes")
    shown = [offered[place] for place in choice.shown(choice.offered, choice.picked, rows // least)]
    note = f"X: {counted(len(choice.hidden), 'hidden pane')}" if choice.hidden else ""
    if len(shown) < len(offered):
        note = f"Tab: {counted(len(offered) - len(shown), 'more pane')}"
    return chart.around(chart.stack(shown, rows, tallest), note)


def _heights(weights: Sequence[float], rows: int, tallest: int) -> list[int]:
    """One row each, and each further row to the pane that is furthest below its share."""
    heights = [1] * len(weights)
    for _ in range(rows - len(weights)):
        if growing := [place for place, height in enumerate(heights) if height < tallest]:
            heights[max(growing, key=lambda n: weights[n] / (heights[n] + 0.5))] += 1
    return heights
