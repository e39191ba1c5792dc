"""What PostgreSQL's messages mean: durations, errors, lock waits and restarts."""

import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

from lagscope.parsers.databases.postgresql_layouts import Layout, Message
from lagscope.parsers.databases.records import (
    FAILED,
    SERVER_FAILED,
    SUCCEEDED,
    Availability,
    Blocked,
    Event,
    Record,
    Statement,
)
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.timestamps import StampReader

_MOST_SESSIONS = 10_000
# The abbreviations that stand for one offset only. CST, IST, BST and PST stand for several.
_OFFSETS = {
    name: offset
    for offset, names in {
        "+0000": "UTC GMT WET",
        "+0100": "CET MET WEST WAT",
        "+0200": "CEST MEST EET SAST CAT",
        "+0300": "EEST MSK EAT IDT",
        "+0500": "PKT",
        "+0700": "WIB",
        "+0800": "HKT AWST",
        "+0900": "JST KST",
        "+0930": "ACST",
        "+1000": "AEST",
        "+1030": "ACDT",
        "+1100": "AEDT",
        "+1200": "NZST",
        "+1300": "NZDT",
        "-0300": "ADT",
        "-0400": "EDT",
        "-0500": "EST",
        "-0600": "MDT",
        "-0700": "MST PDT",
        "-0800": "AKDT",
        "-0900": "AKST",
        "-1000": "HST",
    }.items()
    for name in names.split()
}
_STEP = r"(?P<step>statement|plan|(?:parse|bind|execute|fastpath function call)\b[^:]{0,200}):\s?"
_DURATION = re.compile(rf"duration: (?P<ms>\d{{1,12}}\.\d+) ms(?:\s+{_STEP})?", re.ASCII)
_ANNOUNCED = re.compile(_STEP)
_PLAN = re.compile(r'Query Text"?: "?(.*?)(?:\n[^\n]*\(cost=|",\n|\Z)', re.S)
_LOCK = re.compile(
    r"process (\d+) (still waiting for|acquired|detected deadlock while waiting for) "
    r"(\w+) on (.{1,200}?) after (\d{1,12}\.\d+) ms",
    re.ASCII,
)
_HOLDERS = re.compile(r"holding the lock: ([\d, ]*)")
_ROW_OF = re.compile(r' in relation ("[^"]+")')
# Out of resources, timed out, deadlocked, refused or broken; in words, for logs with no SQLSTATE.
_SERVER_STATES = ("53", "58", "XX", "40P01", "55P03", "57P03")
_SERVER_TROUBLE = re.compile(
    r"canceling statement due to (?:statement timeout|lock timeout|conflict)|deadlock detected"
    r"|sorry, too many clients|remaining connection slots|too many connections|out of (?:shared )?"
    r"memory|could not (?:extend|write|read|open|fsync|obtain lock)|the database system is"
)
_DOWN = re.compile(
    r"received \w+ shutdown request|terminating any other active server|starting PostgreSQL"
)
_UP = re.compile(r"database system is ready to accept")
_CHATTER = ("connection ", "disconnection: ", "listening on ")


