"""Which program a socket belongs to.

/proc/PID/fd says so exactly, but only to root and the program's own user. Anyone else has to go by
the socket's user and cgroup, which is enough only if no other program shares them.
"""

import re
import sys
import time
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from math import inf
from pathlib import Path

from lagscope.sources.host.cgroups import unified_group
from lagscope.sources.host.files import descriptors_in, names_in, read_text, status_of
from lagscope.sources.host.processes import Process, ProcessTable, all_processes
from lagscope.sources.host.programs import configuration_of, is_go_between
from lagscope.sources.waits.sockets import Socket, namespace_of

_SCAN_SHARE = 0.001  # of a core, for reading one program's descriptors again
_MOST_NAMED_THREADS = 300
_ACCEPTOR = re.compile(r"(https?|ajp)-")
_LISTENS = re.compile(r"(?:listen(?:-port:)?|bind|server\.port| -h)[ \t=]+(\S+)", re.IGNORECASE)


def socket_inodes(root: Path, pids: Iterable[int]) -> set[int] | None:
    """None if this user may not look."""
    inodes: set[int] = set()
    for pid in pids:
        if (targets := descriptors_in(f"{root}/proc/{pid}/fd")) is None:
            return None
        inodes.update(int(each[8:-1]) for each in targets.values() if each.startswith("socket:["))
    return inodes


class Credentials:
    """The users and cgroups that some processes run as."""

    def __init__(self, root: Path, pids: Collection[int]) -> None:
        self.uids = {status.st_uid for pid in pids if (status := status_of(root / f"proc/{pid}"))}
        groups = {read_text(root / f"proc/{pid}/cgroup") for pid in pids}
        found = [(group := unified_group(root, each)) and status_of(group) for each in groups]
        self._cgroups = {each.st_ino.to_bytes(8, sys.byteorder) for each in found if each}

    def may_own(self, socket: Socket) -> bool:
        in_group = not (socket.cgroup and self._cgroups) or socket.cgroup in self._cgroups
        return socket.uid in self.uids and in_group


class ListenerSearch:
    """One look at the processes of a network namespace, to find who is behind its listeners."""

    def __init__(self, root: Path, table: ProcessTable, namespace: int | None) -> None:
        self._root = root
        self._table = table
        processes = all_processes(table)
        self._programs: dict[Process, list[int]] = {}  # a master with its workers
        for process in sorted(processes.values(), key=lambda each: (each.started, each.pid)):
            is_here = namespace_of(root / f"proc/{process.pid}") == namespace
            if is_here and not is_go_between(process):
                self._programs.setdefault(_master(process, processes), []).append(process.pid)
        self._inodes: dict[Process, set[int] | None] = {}
        self._credentials = {key: Credentials(root, pids) for key, pids in self._programs.items()}

    def owner(
        self, listener: Socket, accepted: Sequence[Socket], bystanders: Container[int] = ()
    ) -> Process | None:
        """A master may bind as root; a connection has the user of the worker that accepted it.

        `bystanders` outlived the port's last owner. One that names the port is likely its client.
        """
        sample = next((each for each in accepted if each.inode), listener)
        likely = [key for key, each in self._credentials.items() if each.may_own(sample)]
        for program in (*likely, *self._programs):
            if program not in self._inodes:
                self._inodes[program] = socket_inodes(self._root, self._programs[program][:8])
            if listener.inode in (self._inodes[program] or ()):
                return program
        likely = [program for program in likely if self._inodes[program] is None]
        likely = [program for program in likely if program.pid not in bystanders] or likely
        port = rf"\b{int.from_bytes(listener.port)}\b"
        for words in (self._words_on_listening, self._command):
            if len(likely) > 1:
                likely = [each for each in likely if re.search(port, words(each))] or likely
        return likely[0] if len(likely) == 1 else None

    def _words_on_listening(self, process: Process) -> str:
        """Tomcat's thread `http-nio-8080-exec-1`, nginx's `listen 80`, slapd's `-h URL`."""
        tasks = self._root / f"proc/{process.pid}/task"
        threads = [read_text(tasks / tid / "comm") for tid in names_in(tasks)[:_MOST_NAMED_THREADS]]
        arguments = self._table.arguments(process.pid)
        text = f"{' '.join(arguments)}\n{configuration_of(self._root, arguments)}"
        return " ".join([*filter(_ACCEPTOR.match, threads), *_LISTENS.findall(text)])

    def _command(self, process: Process) -> str:
        """The command line without its URLs, since a port in a URL is another program's."""
        return re.sub(r"\S*://\S*", "", " ".join(self._table.arguments(process.pid)))


def _master(process: Process, processes: Mapping[int, Process]) -> Process:
    while process.forked and (parent := processes.get(process.parent)):
        if is_go_between(parent) or (parent.pid == 1 and parent.name != process.name):
            break
        process = parent
    return process


class OutgoingSockets:
    """Picks one program's own from among the outgoing connections of its namespace."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._is_own: dict[int, bool] = {}  # by inode
        self._own_peers: set[tuple[bytes, bytes]] = set()  # that no one else was seen to call
        self._scan_at = -inf
        self.is_exact = True

    def among(self, sockets: list[Socket], pids: Collection[int], clock: float) -> list[Socket]:
        """`sockets` are those of the program's user.

        Unless `is_exact`, all are taken to be its own.
        """
        if clock >= self._scan_at and any(each.inode not in self._is_own for each in sockets):
            self._scan(sockets, pids, clock)
        if not self.is_exact:
            return sockets
        is_own, peers = self._is_own.get, self._own_peers
        return [s for s in sockets if is_own(s.inode, (s.peer_address, s.peer_port) in peers)]

    def _scan(self, sockets: list[Socket], pids: Collection[int], clock: float) -> None:
        began = time.thread_time()
        inodes = socket_inodes(self._root, pids)
        self._scan_at = clock + (time.thread_time() - began) / _SCAN_SHARE
        self.is_exact = inodes is not None
        before, self._is_own = self._is_own, {s.inode: s.inode in (inodes or ()) for s in sockets}
        self._own_peers |= {(s.peer_address, s.peer_port) for s in sockets if self._is_own[s.inode]}
        # One that is missing for the first time may only have been closed since the look.
        self._own_peers -= {
            (s.peer_address, s.peer_port) for s in sockets if before.get(s.inode) is False
        }
        if len(self._own_peers) > 10_000:
            self._own_peers.clear()
