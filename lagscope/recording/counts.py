"""The etime tables of one kind of operation over many seconds, at two or three bits a count.

A bucket's counts in successive seconds make a *strip*: noise around one mean. Strips of about the
same mean share a *lane*, so one Huffman code fits all of it, and a lane of small counts has several
of them to the byte, since such a code spends at least a bit on each byte.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate, compress, pairwise

from lagscope.model.etimes import BUCKET_FLOORS_NS, EtimeTable
from lagscope.recording.columns import Table, column, count, row_count, tuple_of, within
from lagscope.recording.frames import MAX_UNPACKED_BYTES, Damaged

_LARGE = 255  # stands for the next entry of `large`
_WIDTHS = (1, 2, 4, 8)
_large_count = within(_LARGE, 0xFFFF_FFFF, int)


class LaneWriter:
    def __init__(self) -> None:
        self._numbers: dict[tuple[int, int], int] = {}  # by bits a count, and size of the mean
        self._lanes: list[bytearray] = []

    @property
    def cells(self) -> int:
        return sum(map(len, self._lanes))

    def add(self, strip: bytearray) -> int:
        """The number of the lane that it went to."""
        needed = max(strip).bit_length()
        bits = next(width for width in _WIDTHS if width >= needed)
        level = (8 * sum(strip) // len(strip)).bit_length() if 1 < bits < 8 else 0
        number = self._numbers.setdefault((bits, level), len(self._lanes))
        if number == len(self._lanes):
            self._lanes.append(bytearray())
        self._lanes[number] += strip
        return number

    def layout(self) -> list[tuple[int, int]]:
        """Of each lane: bits a count, and how many counts."""
        return [(bits, len(self._lanes[number])) for (bits, _), number in self._numbers.items()]

    def packed(self) -> list[bytes]:
        return [_packed(self._lanes[number], bits) for (bits, _), number in self._numbers.items()]


class LaneReader:
    def __init__(self, layout: object, data: bytes) -> None:
        lanes = tuple_of(tuple_of(count))(layout)
        if sum(cells for _, cells in lanes) > MAX_UNPACKED_BYTES:
            raise Damaged(f"it holds more than the limit of {MAX_UNPACKED_BYTES:,} counts")
        self._lanes: list[memoryview] = []
        position = 0
        for bits, cells in lanes:
            if bits not in _WIDTHS:
                raise Damaged("its counts have an unknown width")
            size = -(-cells * bits // 8)
            self._lanes.append(memoryview(_unpacked(data[position : position + size], bits)))
            position += size

    def take(self, lane: int, cells: int) -> memoryview:
        if lane >= len(self._lanes) or len(self._lanes[lane]) < cells:
            raise Damaged("its counts do not fit their table")
        strip, self._lanes[lane] = self._lanes[lane][:cells], self._lanes[lane][cells:]
        return strip


def _packed(cells: bytearray, bits: int) -> bytes:
    """The first count of each byte is in its lowest bits."""
    each = 8 // bits
    places = (int.from_bytes(cells[n::each], "little") << (n * bits) for n in range(each))
    return sum(places).to_bytes(-(-len(cells) // each), "little")


def _unpacked(data: bytes, bits: int) -> bytearray:
    each = 8 // bits
    cells = bytearray(len(data) * each)
    for n in range(each):
        cells[n::each] = data.translate(_PLACES[bits, n])
    return cells


_PLACES = {
    (bits, n): bytes(byte >> (n * bits) & ((1 << bits) - 1) for byte in range(256))
    for bits in _WIDTHS
    for n in range(8 // bits)
}


def write_etimes(tables: Sequence[EtimeTable], lanes: LaneWriter) -> Table:
    """Adds the strips to `lanes`, and returns the columns that go with them."""
    buckets = sorted(set().union(*(table.buckets for table in tables)))
    strips = {bucket: bytearray(len(tables)) for bucket in buckets}
    large = []
    for row, table in enumerate(tables):
        for bucket, times in zip(table.buckets, table.counts, strict=True):
            if times >= _LARGE:
                large.append(times)
                times = _LARGE
            strips[bucket][row] = times
    return {
        "sum_ns": [table.sum_ns for table in tables],
        "sum_squares": [table.sum_squares for table in tables],
        "peak_ns": [table.peak_ns for table in tables],
        "bucket_steps": [later - earlier for earlier, later in pairwise([-1, *buckets])],
        "lanes": [lanes.add(strip) for strip in strips.values()],
        "large": large,
    }


def read_etimes(table: Table, lanes: LaneReader) -> list[EtimeTable]:
    rows = row_count(table)
    steps = tuple_of(within(1, len(BUCKET_FLOORS_NS), int))(table.get("bucket_steps"))
    buckets = list(accumulate(steps, initial=-1))[1:]
    matrix = b"".join([lanes.take(lane, rows) for lane in tuple_of(count)(table.get("lanes"))])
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
    return tables
