"""What the system tells about a process: from /proc on Linux, and from psutil elsewhere."""

import os
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from lagscope.sources.host.files import (
    HeldFile,
    descriptors_in,
    names_in,
    numbers_after,
    read_bytes,
    read_link,
)
from lagscope.sources.remote.paths import remote_path

TICKS_PER_S = os.sysconf("SC_CLK_TCK")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_FORKED_WITHOUT_EXEC = 0x40
_KERNEL_THREAD = 0x200000
_MOST_DESCRIPTORS = 20_000
_MOST_THREADS_SUMMED = 64
_MOST_COMMAND_BYTES = 1 << 17
_MOST_PROBED = 40
_MOST_NEWCOMERS = 200
_STATES = {"stopped": "T", "tracing-stop": "t", "disk-sleep": "D", "zombie": "Z"}  # psutil's


class Process(NamedTuple):
    pid: int
    name: str
    parent: int
    started: float  # in seconds, on a clock of the table's own
    state: str = "S"
    cpu_s: float = 0
    nice: int = 0
    threads: int = 1
    resident_bytes: int = 0
    major_faults: int = 0
    reaped_cpu_s: float = 0  # of the children that it has waited for
    reaped_faults: int = 0  # grows with every such child, however brief
    forked: bool = False  # still runs its parent's program
    kernel: bool = False


class OpenFile(NamedTuple):
    descriptor: int
    target: str  # as the process sees it, or `pipe:[N]`
    handle: str  # a path that reaches the file from here


class ProcessTable:
    """What psutil tells on any system. `ProcTable` reads /proc, which is cheaper and says more."""

    own_pid: int | None = os.getpid()  # lagscope's, if it is among them
    listing_s = 3e-6  # of CPU, to list a process and ask for its `cpu_clock`

    def pids(self) -> list[int]:
        return psutil.pids()

    def process(self, pid: int) -> Process | None:
        """None once it is gone, and for a thread."""
        try:
            process = psutil.Process(pid)
            with process.oneshot():
                times = process.cpu_times()
                return Process(
                    pid,
                    process.name(),
                    process.ppid(),
                    process.create_time(),
                    _STATES.get(process.status(), "S"),
                    times.user + times.system,
                    process.nice(),
                    process.num_threads(),
                    process.memory_info().rss,
                )
        except (psutil.Error, OSError):
            return None

    def arguments(self, pid: int) -> list[str]:
        try:
            return psutil.Process(pid).cmdline()
        except (psutil.Error, OSError):
            return []

    def open_files(self, pid: int) -> list[OpenFile] | None:
        """Without its sockets. None if this user may not look."""
        try:
            return [OpenFile(f.fd, f.path, f.path) for f in psutil.Process(pid).open_files()]
        except (psutil.Error, OSError) as error:
            return None if isinstance(error, psutil.AccessDenied) else []

    def is_written(self, file: OpenFile) -> bool:
        return True  # psutil does not say, so programs that only read logs are told by their names

    def disk_bytes(self, pid: int) -> tuple[int, int] | None:
        """Read and written, by the process and by every child that it has waited for."""
        return None

    def own_disk_bytes(self, process: Process) -> tuple[int, int] | None:
        """The same by its living threads alone."""
        return None

    def cpu_clock(self, pid: int) -> int | None:
        """Nanoseconds of CPU, where that is much cheaper to ask than `process`."""
        return None

    def last_pid(self) -> int | None:
        """The id most recently given to a process or thread."""
        return None

    def start_time(self, process: Process) -> float:
        """When it started, by the wall clock."""
        return process.started


def process_table(root: Path) -> ProcessTable:
    return ProcTable(root) if (root / "proc/stat").exists() else ProcessTable()


def all_processes(table: ProcessTable) -> dict[int, Process]:
    """Every living program, without the kernel's threads."""
    found = (table.process(pid) for pid in table.pids())
    return {each.pid: each for each in found if each and not each.kernel and each.state != "Z"}


class Newcomers:
    """The processes that have started since last asked."""

    def __init__(self, table: ProcessTable) -> None:
        self._table = table
        self._last_pid, self._known = table.last_pid(), set(table.pids())

    def take(self) -> list[Process]:
        earlier, self._last_pid = self._last_pid, self._table.last_pid()
        if earlier and self._last_pid and 0 <= self._last_pid - earlier <= _MOST_PROBED:
            pids = list(range(earlier + 1, self._last_pid + 1))  # cheaper than listing thousands
        else:
            known, self._known = self._known, set(self._table.pids())
            pids = sorted(self._known - known)[-_MOST_NEWCOMERS:]
        found = [each for each in map(self._table.process, pids) if each and not each.kernel]
        self._known.update(each.pid for each in found)
        return found


