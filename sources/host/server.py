"""Keeping hold of a server's processes, through reloads and restarts."""

from collections.abc import Container, Sequence
from math import inf
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from lagscope.model.inputs import STANDARD_INPUT
from lagscope.sources.host.files import read_tail
from lagscope.sources.host.processes import Process, ProcessTable, all_processes
from lagscope.sources.host.programs import CARRIERS
from lagscope.sources.host.server_meter import ServerMeter
from lagscope.sources.host.visibility import sees_other_users
from lagscope.sources.host.writers import TAGGED_LOGS, Writers, WriterSearch, files_named_by

_FIRST_RETRY_S = 4
_LAST_RETRY_S = 120
_YOUNG_S = 90  # a JVM may take this long to open its access log
_MOST_YOUNG = 40
_LOGS_ANSWER_WITHIN_S = 1.5
_FIND_IT = "give its process id with --pid"


class Watched(NamedTuple):
    log_paths: tuple[str, ...] = ()
    pid: int | None = None
    ports: tuple[int, ...] = ()  # that it listens on, where its sockets cannot be told from others'


class Server:
    def __init__(self, watched: Watched, table: ProcessTable, root: Path) -> None:
        self.watched = watched
        self.members: dict[int, Process] = {}  # oldest first
        self.meter: ServerMeter | None = None
        self.successor: Process | None = None  # whoever has its port, while it has no process
        self.bystanders: set[int] = set()  # that already ran when its last process ended
        self._table = table
        self._root = root
        self._logs = [path for path in watched.log_paths if path != STANDARD_INPUT]
        self._by_pid = False
        self._last: Process | None = None
        self._search = Writers()
        self._probe: Thread | None = None
        self._young: dict[int, float] = {}
        self._retry_at, self._retry_s = -inf, _FIRST_RETRY_S

    @property
    def leader(self) -> Process | None:
        return next(iter(self.members.values()), None)

    @property
    def is_guess(self) -> bool:
        return self._search.is_guess and not self._by_pid

    @property
    def logged_ports(self) -> Container[int]:
        return self._search.ports

    @property
    def logs_are_blocked(self) -> bool:
        return self._probe is not None and self._probe.is_alive()

    @property
    def why_unknown(self) -> str:
        """Why there is no process, with the remedy."""
        if self.watched.pid is not None:
            return f"there is no process {self.watched.pid}; check --pid"
        if not self._logs:
            return f"no log file is being followed; {_FIND_IT}"
        if self._search.carrier:
            return f"{self._search.carrier} writes the log on its behalf; {_FIND_IT}"
        if not sees_other_users(self._root):
            return f"other users' open files cannot be seen; {_FIND_IT}, or run as root"
        return f"no process has the log open for writing; {_FIND_IT}"

    def start(self, time: float) -> None:
        given = self._table.process(self.watched.pid) if self.watched.pid else None
        self._by_pid = given is not None and given.state != "Z"
        if given and self._by_pid:
            self._take([given], time)
        else:
            self._look(time)

    def close_span(
        self, newcomers: Sequence[Process], time: float, *, strained: bool
    ) -> tuple[dict[str, float], list[str]]:
        """Its readings since this was last called, and what happened to it, in words."""
        meter, events = self.meter, self._refresh(newcomers, time)
        if meter and meter is self.meter:
            return meter.close_span(self.members, time, strained=strained), events
        return {}, events

    def _refresh(self, newcomers: Sequence[Process], time: float) -> list[str]:
        events = []
        if leader := self.leader:
            again = ((self._table.process(pid), old) for pid, old in self.members.items())
            self.members = {
                now.pid: now
                for now, old in again
                if now and now.started == old.started and _is_alive(now)
            }
            self._admit(newcomers)
            if not self.members:
                events.append(f"{leader.name} (pid {leader.pid}) has ended")
                self.meter, self._by_pid, self._last = None, False, leader
                self.bystanders = all_processes(self._table).keys() - {p.pid for p in newcomers}
                self._retry_at, self._retry_s = time, _FIRST_RETRY_S
        if not self.members:
            if self._logs:
                self._young.update(dict.fromkeys((each.pid for each in newcomers), time))
            self._look(time)
            successor = self.successor and self._table.process(self.successor.pid)
            if successor and _is_alive(successor) and not self.members:
                self._take([successor], time)
            self.successor = None
            if (leader := self.leader) and self._last:
                events = [f"{leader.name} restarted: pid {self._last.pid} is now {leader.pid}"]
        return events

    def _look(self, time: float) -> None:
        """Search all processes now and then, and recently started ones in between."""
        if not self._logs:
            return
        if time >= self._retry_at or self._young_writer(time):
            self._search = self._writers()
            self._retry_at = time + self._retry_s
            self._retry_s = min(self._retry_s * 2, _LAST_RETRY_S)
            if self._search.processes:
                self._take(self._search.processes, time)

    def _young_writer(self, time: float) -> bool:
        """Check new processes for the log: every second at first, then every few seconds."""
        ages = {pid: round(time - seen) for pid, seen in self._young.items()}
        living = [pid for pid, age in ages.items() if age < _YOUNG_S and self._table.process(pid)]
        self._young = {pid: self._young[pid] for pid in living[-_MOST_YOUNG:]}
        due = [pid for pid in self._young if ages[pid] < 3 or ages[pid] % 3 == 0]
        return bool(due and self._writers(due).processes)

    def _writers(self, among: Sequence[int] | None = None) -> Writers:
        """Try in a thread first, because a lease or a dead NFS mount blocks any access."""
        if not self.logs_are_blocked:
            self._probe = Thread(target=self._touch_logs, name="trying the logs", daemon=True)
            self._probe.start()
            self._probe.join(_LOGS_ANSWER_WITHIN_S)
        if self.logs_are_blocked:
            return self._search._replace(processes=())
        return WriterSearch(self._table, self._root, among).find(self._logs, self.bystanders)

    def _touch_logs(self) -> None:
        for log in files_named_by(self._logs)[:TAGGED_LOGS]:
            read_tail(log)

    def _take(self, processes: Sequence[Process], time: float) -> None:
        self.members = {process.pid: process for process in processes}
        self._admit(list(all_processes(self._table).values()))
        self._young = {}
        self.meter = ServerMeter(self._table, self._root, self.members, time)

    def _admit(self, candidates: Sequence[Process]) -> None:
        """Add workers to their master's server. With --pid, any other child is added too."""
        for process in sorted(candidates, key=lambda each: (each.started, each.pid)):
            parent = self.members.get(process.parent)
            if not parent or process.pid == self._table.own_pid or not _is_alive(process):
                continue
            if process.name == parent.name or (self._by_pid and process.name not in CARRIERS):
                self.members.setdefault(process.pid, process)


def _is_alive(process: Process) -> bool:
    return process.state != "Z" or process.threads > 1  # the main thread alone may have left
