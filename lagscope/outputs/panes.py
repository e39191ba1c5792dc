"""The panes that the screen and the report can draw, and which of them a server has."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lagscope.model.observations import Note, SourceKind
from lagscope.model.readings import DISK_READINGS, HOST_READINGS, LINK_READINGS


class Aside(NamedTuple):
    """One more value at the cursor, shown where the pane is tall enough."""

    label: str
    series: str
    unit: str


class Pane(NamedTuple):
    name: str
    series: tuple[str, ...]  # the highest of these is drawn
    unit: str
    subject: str  # decides its colour: `traffic`, `other`, or the name of a cause
    source: SourceKind
    caption: str = ""
    log: bool = False
    least_top: float = 1  # keeps noise from filling the pane
    witness: str = ""  # where this series is known, a missing value means nothing to measure
    asides: tuple[Aside, ...] = ()
    weight: float = 1


# The lowest top of the scale for each unit, so that noise does not fill a pane.
_LEAST_TOPS = {"%": 100, "ms": 10, "B/s": 100_000, "B": 4000, "/s": 10}


def _pane(name: str, series: str, unit: str, subject: str, source: SourceKind = "host") -> Pane:
    return Pane(name, (series,), unit, subject, source, least_top=_LEAST_TOPS.get(unit, 1))


def _etime(name: str, series: str) -> Pane:
    pane = _pane(name, series, "ms", "request", "access")
    return pane._replace(log=True, witness="ops")


THROUGHPUT = _pane("throughput", "ops_min", "/s", "traffic", "access")._replace(
    caption="lowest second", asides=(Aside("mean", "ops", "/s"),), weight=1.3
)
PEAK = _etime("peak etime", "peak_ms")._replace(
    asides=(Aside("p99", "p99_ms", "ms"), Aside("p50", "p50_ms", "ms")), weight=1.9
)
STALLS = _pane("stalls", "stall_ms", "ms", "stall", "access")._replace(
    caption="no answers", least_top=1000, witness="ops", weight=0.8
)
GC = _pane("GC", "gc_pct", "%", "gc", "gc")._replace(
    caption="JVM stopped", asides=(Aside("stop", "gc_max_ms", "ms"),)
)
CPU = _pane("CPU", "cpu_pct", "%", "cpu")._replace(
    caption="all cores",
    asides=(Aside("iowait", "iowait_pct", "%"), Aside("steal", "steal_pct", "%")),
)
DISK = _pane("disk busy", "disk_util_pct", "%", "disk")._replace(
    caption="busiest disk",
    asides=(Aside("wait", "disk_await_ms", "ms"), Aside("write", "disk_write_bytes", "B/s")),
)
NETWORK = _pane("network", "net_rx_bytes", "B/s", "network")._replace(
    series=("net_rx_bytes", "net_tx_bytes"),
    caption="max in/out",
    asides=(Aside("in", "net_rx_bytes", "B/s"), Aside("out", "net_tx_bytes", "B/s")),
    weight=0.8,
)
P99, P50 = _etime("p99", "p99_ms"), _etime("p50", "p50_ms")
ERRORS = _pane("all errors", "errors", "/s", "stall", "access")._replace(
    asides=(Aside("server's", "server_errors", "/s"),)
)
SERVER_ERRORS = _pane("errors", "server_errors", "/s", "stall", "access")._replace(
    caption="the server's", weight=0.8
)
WAITS = _pane("oldest wait", "server_wait_ms", "ms", "stall")._replace(
    series=("server_wait_ms", "server_unread_ms"),
    caption="unanswered",
    least_top=1000,
    asides=(
        Aside("unread", "server_unread_ms", "ms"),
        Aside("back end", "server_backend_wait_ms", "ms"),
    ),
)
DEFAULT_PANES = (THROUGHPUT, SERVER_ERRORS, PEAK, WAITS, STALLS, GC, CPU, DISK, NETWORK)

_IN_PROGRESS = _pane("in progress", "ops_in_progress", "", "request", "access")._replace(
    caption="operations", witness="ops"
)
_PER_CPU = _pane("ops/CPU-s", "ops_per_cpu_s", "", "traffic", "access")._replace(witness="ops")
_ALLOCATION = _pane("alloc stall", "allocation_stall_ms", "ms", "gc", "gc")
_SHORT_NAMES = {
    "context_switches": "ctx switch",
    "blocked": "in I/O wait",
    "memory_pressure_pct": "mem pressure",
    "memory_available_bytes": "mem free",
    "direct_reclaim_pages": "reclaim",
    "net_drops": "net drops",
    "tcp_retransmits": "retransmits",
    "listen_overflows": "backlog full",
    "timer_late_ms": "timer late",
    "server_runq_ms": "server runq",
    "server_stopped_ms": "suspended",
    "server_blocked_ms": "server I/O",
    "server_major_faults": "server fault",
    "server_throttled_ms": "throttled",
    "server_memory_limit_hits": "memory limit",
    "server_cpu_pressure_pct": "own CPU PSI",
    "server_io_pressure_pct": "own I/O PSI",
    "server_memory_pressure_pct": "own mem PSI",
    "server_cgroup_hidden": "no cgroup",
    "server_mount_blocked_ms": "mount wait",
    "server_unread_ms": "unread age",
    "server_unanswered_ms": "at work age",
    "server_backend_wait_ms": "back end age",
    "server_unread": "unread",
    "server_unanswered": "at work",
    "server_abandoned": "clients left",
    "server_connections": "connections",
    "server_lock_waiters": "lock waiters",
    "socket_looks": "socket looks",
    "zfs_arc_hit_pct": "ARC hits",
    "zfs_l2arc_hit_pct": "L2ARC hits",
    "zfs_zil_commits": "ZIL commits",
    "ksm_pages_shared": "KSM shared",
    "ksm_pages_sharing": "KSM saved",
}
_SUBJECTS = (
    (re.compile("backend|connections|socket"), "network"),
    (re.compile("server_wait|unread|unanswered|accept|abandoned|_lock"), "stall"),
    (re.compile("disk|io|blocked|zfs"), "disk"),
    (re.compile("mem|fault|swap|reclaim|ksm"), "memory"),
    (re.compile("net|tcp|listen"), "network"),
)


def _host_pane(series: str) -> Pane:
    label, unit = HOST_READINGS[series]
    subject = next((subject for words, subject in _SUBJECTS if words.search(series)), "cpu")
    witness = "disk_iops" if series in ("disk_await_ms", "disk_request_bytes") else ""
    pane = _pane(_SHORT_NAMES.get(series, label), series, unit, subject)
    return pane._replace(witness=witness, log=series == "disk_await_ms")


_HOST_PANES = {series: _host_pane(series) for series in HOST_READINGS}
DISK_WAIT = _HOST_PANES["disk_await_ms"]
_SPARE_PANES = (
    _HOST_PANES["cpu_pressure_pct"],
    DISK_WAIT,
    _HOST_PANES["io_pressure_pct"],
    _HOST_PANES["memory_pressure_pct"],
    _PER_CPU,
    _HOST_PANES["context_switches"],
    _HOST_PANES["disk_request_bytes"],
)


def _present(panes: Iterable[Pane], series: Sequence[str]) -> list[Pane]:
    known = set(series)
    return [pane for pane in panes if known.intersection(pane.series)]


def special_panes(series: Sequence[str], marks: Iterable[Note]) -> list[Pane]:
    """What only this host or this run has, and so deserves a place on the main page."""
    told = {
        word for mark in marks if mark.kind == "device" for word in re.split("[ ,:/]", mark.text)
    }
    attached = [_disk_pane(name, "util_pct") for name in _devices("disk", series) if name in told]
    features = (pane for name, pane in _HOST_PANES.items() if name.startswith(("zfs", "ksm")))
    return [*_present(attached, series), *_csv_panes(series), *_present(features, series)]


def spare_panes(series: Sequence[str]) -> list[Pane]:
    """What the main page adds as the terminal grows, the most useful first."""
    return _present(_SPARE_PANES, series)


def host_panes(series: Sequence[str]) -> list[Pane]:
    return _present((_IN_PROGRESS, _PER_CPU, *_HOST_PANES.values(), _ALLOCATION), series) or [CPU]


def disk_panes(series: Sequence[str]) -> list[Pane]:
    panes = (_disk_pane(name, each) for name in _devices("disk", series) for each in DISK_READINGS)
    return _present(panes, series) or [DISK]


def link_panes(series: Sequence[str]) -> list[Pane]:
    panes = [
        _pane(f"{name} {label}", f"link:{name}:{reading}", unit, "network")
        for name in _devices("link", series)
        for reading, (label, unit) in LINK_READINGS.items()
    ]
    tcp = (_HOST_PANES["tcp_retransmits"], _HOST_PANES["listen_overflows"])
    return _present((*panes, *tcp), series) or [NETWORK]


def core_panes(series: Sequence[str]) -> list[Pane]:
    cores = (name for name in series if name.startswith("core:"))
    return [CPU, *(_pane(name.replace(":", " "), name, "%", "cpu") for name in cores)]


def _disk_pane(name: str, reading: str) -> Pane:
    label, unit = DISK_READINGS[reading]
    pane = _pane(f"{name} {label}", f"disk:{name}:{reading}", unit, "disk")
    return pane._replace(witness=f"disk:{name}:iops", log=reading == "await_ms")


def _devices(prefix: str, series: Sequence[str]) -> list[str]:
    names = (each.partition(":")[2] for each in series if each.startswith(f"{prefix}:"))
    return list(dict.fromkeys(name.rpartition(":")[0] for name in names))


def _csv_panes(series: Sequence[str]) -> list[Pane]:
    known = set(series)
    names = [name for name in series if name.startswith("csv:") and f"{name}_min" in known]
    columns = [name.partition(".")[2] for name in names]
    return [
        _csv_pane(name, column if columns.count(column) == 1 else name.removeprefix("csv:"))
        for name, column in zip(names, columns, strict=True)
    ]


def _csv_pane(series: str, name: str) -> Pane:
    """A column does not say whether its peaks or its dips matter, so the dip is given too."""
    file = series.removeprefix("csv:").partition(".")[0]
    if name.endswith(("_ms", "(ms)", " ms")):
        pane = _pane(name, series, "ms", "request", "series")
        return pane._replace(caption=file, log=True, weight=0.8)
    return _pane(name, series, "", "other", "series")._replace(
        caption=file, least_top=0.01, weight=0.8, asides=(Aside("lowest", f"{series}_min", ""),)
    )
