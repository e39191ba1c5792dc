"""The etime tables of one kind of operation over many seconds, at two or three bits a count.

A bucket's counts in successive seconds make a *strip*: noise around one mean. Strips of about the
same mean share a *lane*, so one Huffman code fits all of it, and a lane of small counts has several
of them to the byte, since such a code spends at least a bit on each byte.
"""

from array import array
from collections.abc import Sequence
from itertools import accumulate, chain, compress, pairwise
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, convert

from lagscope.model.etimes import BUCKET_FLOORS_NS, EtimeTable
from lagscope.recording.frames import MAX_UNPACKED_BYTES, Damaged

_LARGE = 255  # stands for the next entry of `large`
_WIDTHS = (1, 2, 4, 8)
_LARGEST_SUM = 10**60  # sums pass 64 bits, and msgspec has no limits beyond that

_Natural = Annotated[int, Meta(ge=0)]


class _EtimeColumns(Struct):
    sum_ns: list[_Natural]
    sum_squares: list[_Natural]
    peak_ns: list[_Natural]
    bucket_steps: list[Annotated[int, Meta(ge=1)]]
    lanes: list[_Natural]
    large: list[Annotated[int, Meta(ge=_LARGE, le=0xFFFF_FFFF)]]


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
        lanes = convert(layout, list[tuple[Literal[1, 2, 4, 8], _Natural]])
        if sum(cells for _, cells in lanes) > MAX_UNPACKED_BYTES:
            raise Damaged(f"it holds more than the limit of {MAX_UNPACKED_BYTES:,} counts")
        self._lanes: list[memoryview] = []
        position = 0
        for bits, cells in lanes:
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


def write_etimes(tables: Sequence[EtimeTable], lanes: LaneWriter) -> dict[str, Any]:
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


def read_etimes(table: object, rows: int, lanes: LaneReader) -> list[EtimeTable]:
    stored = convert(table, _EtimeColumns)
    buckets = list(accumulate(stored.bucket_steps, initial=-1))[1:]
    matrix = b"".join([lanes.take(lane, rows) for lane in stored.lanes])
    if len(matrix) != rows * len(buckets) or matrix.count(_LARGE) != len(stored.large):
        raise Damaged("its counts do not fit their table")
    sums = (stored.sum_ns, stored.sum_squares, stored.peak_ns)
    largest = max(chain(*sums), default=0)
    if max(buckets, default=0) >= len(BUCKET_FLOORS_NS) or largest > _LARGEST_SUM:
        raise Damaged("it has an etime out of range")
    pending = iter(stored.large)
    tables = []
    for row, sum_ns, sum_squares, peak_ns in zip(range(rows), *sums, strict=True):
        cells = matrix[row::rows]
        counts = list(cells.replace(b"\0", b""))
        if _LARGE in cells:
            counts = [next(pending) if times == _LARGE else times for times in counts]
        used = array("H", compress(buckets, cells))
        tables.append(
            EtimeTable(used, array("I", counts), sum(counts), sum_ns, sum_squares, peak_ns)
        )
    return tables
