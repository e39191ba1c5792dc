"""A tally with cells, in the form in which it is stored: nothing twice, and small numbers.

Its kinds follow from its cells, and an operation that it names several times is stored once.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import Any, NamedTuple

from msgspec import Struct, convert

from lagscope.model.etimes import BUCKET_FLOORS_NS, EtimeTable
from lagscope.model.observations import SLOTS_PER_SECOND, Cell, Operation, Origin, Tally
from lagscope.model.tallies import kinds_of
from lagscope.recording.columns import Columns, Count, Integer, Plain, Table, row_count
from lagscope.recording.counts import LaneReader, LaneWriter

_SLOT_MS = 1000 // SLOTS_PER_SECOND


class StoredSecond(NamedTuple):
    origin: Origin
    epoch: int
    cells: tuple[Cell, ...]
    operations: tuple[Operation, ...]
    examples: int = 0  # how many of `operations`, from the first on
    slowest: tuple[int, ...] = ()  # places in `operations`, as is `first`
    first: int | None = None
    slots: tuple[int, ...] = ()
    slot_edges: tuple[int, ...] = ()  # each from the start of its own slot

    @classmethod
    def of(cls, tally: Tally) -> "StoredSecond":
        operations = list(tally.examples)
        for operation in (*tally.slowest, tally.first):
            if operation and operation not in operations:
                operations.append(operation)
        return cls(
            tally.origin,
            tally.epoch,
            tally.cells,
            tuple(operations),
            len(tally.examples),
            tuple(map(operations.index, tally.slowest)),
            operations.index(tally.first) if tally.first else None,
            tally.slots,
            tuple(ms % _SLOT_MS for ms in tally.slot_edges),
        )

    def tally(self) -> Tally:
        """Raises IndexError or ValueError if the parts do not fit each other."""
        filled = [count > 0 for count in self.slots for _ in range(2)] if self.slot_edges else []
        edges = enumerate(zip(self.slot_edges, filled, strict=True))
        return Tally(
            self.origin,
            self.epoch,
            kinds_of(self.cells),
            self.slots,
            tuple(self.operations[place] for place in self.slowest),
            None if self.first is None else self.operations[self.first],
            self.cells,
            self.operations[: self.examples],
            tuple(at // 2 * _SLOT_MS + ms % _SLOT_MS if has else 0 for at, (ms, has) in edges),
        )


class _CellKey(Struct):
    kind: str
    shape: str | None = None
    result: Integer | None = None
    backend: str | None = None
    failed_backend: str | None = None


class _CellCounts(NamedTuple):
    row_steps: int  # the tally that it belongs to, as the distance from the one before
    etimes: EtimeTable  # its sums and its peak less what the buckets' floors give
    untimed: int = 0
    errors: int = 0
    server_errors: int = 0
    upstream_ns: int | None = None  # less the sum of the etimes
    connect_ns: int | None = None
    queue_ns: int | None = None


_COUNT = Plain(Count)
_CELL_COUNTS = Columns(
    _CellCounts,
    row_steps=_COUNT,
    untimed=_COUNT,
    errors=_COUNT,
    server_errors=_COUNT,
    connect_ns=Plain(Count | None),
    queue_ns=Plain(Count | None),
)


class CellTables:
    """The layout of cells: a table for each key, so that like counts stand together."""

    def write(self, name: str, values: Sequence[Any], lanes: LaneWriter) -> Table:
        by_key: dict[tuple[Any, ...], list[tuple[int, Cell]]] = {}
        for row, cells in enumerate(values):
            for cell in cells:
                by_key.setdefault(cell[:5], []).append((row, cell))
        tables = []
        for key, found in by_key.items():
            rows, cells = zip(*found, strict=True)
            steps = (later - earlier for earlier, later in pairwise([0, *rows]))
            named = zip(_CellKey.__struct_fields__, key, strict=True)
            tables.append(
                {field: value for field, value in named if value is not None}
                | _CELL_COUNTS.write(list(map(_counts_of, steps, cells)), lanes)
            )
        return {name: tables}

    def read(self, name: str, table: Table, lanes: LaneReader) -> Sequence[object]:
        seconds: list[list[Cell]] = [[] for _ in range(row_count(table))]
        for part in convert(table[name], list[Table]):
            key, found = convert(part, _CellKey), _CELL_COUNTS.read(part, lanes)
            for row, counts in zip(
                accumulate(each.row_steps for each in found), found, strict=True
            ):
                seconds[row].append(_cell_of(key, counts))
        return list(map(tuple, seconds))


def _counts_of(step: int, cell: Cell) -> _CellCounts:
    etimes = cell.etimes
    least_ns, least_squares = _least_sums(etimes)
    reduced = etimes._replace(
        sum_ns=max(etimes.sum_ns - least_ns, 0),
        sum_squares=max(etimes.sum_squares - least_squares, 0),
        peak_ns=etimes.peak_ns - _last_floor_ns(etimes),
    )
    upstream_ns = None if cell.upstream_ns is None else cell.upstream_ns - etimes.sum_ns
    counts = cell.ops - etimes.timed, cell.errors, cell.server_errors
    return _CellCounts(step, reduced, *counts, upstream_ns, cell.connect_ns, cell.queue_ns)


def _cell_of(key: _CellKey, counts: _CellCounts) -> Cell:
    etimes = counts.etimes._replace(peak_ns=counts.etimes.peak_ns + _last_floor_ns(counts.etimes))
    least_ns, least_squares = _least_sums(etimes)
    sum_ns = etimes.sum_ns + least_ns
    if not etimes.timed + counts.untimed:
        raise ValueError("a cell without operations")
    return Cell(
        key.kind,
        key.shape,
        key.result,
        key.backend,
        key.failed_backend,
        etimes.timed + counts.untimed,
        counts.errors,
        counts.server_errors,
        etimes._replace(sum_ns=sum_ns, sum_squares=etimes.sum_squares + least_squares),
        None if counts.upstream_ns is None else max(counts.upstream_ns + sum_ns, 0),
        counts.connect_ns,
        counts.queue_ns,
    )


def _least_sums(etimes: EtimeTable) -> tuple[int, int]:
    """The sum and the sum of squares, if all but the peak were on the floors of their buckets.

    That is exact for a single operation, and for any log in whole milliseconds.
    """
    floors = [BUCKET_FLOORS_NS[bucket] for bucket in etimes.buckets]
    amounts = list(map(mul, floors, etimes.counts))
    peak, last = etimes.peak_ns, _last_floor_ns(etimes)
    return sum(amounts) + peak - last, sum(map(mul, floors, amounts)) + peak * peak - last * last


def _last_floor_ns(etimes: EtimeTable) -> int:
    return BUCKET_FLOORS_NS[etimes.buckets[-1]] if etimes.buckets else 0
