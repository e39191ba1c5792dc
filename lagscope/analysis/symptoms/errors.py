"""Bursts of server errors, beyond the log's usual share of them."""

from collections import deque
from collections.abc import Iterator
from math import sqrt

from lagscope.analysis.baselines import BLOCK_S
from lagscope.analysis.periods import Period
from lagscope.analysis.symptoms.symptom import Evidence, Symptom

LEAST_ERRORS = 5
# Errors are counted over the last 5 s, or on a quiet server over its last 20 requests.
_WINDOW_S = 5
_WINDOW_OPS = 20
LONGEST_WINDOW_S = 600


def error_bursts(
    evidence: Evidence, since: float, until: float, rate: float, errors: int
) -> Iterator[Symptom]:
    """`rate` is in requests a second. `errors` is at least the count in any window."""
    share = evidence.baselines.error_share
    window_s = window_of(rate)
    if errors < _too_many(share * rate * window_s):
        return
    window: deque[tuple[int, int, int]] = deque()  # epoch, ops, errors
    for epoch, periods in evidence.seconds(since - window_s, until).items():
        ops, failed = sum(each.ops for each in periods), _errors(evidence, periods)
        window.append((epoch, ops, failed))
        while window[0][0] <= epoch - window_s:
            window.popleft()
        if epoch < since or failed <= 2 * share * ops:
            continue
        counted = sum(each[2] for each in window)
        if counted >= _too_many(share * sum(each[1] for each in window)):
            # A pause in which ten more would have failed at this pace is the end of a burst.
            pause_s = max(10 * window_s / counted, 2)
            first = epoch
            for at, ops, earlier in reversed(window):
                if earlier > 2 * share * ops and first - at <= pause_s:
                    first = at
            bridge_s = min(pause_s, window_s, 4 * BLOCK_S)
            yield Symptom(first, epoch + 1, epoch, errors=failed, bridge_s=bridge_s)


def window_of(rate: float) -> float:
    return min(max(_WINDOW_S, _WINDOW_OPS / rate), LONGEST_WINDOW_S)


def _too_many(usual: float) -> float:
    """The count that chance reaches in under one window in ten million, allowing for clumps."""
    return LEAST_ERRORS + max(2 * usual, usual + 7 * sqrt(usual))


def _errors(evidence: Evidence, periods: list[Period]) -> int:
    return sum(
        each.server_errors
        for each in periods
        if each.server_errors and not evidence.is_excused(each.start, each.shape)
    )
