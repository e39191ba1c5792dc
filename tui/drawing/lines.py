"""Lines of styled text, measured in terminal cells.

Text enters through `span`, `padded` or `wrapped`, which spell out whatever a terminal would act on.
Nothing is ever parsed as markup.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from lagscope.model.text import printable

# A log line may be a megabyte long.
_LONGEST_TEXT = 4000
_WORD = re.compile(r"\S+\s*")


class Target(NamedTuple):
    """What a click on a span means."""

    kind: Literal["time", "outlier", "page", "pane", "server", "share"]
    name: str = ""
    number: int = 0


class Span(NamedTuple):
    text: str
    style: str = ""
    target: Target | None = None


Line = list[Span]


def _safe(text: str) -> str:
    return printable(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")


def span(text: str, style: str = "", target: Target | None = None) -> Span:
    return Span(_safe(text), style, target)


def width_of(line: Iterable[Span]) -> int:
    return sum(cell_len(each.text) for each in line)


def padded(text: str, width: int, *, right: bool = False) -> str:
    """Exactly `width` cells of the text."""
    text = _safe(text)
    spare = width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, width - 1) + "…" if width > 0 else ""
    return " " * spare + text if right else text + " " * spare


def clipped(line: Line, width: int) -> Line:
    if width_of(line) <= width:
        return line
    kept: Line = []
    for each in line:
        if (size := cell_len(each.text)) >= width:
            return [*kept, each._replace(text=padded(each.text + " ", width))]
        kept.append(each)
        width -= size
    return kept


def fitted(line: Line, width: int) -> Line:
    spare = width - width_of(line)
    if spare < 0:
        return clipped(line, width)
    return [*line, Span(" " * spare)] if spare else line


def spread(left: Line, right: Line, width: int, fill: str = " ", style: str = "") -> Line:
    """`left` and `right` at either end. Where both do not fit, `left` gives way."""
    right = clipped(right, width)
    left = clipped(left, width - width_of(right))
    return [*left, Span(fill * (width - width_of(left) - width_of(right)), style), *right]


def joined(lines: Iterable[Line], separator: Span) -> Line:
    return [each for line in lines for each in (separator, *line)][1:]


def beside(blocks: Iterable[list[Line]], width: int, gap: int = 0) -> list[Line]:
    """Side by side, each `width` wide."""
    rows = zip_longest(*blocks)
    return [joined((fitted(line or [], width) for line in row), Span(" " * gap)) for row in rows]


def aimed(line: Line, target: Target) -> Line:
    return [Span(each.text, each.style, target) for each in line]


def highlighted(line: Line, width: int) -> Line:
    return [Span("".join(each.text for each in fitted(line, width)), "reverse")]


def target_at(line: Line, column: int) -> Target | None:
    for each in line:
        column -= cell_len(each.text)
        if column < 0:
            return each.target
    return None


def wrapped(text: str, width: int) -> list[str]:
    width = max(width, 2)
    rows = [""]
    for word in _WORD.findall(_safe(text)):
        if cell_len(rows[-1] + word.rstrip()) <= width:
            rows[-1] += word
        elif cell_len(word.rstrip()) <= width:
            rows.append(word)
        else:
            rows[-1:] = chop_cells(rows[-1] + word, width)
    return [row.rstrip() for row in rows]


def labelled(
    label: str, texts: Iterable[str], width: int, style: str = "", indent: int = 13
) -> list[Line]:
    """Paragraphs beside a label. No texts, no lines."""
    rows = [row for text in texts if text for row in wrapped(text, width - indent)]
    return [
        [Span(padded("" if number else label, indent), "bold"), Span(row, style)]
        for number, row in enumerate(rows)
    ]


def shared_out(blocks: Sequence[list[Line]], rows: int) -> list[Line]:
    """As much of each block as fits in `rows`. The earlier blocks are served first."""
    shares = [0] * len(blocks)
    turns = sorted(
        (depth + number / 2, number)
        for number, block in enumerate(blocks)
        for depth in range(min(len(block), rows))
    )
    for _, number in turns[:rows]:
        shares[number] += 1
    lines: list[Line] = []
    for block, share in zip(blocks, shares, strict=True):
        lines += block[:share]
        if 0 < share < len(block):
            lines[-1] = [*lines[-1], Span(" …", "dim")]
    return lines
