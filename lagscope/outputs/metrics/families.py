"""The metrics' names and meanings. What is unknown has no sample."""

from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import get_args

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from lagscope.model.outliers import CAUSES, Sign
from lagscope.outputs.metrics.totals import EDGES_MS, RECENT_S, ServerTotals

_Servers = Mapping[str, ServerTotals]
_Reading = Callable[[ServerTotals, float], float | None]

_BY_OPERATION = {
    "operations": ("Completed client operations.", attrgetter("ops")),
    "errors": ("Operations that failed, for any reason.", attrgetter("errors")),
    "server_errors": ("Errors that are the server's fault.", attrgetter("server_errors")),
}
_COUNTERS: Mapping[str, tuple[str, _Reading]] = {
    "jvm_stopped_seconds": (
        "Time for which the JVM held all its threads.",
        lambda totals, _: totals.stopped_s if totals.knows_stops else None,
    ),
    "stalled_seconds": (
        "Time for which a normally busy server answered nobody.",
        lambda totals, _: totals.stalled_s,
    ),
    "unknown_seconds": (
        "Time for which the access log could not be read, as when the link to its host was down.",
        lambda totals, _: totals.unknown_s,
    ),
    "late_operations": (
        "Operations that reached the log after their second was final. They are counted too.",
        lambda totals, _: totals.late_ops,
    ),
    "unread_lines": (
        "Log lines that could not be understood.",
        lambda totals, _: totals.unread_lines if totals.logs else None,
    ),
}
_GAUGES: Mapping[str, tuple[str, _Reading]] = {
    "recent_peak_etime_seconds": (
        f"The slowest operation read in the last {RECENT_S} s.",
        lambda totals, now: totals.etime_peak.highest(now),
    ),
    "recent_longest_stop_seconds": (
        f"The longest JVM stop read in the last {RECENT_S} s.",
        lambda totals, now: (totals.stop_peak.highest(now) or 0) if totals.knows_stops else None,
    ),
    "lag_seconds": (
        "How long ago the newest final second ended.",
        lambda totals, now: None if totals.settled_until is None else now - totals.settled_until,
    ),
    "waiting_logs": (
        "Logs that are missing, empty or unreadable just now.",
        lambda totals, _: sum(bool(log.waiting) for log in totals.logs) if totals.logs else None,
    ),
}


def families_of(servers: _Servers, now: float) -> list[Metric]:
    families = [_etimes(servers), *_by_operation(servers), *_outliers(servers)]
    for kind, table in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
        for name, (meaning, read) in table.items():
            family = kind(f"lagscope_{name}", meaning, labels=["server"])
            for server, totals in servers.items():
                if (value := read(totals, now)) is not None:
                    family.add_metric([server], value)
            families.append(family)
    return [family for family in families if family.samples]


def _etimes(servers: _Servers) -> Metric:
    family = HistogramMetricFamily(
        "lagscope_etime_seconds",
        "How long operations took, without persistent searches and WebSockets.",
        labels=["server", "operation"],
    )
    edges = [str(ms / 1000) for ms in EDGES_MS]
    for server, totals in servers.items():
        for operation, counted in totals.operations.items():
            if counted.timed:
                buckets = [*zip(edges, counted.up_to_edge, strict=True), ("+Inf", counted.timed)]
                family.add_metric([server, operation], buckets, counted.sum_ns / 1e9)
    return family


def _by_operation(servers: _Servers) -> Iterator[Metric]:
    for name, (meaning, read) in _BY_OPERATION.items():
        family = CounterMetricFamily(f"lagscope_{name}", meaning, labels=["server", "operation"])
        for server, totals in servers.items():
            for operation, counted in totals.operations.items():
                family.add_metric([server, operation], read(counted))
        yield family


def _outliers(servers: _Servers) -> list[Metric]:
    over = "Episodes of slowness that are over."
    by_cause = CounterMetricFamily("lagscope_outliers", over, labels=["server", "cause"])
    by_sign = CounterMetricFamily("lagscope_outliers_by_sign", over, labels=["server", "sign"])
    ongoing = GaugeMetricFamily(
        "lagscope_ongoing_outliers", "Episodes that have not ended yet.", labels=["server", "sign"]
    )
    for server, totals in servers.items():
        if totals.operations or totals.knows_stops or totals.outliers or totals.ongoing:
            for cause in CAUSES:  # from zero, or increase() would miss the first of each
                by_cause.add_metric([server, cause], totals.outliers[cause])
            for sign in get_args(Sign):
                by_sign.add_metric([server, sign], totals.signs[sign])
                ongoing.add_metric([server, sign], totals.ongoing[sign])
    return [by_cause, by_sign, ongoing]
