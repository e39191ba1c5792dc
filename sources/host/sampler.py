"""The live host as a source: call `sample` on a timer, and get observations."""

import time
from collections.abc import Callable, Mapping
from math import floor
from pathlib import Path
from typing import NamedTuple

from lagscope.model.busy import BUSY
from lagscope.model.observations import (
    UNNAMED_SERVER,
    HostSample,
    Note,
    Observation,
    Origin,
    ProcessScan,
    Readings,
)
from lagscope.parsers.protocol import Writer
from lagscope.sources.host.accounting import ProcessAccounting
from lagscope.sources.host.devices import Devices
from lagscope.sources.host.meter import HostMeter
from lagscope.sources.host.processes import Newcomers, Process, process_table
from lagscope.sources.host.programs import stamps_the_end
from lagscope.sources.host.server import Server, Watched
from lagscope.sources.host.settings import SettingsMonitor
from lagscope.sources.host.writers import WriterSearch
from lagscope.sources.waits.sampler import WaitSampler

__all__ = ["HostSampler", "Watched"]

SOURCE_NAME = "host"
_SHORTEST_SPAN_S = 0.1
_CLOCK_STEP_S = 1.0
_LONGEST_WAIT_FOR_CLOCK_S = 10
_STRAINED_LATE_S = 0.05
_WAITING = {"blocked": 1, "io_pressure_pct": 2, "memory_pressure_pct": 2, "disk_util_pct": 30}


class _Options(NamedTuple):
    watched: Mapping[str, Watched]
    loopback: bool
    stacks: bool
    has_gc_log: Callable[[str], bool]
    root: Path
    monotonic: Callable[[], float]


