"""Times as the user types them on the screen, where they are relative to the cursor."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo

from lagscope.model.errors import UsageError
from lagscope.model.inputs import Window
from lagscope.outputs.times import local_time, time_of_day

EXAMPLES = "05:34, 2026-03-05 05:34:02, -10m or +2h"
_OFFSET = re.compile(r"([-+]\d{1,9}(?:\.\d+)?)\s*([smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def typed_time(text: str, cursor: float, span: Window, zone: tzinfo | None) -> float:
    """A time of day is the occurrence within the span that is nearest to the cursor."""
    if offset := _OFFSET.fullmatch(text):
        return cursor + float(offset[1]) * _SECONDS[offset[2]]
    if of_day := time_of_day(text):
        days = (local_time(cursor, zone).date() + timedelta(days) for days in (-1, 0, 1))
        return min(
            (datetime.combine(day, of_day, zone).timestamp() for day in days),
            key=lambda each: (not span.touches(each, each + 59), abs(each - cursor)),
        )
    with suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    raise UsageError(f"{text!r} is not a time: write it like {EXAMPLES}")
