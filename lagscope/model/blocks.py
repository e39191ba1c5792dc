"""Many seconds of an access log as columns, so that no Python code runs for each second.

A block holds the same data as the tallies of its seconds, and can make a tally on demand. It has
three levels: seconds, their cells, and the cells' etime buckets. A column named `x_from` has one
more entry than there are rows, and says where each row's part of the next level begins. Blocks may
overlap in time, and then add up.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, count, repeat
from math import inf
from operator import add, ge
from typing import NamedTuple, Protocol, Self, overload

from lagscope.model.etimes import EtimeTable
from lagscope.model.operations import SLOTS_PER_SECOND, Cell, Operation, Origin, Tally
from lagscope.model.tallies import (
    cells_of,
    examples_among,
    kinds_of,
    merge_cells,
    merge_tallies,
    renamed_operation,
    slowest_among,
)

NO_RESULT = -1
_LARGEST = 2**64 - 1
_EDGES_PER_SECOND = 2 * SLOTS_PER_SECOND


class SecondColumns(NamedTuple):
    """Only the seconds that had an operation, in order of time."""

    epoch: "array[int]"
    ops: "array[int]"
    errors: "array[int]"
    server_errors: "array[int]"
    peak_ns: "array[int]"
    cells_from: "array[int]"
    examples_from: "array[int]"  # its first operation, and then others, slowest first
    slots: "array[int]"  # ten for each second; all zero where stamps are whole seconds
    slot_edges: "array[int]"  # twenty for each second


class CellColumns(NamedTuple):
    kind: "array[int]"  # this and the next three are places in `Block.names`
    shape: "array[int]"
    backend: "array[int]"
    failed_backend: "array[int]"
    result: "array[int]"
    timers: "array[int]"  # which were logged: 1 for upstream, 2 for connect, 4 for queue
    ops: "array[int]"
    errors: "array[int]"
    server_errors: "array[int]"
    sum_ns: "array[int]"
    squares_low: "array[int]"  # the sum of squares takes 128 bits
    squares_high: "array[int]"
    peak_ns: "array[int]"
    upstream_ns: "array[int]"
    connect_ns: "array[int]"
    queue_ns: "array[int]"
    buckets_from: "array[int]"


SECOND_TYPES = "qIIIQIIIH"  # each column's type code
CELL_TYPES = "HHHHiBIIIQQQQQQQI"


class LazyOperations(Sequence[Operation]):
    """Describes an operation only when it is asked for, which few ever are."""

    def __init__(self, describe: Callable[[int], Operation], places: range) -> None:
        self._describe = describe
        self._places = places

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, at: int) -> Operation: ...
    @overload
    def __getitem__(self, at: slice) -> Sequence[Operation]: ...
    def __getitem__(self, at: int | slice) -> Operation | Sequence[Operation]:
        if isinstance(at, slice):
            return LazyOperations(self._describe, self._places[at])
        return self._describe(self._places[at])

    def __iter__(self) -> Iterator[Operation]:
        return map(self._describe, self._places)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


class Block(NamedTuple):
    origin: Origin
    seconds: SecondColumns
    cells: CellColumns
    buckets: "array[int]"
    counts: "array[int]"
    names: tuple[str, ...]  # the first is empty, and means none
    examples: Sequence[Operation]
    example_shapes: "array[int]"  # these two can be read without describing an example
    example_etimes_ns: "array[int]"  # 0 where it has none
    queue_outside: bool = False  # the etimes leave out the time in the queue

    @property
    def start(self) -> int:
        return self.seconds.epoch[0]

    @property
    def end(self) -> int:
        return self.seconds.epoch[-1] + 1

    def place_of(self, epoch: int) -> int | None:
        epochs = self.seconds.epoch
        at = bisect_left(epochs, epoch)
        return at if at < len(epochs) and epochs[at] == epoch else None

    def places(self, start: float, end: float) -> range:
        return range(bisect_left(self.seconds.epoch, start), bisect_left(self.seconds.epoch, end))

    def cell(self, at: int) -> Cell:
        cells, names = self.cells, self.names
        low, high = cells.buckets_from[at : at + 2]
        counts, result, timers = self.counts[low:high], cells.result[at], cells.timers[at]
        squares = cells.squares_high[at] << 64 | cells.squares_low[at]
        sums = sum(counts), cells.sum_ns[at], squares, cells.peak_ns[at]
        return Cell(
            names[cells.kind[at]],
            names[cells.shape[at]] or None,
            None if result == NO_RESULT else result,
            names[cells.backend[at]] or None,
            names[cells.failed_backend[at]] or None,
            cells.ops[at],
            cells.errors[at],
            cells.server_errors[at],
            EtimeTable(self.buckets[low:high], counts, *sums),
            cells.upstream_ns[at] if timers & 1 else None,
            cells.connect_ns[at] if timers & 2 else None,
            cells.queue_ns[at] if timers & 4 else None,
        )

    def cells_in(self, at: int) -> Iterator[Cell]:
        """Of the second in this place."""
        return map(self.cell, range(*self.seconds.cells_from[at : at + 2]))

    def slots_in(self, at: int) -> tuple[int, ...]:
        slots = self.seconds.slots[at * SLOTS_PER_SECOND : (at + 1) * SLOTS_PER_SECOND]
        return tuple(slots) if any(slots) else ()

    def examples_in(self, at: int) -> Sequence[Operation]:
        return self.examples[slice(*self.seconds.examples_from[at : at + 2])]

    def seconds_reaching(self, bars_ns: Mapping[str, float], start: int, end: int) -> set[int]:
        """Those in which a request may have taken as long as its shape's bar, queue included."""
        places, cells, cells_from = self.places(start, end), self.cells, self.seconds.cells_from
        part = slice(cells_from[places.start], cells_from[places.stop])
        longest_ns: Iterable[int] = cells.peak_ns[part]
        if self.queue_outside:
            longest_ns = map(add, longest_ns, cells.queue_ns[part])
        shapes = map(self.names.__getitem__, cells.shape[part])
        is_over = map(ge, longest_ns, map(bars_ns.get, shapes, repeat(inf)))
        over = compress(count(part.start), is_over)
        return {self.seconds.epoch[bisect_right(cells_from, cell) - 1] for cell in over}

    def slowest_examples(self) -> dict[str | None, int]:
        """The index in `examples` of each shape's slowest operation. The first wins a tie."""
        places = range(len(self.examples) - 1, -1, -1)
        order = sorted(places, key=self.example_etimes_ns.__getitem__)
        by_name = dict(zip(map(self.example_shapes.__getitem__, order), order, strict=True))
        ranked = sorted(by_name.values(), key=lambda at: (self.example_etimes_ns[at], -at))
        return {self.names[self.example_shapes[at]] or None: at for at in ranked}

    def tally(self, at: int) -> Tally:
        seconds, cells = self.seconds, merge_cells(self.cells_in(at))
        examples = list(self.examples_in(at))
        slots = self.slots_in(at)
        edges = seconds.slot_edges[at * _EDGES_PER_SECOND : (at + 1) * _EDGES_PER_SECOND]
        return Tally(
            self.origin,
            seconds.epoch[at],
            kinds_of(cells),
            slots,
            slowest_among(examples),
            examples[0] if examples else None,
            cells,
            examples_among(examples),
            tuple(edges) if slots else (),
        )

    def tallies(self) -> Iterator[Tally]:
        return map(self.tally, range(len(self.seconds.epoch)))

    def cut(self, start: float, end: float) -> Self | None:
        """Only the seconds from `start` up to `end`, if there are any."""
        places, seconds, cells = self.places(start, end), self.seconds, self.cells
        if len(places) in (0, len(seconds.epoch)):
            return self if places else None
        low, high = places.start, places.stop
        first_cell, last_cell = seconds.cells_from[low], seconds.cells_from[high]
        buckets = slice(cells.buckets_from[first_cell], cells.buckets_from[last_cell])
        examples = slice(seconds.examples_from[low], seconds.examples_from[high])
        kept_seconds = (
            *(column[low:high] for column in seconds[:5]),
            _from_zero(seconds.cells_from, low, high),
            _from_zero(seconds.examples_from, low, high),
            seconds.slots[low * SLOTS_PER_SECOND : high * SLOTS_PER_SECOND],
            seconds.slot_edges[low * _EDGES_PER_SECOND : high * _EDGES_PER_SECOND],
        )
        kept_cells = [column[first_cell:last_cell] for column in cells[:-1]]
        kept_cells.append(_from_zero(cells.buckets_from, first_cell, last_cell))
        return self._replace(
            seconds=SecondColumns._make(kept_seconds),
            cells=CellColumns._make(kept_cells),
            buckets=self.buckets[buckets],
            counts=self.counts[buckets],
            examples=self.examples[examples],
            example_shapes=self.example_shapes[examples],
            example_etimes_ns=self.example_etimes_ns[examples],
        )

    def shifted(self, by_s: int) -> Self:
        epochs = array("q", [epoch + by_s for epoch in self.seconds.epoch])
        moved = self.with_examples(lambda each: each._replace(end=each.end + by_s))
        return moved._replace(seconds=self.seconds._replace(epoch=epochs))

    def renamed(self, shapes: Mapping[str, str]) -> Self:
        """The block after a `Renaming`."""
        if shapes.keys().isdisjoint(self.names):
            return self
        names = tuple(shapes.get(name, name) for name in self.names)
        changed = {name: shapes[name] for name in self.names if name in shapes}
        return self.with_examples(lambda each: renamed_operation(each, changed))._replace(
            names=names
        )

    def with_examples(self, change: Callable[[Operation], Operation]) -> Self:
        examples = self.examples
        changed = LazyOperations(lambda at: change(examples[at]), range(len(examples)))
        return self._replace(examples=changed)


