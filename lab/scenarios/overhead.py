"""What watching costs OpenDJ: flat-out runs with and without lagscope, in turn."""

from collections.abc import Sequence
from contextlib import nullcontext
from math import sqrt
from pathlib import Path
from statistics import mean, stdev, variance
from typing import NamedTuple

from lab.load.clients import apply_load, warm_up
from lab.load.generator import Load
from lab.load.mixes import READS
from lab.load.timings import percentile_ms
from lab.product import watching
from lab.report import Check, conclude, print_table, progress
from lab.servers.opendj import Options, opendj
from lab.servers.server import Server


class Result(NamedTuple):
    answers_per_second: float
    p99_ms: float


_WORSE = Result(answers_per_second=-1, p99_ms=+1)


def overhead(folder: Path, pairs: int, seconds: float, warm_up_s: float) -> bool:
    results: dict[bool, list[Result]] = {False: [], True: []}
    with opendj(folder / "logs", Options()) as server:
        warm_up(server, warm_up_s)
        for pair in range(pairs):
            progress(f"pair {pair + 1} of {pairs}")
            # Changing who goes first cancels a steady drift.
            for watched in (True, False) if pair % 2 else (False, True):
                place = folder / f"{pair + 1}-{'with' if watched else 'without'}"
                results[watched].append(_measure(server, seconds, place, watched=watched))
    without, with_it = (list(zip(*results[watched], strict=True)) for watched in (False, True))
    head = (f"Mean ± deviation of {pairs} runs", "Without lagscope", "With it")
    print_table(
        head, zip(Result._fields, map(_spread, without), map(_spread, with_it), strict=True)
    )
    return conclude(list(map(_within_noise, Result._fields, without, with_it, _WORSE)))


def _measure(server: Server, seconds: float, folder: Path, *, watched: bool) -> Result:
    folder.mkdir()
    load = Load(seconds, rate=None, connections=8, mix=READS)
    with watching(server.logs, folder) if watched else nullcontext():
        timings = apply_load(server, load, folder)
    return Result(timings.per_second, percentile_ms(timings.answers, 99))


def _spread(values: Sequence[float]) -> str:
    return f"{mean(values):.2f} ± {stdev(values):.2f}"


def _within_noise(
    name: str, without: Sequence[float], with_it: Sequence[float], worse: float
) -> Check:
    """The noise is two standard errors of the difference between the means."""
    change = mean(with_it) / mean(without) - 1
    noise = 2 * sqrt((variance(without) + variance(with_it)) / len(without)) / mean(without)
    bar = f"no worse than the noise, ±{noise:.1%}"
    return Check(f"Change of {name}", f"{change:+.1%}", bar, change * worse <= noise)
