"""A host's TCP sockets, from what `ss` prints there."""

import re
import socket
from functools import lru_cache

from lagscope.sources.remote.files import RemoteFiles
from lagscope.sources.waits.sockets import CLOSE_WAIT, ESTABLISHED, LISTEN, SYN_SENT, Socket

_SS = "ss -tnie state listening state established state syn-sent state close-wait"
_STATES = {"LISTEN": LISTEN, "ESTAB": ESTABLISHED, "SYN-SENT": SYN_SENT, "CLOSE-WAIT": CLOSE_WAIT}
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


class ListedSockets:
    has_ages = True

    def __init__(self, files: RemoteFiles, namespace_of: int | None) -> None:
        """In the network namespace of that process, which takes root. Raises OSError."""
        self._files = files
        self._command = f"nsenter -t {namespace_of:d} -n {_SS}" if namespace_of else _SS
        self.listeners()

    def listeners(self) -> list[Socket]:
        return self._listed(listening=True)

    def connections(self) -> list[Socket]:
        return self._listed(listening=False)

    def _listed(self, listening: bool) -> list[Socket]:
        output = self._files.kernel.get("output", self._command).decode(errors="replace")
        if not output.startswith("State"):
            raise FileNotFoundError("ss")
        rows = _ROW.findall(output)
        return [_socket(*r) for r in rows if r[0] in _STATES and (r[0] == "LISTEN") == listening]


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
