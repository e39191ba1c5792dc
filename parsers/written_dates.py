"""Dates as people, spreadsheets and error logs spell them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from lagscope.parsers.timestamps import month_of

_TIME_OF_DAY = (
    r"(?<!\d)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?!\d)(?:\s*([AaPp])\.?[Mm]\b\.?)?"
    r"(?:\s*(Z|UTC|GMT)(?![A-Za-z]))?(?:\s*([+-])(\d\d):?(\d\d)?(?!\d))?"
)
_COMPACT = r"((?:19|20)\d\d)(\d\d)(\d\d)[T _-]?(\d\d)(\d\d)(\d\d)([.,]\d+)?(Z|[+-]\d{4})?"
_LONGEST = 80
_CENTURY_PIVOT = 70


class Written(NamedTuple):
    """Both readings of a date. They differ for 01/02/2024; one is None for 13/02/2024."""

    day_first: float | None
    month_first: float | None
    has_zone: bool


def read_date(text: str, zone: tzinfo | None) -> Written | None:
    """A date with a time of day. `zone` is for one that names none; None is the local zone."""
    if len(text) > _LONGEST:
        return None
    if compact := re.fullmatch(_COMPACT, text, re.ASCII):
        text = compact.expand(r"\1-\2-\3 \4:\5:\6\7\8")
    if not (clock := re.search(_TIME_OF_DAY, text, re.ASCII)):
        return None
    hour, minute, second, fraction, half, utc, sign, hours, minutes = clock.groups()
    of_day = (int(hour) % 12 + 12 * (half in "Pp") if half else int(hour), int(minute))
    try:
        if sign:
            zone = timezone(
                timedelta(hours=int(sign + hours), minutes=int(sign + (minutes or "0")))
            )
    except ValueError:
        return None
    zone = UTC if utc and not sign else zone
    seconds = float(f"{second or 0}.{fraction or 0}")
    days = _days(f"{text[: clock.start()]} {text[clock.end() :]}")
    times = [_time(day, of_day, seconds, zone) for day in days]
    return Written(times[0], times[-1], bool(utc or sign)) if any(times) else None


def _days(text: str) -> list[tuple[int, int, int]]:
    """Year, month and day: one reading, or the day-first one and then the month-first one."""
    digits = re.findall(r"\d+", text, re.ASCII)
    words = re.findall(r"[^\W\d]{3,}", text.lower())
    months = [month for word in words if (month := month_of(word))]
    if months and len(digits) == 2:  # of "mar 3 dic", the weekday comes first
        day, year = digits[::-1] if len(digits[0]) == 4 else digits
        return [(_year(year), months[-1], int(day))]
    if len(digits) != 3:
        return []
    first, second, third = digits
    if len(first) == 4:
        return [(int(first), int(second), int(third))]
    day_first = (_year(third), int(second), int(first))
    if "." in text and int(second) <= 12:  # nobody writes month.day.year
        return [day_first]
    return [day_first, (_year(third), int(first), int(second))]


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) > 2 else year + (2000 if year < _CENTURY_PIVOT else 1900)


def _time(
    day: tuple[int, int, int], of_day: tuple[int, int], seconds: float, zone: tzinfo | None
) -> float | None:
    if not 1970 < day[0] < 2200 or seconds >= 61:
        return None
    try:
        return datetime(*day, *of_day, tzinfo=zone).timestamp() + seconds
    except (ValueError, OverflowError):
        return None
