"""The `server_` readings of one running server."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from lagscope.sources.host.cgroups import ControlGroups
from lagscope.sources.host.counters import growth
from lagscope.sources.host.files import HeldFile, names_in, read_text, status_of
from lagscope.sources.host.kernel import tcp_totals
from lagscope.sources.host.processes import Process, ProcessTable, ProcTable, state_in
from lagscope.sources.host.remote_mounts import RemoteMounts

_STOPPED = (b"T", b"t")
_MOST_STATES_PER_STEP = 16
_FEW_STATES = 2
_LONGEST_SEEN_STEP_S = 1.5
_MOUNTS_EVERY_S = 30
_DORMANT_AFTER = 5  # readings without a run; such a thread is then read only that often
_MOST_READ = 600
_MOST_STATES = 48


class _Share:
    """How much of the time a condition held, from looking now and then."""

    def __init__(self) -> None:
        self._held = False
        self._held_s = self._seen_s = 0.0

    def look(self, holds: bool, seconds: float) -> None:
        if seconds <= _LONGEST_SEEN_STEP_S:
            self._seen_s += seconds
            self._held_s += seconds * (holds + self._held) / 2
        self._held = holds

    def take_ms(self, seconds: float) -> float | None:
        """Per second; unknown if most of the time went by unseen."""
        held_s, seen_s = self._held_s, self._seen_s
        self._held_s = self._seen_s = 0.0
        return 1000 * held_s / seen_s if seen_s > seconds / 2 else None


class ServerMeter:
    def __init__(
        self, table: ProcessTable, root: Path, members: Mapping[int, Process], time: float
    ) -> None:
        self._table = table
        self._root = root
        self._members = members
        self._opened = self._stepped = time
        self.stopped = False  # at the last step
        self.blocked_on = ""  # the remote mount that a thread waited for at the last step
        self._stopped, self._blocked, self._mount_blocked = _Share(), _Share(), _Share()
        self._mounts = RemoteMounts(root, table, _worker_of(members))
        self._mounts_read = time
        self._states: dict[int, HeldFile] = {}
        self._turns: list[int] = []
        self._tcp: dict[str, float] = {}
        self._network_of, self._has_own_network = root, False
        self.groups: ControlGroups | None = None
        self._threads = _Threads(table.proc) if isinstance(table, ProcTable) else None
        self._kernel_readings(1, strained=False)
        self._adopt(members)

    def step(
        self, time: float, *, anyone_blocked: bool, disks_busy: bool, closely: bool = True
    ) -> None:
        """Look at the states. Threads are looked at only when one could be waiting for storage."""
        seconds, self._stepped = time - self._stepped, time
        frozen = self.groups is not None and self.groups.frozen()
        self.stopped = frozen or self._any_stopped(
            _MOST_STATES_PER_STEP if closely else _FEW_STATES
        )
        self._stopped.look(self.stopped, seconds)
        if self._threads:
            # A wait for a network file system does not count among the host's waits for I/O.
            may_block = (anyone_blocked or self._mounts.in_use) and not self.stopped
            thread = self._threads.blocked() if may_block else ""
            self.blocked_on = thread and self._mounts.waited_for(thread, disks_busy=disks_busy)
            self._blocked.look(bool(thread) and not self.blocked_on, seconds)
            self._mount_blocked.look(bool(self.blocked_on), seconds)

    def close_span(
        self, members: Mapping[int, Process], time: float, *, strained: bool
    ) -> dict[str, float]:
        seconds, self._opened = max(time - self._opened, 1e-3), time
        cpu_s = faults = 0.0
        for pid, process in members.items():
            before = self._members.get(pid)
            cpu_s += max(process.cpu_s - (before.cpu_s if before else 0), 0)
            faults += max(process.major_faults - (before.major_faults if before else 0), 0)
        self._adopt(members)
        if time - self._mounts_read >= _MOUNTS_EVERY_S:
            self._mounts = RemoteMounts(self._root, self._table, _worker_of(members))
            self._mounts_read = time
        readings = {
            "server_cpu_pct": 100 * cpu_s / seconds,
            "server_major_faults": faults / seconds if self._threads else None,
            "server_stopped_ms": self._stopped.take_ms(seconds),
            "server_blocked_ms": self._blocked.take_ms(seconds),
            "server_mount_blocked_ms": self._mount_blocked.take_ms(seconds) or None,
            **self._kernel_readings(seconds, strained=strained),
        }
        return {name: value for name, value in readings.items() if value is not None}

    def _adopt(self, members: Mapping[int, Process]) -> None:
        if members.keys() != set(self._turns):
            self._turns = list(members)
            # The main thread's file, since the process's own adds up all the threads.
            self._states = {
                pid: self._states.get(pid) or HeldFile(self._root / f"proc/{pid}/task/{pid}/stat")
                for pid in members
            }
        self._members = members

    def _any_stopped(self, most: int) -> bool:
        """With many workers, check a few in turn.

        One that was stopped is checked first next time.
        """
        for place, pid in enumerate(self._turns[:most]):
            if self._state_of(pid) in _STOPPED:
                self._turns = self._turns[place:] + self._turns[:place]
                return True
        self._turns = self._turns[most:] + self._turns[:most]
        return False

    def _state_of(self, pid: int) -> bytes:
        if self._threads:
            return state_in(self._states[pid].read())
        process = self._table.process(pid)
        return process.state.encode() if process else b""

    def _kernel_readings(self, seconds: float, *, strained: bool) -> dict[str, float]:
        if not self._threads:
            return {}
        directory = self._root / f"proc/{_worker_of(self._members)}"
        readings = self._own_network(directory, seconds)
        waited_ms = self._threads.waited_ms(self._members.values(), thorough=strained)
        if waited_ms is not None:
            readings["server_runq_ms"] = waited_ms / seconds
        membership = read_text(directory / "cgroup")
        if self.groups and membership in (self.groups.membership, ""):
            readings.update(self.groups.readings(seconds))
        else:
            self.groups = ControlGroups(self._root, membership)
        return readings

    def _own_network(self, directory: Path, seconds: float) -> dict[str, float]:
        """A server in a network namespace of its own has TCP counters of its own."""
        if directory != self._network_of:
            theirs, ours = (
                status_of(each / "net/snmp") for each in (directory, self._root / "proc")
            )
            self._network_of = directory
            self._has_own_network = bool(theirs and ours and theirs.st_ino != ours.st_ino)
        if not self._has_own_network:
            return {}
        before, self._tcp = self._tcp, tcp_totals(directory / "net")
        return growth(before, self._tcp, seconds)


def _worker_of(members: Mapping[int, Process]) -> int:
    """Pick a worker for the cgroup: a master or a helper may be under different limits."""
    leader = next(iter(members.values()))
    if not (workers := [each for each in members.values() if each.name == leader.name][1:]):
        workers = [each for each in members.values() if each.parent in members]
    return workers[-1].pid if workers else leader.pid


class _Thread:
    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.schedstat = HeldFile(f"{directory}/schedstat")
        self.stat = HeldFile(f"{directory}/stat")
        self.seen = b""
        self.waited_ns = self.ran_ns = self.quiet = 0


class _Threads:
    """How long a server's threads waited for a core, and whether one is stuck in the kernel."""

    def __init__(self, proc: str) -> None:
        self._proc = proc
        self._threads: dict[int, dict[str, _Thread]] = {}
        self._active: list[_Thread] = []
        self._readings = 0
        self._measurable = False

    def waited_ms(self, processes: Iterable[Process], *, thorough: bool = False) -> float | None:
        """Time in the run queue since the last call. A new thread counts from its birth."""
        self._readings += 1
        self._threads = {process.pid: self._threads_of(process) for process in processes}
        threads = [thread for each in self._threads.values() for thread in each.values()]
        due = [
            thread
            for turn, thread in enumerate(threads, self._readings)
            if thorough or thread.quiet < _DORMANT_AFTER or turn % _DORMANT_AFTER == 0
        ]
        if len(due) > _MOST_READ and self._readings > 1:
            first = self._readings * _MOST_READ % len(due)
            due = (due[first:] + due[:first])[:_MOST_READ]
        waited_ns = sum(map(self._read, due))
        active = [thread for thread in threads if thread.quiet < _DORMANT_AFTER]
        active.sort(key=lambda thread: -thread.ran_ns)
        for thread in set(self._active).difference(active[:_MOST_STATES]):
            thread.stat.close()
        self._active = active[:_MOST_STATES]
        return waited_ns / 1e6 if self._measurable and self._readings > 1 else None

    def blocked(self) -> str:
        """The directory of one in uninterruptible sleep, among those that have run lately."""
        for thread in self._active:
            if state_in(thread.stat.read()) == b"D":
                thread.quiet = 0
                return thread.directory
        return ""

    def _threads_of(self, process: Process) -> dict[str, _Thread]:
        known = self._threads.get(process.pid, {})
        if len(known) == process.threads and self._readings % _DORMANT_AFTER:
            return known
        tasks = f"{self._proc}/{process.pid}/task"
        return {tid: known.get(tid) or _Thread(f"{tasks}/{tid}") for tid in names_in(tasks)}

    def _read(self, thread: _Thread) -> int:
        content = thread.schedstat.read()
        if content == thread.seen or not content:
            thread.quiet += 1
            return 0
        thread.seen, thread.quiet = content, 0
        ran_ns, waited_ns, _ = map(int, content.split())
        self._measurable |= ran_ns > 0  # a kernel that does not count writes zeros
        grown = max(waited_ns - thread.waited_ns, 0)
        thread.ran_ns, thread.waited_ns = ran_ns, waited_ns
        return grown
