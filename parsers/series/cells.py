"""Cells, and the numbers and times in them."""

import csv
import re
from datetime import datetime, timedelta, tzinfo

from lagscope.parsers.written_dates import Written, read_date

_EPOCHS = (6e8, 4.2e9)  # 1989 to 2103
_SPREADSHEET_DAYS = (32_874, 73_051)  # 1990 to 2100
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_PLAIN = str.maketrans("−０１２３４５６７８９．，", "-0123456789.,", " \u00a0\u202f\u2009'’")
_NUMBER = r"([+-]?)([\d.,]{1,40})([eE][+-]?\d\d?)?(?:%|[mµun]?s)?"
_EITHER_MARK = r"[1-9]\d{0,2}[.,]\d{3}"


def split_cells(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def ends_within_quotes(line: str, delimiter: str) -> bool:
    if '"' not in line or not line.count('"') % 2:
        return False
    unescaped = line.replace('""', "")
    return unescaped.rpartition('"')[0].rstrip(" ")[-1:] in ("", delimiter)


def _parts(cell: str) -> tuple[str, str, str] | None:
    found = re.fullmatch(_NUMBER, cell.translate(_PLAIN), re.ASCII)
    return (found[1], found[2], found[3] or "") if found else None


def _decimal_mark(digits: str) -> str | None:
    """Empty if there is no mark at all; None for 1,234 and 1.234, which could be either."""
    marks = re.findall("[.,]", digits)
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    if not marks:
        return ""
    return None if re.fullmatch(_EITHER_MARK, digits) else str(marks[-1])


def decimal_mark(cell: str) -> str | None:
    """The decimal mark that this cell shows: empty if it has none, None if it is ambiguous."""
    parts = _parts(cell)
    return _decimal_mark(parts[1]) if parts and read_number(cell, ".") is not None else ""


def read_number(cell: str, usual_mark: str) -> float | None:
    if cell.isascii() and cell.isdigit() and len(cell) < 40:
        return float(cell)
    if not (parts := _parts(cell)):
        return None
    sign, digits, exponent = parts
    mark = _decimal_mark(digits) or usual_mark
    whole, _, fraction = digits.partition(mark)
    first, *groups = whole.split("," if mark == "." else ".")
    # Groups of two are Indian; 10.0.0.7 and 25.12.2026 are no numbers.
    if groups and (len(groups[-1]) != 3 or any(len(group) not in (2, 3) for group in groups)):
        return None
    if not (first + fraction).isdigit():
        return None
    return float(f"{sign}{first}{''.join(groups)}.{fraction}{exponent}")


def read_time(cell: str, mark: str, zone: tzinfo | None, named_time: bool) -> Written | None:
    """If the column is named as a time, a spreadsheet's count of days is accepted too."""
    if written := read_date(cell, zone):
        return written
    if (value := read_number(cell, mark)) is None:
        return None
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCHS[0] < value / per_second < _EPOCHS[1]:
            return Written(value / per_second, value / per_second, has_zone=True)
    if named_time and _SPREADSHEET_DAYS[0] < value < _SPREADSHEET_DAYS[1] and value % 1:
        date = _SPREADSHEET_EPOCH + timedelta(seconds=round(value * 86_400))
        time = date.replace(tzinfo=zone).timestamp()
        return Written(time, time, has_zone=False)
    return None
