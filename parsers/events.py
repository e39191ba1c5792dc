"""Logs whose lines become marks in time: a server's own error log, or any log with time stamps.

The error logs below are recognised by themselves. Any other log is read here only under the format
`events`, since a server's start-up output would fit as well as an application's log.
"""

import json
import re
from calendar import month_abbr
from collections import Counter
from typing import NamedTuple

from lagscope.model.observations import Note, Observation, Origin, Source
from lagscope.model.text import counted
from lagscope.parsers.plain import PlainParser, text_lines
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.timestamps import StampReader
from lagscope.parsers.written_dates import read_date

EVENTS = "events"  # the format under which any log with time stamps gives marks, and no operations
MOST_PER_SECOND = 5
_LONGEST_TEXT = 300
_LINE_ROOM = 2000
_SAMPLE_LINES = 400
_CHATTER = re.compile(r"(?i:\W{0,3}(?:debug|trace\d?|fine(?:r|st)?)\b)|\S+ (?:DEBUG|TRACE) ")
_SEVERE = re.compile(r"(?i:warn|err|severe|fatal|crit|alert|emerg|panic|exception)")
_EXCEPTION = re.compile(r"(?:Caused by: )?((?:[\w.$]*(?:Error|Exception|Exit)\b|panic: ).*)")
_TRACEBACK = re.compile(r"Traceback \(most|Exception in thread|panic: ")
_LDAP_STAMP = r"\[(?P<stamp>\d\d/[^/\s]{3,6}/\d{4}:[\d:.]{8,18} [+-]\d{4})\] "


class _Format(NamedTuple):
    title: str
    line: str  # with the groups stamp, level and text; an empty text is on the next line


_FORMATS = (
    _Format(
        "OpenDJ error log",
        _LDAP_STAMP + r'(?:\w+=(?:"[^"]*"|\S+) ){0,4}category=\S+ severity=(?P<level>\w+) '
        r"(?:\w+=\S+ ){0,4}?msg=(?P<text>.+)",
    ),
    _Format(
        "389-ds or DSEE error log",
        # Directory Proxy Server's access log has the same dashes.
        _LDAP_STAMP + r"(?!- (?:OPERATION|CONNECT|DISCONNECT|SERVER_OP|PROFILE) )"
        r"(?:- (?P<level>[A-Z]{3,11})(?:<\d+>)? +- |- |(?=[\w-]+ - ))(?P<text>.+)",
    ),
    _Format(
        "nginx error log",
        r"(?P<stamp>\d{4}/\d\d/\d\d \d\d:\d\d:\d\d) \[(?P<level>[a-z]+)\] \d+#\d+: (?:\*\d+ )?"
        r"(?P<text>.+)",
    ),
    _Format(
        "Apache error log",
        r"\[(?P<stamp>\w{3} \w{3} [ \d]\d [\d:.]{8,15} \d{4}|\d{4}-\d\d-\d\d [\d:.]{8,15})\] "
        r"\[(?:\w*:)?(?P<level>emerg|alert|crit|error|warn|notice|info|debug|trace\d)\] "
        r"(?:\[pid [^\]]*\] )?(?P<text>.+)",
    ),
    _Format(
        "Tomcat log",
        r"(?P<stamp>\d\d-[^-\s]{3,6}-\d{4} \d\d:\d\d:\d\d\.\d{3}) (?P<level>\w+) "
        r"\[[^\]]*\] (?:\S+\.\S+ )?(?P<text>.+)",
    ),
    _Format(
        "Tomcat log",
        r"(?P<stamp>\w{3} \d\d?, \d{4} \d\d?:\d\d:\d\d\s[AP]M) \S+\.\S+ \S+(?P<level>)(?P<text>)$",
    ),
)


