"""The etime tables of one kind of operation over many seconds, as a matrix of bytes.

The matrix is laid out bucket by bucket. Neighbouring bytes then count the same bucket in
successive seconds, and are alike enough to take two or three bits each.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate, compress, pairwise

from lagscope.model.etimes import BUCKET_FLOORS_NS, EtimeTable
from lagscope.parsers.recording.columns import Table, column, count, row_count, tuple_of, within
from lagscope.parsers.recording.frames import Damaged

_LARGE = 255  # stands for the next entry of `large`
_large_count = within(_LARGE, 0xFFFF_FFFF, int)


def write_etimes(tables: Sequence[EtimeTable], matrices: bytearray) -> Table:
    """Appends the matrix to `matrices`, and returns the columns that go with it."""
    buckets = sorted(set().union(*(table.buckets for table in tables)))
    offset, rows = len(matrices), len(tables)
    starts = {bucket: offset + index * rows for index, bucket in enumerate(buckets)}
    matrices.extend(bytes(len(buckets) * rows))
    large = []
    for row, table in enumerate(tables):
        for bucket, times in zip(table.buckets, table.counts, strict=True):
            if times >= _LARGE:
                large.append(times)
                times = _LARGE
            matrices[starts[bucket] + row] = times
    return {
        "sum_ns": [table.sum_ns for table in tables],
        "sum_squares": [table.sum_squares for table in tables],
        "peak_ns": [table.peak_ns for table in tables],
        "bucket_steps": [later - earlier for earlier, later in pairwise([-1, *buckets])],
        "offset": offset,
        "large": large,
    }


def read_etimes(table: Table, matrices: memoryview) -> tuple[list[EtimeTable], int]:
    """The tables, and how many bytes of `matrices` they took."""
    rows, offset = row_count(table), count(table.get("offset"))
    steps = tuple_of(within(1, len(BUCKET_FLOORS_NS), int))(table.get("bucket_steps"))
    buckets = list(accumulate(steps, initial=-1))[1:]
    matrix = bytes(matrices[offset : offset + rows * len(buckets)])
    large = tuple_of(_large_count)(table.get("large"))
    if len(matrix) != rows * len(buckets) or matrix.count(_LARGE) != len(large):
        raise Damaged("its counts do not fit their table")
    if buckets and buckets[-1] >= len(BUCKET_FLOORS_NS):
        raise Damaged("it has an etime out of range")
    sums = (column(table, name, count) for name in ("sum_ns", "sum_squares", "peak_ns"))
    pending = iter(large)
    tables = []
    for row, (sum_ns, sum_squares, peak_ns) in enumerate(zip(*sums, strict=True)):
        cells = matrix[row::rows]
        counts = list(cells.replace(b"\0", b""))
        if _LARGE in cells:
            counts = [next(pending) if times == _LARGE else times for times in counts]
        used = array("H", compress(buckets, cells))
        tables.append(
            EtimeTable(used, array("I", counts), sum(counts), sum_ns, sum_squares, peak_ns)
        )
    return tables, len(matrix)
