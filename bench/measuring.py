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


class Row(NamedTuple):
    work: str
    measured: str
    target: str
    met: bool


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


def under(work: str, value: float, limit: float, unit: str) -> Row:
    return Row(work, f"{value:.3g} {unit}", f"under {limit:g} {unit}", value < limit)


def faster(work: str, ours: Timing, peer: str, theirs: Timing, times: float) -> Row:
    ratio = theirs.seconds / ours.seconds
    measured = f"{ratio:.2f}× as fast as {peer} {_both(ours, theirs)}"
    return Row(work, measured, f"at least {times:g}×", ratio >= times)


def within(work: str, ours: Timing, peer: str, theirs: Timing, times: float) -> Row:
    ratio = ours.seconds / theirs.seconds
    measured = f"{ratio:.2f}× the time of {peer} {_both(ours, theirs)}"
    return Row(work, measured, f"at most {times:g}×", ratio <= times)


def _both(ours: Timing, theirs: Timing) -> str:
    return f"({ours.seconds:.3g} s against {theirs.seconds:.3g} s)"
