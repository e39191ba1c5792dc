"""Response times as counts, not lines.

A table maps buckets to counts. Buckets are at most 1% wide and begin on round decimal values, so
every whole millisecond up to 10 s has one to itself. Count, sum, sum of squares and peak are kept
exactly, in nanoseconds. Tables merge by addition.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from math import isqrt
from typing import NamedTuple

NS_PER_MS = 1_000_000


def _bucket_floors() -> list[int]:
    def decade(step: int) -> Iterable[int]:
        yield from range(100 * step, 200 * step, step)
        yield from range(200 * step, 500 * step, 2 * step)
        yield from range(500 * step, 1000 * step, 5 * step)

    floors = list(range(100))
    for power in range(6):  # 100 ns to 100 ms
        floors.extend(decade(10**power))
    floors.extend(range(100 * NS_PER_MS, 10_000 * NS_PER_MS, NS_PER_MS))
    for power in range(8, 17):  # 10 s and up
        floors.extend(decade(10**power))
    return floors


# Recordings store bucket numbers, so this list is part of the file format.
BUCKET_FLOORS_NS = _bucket_floors()


def bucket_of(etime_ns: int) -> int:
    return bisect_right(BUCKET_FLOORS_NS, etime_ns) - 1


class EtimeTable(NamedTuple):
    buckets: "array[int]"  # type code H, ascending
    counts: "array[int]"  # type code I, none of them zero
    timed: int
    sum_ns: int
    sum_squares: int
    peak_ns: int


def packed(counts: Mapping[int, int], sum_ns: int, squares: int, peak_ns: int) -> EtimeTable:
    buckets = sorted(counts)
    ordered = array("I", map(counts.__getitem__, buckets))
    return EtimeTable(array("H", buckets), ordered, sum(ordered), sum_ns, squares, peak_ns)


def table_of(counts_by_ns: Mapping[int, int]) -> EtimeTable:
    """The table for a mapping of etime in nanoseconds to how often it occurred."""
    counts: dict[int, int] = {}
    sum_ns = squares = 0
    for etime_ns, count in counts_by_ns.items():
        bucket = bucket_of(etime_ns)
        counts[bucket] = counts.get(bucket, 0) + count
        sum_ns += etime_ns * count
        squares += etime_ns * etime_ns * count
    return packed(counts, sum_ns, squares, max(counts_by_ns, default=0))


NO_ETIMES = table_of({})


def merge_tables(tables: Iterable[EtimeTable]) -> EtimeTable:
    filled = [table for table in tables if table.timed]
    if len(filled) < 2:
        return filled[0] if filled else NO_ETIMES
    counts = dict(zip(filled[0].buckets, filled[0].counts, strict=True))
    known = counts.get
    for table in filled[1:]:
        for bucket, count in zip(table.buckets, table.counts, strict=True):
            counts[bucket] = known(bucket, 0) + count
    return packed(
        counts,
        sum(table.sum_ns for table in filled),
        sum(table.sum_squares for table in filled),
        max(table.peak_ns for table in filled),
    )


class Distribution:
    """Statistics of several tables taken together, without the cost of merging them.

    Every figure is in milliseconds, and None when nothing was timed.
    """

    __slots__ = ("_running", "_tables", "timed")

    def __init__(self, tables: Iterable[EtimeTable]) -> None:
        self._tables = [table for table in tables if table.timed]
        self._running: list[tuple[Sequence[int], list[int]]] = []
        self.timed = sum(table.timed for table in self._tables)

    @property
    def sum_ms(self) -> float:
        return sum(table.sum_ns for table in self._tables) / NS_PER_MS

    @property
    def average_ms(self) -> float | None:
        return self.sum_ms / self.timed if self.timed else None

    @property
    def deviation_ms(self) -> float | None:
        """The population deviation, in integers so that nothing cancels."""
        if not self.timed:
            return None
        total = sum(table.sum_ns for table in self._tables)
        squares = sum(table.sum_squares for table in self._tables)
        return isqrt(max(squares * self.timed - total * total, 0)) / self.timed / NS_PER_MS

    @property
    def peak_ms(self) -> float | None:
        return max(table.peak_ns for table in self._tables) / NS_PER_MS if self.timed else None

    def percentile_ms(self, percent: float) -> float | None:
        """By nearest rank: the floor of that operation's bucket, or the exact peak for the last."""
        rank = -(-percent * self.timed // 100)
        if rank == self.timed:
            return self.peak_ms
        low = min(table.buckets[0] for table in self._tables)
        high = max(table.buckets[-1] for table in self._tables)
        while low < high:
            middle = (low + high) // 2
            if self._below(middle + 1) >= rank:
                high = middle
            else:
                low = middle + 1
        return BUCKET_FLOORS_NS[low] / NS_PER_MS

    def figures(self) -> dict[str, float]:
        """The etime fields of the output; empty when nothing was timed."""
        named = {
            "avg_ms": self.average_ms,
            "stddev_ms": self.deviation_ms,
            "p50_ms": self.percentile_ms(50),
            "p99_ms": self.percentile_ms(99),
            "peak_ms": self.peak_ms,
        }
        return {name: value for name, value in named.items() if value is not None}

    def count_from(self, etime_ms: float) -> int:
        """How many took at least this long, to within the width of one bucket."""
        return self.timed - self._below(bucket_of(round(etime_ms * NS_PER_MS)))

    def band_counts(self, edges_ms: Sequence[float]) -> list[int]:
        """Counts below the first edge, between each two edges, and from the last edge up."""
        above = [self.timed, *map(self.count_from, edges_ms), 0]
        return [wider - narrower for wider, narrower in pairwise(above)]

    def _below(self, bucket: int) -> int:
        if not self._running:
            self._running = [
                (table.buckets, list(accumulate(table.counts, initial=0))) for table in self._tables
            ]
        below = 0
        for buckets, running in self._running:
            below += running[bisect_left(buckets, bucket)]
        return below
