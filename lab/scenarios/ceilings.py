"""Benchmarks with a known bottleneck, for `lagscope summary` to find."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from lab.folders import scratch
from lab.load.clients import load_command
from lab.load.generator import Load
from lab.load.mixes import SCANS
from lab.processes import Command, program, run
from lab.product import record_command, summary
from lab.report import conclude, equal, progress
from lab.servers.locked import locked_application
from lab.servers.openldap import openldap
from lab.servers.web import nginx

# The logs to follow, and the command to record.
Benchmark = tuple[Command, Command]


@contextmanager
def _cpu_bound(folder: Path, seconds: int) -> Iterator[Benchmark]:
    """Unindexed searches of a directory that fits in memory."""
    load = Load(seconds, rate=None, connections=16, mix=SCANS)
    with openldap(folder / "logs", entries=2000) as server:
        yield server.logs, load_command(server, load, folder)


@contextmanager
def _disk_bound(_: Path, seconds: int) -> Iterator[Benchmark]:
    """Large direct writes, with no access log at all."""
    with scratch() as place:
        job = ["--name=lab", f"--filename={place}/fio.dat", "--size=512m", "--direct=1"]
        job += ["--rw=write", "--bs=1m", "--ioengine=libaio", "--iodepth=16", "--fsync=16"]
        yield [], [program("fio", "fio"), *job, "--time_based", f"--runtime={seconds}"]


@contextmanager
def _lock_bound(folder: Path, seconds: int) -> Iterator[Benchmark]:
    """nginx in front of an application that serves one request at a time."""
    with locked_application(folder) as port, nginx(folder / "logs", port) as server:
        yield server.logs, load_command(server, Load(seconds, rate=None, connections=16), folder)


BOUNDS: dict[str, tuple[Callable[[Path, int], AbstractContextManager[Benchmark]], str]] = {
    "cpu": (_cpu_bound, "cpu"),
    "disk": (_disk_bound, "disk"),
    "lock": (_lock_bound, "none"),
}


def ceilings(parent: Path, bounds: Sequence[str], seconds: int) -> bool:
    checks = []
    for bound in bounds:
        progress(f"{bound}-bound run")
        prepared, expected = BOUNDS[bound]
        folder = parent / bound
        folder.mkdir()
        with prepared(folder, seconds) as (logs, command):
            run([*record_command(logs, folder), "--", *command])
        found = summary(folder)
        print(f"{bound}:", *found["ceiling"], end="\n\n")
        checks.append(equal(f"Limit of the {bound}-bound run", found["ceiling_limit"], expected))
    return conclude(checks)
