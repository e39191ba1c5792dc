"""Values as columns of block characters."""

import re
from collections.abc import Sequence

from rich.text import Text

from lagscope.outputs.scales import Scale
from lagscope.tui.palette import BARS, GAP, UNWRITTEN, ZERO

# A value, or the character that says why there is none.
Cell = float | str
_EIGHTHS = len(BARS) - 1
_LONG_ABSENCE = re.compile(f"[{GAP}{UNWRITTEN}]{{4,}}")


def bar_rows(cells: Sequence[Cell], scale: Scale, rows: int) -> list[str]:
    """Top row first."""
    columns = [_bar(cell, scale, rows) for cell in cells]
    return ["".join(row) for row in zip(*columns, strict=True)][::-1]


def _bar(cell: Cell, scale: Scale, rows: int) -> str:
    """Bottom first. The smallest value still shows, and the largest clears the pane above."""
    if isinstance(cell, str):
        return cell.ljust(rows)
    if cell <= 0:
        return ZERO.ljust(rows)
    full, rest = divmod(max(1, round(scale.share(cell) * (rows * _EIGHTHS - 1))), _EIGHTHS)
    return (BARS[-1] * full + BARS[rest]).ljust(rows)


def with_cursor(row: str, style: str, column: int | None) -> Text:
    """One style for all but the cursor and long absences: each change of style costs bandwidth."""
    if column is not None and 0 <= column < len(row):
        under = row[column] if row[column] not in (" ", ZERO, GAP) else "│"
        before, after = (
            with_cursor(part, style, None) for part in (row[:column], row[column + 1 :])
        )
        return Text.assemble(before, (under, "bold"), after)
    text = Text.assemble((row, style))
    text.highlight_regex(_LONG_ABSENCE, "dim default")
    return text


def meter(share: float, width: int, style: str, fill: str = "━", rest: str = "─") -> Text:
    filled = min(width, max(round(share * width), share > 0))
    return Text.assemble((fill * filled, style), (rest * (width - filled), "dim"))
