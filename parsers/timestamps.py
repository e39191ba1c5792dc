"""Calendar work: the text of a time stamp to seconds since the epoch.

`StampReader` knows the usual shapes by sight, or follows a strftime layout. It supplies what a
stamp leaves out (the year, the zone, which of two autumn hours) from the stamps before it.
"""

import re
from datetime import UTC, date, datetime, tzinfo
from functools import cache
from typing import NamedTuple

_MONTH_NAMES = (
    "jan jän ene gen sty led tamm oca янв",
    "feb fév fev lut úno helm şub фев",
    "mar mär mrz mrt maa bře már мар",
    "apr avr abr kwi dub huht nis ápr апр",
    "may mai mag mei maj kvě touk máj мая май",
    "jun juin giu cze čvn kesä haz jún июн",
    "jul juil lug lip čvc hein tem júl июл",
    "aug aoû aou ago sie srp elo ağu авг",
    "sep set wrz zář syys eyl sze сен",
    "oct okt ott out paź říj loka eki окт",
    "nov lis marr kas ноя",
    "dec dez déc dic des gru pro joul ara дек",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_LAST_YEAR = 9998
_DAY_S = 86_400
_OUT_OF_ORDER_S = 600  # a longer step back inside the repeated autumn hour is its second pass
_MINUTES_CACHED = 4096

_CLOCK = r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?:[.,]\d+)?"
_OFFSET = r"Z|UTC|GMT|[+-]\d\d(?::?\d\d(?:\d\d)?)?"
_ZONE = rf" ?(?P<offset>{_OFFSET})?"
_SHAPES = (
    rf"(?P<day>\d\d?)[/-](?P<name>[^/:-]*[^\d/:-])[/-](?P<year>\d{{4}})[: ]{_CLOCK}{_ZONE}",
    rf"(?P<year>\d{{4}})[/-](?P<month>\d\d)[/-](?P<day>\d\d)(?:[T:]| +){_CLOCK}{_ZONE}",
    rf"(?P<name>[^\d ]+) +(?P<day>\d\d?) (?:(?P<year>\d{{4}}) )?{_CLOCK}",
    rf"(?P<month>\d\d)/(?P<day>\d\d)/(?P<year>\d{{4}})[: ]{_CLOCK}{_ZONE}",
    r"(?P<epoch>\d{10})",
    r"(?P<hex>[0-9a-f]{8})",
)
_SHORTHANDS = {"%T": "%H:%M:%S", "%X": "%H:%M:%S", "%F": "%Y-%m-%d", "%R": "%H:%M"}
_SHORTHANDS |= {"%D": "%m/%d/%y", "%c": "%a %b %e %H:%M:%S %Y", "%h": "%b", "%r": "%I:%M:%S %p"}
_DIRECTIVES = {
    "%Y": ("year", r"\d{4}"),
    "%y": ("year", r"\d\d"),
    "%m": ("month", r"\d\d?"),
    "%b": ("name", r"\d{0,2}[A-Za-z\x80-\xff]{1,24}\.?"),
    "%B": ("name", r"\d{0,2}[A-Za-z\x80-\xff]{1,24}"),
    "%d": ("day", r"\d\d?"),
    "%e": ("day", r" ?\d\d?"),
    "%H": ("hour", r"\d\d?"),
    "%I": ("hour", r"\d\d?"),
    "%p": ("half", r"[AaPp][Mm]"),
    "%M": ("minute", r"\d\d"),
    "%S": ("second", r"\d\d"),
    "%s": ("epoch", r"\d{10}"),
    "%z": ("offset", _OFFSET),
    "%Z": ("abbreviation", r"[A-Z]{1,5}"),
    "%a": ("", r"[A-Za-z\x80-\xff.]{1,24}"),
    "%A": ("", r"[A-Za-z\x80-\xff-]{1,24}"),
    "%%": ("", "%"),
}


def month_of(name: str) -> int | None:
    """The month for a name or abbreviation in a common language, or in the form `12月`."""
    if digits := re.match(r"\d\d?", name):
        return int(digits[0])
    name = name.lower()
    return _MONTHS.get(name[:4]) or _MONTHS.get(name[:3])


def offset_of(text: str) -> int:
    """Seconds east of UTC. Older 389-ds builds write hours and then seconds: `-031800`."""
    digits = text[1:].replace(":", "")
    if not digits.isdigit():
        return 0
    rest = int(digits[2:] or 0)
    seconds = int(digits[:2]) * 3600 + (rest if len(digits) > 4 else rest * 60)
    return -seconds if text[0] == "-" else seconds


def layout_pattern(layout: str, named: bool = False) -> str:
    """A regular expression for a strftime layout. ValueError names a directive it cannot read."""
    layout = re.sub("%.", lambda found: _SHORTHANDS.get(found[0], found[0]), layout)
    pattern = ""
    for piece in re.findall(r"%.?|[^%]+", layout):
        if not piece.startswith("%"):
            pattern += re.escape(piece)
        elif piece not in _DIRECTIVES:
            raise ValueError(piece)
        else:
            name, part = _DIRECTIVES[piece]
            is_new = named and name and f"<{name}>" not in pattern
            pattern += f"(?P<{name}>{part})" if is_new else f"(?:{part})"
    return pattern


