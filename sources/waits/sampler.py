"""Looks at the sockets as often as a small share of a core allows, and closer when it matters."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from pathlib import Path

from lagscope.model.observations import Observation, Origin
from lagscope.sources.host.processes import Process, ProcessTable
from lagscope.sources.host.server import Server
from lagscope.sources.waits.jvm import CountersAsLog
from lagscope.sources.waits.services import Second, Services, Traffic
from lagscope.sources.waits.sockets import Socket, SocketTable, namespace_of, socket_table

# Shares of one core.
_CONNECTIONS_SHARE = 0.005
_LISTENERS_SHARE = 0.0015
_CLOSER_SHARE = 0.0015  # saved up while all is calm
_MOST_SAVED_S = 0.15
_STEP_S = 0.1
_HINT_S = 0.5
_SUSPECT_MS = 50


class _Pace:
    """Spaces out a job so that it takes a given share of a core, whatever it costs."""

    def __init__(self, share: float) -> None:
        self.cost_s = 0.0
        self._share = share
        self.due = -inf

    def spent(self, cost_s: float, clock: float) -> None:
        # One expensive look, such as the search for a listener's owner, must not delay the next for
        # long.
        self.cost_s = min(cost_s, 3 * self.cost_s) if self.cost_s else cost_s
        self.due = max(self.due, clock - _STEP_S) + self.cost_s / self._share


class _Namespace:
    """One socket table, and the servers that are in it."""

    def __init__(self, table: SocketTable, share: float, clock: float) -> None:
        self.table = table
        self.servers: list[Services] = []
        self.failed = False
        self._listeners: list[Socket] = []
        self._listener_pace = _Pace(_LISTENERS_SHARE * share)
        self._connection_pace = _Pace(_CONNECTIONS_SHARE * share)
        self._saved_s = self._most_saved_s = _MOST_SAVED_S * table.leeway
        self._stepped = self._looked = clock

    def step(self, clock: float, now: Callable[[], float], *, hinted: bool) -> None:
        earned_s = _CLOSER_SHARE * self.table.leeway * (clock - self._stepped)
        self._saved_s = min(self._saved_s + earned_s, self._most_saved_s)
        self._stepped = clock
        pace = self._connection_pace
        if clock >= self._listener_pace.due:
            began = self.table.cpu_s()
            self._listeners = self.table.listeners()
            self._listener_pace.spent(self.table.cpu_s() - began, clock)
            for services in self.servers:
                services.see_listeners(self._listeners, now())
        on_time = clock >= pace.due
        # As the saved-up CPU budget runs low, spend it more slowly, so that it lasts longer.
        may_spend = self._saved_s > pace.cost_s and (
            self._saved_s > self._most_saved_s / 2 or clock - self._looked > 1.5 * _STEP_S
        )
        if not on_time and not (may_spend and (hinted or self._is_suspect())):
            return
        self._looked = clock
        began = self.table.cpu_s()
        connections, seen = self.table.connections(), now()
        traffic = Traffic(self._listeners, connections, self.table.has_ages)
        for services in self.servers:
            services.see_traffic(traffic, seen, clock)
        if on_time:
            pace.spent(self.table.cpu_s() - began, clock)
        else:
            self._saved_s -= self.table.cpu_s() - began

    def make_due(self) -> None:
        self._listener_pace.due = self._connection_pace.due = -inf

    def _is_suspect(self) -> bool:
        return any(each.deserves_a_closer_look for one in self.servers for each in one.all)


class WaitSampler:
    """`now` is the wall clock and `clock` the monotonic one, as in the host sampler."""

    def __init__(
        self,
        servers: Mapping[Origin, Server],
        table: ProcessTable,
        root: Path,
        monotonic: Callable[[], float],
        now: float,
        *,
        stacks: bool = False,
    ) -> None:
        self._stacks = stacks
        self._counters = {origin: CountersAsLog(origin.server, now) for origin in servers}
        self.services = {key: Services(each, table, root, now) for key, each in servers.items()}
        self._root = root
        self._monotonic = monotonic
        self._namespaces: dict[int | None, _Namespace] = {}
        self._leaders: list[int | None] = []
        self._hinted = -inf
        self._find_namespaces(monotonic())

    @property
    def overdue(self) -> bool:
        return any(each.overdue for services in self.services.values() for each in services.all)

    def table_of(self, origin: Origin) -> SocketTable | None:
        namespace = self._namespaces.get(self.services[origin].namespace)
        return namespace.table if namespace and not namespace.failed else None

    def hint(self, clock: float) -> None:
        """Something was slow."""
        self._hinted = clock

    def step(self, now: float, clock: float, *, anyone_blocked: bool, disks_busy: bool) -> None:
        def wall() -> float:
            """Ages are as of the look, which on a busy host is well after the step began."""
            return now + self._monotonic() - clock

        for services in self.services.values():
            for service in services.all:
                if service.address and (meter := service.server.meter):
                    meter.step(
                        clock,
                        anyone_blocked=anyone_blocked,
                        disks_busy=disks_busy,
                        closely=service.wait_ms >= _SUSPECT_MS,
                    )
                service.see_states(wall(), clock, stacks=self._stacks)
        for namespace in self._namespaces.values():
            try:
                hinted = clock - self._hinted < _HINT_S
                namespace.step(clock, wall, hinted=hinted)
                namespace.failed = False
            except OSError:
                namespace.failed = True  # its process has gone, or there is no /proc/net

    def close_second(
        self,
        origin: Origin,
        newcomers: Sequence[Process],
        now: float,
        clock: float,
        *,
        strained: bool,
    ) -> Second:
        self._find_namespaces(clock)
        return self.services[origin].close_second(newcomers, now, clock, strained=strained)

    def look_now(self, now: float) -> None:
        """Look at the sockets and close the second now, ignoring the CPU budget."""
        clock = self._monotonic()
        for namespace in self._namespaces.values():
            namespace.make_due()
        self.step(now, clock, anyone_blocked=False, disks_busy=False)
        for origin in self.services:
            self.close_second(origin, [], now, clock, strained=False)

    def pauses(self, origin: Origin, now: float, *, has_gc_log: bool) -> list[Observation]:
        """Of the server's JVM, since this was last asked."""
        jvm = self.services[origin].front.jvm
        return self._counters[origin].observations(jvm, now, has_log=has_gc_log) if jvm else []

    def _find_namespaces(self, clock: float) -> None:
        """A server that is down is expected back where it was."""
        servers = [services.front.server for services in self.services.values()]
        leaders = [server.leader.pid if server.leader else None for server in servers]
        if leaders == self._leaders:
            return
        self._leaders = leaders
        before, self._namespaces = self._namespaces, {}
        for services, server, pid in zip(self.services.values(), servers, leaders, strict=True):
            if pid or (server.watched.ports and not services.front.listeners):
                services.namespace = namespace_of(self._root / f"proc/{pid or 'self'}")
            elif services.namespace not in before:
                continue
            key = services.namespace
            if key not in self._namespaces:
                known = before.get(key)
                if known is None or (pid and not known.table.has_ages):
                    known = _Namespace(
                        socket_table(self._root, pid), 1 / (len(self._namespaces) + 1), clock
                    )
                known.servers = []
                self._namespaces[key] = known
            self._namespaces[key].servers.append(services)
