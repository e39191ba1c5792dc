"""The slow query log of MySQL, Percona Server and MariaDB."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from lagscope.parsers.databases.records import (
    FAILED,
    SERVER_FAILED,
    SUCCEEDED,
    Blocked,
    Record,
    Statement,
)
from lagscope.parsers.protocol import MAX_LINE_BYTES, LogContext

_LEAST_LOCK_S = 0.05
_ZONE_STEP_S = 900
BANNER = re.compile(r".*, Version: .* started with:$|(?i:Tcp port): \d|Time\s+Id\s+Command\s")
_TIME = re.compile(r"# Time: (?:(\d{4}-\S+)|(\d{6} +\d\d?:\d\d:\d\d)(\.\d{1,6})?)", re.ASCII)
_USER = re.compile(r"# User@Host: ([^\[]*)\[([^\]]*)\] @ (\S*) *\[([^\]]*)\]")
_FIELD = re.compile(r"\b(\w++): (?!\s|\w+: )(\S+)")
_NUMBER = re.compile(r"\d{1,9}(?:\.\d+)?", re.ASCII)
_SET = re.compile(r"SET (?:\w+=\d+,)*timestamp=(\d{9,10}(?:\.\d+)?);$", re.ASCII)
_USE = re.compile(r"use `?([^`;]+)`?;$")
_QUOTED_OR_COMMENT = re.compile(
    r"""('(?:[^'\\]|\\.|'')*+(?:'|\\?\Z)|"(?:[^"\\]|\\.|"")*+(?:"|\\?\Z))|(`[^`]*+`|/\*.*?\*/)"""
    r"|(?:#|--(?=\s))[^\n]*|(--)",
    re.S,
)
# Disk or table full, out of memory, too many connections, lock timeout, deadlock, time limit.
_SERVER_ERRORS = frozenset(
    ["1021", "1037", "1038", "1040", "1041", "1114", "1205", "1213", "1969", "3024"]
)


