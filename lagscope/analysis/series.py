"""The named values that charts are drawn from, for one second.

Besides the figures themselves (`ops`, `peak_ms`, `cpu_pct`, ...):

    ops_min            throughput again, combined by its minimum when zooming out
    ops:KIND           throughput of one kind of operation
    heat:N             operations in the Nth band of HEAT_EDGES_MS; 0 is below the first edge
    peak:READING       a host reading in its worst 100 ms
    disk:NAME:READING  link:NAME:READING  core:N  csv:FILE.COLUMN  csv:FILE.COLUMN_min
"""

from lagscope.analysis.figures import Second
from lagscope.model.tallies import distribution_of

HEAT_EDGES_MS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
_HEAT_NAMES = tuple(f"heat:{band}" for band in range(len(HEAT_EDGES_MS) + 1))


def series_of(second: Second) -> dict[str, float]:
    values = dict(second.figures)
    if "ops" in values:
        values["ops_min"] = values["ops"]
    if second.tally:
        values.update((f"ops:{name}", kind.ops) for name, kind in second.tally.kinds.items())
        if (etimes := distribution_of((second.tally,))).timed:
            values.update(zip(_HEAT_NAMES, etimes.band_counts(HEAT_EDGES_MS), strict=True))
    if host := second.host:
        values.update((f"peak:{name}", value) for name, value in host.peaks.items())
        values.update((f"core:{number}", busy) for number, busy in enumerate(host.cores))
        for prefix, devices in (("disk", host.disks), ("link", host.links)):
            for device, readings in devices.items():
                values.update(
                    (f"{prefix}:{device}:{name}", each) for name, each in readings.items()
                )
    for column, value in second.series.items():
        values[f"csv:{column}"] = values[f"csv:{column}_min"] = value
    return values
