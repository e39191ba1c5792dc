"""The values that options take."""

import re
from argparse import ArgumentTypeError
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import get_args

from lagscope.model.inputs import GroupKey

_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
_LONGEST_INTERVAL_S = 366 * 86_400
_OTHER_KEY_NAMES = {"path": "base", "method": "op", "result": "status"}
_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"


def signed_duration(text: str) -> float:
    """Seconds, from `90`, `-2h` or `1h30m`."""
    part = rf"{_NUMBER}\s*(ms|min|[smhdw]?)"
    if not re.fullmatch(rf"[-+]?(?:{_NUMBER}\s*(?:ms|min|[smhdw]))*(?:{part})", text):
        raise ArgumentTypeError(f"{text!r} is not a duration: write it like 30s, 15m or 1h30m")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))
    return -seconds if text.startswith("-") else seconds


def duration(text: str) -> float:
    if (seconds := signed_duration(text)) < 0:
        raise ArgumentTypeError(f"{text!r} is negative: write it like 30s, 15m or 1h30m")
    return seconds


def interval(text: str) -> int:
    if (seconds := duration(text)) < 1 or seconds % 1 or seconds > _LONGEST_INTERVAL_S:
        raise ArgumentTypeError(f"{text!r} is not a whole number of seconds, from 1s to 366d")
    return int(seconds)


def names(text: str) -> list[str]:
    if not (found := text.replace(",", " ").split()):
        raise ArgumentTypeError("name at least one field, with commas between several")
    return list(dict.fromkeys(found))


def milliseconds(text: str) -> float:
    """A bare number is in milliseconds; with a unit it is a duration."""
    value = float(text) if re.fullmatch(_NUMBER, text) else 1000 * duration(text)
    if value <= 0:
        raise ArgumentTypeError(f"{text!r} must be more than zero")
    return value


def count(text: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text):
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def group_key(text: str) -> str:
    """It takes the names that a condition takes."""
    return _OTHER_KEY_NAMES.get(text, text)


def group_keys(text: str) -> list[str]:
    known, keys = (*get_args(GroupKey), "all"), list(map(group_key, text.split(",")))
    if unknown := [key for key in keys if key not in known]:
        raise ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
    return keys


def positive_number(text: str) -> float:
    if not re.fullmatch(_NUMBER + "x?", text) or not float(text.rstrip("x")):
        raise ArgumentTypeError(f"{text!r} is not a number above zero")
    return float(text.rstrip("x"))


def year(text: str) -> int:
    if not re.fullmatch(r"(19[7-9]|2\d\d)\d", text):
        raise ArgumentTypeError(f"{text!r} is not a year: write it like 2026")
    return int(text)


def size(text: str) -> int:
    """Bytes, from `500MB` or `2G`, in powers of 1000."""
    match = re.fullmatch(rf"{_NUMBER}\s*([kmgt]?)b?", text.lower())
    if not match:
        raise ArgumentTypeError(f"{text!r} is not a size: write it like 500MB or 2GB")
    return round(float(match[1]) * _BYTES[match[2]])


def zone(text: str) -> tzinfo:
    if text.upper() in ("UTC", "Z", "GMT"):
        return UTC
    if offset := re.fullmatch(r"([-+])([01]?\d):?([0-5]\d)?", text):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-span if offset[1] == "-" else span)
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise ArgumentTypeError(
            f"{text!r} is not a time zone: write it like Europe/Paris, UTC or +05:30"
        ) from None


def instant(text: str, in_zone: tzinfo | None) -> float:
    """An ISO 8601 date and time, one pasted from an access log, or seconds since the epoch."""
    if re.fullmatch(r"@?\d{9,10}(\.\d+)?", text):
        return float(text.lstrip("@"))
    try:
        if pasted := re.fullmatch(r"\[?(\d\d/\w{3}/\d{4}(?::\d\d){3})[.\d]*( [-+]\d{4})?]?", text):
            stamp = pasted[1] + (pasted[2] or "")
            text = str(datetime.strptime(stamp, "%d/%b/%Y:%X" + " %z" * bool(pasted[2])))
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=in_zone)).timestamp()
    except (ValueError, OverflowError):
        raise ArgumentTypeError(
            f"{text!r} is not a date and time: write it like 2026-03-05T09:00:00"
        ) from None


def nearest(word: str, known: Iterable[str]) -> str | None:
    """What a mistyped word was probably meant to be."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, sorted(known), n=1, cutoff=0.7)), None)
