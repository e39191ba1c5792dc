"""How the kernel, processors, memory, links, file systems and disks are set up, as settings."""

import os
import re
import socket
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import psutil

from lagscope.sources.host.files import (
    Mount,
    names_in,
    read_bytes,
    read_link,
    read_number,
    read_text,
)
from lagscope.sources.host.kernel import SECTOR_BYTES, memory_sizes

_CPUS = "sys/devices/system/cpu"
_FILES = {
    "cpu.smt": f"{_CPUS}/smt/control",
    "memory.swappiness": "proc/sys/vm/swappiness",
    "memory.dirty_ratio": "proc/sys/vm/dirty_ratio",
    "memory.dirty_background_ratio": "proc/sys/vm/dirty_background_ratio",
    "memory.huge_pages": "proc/sys/vm/nr_hugepages",
    "memory.transparent_huge_pages": "sys/kernel/mm/transparent_hugepage/enabled",
    "memory.transparent_huge_pages_defrag": "sys/kernel/mm/transparent_hugepage/defrag",
    "net.somaxconn": "proc/sys/net/core/somaxconn",
    "zfs.version": "sys/module/zfs/version",
    "zfs.arc_max": "sys/module/zfs/parameters/zfs_arc_max",
    "zfs.txg_timeout": "sys/module/zfs/parameters/zfs_txg_timeout",
    "zfs.prefetch_disable": "sys/module/zfs/parameters/zfs_prefetch_disable",
    "zfs.l2arc_write_max": "sys/module/zfs/parameters/l2arc_write_max",
}
_MOST_POLICIES = 16
_PAGE_BYTES = 4096
_MOST_DEVICES = 64
_PARITY_DISKS = {"raid0": 0, "raid4": 1, "raid5": 1, "raid6": 2}
_ATTRIBUTES = {
    "model": "device/model",
    "queue_depth": "device/queue_depth",
    "nr_requests": "queue/nr_requests",
    "read_ahead_kb": "queue/read_ahead_kb",
    "write_cache": "queue/write_cache",
    "scheduler": "queue/scheduler",
    "raid_level": "md/level",
    "name": "dm/name",
}


def machine_settings(root: Path, ports: Iterable[str]) -> dict[str, str]:
    name, system, release = (
        read_text(root / "proc/sys/kernel" / each) for each in ("hostname", "ostype", "osrelease")
    )
    values = {
        "host.name": name or socket.gethostname(),
        "kernel": f"{system or os.uname().sysname} {release or os.uname().release}",
        **_processors(root),
        **_memory(root),
        **{key: _chosen(read_text(root / file)) for key, file in _FILES.items()},
    }
    for port in sorted(ports):
        link = root / "sys/class/net" / port
        megabits = read_number(link / "speed")
        values[f"link.{port}.speed"] = f"{megabits} Mb/s" if megabits else ""
        values[f"link.{port}.mtu"] = read_text(link / "mtu")
    return {key: value for key, value in values.items() if value}


