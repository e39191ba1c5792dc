"""A long recording of nginx before two applications, through rotations, restarts and crashes.

One recorder runs throughout, and its size is watched. A second one is restarted in each leg.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from lab.load.clients import clients
from lab.load.timings import Answer
from lab.processes import program, run
from lab.product import recording, summary
from lab.report import Check, conclude, equal, print_table, progress
from lab.servers.stacks import STACKS, Setup, Stack

_LEGS = ("first start", "after a restart", "after a crash")
_ROTATIONS_PER_LEG = 10
_FLUSH_S = 3
_LOGROTATE_WAYS = (
    "create",
    "copytruncate",
    "create\ncompress",
    "copytruncate\ncompress",
    "create\ncompress\ndelaycompress",
)


class Footprint(NamedTuple):
    memory_mb: float
    threads: float
    open_files: float


# Recent seconds are kept whole, so memory grows a little during the first leg.
# A file kept open for each rotation would be 20 more.
_ALLOWED_GROWTH = Footprint(memory_mb=10, threads=0, open_files=10)


def soak(folder: Path, seconds: float) -> bool:
    answers: list[Answer] = []
    footprints = []
    (restarted := folder / "restarted").mkdir()
    # nginx's workers reopen the log as nobody, who may not be able to enter the checkout.
    with tempfile.TemporaryDirectory() as home, ExitStack() as running:
        (logs := Path(home)).chmod(0o755)
        (logs / "old").mkdir(0o755)
        stack = running.enter_context(STACKS["nginx"](Setup(logs, warm_up_s=0)))
        watcher = running.enter_context(recording(stack.server.logs, folder))
        second = running.enter_context(ExitStack())
        second.enter_context(recording(stack.server.logs, restarted))
        ways, nginx = cycle(_LOGROTATE_WAYS), stack.server.service
        for number, leg in enumerate(_LEGS, 1):
            progress(leg)
            leg_s = seconds / len(_LEGS)
            with clients(stack.server, stack.load(leg_s), folder / f"leg-{number}") as busy:
                mishaps = {
                    1: second.close,
                    3: lambda: second.enter_context(recording(stack.server.logs, restarted)),
                    4: stack.back_ends[number % 2].kill,
                    5: stack.back_ends[number % 2].start,
                }
                footprints.append(_run_leg(stack, ways, mishaps, leg_s, watcher.pid))
                answers += busy.wait().answers
            time.sleep(_FLUSH_S)
            if number < len(_LEGS):
                nginx.stop() if number == 1 else nginx.kill()
                nginx.start()
        rotations = len(list(logs.glob("old/access.log.*")))
    rows = [
        (leg, *(f"{value:.1f}" for value in row))
        for leg, row in zip(_LEGS, footprints, strict=True)
    ]
    print_table(("lagscope", *Footprint._fields), rows)
    return conclude(
        [
            *_totals("One recorder", folder, answers),
            *_totals("A restarted recorder", restarted, answers),
            equal("Rotations", rotations, len(_LEGS) * _ROTATIONS_PER_LEG),
            *map(_growth, Footprint._fields, footprints[0], footprints[-1], _ALLOWED_GROWTH),
        ]
    )


def _run_leg(
    stack: Stack,
    ways: Iterator[str],
    mishaps: Mapping[int, Callable[[], object]],
    seconds: float,
    pid: int,
) -> Footprint:
    """`mishaps` follow the rotations of their numbers. Gives the medians of the second half."""
    process, began, samples = psutil.Process(pid), time.monotonic(), []
    for number in range(1, _ROTATIONS_PER_LEG + 1):
        _rotate(stack, next(ways))
        mishaps.get(number, lambda: None)()
        while True:
            memory_mb = process.memory_info().rss / 1e6
            samples.append(Footprint(memory_mb, process.num_threads(), process.num_fds()))
            time.sleep(1)
            if time.monotonic() - began >= seconds * number / _ROTATIONS_PER_LEG:
                break
    return Footprint(*map(median, zip(*samples[len(samples) // 2 :], strict=True)))


def _rotate(stack: Stack, way: str) -> None:
    log, nginx = stack.server.access_log, stack.server.service
    reopen = f"postrotate\nkill -USR1 {nginx.pid}; sleep 1\nendscript" if "create" in way else ""
    rules = log.with_name("logrotate.conf")
    # Numbered names would collide, since only some of the files are compressed.
    dated = "dateext\ndateformat .%s"
    rules.write_text(f"{log} {{\nrotate 1000\nolddir old\n{dated}\n{way}\n{reopen}\n}}\n")
    rules.chmod(0o644)
    with ExitStack() as meanwhile:
        if "copytruncate" in way:  # or lines would be lost between the copy and the truncation
            meanwhile.enter_context(nginx.frozen())
        run([program("logrotate", "logrotate"), "--force", "--state", "/dev/null", rules])


def _totals(name: str, folder: Path, answers: list[Answer]) -> list[Check]:
    counted = summary(folder)
    warnings = (folder / "lagscope.err").read_text().count("may be lost")
    return [
        equal(f"{name}: requests", counted["ops"], len(answers)),
        equal(f"{name}: errors", counted["errors"], sum(not answer.ok for answer in answers)),
        equal(f"{name}: warnings of lost lines", warnings, 0),
    ]


def _growth(name: str, first: float, last: float, allowed: float) -> Check:
    growth = last - first
    return Check(f"Growth of {name}", f"{growth:+.1f}", f"at most {allowed}", growth <= allowed)
