"""Columns of numbers as lines of text. `native/src/rows.rs` does the work where it is built."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

from lagscope.parsers.access import kernel_name


class Numbers(NamedTuple):
    """Written to three decimals without trailing zeros, and aligned to the right."""

    values: "array[Any]"  # of floats or of counts
    width: int
    unknown: str  # stands for NaN


Part = str | list[str] | Numbers  # the same in every row, or else one for each


def rows_text(parts: Iterable[Part], count: int) -> list[str]:
    joined: list[Part] = []
    for part in parts:
        if isinstance(part, str) and joined and isinstance(joined[-1], str):
            joined[-1] += part
        else:
            joined.append(part)
    if kernel_name() == "native":
        from lagscope.parsers.access._kernel import rows

        return rows(joined, count)
    return list(map("".join, zip(*(_cells(part, count) for part in joined), strict=True)))


def number_texts(values: Sequence[float], unknown: str) -> list[str]:
    """They are made as one text, which is much quicker."""
    text = "%.3f\n" * len(values) % tuple(values)
    for _ in range(3):
        text = text.replace("0\n", "\n")
    return text.replace(".\n", "\n").replace("-0\n", "0\n").replace("nan", unknown).split("\n")[:-1]


def _cells(part: Part, count: int) -> Iterable[str]:
    if isinstance(part, Numbers):
        return map(str.rjust, number_texts(part.values, part.unknown), repeat(part.width))
    return repeat(part, count) if isinstance(part, str) else part