def _from_zero(offsets: "array[int]", low: int, high: int) -> "array[int]":
    base = offsets[low]
    return array("I", [offset - base for offset in offsets[low : high + 1]])


class _Example(Protocol):
    @property
    def shape(self) -> str | None: ...
    @property
    def etime_ns(self) -> int | None: ...


class BlockBuilder:
    """Takes seconds in order of time."""

    def __init__(self) -> None:
        self._seconds = SecondColumns._make(map(array, SECOND_TYPES))
        self._cells: list[tuple[int, ...]] = []  # as rows
        self._buckets, self._counts = array("H"), array("I")
        self._example_shapes, self._example_etimes_ns = array("H"), array("Q")
        self._names: dict[str | None, int] = defaultdict(count(1).__next__, {None: 0})
        for offsets in self._seconds[5:7]:
            offsets.append(0)

    def add(
        self,
        epoch: int,
        cells: Sequence[Cell],
        slots: Sequence[int],
        slot_edges: Sequence[int],
        examples: Sequence[_Example],
    ) -> None:
        for cell in cells:
            self._add_cell(cell)
        for example in examples:
            self._example_shapes.append(self._names[example.shape])
            self._example_etimes_ns.append(example.etime_ns or 0)
        row = (
            epoch,
            sum(cell.ops for cell in cells),
            sum(cell.errors for cell in cells),
            sum(cell.server_errors for cell in cells),
            max((cell.etimes.peak_ns for cell in cells), default=0),
            len(self._cells),
            len(self._example_shapes),
        )
        for column, value in zip(self._seconds, row, strict=False):
            column.append(value)
        if slots and not slot_edges:  # format 1 has none, so each slot counts as filled throughout
            slot_edges = [
                ms for at, ops in enumerate(slots) for ms in _whole_slot(at, is_filled=ops > 0)
            ]
        self._seconds.slots.extend(slots or [0] * SLOTS_PER_SECOND)
        self._seconds.slot_edges.extend(slot_edges or [0] * _EDGES_PER_SECOND)

    def _add_cell(self, cell: Cell) -> None:
        kind, shape, result, backend, failed, ops, errors, server_errors, etimes, *timers = cell
        buckets, counts, _, sum_ns, squares, peak_ns = etimes
        (upstream_ns, connect_ns, queue_ns), names = timers, self._names
        self._buckets += buckets
        self._counts += counts
        row = (
            names[kind],
            names[shape],
            names[backend],
            names[failed],
            NO_RESULT if result is None else result,
            (upstream_ns is not None) | (connect_ns is not None) << 1 | (queue_ns is not None) << 2,
            ops,
            errors,
            server_errors,
            sum_ns,
            squares & _LARGEST,
            squares >> 64,
            peak_ns,
            upstream_ns or 0,
            connect_ns or 0,
            queue_ns or 0,
            len(self._buckets),
        )
        self._cells.append(row)

    def block(self, origin: Origin, examples: Sequence[Operation], queue_outside: bool) -> Block:
        names = tuple(name or "" for name in self._names)
        by_column = list(zip(*self._cells, strict=True)) or [()] * len(CELL_TYPES)
        cells = CellColumns._make(map(_column, CELL_TYPES, by_column))
        cells.buckets_from.insert(0, 0)
        columns = self._seconds, cells, self._buckets, self._counts
        of_examples = self._example_shapes, self._example_etimes_ns
        return Block(origin, *columns, names, examples, *of_examples, queue_outside)


