"""Which pin shows what: the file that --station-map names."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from lagscope.analysis.gauges import GAUGES, Gauge
from lagscope.model.errors import UsageError
from lagscope.outputs.station.board import Pin

# Ports D and E are on the 40-pin board. C0 is the firmware's own LED, and C2 is a button.
_FREE_PIN = re.compile("A[0-5]|[BD][0-7]|C[167]|E[0-2]")
_NUMBER = (int, float)
_TYPE_NAMES = {str: "a string", list: "a list", dict: "a table", bool: "true or false"}
_Shape = Mapping[str, type | tuple[type, ...]]
_FILE: _Shape = {
    "server": str,
    "status": str,
    "alarm": str,
    "bar": list,
    "needle": list,
    "gauges": dict,
}
_BAR: _Shape = {"gauge": str, "pins": list}
_NEEDLE: _Shape = {"gauge": str, "pin": str, "reverse": bool}
_SCALE: _Shape = {"low": _NUMBER, "high": _NUMBER, "logarithmic": bool, "alarm_at": _NUMBER}


class Bar(NamedTuple):
    gauge: str
    pins: tuple[Pin, ...]  # lowest segment first


class Servo(NamedTuple):
    gauge: str
    pin: Pin
    reverse: bool = False


class Wiring(NamedTuple):
    status: Pin | None = None
    alarm: Pin | None = None
    bars: tuple[Bar, ...] = ()
    servos: tuple[Servo, ...] = ()
    gauges: Mapping[str, Gauge] = GAUGES
    server: str | None = None  # None: the worst of all servers

    @property
    def pins(self) -> list[Pin]:
        return [
            *(pin for pin in (self.status, self.alarm) if pin),
            *(pin for bar in self.bars for pin in bar.pins),
            *(servo.pin for servo in self.servos),
        ]


BARE_BOARD = Wiring(status=Pin("C", 1))


def read_wiring(path: Path) -> Wiring:
    try:
        return _wiring(tomllib.loads(path.read_text("utf-8")))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}: --station-map takes a TOML file") from None
    except ValueError as error:
        raise UsageError(f"{path}: not a usable station map: {error}") from None


def _wiring(file: dict[str, Any]) -> Wiring:
    _check(file, _FILE, "the file")
    scales = file.get("gauges", {})
    wiring = Wiring(
        _pin(file["status"]) if "status" in file else None,
        _pin(file["alarm"]) if "alarm" in file else None,
        tuple(map(_bar, file.get("bar", ()))),
        tuple(map(_servo, file.get("needle", ()))),
        {**GAUGES, **{name: _scaled(name, scale) for name, scale in scales.items()}},
        file.get("server"),
    )
    for pin, uses in Counter(wiring.pins).items():
        if uses > 1:
            raise ValueError(f"pin {pin} is used {uses} times: give each output its own")
    return wiring if wiring.pins else wiring._replace(status=BARE_BOARD.status)


def _bar(table: dict[str, Any]) -> Bar:
    _check(table, _BAR, "[[bar]]", needed=("gauge", "pins"))
    return Bar(_gauge_name(table["gauge"]), tuple(map(_pin, table["pins"])))


def _servo(table: dict[str, Any]) -> Servo:
    _check(table, _NEEDLE, "[[needle]]", needed=("gauge", "pin"))
    return Servo(_gauge_name(table["gauge"]), _pin(table["pin"]), table.get("reverse", False))


def _scaled(name: str, scale: dict[str, Any]) -> Gauge:
    _check(scale, _SCALE, f"[gauges.{name}]")
    gauge = GAUGES[_gauge_name(name)]._replace(**scale)
    if not -inf < gauge.low < gauge.high < inf:
        raise ValueError(f"in [gauges.{name}], make low less than high")
    if gauge.logarithmic and gauge.low <= 0:
        raise ValueError(f"in [gauges.{name}], raise low above 0, or set logarithmic = false")
    return gauge


def _gauge_name(name: str) -> str:
    if name not in GAUGES:
        raise ValueError(f"there is no gauge {name!r}: use one of {', '.join(GAUGES)}")
    return name


def _pin(name: object) -> Pin:
    text = str(name).upper()
    if not _FREE_PIN.fullmatch(text):
        raise ValueError(
            f"{name!r} is not a free pin: use A0-A5, B0-B7, C1, C6, C7, D0-D7 or E0-E2"
        )
    return Pin(text[0], int(text[1]))


def _check(table: object, shape: _Shape, where: str, needed: tuple[str, ...] = ()) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"{where} must be a table with {', '.join(shape)}")
    for key, value in table.items():
        if key not in shape:
            raise ValueError(f"{where} cannot have {key!r}: use {', '.join(shape)}")
        if not isinstance(value, wanted := shape[key]):
            name = _TYPE_NAMES[wanted] if isinstance(wanted, type) else "a number"
            raise ValueError(f"in {where}, {key} must be {name}")
    for key in needed:
        if not table.get(key):
            raise ValueError(f"{where} needs {key}")
