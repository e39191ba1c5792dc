"""Values as columns of block characters."""

import re
from collections.abc import Sequence

from lagscope.outputs.scales import Scale
from lagscope.tui.drawing.lines import Line, Span, Target
from lagscope.tui.drawing.palette import BARS, GAP, UNWRITTEN, ZERO

# A value, or the character that says why there is none.
Cell = float | str
_EIGHTHS = len(BARS) - 1
_LONG_ABSENCE = re.compile(f"([{GAP}{UNWRITTEN}]{{4,}})")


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


def with_cursor(row: str, style: str, column: int | None, target: Target | None = None) -> Line:
    if column is None or not 0 <= column < len(row):
        return _styled(row, style, target)
    under = row[column] if row[column] not in (" ", ZERO, GAP) else "│"
    before, after = (_styled(part, style, target) for part in (row[:column], row[column + 1 :]))
    return [*before, Span(under, "bold", target), *after]


def _styled(row: str, style: str, target: Target | None) -> Line:
    """One style for all but long absences: each change of style costs bandwidth."""
    parts = enumerate(_LONG_ABSENCE.split(row))
    return [Span(part, "dim" if number % 2 else style, target) for number, part in parts]


def meter(share: float, width: int, style: str, fill: str = "━", rest: str = "─") -> Line:
    filled = min(width, max(round(share * width), share > 0))
    return [Span(fill * filled, style), Span(rest * (width - filled), "dim")]
