"""A server and the back ends that it has on this host, found by following their sockets."""

from collections.abc import Container, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from lagscope.model.waits import Backend, ThreadDump, Wait
from lagscope.sources.host.processes import Process, ProcessTable
from lagscope.sources.host.server import Server, Watched
from lagscope.sources.waits.connections import Ends, Losses
from lagscope.sources.waits.jvm import OWN_SAFEPOINT
from lagscope.sources.waits.jvm_counters import Pause
from lagscope.sources.waits.owners import ListenerSearch, socket_inodes
from lagscope.sources.waits.service import Peer, Service
from lagscope.sources.waits.sockets import Socket, host_of, is_loopback, port_bytes

_MOST_LOCAL = 8
_MOST_REPORTED = 16
_LEAST_PAUSE_S = 0.02
_FIRST_RETRY_S, _LAST_RETRY_S = 1, 120


class Traffic:
    """The sockets of one namespace at one look, sorted by direction."""

    def __init__(self, listeners: list[Socket], connections: list[Socket], has_ages: bool) -> None:
        self.listeners = listeners
        self.has_ages = has_ages
        self.outgoing: list[Socket] = []
        self.lossy = [each for each in connections if each.resent > each.resent_needlessly]
        self._incoming: dict[bytes, list[Socket]] = {each.port: [] for each in listeners}
        for socket in connections:
            self._incoming.get(socket.port, self.outgoing).append(socket)
        self.mirrors: dict[Ends, Socket] = {  # needed only where the ages tie
            (socket.port, socket.peer_port): socket
            for socket in self.outgoing
            if socket.sent_ms == socket.received_ms and socket.peer_port in self._incoming
        }

    def accepted_by(self, listeners: Sequence[Socket]) -> list[Socket]:
        """Two programs can listen on one port, at different addresses."""
        found: list[Socket] = []
        for port in {each.port for each in listeners}:
            hosts = {host_of(each.family, each.address) for each in listeners if each.port == port}
            sockets = self._incoming.get(port, [])
            if not any(host.is_unspecified for host in hosts):
                addresses = {(s.family, s.address) for s in sockets}
                if foreign := {each for each in addresses if host_of(*each) not in hosts}:
                    sockets = [s for s in sockets if (s.family, s.address) not in foreign]
            found += sockets
        return found


class Second(NamedTuple):
    readings: dict[str, float]
    backends: tuple[Backend, ...]
    waits: tuple[Wait, ...]
    dumps: tuple[ThreadDump, ...]
    events: list[str]  # what happened to back ends, in words
    warnings: list[str]