def _column(type_code: str, values: Sequence[int]) -> "array[int]":
    """Sums stop at the largest number that fits, as in the native scanner."""
    fits = max(values, default=0) <= _LARGEST
    return array(type_code, values if fits else [min(each, _LARGEST) for each in values])


def _whole_slot(slot: int, is_filled: bool) -> tuple[int, int]:
    width_ms = 1000 // SLOTS_PER_SECOND
    return (slot * width_ms, (slot + 1) * width_ms - 1) if is_filled else (0, 0)


def block_of(tallies: Iterable[Tally]) -> Block:
    """Takes at least one tally, in any order. The block has the origin of the earliest."""
    merged: dict[int, Tally] = {}
    for tally in tallies:
        earlier = merged.get(tally.epoch)
        merged[tally.epoch] = merge_tallies(earlier, tally) if earlier else tally
    builder = BlockBuilder()
    examples: list[Operation] = []
    for epoch, tally in sorted(merged.items()):
        kept = [tally.first] if tally.first else []
        others = list(tally.slowest)  # two equal lines are two operations
        if tally.first in others:
            others.remove(tally.first)
        kept += others
        kept += [each for each in tally.examples if each not in kept]
        builder.add(epoch, cells_of(tally), tally.slots, tally.slot_edges, kept)
        examples += kept
    queue_outside = any(each.queue_outside for each in examples)
    return builder.block(merged[min(merged)].origin, tuple(examples), queue_outside)
