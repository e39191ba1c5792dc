"""Where a run's throughput went flat, at what level, and what held it there."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import sqrt
from statistics import fmean, linear_regression, median
from typing import NamedTuple

from lagscope.analysis.intervals import mean_of
from lagscope.analysis.runs import Run
from lagscope.analysis.saturation import Limit, Saturation
from lagscope.model.inputs import Window
from lagscope.model.text import duration_text

SHORTEST_PLATEAU = 8  # rows, which are seconds unless the run took hours
_LEAST_SHARE_OF_RUN = 0.15
_TOP_QUANTILE = 0.85  # a short burst, into a cache for example, is not the level
_LEAST_REACH = 2  # rows to either side, over which values are smoothed
_BAND = 0.75
_NEAR_LEVEL = 0.95
_LEAST_RISE = 0.04
_LEAST_LEVEL = {"ops": 2, "disk_iops": 20}
_UNITS = {"ops": ("Throughput", "ops/s"), "disk_iops": ("Disk I/O", "IOPS")}
_QUEUE_GROWTH = 1.5


class Ceiling(NamedTuple):
    metric: str  # ops or disk_iops
    level: float
    window: Window
    limit: Limit
    sentences: tuple[str, ...]


def ceiling_of(run: Run, warm_up_s: float | None = None) -> Ceiling | str:
    """The ceiling, or a sentence on why there is none."""
    if (metric := run.work) is None:
        return "No ceiling found: that needs an access log or disk counters."
    name, unit = _UNITS[metric]
    rows = run.after(run.loaded_rows(), warm_up_s or 0)
    if len(rows) < SHORTEST_PLATEAU:
        return f"No ceiling found: that needs at least {SHORTEST_PLATEAU} s under load."
    values = run.filled(metric, rows)
    flat = _plateau(values, _LEAST_LEVEL[metric])
    if flat:
        rows, how = rows[flat.start : flat.stop], "held steady at"
    elif all(Saturation(run, part).saturated for part in _thirds(rows)):
        how = "was unsteady, but held to an average of"  # a JVM that is still compiling, say
    else:
        return f"No ceiling found: {name[0].lower()}{name[1:]} never levelled off."
    values, found = run.filled(metric, rows), Saturation(run, rows)
    level = median(_smoothed(values, _LEAST_REACH)) if flat else fmean(values)
    window = Window(run.epochs[rows[0]], run.epochs[rows[-1]] + run.step_s)
    length = duration_text(1000 * (window.end - window.start))
    opening = f"{name} {how} {level:,.0f} {unit} for {length}."
    return Ceiling(metric, level, window, found.limit, (opening, *_account(run, rows, found)))


def _thirds(rows: range) -> tuple[range, range, range]:
    third = len(rows) // 3
    return rows[:third], rows[third:-third], rows[-third:]


def _plateau(values: Sequence[float], least_level: float) -> range | None:
    smooth = _smoothed(values, reach=max(_LEAST_REACH, len(values) // 120))
    top = sorted(smooth)[int(_TOP_QUANTILE * len(smooth))]
    if top < least_level:
        return None
    rows = _best_stretch([_BAND * top <= value <= top / _BAND for value in smooth])
    level = median(smooth[rows.start : rows.stop])
    near = [row for row in rows if min(values[row], smooth[row] / _BAND) >= _NEAR_LEVEL * level]
    rows = range(near[0], near[-1] + 1) if near else rows
    shortest = max(SHORTEST_PLATEAU, _LEAST_SHARE_OF_RUN * len(values))
    least_slope = _LEAST_RISE * level / len(rows)
    while len(rows) >= shortest:
        if not _is_rising(values, rows, least_slope):
            return rows
        rows = rows[len(rows) // 3 :]
    return None


def _smoothed(values: Sequence[float], reach: int) -> list[float]:
    sums = list(accumulate(values, initial=0.0))
    spans = ((max(row - reach, 0), min(row + reach + 1, len(values))) for row in range(len(values)))
    return [(sums[end] - sums[start]) / (end - start) for start, end in spans]


def _best_stretch(inside: Sequence[bool]) -> range:
    """The stretch in which true rows most outnumber false ones. A pause does not split it."""
    best, best_score, start, score = range(0), 0, 0, 0
    for row, counts in enumerate(inside):
        if score <= 0:
            start, score = row, 0
        score += 1 if counts else -1
        if score > best_score:
            best, best_score = range(start, row + 1), score
    return best


def _is_rising(values: Sequence[float], rows: range, least_slope: float) -> bool:
    """Whether throughput is clearly rising, or rising at a third or more of its earlier pace."""
    part = values[rows.start : rows.stop]
    slope, start = linear_regression(range(len(part)), part)
    if slope <= least_slope:
        return False
    error = mean_of([value - slope * row for row, value in enumerate(part)]).error or 0
    if slope > 3 * error * sqrt(12) / len(part):
        return True
    climb = (start - fmean(values[:3])) / rows.start if rows.start >= len(rows) else 0
    return climb > least_slope and slope > climb / 3


def _account(run: Run, rows: range, found: Saturation) -> Iterator[str]:
    if found.saturated:
        yield f"Meanwhile {'; also, '.join(words for _, words in found.saturated)}."
    elif found.limit == "none":
        yield f"Nothing that was measured held the server back. {_without_a_limit(run, rows)}"
    else:
        yield (
            "Whether that was a limit, or just the demand, could not be checked. "
            "For that, add a sysstat export or run lagscope record."
        )
    yield from found.harmless
    if found.spare:
        yield f"Not saturated: {', '.join(found.spare)}."
    if found.not_checked:
        yield f"Not checked: {', '.join(found.not_checked)}."


def _without_a_limit(run: Run, rows: range) -> str:
    """Advice when nothing was saturated. Steady demand also gives flat throughput."""
    first, _, last = (run.known("ops_in_progress", part) for part in _thirds(rows))
    if first and last and median(last) > max(_QUEUE_GROWTH * median(first), median(first) + 1):
        return (
            f"Operations in progress rose from {median(first):.1f} to {median(last):.1f} and no "
            "more were completed. If clients were added, look for a lock or a full pool; "
            "if they ask at a fixed rate, the server only became slower."
        )
    return "The clients may have asked for no more: add some, and see whether throughput rises."
