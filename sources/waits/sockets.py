"""Reads the TCP sockets of a network namespace, as `ss -tin` does. It needs no privilege."""

import ctypes
import os
import socket
import struct
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import NamedTuple, Protocol
from weakref import finalize

from lagscope.sources.host.files import read_bytes, status_of
from lagscope.sources.remote.paths import remote_path

ESTABLISHED, SYN_SENT, CLOSE_WAIT, LISTEN = 1, 2, 8, 10
_CONNECTED = (ESTABLISHED, SYN_SENT, CLOSE_WAIT)
_NETLINK_SOCK_DIAG = 4
# The older request covers IPv4 and IPv6 in one walk of the kernel's table, which halves the cost.
_TCPDIAG_GETSOCK, _DUMP_REQUEST = 18, 0x301
_REQUEST = struct.Struct("=IHHII3xB48xII")
_HEADER = struct.Struct("=IH")
_ERROR, _DONE = 2, 3
_ATTRIBUTES_AT = 88
_TCP_INFO, _CGROUP_ID = 2, 21
_CLONE_NEWNET = 0x40000000
_MOST_TABLE_BYTES = 32 << 20


class Socket(NamedTuple):
    """Ports and addresses stay as the kernel gives them, since most are never shown."""

    family: int
    state: int
    port: bytes
    peer_port: bytes
    address: bytes
    peer_address: bytes
    unread: int  # bytes; of a listener, connections not yet accepted
    unacknowledged: int
    uid: int
    inode: int  # 0 until it is accepted
    cgroup: bytes = b""  # the id of its version 2 group, from Linux 5.9 on
    sent_ms: int = 0  # since it last sent data
    received_ms: int = 0
    acknowledged_ms: int = 0  # since it last got an ACK
    resent: int = 0  # segments, since it was opened
    sent_bytes: int = -1  # -1 where the kernel does not say
    received_bytes: int = -1
    resent_needlessly: int = 0  # the peer said that it had these already


class SocketTable(Protocol):
    has_ages: bool
    leeway: float = 1  # times as much as usual may be spent on closer looks in an incident

    def cpu_s(self) -> float:
        """A clock that the cost of a look is read from."""
        return time.thread_time()

    def listeners(self) -> list[Socket]: ...

    def connections(self) -> list[Socket]: ...


def port_bytes(port: int) -> bytes:
    return port.to_bytes(2)


@lru_cache(maxsize=1024)
def host_of(family: int, address: bytes) -> IPv4Address | IPv6Address:
    """A JVM reaches IPv4 peers through IPv6 sockets; both give the same here."""
    if family == socket.AF_INET:
        return IPv4Address(address[:4])
    return IPv6Address(address).ipv4_mapped or IPv6Address(address)


@lru_cache(maxsize=1024)
def is_loopback(family: int, address: bytes) -> bool:
    return host_of(family, address).is_loopback


@lru_cache(maxsize=1024)
def address_text(family: int, address: bytes, port: bytes) -> str:
    host = host_of(family, address)
    return f"{f'[{host}]' if host.version == 6 else host}:{int.from_bytes(port)}"


def namespace_of(process: Path) -> int | None:
    """A number for the network namespace of /proc/PID that any user may ask for."""
    status = status_of(process / "net/tcp")
    return status.st_ino if status else None


def socket_table(root: Path, pid: int | None) -> SocketTable:
    """The best that this user can get for the namespace of that process, or for our own."""
    own = root / "proc/self"
    process = root / f"proc/{pid}" if pid else own
    if remote := remote_path(root):
        from lagscope.sources.remote.sockets import ListedSockets

        with suppress(OSError):  # there is no `ss`, or no right to enter the namespace
            is_apart = namespace_of(process) != namespace_of(own)
            return ListedSockets(remote.files, pid if is_apart else None)
    elif root == Path("/") and sys.platform == "linux":
        try:
            if namespace_of(process) == namespace_of(own):
                return KernelSockets(_diagnostic_socket())
            with ThreadPoolExecutor(1) as apart:  # the thread stays in that namespace, and ends
                return KernelSockets(apart.submit(_diagnostic_socket_in, process).result())
        except OSError:
            pass  # no right to enter it, or a sandbox without socket diagnostics
    return ProcSockets(process / "net")


def _diagnostic_socket() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG)


def _diagnostic_socket_in(process: Path) -> socket.socket:
    with (process / "ns/net").open("rb") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "cannot enter the network namespace")
    return _diagnostic_socket()


