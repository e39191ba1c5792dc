"""The keys, and how to read the charts."""

from lagscope.tui.drawing import palette
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import Line, Span, beside, padded, span
from lagscope.tui.keys import KEY_GROUPS, key_names
from lagscope.tui.parts.documents import document
from lagscope.tui.state.screen_state import State

_COLUMN_WIDTH = 38
_SIGNS = (
    ("▁▄█", "the cell's worst second"),
    (palette.ZERO * 3, "zero"),
    (palette.GAP * 3, "a gap: the source does not say"),
    (palette.UNWRITTEN * 3, "not written or not read yet"),
    ("blank", "nothing to measure"),
    (palette.EVENT, "rotation, restart or change"),
    ("+2", "also on two other servers"),
)


def draw_help(state: State, room: Room) -> list[Section]:
    plain = state.options.ascii
    blocks = [
        [[span(title, "bold")], *(_entry(key_names(key.label, plain), key.meaning) for key in keys)]
        for title, keys in KEY_GROUPS.items()
    ]
    blocks.append([[span("In the charts", "bold")], *(_entry(*each) for each in _SIGNS)])
    causes = [[span("Causes, marked above the charts", "bold")]] + [
        [span(f"{letter} {cause:10}", f"bold {colour}"), span(meaning)]
        for cause, (letter, colour, meaning) in palette.CAUSE_LOOKS.items()
    ]
    across = max(1, min(room.width // _COLUMN_WIDTH, len(blocks)))
    width = min(room.width // across, _COLUMN_WIDTH + 8)
    rows = [
        beside(blocks[first : first + across], width) for first in range(0, len(blocks), across)
    ]
    return document(state, [span("Help", "bold")], [*rows, causes], room)


def _entry(sign: str, meaning: str) -> Line:
    return [Span(padded(sign, 8), palette.KEY), span(meaning)]
