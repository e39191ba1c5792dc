"""A long recording through log rotations, a clean restart of the server and a crash of its JVM."""

import os
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from lab.load.clients import Clients, clients
from lab.load.generator import Load
from lab.product import recording, summary
from lab.report import Check, conclude, equal, print_table, progress
from lab.servers.opendj import Options, installed

_LEGS = ("first start", "after a restart", "after a crash")
_RATE = 1000
_LOG_KB_PER_SECOND = 250
_ROTATIONS = 30
_FLUSH_S = 3  # OpenDJ logs from a queue, which a crash would lose


class Footprint(NamedTuple):
    memory_mb: float
    threads: float
    open_files: float


# Recent seconds are kept whole, so memory grows a little during the first leg.
# Open files follow the number of the server's threads; one kept per rotation would be 20 more.
_ALLOWED_GROWTH = Footprint(memory_mb=10, threads=0, open_files=10)


def soak(folder: Path, seconds: float) -> bool:
    options = Options(rotate_kb=round(seconds * _LOG_KB_PER_SECOND / _ROTATIONS))
    load = Load(seconds / len(_LEGS), rate=_RATE)
    answers, footprints, watcher = 0, [], None
    with installed(folder / "logs", options) as instance, ExitStack() as throughout:
        for number, leg in enumerate(_LEGS, 1):
            with instance.started() as server:
                progress(leg)
                watcher = watcher or throughout.enter_context(recording(server.logs, folder))
                with clients(server, load, folder / f"leg-{number}") as busy:
                    footprints.append(_typical_footprint(watcher.pid, busy))
                    answers += busy.wait().count
                time.sleep(_FLUSH_S)
                if number == len(_LEGS) - 1:
                    os.kill(server.pid, signal.SIGKILL)
    rows = [
        (leg, *(f"{value:.1f}" for value in row))
        for leg, row in zip(_LEGS, footprints, strict=True)
    ]
    print_table(("lagscope", *Footprint._fields), rows)
    rotations = len(list(folder.glob("logs/access.*")))
    return conclude(
        [
            equal("Operations counted", summary(folder)["ops"], answers),
            Check("Rotations", str(rotations), "at least 3", rotations >= 3),
            *map(_growth, Footprint._fields, footprints[0], footprints[-1], _ALLOWED_GROWTH),
        ]
    )


def _typical_footprint(pid: int, busy: Clients) -> Footprint:
    """The medians over the second half of this leg."""
    process, samples = psutil.Process(pid), []
    while busy.process.poll() is None:
        memory_mb = process.memory_info().rss / 1e6
        samples.append(Footprint(memory_mb, process.num_threads(), process.num_fds()))
        time.sleep(1)
    return Footprint(*map(median, zip(*samples[len(samples) // 2 :], strict=True)))


def _growth(name: str, first: float, last: float, allowed: float) -> Check:
    growth = last - first
    return Check(f"Growth of {name}", f"{growth:+.1f}", f"at most {allowed}", growth <= allowed)