@cache
def _compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode())


class _Minute(NamedTuple):
    """When a minute began: twice, if the clocks went back over it."""

    earlier: int
    later: int


class StampReader:
    """Reads whole-second stamps in file order. Fractions are the caller's to cut out."""

    def __init__(
        self,
        zone: tzinfo | None = None,
        year: int | None = None,
        modified: float = 0,
        layout: str | None = None,
    ) -> None:
        self.now: float | None = None  # when the stamps being read were written, if known
        self.lacks_year = False
        self.lacks_zone = False
        self._zone = zone
        self._year = year
        self._modified = modified
        self._shapes = (layout_pattern(layout, named=True),) if layout else _SHAPES
        self._usual = _compiled(self._shapes[0])
        self._last: int | None = None
        self._minutes: dict[bytes, _Minute | None] = {}

    def read(self, text: bytes) -> int | None:
        """The stamp's time, or None if it is invalid. It also supplies context for later stamps."""
        epoch = self.peek(text)
        if epoch is not None:
            self._last = epoch
        return epoch

    def peek(self, text: bytes) -> int | None:
        """As `read`, but without affecting later stamps."""
        match = self._usual.fullmatch(text) or self._other_shape(text)
        if not match:
            return None
        if "second" not in match.re.groupindex:
            return self._without_seconds(match)
        start, end = match.span("second")
        second = int(text[start:end])
        minute = self._minute(text[:start] + text[end:], match)
        if minute is None or second > 60:
            return None
        repeated = self._last is not None and minute.earlier < self._last - _OUT_OF_ORDER_S
        if self.now is not None and abs(minute.later - self.now) < _OUT_OF_ORDER_S:
            repeated = True
        return (minute.later if repeated else minute.earlier) + second

    def _other_shape(self, text: bytes) -> re.Match[bytes] | None:
        for shape in self._shapes:
            if match := _compiled(shape).fullmatch(text):
                self._usual = match.re
                return match
        return None

    @staticmethod
    def _without_seconds(match: re.Match[bytes]) -> int | None:
        parts = match.groupdict()
        if "hex" in parts:
            return int(parts["hex"], 16)
        return int(parts["epoch"]) if "epoch" in parts else None

    def _minute(self, key: bytes, match: re.Match[bytes]) -> _Minute | None:
        known = self._minutes.get(key)
        if known and (not self.lacks_year or abs(known.earlier - (self._last or 0)) < _DAY_S):
            return known
        if len(self._minutes) >= _MINUTES_CACHED:
            self._minutes.clear()
        parts = {name: _decoded(text) for name, text in match.groupdict().items() if text}
        if "year" in parts:
            year = int(parts["year"])
            known = self._minute_in(year + 2000 if len(parts["year"]) == 2 else year, parts)
        else:
            known = self._minute_without_year(parts)
        self._minutes[key] = known
        return known

    def _minute_without_year(self, parts: dict[str, str]) -> _Minute | None:
        self.lacks_year = True
        last = self._last
        if last is None and self._year is not None:
            return self._minute_in(self._year, parts)
        around = datetime.fromtimestamp(self._modified if last is None else last, UTC).year
        # Four years back, so that 29 February finds one.
        years = range(around - (4 if last is None else 1), around + 2)
        minutes = [minute for year in years if (minute := self._minute_in(year, parts))]
        if last is not None:
            return min(minutes, key=lambda minute: abs(minute.earlier - last), default=None)
        written = [minute for minute in minutes if minute.earlier < self._modified + 2 * _DAY_S]
        return max(written or minutes[:1], default=None)

    def _minute_in(self, year: int, parts: dict[str, str]) -> _Minute | None:
        month = month_of(parts["name"]) if "name" in parts else int(parts.get("month", 0))
        hour, minute = int(parts.get("hour", 0)), int(parts.get("minute", 0))
        if "half" in parts:
            hour = hour % 12 + (12 if parts["half"][0] in "Pp" else 0)
        if not 1970 <= year <= _LAST_YEAR:
            return None
        try:
            local = datetime(year, month or 0, int(parts.get("day", 0)), hour, minute)
            if "offset" in parts or parts.get("abbreviation") in ("UTC", "GMT", "Z"):
                start = (local.toordinal() - _EPOCH_DAY) * _DAY_S + hour * 3600 + minute * 60
                start -= offset_of(parts.get("offset", "Z"))
                return _Minute(start, start)
            passes = [int(local.replace(tzinfo=self._zone, fold=n).timestamp()) for n in (0, 1)]
        except (ValueError, OverflowError, OSError):
            return None
        self.lacks_zone = True
        return _Minute(passes[0], max(passes))


def _decoded(text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")
