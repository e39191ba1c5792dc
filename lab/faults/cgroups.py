"""Control groups (version 1) of the lab's own, beneath those it runs in.

    cpu:     host (hogs and lagscope) > server      memory:  server

The clients and the injector stay outside `host`, so its hogs cannot starve them.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lab.processes import Command, wait_for

_MOUNTS = Path("/sys/fs/cgroup")
_UNLIMITED = -1


@dataclass(frozen=True)
class Cgroups:
    host_cpu: Path
    server_cpu: Path
    server_memory: Path

    @property
    def on_host(self) -> Command:
        return _joining(self.host_cpu)

    @property
    def as_server(self) -> Command:
        return _joining(self.server_cpu, self.server_memory)

    @property
    def in_server_memory(self) -> Command:
        return _joining(self.host_cpu, self.server_memory)

    @contextmanager
    def cpu_quota(self, quota_ms: int, period_ms: int) -> Iterator[None]:
        (self.server_cpu / "cpu.cfs_period_us").write_text(str(period_ms * 1000))
        setting = self.server_cpu / "cpu.cfs_quota_us"
        with _lifted_afterwards(setting):
            setting.write_text(str(quota_ms * 1000))
            yield

    @contextmanager
    def page_cache_limit(self, cache_bytes: int) -> Iterator[None]:
        """Leave this much beyond the memory that cannot be reclaimed without swap."""
        setting = self.server_memory / "memory.limit_in_bytes"

        def fits() -> bool:
            try:
                setting.write_text(str(self._unreclaimable() + cache_bytes))
            except OSError as error:
                if error.errno != errno.EBUSY:  # the kernel could not reclaim enough just then
                    raise
                return False
            return True

        with _lifted_afterwards(setting):
            wait_for(fits, "the server to fit into its memory limit")
            yield

    def _unreclaimable(self) -> int:
        lines = (self.server_memory / "memory.stat").read_text().splitlines()
        used = int((self.server_memory / "memory.usage_in_bytes").read_text())
        return used - int(dict(line.split() for line in lines)["cache"])


@contextmanager
def own_cgroups() -> Iterator[Cgroups | None]:
    """None where the machine has no version 1 controllers."""
    cpu, memory = _current("cpu"), _current("memory")
    if cpu is None or memory is None:
        yield None
        return
    name = f"lagscope-lab-{os.getpid()}"
    groups = Cgroups(cpu / name, cpu / name / "server", memory / name)
    with ExitStack() as made:
        for group in (groups.host_cpu, groups.server_cpu, groups.server_memory):
            group.mkdir()
            made.callback(_remove, group)
        yield groups


def _current(controller: str) -> Path | None:
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            return _MOUNTS / controller / path.lstrip("/")
    return None


def _joining(*groups: Path) -> Command:
    """Words to put before a command, so that it starts inside these groups."""
    join = 'echo $$ > "$0/cgroup.procs" && exec "$@"'
    return [word for group in groups for word in ("sh", "-c", join, str(group))]


@contextmanager
def _lifted_afterwards(setting: Path) -> Iterator[None]:
    try:
        yield
    finally:
        setting.write_text(str(_UNLIMITED))


def _remove(group: Path) -> None:
    def removed() -> bool:
        with suppress(OSError):
            group.rmdir()
        return not group.exists()

    wait_for(removed, f"the last process to leave {group}")
