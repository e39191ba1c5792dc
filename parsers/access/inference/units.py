"""The unit of a duration that does not say it, as far as its values show."""

from statistics import median_low

from lagscope.parsers.access.declaration import UNIT_NS, Unit
from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.stamps import Stamps

UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}

_SLOWEST_TYPICAL_S = 30
_LONGEST_USUAL_S = 600
_FINER: dict[Unit, Unit] = {"s": "ms", "ms": "us", "us": "ns"}
_QUICKEST_S = 5e-6
_MOST_AT_ONCE = 5000
_LINES_TO_JUDGE = 5


def seconds_per(unit: Unit) -> float:
    return UNIT_NS[unit] / 1e9


def possible_units(column: Column, stamps: Stamps) -> list[Unit]:
    """Those that neither the size of the values nor the log's span and rate rule out."""
    numbers, times = column.sorted_numbers, [time for time in stamps.times if time is not None]
    span_s = max(times) - min(times) + 1
    written = [number for number in numbers if number]
    possible: list[Unit] = []
    for unit in ("s", "ms") if column.decimals else ("ms", "us", "ns", "s"):
        scale = seconds_per(unit)
        too_slow = median_low(numbers) * scale > _SLOWEST_TYPICAL_S
        too_busy = median_low(numbers) * scale * len(numbers) / span_s > _MOST_AT_ONCE
        too_quick = bool(written) and written[len(written) // 10] * scale < _QUICKEST_S
        if not (too_slow or too_busy or too_quick):
            possible.append(unit)
    return possible


def likely_units(column: Column, from_go: bool = False) -> list[Unit]:
    """If there are two, both are as likely.

    A unit in which the slowest request took over ten minutes is never the only likely one.
    """
    likely = _by_smaller_values(column, from_go)
    is_long = column.sorted_numbers[-1] * seconds_per(likely[0]) > _LONGEST_USUAL_S
    return [likely[0], _FINER[likely[0]]] if is_long and likely[0] in _FINER else likely


def _by_smaller_values(column: Column, from_go: bool) -> list[Unit]:
    """Go writes durations as whole nanoseconds, so its loggers are readily believed to use them."""
    numbers = column.sorted_numbers
    quick, typical = numbers[len(numbers) // 10], median_low(numbers)
    if column.decimals:
        if typical >= 2:
            return ["ms"]
        return ["s"] if typical < 0.5 and column.decimals >= 3 else ["s", "ms"]
    if not typical and len(numbers) >= _LINES_TO_JUDGE and numbers[-1] < 100:
        return ["ms", "s"]
    if quick < 1000:
        return ["ms"]
    if quick < 3000:
        return ["ms", "us"]
    if typical >= 2_000_000 or (from_go and quick >= 10_000):
        return ["ns"]
    return ["us"] if typical < 500_000 else ["us", "ns"]


def in_seconds(column: Column, unit: Unit) -> list[float | None]:
    return [number and number * seconds_per(unit) for number in column.numbers]
