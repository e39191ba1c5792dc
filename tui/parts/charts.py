"""Panes stacked on one time axis: name and scale on the left, the cursor's values on the right."""

from collections.abc import Sequence
from typing import NamedTuple

from lagscope.model.text import counted
from lagscope.outputs.panes import Pane
from lagscope.outputs.scales import amount_text, tick_text
from lagscope.outputs.times import local_time
from lagscope.tui.drawing.bars import bar_rows, with_cursor
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import (
    Line,
    Span,
    Target,
    aimed,
    fitted,
    padded,
    span,
    spread,
    width_of,
)
from lagscope.tui.drawing.palette import KEY, PANE_COLOURS, UNWRITTEN
from lagscope.tui.parts.timing import (
    TIME,
    axis_line,
    cause_line,
    moment_text,
    step_text,
    window_text,
)
from lagscope.tui.parts.traces import Trace, Tracer
from lagscope.tui.state.screen_state import State

AROUND_PANES = 3  # rows for the title, the causes and the time axis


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
        """Given a server, it is one of several on the page, and a click on a label opens it."""
        self.server = state.server if server is None else server
        self.label_target = None if server is None else Target("server", server)
        self.gutters = Gutters.of(width)
        self.axis = state.viewport.axis
        self.tracer = Tracer(state, self.server, self.axis)
        self._state = state
        self._roomy = width >= 100 and not state.loader.where
        cursor = state.viewport.cursor
        self.cursor_column = None if cursor is None else self.axis.column_of(cursor)

    def row(self, label: Line, edge: str, plot: Line, value: Line) -> Line:
        left, width, right = self.gutters
        return [
            *fitted(label, left),
            Span(edge, "dim"),
            *fitted(plot, width),
            *spread([], value, right),
        ]

    def title(self) -> Line:
        viewport, zone = self._state.viewport, self._state.zone
        zone_name = local_time(viewport.moment, zone).tzname()
        return [
            span(f"{window_text(viewport.visible, zone)} {zone_name}", "bold"),
            span(f"  {step_text(self.axis.step)} a {'cell' if self.axis.stretch == 1 else 'bar'}"),
            span(", showing its worst second" * (self.axis.step > 1 and self._roomy), "dim"),
        ]

    def when(self) -> Span:
        viewport, zone = self._state.viewport, self._state.zone
        return span(
            "latest" if viewport.following else moment_text(viewport.moment, self.axis, zone)
        )

    def section(self, body: list[Line], rows: int, more: str = "") -> Section:
        causes = self.row([span("outliers", "dim")], " ", self.causes(), [self.when()])
        lines = [causes, *body, self.times([])]
        return Section(self.title(), lines, rows, [span(more, "dim")] if more else [])

    def causes(self) -> Line:
        state = self._state
        until = state.viewport.span.end
        outliers = (
            each if each.end < until else each._replace(end=until - 1e-3)
            for each in state.loader.outliers()
            if each.server == self.server and each.start < until
        )
        return cause_line(outliers, self.axis, state.viewport.cursor)

    def times(self, value: Line) -> Line:
        state = self._state
        marks = state.view.marks(self.server, state.viewport.visible)
        axis = axis_line(self.axis, marks, state.viewport.cursor, state.zone)
        return self.row([], "└", axis, value)

    def stack(self, panes: Sequence[Pane], rows: int, tallest: int = 99) -> list[Line]:
        absences = [self.tracer.absence(pane) for pane in panes]
        weights = [
            0 if absent else pane.weight for pane, absent in zip(panes, absences, strict=True)
        ]
        lines: list[Line] = []
        for pane, absent, height in zip(
            panes, absences, _heights(weights, rows, tallest), strict=True
        ):
            lines += [self._absent(pane, absent)] if absent else self._pane(pane, height)
        return lines

    def _name(self, pane: Pane, style: str) -> Span:
        picked = pane.name == self._state.panes.picked
        return span(pane.name, f"{style} reverse" if picked else style)

    def _target(self, pane: Pane) -> Target:
        return self.label_target or Target("pane", pane.name)

    def _absent(self, pane: Pane, reason: str) -> Line:
        label = fitted(aimed([self._name(pane, "dim")], self._target(pane)), self.gutters.left)
        room = self.gutters.plot + self.gutters.right
        text = [span(f" {reason}", "dim")]
        more = [span(" i", KEY), span(" more")] if width_of(text) > room else []
        return [*label, Span("│", "dim"), *spread(text, more, room)]

    def _pane(self, pane: Pane, height: int) -> list[Line]:
        pane = self.tracer.suited(pane)
        trace = self.tracer.trace(pane)
        plots = bar_rows(trace.cells, trace.scale, height)
        name = self._name(pane, f"bold {PANE_COLOURS[pane.subject]}")
        names = [[name], [span("log scale" if pane.log else pane.caption, "dim")]]
        if pane.log and height == 1:
            names = [[name._replace(text=name.text.removeprefix("peak ")), span(" log", "dim")]]
        values = self._values(pane, trace, height)
        ticks = trace.scale.ticks(height)
        lines = []
        for row, plot in enumerate(plots):
            tick = [span(f" {tick_text(ticks[row], pane.unit)}", "dim")] if row in ticks else []
            label = spread(names[row] if row < 2 else [], tick, self.gutters.left)
            bars = with_cursor(
                self.axis.stretched(plot), PANE_COLOURS[pane.subject], self.cursor_column, TIME
            )
            label = aimed(label, self._target(pane))
            lines.append(self.row(label, "┤" if tick else "│", bars, values[row]))
        return lines

    def _values(self, pane: Pane, trace: Trace, height: int) -> list[Line]:
        known = not isinstance(trace.cells[trace.focus], str)
        lines = [
            [
                span(
                    trace.value_text(pane.unit),
                    f"bold {PANE_COLOURS[pane.subject]}" if known else "dim",
                )
            ]
        ]
        behind_s = self.axis.step * trace.cells[trace.focus :].count(UNWRITTEN)
        if self._state.viewport.following and known and behind_s > 2 * self.axis.step:
            lines.append([span(f"{behind_s} s ago", "dim")])
        for label, series, unit in pane.asides[: height - len(lines)]:
            value = self.tracer.values(pane, series)[trace.focus]
            if value is not None and known:
                text = f"{label} {amount_text(value, unit)}"
                if len(text) < self.gutters.right:
                    lines.append([Span(padded(text, self.gutters.right, right=True), "dim")])
        return lines + [[]] * height


