"""A server's threads: how long they waited for a core, and whether one is stuck in the kernel."""

from collections.abc import Iterable

from lagscope.sources.host.files import HeldFile, names_in
from lagscope.sources.host.processes import Process, state_in

_DORMANT_AFTER = 5  # readings without a run; such a thread is then read only that often
_MOST_READ = 600
_MOST_STATES = 48


class _Thread:
    __slots__ = ("quiet", "ran_ns", "schedstat", "seen", "stat", "waited_ns")

    def __init__(self, directory: str) -> None:
        self.schedstat = HeldFile(f"{directory}/schedstat")
        self.stat = HeldFile(f"{directory}/stat")
        self.seen = b""
        self.waited_ns = self.ran_ns = self.quiet = 0


class Threads:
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

    def any_blocked(self) -> bool:
        """Among the threads that have run lately."""
        for thread in self._active:
            if state_in(thread.stat.read()) == b"D":
                thread.quiet = 0
                return True
        return False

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
