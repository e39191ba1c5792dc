"""Each fault and decoy, at three strengths from mild to harsh."""

import os
import signal
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from lab.faults import squeezer
from lab.faults.cgroups import Cgroups
from lab.faults.network import Network
from lab.folders import module_command
from lab.load.ldap import search_unindexed
from lab.processes import Command, LabError, program, running, wait_until_ready
from lab.servers.jvm import jcmd
from lab.servers.server import Server

STRENGTHS = 3
HARMLESS = "none"


@dataclass(frozen=True)
class Target:
    server: Server
    network: Network
    cgroups: Cgroups | None
    folder: Path  # on the disk of the server's database

    @property
    def on_host(self) -> Command:
        return self.cgroups.on_host if self.cgroups else ()


class Culprit(NamedTuple):
    name: str
    pid: int


class Kind(NamedTuple):
    name: str
    cause: str  # what lagscope should say
    inject: Callable[[Target, int], Culprit | None]  # returns when the fault is over
    needs: Literal["jvm", "cgroups", ""] = ""

    def suits(self, target: Target) -> bool:
        has = {"jvm": target.server.gc_log, "cgroups": target.cgroups, "": True}
        return bool(has[self.needs])


def _full_gc(target: Target, strength: int) -> None:
    for _ in range((1, 2, 3)[strength]):
        jcmd(target.server.pid, "GC.run")


def _safepoint(target: Target, strength: int) -> None:
    # `-all` leaves out the collection that these would otherwise begin with.
    if histograms := (2, 4, 0)[strength]:
        for _ in range(histograms):
            jcmd(target.server.pid, "GC.class_histogram -all")
    else:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
            jcmd(target.server.pid, f"GC.heap_dump -all {in_memory}/heap.hprof")


def _freeze(target: Target, strength: int) -> None:
    freeze(target.server.pid, (0.4, 0.9, 1.8)[strength])


def freeze(pid: int, seconds: float) -> None:
    try:
        os.kill(pid, signal.SIGSTOP)
        time.sleep(seconds)
    finally:
        os.kill(pid, signal.SIGCONT)


def _cpu_hog(target: Target, strength: int) -> Culprit:
    per_core, nice = ((10, 0), (12, -3), (12, -8))[strength]
    return _burn(target, per_core, nice)


def _throttle(target: Target, strength: int) -> None:
    assert target.cgroups
    quota_ms, period_ms, seconds = ((4, 200, 1.2), (2, 200, 1.6), (1, 500, 2))[strength]
    with target.cgroups.cpu_quota(quota_ms, period_ms):
        time.sleep(seconds)


def _disk_flood(target: Target, strength: int) -> Culprit:
    depth = (24, 40, 64)[strength]
    return _fio(target, "--rw=write", "--bs=4m", f"--iodepth={depth}", f"--fsync={depth}")


def _memory_squeeze(target: Target, strength: int) -> None:
    """A writer in the server's cgroup competes for a page cache that is far too small."""
    assert target.cgroups
    output = target.folder / "squeezer.out"
    output.write_bytes(b"")
    command = [*target.cgroups.in_server_memory, *module_command(squeezer.__name__)]
    with running([*command, target.folder / "squeezer.dat"], output) as writer:
        wait_until_ready(writer, lambda: b"ready" in output.read_bytes(), output)
        # A JVM needs the page cache for little but its logs.
        cache_kb = (2500, 2000, 1500) if target.server.gc_log else (8000, 4000, 2000)
        with target.cgroups.page_cache_limit(cache_kb[strength] * 1024):
            time.sleep(2)


def _packet_loss(target: Target, strength: int) -> None:
    percent, seconds = ((20, 1.5), (45, 1.2), (99, 0.7))[strength]
    with target.network.losing(target.server.port, percent):
        time.sleep(seconds)


def _expensive_search(target: Target, strength: int) -> None:
    terms = (1, 6, 15) if target.server.gc_log else (40, 90, 200)
    search_unindexed(target.server.port, terms[strength])


def _niced_hog(target: Target, strength: int) -> Culprit:
    return _burn(target, strength + 1, nice=19)


def _light_reads(target: Target, strength: int) -> Culprit:
    return _fio(target, "--rw=randread", "--bs=64k", f"--rate={(20, 40, 60)[strength]}m")


def _burn(target: Target, per_core: int, nice: int) -> Culprit:
    workers = per_core * len(os.sched_getaffinity(0))
    stress = program("stress-ng", "stress-ng")
    load: Command = ["--cpu", workers, "--cpu-method", "int64", "--timeout", 2]
    return _neighbour(target, "stress-ng", ["nice", "-n", nice, stress, *load])


def _fio(target: Target, *job: str) -> Culprit:
    return _neighbour(
        target, "fio", [*_fio_command(target), "--time_based", "--runtime=1500ms", *job]
    )


def lay_out_disk_file(target: Target) -> None:
    """Beforehand, so that the first disk fault is like the others."""
    _neighbour(target, "fio", [*_fio_command(target), "--rw=write", "--bs=4m", "--end_fsync=1"])


def _fio_command(target: Target) -> Command:
    place = ["--name=lab", f"--filename={target.folder / 'fio.dat'}", "--size=512m"]
    return [program("fio", "fio"), *place, "--thread", "--direct=1", "--ioengine=libaio"]


def _neighbour(target: Target, name: str, command: Command) -> Culprit:
    output = target.folder / f"{name}.out"
    with running([*target.on_host, *command], output) as process:
        if process.wait():
            raise LabError(f"{name} failed:\n{output.read_text()[-2000:]}")
    return Culprit(name, process.pid)


KINDS = (
    Kind("gc", "gc", _full_gc, "jvm"),
    Kind("safepoint", "safepoint", _safepoint, "jvm"),
    Kind("freeze", "stall", _freeze),
    Kind("hog", "cpu", _cpu_hog),
    Kind("throttle", "cpu", _throttle, "cgroups"),
    Kind("disk", "disk", _disk_flood),
    Kind("memory", "memory", _memory_squeeze, "cgroups"),
    Kind("loss", "network", _packet_loss),
    Kind("search", "request", _expensive_search),
    Kind("niced-hog", HARMLESS, _niced_hog),
    Kind("light-reads", HARMLESS, _light_reads),
)
