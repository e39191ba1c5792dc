"""A server's own error log. Its lines (backup, import, replication) become marks in time."""

import re
from typing import NamedTuple

from lagscope.model.observations import Note, Observation, Source
from lagscope.model.text import counted
from lagscope.parsers.plain import PlainParser, text_lines
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.written_dates import Written, read_date

MOST_PER_SECOND = 5
_LONGEST_TEXT = 300
_LINE_ROOM = 2000
_SAMPLE_LINES = 400
_CHATTER = ("debug", "trace", "fine")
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


def detect_events(sample: bytes, context: LogContext) -> "EventParser | None":
    lines = [line[:_LINE_ROOM] for line in text_lines(sample)[:_SAMPLE_LINES]]
    matches = {form: sum(bool(re.match(form.line, line)) for line in lines) for form in _FORMATS}
    best = max(matches, key=matches.__getitem__)
    # Stack traces and banners have no stamp. Stamped lines of another shape are another log.
    stamped = sum(bool(re.match(_LDAP_STAMP, line)) for line in lines)
    return EventParser(best, context) if matches[best] * 2 > stamped else None


class EventParser(PlainParser):
    def __init__(self, form: _Format, context: LogContext) -> None:
        super().__init__(context, Source(context.origin, "events", "", form.title, context.path))
        self._match = re.compile(form.line).match
        self._stamp: tuple[str, Written | None] = ("", None)
        self._awaiting_text: float | None = None
        self._second = 0
        self._in_second = 0
        self._reached: float | None = None

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        for line in text_lines(lines):
            awaiting, self._awaiting_text = self._awaiting_text, None
            if found := self._match(line[:_LINE_ROOM]):
                self._take(found)
            elif awaiting is not None and line.strip():
                self._mark(awaiting, line)

    def _take(self, found: re.Match[str]) -> None:
        if found["stamp"] != self._stamp[0]:
            self._stamp = found["stamp"], read_date(found["stamp"], self._context.options.log_tz)
        written, level = self._stamp[1], found["level"]
        if not written or written.day_first is None:
            self._could_not_read(found.string)
            return
        if not written.has_zone:
            self._saw_no_zone()
        time = written.day_first + self._context.options.shift_s
        if found["text"]:
            self._mark(time, f"{level}: {found['text']}" if level else found["text"])
        else:
            self._awaiting_text = time

    def _mark(self, time: float, text: str) -> None:
        if text[:5].lower().startswith(_CHATTER):
            return
        self._reached = min(time, self._second + 1) if self._second else None
        if int(time) != self._second:
            self._close_second()
            self._second = int(time)
        self._in_second += 1
        if self._in_second <= MOST_PER_SECOND:
            self._notes.append(Note(self._context.origin, "event", text[:_LONGEST_TEXT], time))

    def _close_second(self) -> None:
        if self._in_second > MOST_PER_SECOND:
            more = f"and {counted(self._in_second - MOST_PER_SECOND, 'more line')} in this second"
            self._notes.append(Note(self._context.origin, "event", more, self._second))
        self._in_second = 0

    def drain(self, everything: bool = True) -> list[Observation]:
        self.clock = self._reached
        return self._news()

    def finish(self) -> list[Observation]:
        self._close_second()
        return self.drain()

    def time_of(self, line: bytes) -> float | None:
        options = self._context.options
        found = self._match(line[:_LINE_ROOM].decode(errors="replace").rstrip("\r\n"))
        written = read_date(found["stamp"], options.log_tz) if found else None
        return written.day_first + options.shift_s if written and written.day_first else None
