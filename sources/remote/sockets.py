"""A host's TCP sockets, from what `ss` prints there."""

import re
import socket
from functools import lru_cache

from lagscope.sources.remote.files import RemoteFiles
from lagscope.sources.waits.sockets import (
    CLOSE_WAIT,
    ESTABLISHED,
    LISTEN,
    SYN_SENT,
    Socket,
    SocketTable,
)

_SS = "ss -tnie state listening state established state syn-sent state close-wait"
_STATES = {"LISTEN": LISTEN, "ESTAB": ESTABLISHED, "SYN-SENT": SYN_SENT, "CLOSE-WAIT": CLOSE_WAIT}
_RUN_S, _SOCKET_S = 0.004, 0.0001  # of CPU for a run of ss, with compressing what it prints
# It leaves out whatever is zero.
_ROW = re.compile(
    r"\n([A-Z-]+) +(\d+) +(\d+) +(\S+):(\d+) +(\S+):(\d+|\*)[^\n]*?(?: uid:(\d+))? ino:(\d+)"
    r"[^\n]*(?:\n\s([^\n]*))?"
)
# For the fields of a `Socket` from `sent_ms` on.
_DETAILS = (
    "lastsnd",
    "lastrcv",
    "lastack",
    "retrans",
    "bytes_acked",
    "bytes_received",
    "dsack_dups",
)
_DETAIL = re.compile(rf" ({'|'.join(_DETAILS)}):(?:\d+/)?(\d+)")


class ListedSockets(SocketTable):
    has_ages = True
    leeway = 5  # a look costs ten times what it costs locally

    def __init__(self, files: RemoteFiles, namespace_of: int | None) -> None:
        """In the network namespace of that process, which takes root. Raises OSError."""
        self._lookups = files.kernel
        self._command = f"nsenter -t {namespace_of:d} -n {_SS}" if namespace_of else _SS
        self._output = b""
        self._sockets: list[Socket] = []
        self._cpu_s = 0.0
        self.connections()

    def cpu_s(self) -> float:
        """What the far side is estimated to have spent."""
        return self._cpu_s

    def listeners(self) -> list[Socket]:
        """As of the last look at the connections: they are not worth a run of their own."""
        self._take(self._lookups.at_hand("output", self._command) or self._output)
        return [each for each in self._sockets if each.state == LISTEN]

    def connections(self) -> list[Socket]:
        output = self._lookups.get("output", self._command)
        if not output.startswith(b"State"):
            raise FileNotFoundError("ss")
        self._take(output)
        self._cpu_s += _RUN_S + _SOCKET_S * len(self._sockets)
        return [each for each in self._sockets if each.state != LISTEN]

    def _take(self, output: bytes) -> None:
        if output is not self._output:
            rows = _ROW.findall(output.decode(errors="replace"))
            self._output, self._sockets = output, [_socket(*r) for r in rows if r[0] in _STATES]


def _socket(state: str, unread: str, unsent: str, *rest: str) -> Socket:
    host, port, peer, peer_port, user, inode, details = rest
    (family, address), (_, peer_address) = _address(host), _address(peer)
    ports = (int(each.strip("*") or 0).to_bytes(2) for each in (port, peer_port))
    found = dict(_DETAIL.findall(details))
    queues, owner = (int(unread), int(unsent)), (int(user or 0), int(inode))
    numbers = (int(found.get(name, 0)) for name in _DETAILS)
    return Socket._make(
        (family, _STATES[state], *ports, address, peer_address, *queues, *owner, b"", *numbers)
    )


@lru_cache(maxsize=4096)
def _address(text: str) -> tuple[int, bytes]:
    host = text.partition("%")[0].strip("[]").replace("*", "::")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return family, socket.inet_pton(family, host).ljust(16, b"\0")
