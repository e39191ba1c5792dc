"""Sums over blocks: by second, by shape and period, by key, and the gaps between completions.

Each function takes any blocks, overlapping or not, and the seconds from `start` up to `end`.
`native/src/sums.rs` does the work where it is built, and the Python here says what that is.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, pairwise
from math import inf, isnan, nan
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from lagscope.model.blocks import Block
from lagscope.model.etimes import BUCKET_FLOORS_NS, Distribution, EtimeTable, merge_tables, packed
from lagscope.model.metrics import Combination
from lagscope.model.operations import SLOTS_PER_SECOND, Cell
from lagscope.parsers.access.native import kernel_name

if TYPE_CHECKING:
    from lagscope.parsers.access._kernel import Sums

LANES = 112
LANE_BITS = 32
# Four lanes for each doubling from 16 µs, after one for all that is quicker.
LANE_FLOORS_NS = [0, *(round(16_000 * 2 ** (lane / 4)) for lane in range(LANES - 1))]
_FIGURE_TYPES = "qQQQQdddddd"

TotalKey = Literal["shape", "kind", "result", "backend"]


class Figures(NamedTuple):
    """One entry for each second that had an operation. NaN means that none was timed."""

    epoch: "array[int]"
    ops: "array[int]"
    errors: "array[int]"
    server_errors: "array[int]"
    timed: "array[int]"
    sum_ms: "array[float]"
    avg_ms: "array[float]"
    stddev_ms: "array[float]"
    p50_ms: "array[float]"
    p99_ms: "array[float]"
    peak_ms: "array[float]"


class Period(NamedTuple):
    """One shape's response times, which include any time in the queue that etimes leave out."""

    start: int
    shape: str
    ops: int
    server_errors: int
    peak_ns: int
    histogram: int  # LANES counts of LANE_BITS each, so that two add up with one `+`


_new_period: Callable[[tuple[Any, ...]], Period] = partial(tuple.__new__, Period)


class Total(NamedTuple):
    ops: int
    errors: int
    server_errors: int
    etimes: EtimeTable

    def __add__(self, other: Self) -> "Total":  # type: ignore[override]
        return _total_of([self, other])


def _total_of(parts: Sequence[Cell | Total]) -> Total:
    return Total(
        sum(part.ops for part in parts),
        sum(part.errors for part in parts),
        sum(part.server_errors for part in parts),
        merge_tables(part.etimes for part in parts),
    )


def as_array(values: Sequence[float]) -> "array[Any]":
    """As the native scanner takes a column of figures."""
    return values if isinstance(values, array) else array("d", values)


@cache
def _native_sums() -> "Sums":
    from lagscope.parsers.access._kernel import Sums

    return Sums(BUCKET_FLOORS_NS, LANE_FLOORS_NS)


def _parts(blocks: Iterable[Block], start: float, end: float) -> list[tuple[Block, int, int]]:
    return [(block, at.start, at.stop) for block in blocks if (at := block.places(start, end))]


def _cells(blocks: Iterable[Block], start: float, end: float) -> Iterator[tuple[Block, int, Cell]]:
    for block in blocks:
        for at in block.places(start, end):
            for cell in block.cells_in(at):
                yield block, block.seconds.epoch[at], cell


def _total_in(block: Block, at: int) -> Total:
    """Of the second in this place."""
    seconds, cells = block.seconds, block.cells
    low, high = seconds.cells_from[at : at + 2]
    timed = slice(cells.buckets_from[low], cells.buckets_from[high])
    counts: dict[int, int] = {}
    for bucket, count in zip(block.buckets[timed], block.counts[timed], strict=True):
        counts[bucket] = counts.get(bucket, 0) + count
    squares = (sum(cells.squares_high[low:high]) << 64) + sum(cells.squares_low[low:high])
    etimes = packed(counts, sum(cells.sum_ns[low:high]), squares, seconds.peak_ns[at])
    return Total(seconds.ops[at], seconds.errors[at], seconds.server_errors[at], etimes)


def figures(blocks: Iterable[Block], start: float = -inf, end: float = inf) -> Figures:
    if kernel_name() == "native":
        return Figures._make(_native_sums().figures(_parts(blocks, start, end)))
    by_second: dict[int, list[Total]] = {}
    for block in blocks:
        for at in block.places(start, end):
            by_second.setdefault(block.seconds.epoch[at], []).append(_total_in(block, at))
    columns: list[array[Any]] = [array(code) for code in _FIGURE_TYPES]
    for epoch in sorted(by_second):
        total = _total_of(by_second[epoch])
        etimes = Distribution([total.etimes])
        times = (etimes.sum_ms, *etimes.figures().values()) if etimes.timed else (nan,) * 6
        for column, value in zip(columns, (epoch, *total[:3], etimes.timed, *times), strict=True):
            column.append(value)
    return Figures._make(columns)


def breakdown(
    blocks: Iterable[Block], start: float, end: float, edges: Sequence[int]
) -> tuple[dict[str, "array[float]"], list["array[float]"]]:
    """For each second that `figures` has: its operations of each kind, and in each band.

    `edges` are the buckets at which the bands after the first begin. A kind is NaN in a second that
    has none of it, and the bands are in one that has no etime.
    """
    if kernel_name() == "native":
        return _native_sums().breakdown(_parts(blocks, start, end), edges)
    cells = [(epoch, cell) for _, epoch, cell in _cells(blocks, start, end)]
    rows = {epoch: row for row, epoch in enumerate(sorted({epoch for epoch, _ in cells}))}
    unknown = array("d", [nan]) * len(rows)
    kinds = {kind: array("d", unknown) for kind in sorted({cell.kind for _, cell in cells})}
    bands = [unknown[:] for _ in range(len(edges) + 1)]
    for epoch, cell in cells:
        row = rows[epoch]
        kinds[cell.kind][row] = max(0, kinds[cell.kind][row]) + cell.ops
        if cell.etimes.timed and isnan(bands[0][row]):
            for band in bands:
                band[row] = 0
        for bucket, count in zip(cell.etimes.buckets, cell.etimes.counts, strict=True):
            bands[bisect_right(edges, bucket)][row] += count
    return kinds, bands


