"""Every figure that a second can have: its label, its unit, and how seconds combine in a chart.

The host's are listed in `readings.py`. The tuples below are the public columns, in their order.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Literal

from lagscope.model.readings import HOST_READINGS, Reading

_ETIMES = {
    "avg_ms": Reading("Average etime", "ms"),
    "stddev_ms": Reading("Deviation", "ms"),
    "p50_ms": Reading("p50", "ms"),
    "p99_ms": Reading("p99", "ms"),
    "peak_ms": Reading("Peak etime", "ms"),
}
_FROM_LOGS = {
    "ops": Reading("Throughput", "ops/s"),
    "errors": Reading("Errors", "/s"),
    "server_errors": Reading("Server errors", "/s"),
    **_ETIMES,
    "stall_ms": Reading("No answers", "ms"),
    "gc_pct": Reading("GC", "%"),
    "gc_max_ms": Reading("Longest stop", "ms"),
}
METRICS: Mapping[str, Reading] = {**_FROM_LOGS, **HOST_READINGS}

ETIME_FIELDS = tuple(_ETIMES)
LOG_FIELDS = tuple(_FROM_LOGS)
HOST_FIELDS = (
    "cpu_pct",
    "iowait_pct",
    "steal_pct",
    "disk_util_pct",
    "disk_await_ms",
    "disk_iops",
    "disk_read_bytes",
    "disk_write_bytes",
    "net_rx_bytes",
    "net_tx_bytes",
)
LATE_FIELDS = ("late", "late_peak_ms", "late_gc_ms")
TUNING_FIELDS = (
    "ops_in_progress",
    "ops_per_cpu_s",
    "context_switches",
    "disk_request_bytes",
    "allocation_stall_ms",
)
# These appear only where the host has them.
OPTIONAL_FIELDS = tuple(name for name in HOST_READINGS if name.startswith(("zfs_", "ksm")))


Combination = Literal["mean", "max", "min"]


@lru_cache(maxsize=4096)
def combination_for(series: str) -> Combination:
    """How seconds are combined in a chart: by the worst one, or for rates by the mean."""
    if series.endswith(("_min", "_hit_pct", "_available_bytes")):
        return "min"
    is_rate = series in ("ops", "ops_per_cpu_s") or series.startswith(("heat:", "ops:"))
    return "mean" if is_rate else "max"


def combiner_for(series: str) -> Callable[[list[float]], float]:
    return _COMBINERS[combination_for(series)]


_COMBINERS: Mapping[Combination, Callable[[list[float]], float]] = {
    "mean": lambda values: sum(values) / len(values),
    "max": max,
    "min": min,
}
