"""The process table of a system without /proc, such as macOS."""

from collections.abc import Iterator

import psutil

from lagscope.sources.host.processes import OpenFile, Process

_STATES = {
    psutil.STATUS_STOPPED: "T",
    psutil.STATUS_TRACING_STOP: "t",
    psutil.STATUS_DISK_SLEEP: "D",
    psutil.STATUS_ZOMBIE: "Z",
}


class PsutilTable:
    def pids(self) -> list[int]:
        return psutil.pids()

    def process(self, pid: int) -> Process | None:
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

    def open_files(self, pid: int) -> Iterator[OpenFile]:
        try:
            files = psutil.Process(pid).open_files()
        except psutil.AccessDenied:
            raise PermissionError from None
        except (psutil.Error, OSError):
            return
        yield from (OpenFile(file.fd, file.path, file.path) for file in files)

    def is_written(self, file: OpenFile) -> bool:
        """psutil does not say, so programs that only read logs are told by their names."""
        return True

    def disk_bytes(self, pid: int) -> None:
        return None

    def own_disk_bytes(self, process: Process) -> None:
        return None

    def cpu_clock(self, pid: int) -> None:
        return None

    def last_pid(self) -> None:
        return None

    def start_time(self, process: Process) -> float:
        return process.started
