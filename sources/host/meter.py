"""The host's counters, read in short steps and closed into a mean and a peak per second."""

from collections.abc import Mapping
from pathlib import Path

from lagscope.model.observations import Readings
from lagscope.sources.host.counters import Counters, Layout, Rates, rates_between
from lagscope.sources.host.devices import LOOPBACKS, Devices
from lagscope.sources.host.kernel import LinuxCounters, portable_counters

_SHORTEST_STEP_S = 0.05  # CPU time comes in ticks of 10 ms, so a shorter step is only noise
_MOST_QUICK_DISKS = 12
_MOST_QUICK_LINKS = 4
_GAUGES = ("runnable", "blocked")
_WITHOUT_PEAK = ("disk_request_bytes",)


class HostMeter:
    def __init__(self, root: Path, devices: Devices, time: float, *, loopback: bool) -> None:
        self._devices = devices
        self._loopback = loopback
        self._kernel = LinuxCounters(root) if (root / "proc/stat").exists() else None
        self._steps: list[tuple[float, Readings]] = []
        if self._kernel:
            self._kernel.follow(devices.layout.disks, devices.layout.links)
        self._quick = self._kernel.quick(time) if self._kernel else None
        self._opened = self._read_all(time)
        self._follow({})
        self._quick = self._kernel.quick(time) if self._kernel else None  # of the chosen devices

    @property
    def merges_pages(self) -> bool:
        return "ksm_pages_shared" in self._opened.levels

    def step(self, time: float) -> Readings:
        """The readings since the last step."""
        if not self._kernel or not self._quick or time - self._quick.time < _SHORTEST_STEP_S:
            return {}
        before, self._quick = self._quick, self._kernel.quick(time)
        readings = rates_between(before, self._quick, self._devices.layout).host
        self._steps.append((time - before.time, readings))
        return readings

    def close_span(self, time: float) -> tuple[Rates, dict[str, float]]:
        """The means and peaks since the last call."""
        if self._kernel and self._quick and self._quick.time != time:
            self._quick = self._kernel.quick(time)
        before, self._opened = self._opened, self._read_all(time)
        means = rates_between(before, self._opened, self._layout(self._opened))
        steps, self._steps = self._steps, []
        for name in _GAUGES:
            if seen := [(seconds, step[name]) for seconds, step in steps if name in step]:
                weighted = sum(seconds * value for seconds, value in seen)
                means.host[name] = weighted / sum(seconds for seconds, _ in seen)
        peaks = _peaks([step for _, step in steps], means.host) if len(steps) > 1 else {}
        self._follow(means.disks)
        return means, peaks

    def _read_all(self, time: float) -> Counters:
        kernel, quick = self._kernel, self._quick
        counters = kernel.complete(quick) if kernel and quick else portable_counters(time)
        layout = self._layout(counters)
        return counters._replace(
            disks={name: disk for name, disk in counters.disks.items() if name in layout.disks},
            links={name: link for name, link in counters.links.items() if name in layout.links},
        )

    def _layout(self, counters: Counters) -> Layout:
        """Without sysfs to say otherwise, every device is taken for a separate one."""
        known = self._devices.layout
        links = known.links
        if links.keys() <= set(LOOPBACKS):
            links = {n: True for n in counters.links if self._loopback or n not in LOOPBACKS}
        disks = known.disks or dict.fromkeys(() if self._kernel else counters.disks, True)
        return Layout(disks, links, known.link_bytes_per_s)

    def _follow(self, disks: Mapping[str, Readings]) -> None:
        """On a host with very many devices, only the busiest are read at every step."""
        if not self._kernel:
            return
        used = [name for name, counts in self._opened.disks.items() if any(counts.values())]
        used.sort(key=lambda name: disks.get(name, {}).get("util_pct", 0), reverse=True)
        counted = self._devices.layout.links
        links = [
            n for n, link in self._opened.links.items() if counted.get(n) and any(link.values())
        ]
        self._kernel.follow(used[:_MOST_QUICK_DISKS], links[:_MOST_QUICK_LINKS])


def _peaks(steps: list[Readings], means: Readings) -> dict[str, float]:
    peaks = {}
    for name, mean in means.items():
        if name not in _WITHOUT_PEAK and (seen := [step[name] for step in steps if name in step]):
            peaks[name] = max(*seen, mean)
    return peaks
