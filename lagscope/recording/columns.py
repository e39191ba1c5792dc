"""Named tuples as JSON columns and back. Like values stand together, which compresses well.

A field's annotation decides how it is stored. Reading trusts nothing: msgspec checks each value
against that annotation, and whatever does not fit raises ValueError. Columns of unknown name are
passed over, and one that is absent takes its default.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import islice
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, Protocol, get_args, get_origin, get_type_hints

from msgspec import Meta, convert

from lagscope.model.etimes import EtimeTable
from lagscope.model.observations import Readings
from lagscope.recording.counts import LaneReader, LaneWriter, read_etimes, write_etimes

MAX_ROWS = 100_000
_LARGEST = 1e60
_FIRST_DAY, _LAST_DAY = -62_135_683_200, 253_402_387_200  # the years 1 to 9999, in any zone

Table = dict[str, Any]
Number = Annotated[float, Meta(ge=-_LARGEST, le=_LARGEST)]
Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Count = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Moment = Annotated[float, Meta(ge=_FIRST_DAY, le=_LAST_DAY)]
Epoch = Annotated[int, Meta(ge=_FIRST_DAY, le=_LAST_DAY)]

# In any row, the fields with these names hold times.
TIME_FIELDS = ("epoch", "start", "end", "time")


class Layout(Protocol):
    """A way to store one field of all rows. `name` is the field's."""

    def write(self, name: str, values: Sequence[Any], lanes: LaneWriter) -> Table:
        """What to add to the table."""

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[object]: ...


class Columns:
    """The table of one named tuple. Its origin is stored apart, once for all rows.

    `layouts` is for the fields that need more than their annotation says. None leaves one out.
    """

    def __init__(self, row_type: Any, **layouts: Layout | None) -> None:
        self.row_type = row_type
        self._defaults: Mapping[str, object] = row_type._field_defaults
        self._layouts = {
            name: layouts.get(name) or _layout_for(name, hint)
            for name, hint in get_type_hints(row_type).items()
            if layouts.get(name, name != "origin")
        }

    def write(self, rows: Sequence[Any], lanes: LaneWriter) -> Table:
        table: Table = {"rows": len(rows)}
        for name, layout in self._layouts.items():
            values = [getattr(row, name) for row in rows]
            is_optional = name in self._defaults and isinstance(layout, Plain)
            if not is_optional or any(each != self._defaults[name] for each in values):
                table |= layout.write(name, values, lanes)
        return table

    def read(self, table: Table, lanes: LaneReader, **shared: object) -> list[Any]:
        """`shared` has the fields that are the same in every row."""
        rows = range(row_count(table))
        columns = {
            name: layout.read(name, table, lanes)
            for name, layout in self._layouts.items()
            if name in table or name not in self._defaults
        }
        return [
            self.row_type(**shared, **dict(zip(columns, values, strict=True)))
            for _, *values in zip(rows, *columns.values(), strict=True)
        ]


class Plain:
    """A list with a value for each row."""

    def __init__(self, kind: Any) -> None:
        self._column = list[kind]

    def write(self, name: str, values: Sequence[Any], lanes: LaneWriter) -> Table:
        return {name: values}

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[object]:
        return convert(table[name], self._column)


class Choice(Plain):
    """One of a Literal's names. A later version may add names, which read as `otherwise`."""

    def __init__(self, literal: Any, otherwise: str) -> None:
        super().__init__(str)
        self._names, self._otherwise = get_args(literal), otherwise

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[object]:
        names = super().read(name, table, lanes)
        return [each if each in self._names else self._otherwise for each in names]


