"""What a recording says of itself in every frame: where it was made, from what, and how far."""

from collections.abc import Mapping
from datetime import datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Origin
from lagscope.recording.columns import (
    Check,
    Columns,
    Table,
    flag,
    mapping,
    moment,
    number,
    one_of,
    optional,
    sequence,
    text,
    tuple_of,
    within,
)


class LogPlace(NamedTuple):
    """Where the lines of a source are: a path on the recording host, or a member of a dump."""

    origin: Origin
    path: str
    options: ReadOptions


class Reached(NamedTuple):
    """How far a log has been recorded, so that a restart repeats none of it."""

    origin: Origin
    covered: float | None = None
    last_stop: float | None = None


class About(NamedTuple):
    host: str = ""
    redacted: bool = False
    filtered: bool = False  # only some operations were counted
    logs: tuple[LogPlace, ...] = ()
    reached: tuple[Reached, ...] = ()


def read_origin(value: object) -> Origin:
    server, source = tuple_of(text)(value)
    return Origin(server, source)


_REACHED = Columns(
    Reached, origin=read_origin, covered=optional(number), last_stop=optional(number)
)
_OPTIONS: Mapping[str, Check] = {
    "format": text,
    "declaration": text,
    "log_format": text,
    "etime_unit": one_of(("s", "ms", "us", "ns"), "ms"),
    "stamp": one_of(("start", "end"), "end"),
    "year": within(1, 9999, int),
    "shift_s": within(-1e10, 1e10, int, float),
    "jvm_start": moment,
}


def write_about(about: About) -> Table:
    return {
        "host": about.host,
        "redacted": about.redacted,
        "filtered": about.filtered,
        "logs": [write_place(place) for place in about.logs],
        "reached": _REACHED.write(about.reached),
    }


def read_about(value: object) -> About:
    table = mapping(value)
    return About(
        text(table.get("host", "")),
        flag(table.get("redacted", False)),
        flag(table.get("filtered", False)),
        tuple(map(read_place, sequence(table.get("logs", [])))),
        tuple(_REACHED.read(table["reached"])) if "reached" in table else (),
    )


def write_place(place: LogPlace) -> Table:
    options = {name: value for name in _OPTIONS if (value := getattr(place.options, name))}
    if zone := place.options.log_tz:
        offset = datetime.now(zone).utcoffset() or timedelta()
        options["log_tz"] = getattr(zone, "key", None) or offset.total_seconds()
    return {"origin": place.origin, "path": place.path, "options": options}


def read_place(value: object) -> LogPlace:
    table = mapping(value)
    given = mapping(table.get("options", {}))
    options = {name: check(given[name]) for name, check in _OPTIONS.items() if name in given}
    zone = _zone(given["log_tz"]) if "log_tz" in given else None
    return LogPlace(
        read_origin(table["origin"]), text(table["path"]), ReadOptions(log_tz=zone, **options)
    )


def _zone(value: object) -> tzinfo | None:
    if not isinstance(value, str):
        return timezone(timedelta(seconds=within(-86_399, 86_399, int, float)(value)))
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(value)
    except (KeyError, ValueError, OSError):
        return None  # this host does not know that zone, which matters to raw lines only
