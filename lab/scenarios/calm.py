"""Nothing is injected, so every outlier has to be one that the clients felt."""

import time
from collections.abc import Sequence
from pathlib import Path

from lab.faults.scoring import borne_out, print_outliers
from lab.load.clients import apply_load
from lab.load.generator import TIMINGS
from lab.load.timings import Timings
from lab.product import outliers, recording, summary
from lab.report import Check, conclude, equal
from lab.servers.stacks import STACKS, Setup

# The end of the load must not look like a stall, and Tomcat writes its log every 10 s.
_IDLE_S = 12


def record_calm(folder: Path, stack_name: str, seconds: float, warm_up_s: float) -> None:
    with STACKS[stack_name](Setup(folder / "logs", warm_up_s)) as stack:
        time.sleep(_IDLE_S)  # so that no line of the warm-up is counted
        with recording(stack.server.logs, folder):
            apply_load(stack.server, stack.load(seconds), folder)
            time.sleep(_IDLE_S)


def score_calm(folders: Sequence[Path]) -> bool:
    return conclude([check for folder in folders for check in _checks(folder)])


def _checks(folder: Path) -> list[Check]:
    timings, found = Timings.read(folder / TIMINGS), outliers(folder)
    false_alarms = [outlier for outlier in found if not borne_out(outlier, timings)]
    minutes = timings.count / timings.per_second / 60
    print(f"{folder.name}: {len(found)} outliers in {minutes:.0f} calm minutes.\n")
    print_outliers(false_alarms)
    return [
        equal(f"{folder.name}: operations counted", summary(folder)["ops"], timings.count),
        equal(f"{folder.name}: outliers that no client felt", len(false_alarms), 0),
    ]
