"""Short figures, and text that is cut or wrapped to a width on the terminal."""

import textwrap
from collections.abc import Collection, Sequence
from unicodedata import combining, east_asian_width

from lagscope.model.text import printable
from lagscope.outputs.scales import count_text

BRIEF_WIDTH = 80
_CUT = "..."
_UNITS_MS = (("ms", 1, 999.5), ("s", 1000, 999.5), ("min", 60_000, 119.5), ("h", 3.6e6, 99.5))


def short_duration(ms: float) -> str:
    """At most six characters: `0.21ms`, `204ms`, `1.1s`, `20.7s`, `73min`."""
    for unit, unit_ms, limit in _UNITS_MS:
        if (value := ms / unit_ms) < limit:
            decimals = 2 if value < 1 else 1 if value < (99.95 if unit == "s" else 9.95) else 0
            return f"{round(value, decimals):g}{unit}" if value >= 0.005 or not ms else "<10us"
    return f"{count_text(ms / 86_400_000)}d"


def short_figure(name: str, value: float | None) -> str:
    """The field's name gives the unit."""
    if value is None:
        return "-"
    if name.endswith("_ms") and value >= 0:
        return short_duration(value)
    return f"{value:.0f}%" if name.endswith("_pct") else count_text(value)


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(each) else 1 + (east_asian_width(each) in "WF") for each in text)


def clipped(text: str, width: int) -> str:
    """Made printable first, since that lengthens it."""
    text = printable(text)
    if width_of(text) <= width:
        return text
    text = text[: max(width - len(_CUT), 0)]
    while text and width_of(text + _CUT) > width:
        text = text[:-1]
    return text + _CUT


def wrapped(text: str, width: int, first: str = "", indent: str | None = None) -> list[str]:
    """`first` opens the first line. The others are indented as far, unless `indent` is given."""
    indent = " " * len(first) if indent is None else indent
    room = width
    while True:
        lines = textwrap.wrap(
            printable(text),
            max(room, len(first) + 1, len(indent) + 1),
            initial_indent=first,
            subsequent_indent=indent,
            break_on_hyphens=False,
        )
        if room <= width // 2 or all(width_of(line) <= width for line in lines):
            return lines
        room -= 4  # textwrap counts characters, and some are two columns wide


def fitted(text: str, width: int) -> str:
    """With each line that is too long wrapped."""
    lines: list[str] = []
    for line in text.splitlines():
        margin = line[: len(line) - len(line.lstrip())]
        is_long = width_of(line) > width
        lines += wrapped(line.lstrip(), width, margin, margin + "  ") if is_long else [line]
    return "".join(line + "\n" for line in lines)


def table_lines(rows: Sequence[Sequence[str]], width: int, right: Collection[int]) -> list[str]:
    """Columns are aligned to the left, except those in `right`. What does not fit is cut off."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]

    def padded(number: int, cell: str) -> str:
        padding = " " * (widths[number] - width_of(cell))
        return padding + cell if number in right else cell + padding

    lines = ("  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows)
    return [clipped(line, width) for line in lines]
