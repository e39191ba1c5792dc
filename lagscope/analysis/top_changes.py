"""Which shapes, or other keys, changed between two runs."""

import re
from collections.abc import Iterator
from math import ceil, floor, sqrt
from typing import Literal, NamedTuple

from lagscope.analysis.top import Top
from lagscope.model.etimes import NS_PER_MS, Distribution
from lagscope.parsers.access.totals import Total

# Requests are not independent, so a change must be large as well as statistically significant.
LEAST_RATIO = 1.2
_NORMAL_95 = 1.96
_BUCKET_WIDTH = 0.01

Verdict = Literal["higher", "lower", "unclear", "new", "gone"]


class _Estimate(NamedTuple):
    value: float
    low: float | None = None  # its 95% interval; None if there are too few operations
    high: float | None = None


class KeyChange(NamedTuple):
    """The first of a key's metrics that clearly changed, or else its median."""

    key: str | None
    metric: str  # p50_ms, p95_ms, error_pct; ops for a key that is new or gone
    before: float
    after: float
    verdict: Verdict
    before_ops: int
    after_ops: int
    extra_ms: float | None = None  # what the later operations took beyond the earlier mean
    low_ratio: float | None = None  # the range that after / before surely lies in
    high_ratio: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.after / self.before if self.before else None


def key_changes(before: Top, after: Top, etime_step_ms: float) -> list[KeyChange]:
    """What clearly changed comes first, by the time that it cost or saved."""
    _fold_like(before, after)
    _fold_like(after, before)
    earlier, later = before.totals(), after.totals()
    changes = [
        _change(key, earlier.get(key), later.get(key), etime_step_ms) for key in earlier | later
    ]
    rank = {"higher": 0, "lower": 0, "new": 1, "gone": 2, "unclear": 3}
    return sorted(
        changes,
        key=lambda each: (
            rank[each.verdict],
            # One incident in the earlier run is enough for fewer errors and a shorter tail.
            each.verdict == "lower" and each.metric != "p50_ms",
            -abs(each.extra_ms or 0),
            -each.before_ops - each.after_ops,
        ),
    )


def _fold_like(top: Top, other: Top) -> None:
    """One run may have seen enough slugs to fold a path where the other has not."""
    ours, theirs = set(filter(None, top.keys())), set(filter(None, other.keys()))
    for shape in sorted(key for key in theirs - ours if "/?" in key):
        pattern = re.compile(re.escape(shape).replace(r"/\?", "/[^/]+"))
        top.fold({key: shape for key in ours - theirs if pattern.fullmatch(key)})


def _change(
    key: str | None, before: Total | None, after: Total | None, step_ms: float
) -> KeyChange:
    ops = before.ops if before else 0, after.ops if after else 0
    if not before or not after:
        new_ms = after.etimes.sum_ns / NS_PER_MS if after and after.etimes.timed else None
        return KeyChange(key, "ops", *ops, "new" if after else "gone", *ops, new_ms)
    one, other = before.etimes, after.etimes
    extra_ms = None
    if one.timed and other.timed:
        extra_ms = (other.sum_ns - other.timed * one.sum_ns / one.timed) / NS_PER_MS
    estimates = dict(_estimates(before, step_ms))
    changes = []
    for metric, later in _estimates(after, step_ms):
        if earlier := estimates.get(metric):
            verdict, low, high = _judged(earlier, later)
            figures = earlier.value, later.value
            changes.append(KeyChange(key, metric, *figures, verdict, *ops, extra_ms, low, high))
    return next((each for each in changes if each.verdict != "unclear"), changes[0])


def _estimates(total: Total, step_ms: float) -> Iterator[tuple[str, _Estimate]]:
    if (etimes := Distribution([total.etimes])).timed:
        yield "p50_ms", _percentile(etimes, 0.5, step_ms)
    yield "error_pct", _percentage(total.errors, total.ops)
    if etimes.timed:
        yield "p95_ms", _percentile(etimes, 0.95, step_ms)


def _percentile(etimes: Distribution, share: float, step_ms: float) -> _Estimate:
    """Its interval runs between two ranks, and is never narrower than the log's resolution."""
    count = etimes.timed

    def at(rank: float) -> float:
        return etimes.percentile_ms(100 * (rank - 0.5) / count) or 0

    reach = _NORMAL_95 * sqrt(count * share * (1 - share))
    low, high = floor(count * share - reach), ceil(count * share + reach) + 1
    value = etimes.percentile_ms(100 * share) or 0
    if low < 1 or high > count:
        return _Estimate(value)
    return _Estimate(value, at(low), at(high) + max(step_ms, at(high) * _BUCKET_WIDTH))


def _percentage(part: int, whole: int) -> _Estimate:
    """With Wilson's interval, which holds for a part of zero too."""
    square = _NORMAL_95**2
    middle = (part + square / 2) / (whole + square)
    reach = _NORMAL_95 * sqrt(part * (whole - part) / whole + square / 4) / (whole + square)
    return _Estimate(100 * part / whole, 100 * max(middle - reach, 0), 100 * (middle + reach))


def _judged(before: _Estimate, after: _Estimate) -> tuple[Verdict, float | None, float | None]:
    if before.low is None or after.low is None or not before.high or not after.high:
        return "unclear", None, None
    low, high = after.low / before.high, after.high / before.low if before.low > 1e-9 else None
    if low >= LEAST_RATIO:
        return "higher", low, high
    return "lower" if high is not None and high <= 1 / LEAST_RATIO else "unclear", low, high