def pane_section(
    state: State, room: Room, panes: Sequence[Pane], least: int = 1, tallest: int = 99
) -> Section:
    """As many of the panes as have `least` rows each. Picking one beyond them scrolls."""
    choice = state.panes
    panes = [pane for pane in panes if pane.name not in choice.hidden]
    choice.offered = [pane.name for pane in panes]
    picked = choice.offered.index(choice.picked) if choice.picked in choice.offered else None
    rows = max(1, room.rows - AROUND_PANES)
    if choice.enlarged and picked is not None:
        shown, more, tallest = [panes[picked]], "z shows all panes", rows
    else:
        places = choice.scroller.shown(len(panes), rows // least, picked)
        shown, more = [panes[place] for place in places], ""
        if len(shown) < len(panes):
            more = f"Tab: {counted(len(panes) - len(shown), 'more pane')}"
        elif choice.hidden:
            more = f"X: {counted(len(choice.hidden), 'hidden pane')}"
    chart = Chart(state, room.width)
    return chart.section(chart.stack(shown, rows, tallest), room.rows, more)


def _heights(weights: Sequence[float], rows: int, tallest: int) -> list[int]:
    """One row each, and each further row to the pane that is furthest below its share."""
    heights = [1] * len(weights)
    for _ in range(rows - len(weights)):
        growing = [n for n, weight in enumerate(weights) if weight and heights[n] < tallest]
        if growing:
            heights[max(growing, key=lambda n: weights[n] / (heights[n] + 0.5))] += 1
    return heights
