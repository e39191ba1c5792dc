"""The once-a-second counters that psutil gives on every system."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import psutil

from lagscope.sources.host.counters import Counters, CpuTimes, DiskCounts, LinkCounts

_T = TypeVar("_T")


def read_portable(time: float, proc: Path | None) -> Counters:
    """With every device there is. `proc` is where /proc is, on systems that have one."""
    with _reading_from(proc):
        cores = tuple(map(_cpu_times, _attempt(lambda: psutil.cpu_times(percpu=True)) or ()))
        disks = _attempt(lambda: psutil.disk_io_counters(perdisk=True, nowrap=False)) or {}
        links = _attempt(lambda: psutil.net_io_counters(pernic=True, nowrap=False)) or {}
        memory = _attempt(psutil.virtual_memory)
        cpu = _attempt(psutil.cpu_times)
    return Counters(
        time,
        _cpu_times(cpu) if cpu else None,
        cores,
        {name.replace("/", "!"): _disk_counts(disk) for name, disk in disks.items()},
        {
            name: LinkCounts(link.bytes_recv, link.bytes_sent, link.dropin + link.dropout)
            for name, link in links.items()
        },
        {},
        {"memory_available_bytes": memory.available} if memory else {},
    )


@contextmanager
def _reading_from(proc: Path | None) -> Iterator[None]:
    if proc is None:
        yield
        return
    usual, psutil.PROCFS_PATH = psutil.PROCFS_PATH, str(proc)
    try:
        yield
    finally:
        psutil.PROCFS_PATH = usual


def _attempt(read: Callable[[], _T]) -> _T | None:
    try:
        return read()
    except (OSError, ValueError, LookupError, RuntimeError, TypeError):
        return None  # Sandboxes hide some of these files, and imitate others badly.


def _cpu_times(times: Any) -> CpuTimes:
    iowait = getattr(times, "iowait", None)
    guests = getattr(times, "guest", 0) + getattr(times, "guest_nice", 0)  # also in user and nice
    return CpuTimes(
        round(sum(times) - guests, 3),
        round(times.idle + (iowait or 0), 3),
        times.nice,
        iowait,
        getattr(times, "steal", None),
    )


def _disk_counts(disk: Any) -> DiskCounts:
    return DiskCounts(
        disk.read_count + disk.write_count,
        disk.read_bytes,
        disk.write_bytes,
        disk.read_time + disk.write_time,
        getattr(disk, "busy_time", None),
    )
