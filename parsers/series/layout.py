"""Works out from a sample how a CSV file is laid out."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from itertools import pairwise
from typing import NamedTuple

from lagscope.parsers.series.cells import (
    decimal_mark,
    ends_within_quotes,
    read_number,
    read_time,
    split_cells,
)
from lagscope.parsers.written_dates import Written

_DELIMITERS = "\t;,|"
_TIME_NAME = r"(?i)time|date|epoch|stamp|zeit|datum|heure|fecha|hora|when|^ts?$"
_MOST_TITLE_ROWS = 30
_MOST_CELLS = 1000
_TIME_COLUMNS_TRIED = 12
_ROWS_TRIED = 20
_MOST_LINES_IN_A_ROW = 10
_LONGEST_NAME = 60


class Rows:
    """Joins the lines of a row whose quoted cell holds line breaks."""

    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter
        self._open: list[str] = []

    def take(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self._open.append(line)
            row = " ".join(self._open)
            if not ends_within_quotes(row, self._delimiter):
                self._open = []
                yield row
            elif len(self._open) >= _MOST_LINES_IN_A_ROW:  # a stray quote after all
                yield from self.rest()

    def rest(self) -> list[str]:
        rest, self._open = self._open, []
        return rest


class Layout(NamedTuple):
    delimiter: str
    time_columns: tuple[int, ...]  # one, or the date and the time of day
    named_time: bool
    header: tuple[str, ...] = ()
    titles: frozenset[str] = frozenset()  # the rows before the first with a time
    columns: tuple[tuple[int, str], ...] = ()
    mark: str = "."
    doubtful_number: str = ""  # a cell such as 1,234, if no other shows the decimal mark

    def time_text(self, cells: list[str]) -> str:
        return " ".join(cells[index] for index in self.time_columns if index < len(cells))

    def time_of(self, cells: list[str], zone: tzinfo | None) -> Written | None:
        return read_time(self.time_text(cells), self.mark, zone, self.named_time)


def find_layout(lines: list[str]) -> Layout | None:
    """The delimiter that gives the most columns of numbers beside a time; on a tie, the rarer."""
    found = [_layout_with(delimiter, lines) for delimiter in _DELIMITERS]
    layouts = [layout for layout in found if layout and layout.columns]
    return max(layouts, key=lambda layout: (bool(layout.header), len(layout.columns)), default=None)


def _layout_with(delimiter: str, lines: list[str]) -> Layout | None:
    if not any(delimiter in line for line in lines):
        return None
    texts = list(Rows(delimiter).take(lines))
    rows = [(text, split_cells(text, delimiter)[:_MOST_CELLS]) for text in texts]
    rows = [(text, cells) for text, cells in rows if any(cells)]
    table = [cells for _, cells in rows]
    for start in range(min(len(table), _MOST_TITLE_ROWS)):
        if layout := _from_row(delimiter, table, start):
            titles = frozenset(text for text, _ in rows[:start])
            return _with_columns(layout._replace(titles=titles), table[start:])
    return None


def _from_row(delimiter: str, table: list[list[str]], start: int) -> Layout | None:
    """The layout if the data begins at this row."""
    first, body = table[start], table[start : start + _ROWS_TRIED]
    if len(first) < 2 or not any(read_number(cell, ".") is not None for cell in first):
        return None
    header = _header(table[:start], len(first))
    named = [index for index, name in enumerate(header) if re.search(_TIME_NAME, name)]
    order = list(dict.fromkeys([*named, *range(len(first))]))[:_TIME_COLUMNS_TRIED]
    pairs = [*pairwise(named), *((index, index + 1) for index in order)]
    singles = [(index,) for index in order]
    # Without a name to go by, any large counter looks like an epoch: dates are tried first.
    for columns in (*singles[: len(named)], *pairs, *singles[len(named) :]):
        layout = Layout(delimiter, columns, columns[0] in named, header)
        if len(columns) > 1 and not _is_date_and_time(first, columns):
            continue
        if not layout.time_of(first, None):
            continue
        timed = [cells for cells in body if layout.time_of(cells, None)]
        # Lines of some other log may happen to hold a date and a comma.
        regular = len({len(cells) for cells in timed}) == 1 and len(timed) > 1
        if len(timed) * 2 > len(body) and (header or (regular and columns[0] == 0)):
            return layout
    return None


def _is_date_and_time(cells: list[str], columns: tuple[int, ...]) -> bool:
    texts = [cells[index] for index in columns if index < len(cells)]
    clocks = [text for text in texts if re.match(r"\d\d?:\d\d", text)]
    return len(texts) == 2 and len(clocks) == 1 and sum(":" in text for text in texts) == 1


def _header(above: list[list[str]], width: int) -> tuple[str, ...]:
    """The first of the full rows just above the data: a row of units may come between."""
    header: list[str] = []
    for cells in reversed(above[-2:]):
        filled = [cell for cell in cells if cell]
        if len(filled) < 2 or abs(len(cells) - width) > max(width // 3, 1):
            break
        if any(re.search(r"\d:\d\d", cell) for cell in filled):
            break
        if header and any(re.search(_TIME_NAME, cell) for cell in header):
            break
        header = cells
    return tuple(header)


def _with_columns(layout: Layout, table: list[list[str]]) -> Layout:
    table = [cells for cells in table if layout.time_of(cells, None)]
    width = max(len(layout.header), len(table[0]))
    columns: dict[str, int] = {}
    marks: Counter[str | None] = Counter()
    doubtful = ""
    for index in range(width):
        filled = [cells[index] for cells in table if index < len(cells) and cells[index]]
        numbers = [cell for cell in filled if read_number(cell, ".") is not None]
        words = [
            cell for cell in filled if not re.fullmatch(r"(?i)-+|n/?a|nan|null|none|#.*", cell)
        ]
        given = layout.header[index].lstrip("# ") if index < len(layout.header) else ""
        if index in layout.time_columns or len(numbers) * 2 < len(words) or not (given or numbers):
            continue
        if re.search(_TIME_NAME, given) and numbers and _is_epoch(numbers[0]):
            continue
        if not given and layout.header and index == 0:  # the row numbers that pandas and R write
            continue
        name = " ".join(given.split())[:_LONGEST_NAME] or f"column {index + 1}"
        columns[f"{name} ({index + 1})" if name in columns else name] = index
        marks.update(map(decimal_mark, numbers))
        doubtful = doubtful or next((cell for cell in numbers if decimal_mark(cell) is None), "")
    if marks[","] or marks["."]:
        mark, doubtful = "," if marks[","] > marks["."] else ".", ""
    else:
        mark = "," if layout.delimiter == ";" and "," in doubtful else "."
    # A wide table of text with no header is some other log.
    has_numbers = bool(marks) and bool(layout.header or 4 * len(columns) >= min(width - 4, 40))
    named = tuple((index, name) for name, index in columns.items()) if has_numbers else ()
    return layout._replace(columns=named, mark=mark, doubtful_number=doubtful)


def _is_epoch(cell: str) -> bool:
    return read_time(cell, ".", None, named_time=False) is not None
