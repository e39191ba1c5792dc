"""Times as they are shown. A zone of None is the local one."""

import re
from datetime import UTC, datetime, time, timedelta, tzinfo

from lagscope.model.inputs import Window
from lagscope.model.text import duration_text

_SECONDS = [f"{each:02}" for each in range(60)]


def time_of_day(text: str) -> time | None:
    """`5:34` or `05:34:02`, as typed."""
    found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.\d*)?)?", text)
    return time(int(found[1]), int(found[2]), int(found[3] or 0)) if found else None


def local_time(time: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(time, UTC).astimezone(zone)


def utc_offset_s(time: float, zone: tzinfo | None) -> int:
    return round((local_time(time, zone).utcoffset() or timedelta()).total_seconds())


def iso_second(time: float, zone: tzinfo | None) -> str:
    return local_time(time, zone).isoformat(timespec="seconds")


def iso_seconds(span: range, zone: tzinfo | None) -> list[str]:
    """Zones are offset, and change, by whole minutes, so each minute is worked out once."""
    texts: list[str] = []
    for minute in range(span.start - span.start % 60, span.stop, 60):
        text = iso_second(minute, zone)
        head, tail = text[:17], text[19:]
        texts += [f"{head}{second}{tail}" for second in _SECONDS]
    return texts[span.start % 60 :][: len(span)]


def iso_millisecond(time: float, zone: tzinfo | None) -> str:
    return local_time(time + 0.0005, zone).isoformat(timespec="milliseconds")


def clock_text(time: float, zone: tzinfo | None, tenths: bool = False) -> str:
    """`05:34:02`, or `05:34:02.5`."""
    text = local_time(time, zone).strftime("%H:%M:%S.%f")
    return text[:10] if tenths else text[:8]


def window_text(window: Window, zone: tzinfo | None, *, dated: bool = True) -> str:
    start, end = (local_time(each, zone) for each in window)
    if start.date() != end.date():
        return f"{start:%Y-%m-%d %H:%M} – {end:%Y-%m-%d %H:%M}"
    return (f"{start:%Y-%m-%d} " if dated else "") + f"{start:%H:%M:%S}–{end:%H:%M:%S}"


def period_text(window: Window, zone: tzinfo | None) -> str:
    """`2026-03-05 09:00:00 to 10:00:00 UTC (60 min)`."""
    start, end = (local_time(each, zone) for each in window)
    until = f"{end:%H:%M:%S}" if start.date() == end.date() else f"{end:%Y-%m-%d %H:%M:%S}"
    length = duration_text(1000 * (window.end - window.start))
    return f"{start:%Y-%m-%d %H:%M:%S} to {until} {end:%Z} ({length})"
