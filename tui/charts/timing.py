"""The rows that say when: outliers by cause above the panes, and the time axis below them."""

from collections.abc import Iterable
from datetime import tzinfo
from itertools import groupby
from math import ceil

from rich.text import Text

from lagscope.model.observations import Note
from lagscope.model.outliers import CAUSE_LETTERS, Outlier
from lagscope.outputs.times import clock_text, local_time
from lagscope.tui.palette import COLOURS, EVENT, WARNING
from lagscope.tui.state.viewport import Axis, Viewport

_DAY_S = 86_400
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)
_TICKS_S = (1, 2, 5, 10, 15, 30, *(60 * n for n in _TICK_MINUTES), _DAY_S, 2 * _DAY_S, 7 * _DAY_S)
_COLUMNS_PER_TICK = 12

_Glyphs = list[tuple[str, str]]  # a character and its style for each column


def step_text(step: int) -> str:
    if step % 60:
        return f"{step} s"
    return f"{step // 60} min" if step % 3600 else f"{step // 3600} h"


def moment_text(time: float, axis: Axis, zone: tzinfo | None) -> str:
    start = axis.cell_at(time).start
    if axis.step * axis.cells > _DAY_S:
        return f"{local_time(start, zone):%a %H:%M}"
    return clock_text(start, zone)


def cause_line(outliers: Iterable[Outlier], axis: Axis, cursor: float | None) -> Text:
    """A letter where each began, and a line for as long as it lasted. The worst is on top."""
    glyphs = [(" ", "")] * axis.width
    window = axis.window
    visible = [each for each in outliers if each.start < window.end and each.end >= window.start]
    letters = {}
    for outlier in sorted(visible, key=lambda each: each.size_ms):
        letter, colour = CAUSE_LETTERS[outlier.verdict.cause], COLOURS[outlier.verdict.cause]
        first = axis.left_of(max(axis.index_of(outlier.start), 0))
        beyond = axis.left_of(min(axis.index_of(outlier.end) + 1, axis.cells))
        glyphs[first:beyond] = [("━", colour)] * (beyond - first)
        letters[first] = (letter, f"bold {colour}")
    if cursor is not None:
        _put(glyphs, axis.column_of(cursor), "▼", "bold")
    for column, glyph in letters.items():
        _put(glyphs, column, *glyph)
    return _runs(glyphs)


def axis_line(axis: Axis, marks: Iterable[Note], viewport: Viewport, zone: tzinfo | None) -> Text:
    width, cursor = axis.width, viewport.cursor
    glyphs = [("─", "dim")] * width
    signs = {axis.column_of(mark.time): (EVENT, WARNING) for mark in marks if mark.time}
    if cursor is not None:
        signs[axis.column_of(cursor)] = ("▲", "bold")
    for time, label in _ticks(axis, zone):
        column = axis.left_of(axis.index_of(time))
        beyond = column + len(label) + 1
        if beyond <= width and not any(column < each < beyond for each in signs):
            _put(glyphs, column + 1, label, "dim")
        _put(glyphs, column, "┴", "dim")
    if chosen := viewport.chosen:
        first, beyond = (max(0, axis.left_of(axis.index_of(each))) for each in chosen)
        glyphs[first:beyond] = [(character, "reverse") for character, _ in glyphs[first:beyond]]
    for column, glyph in signs.items():
        _put(glyphs, column, *glyph)
    return _runs(glyphs)


def _ticks(axis: Axis, zone: tzinfo | None) -> Iterable[tuple[int, str]]:
    least = _COLUMNS_PER_TICK * axis.step / axis.stretch
    every = next((each for each in _TICKS_S if each >= least), 4 * _TICKS_S[-1])
    start, end = axis.window
    offset = _utc_offset(start, zone)
    for wall in range(ceil((start + offset) / every) * every, int(end + offset), every):
        time = wall - _utc_offset(wall - offset, zone)
        moment = local_time(time, zone)
        if every >= 600 and moment.hour == moment.minute == 0:
            yield time, f"{moment:%b %d}"
        else:
            yield time, f"{moment:%H:%M}" if every >= 60 else f"{moment:%H:%M:%S}"


def _utc_offset(time: float, zone: tzinfo | None) -> int:
    offset = local_time(time, zone).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def _put(glyphs: _Glyphs, column: int, text: str, style: str) -> None:
    if 0 <= column <= len(glyphs) - len(text):
        glyphs[column : column + len(text)] = [(character, style) for character in text]


def _runs(glyphs: _Glyphs) -> Text:
    runs = groupby(glyphs, key=lambda glyph: glyph[1])
    return Text.assemble(*(("".join(each for each, _ in run), style) for style, run in runs))
