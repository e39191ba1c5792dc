"""Which signals this host offers to this user, and the least that would add each missing one."""

from pathlib import Path
from typing import NamedTuple

from lagscope.sources.host.files import read_bytes
from lagscope.sources.host.kernel import tcp_totals
from lagscope.sources.host.server import Server
from lagscope.sources.host.visibility import hides_processes, sees_other_users

PRIVILEGE = "run as root, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"
CONTAINER_COUNTERS = (
    "In a container: network and processes are its own, but CPU, disks and pressure are those of "
    "the whole host. Run lagscope on the host to see the other processes."
)


class Signal(NamedTuple):
    name: str
    missing: str = ""  # why, and the remedy; empty when it is there

    @property
    def advice(self) -> str:
        return f"No {self.name}: {self.missing}."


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
    counts_io = (proc / "self/io").exists()
    checks = (
        ("CPU, steal, run queue", True, ""),
        ("disk counters", read_bytes(proc / "diskstats"), hidden.format("diskstats")),
        ("network counters", read_bytes(proc / "net/dev"), hidden.format("net/dev")),
        ("TCP retransmits", tcp_totals(proc / "net"), hidden.format("net/snmp")),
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
            sees_other_users(root) and counts_io,
            PRIVILEGE if counts_io else "this kernel does not count it",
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
