"""Which evidence on waiting this user gets for a server, and what would add the rest."""

from collections.abc import Iterator
from pathlib import Path

from lagscope.sources.host.files import read_bytes
from lagscope.sources.host.signals import Signal
from lagscope.sources.waits.attach import why_not_attachable
from lagscope.sources.waits.jvm import Jvm
from lagscope.sources.waits.service import Service
from lagscope.sources.waits.services import Services
from lagscope.sources.waits.sockets import SocketTable

_AS_ITS_USER = "run as its user, or as root"


def wait_signals(services: Services, table: SocketTable | None, root: Path) -> list[Signal]:
    server = services.front
    jvm = _jvm_signals(server.jvm, root) if server.jvm else ()
    return [*_socket_signals(services, table), *jvm]


def _socket_signals(services: Services, table: SocketTable | None) -> Iterator[Signal]:
    server, name = services.front, "waits on its sockets"
    if not (server.server.leader or server.server.watched.ports):
        yield Signal(name, "give its process id with --pid, or its port with --port")
    elif table is None:
        yield Signal(name, "they need Linux, with /proc/net/tcp")
    elif not server.listeners:
        yield Signal(name, "none of its TCP ports is known; give the port with --port")
    else:
        ports = sorted({int.from_bytes(each.port) for each in server.listeners})
        yield Signal(f"unread requests and the accept queue, on port {', '.join(map(str, ports))}")
        yield Signal(
            "the age of unanswered requests, and waits for back ends",
            ""
            if table.has_ages
            else "its network namespace shows only queues from here; run as root",
        )
    if server.listeners and not server.outgoing.is_exact:
        why = f"they are told apart from other programs' by user and cgroup only; {_AS_ITS_USER}"
        yield Signal("an exact list of its outgoing connections", why)
    for service in services.all:
        yield from (
            _back_end_signal(address, services.local.get(address)) for address in service.peers
        )


def _back_end_signal(address: str, local: Service | None) -> Signal:
    if not local:
        return Signal(f"waits for the back end {address}")
    if leader := local.server.leader:
        return Signal(
            f"waits for the back end {address}, and {leader.name} (pid {leader.pid}) itself"
        )
    return Signal(f"the process behind the back end {address}", _AS_ITS_USER)


def _jvm_signals(jvm: Jvm, root: Path) -> Iterator[Signal]:
    why = ""
    if not jvm.counters:
        why = "start it without -XX:+PerfDisableSharedMem and -XX:-UsePerfData; HotSpot only"
        why = why if read_bytes(root / f"proc/{jvm.process.pid}/maps", 1) else _AS_ITS_USER
    yield Signal("JVM pauses without a GC log", why)
    yield Signal(
        "thread dumps during an incident, with --stacks", why_not_attachable(jvm.process, root)
    )
