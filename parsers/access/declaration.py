"""What an access format is: a few rules that say what each line means.

A text format's rules are regular expressions, tried in order from the start of the line after a
shared prefix. A JSON format names where its fields are, and its rules test their values.

| Fields | Hold |
|---|---|
| `stamp`, `fraction`, `zone` | The time; `zone` is whatever follows the fraction |
| `kind`, `result`, `etime`, `unit` | What is counted |
| `conn`, `op` | What pairs a result with its request and its connection |
| `untimed` | A marker: the operation stays open by design |
| `request`, or `target` and `query`; `filter`; `statement` | What was asked |
| `upstream`, `connect`, `header`, `queue` | Timers. A list of attempts is added up |
| `backend` | An address, or a list of attempts; a `forward` line gives it for a request |
| `client`, `user`, `host`, `notes`, `bytes` | The rest |
"""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

Unit = Literal["s", "ms", "us", "ns"]
Role = Literal["result", "request", "forward", "connect", "disconnect", "other"]
Path = tuple[str, ...]

UNIT_NS: Mapping[str, int] = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
STANDS_IN = "stands in for the request's own time, which is not logged"

# Loose on purpose, since these run for every line. Invalid dates are rejected later.
_DATE_AND_TIME = r"[^:\[-\]]{8,28}+:[\d:]{5,8}+"
_QUOTED = r'[^"\\]*+(?:\\.[^"\\]*+)*'
_PARTS = {
    # A dot may end a month's name instead, which then reads the same without it.
    "bracketed_stamp": (
        r"\[(?P<stamp>[^.\[-\]]{4,48}+)(?:\.(?P<fraction>\d*+)(?P<zone>[^\[-\]]{0,32}+))?\]"
    ),
    "any_stamp": (
        rf"(?P<stamp>\d{{10}}|{_DATE_AND_TIME})(?:[.,]?(?P<fraction>\d++))?"
        r"(?:\.\d++)?"  # after an epoch in milliseconds
        r"(?P<zone>(?: ?(?:Z|UTC|GMT|[+-]\d\d[\d:]{0,4}+))?)"
    ),
    "syslog_stamp": r"(?:<\d++>(?:1 )?)?(?:[A-Z][a-z][a-z] [ \d]?\d |\d{4}-\d\d-\d\dT)\d\d:\S++",
    "quoted": _QUOTED,
    # Matches only outside quotes, so that text from a client is not taken for the server's.
    "unquoted": rf'(?=(?>(?:[^"\\]*+"{_QUOTED}")*)[^"]*+$)',
    "kind": r"(?P<kind>[A-Z]++)",
    "conn": r"(?P<conn>\d++)",
    "op": r"(?P<op>\d++)",
    "result": r"(?P<result>\d++)",
    "etime": r"(?P<etime>[\d.]++)",
    "client": r"(?P<client>[^ ]++)",
}


def expanded(pattern: str) -> str:
    """The regular expression with each `{part}` written out."""
    return re.sub(r"\{([a-z_]+)\}", lambda found: _PARTS.get(found[1], found[0]), pattern)


def paths(*dotted: str) -> tuple[Path, ...]:
    return tuple(tuple(name.split(".")) for name in dotted)


class Rule(NamedTuple):
    role: Role
    pattern: str = ""
    when: Mapping[str, tuple[str, ...]] = {}  # JSON: field to its values; none means any
    untimed: bool = False
    # A short cut for the usual line, tried first and without the prefix. It must find the same
    # fields as the rule that would otherwise match.
    is_short_cut: bool = False
    # Where one layout serves several servers, the rule that matches tells them apart.
    unit: Unit | None = None
    stamps_start: bool | None = None
    title: str = ""
    assumption: str = ""
    details: Mapping[str, str] = {}  # as a format's, which are for its results


class Format(NamedTuple):
    name: str
    title: str
    protocol: Literal["ldap", "http", "sql"]
    rules: tuple[Rule, ...]
    prefix: str = ""  # text: what every line starts with; JSON: the shape of the stamp's value
    keys: Mapping[str, tuple[Path, ...]] = {}  # JSON: field to the places where it may be
    signs: tuple[bytes, ...] = ()  # detection tries the format only if one of these is present
    noise: str = ""  # lines that are expected and say nothing, such as a banner
    unit: Unit = "ms"
    stamps_start: bool = False
    stamp_layout: str | None = None  # strftime, without the fraction; None: a usual shape
    client_has_port: bool = False  # even an IPv6 address without brackets
    hex_fraction: bool = False
    nanosecond_fraction: bool = False  # a ten-digit etime fraction is whole nanoseconds
    unmarked_nanoseconds: bool = False  # the unit may be ns, and only the values' size tells
    buffer_s: float = 0
    buffer_advice: str = ""
    latency_advice: str = ""  # the setting that adds an etime
    coarse_advice: str = ""  # the setting that makes a whole-second etime finer
    assumption: str = ""
    words: frozenset[str] = frozenset()  # fixed text of the line, which redaction leaves alone
    # Text: for a field that a rule does not capture, a pattern with that group. It is matched from
    # the start of the line, so labelled values may come in any order.
    details: Mapping[str, str] = {}
    units: Mapping[str, Unit] = {}  # of the timers whose unit is not the etime's
    queue_outside: bool = False  # the etime leaves out the time in the queue
    utc: bool = False  # stamps that name no zone are in UTC
    declaration: str = ""  # the TOML text of a format that is not built in