def state_in(stat_line: bytes) -> bytes:
    start = stat_line.rfind(b")") + 2
    return stat_line[start : start + 1]


class ProcTable(ProcessTable):
    def __init__(self, root: Path) -> None:
        self.proc = str(root / "proc")
        self._load = HeldFile(root / "proc/loadavg")
        # System calls take the same ids only if this /proc is of our own namespace.
        self._remote = remote_path(root)
        self._is_ours = not self._remote and read_link(root / "proc/self") == str(os.getpid())
        self._page_bytes = self._remote.host.page_bytes if self._remote else _PAGE_BYTES
        if self._remote:
            self.own_pid, self.listing_s = None, 80e-6

    def pids(self) -> list[int]:
        return [int(name) for name in names_in(self.proc) if name.isdigit()]

    def process(self, pid: int) -> Process | None:
        head, _, tail = read_bytes(f"{self.proc}/{pid}/stat").rpartition(b")")
        fields = tail.split(None, 36)
        if len(fields) < 36 or fields[35] == b"-1":  # a thread has no exit signal
            return None
        flags = int(fields[6])
        return Process(
            pid,
            head.partition(b"(")[2].decode(errors="replace"),
            parent=int(fields[1]),
            started=int(fields[19]) / TICKS_PER_S,
            state=fields[0].decode(),
            cpu_s=(int(fields[11]) + int(fields[12])) / TICKS_PER_S,
            nice=int(fields[16]),
            threads=int(fields[17]),
            resident_bytes=int(fields[21]) * self._page_bytes,
            major_faults=int(fields[9]),
            reaped_cpu_s=(int(fields[13]) + int(fields[14])) / TICKS_PER_S,
            reaped_faults=int(fields[8]),
            forked=bool(flags & _FORKED_WITHOUT_EXEC),
            kernel=bool(flags & _KERNEL_THREAD),
        )

    def arguments(self, pid: int) -> list[str]:
        line = read_bytes(f"{self.proc}/{pid}/cmdline", _MOST_COMMAND_BYTES).rstrip(b"\0")
        return line.decode(errors="replace").split("\0") if line else []

    def open_files(self, pid: int) -> list[OpenFile] | None:
        directory = f"{self.proc}/{pid}/fd"
        if (targets := descriptors_in(directory, _MOST_DESCRIPTORS)) is None:
            return None
        return [
            OpenFile(int(name), target, f"{directory}/{name}")
            for name, target in targets.items()
            if target and not target.startswith(("socket:", "anon_inode:"))
        ]

    def is_written(self, file: OpenFile) -> bool:
        info = f"{file.handle.rpartition('/fd/')[0]}/fdinfo/{file.descriptor}"
        flags = read_bytes(info, 256).partition(b"flags:")[2].split()
        return bool(flags) and int(flags[0], 8) & os.O_ACCMODE != os.O_RDONLY

    def disk_bytes(self, pid: int) -> tuple[int, int] | None:
        return _disk_bytes(f"{self.proc}/{pid}/io")

    def own_disk_bytes(self, process: Process) -> tuple[int, int] | None:
        if process.threads > _MOST_THREADS_SUMMED:
            return None
        tasks = f"{self.proc}/{process.pid}/task"
        each = [found for name in names_in(tasks) if (found := _disk_bytes(f"{tasks}/{name}/io"))]
        return (sum(pair[0] for pair in each), sum(pair[1] for pair in each)) if each else None

    def cpu_clock(self, pid: int) -> int | None:
        if self._remote and (found := self.process(pid)):  # they all come in one round trip
            return round(1e9 * (found.cpu_s + found.reaped_cpu_s))
        if not self._is_ours:
            return None
        try:
            return time.clock_gettime_ns(~pid << 3 | 2)  # the id that clock_getcpuclockid gives
        except OSError:
            return None

    def last_pid(self) -> int | None:
        if self._remote:  # the newest there are always the programs that read it for us
            return None
        last = self._load.read().rpartition(b" ")[2].strip()
        return int(last) if last.isdigit() and last != b"0" else None

    def start_time(self, process: Process) -> float:
        if self._is_ours:  # `btime` is cut to a whole second, too coarse to place a GC pause
            return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + process.started
        booted = numbers_after(read_bytes(f"{self.proc}/stat"), [b"btime"])
        return booted.get(b"btime", 0) + process.started


def _disk_bytes(path: str) -> tuple[int, int] | None:
    fields = read_bytes(path).split()
    return (int(fields[9]), int(fields[11])) if len(fields) > 11 else None
