"""Finding the server behind a log: whoever has it open for writing, or whoever feeds that."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from os.path import commonpath
from pathlib import Path
from typing import NamedTuple

from lagscope.model.observations import Origin
from lagscope.parsers.detect import detect_log
from lagscope.parsers.protocol import LogContext
from lagscope.sources.host.files import (
    identity_of,
    is_regular,
    names_in,
    read_bytes,
    read_tail,
    read_text,
    status_of,
)
from lagscope.sources.host.processes import OpenFile, Process, ProcessTable, all_processes
from lagscope.sources.host.programs import SYSLOGS, configuration_of, is_go_between, product_of
from lagscope.sources.logs.resolve import matches_of
from lagscope.sources.remote.addresses import journal_in
from lagscope.sources.remote.paths import name_on_its_host, path_of
from lagscope.sources.waits.sockets import namespace_of

_SYSLOG_TAG = re.compile(rb"^[^\[\n]{0,120} ([\w.-]+)\[(\d{1,7})\]: ", re.MULTILINE)
_OWN_PORT = re.compile(
    rb'(?:CONNECT [^\n]*? to="?\S+:|ACCEPT from \S+ \(IP=\S+:|"server":{[^}]*"port":)(\d+)'
)
_HEAD_BYTES = 1 << 14
_CONTAINER_ID = re.compile(r"[0-9a-f]{64}")
_POD_ID = re.compile(r"(?<=_)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TAGGED_LOGS = 8  # the newest, whose last lines are read for a syslog tag
_MOST_FILES = 2000
_LONGEST_PIPELINE = 3
_SYSTEM_DEPTH = 2  # everything shares `/`, and much shares `/opt`


class Writers(NamedTuple):
    processes: tuple[Process, ...] = ()  # oldest first
    carrier: str = ""  # the program that writes the file on the server's behalf
    is_guess: bool = False  # its open files could not be seen
    ports: Container[int] = ()  # of a guess: those that its log says clients connected to


class WriterSearch:
    """One look through open files, at every process or only at `among`."""

    def __init__(self, table: ProcessTable, root: Path, among: Iterable[int] | None = None) -> None:
        self._table = table
        self._root = root
        found = all_processes(table).values() if among is None else map(table.process, among)
        self._processes = {
            each.pid: each for each in found if each and each.state != "Z" and not each.kernel
        }
        self._processes.pop(table.own_pid or 0, None)

    def find(self, paths: Sequence[str], never_guessed: Container[int] = ()) -> Writers:
        """Find the writer.

        During a restart, do not take another instance of the same product for it.
        """
        logs = files_named_by(paths)
        if not logs:
            return Writers(tuple(self._in_units(paths)))
        names = {name for log in logs for name in (log.name, log.resolve().name)}
        identities = {identity_of(log) for log in logs}
        # Compare names first, because a stat of an open file could hang on a dead NFS mount.
        holders = self._writing(
            lambda file: (
                file.target.rpartition("/")[2] in names and identity_of(file.handle) in identities
            )
        )
        servers = self._servers_among(holders)
        carrier = holders[0].name if holders and not servers else ""
        if not servers:
            servers = (
                self._named_by_tags(logs) or self._in_container(logs) or self._feeding(holders)
            )
        if not servers and not holders and (likeliest := self._likeliest(logs, never_guessed)):
            return Writers(tuple(likeliest), is_guess=True, ports=ports_named_in(logs))
        servers.sort(key=lambda process: (process.started, process.pid))
        return Writers(tuple(servers), carrier)

    def _writing(self, wanted: Callable[[OpenFile], bool]) -> list[Process]:
        return [
            process
            for pid, process in self._processes.items()
            if any(map(self._table.is_written, filter(wanted, self._table.open_files(pid) or ())))
        ]

    def _servers_among(self, processes: Iterable[Process]) -> list[Process]:
        """A known server outranks, say, the script that opened the log for it."""
        others = [process for process in processes if not is_go_between(process)]
        return [process for process in others if product_of(process, self._table)] or others

    def _feeding(self, carriers: list[Process]) -> list[Process]:
        for _ in range(_LONGEST_PIPELINE):
            pipes = {
                file.target
                for carrier in carriers
                if carrier.name not in SYSLOGS
                for file in self._table.open_files(carrier.pid) or ()
                if file.target.startswith("pipe:") and not self._table.is_written(file)
            }
            if not pipes:
                break
            carriers = self._writing_to(pipes)
            if servers := self._servers_among(carriers):
                # A supervisor reads from many programs, and any of them could be the one.
                return servers if len({server.name for server in servers}) == 1 else []
        return []

    def _writing_to(self, pipes: set[str]) -> list[Process]:
        return self._writing(lambda file: file.target in pipes)

    def _named_by_tags(self, logs: list[Path]) -> list[Process]:
        tags = Counter(tag for log in logs[:TAGGED_LOGS] for tag in syslog_tags(log))
        for (name, pid), _ in tags.most_common():
            process = self._processes.get(pid)
            if process and process.name == name and product_of(process, self._table):
                return [process]
        return []

    def _in_container(self, logs: list[Path]) -> list[Process]:
        """Runtimes put the id of the container or pod in the log's path, and in its cgroup.

        Kubernetes has only the pod's in the file's path, and the container's in a link to it.
        """
        files = {log.resolve() for log in logs}
        directory = self._root / "var/log/containers"
        links = [name for name in names_in(directory) if (directory / name).resolve() in files]
        paths = " ".join(map(str, (*logs, *files, *links)))
        pods = [uid for each in _POD_ID.findall(paths) for uid in (each, each.replace("-", "_"))]
        for ids in filter(None, (_CONTAINER_ID.findall(paths), pods)):
            if servers := self._servers_among(
                process
                for pid, process in self._processes.items()
                if any(map(read_text(self._root / f"proc/{pid}/cgroup").__contains__, ids))
            ):
                return servers
        return []

    def _in_units(self, paths: Sequence[str]) -> list[Process]:
        """A unit's processes are those in the cgroup of its name."""
        units = [journal[1] for journal in map(journal_in, paths) if journal]
        wanted = [f"*/{unit}{end}" for unit in units for end in ("", ".service", ".service/*")]
        found = self._servers_among(
            process
            for pid, process in (self._processes.items() if units else ())
            for group in read_text(self._root / f"proc/{pid}/cgroup").splitlines()
            if any(fnmatchcase(group, each) for each in wanted)
        )
        return sorted(set(found), key=lambda process: (process.started, process.pid))

    def _likeliest(self, logs: list[Path], excluded: Container[int]) -> list[Process]:
        """Guess the log's server among those whose open files this user cannot see.

        It must use the log's protocol. The signs, from best to worst: its configuration names the
        log, it is not in a container, its command line names a place near the log, the log's path
        has its name, and its user owns the log. A tie gives no answer.
        """
        log, owner = Path("/", name_on_its_host(logs[0].resolve())), status_of(logs[0])
        protocol = next(filter(None, map(_protocol_of, logs[:TAGGED_LOGS])), None)
        here = namespace_of(self._root / "proc/self")
        fits: dict[int, tuple[int, ...]] = {}
        for pid, process in self._processes.items():
            product = product_of(process, self._table)
            parent = self._processes.get(process.parent)
            if not product or pid in excluded or (parent and parent.name == process.name):
                continue
            arguments, directory = self._table.arguments(pid), self._root / f"proc/{pid}"
            named = map(Path, re.findall(r"/[^\s:;=]+", " ".join(arguments)))
            depth = max((len(Path(commonpath([log, each])).parts) for each in named), default=0)
            user = status_of(directory)
            is_configured = str(log) in configuration_of(self._root, arguments)
            hints = (
                depth if depth > _SYSTEM_DEPTH + ("log" in log.parts[:3]) else 0,
                product.name in str(log) or process.name in str(log),
                bool(user and owner and user.st_uid == owner.st_uid != 0),
            )
            may_fit = is_configured or (any(hints) and protocol in (None, product.protocol))
            if may_fit and self._table.open_files(pid) is None:
                fits[pid] = is_configured, namespace_of(directory) == here, *hints
        best = [pid for pid, fit in fits.items() if fit == max(fits.values())]
        return [self._processes[pid] for pid in best] if len(best) == 1 else []


def _protocol_of(log: Path) -> str:
    tail = read_tail(log)
    lines = tail[tail.find(b"\n") + 1 : tail.rfind(b"\n") + 1]
    parser = detect_log(lines, LogContext(Origin("", log.name))) if lines else None
    return parser.source.protocol if parser else ""


def files_named_by(paths: Sequence[str]) -> list[Path]:
    """Newest first."""
    found: dict[Path, float] = {}
    for path in paths:
        with suppress(OSError):
            for file in [path_of(path)] if is_regular(path) else matches_of(path):
                found[file] = file.stat().st_mtime
    return sorted(found, key=found.__getitem__, reverse=True)[:_MOST_FILES]


def ports_named_in(logs: Sequence[Path]) -> set[int]:
    """A directory server logs the port that each client connected to."""
    ends = (read_bytes(log, _HEAD_BYTES) + read_tail(log) for log in logs[:TAGGED_LOGS])
    return {int(port) for text in ends for port in _OWN_PORT.findall(text)}


def syslog_tags(log: str | Path) -> list[tuple[str, int]]:
    """The program and pid before each of the file's last lines: `slapd[812]:`."""
    return [(name.decode(), int(pid)) for name, pid in _SYSLOG_TAG.findall(read_tail(log))]
