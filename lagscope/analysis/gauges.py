"""One second as a few needles and an alarm, for the desk gadget and the screen's large view."""

from collections.abc import Mapping
from math import log
from typing import NamedTuple

from lagscope.analysis.figures import Second
from lagscope.model.metrics import ETIME_FIELDS, METRICS

STALE_AFTER_S = 5
ALARM_STALL_MS = 500


class Gauge(NamedTuple):
    figure: str  # a field of the per-second output
    low: float
    high: float
    logarithmic: bool = False
    alarm_at: float | None = None

    @property
    def label(self) -> str:
        return METRICS[self.figure].label

    @property
    def unit(self) -> str:
        return METRICS[self.figure].unit

    def level(self, value: float) -> float:
        """Where the needle stands, from 0 at `low` or under to 1 at `high` or over."""
        value = min(max(value, self.low), self.high)
        if self.logarithmic:
            return log(value / self.low) / log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


GAUGES: Mapping[str, Gauge] = {
    "throughput": Gauge("ops", 1, 100_000, logarithmic=True),
    "average": Gauge("avg_ms", 0.1, 1000, logarithmic=True),
    "deviation": Gauge("stddev_ms", 0.1, 1000, logarithmic=True),
    "peak": Gauge("peak_ms", 1, 10_000, logarithmic=True, alarm_at=500),
    "gc": Gauge("gc_pct", 0, 100, alarm_at=25),
    "cpu": Gauge("cpu_pct", 0, 100),
}


class Needle(NamedTuple):
    gauge: Gauge
    value: float | None = None
    level: float | None = None  # None: unknown. An idle second has no etime, yet rests at 0
    alarm: bool = False


class Weather(NamedTuple):
    needles: Mapping[str, Needle]
    stale: bool  # there is no current second, so every needle is unknown
    stalled: bool = False

    @property
    def alarm(self) -> bool:
        return self.stalled or any(needle.alarm for needle in self.needles.values())


def weather_of(
    second: Second | None, age_s: float = 0, gauges: Mapping[str, Gauge] = GAUGES
) -> Weather:
    """`second` is the latest complete one, and `age_s` is how long it has been the latest."""
    if second is None or age_s > STALE_AFTER_S:
        return Weather({name: Needle(gauge) for name, gauge in gauges.items()}, stale=True)
    needles = {name: needle_of(gauge, second) for name, gauge in gauges.items()}
    stalled = second.figures.get("stall_ms", 0) >= ALARM_STALL_MS
    return Weather(needles, stale=False, stalled=stalled)


def needle_of(gauge: Gauge, second: Second) -> Needle:
    value = second.figures.get(gauge.figure)
    if value is None:
        idle = gauge.figure in ETIME_FIELDS and second.figures.get("ops") == 0
        return Needle(gauge, level=0 if idle else None)
    alarm = gauge.alarm_at is not None and value >= gauge.alarm_at
    return Needle(gauge, value, gauge.level(value), alarm)
