"""Times whole processes, and words the results."""

import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from bench.logs import Store
from lab.processes import Command, LabError, program, run

LAGSCOPE = Path(sys.executable).with_name("lagscope")
# The user's defaults, zone and Python settings must not change what is measured.
NEUTRAL = {"XDG_CONFIG_HOME": os.devnull, "TZ": "UTC", "PYTHONDONTWRITEBYTECODE": ""}
_RUNS = 5
_LEAST_RUNS = 2  # the first may have to fill the page cache
_ENOUGH_S = 4


class BenchFailed(LabError):
    """What was measured is not the work that was meant."""


class Setup(NamedTuple):
    logs: Store
    scale: float
    earlier: Path | None = None  # another lagscope, to compare the portable executor with


class Row(NamedTuple):
    work: str
    measured: str
    megabytes: float | None
    compared: str = ""
    target: str = ""
    met: bool = True


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def timed(command: Command, env: Mapping[str, str] | None = None) -> Timing:
    """The best time and the worst peak memory of two to five runs: more while under 4 s."""
    runs = [timed_once(command, env) for _ in range(_LEAST_RUNS)]
    while len(runs) < _RUNS and sum(each.seconds for each in runs) < _ENOUGH_S:
        runs.append(timed_once(command, env))
    return min(runs)._replace(megabytes=max(each.megabytes for each in runs))


def timed_once(command: Command, env: Mapping[str, str] | None = None) -> Timing:
    # Through GNU time, because a child's peak memory starts at that of the process that forked it.
    with NamedTemporaryFile("r") as report:
        measured = [program("time", "time"), "-f", "%M", "-o", report.name, *command]
        began = time.perf_counter()
        output = run(measured, env={**NEUTRAL, **(env or {})})
        return Timing(time.perf_counter() - began, int(report.read()) * 1024 / 1e6, output)


def took(work: str, ours: Timing, limit_s: float | None = None) -> Row:
    row = Row(work, f"{ours.seconds:.2f} s", ours.megabytes)
    return row._replace(target=f"{limit_s:g} s", met=ours.seconds <= limit_s) if limit_s else row


def raced(work: str, ours: Timing, rivals: Mapping[str, Timing], least: Mapping[str, float]) -> Row:
    """`least` says how many times as fast as each rival lagscope should be."""
    times = {name: theirs.seconds / ours.seconds for name, theirs in rivals.items()}
    compared = (
        f"{name} {rivals[name].seconds:.2f} s ({each:.2f}×)" for name, each in times.items()
    )
    return took(work, ours)._replace(
        compared="; ".join(compared),
        target=", ".join(f"{each:g}× {name}" for name, each in least.items()),
        met=all(times[name] >= each for name, each in least.items()),
    )
