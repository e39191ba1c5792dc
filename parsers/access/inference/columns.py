"""One field across all the sampled lines, and what its values show it to be."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from statistics import mode

from lagscope.parsers.access.declaration import Path, Unit
from lagscope.parsers.access.inference.names import UNIT_WORDS, Named, roles_named
from lagscope.parsers.access.inference.stamps import Stamps, is_stamp, stamps_in

METHOD = "GET|POST|PUT|DELETE|HEAD|PATCH|OPTIONS|CONNECT|TRACE|PROPFIND|PURGE"
ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?|\[?[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*(?:\]:?\d*)?"
LIST_GAP = ", | : "  # nginx, between the attempts at an upstream

_NUMBER = r"\+?\d+(?:\.\d+)?(?:[eE][+-]?\d\d?)?"
_MISSING = ("", "-", "-1")
_TYPES = {
    "number": rf"(?:{_NUMBER}|-)(?:(?:{LIST_GAP})(?:{_NUMBER}|-))*",
    "integer": r"\+?\d+",
    "decimal": r"\d+\.\d+",
    "with unit": r"(?:\d+[hm])*\d+(?:\.\d+)?(?P<unit>[nuµm]?s)(?:ecs?)?",
    "status": r"[1-5]\d\d|0|000",
    "method": METHOD,
    "request": rf"(?:{METHOD}) +[^ ]*[/*].*|[A-Z]{{3,20}} .+ HTTP/[\d.]+",
    "path": r"/(?!\*).*|https?://.+|\*",
    "address": rf"(?:{ADDRESS})(?:(?:, ?| : )[^ ]+)*",
    "socket": rf"(?:[\w.\[\]:-]+:\d+|unix:[^ ,]+)(?:(?:{LIST_GAP})[^ ]+)*",
    "host name": r"(?:[A-Za-z\d-]+\.)+[a-z]{2,}(?::\d+)?",
    "pair": r"[\w.-]+/[\w.:<>-]+",  # HAProxy's back end and server
    "unit": "|".join(UNIT_WORDS),
}
_MATCHERS: Mapping[str, Callable[[str], re.Match[str] | None]] = {
    **{name: re.compile(pattern).fullmatch for name, pattern in _TYPES.items()},
    "stamp": is_stamp,
}


class Column:
    def __init__(
        self, values: Sequence[str], name: Path = (), before: str = "", is_quoted: bool = False
    ) -> None:
        self.values = values  # one for each line; empty where a line lacks it
        self.name = name
        self.before = before  # the fixed text between the field before and this one
        self.is_quoted = is_quoted
        self.present = [value for value in values if value not in _MISSING]
        self._shares: dict[str, float] = {}

    @property
    def label(self) -> str:
        return ".".join(self.name)

    @property
    def roles(self) -> Mapping[str, Named]:
        return roles_named(self.name)

    @property
    def is_complete(self) -> bool:
        return len(self.present) == len(self.values)

    def share(self, type_name: str) -> float:
        """How many of the values that are present have this type."""
        if type_name not in self._shares:
            distinct = {value for value in set(self.present) if _MATCHERS[type_name](value)}
            matching = sum(value in distinct for value in self.present)
            self._shares[type_name] = matching / max(len(self.present), 1)
        return self._shares[type_name]

    def holds(self, type_name: str) -> bool:
        return self.share(type_name) == 1

    def mostly_holds(self, type_name: str) -> bool:
        """A looser test, for fields that clients write, of which some are always garbage."""
        return self.share(type_name) >= 0.5

    @cached_property
    def stamps(self) -> Stamps | None:
        return stamps_in(self.values) if self.share("stamp") > 0.8 else None

    @cached_property
    def is_duration(self) -> bool:
        """Whether it could be one. A number as large as a date is a date."""
        timed = self.share("number") + self.share("with unit")
        return timed > 0.9 and self.share("stamp") < 0.9

    @cached_property
    def numbers(self) -> list[float | None]:
        """A list of attempts is added up. Values that write a unit are in the commonest one."""
        scale = _SUFFIX_S[self.written_unit or "s"]
        return [_number(value, scale) for value in self.values]

    @cached_property
    def sorted_numbers(self) -> list[float]:
        return sorted(number for number in self.numbers if number is not None)

    @cached_property
    def decimals(self) -> int:
        return max(
            (len(digits) for digits in re.findall(r"\.(\d+)", " ".join(self.present))), default=0
        )

    @property
    def grouped_number(self) -> str:
        """One such as `5.590` where most are whole: a spreadsheet may have meant 5590."""
        others = [value for value in self.present if not value.isdigit()]
        wholes = [value for value in self.present if value.isdigit() and value != "0"]
        are_grouped = all(re.fullmatch(r"[1-9]\d{0,2}(?:[.,'\s]\d{3})+", value) for value in others)
        return others[0] if others and are_grouped and len(wholes) > len(others) else ""

    @cached_property
    def written_unit(self) -> Unit | None:
        if not self.mostly_holds("with unit"):
            return None
        matches = filter(None, map(_MATCHERS["with unit"], self.present))
        return UNIT_WORDS[mode(match["unit"] for match in matches)]


_SUFFIX_S = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_LARGEST = 1e30  # a few hundred digits would be infinity
_TERM = re.compile(rf"({_NUMBER})([nuµm]?s|[hm]|)")


def _number(value: str, scale: float) -> float | None:
    if value in _MISSING or not (_MATCHERS["number"](value) or _MATCHERS["with unit"](value)):
        return None
    terms = _TERM.findall(value)
    parts = (float(term) * (_SUFFIX_S[suffix] / scale if suffix else 1) for term, suffix in terms)
    return min(sum(parts), _LARGEST)
