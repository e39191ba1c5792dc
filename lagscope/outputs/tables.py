"""Rows as aligned text, CSV or JSON lines. Log text stays text in each."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from lagscope.model.text import printable

TableFormat = Literal["text", "csv", "jsonl"]
Items = Sequence[str | Mapping[str, object]]
Value = str | int | float | Items | None
Row = Mapping[str, Value]

_FORMULA_STARTS = ("=", "+", "-", "@")
_encode_json = json.JSONEncoder(separators=(",", ":")).encode


def rounded(value: float | None) -> float | None:
    """To three decimals, and without `.0`."""
    if value is None:
        return None
    value = round(value, 3)
    return int(value) if value % 1 == 0 else value


class Table:
    """Formats rows a few at a time. JSON has every key of a row; the others have `columns`."""

    def __init__(
        self, form: TableFormat, columns: Sequence[str], widths: Mapping[str, int] = {}
    ) -> None:
        """A negative width aligns that text column to the left."""
        self._form = form
        self._columns = columns
        self._template = " ".join(_alignment(name, widths.get(name, 0)) for name in columns)

    def header(self) -> str:
        return "" if self._form == "jsonl" else self.lines([{name: name for name in self._columns}])

    def lines(self, rows: Iterable[Row]) -> str:
        if self._form == "jsonl":
            return "".join([_encode_json(row) + "\n" for row in rows])
        values = (map(row.get, self._columns) for row in rows)
        if self._form == "text":
            texts = (self._template.format(*map(text_cell, each)) for each in values)
            return "".join([text.rstrip() + "\n" for text in texts])
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator="\n").writerows(map(_csv_cell, each) for each in values)
        return buffer.getvalue()


def whole_table(form: TableFormat, columns: Sequence[str], rows: Sequence[Row]) -> str:
    """With each text column as wide as its content: numbers to the right, words to the left."""
    widths = {}
    for name in columns:
        values = [row.get(name) for row in rows]
        width = max(map(len, [name, *map(text_cell, values)]))
        widths[name] = width if any(isinstance(each, int | float) for each in values) else -width
    table = Table(form, columns, widths)
    return table.header() + table.lines(rows)


def cell_text(form: TableFormat, value: str) -> str:
    """One text value, escaped for that form."""
    if form == "jsonl":
        return _encode_json(value)
    return Table(form, [""]).lines([{"": value}]).removesuffix("\n")


def text_cell(value: Value) -> str:
    if value is None or value == "":
        return "-"
    return str(value) if isinstance(value, int | float) else _words(value)


def _csv_cell(value: Value) -> str | float | None:
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, int | float):
        return value
    text = _words(value)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text


def _words(value: str | Items) -> str:
    """A list is joined by spaces, and an item with several parts by colons: `gc:60 cpu:40`."""
    if isinstance(value, str):
        return printable(value)
    items = (each if isinstance(each, str) else ":".join(map(str, each.values())) for each in value)
    return printable(" ".join(items))


def _alignment(name: str, width: int) -> str:
    return f"{{:{'<' if width < 0 else '>'}{max(abs(width), len(name))}}}"