class Services:
    def __init__(self, server: Server, table: ProcessTable, root: Path, now: float) -> None:
        self.front = Service("", server, table, root, now)
        self.local: dict[str, Service] = {}  # the back ends on this host, by address
        self.namespace: int | None = None
        self._table = table
        self._root = root
        self._watched_from = now
        self._traffic = Traffic([], [], has_ages=False)
        self._losses = Losses()
        self._owners: dict[int, Process | None] = {}  # of listeners, by inode
        self._listeners: dict[Service, list[Socket]] = {}
        self._state: object = None
        self._retry_at, self._retry_s = inf, _FIRST_RETRY_S
        self._search: ListenerSearch | None = None

    @property
    def all(self) -> list[Service]:
        return [self.front, *self.local.values()]

    def see_listeners(self, listeners: list[Socket], now: float) -> None:
        """Whose they are is worked out again only when they, or the server, have changed."""
        leader = self.front.server.leader
        by_inode = {each.inode: each for each in listeners}
        state = (leader and leader.pid, by_inode.keys(), len(self.local))
        if state != self._state:
            self._state, self._retry_s = state, _FIRST_RETRY_S
            self._owners = {i: owner for i, owner in self._owners.items() if i in by_inode}
            self._listeners = {service: self._bound_by(service, listeners) for service in self.all}
            self._retry_at = min(self._retry_at, now + _FIRST_RETRY_S)
        for service in self.all:
            own = [by_inode[each.inode] for each in self._listeners[service]]
            service.take_listeners(own, self._owners.get(own[0].inode) if own else None, now)
        self._search = None

    def see_traffic(self, traffic: Traffic, now: float, clock: float) -> None:
        self._traffic = traffic
        own_ports = {each.port for each in self.front.listeners}
        # Only the sender knows of a loss, so a request that was lost shows at the client's end.
        self._losses.look(
            each
            for each in traffic.lossy
            if each.port in own_ports or (each.peer_port in own_ports and _stays_here(each))
        )
        for service in self.all:
            if service.listeners:
                accepted = traffic.accepted_by(service.listeners)
                service.see_clients(accepted, now, traffic.mirrors, traffic.has_ages)
            ports = own_ports | {each.port for each in service.listeners}
            calls = [
                socket
                for socket in traffic.outgoing
                # Not a client of the server on this host, nor what a closed listener left behind.
                if (socket.peer_port not in own_ports or not _stays_here(socket))
                and socket.port not in ports
                and service.credentials.may_own(socket)
            ]
            service.see_calls(calls, now, clock, traffic.has_ages)
        for service in self.all:
            peers = (each.peers.get(service.address) for each in self.all)
            service.see_locks(now, max((peer.wait_ms for peer in peers if peer), default=0))

    def close_second(
        self, newcomers: Sequence[Process], now: float, clock: float, *, strained: bool
    ) -> Second:
        readings: dict[str, dict[str, float]] = {}
        waits: list[Wait] = []
        events: list[str] = []
        dumps: list[ThreadDump] = []
        warnings = []
        for service in self.all:
            dump = service.jvm.take_dump() if service.jvm else None
            if isinstance(dump, str):
                warnings.append(dump)
            elif dump:
                dumps.append(dump)
            if service.jvm and service.address:
                waits += _as_waits(service.jvm.take_pauses(), service.address)
            readings[service.address], own = service.close_second(now)
            waits += own
        if "server_wait_ms" in readings[""]:
            readings[""]["server_lossy_connections"] = self._losses.take()
        for address, service in self.local.items():
            measured, happened = service.server.close_span(newcomers, clock, strained=strained)
            readings[address] |= {name: round(value, 1) for name, value in measured.items()}
            events += [f"back end {address}: {text}" for text in happened]
        backends = [
            self._backend(peer, service.address, readings.get(peer.address, {}))
            for service in self.all
            for peer in service.peers.values()
            if peer.readings or peer.address in self.local
        ]
        backends.sort(key=lambda each: (not each.pid, -each.readings.get("wait_ms", 0)))
        self._follow_back_ends(now, clock)
        reported = sorted(backends[:_MOST_REPORTED], key=lambda each: (each.via, each.address))
        return Second(readings[""], tuple(reported), tuple(waits), tuple(dumps), events, warnings)

    def _backend(self, peer: Peer, via: str, measured: dict[str, float]) -> Backend:
        readings, peer.readings = {**peer.readings, **measured}, {}
        if (usual_ms := peer.judge.usual_ms) is not None:
            readings["usual_ms"] = usual_ms
        leader = self.local[peer.address].server.leader if peer.address in self.local else None
        return Backend(peer.address, readings, via, *((leader.name, leader.pid) if leader else ()))

    def _follow_back_ends(self, now: float, clock: float) -> None:
        """Take up those that are newly called, and let go of those that no one calls any more."""
        if now >= self._retry_at:  # a connection may have come that tells whose a listener is
            self._owners = {inode: owner for inode, owner in self._owners.items() if owner}
            self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
            self._retry_at = now + self._retry_s
            listeners = self._traffic.listeners
            if listeners and not self._listeners.get(self.front):
                self._state = None
        peers = {key: p for each in self.all for key, p in each.peers.items() if p.is_local}
        self.local = {key: service for key, service in self.local.items() if key in peers}
        for address, peer in peers.items():
            listeners = _reached_by(peer, self._traffic.listeners)
            if address in self.local or len(self.local) >= _MOST_LOCAL or not listeners:
                continue
            owner = self._owner(listeners[0])
            if owner and owner.pid in self.front.server.members:
                continue
            server = Server(Watched(pid=owner.pid if owner else None), self._table, self._root)
            server.start(clock)
            self.local[address] = Service(
                address, server, self._table, self._root, self._watched_from
            )
            self.local[address].take_listeners(listeners, owner, now)
            self._state = None
        for service in self.all:
            if not service.server.members and (own := self._listeners.get(service)):
                service.server.successor = self._owner(own[0], service.server.bystanders)
        self._search = None

    def _bound_by(self, service: Service, listeners: list[Socket]) -> list[Socket]:
        """The listeners that it has now. After a restart, the server is recognised by its ports."""
        server = service.server
        places = {(each.port, each.address) for each in service.listeners}
        given = set(map(port_bytes, server.watched.ports))
        own = [
            each for each in listeners if (each.port, each.address) in places or each.port in given
        ]
        if service is self.front and server.leader and not given:
            own = self._of_processes(server, listeners) or own
        if own:
            self._owner(own[0], server.bystanders)
        return own

    def _of_processes(self, server: Server, listeners: list[Socket]) -> list[Socket]:
        pids = list(server.members)
        inodes = socket_inodes(self._root, {*pids[:4], *pids[-4:]})
        if inodes is None:
            logged = [s for s in listeners if int.from_bytes(s.port) in server.logged_ports]
            self._owners.update({each.inode: server.leader for each in logged})
            return [s for s in listeners if (owner := self._owner(s)) and owner.pid in pids]
        own = [each for each in listeners if each.inode in inodes]
        self._owners.update({each.inode: server.leader for each in own})
        return own

    def _owner(self, listener: Socket, bystanders: Container[int] = ()) -> Process | None:
        if listener.inode not in self._owners:
            self._search = self._search or ListenerSearch(self._root, self._table, self.namespace)
            accepted = self._traffic.accepted_by([listener])
            self._owners[listener.inode] = self._search.owner(listener, accepted, bystanders)
        return self._owners[listener.inode]


def _as_waits(pauses: list[Pause], address: str) -> list[Wait]:
    return [
        Wait(
            "gc" if pause.kind == "gc" else "safepoint",
            round(pause.end - pause.duration_s, 3),
            round(pause.end, 3),
            address,
            longest_ms=round(1000 * pause.duration_s),
            detail=f"{pause.name} ({pause.trigger})" if pause.trigger else pause.name,
        )
        for pause in pauses
        if pause.duration_s >= _LEAST_PAUSE_S and pause.name != OWN_SAFEPOINT
    ]


def _stays_here(socket: Socket) -> bool:
    return socket.peer_address == socket.address or is_loopback(socket.family, socket.peer_address)


def _reached_by(peer: Peer, listeners: list[Socket]) -> list[Socket]:
    on_port = [(host_of(s.family, s.address), s) for s in listeners if s.port == peer.port]
    exact = [socket for host, socket in on_port if host == peer.host]
    return exact or [socket for host, socket in on_port if host.is_unspecified]
