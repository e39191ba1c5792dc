"""Values as columns of block characters."""

from collections.abc import Sequence

from lagscope.tui.drawing.lines import Line, Span, Target
from lagscope.tui.drawing.palette import BARS, SHADES, ZERO
from lagscope.tui.drawing.scales import Scale

# A value, or the character that says why there is none.
Cell = float | str
_EIGHTHS = len(BARS) - 1


def bar_rows(
    cells: Sequence[Cell], scale: Scale, rows: int, behind: Sequence[float | None] = ()
) -> list[str]:
    """Top row first. Values in `behind` show as a shade where they rise above the bar."""
    columns = [_bar(cell, scale, rows) for cell in cells]
    for number, value in enumerate(behind):
        if value:
            bar = columns[number].rstrip()
            columns[number] = bar.ljust(round(scale.share(value) * rows), SHADES[0]).ljust(rows)
    return ["".join(row) for row in zip(*columns, strict=True)][::-1]


def _bar(cell: Cell, scale: Scale, rows: int) -> str:
    """Bottom first. The smallest value still shows, and the largest clears the pane above."""
    if isinstance(cell, str):
        return cell.ljust(rows)
    if cell <= 0:
        return ZERO.ljust(rows)
    full, rest = divmod(max(1, round(scale.share(cell) * (rows * _EIGHTHS - 1))), _EIGHTHS)
    return (BARS[-1] * full + BARS[rest]).ljust(rows)


def stretched(row: str, times: int) -> str:
    return row if times == 1 else "".join(each * times for each in row)


def with_cursor(row: str, style: str, column: int | None, target: Target | None = None) -> Line:
    """One style for the whole row but the cursor: each change of style costs bandwidth."""
    if column is None or not 0 <= column < len(row):
        return [Span(row, style, target)]
    under = row[column] if row[column] not in (" ", ZERO) else "│"
    return [
        Span(row[:column], style, target),
        Span(under, "bold", target),
        Span(row[column + 1 :], style, target),
    ]


def meter(share: float, width: int, style: str, fill: str = "━", rest: str = "─") -> Line:
    filled = min(width, max(round(share * width), share > 0))
    return [Span(fill * filled, style), Span(rest * (width - filled), "dim")]
