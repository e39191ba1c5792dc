"""PostgreSQL's messages as stderr (with any log_line_prefix), csvlog and jsonlog lay them out."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from lagscope.parsers.protocol import MAX_LINE_BYTES

_ZONE = r"(?: ?(?P<zone>Z|[+-]\d\d(?::?\d\d)?(?!\d))| (?P<name>[A-Z]{2,5})\b(?!:  ))?"
STAMP = re.compile(
    r"(?P<stamp>\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d|(?<![\w.])1\d{9}(?=\.\d{3}\b)"
    r"|^[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d)(?P<fraction>\.\d{1,9})?" + _ZONE,
    re.ASCII,
)
_LEVELS = "LOG|ERROR|FATAL|PANIC|WARNING|NOTICE|INFO|DEBUG"
_PARTS = "DETAIL|HINT|QUERY|CONTEXT|LOCATION|STATEMENT|BACKTRACE"
_STATE = r"(?:(?P<state>[\dA-Z]{2}[\dPV]\d[\dA-Z]): )?"  # with log_error_verbosity = verbose
_GAP = r"(?:  | (?=duration: ))"  # a web page or a ticket turns two spaces into one
_HEADING = re.compile(rf"(?:(?P<level>{_LEVELS})|(?P<part>{_PARTS})):{_GAP}{_STATE}")
_LONGEST_PREFIX = 500
_SYSLOG_CONTINUATION = re.compile(r"(?:.{0,200}?: )?\[\d+-\d+\] (?:#011|\t)?")
_CSV_START = re.compile(
    rf"\d{{4}}-\d\d-\d\d [\d:.]{{12}} [^,]+,"
    rf'(?:(?:"(?:[^"]|"")*"|[^,"]*),){{10}}(?:{_LEVELS}),\w{{5}},'
)
# What each may look like in a prefix, the surest first.
_IN_PREFIX = {
    "pid": r"\[(\d{1,9})(?:\]|-\d+\](?!.*\[\d+\]))|\b(?:pid|p|proc\w*)[=:] ?(\d{1,9})\b",
    "user": r"\b(?:user|usr|u)[=:]([^\s,\]]+)|([\w.$-]+)@[\w$-]",
    "database": r"\b(?:db|dbname|database|d)[=:]([^\s,\]]+)|[\w$-]@([\w.$-]+)",
    "client": r"\b(?:client|host|remote|h|r)[=:]([\w.:%-]+)|\b(\d{1,3}(?:\.\d{1,3}){3})\b",
}
_SESSION_ID = re.compile(r"\b[\da-f]{8}\.([\da-f]{1,6})\b")
_BARE_NUMBER = re.compile(r"(?<![\w./(-])(\d{1,9})(?![\w./)-])", re.ASCII)


@dataclass(slots=True)
class Message:
    stamp: re.Match[str]
    level: str
    text: str
    state: str = ""  # the SQLSTATE, where the layout has it
    pid: str = ""
    user: str = ""
    database: str = ""
    client: str = ""
    detail: str = ""
    context: str = ""
    statement: str = ""


class Stderr:
    title = "PostgreSQL"

    def __init__(self) -> None:
        self.unread: list[str] = []
        self._message: Message | None = None
        self._part = ""  # the attribute that a line without a heading continues

    @staticmethod
    def stamp_of(line: str) -> re.Match[str] | None:
        heading = None if line.startswith("\t") else _HEADING.search(line, 0, _LONGEST_PREFIX)
        return heading and STAMP.search(line[: heading.start()])

    def read(self, lines: Iterable[str]) -> Iterator[Message]:
        for line in lines:
            heading = None if line.startswith("\t") else _HEADING.search(line, 0, _LONGEST_PREFIX)
            if not heading:
                self._continue(line)
            elif part := heading["part"]:
                self._part = part.lower() if part in ("DETAIL", "CONTEXT", "STATEMENT") else ""
                self._append(line[heading.end("part") + 3 :])
            elif stamp := STAMP.search(prefix := line[: heading.start()]):
                yield from self.flush()
                rest = _prefix_fields(f"{prefix[: stamp.start()]} {prefix[stamp.end() :]}")
                text, state = line[heading.end() :], heading["state"] or ""
                self._message = Message(stamp, heading["level"], text, state, *rest)
                self._part = "text"
            else:
                self.unread.append(line)

    def flush(self) -> Iterator[Message]:
        message, self._message = self._message, None
        if message:
            yield message

    def _continue(self, line: str) -> None:
        if line.startswith("\t"):
            self._append(f"\n{line[1:]}")
        elif numbered := _SYSLOG_CONTINUATION.match(line):
            self._append(f"\n{line[numbered.end() :]}")
        elif line.startswith(" "):  # an editor or a shipper has turned the tab into spaces
            self._append(f"\n{line}")
        elif line:
            self.unread.append(line)

    def _append(self, text: str) -> None:
        if self._message and self._part:
            so_far = getattr(self._message, self._part)
            if len(so_far) < MAX_LINE_BYTES >> 4:
                setattr(self._message, self._part, so_far + text)


@lru_cache(maxsize=4096)
def _prefix_fields(prefix: str) -> tuple[str, ...]:
    prefix = STAMP.sub(" ", prefix)  # the session's start
    matches = (re.search(pattern, prefix, re.ASCII) for pattern in _IN_PREFIX.values())
    pid, *others = (found[1] or found[2] if found else "" for found in matches)
    if not pid and (session := _SESSION_ID.search(prefix)):
        pid = str(int(session[1], 16))
    elif not pid and (number := _BARE_NUMBER.search(prefix)):
        pid = number[1]
    return pid, *("" if each.startswith("[") else each for each in others)


class Csv:
    title = "PostgreSQL csvlog"

    def __init__(self) -> None:
        self.unread: list[str] = []
        self._lines: list[str] = []
        self._quotes = 0
        self._room = 0

    @staticmethod
    def stamp_of(line: str) -> re.Match[str] | None:
        return STAMP.match(line) if _CSV_START.match(line) else None

    def read(self, lines: Iterable[str]) -> Iterator[Message]:
        # Saved with CR line ends, the file still has an LF wherever a statement had one.
        for line in (part for text in lines for part in text.split("\r")):
            if _CSV_START.match(line):
                self.unread += self._lines[:1]  # a record that was cut short
                self._lines, self._quotes, self._room = [], 0, csv.field_size_limit()
            elif not self._lines:
                continue  # the rest of a record that began before the lines that are read
            self._quotes += line.count('"')
            if self._room > 0:
                self._lines.append(line[: self._room])
                self._room -= len(line) + 1
            if self._quotes % 2 == 0:
                yield from self._message()

    def flush(self) -> Iterator[Message]:
        """Does nothing: a closing quote ends each record, so no complete one is ever held back."""
        yield from ()

    def _message(self) -> Iterator[Message]:
        text, self._lines = "\n".join(self._lines), []
        try:
            row = [*next(csv.reader([text])), *[""] * 20]
        except csv.Error:
            row = [""]
        if not (stamp := STAMP.match(row[0])):
            self.unread.append(text)
            return
        pid, client = row[3] if row[3].isdecimal() else "", row[4].rpartition(":")[0]
        yield Message(
            stamp, row[11], row[13], row[12], pid, row[1], row[2], client, row[14], *row[18:20]
        )


class Json:
    title = "PostgreSQL jsonlog"
    _KEYS = (
        *("error_severity", "message", "state_code", "pid", "user", "dbname", "remote_host"),
        *("detail", "context", "statement"),
    )

    def __init__(self) -> None:
        self.unread: list[str] = []

    @staticmethod
    def stamp_of(line: str) -> re.Match[str] | None:
        message = Json._message(line)
        return message.stamp if message else None

    def read(self, lines: Iterable[str]) -> Iterator[Message]:
        for line in filter(None, lines):
            if message := self._message(line):
                yield message
            else:
                self.unread.append(line)

    def flush(self) -> Iterator[Message]:
        """Each line is a whole record."""
        yield from ()

    @staticmethod
    def _message(line: str) -> Message | None:
        try:
            record = json.loads(line)
            stamp = "error_severity" in record and STAMP.match(record["timestamp"])
        except (ValueError, TypeError, LookupError, RecursionError):
            return None
        if not stamp:
            return None
        message = Message(stamp, *(str(record.get(key, "")) for key in Json._KEYS))
        message.client = "" if message.client == "[local]" else message.client
        return message


Layout = Stderr | Csv | Json
LAYOUTS: tuple[type[Layout], ...] = (Json, Csv, Stderr)
