"""Estimates with standard errors, for series in which neighbouring seconds are correlated.

Such a series holds less information than its length suggests. The error of its mean is estimated
from its lowest-frequency cosine components, which are nearly independent, so their number is the
degrees of freedom (the equal-weighted cosine estimator). The bias that correlation leaves in them
is corrected with the spectrum of a first-order autoregression.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import cos, expm1, hypot, inf, log, pi, sqrt
from statistics import fmean, stdev
from typing import NamedTuple

FEWEST_VALUES = 8
_VALUES_PER_WAVE = 25
_WAVES = (3, 16)
_STRONGEST_CORRELATION = 0.95
_CAUTION = 1.05  # real series fit no model exactly, and a false difference costs the most
_PEAK_BLOCKS = 8
_NORMAL_95 = 1.959964
_WIDEST_LOG = 20.0


class Estimate(NamedTuple):
    value: float
    error: float | None = None  # the standard error; None when there is too little to tell
    freedom: float = 1
    is_peak: bool = False  # peaks vary by factors, not by amounts


class Change(NamedTuple):
    """In percent of the earlier value, with its 95% interval. None where that value is zero."""

    percent: float | None
    low: float | None = None
    high: float | None = None
    direction: int = 0  # 0 while the interval includes no change


def mean_of(values: Sequence[float]) -> Estimate:
    count, mean = len(values), fmean(values)
    if count < FEWEST_VALUES:
        return Estimate(mean)
    deviations = [value - mean for value in values]
    rho = _correlation(deviations)
    waves = min(max(count // _VALUES_PER_WAVE, _WAVES[0]), _WAVES[1])
    power = 0.0
    for wave in range(1, waves + 1):
        turn = pi * wave / count
        height = sum(each * cos(turn * (index + 0.5)) for index, each in enumerate(deviations))
        power += 2 * height**2 * (1 + rho**2 - 2 * rho * cos(turn)) / (1 - rho) ** 2
    return Estimate(mean, _CAUTION * sqrt(power / waves) / count, waves)


def _correlation(deviations: Sequence[float]) -> float:
    squares = sum(each * each for each in deviations)
    if not squares:
        return 0
    found = sum(one * other for one, other in pairwise(deviations)) / squares
    # A short series understates its correlation. Adding twice the known bias widens the interval.
    cautious = found + 2 * (1 + 4 * found) / len(deviations)
    return min(max(cautious, 0), _STRONGEST_CORRELATION)


def ratio_of(amounts: Sequence[float], counts: Sequence[float]) -> Estimate | None:
    """The sum of the one over the sum of the other, such as CPU time per operation."""
    if not counts or not (usual := fmean(counts)):
        return None
    ratio = fmean(amounts) / usual
    residues = [(amount - ratio * n) / usual for amount, n in zip(amounts, counts, strict=True)]
    return mean_of(residues)._replace(value=ratio)


def peak_of(values: Sequence[float]) -> Estimate:
    """A run's peak varies about as much as the peaks of its parts, or more if one stands alone."""
    count, peak = len(values), max(values)
    if count < FEWEST_VALUES:
        return Estimate(peak)
    edges = [count * block // _PEAK_BLOCKS for block in range(_PEAK_BLOCKS + 1)]
    peaks = sorted(max(values[start:end]) for start, end in pairwise(edges))
    if not (logs := [log(each) for each in peaks if each > 0])[1:]:
        return Estimate(peak, peak, _PEAK_BLOCKS - 1, is_peak=True)
    spread = max(stdev(logs), logs[-1] - logs[-2])
    return Estimate(peak, peak * spread, _PEAK_BLOCKS - 1, is_peak=True)


def student_95(freedom: float) -> float:
    """The two-sided 95% point of Student's t, by its expansion around the normal one."""
    z = _NORMAL_95
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))


def change_between(before: Estimate, after: Estimate) -> Change:
    difference = after.value - before.value
    percent = 100 * difference / abs(before.value) if before.value else None if difference else 0
    if before.error is None or after.error is None:
        return Change(percent)
    errors, freedoms = (before.error, after.error), (before.freedom, after.freedom)
    if before.is_peak and before.value > 0 and after.value > 0:
        middle = log(after.value) - log(before.value)
        shares = before.error / before.value, after.error / after.value
        margin = _reach(shares, freedoms) * hypot(*shares)
        low, high = (100 * expm1(min(middle + side * margin, _WIDEST_LOG)) for side in (-1, 1))
        return Change(percent, low, high, _direction(middle, margin))
    reach = _reach(errors, freedoms)
    direction = _direction(difference, reach * hypot(*errors))
    if not before.value:
        return Change(percent, direction=direction)
    scale = abs(before.value)
    margins = reach * before.error / scale, reach * after.error / scale
    low, high = _ratio_interval(after.value / before.value, *margins)
    if before.value < 0:
        return Change(percent, 100 * (1 - high), 100 * (1 - low), direction)
    least = 0 if after.value >= 0 else -inf
    return Change(percent, 100 * (max(low, least) - 1), 100 * (high - 1), direction)


def _ratio_interval(ratio: float, below: float, above: float) -> tuple[float, float]:
    """Fieller's, from the margins of the divisor and the dividend as shares of the divisor.

    It has no end when the divisor may be zero. The interval of the difference then stands in.
    """
    if below >= 1:
        return ratio - hypot(below, above), ratio + hypot(below, above)
    room = 1 - below**2
    half = hypot(ratio * below, above * sqrt(room))
    return (ratio - half) / room, (ratio + half) / room


def _reach(errors: tuple[float, float], freedoms: tuple[float, float]) -> float:
    """How many standard errors the interval reaches, with Welch's degrees of freedom."""
    if not (error := hypot(*errors)):
        return 0
    shares = ((each / error) ** 4 / freedom for each, freedom in zip(errors, freedoms, strict=True))
    return student_95(1 / sum(shares))


def _direction(difference: float, margin: float) -> int:
    return 0 if abs(difference) <= margin else 1 if difference > 0 else -1
