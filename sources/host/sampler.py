"""The live host as a source: call `sample` on a timer, and get observations."""

import socket
import time
from collections.abc import Callable, Mapping
from math import floor
from pathlib import Path

from lagscope.model.observations import (
    UNNAMED_SERVER,
    HostSample,
    Note,
    NoteKind,
    Observation,
    Origin,
    ProcessScan,
    Readings,
    Source,
)
from lagscope.sources.host.culprits import Culprits
from lagscope.sources.host.devices import Devices
from lagscope.sources.host.meter import HostMeter
from lagscope.sources.host.processes import Process, process_table
from lagscope.sources.host.server import Server, Watched
from lagscope.sources.host.signals import (
    CONTAINER_COUNTERS,
    host_signals,
    in_container,
    server_signals,
)
from lagscope.sources.host.writers import WriterSearch

__all__ = ["HostSampler", "Watched", "process_start"]

SOURCE_NAME = "host"
_SHORTEST_SPAN_S = 0.1
_CLOCK_STEP_S = 1.0
_LONGEST_WAIT_FOR_CLOCK_S = 10
_STRAINED_LATE_S = 0.05
_MOST_NEWCOMERS = 200
# From these levels on, somebody may be taking what the server needs.
_STRAIN = {
    "cpu_pct": 95,
    "cpu_pressure_pct": 50,
    "io_pressure_pct": 20,
    "memory_pressure_pct": 5,
    "disk_util_pct": 70,
    "direct_reclaim_pages": 1,
    "server_memory_limit_hits": 1,
    "server_throttled_ms": 50,
}
_WAITING = {"blocked": 1, "io_pressure_pct": 2, "memory_pressure_pct": 2, "disk_util_pct": 30}


def process_start(path: str, root: Path = Path("/")) -> float | None:
    """When the process that writes this log started, by the wall clock."""
    table = process_table(root)
    writers = WriterSearch(table, root).find([path]).processes
    return table.start_time(writers[0]) if writers else None


