"""Sections under titled rules, inside one frame."""

from collections.abc import Sequence
from typing import NamedTuple

from lagscope.tui.drawing.lines import Line, Span, fitted, spread, width_of

# A narrow terminal has no columns to spare for the frame's sides.
_SIDES_FROM_WIDTH = 100


class Room(NamedTuple):
    width: int
    rows: int  # including one for each section's title


class Section(NamedTuple):
    title: Line
    lines: list[Line]
    rows: int  # including the title
    note: Line = []  # at the far end of the title, if there is room


def margin_of(width: int) -> int:
    return 2 if width >= _SIDES_FROM_WIDTH else 0


def boxed(sections: Sequence[Section], foot: Line, foot_note: Line, width: int) -> list[Line]:
    lines: list[Line] = []
    for section in sections:
        lines += section_lines(section, width, "├┤" if lines else "╭╮")
    return [*lines, _rule(foot, foot_note, width, "╰╯")]


def section_lines(section: Section, width: int, corners: str = "├┤") -> list[Line]:
    margin = margin_of(width)
    body = (section.lines + [[]] * section.rows)[: section.rows - 1]
    body = [fitted(line, width - 2 * margin) for line in body]
    if margin:
        body = [[Span("│ ", "dim"), *line, Span(" │", "dim")] for line in body]
    return [_rule(section.title, section.note, width, corners), *body]


def _rule(title: Line, note: Line, width: int, corners: str) -> Line:
    left, right = tuple(corners if margin_of(width) else "──")
    title, note = ([Span(" "), *each, Span(" ")] if each else [] for each in (title, note))
    if width_of(title) + width_of(note) + 3 > width:
        note = []
    return [Span(left, "dim"), *spread(title, note, width - 2, "─", "dim"), Span(right, "dim")]
