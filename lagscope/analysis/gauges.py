"""One second as a few needles and an alarm, for the desk gadget and the screen's large view."""

from collections.abc import Iterable, Mapping
from math import log
from typing import NamedTuple

from lagscope.analysis.figures import Second
from lagscope.model.metrics import ETIME_FIELDS, METRICS
from lagscope.model.outliers import Outlier

STALE_AFTER_S = 5
ALARM_STALL_MS = 500
ALARM_ERRORS = 5
_ALARM_ERROR_SHARE = 0.05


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
    troubles: tuple[str, ...] = ()  # alarms that no needle shows: `server stalled`
    doubt: str = ""  # why it is not calm, even without an alarm: `nobody was answered`

    @property
    def alarms(self) -> tuple[str, ...]:
        return (*self.troubles, *(each.gauge.label for each in self.needles.values() if each.alarm))

    @property
    def alarm(self) -> bool:
        return bool(self.alarms)

    @property
    def calm(self) -> bool:
        return not (self.stale or self.alarm or self.doubt)


def weather_of(
    second: Second | None,
    age_s: float = 0,
    gauges: Mapping[str, Gauge] = GAUGES,
    outliers: Iterable[Outlier] = (),
) -> Weather:
    """`second` is the latest complete one, and `age_s` is how long it has been the latest.

    Of the server's `outliers`, those count that are going on or that the second is part of.
    """
    if second is None or age_s > STALE_AFTER_S:
        return Weather({name: Needle(gauge) for name, gauge in gauges.items()}, stale=True)
    needles = {name: needle_of(gauge, second) for name, gauge in gauges.items()}
    figures, epoch = second.figures, second.epoch
    signs = {
        each.sign
        for each in outliers
        if each.start < epoch + 1 and (each.ongoing or each.end > epoch)
    }
    errors = figures.get("server_errors", 0)
    troubles = {
        "server stalled": "stall" in signs or figures.get("stall_ms", 0) >= ALARM_STALL_MS,
        "server errors": "errors" in signs
        or errors >= max(ALARM_ERRORS, _ALARM_ERROR_SHARE * figures.get("ops", 0)),
    }
    doubts = {
        "nobody was answered": figures.get("ops") == 0,
        "some requests failed": errors > 0,
        "some requests are slow": bool(signs),
    }
    doubt = next(filter(doubts.__getitem__, doubts), "")
    return Weather(needles, False, tuple(filter(troubles.__getitem__, troubles)), doubt)


def needle_of(gauge: Gauge, second: Second) -> Needle:
    value = second.figures.get(gauge.figure)
    if value is None:
        idle = gauge.figure in ETIME_FIELDS and second.figures.get("ops") == 0
        return Needle(gauge, level=0 if idle else None)
    alarm = gauge.alarm_at is not None and value >= gauge.alarm_at
    return Needle(gauge, value, gauge.level(value), alarm)
