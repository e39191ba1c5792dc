"""Times as they are shown. A zone of None is the local one."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta, tzinfo
from functools import cache

from lagscope.model.inputs import Window
from lagscope.model.text import duration_text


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


def iso_seconds(epochs: Sequence[int], zone: tzinfo | None) -> list[str]:
    """They are in order. Each day is worked out once, and again if the clocks change in it."""
    texts: list[str] = []
    within_an_hour = _times_within_an_hour()
    while len(texts) < len(epochs):
        first = epochs[len(texts)]
        text = iso_second(first, zone)
        day = first - 3600 * int(text[11:13]) - 60 * int(text[14:16]) - int(text[17:19])
        end, tail = bisect_left(epochs, day + 86_400), text[19:]
        if not iso_second(epochs[end - 1], zone).endswith(tail):
            end = bisect_left(
                epochs, True, len(texts), end, key=lambda at: iso_second(at, zone)[19:] != tail
            )
        while len(texts) < end:
            hours = (epochs[len(texts)] - day) // 3600
            head, hour = f"{text[:11]}{hours:02}:", day + 3600 * hours
            alike = epochs[len(texts) : bisect_left(epochs, hour + 3600, len(texts), end)]
            texts += [f"{head}{within_an_hour[epoch - hour]}{tail}" for epoch in alike]
    return texts


@cache
def _times_within_an_hour() -> list[str]:
    digits = [f"{each:02}" for each in range(60)]
    return [f"{minute}:{second}" for minute in digits for second in digits]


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


def age_text(seconds: float) -> str:
    """In whole seconds while it is short, for a figure that is redrawn each second."""
    return f"{max(seconds, 0):.0f} s" if seconds < 120 else duration_text(1000 * seconds)