_OF_DAY = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
_MONTH = r"[A-Z][a-z]{2}"
_ANY_STAMP = "|".join(
    (
        rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}"
        rf"|{_MONTH} \d\d?, \d{{4}})[ T:_]{_OF_DAY}(?: [AP]M)?"
        r"(?: ?(?:Z|UTC|GMT)\b)?(?: ?[+-]\d\d:?\d\d\b)?",
        rf"{_MONTH} [ \d]?\d {_OF_DAY}(?: UTC)? (?:19|20)\d\d\b",
        rf"(?P<yearless>{_MONTH} [ \d]?\d {_OF_DAY})",
        rf"(?<=^[IWEF])(?P<klog>\d{{4}} {_OF_DAY})",
        r"(?:^|(?<=^\[))(?P<epoch>1\d{9}(?:\.\d{1,9}|\d{3})?)\b",
    )
)
_ANY_LOG = _Format(
    "log with time stamps",
    rf'(?P<level>(?:\S.{{0,60}}?)??)(?:\b(?:time|ts)=)?[\["]?(?:[A-Z][a-z]{{2}} (?=[A-Z]))?'
    rf'(?<!\d)(?P<stamp>{_ANY_STAMP})[\]"]?[\s:|,-]*(?P<text>.*)',
)
_JSON_KEYS = (
    ("@timestamp", "timestamp", "time", "ts", "@t", "asctime", "date", "t"),
    ("level", "severity", "levelname", "log.level", "@l", "s"),
    ("message", "msg", "event", "@m", "@mt"),
)
# Lines about a request or a measured time. A log that has mostly these is an access log.
_REQUEST = re.compile(
    r"\b(?:GET|POST|PUT|DELETE|HEAD|PATCH|OPTIONS)\b.*/|/.*\b(?:GET|POST|PUT|DELETE|HEAD|PATCH)\b"
    r"|\b(?:SEARCH|SRCH|BIND|RESULT)\b|\b\d+(?:\.\d+)? ?(?:ms|µs|us)\b"
    r"|(?i:duration|elapsed|latency|etime|took|(?:request|response)_?time|status)\w*\"?[=:] ?\"?\d"
)


def detect_events(sample: bytes, context: LogContext) -> "EventParser | None":
    lines = [line for line in _uncoloured(sample)[:_SAMPLE_LINES] if line.strip()]
    matches = {
        form: sum(bool(re.match(form.line, line[:_LINE_ROOM])) for line in lines)
        for form in _FORMATS
    }
    best = max(matches, key=matches.__getitem__)
    # Stack traces and banners have no stamp. Stamped lines of another shape are another log.
    stamped = sum(bool(re.match(_LDAP_STAMP, line)) for line in lines)
    if matches[best] * 2 > stamped:
        return EventParser(best, context, lines)
    if context.options.format != EVENTS:
        return None
    parser = EventParser(_ANY_LOG, context, lines)
    stamped = sum(parser.time_of(line.encode()) is not None for line in lines)
    return parser if stamped and 50 * stamped >= len(lines) else None


def _uncoloured(lines: bytes | memoryview) -> list[str]:
    """Often only warnings and errors are coloured, which are too few to show a wrapper."""
    return text_lines(re.sub(rb"\x1b\[[\d;]*m", b"", lines))


def looks_like_requests(sample: bytes) -> bool:
    lines = [line[:_LINE_ROOM] for line in text_lines(sample)[:_SAMPLE_LINES] if line[:1].strip()]
    return 2 * sum(bool(_REQUEST.search(line)) for line in lines) >= len(lines) > 0


class EventMarks:
    """At most a few marks a second. Warnings and errors have their own allowance."""

    def __init__(self, origin: Origin) -> None:
        self.second = 0
        self._origin = origin
        self._notes: list[Note] = []
        self._counts: Counter[bool] = Counter()

    def add(self, time: float, text: str) -> None:
        if int(time) != self.second:
            self.close_second()
            self.second = int(time)
        is_severe = bool(_SEVERE.search(text))
        self._counts[is_severe] += 1
        if self._counts[is_severe] <= MOST_PER_SECOND:
            text = text.partition("\n")[0][:_LONGEST_TEXT]
            self._notes.append(Note(self._origin, "event", text, time))

    def close_second(self) -> None:
        if more := sum(max(count - MOST_PER_SECOND, 0) for count in self._counts.values()):
            text = f"and {counted(more, 'more line')} in this second"
            self._notes.append(Note(self._origin, "event", text, self.second))
        self._counts.clear()

    def take(self) -> list[Note]:
        notes, self._notes = self._notes, []
        return notes


