"""Rows as JSON columns and back. Like values stand together, which compresses well.

Reading trusts nothing: each value is checked against the kind of its column. Columns of unknown
name are passed over, and one that is absent takes its default.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from lagscope.recording.frames import Damaged

MAX_ROWS = 100_000
_LARGEST = 1e60

Table = dict[str, Any]
Check = Callable[[Any], Any]
_Row = TypeVar("_Row", bound=tuple[Any, ...])


def exactly(kind: type) -> Check:
    def check(value: object) -> object:
        if type(value) is not kind:
            raise Damaged(f"it has {type(value).__name__} where {kind.__name__} belongs")
        return value

    return check


text, flag, mapping, sequence = exactly(str), exactly(bool), exactly(dict), exactly(list)


def within(low: float, high: float, *kinds: type) -> Check:
    def check(value: Any) -> Any:
        if type(value) not in kinds or not low <= value <= high:
            raise Damaged("it has a number out of range")
        return value

    return check


number = within(-_LARGEST, _LARGEST, int, float)
integer = within(-_LARGEST, _LARGEST, int)
count = within(0, _LARGEST, int)
_CALENDAR = (-62_135_683_200, 253_402_387_200)  # the years 1 to 9999, as stamped in any zone
moment = within(*_CALENDAR, int, float)
second = within(*_CALENDAR, int)


def optional(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


def tuple_of(check: Check) -> Check:
    return lambda values: tuple(map(check, sequence(values)))


def mapping_of(check: Check) -> Check:
    return lambda values: {name: check(value) for name, value in mapping(values).items()}


def one_of(names: Sequence[str], otherwise: str) -> Check:
    """A later version may add names."""
    return lambda value: value if text(value) in names else otherwise


def row_count(table: Table) -> int:
    rows: int = within(0, MAX_ROWS, int)(mapping(table).get("rows"))
    return rows


def column(table: Table, name: str, check: Check) -> list[Any]:
    values = sequence(table.get(name))
    if len(values) != row_count(table):
        raise Damaged(f"its column {name} has the wrong length")
    return list(map(check, values))


class Columns(Generic[_Row]):
    """How the fields of one named tuple are stored. The names given here are the format's."""

    def __init__(self, row_type: type[_Row], **checks: Check) -> None:
        self._make: Callable[..., _Row] = row_type
        self._defaults: Mapping[str, object] = getattr(row_type, "_field_defaults", {})
        self._checks = checks

    def write(self, rows: Sequence[_Row]) -> Table:
        table: Table = {"rows": len(rows)}
        for name in self._checks:
            values = [getattr(row, name) for row in rows]
            if name not in self._defaults or any(each != self._defaults[name] for each in values):
                table[name] = values
        return table

    def read(self, table: Table, **given: Sequence[object]) -> list[_Row]:
        """`given` has the fields that are stored in some other way."""
        columns = dict(given)
        for name, check in self._checks.items():
            if name in mapping(table) or name not in self._defaults:
                columns[name] = column(table, name, check)
        rows = zip(*columns.values(), strict=True)
        return [self._make(**dict(zip(columns, row, strict=True))) for row in rows]


def write_readings(rows: Sequence[Mapping[str, float]]) -> Table:
    """A column for each name, with null where a row lacks it."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [_shortest(row.get(name)) for row in rows] for name in names}


def read_readings(columns: object, rows: int) -> list[dict[str, float]]:
    readings: list[dict[str, float]] = [{} for _ in range(rows)]
    for name, values in mapping(columns).items():
        for row, value in zip(readings, sequence(values), strict=True):
            if value is not None:
                row[name] = float(number(value))
    return readings


def _shortest(value: float | None) -> float | None:
    if value is None or not -_LARGEST <= value <= _LARGEST:
        return None
    return int(value) if value == int(value) else value
