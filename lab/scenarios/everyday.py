"""Ordinary young collections: is each one that caught an operation listed as `gc`?

The pauses, and the operations they caught, are read here with none of lagscope's code.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from lab.load.clients import apply_load, warm_up
from lab.load.generator import TIMINGS, Load
from lab.load.mixes import mixed
from lab.load.timings import Timings, percentile_ms
from lab.product import Outlier, outliers, recording
from lab.report import Check, at_least_share, clock, conclude, print_table
from lab.servers.opendj import Options, opendj

JDKS = (17, 8)
_SHORTEST_MS, _LONGEST_MS = 30, 100
_BLUR_S = 0.3  # OpenDJ's clock ticks every 200 ms

# A small cache that keeps turning over is copied by every young collection: its size sets the
# length of the pauses, and eden's size how often they come.
_CACHED_ENTRIES = 3800
_YOUNG = ("-Xmn144m", "-XX:SurvivorRatio=1", "-XX:TargetSurvivorRatio=100")

_UNIFIED = re.compile(r'^\[(\S+?)\].* Safepoint "GenCollectForAllocation".* Total: (\d+) ns', re.M)
_STOPPED = re.compile(r"\[GC .*\n(\S+): \S+ Total time .* stopped: ([\d.]+) seconds")
_SLOW_RESULT = re.compile(r"^\[(.*?)\] \w+ RES .* etime=(\d\d+)$", re.M)


class Span(NamedTuple):
    end: float
    ms: float


def record_everyday(folder: Path, jdk: int, seconds: float, warm_up_s: float) -> None:
    options = Options(jdk=jdk, collector="serial", gc_flags=_YOUNG, cached_entries=_CACHED_ENTRIES)
    with opendj(folder / "logs", options) as server:
        warm_up(server, warm_up_s)
        with recording(server.logs, folder):
            apply_load(server, Load(seconds, rate=650, mix=mixed("ldap")), folder)


def score_everyday(folders: Sequence[Path]) -> bool:
    return conclude([_check(folder) for folder in folders])


def _check(folder: Path) -> Check:
    timings = Timings.read(folder / TIMINGS)
    start, end = timings.answers[0].due, timings.answers[-1].answered
    pauses = [pause for pause in _pauses(folder / "logs/gc.log") if start < pause.end < end]
    slow = [result for log in folder.glob("logs/access*") for result in _slow_results(log)]
    everyday = [pause for pause in pauses if _SHORTEST_MS <= pause.ms <= _LONGEST_MS]
    catching = [pause for pause in everyday if any(_caught(pause, result) for result in slow)]
    found = outliers(folder)
    unlisted = [pause for pause in catching if not any(_lists(one, pause) for one in found)]
    print(
        f"{folder.name}: {len(pauses)} young pauses, {len(everyday)} of them of",
        f"{_SHORTEST_MS} to {_LONGEST_MS} ms;",
        f"{sum(pause.ms for pause in pauses) / 10 / (end - start):.1f}% of the time;",
        f"median answer in {percentile_ms(timings.answers, 50):.1f} ms.\n",
    )
    if unlisted:
        print_table(("Not listed", "ms"), [(clock(end), round(ms)) for end, ms in unlisted])
    what = f"{folder.name}: pauses that caught an operation, listed as gc"
    return at_least_share(what, len(catching) - len(unlisted), len(catching), 90)


def _caught(pause: Span, result: Span) -> bool:
    return result.ms >= 0.9 * pause.ms and abs(result.end - pause.end) <= _BLUR_S


def _lists(outlier: Outlier, pause: Span) -> bool:
    return outlier.cause == "gc" and outlier.start - _BLUR_S <= pause.end <= outlier.end + _BLUR_S


def _pauses(log: Path) -> Iterator[Span]:
    text = log.read_text()
    for pattern, ms_per_unit in ((_UNIFIED, 1e-6), (_STOPPED, 1e3)):
        for stamp, length in pattern.findall(text):
            yield Span(datetime.fromisoformat(stamp).timestamp(), float(length) * ms_per_unit)


def _slow_results(log: Path) -> Iterator[Span]:
    for stamp, etime in _SLOW_RESULT.findall(log.read_text()):
        yield Span(datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S.%f %z").timestamp(), int(etime))
