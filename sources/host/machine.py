"""How the kernel, the processors, the memory and the links are set up."""

import os
import re
import socket
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import psutil

from lagscope.sources.host.files import names_in, numbers_after, read_bytes, read_number, read_text
from lagscope.sources.host.storage import chosen, size_text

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


def machine_settings(root: Path, ports: Iterable[str]) -> dict[str, str]:
    system = os.uname()
    release = read_text(root / "proc/sys/kernel/osrelease") or system.release
    values = {
        "host.name": socket.gethostname(),
        "kernel": f"{system.sysname} {release}",
        **_processors(root),
        **_memory(root),
        **{key: chosen(read_text(root / file)) for key, file in _FILES.items()},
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
    info = read_bytes(root / "proc/meminfo").replace(b" kB", b"")
    sizes = numbers_after(info, (b"MemTotal:", b"SwapTotal:"))
    if len(sizes) == 2:
        total, swap = sizes[b"MemTotal:"] * 1024, sizes[b"SwapTotal:"] * 1024
    else:
        total, swap = psutil.virtual_memory().total, None  # macOS grows its swap as needed
    values = {"memory.total": size_text(total)}
    if swap is not None:
        values["memory.swap"] = size_text(swap) if swap else "none"
    ksm = root / "sys/kernel/mm/ksm"
    if (run := read_number(ksm / "run")) is not None:
        values["ksm"] = "off"
        if run == 1:
            pages, ms = (read_text(ksm / name) for name in ("pages_to_scan", "sleep_millisecs"))
            values["ksm"] = f"on, {pages} pages every {ms} ms"
    return values
