"""Which signals this host offers to this user, and the least that would add each missing one."""

import os
from pathlib import Path
from typing import NamedTuple

from lagscope.sources.host.files import read_bytes, read_link, read_text
from lagscope.sources.host.kernel import tcp_totals
from lagscope.sources.host.mounts import read_mounts
from lagscope.sources.host.server import Server

PRIVILEGE = "run as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
CONTAINER_COUNTERS = (
    "In a container: network and processes are its own, but CPU, disks and pressure are those of "
    "the whole host. Run lagscope on the host to see the other processes."
)
_FIRST_PID_NAMESPACE = "pid:[4026531836]"
_SEES_OTHERS = 1 << 19 | 1 << 2  # CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH


class Signal(NamedTuple):
    name: str
    missing: str = ""  # why, and the remedy; empty when it is there

    @property
    def advice(self) -> str:
        return f"No {self.name}: {self.missing}."


def in_container(root: Path) -> bool:
    if namespace := read_link(root / "proc/self/ns/pid"):
        return namespace != _FIRST_PID_NAMESPACE
    return any(os.access(root / mark, os.F_OK) for mark in (".dockerenv", "run/.containerenv"))


def sees_other_users(root: Path) -> bool:
    """Whether their open files and I/O counters may be read."""
    held = read_text(root / "proc/self/status").partition("CapEff:")[2].split()
    return int(held[0], 16) & _SEES_OTHERS == _SEES_OTHERS if held else os.geteuid() == 0


def hides_processes(root: Path) -> bool:
    """Whether other users' processes are not even listed."""
    return not sees_other_users(root) and any(
        option.startswith("hidepid=") and option not in ("hidepid=0", "hidepid=off")
        for mount in read_mounts(root / "proc/self/mountinfo")
        if mount.point == "/proc"
        for option in mount.options
    )


def host_signals(root: Path) -> list[Signal]:
    proc = root / "proc"
    if not read_bytes(proc / "stat"):
        linux_only = "only Linux has the counters, in /proc"
        return [
            Signal("CPU, memory, disk and network, each second"),
            Signal("peaks of 100 ms, pressure, run queue, paging or TCP counters", linux_only),
            Signal("disk I/O, run-queue delay or throttling by process", linux_only),
        ]
    hidden = "this system does not show /proc/{}; run lagscope on the host itself"
    process_io = PRIVILEGE if read_bytes(proc / "self/io") else "this kernel does not count it"
    checks = (
        ("CPU, steal, run queue", True, ""),
        ("disk counters", read_bytes(proc / "diskstats"), hidden.format("diskstats")),
        ("network counters", read_bytes(proc / "net/dev"), hidden.format("net/dev")),
        ("TCP retransmits", tcp_totals(f"{proc}/net"), hidden.format("net/snmp")),
        ("reclaim and swap", read_bytes(proc / "vmstat"), hidden.format("vmstat")),
        (
            "pressure stall information (PSI)",
            read_bytes(proc / "pressure/cpu"),
            "it needs Linux 4.20 or newer, and on some systems psi=1 on the kernel's command line",
        ),
        (
            "CPU use of other users' processes",
            not hides_processes(root),
            "/proc is mounted with hidepid; join the group in its gid= option, or run as root",
        ),
        (
            "disk I/O of other users' processes",
            sees_other_users(root) and read_bytes(proc / "self/io"),
            process_io,
        ),
    )
    return [Signal(name, "" if present else why) for name, present, why in checks]


def server_signals(server: Server, root: Path) -> list[Signal]:
    if not server.leader or not server.meter:
        return [Signal("readings of the server's process", server.why_unknown)]
    signals = [Signal("server's CPU and stopped time")]
    if groups := server.meter.groups:
        counted = read_bytes(root / f"proc/{server.leader.pid}/schedstat").strip(b"0 \n")
        uncounted = "this kernel does not count it; try sysctl kernel.sched_schedstats=1"
        unmounted = "its cgroup is not under /sys/fs/cgroup here; run lagscope on the host itself"
        signals += [
            Signal("run-queue delay of the server", "" if counted else uncounted),
            Signal("cgroup throttling of the server", "" if groups.visible else unmounted),
        ]
    return signals