class Children:
    """A list of rows of another type in each row. They share one table; `each` has the counts."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def write(self, name: str, values: Sequence[Any], lanes: LaneWriter) -> Table:
        children = self._columns.write([child for family in values for child in family], lanes)
        return {name: {**children, "each": [len(family) for family in values]}}

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[Any]:
        part = convert(table[name], Table)
        children, sizes = self._columns.read(part, lanes), convert(part["each"], list[Count])
        if sum(sizes) != len(children):
            raise ValueError("the children do not fit their parents")
        remaining = iter(children)
        return [tuple(islice(remaining, size)) for size in sizes]


class OneChild(Children):
    """A row of another type, or None."""

    def write(self, name: str, values: Sequence[Any], lanes: LaneWriter) -> Table:
        return super().write(name, [[child] if child else [] for child in values], lanes)

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[Any]:
        return [family[0] if family else None for family in super().read(name, table, lanes)]


class Keyed:
    """A mapping of names to rows. Each name has a table, and `present` says which rows have it."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def write(self, name: str, values: Sequence[Any], lanes: LaneWriter) -> Table:
        parts = {
            key: {
                "present": [int(key in row) for row in values],
                **self._columns.write([row[key] for row in values if key in row], lanes),
            }
            for key in _keys_of(values)
        }
        return {name: parts}

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[object]:
        rows: list[dict[str, object]] = [{} for _ in range(row_count(table))]
        for key, part in convert(table[name], dict[str, Table]).items():
            present = zip(rows, convert(part["present"], list[Count]), strict=True)
            having = [row for row, has in present if has]
            for row, child in zip(having, self._columns.read(part, lanes), strict=True):
                row[key] = child
        return rows


class _Readings:
    """A column for each name, with null where a row lacks it."""

    def write(self, name: str, values: Sequence[Any], lanes: LaneWriter) -> Table:
        columns = {key: [_shortest(row.get(key)) for row in values] for key in _keys_of(values)}
        return {name: columns}

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[Readings]:
        rows: list[dict[str, float]] = [{} for _ in range(row_count(table))]
        for key, values in convert(table[name], dict[str, list[Number | None]]).items():
            for row, value in zip(rows, values, strict=True):
                if value is not None:
                    row[key] = value
        return rows


class _ReadingsByDevice:
    def write(self, name: str, values: Sequence[Any], lanes: LaneWriter) -> Table:
        devices: Table = {}
        for device in _keys_of(values):
            devices |= _Readings().write(device, [row.get(device, {}) for row in values], lanes)
        return {name: devices}

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[object]:
        rows: list[dict[str, Readings]] = [{} for _ in range(row_count(table))]
        for device, columns in convert(table[name], Table).items():
            part = {"rows": len(rows), "readings": columns}
            found = _Readings().read("readings", part, lanes) if columns else ()
            for row, readings in zip(rows, found, strict=False):
                if readings:
                    row[device] = readings
        return rows


class _Etimes:
    """Several columns of the table itself, with the counts in the frame's lanes."""

    def write(self, name: str, values: Sequence[Any], lanes: LaneWriter) -> Table:
        return write_etimes(values, lanes)

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[object]:
        return read_etimes(table, row_count(table), lanes)


def _layout_for(name: str, hint: Any) -> Layout:
    container, parts = get_origin(hint), get_args(hint)
    if hint is EtimeTable:
        return _Etimes()
    if hint == Readings:
        return _Readings()
    if hint == Mapping[str, Readings]:
        return _ReadingsByDevice()
    if row_type := next((part for part in parts if hasattr(part, "_fields")), None):
        layout = Keyed if container is Mapping else Children if container is tuple else OneChild
        return layout(Columns(row_type))
    limits = {int: Epoch, float: Moment} if name in TIME_FIELDS else {int: Integer, float: Number}
    return Plain(_limited(hint, limits))


def _limited(hint: Any, limits: Mapping[Any, Any]) -> Any:
    """The annotation with a range for each number in it, so that no arithmetic can overflow."""
    container = get_origin(hint)
    if container not in (UnionType, tuple, Mapping):
        return limits.get(hint, None if hint is NoneType else hint)
    parts = tuple(_limited(part, limits) for part in get_args(hint))
    return reduce(or_, parts) if container is UnionType else container[parts]


def row_count(table: Table) -> int:
    rows: int = convert(table["rows"], Annotated[int, Meta(ge=0, le=MAX_ROWS)])
    return rows


def _keys_of(rows: Sequence[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _shortest(value: float | None) -> float | None:
    if value is None or not -_LARGEST <= value <= _LARGEST:
        return None
    return int(value) if value == int(value) else value
