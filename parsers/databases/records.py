"""What a database's log says, whichever database wrote it, and a statement as one line."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from lagscope.parsers.access.declaration import Format, Rule
from lagscope.parsers.access.statements import DOLLAR_QUOTED, STRING

SUCCEEDED, FAILED, SERVER_FAILED = 0, 1, 2
_LONGEST_STATEMENT = 8000
_LINE_COMMENT = re.compile(rf'(?P<kept>{STRING}|{DOLLAR_QUOTED}|"[^"]*+"|/\*.*?\*/)|--[^\n]*', re.S)
_VERB = re.compile(r"(?:[\s(]|/\*.*?\*/)*+([A-Za-z]{1,20})")


class Statement(NamedTuple):
    time: float  # when it ended
    ms: float | None
    text: str
    session: str = ""
    user: str = ""
    database: str = ""
    client: str = ""
    result: int = SUCCEEDED


class Blocked(NamedTuple):
    """By this time, a session had waited so long for a lock."""

    time: float
    session: str
    waited_s: float
    is_over: bool
    lock: str = ""  # what is locked
    mode: str = ""
    holders: tuple[str, ...] = ()


class Event(NamedTuple):
    time: float
    text: str = ""  # empty for chatter, which only shows how far the log goes


class Availability(NamedTuple):
    time: float
    is_up: bool


Record = Statement | Blocked | Event | Availability


class Reader(Protocol):
    """Makes records of lines. One that may have more lines to come is held until `flush`."""

    name: str  # of the format
    title: str
    has_fractions: bool  # in its stamps
    assumptions: dict[str, None]
    unread: list[str]

    def read(self, lines: Iterable[str]) -> Iterator[Record]: ...

    def flush(self, is_end: bool = False) -> Iterator[Record]:
        """At the log's end, even a record that was cut short."""

    def time_of(self, line: str) -> float | None:
        """For the first line of a record."""


_ADVICE = {
    "postgresql": "set log_min_duration_statement, and lc_messages = 'C'",
    "mysql": "set slow_query_log and long_query_time",
}
LINE = (
    r"(?P<stamp>[\d-]{10}T[\d:]{8})(?:\.(?P<fraction>\d++))?(?P<zone>Z) (?:postgresql|mysql)",
    r" conn=(?P<conn>\d++)? user=(?P<user>[^ ]++)? db=(?P<target>[^ ]++)?"
    r" client=(?P<client>[^ ]++)? result=(?P<result>\d) ms=(?P<etime>[\d.]++)?"
    r" (?P<kind>[A-Z]++): (?P<statement>.*+)",
)


def format_of(name: str, title: str) -> Format:
    """Of the lines that `line_of` writes."""
    rules = (Rule("result", LINE[1]), Rule("other", "$"))
    return Format(name, title, "sql", rules, LINE[0], latency_advice=_ADVICE[name])


def line_of(record: Record, reader: Reader) -> str:
    moment = datetime.fromtimestamp(record.time, UTC).replace(tzinfo=None)
    stamp = moment.isoformat(timespec="microseconds" if reader.has_fractions else "seconds")
    if not isinstance(record, Statement):
        return f"{stamp}Z {reader.name}\n"
    text = one_line(record.text)
    verb = _VERB.match(text)
    user, database, client = ("_".join(each.split()) for each in record[4:7])
    session = record.session if record.session.isascii() and record.session.isdigit() else ""
    ms = "" if record.ms is None else f"{record.ms:.3f}"
    return (
        f"{stamp}Z {reader.name} conn={session} user={user} db={database} client={client} "
        f"result={record.result} ms={ms} {verb[1].upper() if verb else 'OTHER'}: {text}\n"
    )


def one_line(statement: str) -> str:
    """Comments that end with their line are dropped, since they would swallow the rest."""
    statement = statement[:_LONGEST_STATEMENT]
    if "--" in statement:
        statement = _LINE_COMMENT.sub(lambda found: found["kept"] or "", statement)
    return " ".join(statement.split())
