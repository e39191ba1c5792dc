"""Faults that take a resource from the server, and harmless decoys that look like them."""

import os
import tempfile
import time

from lab.faults import squeezer
from lab.faults.target import HARMLESS, Culprit, Dose, Kind, Target
from lab.folders import module_command
from lab.load.ldap import search_unindexed
from lab.processes import Command, LabError, program, running, wait_until_ready
from lab.servers.jvm import jcmd

USE_THE_DISK_FILE = ("disk", "light-reads")


def _full_gc(target: Target, dose: Dose) -> None:
    for _ in range((1, 2, 3)[dose.strength]):
        jcmd(target.server.pid, "GC.run")


def _safepoint(target: Target, dose: Dose) -> None:
    # `-all` leaves out the collection that these would otherwise begin with.
    if histograms := (2, 4, 0)[dose.strength]:
        for _ in range(histograms):
            jcmd(target.server.pid, "GC.class_histogram -all")
    else:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
            jcmd(target.server.pid, f"GC.heap_dump -all {in_memory}/heap.hprof")


def _freeze(target: Target, dose: Dose) -> None:
    with target.server.service.frozen():
        time.sleep(dose.lasting())


def _cpu_hog(target: Target, dose: Dose) -> Culprit:
    per_core, nice = ((10, 0), (12, -3), (12, -8))[dose.strength]
    return _burn(target, dose, per_core, nice)


def _throttle(target: Target, dose: Dose) -> None:
    assert target.cgroups
    quota_ms, period_ms, seconds = ((4, 200, 1.2), (2, 200, 1.6), (1, 500, 2))[dose.strength]
    with target.cgroups.cpu_quota(quota_ms, period_ms):
        time.sleep(dose.seconds or seconds)


def _disk_flood(target: Target, dose: Dose) -> Culprit:
    depth = (24, 40, 64)[dose.strength]
    return _fio(target, dose, "--rw=write", "--bs=4m", f"--iodepth={depth}", f"--fsync={depth}")


def _memory_squeeze(target: Target, dose: Dose) -> None:
    """A writer in the server's cgroup competes for a page cache that is far too small."""
    assert target.cgroups
    output = target.folder / "squeezer.out"
    output.write_bytes(b"")
    command = [*target.cgroups.in_server_memory, *module_command(squeezer.__name__)]
    with running([*command, target.folder / "squeezer.dat"], output) as writer:
        wait_until_ready(writer, lambda: b"ready" in output.read_bytes(), output)
        # A JVM needs the page cache for little but its logs.
        cache_kb = (2500, 2000, 1500) if target.server.gc_log else (8000, 4000, 2000)
        with target.cgroups.page_cache_limit(cache_kb[dose.strength] * 1024):
            time.sleep(dose.seconds or 2)


def _packet_loss(target: Target, dose: Dose) -> None:
    percent, seconds = ((20, 1.5), (45, 1.2), (99, 0.7))[dose.strength]
    with target.network.losing(target.server.port, percent):
        time.sleep(dose.seconds or seconds)


def _expensive_search(target: Target, dose: Dose) -> None:
    terms = (1, 6, 15) if target.server.gc_log else (40, 90, 200)
    search_unindexed(target.server.port, terms[dose.strength])


def _niced_hog(target: Target, dose: Dose) -> Culprit:
    return _burn(target, dose, dose.strength + 1, nice=19)


def _light_reads(target: Target, dose: Dose) -> Culprit:
    return _fio(target, dose, "--rw=randread", "--bs=64k", f"--rate={(20, 40, 60)[dose.strength]}m")


def _burn(target: Target, dose: Dose, per_core: int, nice: int) -> Culprit:
    workers = per_core * len(os.sched_getaffinity(0))
    stress = program("stress-ng", "stress-ng")
    load: Command = ["--cpu", workers, "--cpu-method", "int64", "--timeout", 5]
    command = [*target.on_host, "nice", "-n", nice, stress, *load]
    with running(command, target.folder / "stress-ng.out") as process:
        time.sleep(dose.seconds or 2)
    return Culprit("stress-ng", process.pid)


def _fio(target: Target, dose: Dose, *job: str) -> Culprit:
    return _run_fio(target, "--time_based", f"--runtime={1000 * (dose.seconds or 1.5):.0f}ms", *job)


def lay_out_disk_file(target: Target) -> None:
    """Beforehand, so that the first disk fault is like the others."""
    _run_fio(target, "--rw=write", "--bs=4m", "--end_fsync=1")


def _run_fio(target: Target, *job: str) -> Culprit:
    place = ["--name=lab", f"--filename={target.folder / 'fio.dat'}", "--size=512m"]
    fio = [program("fio", "fio"), *place, "--thread", "--direct=1", "--ioengine=libaio"]
    output = target.folder / "fio.out"
    with running([*target.on_host, *fio, *job], output) as process:
        if process.wait():
            raise LabError(f"fio failed:\n{output.read_text()[-2000:]}")
    return Culprit("fio", process.pid)


RESOURCE_FAULTS = (
    Kind("gc", "gc", _full_gc, lambda target: target.server.gc_log),
    Kind("safepoint", "safepoint", _safepoint, lambda target: target.server.gc_log),
    Kind("freeze", "stall", _freeze),
    Kind("hog", "cpu", _cpu_hog),
    Kind("throttle", "cpu", _throttle, lambda target: target.cgroups),
    Kind("disk", "disk", _disk_flood),
    Kind("memory", "memory", _memory_squeeze, lambda target: target.cgroups),
    Kind("loss", "network", _packet_loss),
    Kind("search", "request", _expensive_search, lambda target: target.server.protocol == "ldap"),
    Kind("niced-hog", HARMLESS, _niced_hog),
    Kind("light-reads", HARMLESS, _light_reads),
)
