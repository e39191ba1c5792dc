"""What the order of a log's lines shows.

A line is written when its request ends. So if stamps mark the end, they never go backwards. If they
mark the start, they sometimes do, and adding each line's duration, in the right unit, restores the
order.
"""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import exp, inf

from lagscope.parsers.access.inference.stamps import Stamps

_WRITE_DELAY_S = 0.25  # workers that finish together may write their lines in either order
_STEPS_TO_JUDGE = 5  # where this many are expected, chance gives none in under 1% of logs

_Seconds = Sequence[float | None]


def explains_order(durations: _Seconds, stamps: Stamps) -> bool:
    """Whether the stamps step back, and adding these durations puts that right."""
    return 10 * _disorder(stamps, durations) < _disorder(stamps)


def marks_start(durations: _Seconds, stamps: Stamps) -> bool | None:
    """Whether stamps mark the start, judged from slow requests. None if none overlapped others."""
    if explains_order(durations, stamps):
        return True
    # Fine stamps show it for quick requests too, if many step back and next to none do once ended.
    steps_back = _disorder(stamps, delay_s=0) if stamps.step_s < 1 else 0
    if steps_back >= _STEPS_TO_JUDGE and 10 * _disorder(stamps, durations, 0) < steps_back:
        return True
    return False if 10 * _disorder(stamps) < _disorder(stamps, durations) else None


def marks_start_when_busy(durations: _Seconds, stamps: Stamps) -> bool | None:
    """From quick requests too: one that begins late in a second is often overtaken in the next."""
    if (start := marks_start(durations, stamps)) is not None or stamps.step_s < 1:
        return start
    times = [time for time in stamps.times if time is not None]
    quick = sorted(each for each in durations if each is not None and each < 1)
    if not (times and quick):
        return None
    steps_back = sum(time < top for time, top in zip(times, accumulate(times, max), strict=True))
    expected = _expected_steps_back(quick, len(times) / (max(times) - min(times) + 1))
    if expected >= _STEPS_TO_JUDGE and not steps_back:
        return False
    return True if steps_back >= max(_STEPS_TO_JUDGE, expected / 3) else None


def slowest_marks_start(durations: _Seconds, stamps: Stamps) -> bool | None:
    """A weaker sign, for a slow request with too little after it to be overtaken by much.

    If stamps mark the start, it is the one line that steps back. If they mark the end, it follows
    the longest silence, since its client was waiting.
    """
    rows = zip(stamps.times, durations, strict=True)
    timed = [(time, duration or 0) for time, duration in rows if time is not None]
    gaps = sorted((took, time - before) for (before, _), (time, took) in pairwise(timed))
    if len(gaps) < _STEPS_TO_JUDGE or gaps[-1][0] < 2:
        return None
    (took, gap), others = gaps[-1], [gap for _, gap in gaps[:-1]]
    if -took - stamps.step_s < gap < 0 <= min(others):
        return True
    return False if max(others) < gap <= took + max(others) else None


def _expected_steps_back(durations: list[float], rate: float) -> float:
    """How often the stamps would go backwards if they marked the start. `durations` are sorted.

    A request crosses into the next second with a probability equal to its length, and then by half
    of that on average. It is overtaken if a shorter one arrives in time to end first.
    """
    sums, expected = [0, *accumulate(durations)], 0.0
    for duration in durations:
        shorter = bisect(durations, duration / 2)
        overtakers = rate * (shorter * duration / 2 - sums[shorter]) / len(durations)
        expected += duration * (1 - exp(-overtakers))
    return expected


def _disorder(
    stamps: Stamps, durations: _Seconds | None = None, delay_s: float = _WRITE_DELAY_S
) -> int:
    """How many lines would have ended before one that was written earlier."""
    count, latest = 0, -inf
    for time, duration in zip(stamps.times, durations or [0] * len(stamps.times), strict=True):
        if time is not None and duration is not None:
            count += time + duration + stamps.step_s + delay_s < latest
            latest = max(latest, time + duration)
    return count