class HostSampler:
    """Nothing is read before the first `sample`, which gives the sources and the settings."""

    def __init__(
        self,
        servers: Mapping[str, Watched],
        *,
        loopback: bool = False,
        root: Path = Path("/"),
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        self._watched = dict(servers) or {UNNAMED_SERVER: Watched()}
        self._loopback = loopback
        self._root = root
        self._monotonic = monotonic
        self._run: _Run | None = None

    def sample(self, now: float, late_s: float = 0) -> list[Observation]:
        """Call just after each 100 ms of the wall clock, or each second. `late_s` is oversleep."""
        if self._run is None:
            self._run = _Run(self._watched, self._root, now, self._monotonic(), self._loopback)
            return self._run.news(now)
        return self._run.step(now, self._monotonic(), late_s)

    def slow_hint(self) -> None:
        """Something was slow: look at the processes with the next sample."""
        if self._run:
            self._run.culprits.note_strain(self._monotonic())

    def process_start(self, path: str) -> float | None:
        return process_start(path, self._root)

    def close(self) -> None:
        self._run = None  # every file that is held closes with its reader


class _Run:
    """Wall times are called `now` here, and monotonic ones `clock`."""

    def __init__(
        self, watched: Mapping[str, Watched], root: Path, now: float, clock: float, loopback: bool
    ) -> None:
        self._root = root
        self._table = process_table(root)
        self._devices = Devices(root, loopback=loopback)
        self._meter = HostMeter(root, self._devices, clock, loopback=loopback)
        self.culprits = Culprits(self._table, clock)
        self._last_pid, self._pids = self._table.last_pid(), set(self._table.pids())
        self._servers = {
            Origin(name, SOURCE_NAME): Server(each, self._table, root)
            for name, each in watched.items()
        }
        for server in self._servers.values():
            server.start(clock)
        self._described: dict[Origin, tuple[int | None, str]] = {}
        self._epoch = floor(now)
        self._opened = self._scanned = now
        self._offset = now - clock
        self._late_s = 0.0
        self._ksmd: Process | None = None

    def step(self, now: float, clock: float, late_s: float) -> list[Observation]:
        observations = self._follow_wall_clock(now, clock, late_s)
        readings = self._meter.step(clock)
        anyone_blocked = _reaches(readings, _WAITING)
        for server in self._servers.values():
            if server.meter:
                server.meter.step(clock, anyone_blocked=anyone_blocked)
        if late_s >= _STRAINED_LATE_S or _reaches(readings, _STRAIN):
            self.culprits.note_strain(clock)
        if floor(now) > self._epoch and now - self._opened >= _SHORTEST_SPAN_S:
            observations += self._close_span(now, clock)
            observations += self.news(now)
        self.culprits.watch_births(clock)
        if self.culprits.due(clock):
            observations += self._scan(now, clock)
        return observations

    def news(self, now: float) -> list[Observation]:
        """What has changed about the sources."""
        observations: list[Observation] = []
        for origin, server in self._servers.items():
            state = (server.leader.pid if server.leader else None, server.why_unknown)
            if self._described.get(origin) != state:
                self._described[origin] = state
                observations.append(self._source(origin, server))
        return observations

    def _source(self, origin: Origin, server: Server) -> Source:
        signals = host_signals(self._root) + server_signals(server, self._root)
        contained = in_container(self._root)
        return Source(
            origin,
            "host",
            title="container" if contained else "host",
            assumptions=(CONTAINER_COUNTERS,) if contained else (),
            advice=tuple(signal.advice for signal in signals if signal.missing),
            host=socket.gethostname(),
        )

    def _follow_wall_clock(self, now: float, clock: float, late_s: float) -> list[Observation]:
        """After a step, go on from the new time; a short way back, wait for it to catch up."""
        step_s, self._offset = now - clock - self._offset, now - clock
        # A caller that is starved between reading the two clocks also makes them disagree.
        if abs(step_s) < _CLOCK_STEP_S:
            self._late_s = max(self._late_s, late_s)
            return []
        self._opened += step_s
        self._scanned += step_s
        if not -_LONGEST_WAIT_FOR_CLOCK_S < step_s < 0:
            self._epoch = floor(self._opened + 0.5) if step_s > 0 else floor(now)
            self._epoch = min(self._epoch, floor(now))
        direction = "forward" if step_s > 0 else "back"
        text = f"the clock jumped {direction} by {abs(step_s):,.1f} s"
        return self._notes("warning", text, now)

    def _notes(self, kind: NoteKind, text: str, now: float) -> list[Observation]:
        return [Note(origin, kind, text, now) for origin in self._servers]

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
        newcomers = self._newcomers()
        observations: list[Observation] = []
        for origin, server in self._servers.items():
            meter = server.meter
            events = server.refresh(newcomers, clock)
            means = shared.means
            if meter and meter is server.meter:
                own = meter.close_span(server.members, clock, strained=strained)
                means = {**means, **_rounded(own)}
            if _reaches(means, _STRAIN):
                self.culprits.note_strain(clock)
            observations.append(shared._replace(origin=origin, means=means))
            observations += [Note(origin, "restart", text, now) for text in events]
        return observations

    def _newcomers(self) -> list[Process]:
        earlier, self._last_pid = self._last_pid, self._table.last_pid()
        if earlier is not None and earlier == self._last_pid:
            return []
        known, self._pids = self._pids, set(self._table.pids())
        found = map(self._table.process, sorted(self._pids - known)[-_MOST_NEWCOMERS:])
        return [process for process in found if process and not process.kernel]

    def _ksmd_readings(self, seconds: float) -> dict[str, float]:
        before = self._ksmd
        self._ksmd = self.culprits.find("ksmd") if self._meter.merges_pages else None
        if not before or not self._ksmd or self._ksmd.cpu_s < before.cpu_s:
            return {}
        return {"ksmd_cpu_pct": 100 * (self._ksmd.cpu_s - before.cpu_s) / seconds}

    def _scan(self, now: float, clock: float) -> list[Observation]:
        members = {pid for server in self._servers.values() for pid in server.members}
        busiest = self.culprits.scan(clock, members)
        start, self._scanned = self._scanned, now
        # To one server, another is a process like any other.
        return [
            ProcessScan(
                origin,
                start,
                now,
                tuple(
                    use._replace(is_server=use.is_server and use.pid not in others)
                    for use in busiest
                ),
            )
            for origin, server in self._servers.items()
            for others in [members - server.members.keys()]
        ]


def _reaches(readings: Readings, levels: Readings) -> bool:
    return any(readings.get(name, 0) >= level for name, level in levels.items())


def _rounded(readings: Readings) -> dict[str, float]:
    """Further digits are noise, and would only fill recordings."""
    return {name: round(value, 2) for name, value in readings.items()}
