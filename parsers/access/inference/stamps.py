"""Recognising a time stamp in text, and writing down its layout."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lagscope.parsers.access.fields import compiled
from lagscope.parsers.timestamps import StampReader

_NAME = r"[^\W\d_]{3,9}\.?"
_DATES = (
    r"(?P<Y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
    rf"(?:(?P<a>[A-Z][a-z][a-z]), )?(?P<d>\d\d?)[-/ ](?P<b>{_NAME}|\d\d?月)[-/ ](?P<Y>\d{{4}})",
    r"(?:(?P<a>[A-Z][a-z][a-z]) )?(?P<b>[A-Z][a-z][a-z]) (?P<e> ?\d\d?)(?:,? (?P<Y>\d{4}))?",
    r"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?:(?P<Y>\d{4})|(?P<y>\d\d))",
    r"(?:(?P<Y>20\d\d)|(?P<y>[12]\d)|I)(?P<m>[01]\d)(?P<d>[0-3]\d)",  # I: klog's level
)
_TIME = (
    r"(?:[T:_ \t,;]|, | - )(?P<H>\d\d?):(?P<M>\d\d):(?P<S>\d\d)(?:[.,](?P<f>\d+))?"
    r"(?: ?(?P<p>[AP]M))?(?: (?P<late_Y>20\d\d)(?![\w.:/]))?"
    r"(?: ?(?P<z>Z|UTC|GMT|[+-]\d\d:?\d\d|(?<! )[+-]\d\d)(?![\w.]))?"
)
_COMPACT = (
    r"(?P<Y>20\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)T?(?P<H>[0-2]\d)(?P<M>[0-5]\d)(?P<S>[0-5]\d)"
    r"(?:\.(?P<f>\d+))?(?P<z>Z)?(?![\w.])"
)
# Seconds since 2001, with or without a fraction, or the same in ms, µs or ns.
_EPOCH = r"(?P<s>[12]\d{9})(?:\.(?P<f>\d+)|(?P<glued_f>(?:\d{3}){1,3}))?(?![\w.])"
_SHAPES = (*(date + _TIME for date in _DATES), _COMPACT, _EPOCH)

STAMP = "|".join(re.sub(r"\?P<\w+>", "?:", shape) for shape in _SHAPES)
_STAMP = re.compile(STAMP)  # this takes milliseconds, so the usual layouts need no other copy of it
is_stamp, stamp_at = _STAMP.fullmatch, _STAMP.match


class Stamps(NamedTuple):
    """A column of stamps, read."""

    times: list[float | None]
    step_s: float
    layout: str
    is_usual: bool  # it needs no `time_format`
    assumption: str


def stamps_in(values: Sequence[str]) -> Stamps | None:
    """None if most of them are no date."""
    matches = [_match(value) for value in values]
    found = [match for match in matches if match]
    if not found:
        return None
    day_first, assumption = _day_first(found)
    longest = max(found, key=lambda match: len(match[0]))
    layout = _layout(longest, day_first)
    reader = StampReader(layout=re.sub(r"[.,]?%f", "", layout))
    times = [match and _time(match, reader) for match in matches]
    if 2 * sum(time is not None for time in times) <= len(found):
        return None
    usual = compiled("{any_stamp}").fullmatch(longest[0].encode())
    whole = usual and StampReader().peek(usual["stamp"] + usual["zone"])
    is_usual = "first" not in longest.groupdict() and whole == int(_time(longest, reader) or 0)
    return Stamps(times, 10.0 ** -len(_fraction(longest)), layout, is_usual, assumption)


def _match(text: str) -> re.Match[str] | None:
    return next((match for shape in _SHAPES if (match := re.fullmatch(shape, text))), None)


def _fraction(match: re.Match[str]) -> str:
    return match["f"] or match.groupdict().get("glued_f") or ""


def _time(match: re.Match[str], reader: StampReader) -> float | None:
    whole, fraction = match[0], _fraction(match)
    if fraction:
        start, end = match.span("f" if match["f"] else "glued_f")
        whole = whole[:start].rstrip(".,") + whole[end:]
    epoch = reader.read(whole.encode())
    return None if epoch is None else epoch + float(f"0.{fraction[:6]}0")


def _day_first(matches: list[re.Match[str]]) -> tuple[bool, str]:
    """For dates all in digits that do not begin with the year; and what had to be assumed."""
    dates = [match for match in matches if "first" in match.groupdict()]
    if not dates or any(int(date["second"]) > 12 for date in dates):
        return False, ""
    # Dots go with the day first, and so does the common log's colon before the time.
    if any(int(date["first"]) > 12 or re.match(r"\d+\.|[\d/]+:", date[0]) for date in dates):
        return True, ""
    return False, (
        "the dates are read with the month first; otherwise swap %m and %d in the declaration "
        "that `lagscope doctor` prints"
    )


def _layout(match: re.Match[str], day_first: bool) -> str:
    parts = {name: match.span(name) for name, text in match.groupdict().items() if text}
    letters = {"first": "md"[day_first], "second": "dm"[day_first], "H": "HI"["p" in parts]}
    layout = match[0]
    for name, (start, end) in sorted(parts.items(), key=lambda part: part[1], reverse=True):
        layout = f"{layout[:start]}%{letters.get(name, name[-1])}{layout[end:]}"
    return layout
