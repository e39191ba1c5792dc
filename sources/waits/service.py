"""One program on this host, seen through its sockets: who waits for it, and whom it waits for."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from lagscope.model.waits import Wait, WaitKind
from lagscope.sources.host.processes import Process, ProcessTable
from lagscope.sources.host.server import Server
from lagscope.sources.waits.connections import Connections, Ends, Span
from lagscope.sources.waits.jvm import Jvm, jvm_among
from lagscope.sources.waits.owners import Credentials, OutgoingSockets
from lagscope.sources.waits.sockets import Socket, address_text, host_of
from lagscope.sources.waits.usual import Condition, WaitJudge

_MOST_PEERS = 256
_PEER_KEPT_S = 600  # without a connection
_POSTGRESQL = ("postgres", "postmaster")
_MOST_TITLES = 200
_LOCK_CHECK_FROM_MS = 50
_DUMP_CROWD_S, _DUMP_ALONE_S = 0.2, 2.0


def keep_highest(highest: dict[str, float], readings: Mapping[str, float]) -> None:
    for name, value in readings.items():
        highest[name] = max(highest.get(name, 0), round(value))


class Peer:
    """An address that a service calls."""

    def __init__(self, address: str, via: str, sample: Socket, watched_from: float) -> None:
        self.address = address
        self.port = sample.peer_port
        self.host = host_of(sample.family, sample.peer_address)
        # A connection to one of the host's own addresses also comes from that address.
        self.is_local = self.host.is_loopback or sample.peer_address == sample.address
        self.judge = WaitJudge("backend", address, via, watched_from)
        self.readings: dict[str, float] = {}
        self.wait_ms = self.seen = 0.0
        self._connections = Connections()

    def look(self, sockets: list[Socket], now: float, has_ages: bool, since: float) -> None:
        """A wait that began before `since` is not this service's."""
        found = self._connections.to_peer(sockets, now)
        waiting = [span for span in found.unanswered if span.start >= since]
        answered = [span for span in found.answered if span.start >= since]
        self.wait_ms = self.judge.look(now, waiting, answered)
        readings: dict[str, float] = {"connections": len(sockets), "connecting": found.connecting}
        if has_ages or waiting:
            readings |= {"waiting": len(waiting), "wait_ms": self.wait_ms}
        keep_highest(self.readings, readings)
        if sockets:
            self.seen = now