def _processors(root: Path) -> dict[str, str]:
    """The clock is the highest allowed: the current one changes from moment to moment."""
    scaling = root / _CPUS / "cpufreq"
    policies = sorted(name for name in names_in(scaling) if name.startswith("policy"))
    policies = policies[:: len(policies) // _MOST_POLICIES + 1]
    governors = {read_text(scaling / policy / "scaling_governor") for policy in policies}
    khz = max(
        (read_number(scaling / each / "scaling_max_freq") or 0 for each in policies), default=0
    )
    online = re.findall(r"(\d+)(?:-(\d+))?", read_text(root / _CPUS / "online"))
    count = sum(int(last or first) - int(first) + 1 for first, last in online)
    return {
        "cpu.model": _cpu_model(root),
        "cpu.count": str(count or psutil.cpu_count() or ""),
        "cpu.clock": f"{round(khz / 1000)} MHz" if khz else "",
        "cpu.governor": " ".join(sorted(governors - {""})),
    }


@lru_cache(maxsize=1)
def _cpu_model(root: Path) -> str:
    """Read once, since reading it interrupts every core."""
    info = read_bytes(root / "proc/cpuinfo", 4096).decode(errors="replace")
    if named := re.search(r"^(?:model name|cpu)\s*: (.+)", info, re.MULTILINE):
        return " ".join(named[1].split())
    part = re.search(r"^CPU part\s*: (.+)", info, re.MULTILINE)
    return f"{os.uname().machine} part {part[1]}" if part else os.uname().machine


def _memory(root: Path) -> dict[str, str]:
    total, *swap = memory_sizes(root, b"MemTotal:", b"SwapTotal:") or [
        psutil.virtual_memory().total
    ]
    values = {"memory.total": size_text(total)}
    if swap:  # macOS grows its swap as needed
        values["memory.swap"] = size_text(swap[0]) if swap[0] else "none"
    ksm = root / "sys/kernel/mm/ksm"
    if (run := read_number(ksm / "run")) is not None:
        values["ksm"] = "off"
        if run == 1:
            pages, ms = (read_text(ksm / name) for name in ("pages_to_scan", "sleep_millisecs"))
            values["ksm"] = f"on, {pages} pages every {ms} ms"
    return values


def _chosen(options: str) -> str:
    """`none` of `mq-deadline [none] bfq`."""
    found = re.search(r"\[([^\]]+)\]", options)
    return found[1] if found else options


def size_text(count: float) -> str:
    """In powers of two, as such sizes are set: `512 KiB`, `23.5 GiB`."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{round(count, 1):g} {unit}"
        count /= 1024
    return f"{round(count, 1):g} TiB"


class Storage:
    """Collects `values` and `warnings` as file systems and devices are added."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._seen: set[str] = set()
        self.values: dict[str, str] = {}
        self.warnings: list[str] = []

    def add_mount(self, mount: Mount) -> bool:
        """False if the devices under it cannot be told, as with ZFS and overlays."""
        key = f"fs.{mount.point}"
        # Options that hold paths or addresses differ from run to run, and may hold secrets.
        options = [each for each in mount.options if not re.search(r"/|^(pass|user|.*addr)", each)]
        self.values[f"{key}.type"] = mount.type
        self.values[f"{key}.options"] = ",".join(options)
        if device := self._device_of(mount):
            self.values[f"{key}.device"] = device
            self.add_devices([device])
        elif mount.type == "zfs":
            self.values[f"{key}.device"] = mount.source
        return bool(device)

    def add_devices(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._seen or len(self._seen) >= _MOST_DEVICES:
                continue
            self._seen.add(name)
            directory = self._root / "sys/class/block" / name
            if (start := read_number(directory / "start")) is not None:
                self._add_partition(directory.resolve(), start * SECTOR_BYTES)
            else:
                self._add_disk(directory)

    def _device_of(self, mount: Mount) -> str:
        if link := read_link(self._root / "sys/dev/block" / mount.number):
            return link.rpartition("/")[2]
        if not mount.source.startswith("/dev/"):
            return ""
        name = (self._root / mount.source[1:]).resolve().name  # Btrfs has a number of its own
        return name if names_in(self._root / "sys/class/block" / name) else ""

    def _add_disk(self, disk: Path) -> None:
        found = {name: _chosen(read_text(disk / file)) for name, file in _ATTRIBUTES.items()}
        found["rotational"] = {"0": "no", "1": "yes"}.get(read_text(disk / "queue/rotational"), "")
        # LVM and dm-crypt put their name before the first dash.
        found["mapper"] = read_text(disk / "dm/uuid").rpartition("-")[0].partition("-")[0]
        members = sorted(names_in(disk / "slaves"))
        found["members"] = " ".join(members)
        sectors = read_number(disk / "size") or 0
        chunk, stripe = _striping(disk)
        for name, size in (("size", sectors * SECTOR_BYTES), ("chunk", chunk), ("stripe", stripe)):
            found[name] = size_text(size) if size else ""
        self.values.update((f"disk.{disk.name}.{k}", value) for k, value in found.items() if value)
        self.add_devices(members)

    def _add_partition(self, partition: Path, start: int) -> None:
        disk = partition.parent
        self.add_devices([disk.name])
        block = max(read_number(disk / "queue/physical_block_size") or 0, _PAGE_BYTES)
        chunk, stripe = _striping(disk)
        # Some old disks shift their sectors, so that the traditional start at 63 is aligned.
        offset = start - (read_number(disk / "alignment_offset") or 0)
        units = (("block", block), ("RAID chunk", chunk), ("RAID stripe", stripe))
        missed = next(((unit, size) for unit, size in units if size and offset % size), None)
        self.values[f"disk.{partition.name}.start_sector"] = str(start // SECTOR_BYTES)
        self.values[f"disk.{partition.name}.aligned"] = "no" if missed else "yes"
        if missed:
            self.warnings.append(
                f"Partition {partition.name} is misaligned: it starts at sector "
                f"{start // SECTOR_BYTES:,}, inside a {size_text(missed[1])} {missed[0]} of "
                f"{disk.name}, so some writes must read first. Recreate it at a multiple of "
                f"{size_text(max(stripe, 1 << 20) if missed[1] != stripe else stripe)}."
            )


def _striping(disk: Path) -> tuple[int, int]:
    """Bytes in a chunk and in the data of a whole stripe; 0 for a device that is not striped."""
    chunk = read_number(disk / "md/chunk_size") or 0
    level = read_text(disk / "md/level")
    disks = read_number(disk / "md/raid_disks") or 0
    if chunk and disks and level in _PARITY_DISKS:
        return chunk, chunk * (disks - _PARITY_DISKS[level])
    if chunk and disks and level == "raid10":
        layout = read_number(disk / "md/layout") or 0x102
        return chunk, chunk * disks // max(layout & 0xFF, 1)  # the low byte counts near copies
    # Striped LVM and RAID controllers say it this way. USB bridges put nonsense there.
    chunk = read_number(disk / "queue/minimum_io_size") or 0
    stripe = read_number(disk / "queue/optimal_io_size") or 0
    is_striped = chunk > 4 * _PAGE_BYTES and stripe > chunk and stripe % chunk == 0
    return (chunk, stripe) if is_striped else (0, 0)
