"""The named values that charts are drawn from.

Besides the figures themselves (`ops`, `peak_ms`, `cpu_pct`, ...):

    ops_min            throughput again, combined by its minimum when zooming out
    ops:KIND           throughput of one kind of operation
    heat:N             operations in the Nth band of HEAT_EDGES_MS; 0 is below the first edge
    peak:READING       a host reading in its worst 100 ms
    disk:NAME:READING  link:NAME:READING  core:N  csv:FILE.COLUMN  csv:FILE.COLUMN_min
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import nan

from lagscope.analysis.figures import Columns, Seconds
from lagscope.model.etimes import NS_PER_MS, bucket_of
from lagscope.model.history import History
from lagscope.model.metrics import combination_for
from lagscope.model.observations import HostSample
from lagscope.model.timeline import filled_seconds
from lagscope.parsers.access.totals import as_array, breakdown, combined

HEAT_EDGES_MS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
_EDGE_BUCKETS = [bucket_of(round(ms * NS_PER_MS)) for ms in HEAT_EDGES_MS]


def chart(seconds: Seconds, history: History, breakdowns: bool = True) -> None:
    """Sets or replaces these seconds in the history."""
    zeros: dict[str, list[range]] = defaultdict(list)
    for span, names in seconds.stretches:
        for name in (*names, *(["ops_min"] if "ops" in names else ())):
            zeros[name].append(span)
    tables = list(_tables(seconds))
    if breakdowns:
        tables.append(_breakdowns(seconds))
    series = {
        name: (epochs, as_array(values))
        for times, columns in tables
        for epochs in [array("q", times)]
        for name, values in columns.items()
    }
    for cells in history.cells_to_put(seconds.span):
        edges, found = array("q", [*cells, cells[-1] + cells.step]), {}
        for name, (epochs, values) in series.items():
            each, known = combined(epochs, values, edges, zeros[name], combination_for(name), "f")
            if any(known):
                found[name] = each
        history.put(cells, found)


def _tables(seconds: Seconds) -> Iterator[tuple[Sequence[int], Columns]]:
    """Series, with the seconds that they have values for."""
    timeline, columns, end = seconds.timeline, seconds.columns, seconds.span.stop
    yield seconds.epochs, {**columns, **({"ops_min": columns["ops"]} if "ops" in columns else {})}
    sampled = filled_seconds(timeline.host, seconds.span.start, end)
    yield sampled, _device_columns([timeline.host[epoch] for epoch in sampled])
    from_csv = seconds.series.items()
    yield seconds.epochs, {f"csv:{n}{low}": each for n, each in from_csv for low in ("", "_min")}


def _breakdowns(seconds: Seconds) -> tuple[Sequence[int], Columns]:
    timeline, end = seconds.timeline, seconds.span.stop
    start = max(seconds.span.start, timeline.kept_from)
    kinds, bands = breakdown(timeline.blocks_between(start, end), start, end, _EDGE_BUCKETS)
    heat = {f"heat:{band}": ops for band, ops in enumerate(bands)}
    is_all_logged = len(bands[0]) == len(seconds.epochs)
    logged = seconds.epochs if is_all_logged else filled_seconds(timeline.ops, start, end)
    return logged, heat | {f"ops:{kind}": ops for kind, ops in kinds.items()}


def _device_columns(samples: Sequence[HostSample]) -> Mapping[str, list[float]]:
    columns: dict[str, list[float]] = defaultdict(lambda: [nan] * len(samples))
    for row, sample in enumerate(samples):
        for name, value in _devices(sample):
            columns[name][row] = value
    return columns


def _devices(host: HostSample) -> Iterable[tuple[str, float]]:
    yield from ((f"peak:{name}", value) for name, value in host.peaks.items())
    yield from ((f"core:{number}", busy) for number, busy in enumerate(host.cores))
    for prefix, devices in (("disk", host.disks), ("link", host.links)):
        for device, readings in devices.items():
            yield from ((f"{prefix}:{device}:{name}", each) for name, each in readings.items())
