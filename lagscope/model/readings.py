"""The names that a host sample may hold, and the totals that follow from its devices.

Counts and bytes are per second. A name ending in `_ms` is time within one second, except
`await_ms`, which is per I/O, and the ages of waits.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from lagscope.model.observations import Readings


class Reading(NamedTuple):
    label: str
    unit: str


HOST_READINGS: Mapping[str, Reading] = {
    "cpu_pct": Reading("CPU", "%"),  # neither idle nor waiting for I/O
    "nice_pct": Reading("CPU, niced", "%"),
    "iowait_pct": Reading("I/O wait", "%"),
    "steal_pct": Reading("steal", "%"),
    "core_max_pct": Reading("busiest core", "%"),
    "runnable": Reading("run queue", ""),
    "blocked": Reading("blocked on I/O", ""),
    "context_switches": Reading("context switches", "/s"),
    "cpu_pressure_pct": Reading("CPU pressure", "%"),
    "io_pressure_pct": Reading("I/O pressure", "%"),
    "memory_pressure_pct": Reading("memory pressure", "%"),
    "memory_available_bytes": Reading("memory available", "B"),
    "major_faults": Reading("major faults", "/s"),
    "direct_reclaim_pages": Reading("direct reclaim", "/s"),
    "swap_in_pages": Reading("swap in", "/s"),
    "swap_out_pages": Reading("swap out", "/s"),
    "disk_util_pct": Reading("disk busy", "%"),
    "disk_await_ms": Reading("disk wait", "ms"),
    "disk_queue": Reading("disk queue", ""),
    "disk_iops": Reading("IOPS", "/s"),
    "disk_read_bytes": Reading("disk read", "B/s"),
    "disk_write_bytes": Reading("disk write", "B/s"),
    "disk_request_bytes": Reading("request size", "B"),
    "net_rx_bytes": Reading("net in", "B/s"),
    "net_tx_bytes": Reading("net out", "B/s"),
    "net_util_pct": Reading("busiest link", "%"),
    "net_drops": Reading("dropped packets", "/s"),
    "tcp_retransmits": Reading("TCP retransmits", "/s"),
    "listen_overflows": Reading("listen overflows", "/s"),
    "timer_late_ms": Reading("own timer late", "ms"),  # the longest oversleep, a witness of freezes
    "server_cpu_pct": Reading("server CPU", "%"),  # of one core, all its processes and threads
    "server_runq_ms": Reading("server waiting for CPU", "ms"),  # summed over its threads
    "server_stopped_ms": Reading("server stopped", "ms"),  # by a signal, a debugger or a freezer
    "server_blocked_ms": Reading("server blocked on I/O", "ms"),
    "server_major_faults": Reading("server major faults", "/s"),
    "server_throttled_ms": Reading("server throttled", "ms"),  # by its cgroup's CPU quota
    "server_memory_limit_hits": Reading("server at memory limit", "/s"),
    "zfs_arc_hit_pct": Reading("ZFS ARC hits", "%"),
    "zfs_l2arc_hit_pct": Reading("ZFS L2ARC hits", "%"),
    "zfs_zil_commits": Reading("ZFS intent-log commits", "/s"),
    "ksm_pages_shared": Reading("KSM pages shared", ""),
    "ksm_pages_sharing": Reading("KSM pages saved", ""),
    "ksmd_cpu_pct": Reading("ksmd CPU", "%"),
    # These come from the server's own cgroup, so a host with many cores does not dilute them.
    "server_cpu_pressure_pct": Reading("server CPU pressure", "%"),
    "server_io_pressure_pct": Reading("server I/O pressure", "%"),
    "server_memory_pressure_pct": Reading("server memory pressure", "%"),
    "server_cgroup_hidden": Reading("server's cgroup unseen", ""),  # 1: its limits are unknown
    "server_mount_blocked_ms": Reading("server blocked on a mount", "ms"),  # NFS, CIFS, FUSE
    # The readings below are the highest seen in the second. Ages leave out the usual long polls.
    "server_wait_ms": Reading("oldest wait", "ms"),  # of any request, read or not
    "server_unread_ms": Reading("oldest unread request", "ms"),  # accepted or not
    "server_unanswered_ms": Reading("oldest request at work", "ms"),  # read, and not answered
    "server_backend_wait_ms": Reading("oldest wait for a back end", "ms"),
    "server_unread": Reading("unread requests", ""),
    "server_unread_bytes": Reading("unread bytes", "B"),
    "server_unanswered": Reading("requests at work", ""),
    "server_accept_queue": Reading("accept queue", ""),
    "server_abandoned": Reading("requests whose client left", ""),
    "server_connections": Reading("client connections", ""),
    "server_lock_waiters": Reading("sessions waiting for a lock", ""),  # PostgreSQL
    "server_lossy_connections": Reading("connections that lost a packet", "/s"),
    "socket_looks": Reading("looks at the sockets", "/s"),  # a shorter wait can pass between two
}

# A back end on this host also has the `server_` readings, which then describe that back end.
BACKEND_READINGS: Mapping[str, Reading] = {
    "connections": Reading("connections", ""),
    "waiting": Reading("waiting for an answer", ""),
    "connecting": Reading("waiting to connect", ""),  # also counted in `waiting`
    "wait_ms": Reading("oldest wait", "ms"),
    "usual_ms": Reading("usual wait", "ms"),  # nearly all ordinary waits are shorter
}

DISK_READINGS: Mapping[str, Reading] = {
    "util_pct": Reading("busy", "%"),
    "await_ms": Reading("wait", "ms"),  # absent when no I/O completed
    "queue": Reading("queue", ""),
    "iops": Reading("IOPS", "/s"),
    "read_bytes": Reading("read", "B/s"),
    "write_bytes": Reading("write", "B/s"),
}

LINK_READINGS: Mapping[str, Reading] = {
    "rx_bytes": Reading("in", "B/s"),
    "tx_bytes": Reading("out", "B/s"),
    "util_pct": Reading("busy", "%"),  # absent when the link's speed is unknown
    "drops": Reading("dropped", "/s"),
}


def busiest_disk(disks: Mapping[str, Readings]) -> str | None:
    def load(name: str) -> tuple[float, float]:
        return disks[name].get("util_pct", 0), disks[name].get("iops", 0)

    return max(disks, key=load, default=None)


def disk_totals(disks: Mapping[str, Readings], physical: Collection[str]) -> dict[str, float]:
    """The `disk_` readings. Only `physical` devices are summed, so each I/O counts once."""
    totals = _sums("disk", ("iops", "read_bytes", "write_bytes"), disks, physical)
    if (busiest := busiest_disk(disks)) is not None:
        for name in ("util_pct", "await_ms", "queue"):
            if name in disks[busiest]:
                totals[f"disk_{name}"] = disks[busiest][name]
    if totals.get("disk_iops") and {"disk_read_bytes", "disk_write_bytes"} <= totals.keys():
        moved = totals["disk_read_bytes"] + totals["disk_write_bytes"]
        totals["disk_request_bytes"] = moved / totals["disk_iops"]
    return totals


def link_totals(links: Mapping[str, Readings], counted: Collection[str]) -> dict[str, float]:
    """The `net_` readings, over the `counted` interfaces."""
    totals = _sums("net", ("rx_bytes", "tx_bytes", "drops"), links, counted)
    if shares := _values("util_pct", links, counted):
        totals["net_util_pct"] = max(shares)
    return totals


def _sums(
    prefix: str, names: Collection[str], devices: Mapping[str, Readings], counted: Collection[str]
) -> dict[str, float]:
    return {
        f"{prefix}_{name}": sum(values)
        for name in names
        if (values := _values(name, devices, counted))
    }


def _values(name: str, devices: Mapping[str, Readings], counted: Collection[str]) -> list[float]:
    return [
        values[name] for device, values in devices.items() if device in counted and name in values
    ]
