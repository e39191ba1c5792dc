"""This host's time zone, in a form that another host can use."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from lagscope.model.inputs import Window

_WEEK_S = 7 * 86_400


def local_zone(window: Window) -> tzinfo:
    """By name if the clocks change in the window, and it has one. Otherwise as an offset."""
    moments = [*range(int(window.start), int(window.end), _WEEK_S), window.end]

    def offsets(zone: tzinfo | None) -> list[timedelta | None]:
        return [datetime.fromtimestamp(at, UTC).astimezone(zone).utcoffset() for at in moments]

    local = offsets(None)
    name = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    path = Path(name).resolve() if name.startswith("/") else name
    with suppress(KeyError, ValueError, OSError):
        named = ZoneInfo(str(path).rpartition("zoneinfo/")[2])
        if len(set(local)) > 1 and offsets(named) == local:
            return named
    return timezone(local[0] or timedelta())