class MysqlReader:
    """A record is lines that begin with `#`, then `SET timestamp`, and then the statement.

    `# Time` is when it ended. MariaDB and old MySQL leave that out while the second stays the
    same, and name no zone; `SET timestamp`, which is in epoch seconds, then shows the zone.
    """

    name = "mysql"

    def __init__(self, context: LogContext, sample: list[str]) -> None:
        is_mariadb = any("MariaDB" in line or " QC_hit: " in line for line in sample)
        self.title = "MariaDB slow log" if is_mariadb else "MySQL slow log"
        self.has_fractions = any(re.match(r"# Time: .*\.\d", line) for line in sample)
        self.unread: list[str] = []
        self.assumptions: dict[str, None] = {}
        self._zone = context.options.log_tz
        self._fields: dict[str, str] = {}
        self._text: list[str] = []
        self._room = 0
        self._time: float | None = None
        self._database = ""  # `use` is written only when it changes
        for _ in self.read(sample):  # for the zone
            pass
        self._fields, self._text, self._time, self._database = {}, [], None, ""
        self.unread.clear()

    def read(self, lines: Iterable[str]) -> Iterator[Record]:
        for line in filter(None, map(str.rstrip, lines)):
            if line.startswith(("# Time: ", "# User@Host: ")) or self._is_banner(line):
                if "Query_time" in self._fields:
                    yield from self._records()
                self._take_heading(line)
            elif line.startswith("# Query_time: ") and "Query_time" in self._fields:
                yield from self._records()
                self._take_heading(line)
            elif line.startswith("# administrator command: "):
                self._text.append(line.partition(": ")[2])
            elif self._text:
                if self._room > 0:
                    self._text.append(line)
                    self._room -= len(line) + 1
            elif line.startswith("#") and "timestamp" not in self._fields:
                self._take_heading(line)
            elif "Query_time" not in self._fields:
                continue  # the rest of a record that began before the lines that are read
            elif found := _SET.match(line):
                self._fields["timestamp"] = found[1]
            elif "timestamp" not in self._fields and (found := _USE.match(line)):
                self._database = found[1]
            else:
                self._text, self._room = [line], MAX_LINE_BYTES >> 4

    def flush(self, is_end: bool = False) -> Iterator[Record]:
        if self._text and (is_end or self._text[-1].endswith(";") or self._room <= 0):
            yield from self._records()

    def time_of(self, line: str) -> float | None:
        written = _written_time(line)
        if written is None:
            return None
        return written.replace(tzinfo=written.tzinfo or self._zone).timestamp()

    @staticmethod
    def _is_banner(line: str) -> bool:
        return (line.endswith("with:") or line.startswith("T")) and bool(BANNER.match(line))

    def _take_heading(self, line: str) -> None:
        if line.startswith("# Time: "):
            self._fields = {"time": line}
        elif line.startswith("#") and not line.startswith("# explain"):
            if user := _USER.match(line):
                self._fields |= {"user": user[1] or user[2], "client": user[4] or user[3]}
                line = re.sub(r"Id: +", "Id: ", line[user.end() :])
            self._fields.update(_FIELD.findall(line))

    def _records(self) -> Iterator[Record]:
        fields, text = self._fields, "\n".join(self._text)
        self._fields, self._text = {}, []
        took = _NUMBER.fullmatch(fields.get("Query_time", ""))
        end = self._end(fields, float(took[0])) if took else None
        if not took or end is None:
            self.unread.append(text or "a record with no statement")
            return
        session = fields.get("Id") or fields.get("Thread_id", "")
        error = fields.get("Errno") or fields.get("Last_errno", "0")
        yield Statement(
            end,
            1000 * float(took[0]),
            _QUOTED_OR_COMMENT.sub(_as_standard_sql, text),
            session,
            fields.get("user", ""),
            fields.get("Schema", self._database),
            fields.get("client", ""),
            SUCCEEDED if error == "0" else SERVER_FAILED if error in _SERVER_ERRORS else FAILED,
        )
        locked = _NUMBER.fullmatch(fields.get("Lock_time", ""))
        if locked and (locked_s := float(locked[0])) >= max(_LEAST_LOCK_S, float(took[0]) / 4):
            # The log does not say when within the statement. Tables are locked first.
            until = end + (0 if self.has_fractions else 0.5) - max(float(took[0]) - locked_s, 0)
            yield Blocked(until, session, locked_s, is_over=True)

    def _end(self, fields: dict[str, str], took_s: float) -> float | None:
        stamp = float(fields["timestamp"]) if "timestamp" in fields else None
        if written := _written_time(fields.get("time", "")):
            if not written.tzinfo and stamp:
                self._learn_zone(written, (stamp + took_s, stamp))
            self._time = self.time_of(fields["time"])
        elif stamp and not (self._time and stamp - 1 <= self._time <= stamp + took_s + 2):
            return stamp + took_s  # reading began after the `# Time` that applies
        return self._time

    def _learn_zone(self, written: datetime, ends: tuple[float, float]) -> None:
        """`SET timestamp` is the start, but in MySQL before 8.0.14 it is the end."""

        def miss_s(zone: tzinfo | None) -> float:
            return min(abs(written.replace(tzinfo=zone).timestamp() - end) for end in ends)

        if miss_s(self._zone) > _ZONE_STEP_S / 2:
            as_utc = written.replace(tzinfo=UTC).timestamp()
            offsets = [round((as_utc - end) / _ZONE_STEP_S) * _ZONE_STEP_S for end in ends]
            zones = [timezone(timedelta(seconds=each)) for each in offsets if abs(each) <= 50_400]
            self._zone = min(zones, key=miss_s, default=self._zone)


def _written_time(line: str) -> datetime | None:
    if not (found := _TIME.match(line)):
        return None
    try:
        if found[1]:
            written = datetime.fromisoformat(found[1])
        else:
            written = datetime.strptime(found[2], "%y%m%d %H:%M:%S")
            written += timedelta(seconds=float(found[3] or 0))
    except ValueError:
        return None
    return written if 1970 < written.year < 2200 else None


def _as_standard_sql(found: re.Match[str]) -> str:
    """Here double quotes make a string too, a backslash escapes, and `#` begins a comment."""
    if string := found[1]:
        if string[0] == "'" and "\\" not in string:
            return string
        inside = string[1:].removesuffix(string[0])
        return "'{}'".format(re.sub(r"\\?'", "''", inside))
    return found[2] or ("- -" if found[3] else "")
