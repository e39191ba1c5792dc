"""Raw counters at one moment, and the readings that follow from two such moments.

Counters are scaled so that their growth per second is the reading of the same name.
"""

from collections.abc import Mapping
from typing import NamedTuple

from lagscope.model.observations import Readings
from lagscope.model.readings import disk_totals, link_totals

_HIT_RATES = {"zfs_arc_hit_pct": "arc", "zfs_l2arc_hit_pct": "l2arc"}


class Counters(NamedTuple):
    time: float  # monotonic
    cpu: Readings  # `total` and `idle` time, and the parts that are readings, such as `steal_pct`
    cores: tuple[Readings, ...]
    disks: Mapping[str, Readings]  # with `wait_ms`, from which `await_ms` follows
    links: Mapping[str, Readings]
    totals: Readings
    levels: Readings  # readings as they stand


class Layout(NamedTuple):
    """Which devices to show, and which to add up so that each request and byte counts once."""

    disks: Mapping[str, bool]  # whole devices; true for those that do not pass I/O on to another
    links: Mapping[str, bool]
    link_bytes_per_s: Mapping[str, float]


class Rates(NamedTuple):
    host: dict[str, float]
    disks: Mapping[str, Readings]
    links: Mapping[str, Readings]
    cores: tuple[float, ...]


def growth(before: Readings, after: Readings, seconds: float) -> dict[str, float]:
    """Per second, for the counters that were there both times and did not go backwards."""
    return {
        name: min(rate, 100.0) if name.endswith("_pct") else rate
        for name, value in after.items()
        if name in before and (rate := (value - before[name]) / seconds) >= 0
    }


def rates_between(before: Counters, after: Counters, layout: Layout) -> Rates:
    seconds = max(after.time - before.time, 1e-3)
    host = {**growth(before.totals, after.totals, seconds), **after.levels}
    for name, cache in _HIT_RATES.items():
        hits, misses = host.pop(f"{cache}_hits", None), host.pop(f"{cache}_misses", None)
        if hits is not None and misses is not None and hits + misses:
            host[name] = 100 * hits / (hits + misses)
    host.update(_cpu_shares(before.cpu, after.cpu))
    if cores := _core_shares(before.cores, after.cores):
        host["core_max_pct"] = max(cores)
    disks = _device_rates(before.disks, after.disks, seconds)
    for disk in disks.values():
        if (wait_ms := disk.pop("wait_ms", None)) is not None and disk.get("iops"):
            disk["await_ms"] = wait_ms / disk["iops"]
    links = _device_rates(before.links, after.links, seconds)
    for name, link in links.items():
        if name in layout.link_bytes_per_s and {"rx_bytes", "tx_bytes"} <= link.keys():
            fuller = max(link["rx_bytes"], link["tx_bytes"])
            link["util_pct"] = min(100 * fuller / layout.link_bytes_per_s[name], 100.0)
    host.update(disk_totals(disks, [name for name in disks if layout.disks.get(name)]))
    host.update(link_totals(links, [name for name in links if layout.links.get(name)]))
    return Rates(host, disks, links, cores)


def _cpu_shares(before: Readings, after: Readings) -> dict[str, float]:
    total = after.get("total", 0) - before.get("total", 0)
    shares = growth(before, after, total / 100) if total > 1e-6 else {}
    if "idle" not in shares:
        return {}
    # The kernel moves time between idle and I/O wait after the fact, so only their sum is steady.
    del shares["total"]
    shares["cpu_pct"] = max(100 - shares.pop("idle"), 0.0)
    return shares


def _core_shares(before: tuple[Readings, ...], after: tuple[Readings, ...]) -> tuple[float, ...]:
    cores = list(map(_cpu_shares, before, after)) if len(before) == len(after) else []
    return tuple(core["cpu_pct"] for core in cores) if all(cores) else ()


def _device_rates(
    before: Mapping[str, Readings], after: Mapping[str, Readings], seconds: float
) -> dict[str, dict[str, float]]:
    """A device that has never been used is left out."""
    return {
        name: rates
        for name, counts in after.items()
        if any(counts.values()) and (rates := growth(before.get(name, {}), counts, seconds))
    }
