"""Arithmetic on tallies."""

from collections.abc import Iterable, Mapping
from operator import add

from lagscope.model.etimes import Distribution, merge_tables
from lagscope.model.operations import SLOWEST_KEPT, Cell, KindTally, Operation, Tally
from lagscope.model.where import Where


def ops_of(tally: Tally) -> int:
    return sum(kind.ops for kind in tally.kinds.values())


def distribution_of(tallies: Iterable[Tally]) -> Distribution:
    return Distribution(kind.etimes for tally in tallies for kind in tally.kinds.values())


def cells_of(tally: Tally) -> tuple[Cell, ...]:
    """A format 1 recording has no cells, and each kind of operation then stands for its shape."""
    return tally.cells or tuple(
        Cell(name, name, None, None, None, *kind) for name, kind in tally.kinds.items()
    )


def kinds_of(cells: Iterable[Cell]) -> dict[str, KindTally]:
    by_kind: dict[str, list[Cell]] = {}
    for cell in cells:
        by_kind.setdefault(cell.kind, []).append(cell)
    return {kind: _added(alike) for kind, alike in by_kind.items()}


def merge_cells(cells: Iterable[Cell]) -> tuple[Cell, ...]:
    """In the order in which each first appears."""
    by_key: dict[tuple[object, ...], list[Cell]] = {}
    for cell in cells:
        lacks = cell.upstream_ns is None, cell.connect_ns is None, cell.queue_ns is None
        by_key.setdefault(cell[:5] + lacks, []).append(cell)
    return tuple(alike[0] if len(alike) == 1 else _merged(alike) for alike in by_key.values())


def _merged(cells: list[Cell]) -> Cell:
    timers = zip(*(cell[-3:] for cell in cells), strict=True)
    sums = (None if each[0] is None else sum(each) for each in timers)
    return Cell._make((*cells[0][:5], *_added(cells), *sums))


def _added(parts: Iterable[Cell | KindTally]) -> KindTally:
    ops = errors = server_errors = 0
    tables = []
    for part in parts:
        ops += part.ops
        errors += part.errors
        server_errors += part.server_errors
        tables.append(part.etimes)
    return KindTally(ops, errors, server_errors, merge_tables(tables))


def slowest_among(operations: Iterable[Operation]) -> tuple[Operation, ...]:
    timed = (operation for operation in operations if operation.etime_ns is not None)
    return tuple(sorted(timed, key=lambda operation: -(operation.etime_ns or 0))[:SLOWEST_KEPT])


def examples_among(operations: Iterable[Operation]) -> tuple[Operation, ...]:
    """The slowest server error and the slowest other operation of each shape, by shape."""
    best: dict[tuple[str, bool], Operation] = {}
    for operation in sorted(operations, key=_response_ns, reverse=True):
        best.setdefault((operation.shape or "", operation.server_error), operation)
    return tuple(best[key] for key in sorted(best))


def _response_ns(operation: Operation) -> int:
    return -1 if (response_ns := operation.response_ns) is None else response_ns


def merge_tallies(earlier: Tally, later: Tally) -> Tally:
    """The tally that one pass over both parts of a second would have given."""
    kinds = dict(earlier.kinds)
    for name, kind in later.kinds.items():
        kinds[name] = _added((kinds[name], kind)) if name in kinds else kind
    has_cells = earlier.cells or later.cells
    return Tally(
        earlier.origin,
        earlier.epoch,
        kinds,
        tuple(map(add, earlier.slots, later.slots)),  # empty if either is
        slowest_among(earlier.slowest + later.slowest),
        earlier.first or later.first,
        merge_cells(cells_of(earlier) + cells_of(later)) if has_cells else (),
        examples_among(earlier.examples + later.examples),
        _merged_edges(earlier, later),
    )


def _merged_edges(*tallies: Tally) -> tuple[int, ...]:
    if not all(tally.slot_edges for tally in tallies):
        return ()
    edges: list[int] = []
    for slot in range(len(tallies[0].slots)):
        filled = (tally for tally in tallies if tally.slots[slot])
        times = [ms for tally in filled for ms in tally.slot_edges[2 * slot : 2 * slot + 2]]
        edges += min(times, default=0), max(times, default=0)
    return tuple(edges)


def renamed_operation(operation: Operation, shapes: Mapping[str, str]) -> Operation:
    shape = shapes.get(operation.shape or "")
    return operation._replace(shape=shape) if shape else operation


def renamed(tally: Tally, shapes: Mapping[str, str]) -> Tally:
    """The tally after a `Renaming`."""
    cells = (cell._replace(shape=shapes.get(cell.shape or "", cell.shape)) for cell in tally.cells)
    return tally._replace(
        slowest=tuple(renamed_operation(each, shapes) for each in tally.slowest),
        first=tally.first and renamed_operation(tally.first, shapes),
        cells=merge_cells(cells),
        examples=examples_among(renamed_operation(each, shapes) for each in tally.examples),
    )


def only_kinds(tally: Tally, where: Where) -> Tally | None:
    """What remains of a tally under a condition on the kind of operation."""
    kinds = {name: kind for name, kind in tally.kinds.items() if where.matches_kind(name)}
    if not kinds:
        return None
    return Tally(
        tally.origin,
        tally.epoch,
        kinds,
        (),
        tuple(operation for operation in tally.slowest if operation.kind in kinds),
        tally.first if tally.first and tally.first.kind in kinds else None,
        tuple(cell for cell in tally.cells if cell.kind in kinds),
        tuple(operation for operation in tally.examples if operation.kind in kinds),
    )