class Service:
    """The server, whose `address` is empty, or one of its back ends."""

    def __init__(
        self, address: str, server: Server, table: ProcessTable, root: Path, watched_from: float
    ) -> None:
        self.address = address
        self.server = server
        self.listeners: list[Socket] = []  # as last seen: they stand while it is down
        self.peers: dict[str, Peer] = {}
        self.credentials = Credentials(root, server.members)
        self.outgoing = OutgoingSockets(root)
        self.wait_ms = 0.0
        self.jvm: Jvm | None = None
        self._table = table
        self._root = root
        self._watched_from = watched_from
        self._pids = set(server.members)
        self._listening: Process | None = None  # the process behind `listeners`
        self._listened = watched_from
        self._clients = Connections()
        self._accepted: list[Socket] = []
        self._requests: list[Span] = []
        self._readings: dict[str, float] = {}
        judged: tuple[WaitKind, ...] = ("accept", "unread", "unanswered")
        self._judges = {kind: WaitJudge(kind, address, "", watched_from) for kind in judged}
        states: tuple[WaitKind, ...] = ("stopped", "blocked", "lock", "down")
        self._states = {kind: Condition(kind, address) for kind in states}
        self._find_jvm()

    @property
    def overdue(self) -> bool:
        return any(judge.crowded for judge in self._all_judges) or any(
            self._states[kind].current for kind in ("stopped", "blocked", "lock")
        )

    @property
    def deserves_a_closer_look(self) -> bool:
        is_filling = any(judge.is_filling for judge in self._all_judges)
        return is_filling or self.overdue or any(each.unread for each in self.listeners)

    @property
    def _all_judges(self) -> list[WaitJudge]:
        return [*self._judges.values(), *(peer.judge for peer in self.peers.values())]

    def take_listeners(self, listeners: list[Socket], owner: Process | None, now: float) -> None:
        """With none, it is down. `owner` is the process behind them, if that is known."""
        down, before = self._states["down"], self._listening
        replaced = {s.inode for s in listeners}.isdisjoint(s.inode for s in self.listeners)
        detail = ""
        if listeners and replaced and before and owner and owner.pid != before.pid:
            detail = f"pid {before.pid} is now {owner.pid}"
            if not down.current and not self._table.process(before.pid):  # between two looks
                down.extend(Span(self._listened, now), 1)
        down.look(now, bool(self.listeners and not listeners), detail)
        if listeners:
            self.listeners, self._listening, self._listened = listeners, owner or before, now
            keep_highest(self._readings, {"server_accept_queue": sum(s.unread for s in listeners)})

    def see_states(self, now: float, clock: float, *, stacks: bool) -> None:
        meter = self.server.meter
        self._states["stopped"].look(now, bool(meter and meter.stopped))
        mount = meter.blocked_on if meter else ""
        self._states["blocked"].look(now, bool(mount), mount)
        if self.jvm and meter:
            self.jvm.step(now, clock)
            if stacks and not meter.stopped and self._is_worth_a_dump():
                self.jvm.ask_for_dump(self.address, now, clock)

    def _is_worth_a_dump(self) -> bool:
        """Only while requests are still waiting: afterwards, a dump shows only idle threads."""
        return any(
            wait.duration_s >= (_DUMP_CROWD_S if wait.waiting > 1 else _DUMP_ALONE_S)
            and self.wait_ms >= 1000 * _DUMP_CROWD_S
            for judge in self._judges.values()
            if (wait := judge.current)
        )

    def _find_jvm(self) -> None:
        process = jvm_among(self.server.members.values())
        if not process or not self.jvm or self.jvm.process.pid != process.pid:
            self.jvm = process and Jvm(process, self._table, self._root)

    def see_clients(
        self, sockets: list[Socket], now: float, mirrors: Mapping[Ends, Socket], has_ages: bool
    ) -> None:
        found = self._clients.of_clients(sockets, now, mirrors)
        self._accepted = sockets
        self._requests = [*found.unanswered, *found.answered]
        unread_ms = max(
            self._judges["accept"].look(now, found.unaccepted),
            self._judges["unread"].look(now, found.unread),
        )
        unanswered_ms = self._judges["unanswered"].look(now, found.unanswered, found.answered)
        self.wait_ms = max(unread_ms, unanswered_ms)
        readings = {
            "server_connections": found.connections,
            "server_unread": len(found.unaccepted) + len(found.unread),
            "server_unread_ms": unread_ms,
            "server_unread_bytes": found.unread_bytes,
            "server_abandoned": found.abandoned,
        }
        if has_ages:
            readings["server_unanswered"] = len(found.unanswered)
            readings["server_unanswered_ms"] = unanswered_ms
            readings["server_wait_ms"] = self.wait_ms
        keep_highest(self._readings, readings)
        self._readings["socket_looks"] = self._readings.get("socket_looks", 0) + 1

    def see_calls(self, sockets: list[Socket], now: float, clock: float, has_ages: bool) -> None:
        """`sockets` are the outgoing connections that its user and cgroup may own."""
        calls = self.outgoing.among(sockets, self.server.members, clock)
        if not (self.outgoing.is_exact or self.listeners):
            return  # not even its own port could be told from other programs'
        by_peer: dict[str, list[Socket]] = {address: [] for address in self.peers}
        for socket in calls:
            address = address_text(socket.family, socket.peer_address, socket.peer_port)
            by_peer.setdefault(address, []).append(socket)
        since = 0.0
        if not self.outgoing.is_exact and has_ages:
            # Another program of the same user may be the caller, unless a request explains it.
            since = min((span.start for span in self._requests), default=now) - 0.01
        for address, own in by_peer.items():
            if address not in self.peers and len(self.peers) < _MOST_PEERS:
                self.peers[address] = Peer(address, self.address, own[0], self._watched_from)
            if peer := self.peers.get(address):
                peer.look(own, now, has_ages, since)
        if has_ages and self.server.members:
            oldest_ms = max((peer.wait_ms for peer in self.peers.values()), default=0)
            keep_highest(self._readings, {"server_backend_wait_ms": oldest_ms})

    def see_locks(self, now: float, callers_wait_ms: float) -> None:
        """PostgreSQL ends a session's process title with `waiting` while it waits for a lock."""
        leader = self.server.leader
        if not leader or leader.name not in _POSTGRESQL:
            return
        titles = []
        if max(self.wait_ms, callers_wait_ms) >= _LOCK_CHECK_FROM_MS:
            sessions = map(self._table.arguments, list(self.server.members)[-_MOST_TITLES:])
            titles = [
                title for each in sessions if (title := " ".join(each).strip()).endswith(" waiting")
            ]
        # A title also has the client's port, and that connection's age dates the wait.
        ports = {int(port) for port in re.findall(r"\((\d+)\)", " ".join(titles))}
        ages = [
            s.received_ms for s in self._accepted if ports and int.from_bytes(s.peer_port) in ports
        ]
        self._states["lock"].look(now, len(titles), since=now - max(ages) / 1000 if ages else None)
        keep_highest(self._readings, {"server_lock_waiters": len(titles)})

    def close_second(self, now: float) -> tuple[dict[str, float], Sequence[Wait]]:
        self._find_jvm()
        if self._pids != self.server.members.keys() and self.server.members:
            self._pids = set(self.server.members)
            ends = [*list(self.server.members)[:2], *list(self.server.members)[-2:]]
            self.credentials = Credentials(self._root, ends)
        waits = [wait for judge in self._all_judges for wait in judge.close_second()]
        waits += [wait for state in self._states.values() for wait in state.take()]
        # A forward proxy calls any number of peers, and the idle ones must make room.
        kept_s = _PEER_KEPT_S if len(self.peers) < _MOST_PEERS else 5
        self.peers = {key: peer for key, peer in self.peers.items() if now - peer.seen < kept_s}
        readings, self._readings = self._readings, {}
        return readings, waits
