"""A page of text that scrolls."""

from collections.abc import Iterable

from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import Line, span
from lagscope.tui.state.screen_state import State


def document(state: State, title: Line, blocks: Iterable[list[Line]], room: Room) -> list[Section]:
    lines = [line for block in blocks if block for line in ([], *block)][1:]
    shown = state.text.shown(len(lines), room.rows - 1)
    note = [span(f"↑↓ {shown.stop}/{len(lines)}", "dim")] if len(shown) < len(lines) else []
    return [Section(title, lines[shown.start : shown.stop], room.rows, note)]