def combined(
    epochs: "array[int]",
    values: "array[Any]",
    edges: "array[int]",
    zeros: Iterable[range],
    how: Combination,
    type_code: Literal["f", "d"] = "d",
) -> tuple["array[float]", "array[int]"]:
    """Between each two edges: the values of those seconds combined, and how many were known.

    NaN is unknown. A second in one of the `zeros` that is not among `epochs` counts as 0.
    """
    spans = [(span.start, span.stop) for span in zeros]
    if kernel_name() == "native":
        low, high = bisect_left(epochs, edges[0]), bisect_left(epochs, edges[-1])
        if 2 * (high - low) < len(epochs):  # it copies all that it is given
            epochs, values = epochs[low:high], values[low:high]
        return _native_sums().combined(epochs, values, edges, spans, how, type_code)
    found, counts = array(type_code), array("Q")
    for start, end in pairwise(edges):
        part = values[bisect_left(epochs, start) : bisect_left(epochs, end)]
        known = [value for value in part if not isnan(value)]
        shared = ((max(low, start), min(high, end)) for low, high in spans)
        blanks = sum(
            high - low - bisect_left(epochs, high) + bisect_left(epochs, low)
            for low, high in shared
            if low < high
        )
        counts.append(len(known) + blanks)
        if how == "mean":
            found.append(sum(known) / counts[-1] if counts[-1] else nan)
        else:
            found.append((max if how == "max" else min)(known + [0] * bool(blanks), default=nan))
    return found, counts


def totals(
    blocks: Iterable[Block], start: float = -inf, end: float = inf, by: TotalKey = "shape"
) -> dict[str | None, Total]:
    if kernel_name() == "native":
        rows = _native_sums().totals(_parts(blocks, start, end), by)
        return {row[0] or None: Total(*row[1:4], EtimeTable._make(row[4])) for row in rows}
    by_key: dict[str | None, list[Cell]] = {}
    for _, _, cell in _cells(blocks, start, end):
        key = getattr(cell, by)
        by_key.setdefault(None if key is None else str(key), []).append(cell)
    return {key: _total_of(cells) for key, cells in by_key.items()}


def periods(blocks: Iterable[Block], start: float, end: float, step_s: int) -> list[Period]:
    """In order of time, and then of name. Periods begin at multiples of `step_s`."""
    if kernel_name() == "native":
        return list(map(_new_period, _native_sums().periods(_parts(blocks, start, end), step_s)))
    found: dict[tuple[int, str], tuple[int, int, int, int]] = {}
    for block in blocks:
        seconds, cells = block.seconds, block.cells
        for at in block.places(start, end):
            period = seconds.epoch[at] // step_s * step_s
            for cell in range(*seconds.cells_from[at : at + 2]):
                key = period, block.names[cells.shape[cell]]
                ops, failed, peak_ns, histogram = found.get(key, (0, 0, 0, 0))
                # Only the sum of a cell's queue times is known, so each operation gets the mean.
                queued_ns = cells.queue_ns[cell] // cells.ops[cell] if block.queue_outside else 0
                for place in range(cells.buckets_from[cell], cells.buckets_from[cell + 1]):
                    took_ns = BUCKET_FLOORS_NS[block.buckets[place]] + queued_ns
                    lane = bisect_right(LANE_FLOORS_NS, took_ns) - 1
                    histogram += block.counts[place] << LANE_BITS * lane
                    peak_ns = max(peak_ns, cells.peak_ns[cell] + queued_ns)
                ops, failed = ops + cells.ops[cell], failed + cells.server_errors[cell]
                found[key] = ops, failed, peak_ns, histogram
    return [Period(*key, *found[key]) for key in sorted(found)]


def gaps(
    blocks: Iterable[Block], start: float, end: float, least_ms: float
) -> list[tuple[float, float]]:
    """The spans from one completion to the next. Under 100 ms, only those that cross a slot.

    Where stamps are whole seconds, a second with an operation counts as filled throughout.
    """
    if kernel_name() == "native":
        return _native_sums().gaps(_parts(blocks, start, end), least_ms)
    busy: list[tuple[int, int]] = []  # in milliseconds
    for block in blocks:
        seconds = block.seconds
        for at in block.places(start, end):
            ms, first = 1000 * seconds.epoch[at], at * SLOTS_PER_SECOND
            edges = seconds.slot_edges
            slots = [each for each in range(first, first + SLOTS_PER_SECOND) if seconds.slots[each]]
            filled = [(ms + edges[2 * slot], ms + edges[2 * slot + 1]) for slot in slots]
            busy += filled or [(ms, ms + 1000)]
    busy.sort()
    reached = accumulate((last for _, last in busy), max)
    spans = zip(reached, (first for first, _ in busy[1:]), strict=False)
    return [(low / 1000, high / 1000) for low, high in spans if high - low >= max(least_ms, 1)]
