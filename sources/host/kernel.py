"""The kernel's counters: from /proc and /sys on Linux, and from psutil elsewhere."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import psutil

from lagscope.model.observations import Readings
from lagscope.sources.host.counters import Counters
from lagscope.sources.host.files import HeldFile, numbers_after, read_bytes, read_number

SECTOR_BYTES = 512  # in /proc and /sys, whatever the device's own
_SCHEDULER = (b"ctxt", b"procs_running", b"procs_blocked")
_NVME_PATH = re.compile(r"(?<=\d)c\d+(?=n\d+$)")
_TABLES = {
    "vmstat": {
        b"pgmajfault": "major_faults",
        # Before Linux 4.8 there is one for each zone of memory.
        **{
            b"pgscan_direct" + zone: "direct_reclaim_pages"
            for zone in (b"", b"_dma", b"_dma32", b"_normal", b"_high", b"_movable")
        },
        b"pswpin": "swap_in_pages",
        b"pswpout": "swap_out_pages",
    },
    "spl/kstat/zfs/arcstats": {
        b"hits": "arc_hits",
        b"misses": "arc_misses",
        b"l2_hits": "l2arc_hits",
        b"l2_misses": "l2arc_misses",
    },
    "spl/kstat/zfs/zil": {b"zil_commit_count": "zfs_zil_commits"},
}
_TCP = (
    ("snmp", b"Tcp:", b"RetransSegs", "tcp_retransmits"),
    ("netstat", b"TcpExt:", b"ListenOverflows", "listen_overflows"),
)


class LinuxCounters:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._stat = HeldFile(root / "proc/stat")
        self._pressure = {
            f"{resource}_pressure_pct": HeldFile(path)
            for resource in ("cpu", "io", "memory")
            if read_bytes(path := root / "proc/pressure" / resource)
        }
        self._tables = [(HeldFile(root / "proc" / file), names) for file, names in _TABLES.items()]
        self._disks: dict[str, HeldFile] = {}
        self._paths: dict[str, list[str]] = {}  # of multipath disks that count nothing themselves
        self._links: dict[str, dict[str, HeldFile]] = {}

    def follow(self, disks: Iterable[str], links: Iterable[str]) -> None:
        """Choose the devices that `quick` reads."""
        self._disks = {
            name: self._disks.get(name) or HeldFile(self._root / "sys/block" / name / "stat")
            for disk in disks
            for name in self._paths.get(disk, [disk])
        }
        self._links = {name: self._links.get(name) or self._link_files(name) for name in links}

    def quick(self, time: float) -> Counters:
        """The few that are read every 100 ms."""
        stat = self._stat.read()
        scheduler = numbers_after(stat[stat.rfind(b"\nctxt ") :], _SCHEDULER)
        totals = stalled_totals(self._pressure)
        levels: dict[str, float] = {}
        if len(scheduler) == len(_SCHEDULER):
            totals["context_switches"] = scheduler[b"ctxt"]
            levels["runnable"] = max(scheduler[b"procs_running"] - 1, 0)  # less the reader itself
            levels["blocked"] = scheduler[b"procs_blocked"]
        disks = {name: _disk_counts(file.read().split()) for name, file in self._disks.items()}
        disks = self._with_paths_added_up(disks)
        links = {
            name: {key: int(count) for key, file in files.items() if (count := file.read())}
            for name, files in self._links.items()
        }
        return Counters(
            time, _cpu_times(stat[: stat.find(b"\n")]), (), disks, links, totals, levels
        )

    def complete(self, quick: Counters) -> Counters:
        """With every core and device, and what is read only once a second."""
        proc = self._root / "proc"
        lines = self._stat.read().splitlines()[1:]
        cores = tuple(_cpu_times(line) for line in lines if line.startswith(b"cpu"))
        rows = map(bytes.split, read_bytes(proc / "diskstats").splitlines())
        disks = {
            row[2].decode().replace("/", "!"): _disk_counts(row[3:]) for row in rows if row[3:]
        }
        self._paths = {}
        for name in disks:
            disk = _NVME_PATH.sub("", name)
            if disk != name and disk in disks and not any(disks[disk].values()):
                self._paths.setdefault(disk, []).append(name)
        disks = self._with_paths_added_up(disks)
        totals = {**quick.totals, **tcp_totals(proc / "net")}
        for file, names in self._tables:
            for label, count in numbers_after(file.read(), names).items():
                totals[names[label]] = totals.get(names[label], 0) + count
        levels = _ksm_levels(self._root / "sys/kernel/mm/ksm")
        if available := memory_sizes(self._root, b"MemAvailable:"):
            levels["memory_available_bytes"] = available[0]
        links = _link_counts(read_bytes(proc / "net/dev"))
        return Counters(quick.time, quick.cpu, cores, disks, links, totals, levels)

    def _with_paths_added_up(self, disks: dict[str, Readings]) -> dict[str, Readings]:
        """On older kernels only the hidden `nvme0c0n1` counts, and `nvme0n1` stays at zero."""
        for disk, names in self._paths.items():
            if paths := [counts for name in names if (counts := disks.pop(name, None))]:
                disks[disk] = {key: sum(path[key] for path in paths) for key in paths[0]}
        return disks

    def _link_files(self, name: str) -> dict[str, HeldFile]:
        statistics = self._root / "sys/class/net" / name / "statistics"
        return {key: HeldFile(statistics / key) for key in ("rx_bytes", "tx_bytes")}


def portable_counters(time: float) -> Counters:
    """What psutil gives on a system without /proc, such as macOS."""
    disks = {
        name: {
            "iops": disk.read_count + disk.write_count,
            "read_bytes": disk.read_bytes,
            "write_bytes": disk.write_bytes,
            "wait_ms": disk.read_time + disk.write_time,
        }
        for name, disk in psutil.disk_io_counters(perdisk=True, nowrap=False).items()
    }
    links = {
        name: {"rx_bytes": n.bytes_recv, "tx_bytes": n.bytes_sent, "drops": n.dropin + n.dropout}
        for name, n in psutil.net_io_counters(pernic=True, nowrap=False).items()
    }
    cpu, *cores = map(_portable_cpu_times, [psutil.cpu_times(), *psutil.cpu_times(percpu=True)])
    levels = {"memory_available_bytes": psutil.virtual_memory().available}
    return Counters(time, cpu, tuple(cores), disks, links, {}, levels)


def stalled_totals(pressure: Mapping[str, HeldFile]) -> dict[str, float]:
    """From the `some` line of each pressure file."""
    lines = {name: file.read().partition(b"\n")[0] for name, file in pressure.items()}
    stalled_us = {name: line.rpartition(b"=")[2] for name, line in lines.items()}
    return {name: int(us) / 10_000 for name, us in stalled_us.items() if us.isdigit()}


def tcp_totals(net: Path) -> dict[str, float]:
    """Of one network namespace, given its `net` directory."""
    totals: dict[str, float] = {}
    for file, table, column, name in _TCP:
        lines = read_bytes(net / file).splitlines()
        rows = [line.split() for line in lines if line.startswith(table)]
        if len(rows) == 2 and len(rows[0]) == len(rows[1]) and column in rows[0]:
            totals[name] = int(rows[1][rows[0].index(column)])
    return totals


def memory_sizes(root: Path, *labels: bytes) -> list[int]:
    """In bytes, for those of the labels that /proc/meminfo has."""
    info = read_bytes(root / "proc/meminfo").replace(b" kB", b"")
    return [1024 * size for size in numbers_after(info, labels).values()]


def _cpu_times(line: bytes) -> Readings:
    if len(ticks := list(map(int, line.split()[1:9]))) < 8:
        return {}
    parts = {"nice_pct": ticks[1], "iowait_pct": ticks[4], "steal_pct": ticks[7]}
    return {"total": sum(ticks), "idle": ticks[3] + ticks[4], **parts}


def _portable_cpu_times(times: Any) -> Readings:
    return {"total": sum(times), "idle": times.idle, "nice_pct": times.nice}


def _disk_counts(fields: list[bytes]) -> Readings:
    if len(fields) < 11:
        return {}
    reads, _, read, read_ms, writes, _, written, write_ms, _, busy, queue = map(int, fields[:11])
    return {
        "iops": reads + writes,
        "read_bytes": read * SECTOR_BYTES,
        "write_bytes": written * SECTOR_BYTES,
        "wait_ms": read_ms + write_ms,
        "util_pct": busy / 10,
        "queue": queue / 1000,
    }


def _link_counts(table: bytes) -> dict[str, Readings]:
    links: dict[str, Readings] = {}
    for line in table.decode(errors="replace").splitlines()[2:]:
        name, _, row = line.rpartition(":")
        if len(n := list(map(int, row.split()))) >= 12:
            links[name.strip()] = {"rx_bytes": n[0], "tx_bytes": n[8], "drops": n[3] + n[11]}
    return links


def _ksm_levels(ksm: Path) -> dict[str, float]:
    """Only while KSM is on, or has left pages shared."""
    if read_number(ksm / "run") != 1 and not read_number(ksm / "pages_shared"):
        return {}
    pages = {f"ksm_{name}": read_number(ksm / name) for name in ("pages_shared", "pages_sharing")}
    return {name: count for name, count in pages.items() if count is not None}
