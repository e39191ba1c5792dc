"""Who is waiting on each connection, and since when: the side that sent last awaits an answer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from lagscope.sources.waits.sockets import CLOSE_WAIT, SYN_SENT, Socket

# Linux delays an ACK by 40 to 200 ms. One that comes much later answers a keep-alive probe.
_DELAYED_ACK_MS = range(20, 260)
_TICK_MS = 10  # the coarsest that Linux keeps these ages in

Ends = tuple[bytes, bytes]  # a connection's own port and its peer's


class Span(NamedTuple):
    start: float
    end: float  # the time of the look, if it is still waiting


@dataclass(slots=True)
class Waiting:
    """The connections of one listener, or to one peer, at one look."""

    connections: int = 0
    unaccepted: list[Span] = field(default_factory=list)
    unread: list[Span] = field(default_factory=list)
    unanswered: list[Span] = field(default_factory=list)  # with those that are still connecting
    answered: list[Span] = field(default_factory=list)  # since the look before
    unread_bytes: int = 0
    connecting: int = 0
    abandoned: int = 0  # the client closed its end before it had an answer


def sent_last(socket: Socket, mirror: Socket | None = None) -> bool | None:
    """None if it cannot be told. `mirror` is the connection's other end, if that is on this host.

    Ages are in ticks, so they tie when a message follows another at once.
    """
    if socket.sent_ms != socket.received_ms:
        return socket.sent_ms < socket.received_ms
    has_sent = socket.sent_bytes > 1 or socket.unacknowledged > 0  # a SYN counts as a byte
    if socket.received_bytes == 0:
        return has_sent or None
    if socket.received_bytes > 0 and not has_sent:
        return False
    if socket.unacknowledged or socket.sent_ms - socket.acknowledged_ms in _DELAYED_ACK_MS:
        return True
    return False if mirror and sent_last(mirror) else None


class Connections:
    """Follows one group of connections from look to look."""

    def __init__(self) -> None:
        self._looked: float | None = None
        # By the peer's address and both ports: the bytes that had moved, and the start of the wait.
        self._waiting: dict[tuple[bytes, bytes, bytes], tuple[int, float]] = {}
        self._one_way: set[int] = set()

    def of_clients(
        self, sockets: Iterable[Socket], now: float, mirrors: Mapping[Ends, Socket]
    ) -> Waiting:
        found, before, fresh_ms = self._begin(now)
        for socket in sockets:
            found.connections += 1
            sent_ms, received_ms = socket.sent_ms, socket.received_ms
            if fresh_ms < sent_ms < received_ms and not socket.unread:
                continue  # idle, as most are
            key = socket.peer_address, socket.peer_port, socket.port
            start = now - received_ms / 1000
            if socket.state == CLOSE_WAIT:
                found.abandoned += socket.unread > 1 or sent_last(socket) is False  # FIN is a byte
            elif socket.unread or not socket.inode:
                # New data behind what is unread resets the socket's age, so keep the earlier start.
                read = max(socket.received_bytes - socket.unread, 0)
                if key in before and before[key][0] == read:
                    start = min(start, before[key][1])
                self._waiting[key] = read, start
                found.unread_bytes += socket.unread
                (found.unread if socket.inode else found.unaccepted).append(Span(start, now))
            elif sent_last(socket, mirrors.get((socket.peer_port, socket.port))) is False:
                self._waiting[key] = -1, start
                found.unanswered.append(Span(start, now))
            elif socket.sent_bytes > 1 and _is_new_answer(
                received_ms, sent_ms, fresh_ms, key in before
            ):
                found.answered.append(Span(start, now - sent_ms / 1000))
        return found

    def to_peer(self, sockets: Iterable[Socket], now: float) -> Waiting:
        found, before, fresh_ms = self._begin(now)
        one_way, self._one_way = self._one_way, set()
        for socket in sockets:
            found.connections += 1
            sent_ms, received_ms = socket.sent_ms, socket.received_ms
            if socket.state != SYN_SENT and fresh_ms < received_ms < sent_ms:
                continue
            key = socket.peer_address, socket.peer_port, socket.port
            start = now - sent_ms / 1000
            sent = socket.sent_bytes + socket.unacknowledged
            earlier_sent, earlier_start = before.get(key, (None, now))
            if socket.state == SYN_SENT:  # it has no age of its own yet
                self._waiting[key] = -1, earlier_start
                found.connecting += 1
                found.unanswered.append(Span(earlier_start, now))
            elif socket.state == CLOSE_WAIT or socket.received_bytes < 0 == sent_ms == received_ms:
                continue  # closed by the peer, or without ages
            elif socket.received_bytes == 0 and (
                socket.inode in one_way or earlier_sent not in (None, -1, sent)
            ):
                self._one_way.add(socket.inode)  # it sends on and on, and expects no answer
            elif not socket.unread and (
                sent_last(socket) or (earlier_sent == sent and sent_ms == received_ms > fresh_ms)
            ):
                self._waiting[key] = sent, start
                found.unanswered.append(Span(start, now))
            elif socket.received_bytes and _is_new_answer(
                sent_ms, received_ms, fresh_ms, key in before
            ):
                found.answered.append(Span(start, now - received_ms / 1000))
        return found

    def _begin(
        self, now: float
    ) -> tuple[Waiting, dict[tuple[bytes, bytes, bytes], tuple[int, float]], float]:
        fresh_ms = -1 if self._looked is None else 1000 * (now - self._looked) + _TICK_MS
        before, self._waiting, self._looked = self._waiting, {}, now
        return Waiting(), before, fresh_ms


class Losses:
    """Counts connections, not packets: one download over a poor link can lose hundreds."""

    def __init__(self) -> None:
        self._lost: dict[tuple[bytes, bytes, bytes], int] | None = None
        self._hit: set[frozenset[bytes]] = set()  # by ports, since both ends may be on this host

    def look(self, sockets: Iterable[Socket]) -> None:
        before = self._lost
        self._lost = {
            (s.peer_address, s.peer_port, s.port): s.resent - s.resent_needlessly for s in sockets
        }
        if before is not None:
            self._hit |= {
                frozenset(key[1:]) for key, lost in self._lost.items() if lost > before.get(key, 0)
            }

    def take(self) -> int:
        """How many have lost a packet since this was last asked."""
        hit, self._hit = self._hit, set()
        return len(hit)


def _is_new_answer(asked_ms: int, answered_ms: int, fresh_ms: float, was_waiting: bool) -> bool:
    """Data after a request that was already answered is a stream or a push, not an answer."""
    return answered_ms <= min(asked_ms, fresh_ms) and (was_waiting or asked_ms <= fresh_ms)
