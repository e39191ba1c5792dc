"""The unit of a duration that does not say it, and whether the stamp marks the start."""

from collections.abc import Sequence
from math import inf
from statistics import median_low

from lagscope.parsers.access.declaration import UNIT_NS, Unit
from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.stamps import Stamps

UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}

_SLOWEST_TYPICAL_S = 30
_QUICKEST_S = 5e-6
_MOST_AT_ONCE = 5000
_LINES_TO_JUDGE = 5
_WRITE_DELAY_S = 0.25  # workers that finish together may write their lines in either order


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
    """By the size of the quicker values. Two units mean that both are as likely.

    Go writes a duration as whole nanoseconds, so its loggers need less to be believed.
    """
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


def disorder(stamps: Stamps, durations_s: Sequence[float | None] | None = None) -> int:
    """How many lines would have been written before an earlier one, though they ended sooner.

    A line is written when its request ends. So with the right reading there are none: of the stamps
    alone if they mark the end, and with the durations added if they mark the start.
    """
    count, latest = 0, -inf
    for time, duration in zip(stamps.times, durations_s or [0] * len(stamps.times), strict=True):
        if time is not None and duration is not None:
            count += time + duration + stamps.step_s + _WRITE_DELAY_S < latest
            latest = max(latest, time + duration)
    return count


def disorder_from_start(column: Column, unit: Unit, stamps: Stamps) -> int:
    scale = seconds_per(unit)
    return disorder(stamps, [number and number * scale for number in column.numbers])


def explains_order(column: Column, unit: Unit, stamps: Stamps) -> bool:
    """Whether the stamps step back, and adding this duration to them puts that right."""
    return 10 * disorder_from_start(column, unit, stamps) < disorder(stamps)


def marks_start(column: Column, unit: Unit, stamps: Stamps) -> bool | None:
    """None if the order of the lines does not tell."""
    if explains_order(column, unit, stamps):
        return True
    return False if 10 * disorder(stamps) < disorder_from_start(column, unit, stamps) else None
