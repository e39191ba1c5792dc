"""Raw counters at one moment, and the readings that follow from two such moments."""

from collections.abc import Mapping
from typing import NamedTuple

from lagscope.model.observations import Readings
from lagscope.model.readings import disk_totals, link_totals


class CpuTimes(NamedTuple):
    total: float
    idle: float
    nice: float
    iowait: float | None = None
    steal: float | None = None


class DiskCounts(NamedTuple):
    requests: int
    read_bytes: int
    write_bytes: int
    wait_ms: int
    busy_ms: int | None = None
    queue_ms: int | None = None


class LinkCounts(NamedTuple):
    rx_bytes: int
    tx_bytes: int
    drops: int | None = None


class Counters(NamedTuple):
    time: float  # monotonic
    cpu: CpuTimes | None
    cores: tuple[CpuTimes, ...]
    disks: Mapping[str, DiskCounts]
    links: Mapping[str, LinkCounts]
    totals: Readings  # scaled so that growth per second is the reading of the same name
    levels: Readings  # readings as they stand


class Layout(NamedTuple):
    """Which devices to show, and which to add up so that each request and byte counts once."""

    disks: Mapping[str, bool]  # whole devices; true for those that do not pass I/O on to another
    links: Mapping[str, bool]
    link_bytes_per_s: Mapping[str, float]


class Rates(NamedTuple):
    host: dict[str, float]
    disks: dict[str, Readings]
    links: dict[str, Readings]
    cores: tuple[float, ...]


_HIT_RATES = {"zfs_arc_hit_pct": "arc", "zfs_l2arc_hit_pct": "l2arc"}


def growth(before: Readings, after: Readings, seconds: float) -> dict[str, float]:
    """Per second, for the counters that were there both times and did not go backwards."""
    return {
        name: (value - before[name]) / seconds
        for name, value in after.items()
        if name in before and value >= before[name]
    }


def rates_between(before: Counters, after: Counters, layout: Layout) -> Rates:
    seconds = max(after.time - before.time, 1e-3)
    host = growth(before.totals, after.totals, seconds)
    for name, value in host.items():
        if value > 100 and name.endswith("_pct"):
            host[name] = 100.0
    _turn_into_hit_rates(host)
    host.update(after.levels)
    if before.cpu and after.cpu:
        host.update(_cpu_shares(before.cpu, after.cpu))
    if cores := _core_shares(before.cores, after.cores):
        host["core_max_pct"] = max(cores)
    disks: dict[str, Readings] = {
        name: readings
        for name, counts in after.disks.items()
        if name in before.disks and (readings := _disk_rates(before.disks[name], counts, seconds))
    }
    links: dict[str, Readings] = {
        name: readings
        for name in after.links
        if name in before.links
        and (readings := _link_rates(name, before, after, seconds, layout.link_bytes_per_s))
    }
    host.update(disk_totals(disks, [name for name in disks if layout.disks.get(name)]))
    host.update(link_totals(links, [name for name in links if layout.links.get(name)]))
    return Rates(host, disks, links, cores)


def _turn_into_hit_rates(host: dict[str, float]) -> None:
    for name, cache in _HIT_RATES.items():
        hits, misses = host.pop(f"{cache}_hits", None), host.pop(f"{cache}_misses", None)
        if hits is not None and misses is not None and hits + misses:
            host[name] = 100 * hits / (hits + misses)


def _cpu_shares(before: CpuTimes, after: CpuTimes) -> dict[str, float]:
    total = after.total - before.total
    if total < 1e-6 or after.idle < before.idle:
        return {}
    # The kernel moves time between idle and I/O wait after the fact, so only their sum is steady.
    shares = {"cpu_pct": max(100 - 100 * (after.idle - before.idle) / total, 0.0)}
    for name, earlier, later in (
        ("nice_pct", before.nice, after.nice),
        ("iowait_pct", before.iowait, after.iowait),
        ("steal_pct", before.steal, after.steal),
    ):
        if earlier is not None and later is not None and later >= earlier:
            shares[name] = min(100 * (later - earlier) / total, 100.0)
    return shares


def _core_shares(before: tuple[CpuTimes, ...], after: tuple[CpuTimes, ...]) -> tuple[float, ...]:
    if len(before) != len(after):
        return ()
    shares = []
    for earlier, later in zip(before, after, strict=True):
        total, idle = later.total - earlier.total, later.idle - earlier.idle
        if total < 1e-6 or idle < -1e-6:
            return ()
        shares.append(min(max(100 - 100 * idle / total, 0.0), 100.0))
    return tuple(shares)


def _disk_rates(before: DiskCounts, after: DiskCounts, seconds: float) -> dict[str, float]:
    requests, read, written, wait, busy, queue = (
        None if earlier is None or later is None or later < earlier else later - earlier
        for earlier, later in zip(before, after, strict=True)
    )
    if requests is None or read is None or written is None or not any(after):
        return {}
    rates = {
        "iops": requests / seconds,
        "read_bytes": read / seconds,
        "write_bytes": written / seconds,
    }
    if busy is not None:
        rates["util_pct"] = min(busy / seconds / 10, 100.0)
    if queue is not None:
        rates["queue"] = queue / seconds / 1000
    if requests and wait is not None:
        rates["await_ms"] = wait / requests
    return rates


def _link_rates(
    name: str, before: Counters, after: Counters, seconds: float, speeds: Mapping[str, float]
) -> dict[str, float]:
    if not any(after.links[name]):
        return {}
    rates = {
        field: (later - earlier) / seconds
        for field, earlier, later in zip(
            LinkCounts._fields, before.links[name], after.links[name], strict=True
        )
        if earlier is not None and later is not None and later >= earlier
    }
    if name in speeds and "rx_bytes" in rates and "tx_bytes" in rates:
        fuller = max(rates["rx_bytes"], rates["tx_bytes"])
        rates["util_pct"] = min(100 * fuller / speeds[name], 100.0)
    return rates
