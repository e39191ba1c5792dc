"""The named values that charts are drawn from.

Besides the figures themselves (`ops`, `peak_ms`, `cpu_pct`, ...):

    ops_min            throughput again, combined by its minimum when zooming out
    ops:KIND           throughput of one kind of operation
    heat:N             operations in the Nth band of HEAT_EDGES_MS; 0 is below the first edge
    peak:READING       a host reading in its worst 100 ms
    disk:NAME:READING  link:NAME:READING  core:N  csv:FILE.COLUMN  csv:FILE.COLUMN_min
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from lagscope.analysis.figures import Figures, Seconds, rows_of
from lagscope.model.etimes import BUCKET_FLOORS_NS, NS_PER_MS, bucket_of
from lagscope.model.observations import HostSample

HEAT_EDGES_MS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
_HEAT_NAMES = tuple(f"heat:{band}" for band in range(len(HEAT_EDGES_MS) + 1))
_EDGE_BUCKETS = [bucket_of(round(ms * NS_PER_MS)) for ms in HEAT_EDGES_MS]
_HEAT_OF_BUCKET = [
    _HEAT_NAMES[bisect_right(_EDGE_BUCKETS, bucket)] for bucket in range(len(BUCKET_FLOORS_NS))
]
_NO_HEAT = dict.fromkeys(_HEAT_NAMES, 0)


def series_of(seconds: Seconds) -> Iterator[tuple[range, Figures]]:
    """Each stretch as if it were blank, and then each row, which replaces its second."""
    for span, zeros in seconds.stretches:
        yield span, _with_lowest(dict.fromkeys(zeros, 0))
    count, detail = len(seconds.epochs), _kinds_and_heat(seconds)
    rows = zip(rows_of(seconds.columns, count), rows_of(seconds.series, count), strict=True)
    for epoch, (values, series) in zip(seconds.epochs, rows, strict=True):
        if "peak_ms" in values:
            values.update(_NO_HEAT)
        values.update(detail.get(epoch, ()))
        if host := seconds.timeline.host.get(epoch):
            values.update(_devices(host))
        for column, value in series.items():
            values[f"csv:{column}"] = values[f"csv:{column}_min"] = value
        yield range(epoch, epoch + 1), _with_lowest(values)


def _with_lowest(values: Figures) -> Figures:
    if "ops" in values:
        values["ops_min"] = values["ops"]
    return values


def _kinds_and_heat(seconds: Seconds) -> dict[int, dict[str, int]]:
    found: dict[int, dict[str, int]] = defaultdict(dict)
    span = seconds.span
    for block in seconds.timeline.blocks_between(span.start, span.stop):
        cells, cells_from = block.cells, block.seconds.cells_from
        kinds = {each: f"ops:{block.names[each]}" for each in set(cells.kind)}
        for at in block.places(span.start, span.stop):
            counts, low, high = found[block.seconds.epoch[at]], cells_from[at], cells_from[at + 1]
            for kind, ops in zip(cells.kind[low:high], cells.ops[low:high], strict=True):
                counts[kinds[kind]] = counts.get(kinds[kind], 0) + ops
            timed = slice(cells.buckets_from[low], cells.buckets_from[high])
            for bucket, ops in zip(block.buckets[timed], block.counts[timed], strict=True):
                counts[_HEAT_OF_BUCKET[bucket]] = counts.get(_HEAT_OF_BUCKET[bucket], 0) + ops
    return found


def _devices(host: HostSample) -> Iterable[tuple[str, float]]:
    yield from ((f"peak:{name}", value) for name, value in host.peaks.items())
    yield from ((f"core:{number}", busy) for number, busy in enumerate(host.cores))
    for prefix, devices in (("disk", host.disks), ("link", host.links)):
        for device, readings in devices.items():
            yield from ((f"{prefix}:{device}:{name}", each) for name, each in readings.items())
