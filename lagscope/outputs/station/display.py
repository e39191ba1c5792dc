"""What each pin shows. Anything unknown keeps moving, so that it is never taken for calm."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from lagscope.analysis.gauges import Weather
from lagscope.outputs.station.board import Pin
from lagscope.outputs.station.wiring import Wiring

BEAT_S = 0.25
_BEATS_PER_HEARTBEAT = 16
_WAG = (0.4, 0.4, 0.4, 0.4, 0.6, 0.6, 0.6, 0.6)
# Finer steps would only make a servo buzz.
_SERVO_STEPS = 100


class Frame(NamedTuple):
    lamps: dict[Pin, bool]
    servos: dict[Pin, float]


def frame_of(wiring: Wiring, weathers: Sequence[Weather], alarm: bool, beat: int) -> Frame:
    """With several servers, each gauge shows the highest, and one stale server is enough."""
    lamps: dict[Pin, bool] = {}
    if wiring.status:
        stale = not weathers or any(weather.stale for weather in weathers)
        lamps[wiring.status] = alarm or beat % (2 if stale else _BEATS_PER_HEARTBEAT) == 0
    if wiring.alarm:
        lamps[wiring.alarm] = alarm
    for bar in wiring.bars:
        segments = _segments(len(bar.pins), _highest(weathers, bar.gauge), beat)
        lamps.update(zip(bar.pins, segments, strict=True))
    servos = {}
    for servo in wiring.servos:
        level = _highest(weathers, servo.gauge)
        travel = _WAG[beat % len(_WAG)] if level is None else level
        travel = 1 - travel if servo.reverse else travel
        servos[servo.pin] = round(travel * _SERVO_STEPS) / _SERVO_STEPS
    return Frame(lamps, servos)


def blank_frame(wiring: Wiring) -> Frame:
    servos = {servo.pin: float(servo.reverse) for servo in wiring.servos}
    return Frame({pin: False for pin in wiring.pins if pin not in servos}, servos)


def _highest(weathers: Sequence[Weather], gauge: str) -> float | None:
    levels = (weather.needles[gauge].level for weather in weathers)
    return max((level for level in levels if level is not None), default=None)


def _segments(count: int, level: float | None, beat: int) -> list[bool]:
    if level is None:  # one dot walks up the bar and off its end
        return [segment == beat % (count + 1) for segment in range(count)]
    return [segment < ceil(level * count - 0.5) for segment in range(count)]
