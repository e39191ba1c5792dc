"""Linux's counters: the few that are read every 100 ms, and those that psutil does not give."""

import os
from collections.abc import Iterable
from pathlib import Path

from lagscope.sources.host.counters import Counters, CpuTimes, DiskCounts, LinkCounts
from lagscope.sources.host.files import HeldFile, numbers_after, read_bytes, read_number

TICKS_PER_S = os.sysconf("SC_CLK_TCK")
_SECTOR_BYTES = 512  # in these files, whatever the device's own
_SCHEDULER = (b"ctxt", b"procs_running", b"procs_blocked")
_PAGING = {
    b"pgmajfault": "major_faults",
    b"pgscan_direct": "direct_reclaim_pages",
    b"pswpin": "swap_in_pages",
    b"pswpout": "swap_out_pages",
}
_ARC = {
    b"hits": "arc_hits",
    b"misses": "arc_misses",
    b"l2_hits": "l2arc_hits",
    b"l2_misses": "l2arc_misses",
}
_INTENT_LOG = {b"zil_commit_count": "zfs_zil_commits"}
_TCP = (
    ("snmp", b"Tcp:", b"RetransSegs", "tcp_retransmits"),
    ("netstat", b"TcpExt:", b"ListenOverflows", "listen_overflows"),
)


class KernelCounters:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._stat = HeldFile(root / "proc/stat")
        self._pressure = {
            f"{resource}_pressure_pct": HeldFile(path)
            for resource in ("cpu", "io", "memory")
            if read_bytes(path := root / "proc/pressure" / resource)
        }
        self._tables = [
            (HeldFile(root / "proc/vmstat"), _PAGING),
            (HeldFile(root / "proc/spl/kstat/zfs/arcstats"), _ARC),
            (HeldFile(root / "proc/spl/kstat/zfs/zil"), _INTENT_LOG),
        ]
        self._net = str(root / "proc/net")
        self._ksm = str(root / "sys/kernel/mm/ksm")
        self._disks: dict[str, HeldFile] = {}
        self._links: dict[str, tuple[HeldFile, HeldFile]] = {}

    def follow(self, disks: Iterable[str], links: Iterable[str]) -> None:
        """Choose the devices that `quick` reads."""
        self._disks = {
            name: self._disks.get(name) or HeldFile(self._root / "sys/block" / name / "stat")
            for name in disks
        }
        self._links = {name: self._links.get(name) or self._link_files(name) for name in links}

    def quick(self, time: float) -> Counters:
        stat = self._stat.read()
        scheduler = numbers_after(stat[stat.rfind(b"\nctxt ") :], _SCHEDULER)
        totals: dict[str, float] = {}
        levels: dict[str, float] = {}
        if len(scheduler) == len(_SCHEDULER):
            totals["context_switches"] = scheduler[b"ctxt"]
            levels["runnable"] = max(scheduler[b"procs_running"] - 1, 0)  # less the reader itself
            levels["blocked"] = scheduler[b"procs_blocked"]
        for name, file in self._pressure.items():
            if (stalled_us := file.read().partition(b"\n")[0].rpartition(b"=")[2]).isdigit():
                totals[name] = int(stalled_us) / 10_000
        disks = {
            name: counts for name, file in self._disks.items() if (counts := _disk(file.read()))
        }
        links = {}
        for name, (received, sent) in self._links.items():
            if (rx_bytes := received.read()) and (tx_bytes := sent.read()):
                links[name] = LinkCounts(int(rx_bytes), int(tx_bytes))
        return Counters(time, _cpu_times(stat), (), disks, links, totals, levels)

    def completed(self, portable: Counters, quick: Counters) -> Counters:
        """psutil's counters with all that it lacks."""
        totals = {**quick.totals, **tcp_totals(self._net)}
        for file, names in self._tables:
            if content := file.read():
                for label, value in numbers_after(content, names).items():
                    totals[names[label]] = value
        levels = dict(portable.levels)
        if self.merges_pages:
            for name in ("pages_shared", "pages_sharing"):
                if (pages := read_number(f"{self._ksm}/{name}")) is not None:
                    levels[f"ksm_{name}"] = pages
        disks = dict(portable.disks)
        for name in disks.keys() & quick.disks.keys():
            disks[name] = disks[name]._replace(queue_ms=quick.disks[name].queue_ms)
        return portable._replace(disks=disks, totals=totals, levels=levels)

    @property
    def merges_pages(self) -> bool:
        """Whether KSM is on, or has left pages shared."""
        return read_number(f"{self._ksm}/run") == 1 or bool(
            read_number(f"{self._ksm}/pages_shared")
        )

    def _link_files(self, name: str) -> tuple[HeldFile, HeldFile]:
        statistics = self._root / "sys/class/net" / name / "statistics"
        return HeldFile(statistics / "rx_bytes"), HeldFile(statistics / "tx_bytes")


def tcp_totals(net: str) -> dict[str, float]:
    """Of one network namespace, given its `net` directory."""
    totals: dict[str, float] = {}
    for file, table, column, name in _TCP:
        lines = read_bytes(f"{net}/{file}").splitlines()
        rows = [line.split() for line in lines if line.startswith(table)]
        if len(rows) == 2 and len(rows[0]) == len(rows[1]) and column in rows[0]:
            totals[name] = int(rows[1][rows[0].index(column)])
    return totals


def _cpu_times(stat: bytes) -> CpuTimes | None:
    fields = stat[: stat.find(b"\n")].split()
    if len(fields) < 9:
        return None
    ticks = list(map(int, fields[1:9]))
    return CpuTimes(sum(ticks), ticks[3] + ticks[4], ticks[1], ticks[4], ticks[7])


def _disk(stat: bytes) -> DiskCounts | None:
    fields = stat.split()
    if len(fields) < 11:
        return None
    reads, _, read, read_ms, writes, _, written, write_ms, _, busy, queue = map(int, fields[:11])
    moved = read * _SECTOR_BYTES, written * _SECTOR_BYTES
    return DiskCounts(reads + writes, *moved, read_ms + write_ms, busy, queue)