class PostgresqlReader:
    name = "postgresql"

    def __init__(self, layout: Layout, context: LogContext, sample: list[str]) -> None:
        self.title = layout.title
        self.unread = layout.unread
        self.assumptions: dict[str, None] = {}
        self._layout = layout
        self._options = options = context.options
        self._stamps = StampReader(options.log_tz, options.year, context.modified)
        self._announced: dict[str, str] = {}  # by session, under log_statement
        self._prepared_ms: dict[str, float] = {}
        stamps = filter(None, map(layout.stamp_of, sample))
        self.has_fractions = any(stamp["fraction"] for stamp in stamps)
        steps = [found for line in sample if (found := _DURATION.search(line))]
        self._counts_plans = all(found["step"] == "plan" for found in steps)
        # A parse or bind this quick is logged only where every step of every statement is.
        self._logs_every_step = any(
            float(found["ms"]) < 1 and not (found["step"] or "").startswith(("statement", "exec"))
            for found in steps
        )

    def read(self, lines: Iterable[str]) -> Iterator[Record]:
        for message in self._layout.read(lines):
            yield from self._records(message)

    def flush(self, is_end: bool = False) -> Iterator[Record]:
        for message in self._layout.flush():
            yield from self._records(message)

    def time_of(self, line: str) -> float | None:
        stamp = self._layout.stamp_of(line)
        return self._time(stamp, is_next=False) if stamp else None

    def _time(self, stamp: re.Match[str], is_next: bool) -> float | None:
        name = stamp["name"]
        zone = stamp["zone"] or _OFFSETS.get(name, "")
        text = (stamp["stamp"] + ("" if stamp["stamp"].isdigit() else zone)).encode()
        epoch = self._stamps.read(text) if is_next else self._stamps.peek(text)
        is_guess = not (zone or self._options.log_tz or name in time.tzname)
        if is_guess and self._stamps.lacks_zone:
            said = f"{name} can mean several zones, so the stamps" if name else "the stamps"
            self.assumptions[f"{said} are read as local time; otherwise pass --log-tz"] = None
        return None if epoch is None else epoch + float(stamp["fraction"] or 0)

    def _records(self, message: Message) -> Iterator[Record]:
        text, at = message.text, self._time(message.stamp, is_next=True)
        if at is None:
            self.unread.append(message.stamp.string)
        elif message.level in ("ERROR", "FATAL", "PANIC"):
            yield from self._failure(message, at)
        elif found := _DURATION.match(text):
            yield self._timed(message, at, found)
        elif found := _ANNOUNCED.match(text):
            _remember(self._announced, message.pid, text[found.end() :])
            yield Event(at)
        elif found := _LOCK.match(text):
            yield _blocked(message, at, found)
        elif _DOWN.match(text) or _UP.match(text):
            yield Availability(at, is_up=bool(_UP.match(text)))
            yield Event(at, text)
        elif message.level == "DEBUG" or text.startswith(_CHATTER):
            yield Event(at)
        else:
            yield Event(at, text if message.level == "LOG" else f"{message.level}: {text}")

    def _timed(self, message: Message, at: float, found: re.Match[str]) -> Record:
        """Parsing and binding count with their execution, if that is sure to be logged."""
        step, text, ms = found["step"], message.text[found.end() :], float(found["ms"])
        is_preparation = (step or "").startswith(("parse", "bind"))
        if step == "plan":  # auto_explain
            if not self._counts_plans:
                return Event(at)
            text = query[1] if (query := _PLAN.search(text)) else ""
        elif not step:  # under log_duration, or log_statement has given the text already
            text = self._announced.get(message.pid, "")
            is_preparation = message.pid in self._announced and not text
        if is_preparation and self._logs_every_step:
            _remember(self._prepared_ms, message.pid, self._prepared_ms.get(message.pid, 0) + ms)
            return Event(at)
        return self._statement(message, at, ms, text, SUCCEEDED)

    def _failure(self, message: Message, at: float) -> Iterator[Record]:
        """A statement that fails has no duration in the log."""
        is_ours = message.state.startswith(_SERVER_STATES) or _SERVER_TROUBLE.match(message.text)
        is_refusal = message.level == "FATAL" and is_ours and not message.statement
        if message.level == "ERROR" or message.statement or is_refusal:
            text = "connect" if is_refusal else message.statement
            yield self._statement(message, at, None, text, SERVER_FAILED if is_ours else FAILED)
        yield Event(at, f"{message.level}: {message.text}")

    def _statement(
        self, message: Message, at: float, ms: float | None, text: str, result: int
    ) -> Statement:
        pid, prepared_ms = message.pid, self._prepared_ms.pop(message.pid, 0)
        if pid in self._announced:
            self._announced[pid] = ""
        ms = None if ms is None else ms + prepared_ms
        return Statement(at, ms, text, pid, message.user, message.database, message.client, result)


def _remember(by_session: dict[str, Any], pid: str, value: object) -> None:
    by_session[pid] = value
    if len(by_session) > _MOST_SESSIONS:
        del by_session[next(iter(by_session))]


def _blocked(message: Message, at: float, found: re.Match[str]) -> Blocked:
    pid, verb, mode, lock, waited_ms = found.groups()
    lock = lock.partition(" of database ")[0]
    if lock.startswith("transaction") and (row := _ROW_OF.search(message.context)):
        lock = f"a row of {row[1]}, locked by {lock}"
    holders = re.findall(r"\d+", held[1]) if (held := _HOLDERS.search(message.detail)) else ()
    is_over = verb != "still waiting for"
    return Blocked(at, pid, float(waited_ms) / 1000, is_over, lock, mode, tuple(holders))