_Unpack = Callable[[bytes, int], tuple[int | bytes, ...]]


class KernelSockets(SocketTable):
    has_ages = True

    def __init__(self, link: socket.socket) -> None:
        """Raises OSError if the kernel does not answer."""
        self._link = link
        finalize(self, link.close)
        self._layouts: dict[int, _Unpack] = {}  # by the length of a message
        self.listeners()

    def listeners(self) -> list[Socket]:
        return self._dump(1 << LISTEN, 0)

    def connections(self) -> list[Socket]:
        return self._dump(sum(1 << state for state in _CONNECTED), 1 << _TCP_INFO - 1)

    def _dump(self, states: int, extras: int) -> list[Socket]:
        header = (_REQUEST.size, _TCPDIAG_GETSOCK, _DUMP_REQUEST, 0, 0)
        self._link.send(_REQUEST.pack(*header, extras, states, 0))
        found: list[Socket] = []
        layouts, read_header, new = self._layouts, _HEADER.unpack_from, tuple.__new__
        while True:
            data, at = self._link.recv(1 << 15), 0
            while at < len(data):
                length, kind = read_header(data, at)
                if kind in (_DONE, _ERROR):
                    if code := -struct.unpack_from("=i", data, at + 16)[0]:
                        raise OSError(code, os.strerror(code))
                    return found
                if length not in layouts:
                    layouts[length] = _layout_of(data[at : at + length])
                found.append(new(Socket, layouts[length](data, at)))
                at += length


def _layout_of(message: bytes) -> _Unpack:
    """Which attributes come, and how long they are, depends on the kernel and on our rights."""
    places, at = {}, _ATTRIBUTES_AT
    while at < len(message):
        length, kind = struct.unpack_from("=HH", message, at)
        places[kind] = at + 4, length - 4
        at += max(length + 3 & ~3, 4)
    layout = "=16xBB2x2s2s16s16s16xIIII"
    info_at, info_length = places.get(_TCP_INFO, (len(message), 0))
    if (cgroup_at := places.get(_CGROUP_ID, (info_at, 0))[0]) < info_at:
        layout += f"{cgroup_at - _ATTRIBUTES_AT}x8s"
    else:
        layout += "0s"
    if info_length:
        layout += f"{info_at - struct.calcsize(layout) + 44}xI4xII40xI"
    if info_length >= 136:
        layout += "16xQQ"
    if info_length >= 220:
        layout += "80xI"
    unpack = struct.Struct(layout).unpack_from
    absent = tuple(Socket._field_defaults[name] for name in Socket._fields[len(unpack(message)) :])
    return (lambda data, at: unpack(data, at) + absent) if absent else unpack


class ProcSockets(SocketTable):
    """From /proc/PID/net/tcp, which has the queues and not the ages."""

    has_ages = False

    def __init__(self, net: Path) -> None:
        self._net = net

    def listeners(self) -> list[Socket]:
        return self._read((LISTEN,))

    def connections(self) -> list[Socket]:
        return self._read(_CONNECTED)

    def _read(self, states: tuple[int, ...]) -> list[Socket]:
        if not (ipv4 := read_bytes(self._net / "tcp", _MOST_TABLE_BYTES)):
            raise FileNotFoundError(self._net / "tcp")
        ipv6 = read_bytes(self._net / "tcp6", _MOST_TABLE_BYTES)
        return [
            each for table in (ipv4, ipv6) for each in sockets_in(table) if each.state in states
        ]


def sockets_in(table: bytes) -> list[Socket]:
    """The rows of /proc/net/tcp or tcp6."""
    found = []
    for line in table.splitlines()[1:]:
        if len(row := line.replace(b":", b" ").split()) < 14:
            continue
        family = socket.AF_INET if len(row[1]) == 8 else socket.AF_INET6
        ports = port_bytes(int(row[2], 16)), port_bytes(int(row[4], 16))
        addresses = _address_bytes(row[1]), _address_bytes(row[3])
        queues = int(row[7], 16), int(row[6], 16)
        owner = int(row[11]), int(row[13])
        found.append(Socket(family, int(row[5], 16), *ports, *addresses, *queues, *owner))
    return found


@lru_cache(maxsize=1024)
def _address_bytes(text: bytes) -> bytes:
    """It is printed as 32-bit words in the host's byte order."""
    words = [int(text[at : at + 8], 16) for at in range(0, len(text), 8)]
    return struct.pack(f"={len(words)}I", *words).ljust(16, b"\0")