class HostSampler:
    """Nothing is read before the first `sample`, which gives the sources and the settings."""

    def __init__(
        self,
        servers: Mapping[str, Watched],
        *,
        loopback: bool = False,
        stacks: bool = False,
        has_gc_log: Callable[[str], bool] = lambda server: False,
        root: Path = Path("/"),
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        watched = dict(servers) or {UNNAMED_SERVER: Watched()}
        self._options = _Options(watched, loopback, stacks, has_gc_log, root, monotonic)
        self._monotonic = monotonic
        self._sampling: _Sampling | None = None

    def sample(self, now: float, late_s: float = 0) -> list[Observation]:
        """Call just after each 100 ms of the wall clock, or each second. `late_s` is oversleep."""
        if self._sampling is None:
            self._sampling = _Sampling(self._options, now)
            return self._sampling.settings.poll(now, self._monotonic())
        return self._sampling.step(now, self._monotonic(), late_s)

    def slow_hint(self) -> None:
        """Something was slow: look at the processes with the next sample."""
        if self._sampling:
            self._sampling.accounting.note_strain(self._monotonic())
            self._sampling.waits.hint(self._monotonic())

    @property
    def overdue(self) -> bool:
        """Whether something is waiting now, so that samples should come every 100 ms."""
        return self._sampling is not None and self._sampling.waits.overdue

    def writer_of(self, path: str) -> Writer:
        """The process that writes this log. Any thread may ask."""
        table = process_table(self._options.root)
        known = sampling.members if (sampling := self._sampling) else set()
        for among in (known, None):  # the first spares a look at every process's files
            if writers := WriterSearch(table, self._options.root, among).find([path]).processes:
                return Writer(table.start_time(writers[0]), stamps_the_end(writers[0], table))
        return Writer()

    def close(self) -> None:
        self._sampling = None  # every file that is held closes with its reader


class _Sampling:
    """Wall times are called `now` here, and monotonic ones `clock`."""

    def __init__(self, options: _Options, now: float) -> None:
        watched, loopback, stacks, self._has_gc_log, root, monotonic = options
        clock = monotonic()
        self._table = process_table(root)
        devices = Devices(root, loopback=loopback)
        self._meter = HostMeter(root, devices, clock, loopback=loopback)
        self.accounting = ProcessAccounting(self._table, clock)
        self._newcomers = Newcomers(self._table)
        self._servers = {
            Origin(name, SOURCE_NAME): Server(each, self._table, root)
            for name, each in watched.items()
        }
        for server in self._servers.values():
            server.start(clock)
        self.members = self._all_members()  # replaced whole, since other threads read it
        self.waits = WaitSampler(self._servers, self._table, root, monotonic, now, stacks=stacks)
        self.settings = SettingsMonitor(self._servers, self._table, devices, root)
        self._epoch = floor(now)
        self._opened = self._scanned = now
        self._offset = now - clock
        self._late_s = 0.0
        self._ksmd: Process | None = None

    def step(self, now: float, clock: float, late_s: float) -> list[Observation]:
        observations = self._follow_wall_clock(now, clock, late_s)
        readings = self._meter.step(clock)
        anyone_blocked = _reaches(readings, _WAITING)
        disks_busy = readings.get("disk_util_pct", 0) >= _WAITING["disk_util_pct"]
        for server in self._servers.values():
            if server.meter:
                server.meter.step(clock, anyone_blocked=anyone_blocked, disks_busy=disks_busy)
        self.waits.step(now, clock, anyone_blocked=anyone_blocked, disks_busy=disks_busy)
        if late_s >= _STRAINED_LATE_S or self.waits.overdue or _reaches(readings, BUSY):
            self.accounting.note_strain(clock)
        if floor(now) > self._epoch and now - self._opened >= _SHORTEST_SPAN_S:
            observations += self._close_span(now, clock)
            observations += self.settings.poll(now, clock)
        self.accounting.watch_births(clock)
        if self.accounting.due(clock):
            observations += self._scan(now, clock)
        return observations

    def _follow_wall_clock(self, now: float, clock: float, late_s: float) -> list[Observation]:
        """Handle a step of the clock: go on from the new time, or after a short step back, wait."""
        step_s, self._offset = now - clock - self._offset, now - clock
        if abs(step_s) < _CLOCK_STEP_S:
            self._late_s = max(self._late_s, late_s)
            return []
        self._opened += step_s
        self._scanned += step_s
        if step_s < 0:
            if step_s < -_LONGEST_WAIT_FOR_CLOCK_S:
                self._epoch = floor(now)
            return []
        self._epoch = max(self._epoch, min(round(self._opened), floor(now)))
        text = f"the clock jumped forward by {step_s:,.1f} s, or the machine slept"
        return [Note(origin, "warning", text, now) for origin in self._servers]

    def _close_span(self, now: float, clock: float) -> list[Observation]:
        rates, peaks = self._meter.close_span(clock)
        rates.host["timer_late_ms"] = 1000 * self._late_s
        rates.host.update(self._ksmd_readings(now - self._opened))
        shared = HostSample(
            Origin(UNNAMED_SERVER, SOURCE_NAME),
            self._epoch,
            floor(now) - self._epoch,
            _rounded(rates.host),
            _rounded(peaks),
            {name: _rounded(readings) for name, readings in rates.disks.items()},
            {name: _rounded(readings) for name, readings in rates.links.items()},
            tuple(round(share, 1) for share in rates.cores),
        )
        self._epoch, self._opened, self._late_s = floor(now), now, 0.0
        strained = rates.host.get("cpu_pressure_pct", rates.host.get("cpu_pct", 0)) >= 80
        newcomers = self._newcomers.take()
        observations: list[Observation] = []
        for origin, server in self._servers.items():
            own, events = server.close_span(newcomers, clock, strained=strained)
            waits = self.waits.close_second(origin, newcomers, now, clock, strained=strained)
            means = {**shared.means, **_rounded(own), **waits.readings}
            if _reaches(means, BUSY):
                self.accounting.note_strain(clock)
            observations.append(
                shared._replace(
                    origin=origin,
                    means=means,
                    backends=waits.backends,
                    waits=waits.waits,
                    dumps=waits.dumps,
                )
            )
            observations += self.waits.pauses(
                origin, now, has_gc_log=self._has_gc_log(origin.server)
            )
            observations += [Note(origin, "warning", text, now) for text in waits.warnings]
            observations += [Note(origin, "event", text, now) for text in waits.events]
            observations += [Note(origin, "restart", text, now) for text in events]
        self.members = self._all_members()
        return observations

    def _all_members(self) -> set[int]:
        return {pid for server in self._servers.values() for pid in server.members}

    def _ksmd_readings(self, seconds: float) -> dict[str, float]:
        before = self._ksmd
        self._ksmd = self.accounting.kernel_thread("ksmd") if self._meter.merges_pages else None
        if not before or not self._ksmd or self._ksmd.cpu_s < before.cpu_s:
            return {}
        return {"ksmd_cpu_pct": 100 * (self._ksmd.cpu_s - before.cpu_s) / seconds}

    def _scan(self, now: float, clock: float) -> list[Observation]:
        members = self.members
        busiest = self.accounting.scan(clock, members)
        start, self._scanned = self._scanned, now
        scans: list[Observation] = []
        for origin, server in self._servers.items():
            others = members - server.members.keys()  # to one server, another is just a process
            uses = (use._replace(is_server=False) if use.pid in others else use for use in busiest)
            scans.append(ProcessScan(origin, start, now, tuple(uses)))
        return scans


def _reaches(readings: Readings, levels: Readings) -> bool:
    return any(readings.get(name, 0) >= level for name, level in levels.items())


def _rounded(readings: Readings) -> dict[str, float]:
    """Further digits are noise, and would only fill recordings."""
    return {name: round(value, 2) for name, value in readings.items()}