class EventParser(PlainParser):
    """Lines without a stamp belong to the line before. Their exception is added to its mark."""

    def __init__(self, form: _Format, context: LogContext, sample: list[str]) -> None:
        name = EVENTS if form is _ANY_LOG else ""
        super().__init__(context, Source(context.origin, "events", name, form.title, context.path))
        self._form = form
        self._match = re.compile(form.line).match
        self._yearless = StampReader(context.options.log_tz, context.options.year, context.modified)
        self._is_month_first = self._has_month_first(sample)
        self._stamp: tuple[str, float | None] = ("", None)
        self._marks = EventMarks(context.origin)
        self._open: tuple[float, str] | None = None
        self._exception = ""
        self._reached: float | None = None

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        for line in _uncoloured(lines):
            if found := self._parts(line):
                self._close_event()
                self._begin_event(found)
            elif self._open and not self._open[1]:
                self._open = self._open[0], line.strip()
            elif not self._open and arrived and _TRACEBACK.match(line):
                self._open = arrived, line  # written by itself, with no stamp
            elif self._open and (exception := _EXCEPTION.match(line)):
                self._exception = exception[1]  # the last is Python's own, and Java's root cause

    def drain(self, everything: bool = True) -> list[Observation]:
        if everything and self._open and self._open[1]:
            self._close_event()
        self.clock = self._reached
        self._notes += self._marks.take()
        return self._news()

    def finish(self) -> list[Observation]:
        self._close_event()
        self._marks.close_second()
        return self.drain()

    def time_of(self, line: bytes) -> float | None:
        found = self._parts("".join(_uncoloured(line)))
        return self._time(found) if found else None

    def _parts(self, line: str) -> re.Match[str] | None:
        if self._form is _ANY_LOG and line.startswith("{"):
            line = _json_as_text(line)
        return self._match(line[:_LINE_ROOM])

    def _has_month_first(self, sample: list[str]) -> bool:
        """For 03/04/2026: the reading that fits every line, and else the one nearer the file's."""
        stamps = (found["stamp"] for found in map(self._parts, sample) if found)
        dates = [date for stamp in stamps if (date := read_date(stamp, None))]
        unclear = [date for date in dates if date.day_first != date.month_first]
        if not unclear or not all(date.month_first for date in unclear):
            return False
        if not all(date.day_first for date in unclear):
            return True
        misses = [abs((time or 0) - self._context.modified) for time in unclear[-1][:2]]
        order = "month" if misses[1] < misses[0] else "day"
        self._assume(f"its dates are read with the {order} first, which is nearer the file's time")
        return order == "month"

    def _time(self, found: re.Match[str]) -> float | None:
        if found["stamp"] != self._stamp[0]:
            self._stamp = found["stamp"], self._read_stamp(found.groupdict())
        return self._stamp[1] and self._stamp[1] + self._context.options.shift_s

    def _read_stamp(self, parts: dict[str, str]) -> float | None:
        stamp = parts["stamp"]
        if parts.get("epoch"):
            return int(stamp) / 1000 if stamp.isdigit() and len(stamp) > 10 else float(stamp)
        if parts.get("yearless") or parts.get("klog"):
            self._saw_no_zone()
            whole, _, fraction = stamp.replace(",", ".").partition(".")
            if parts["klog"]:
                whole = f"{month_abbr[int(stamp[:2]) % 13]} {whole[2:]}"
            epoch = self._yearless.peek(whole.encode())
            return epoch and epoch + float(f"0.{fraction}")
        if not (written := read_date(stamp, self._context.options.log_tz)):
            return None
        if not written.has_zone:
            self._saw_no_zone()
        if self._is_month_first:
            return written.month_first or written.day_first
        return written.day_first or written.month_first

    def _begin_event(self, found: re.Match[str]) -> None:
        level, text = (found["level"] or "").strip(), found["text"]
        if (time := self._time(found)) is None:
            self._could_not_read(found.string)
        else:
            self._open = time, f"{level}: {text}" if level and text else text

    def _close_event(self) -> None:
        event, exception, self._open, self._exception = self._open, self._exception, None, ""
        if not event or not event[1] or _CHATTER.match(event[1]):
            return
        time, text = event
        if exception:
            text = f"{text[: _LONGEST_TEXT // 2]} (then {exception[: _LONGEST_TEXT // 2 - 10]})"
        self._reached = min(time, self._marks.second + 1) if self._marks.second else None
        self._marks.add(time, text)


def _json_as_text(line: str) -> str:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return line
    stamp, level, text = (
        next((record[key] for key in keys if key in record), "") for keys in _JSON_KEYS
    )
    if isinstance(stamp, dict):  # MongoDB's {"$date": ...}
        stamp = next(iter(stamp.values()), "")
    return f"{stamp} {level} {text or line}".encode(errors="replace").decode()
