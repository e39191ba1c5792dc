"""One database's log: statements go to an access parser, and the rest become marks."""

from collections.abc import Iterable, Iterator
from math import inf

from lagscope.model.observations import Note, Observation, Operation, Source
from lagscope.model.text import duration_text
from lagscope.model.waits import Wait
from lagscope.parsers.access.parser import AccessParser
from lagscope.parsers.databases.locks import LockWaits, wait_text
from lagscope.parsers.databases.mysql import BANNER, MysqlReader
from lagscope.parsers.databases.postgresql import PostgresqlReader
from lagscope.parsers.databases.postgresql_layouts import LAYOUTS
from lagscope.parsers.databases.records import (
    Availability,
    Blocked,
    Event,
    Reader,
    Record,
    Statement,
    format_of,
    line_of,
)
from lagscope.parsers.databases.rewritten import RewrittenReader
from lagscope.parsers.events import EVENTS, EventMarks
from lagscope.parsers.plain import PlainParser, text_lines
from lagscope.parsers.protocol import LogContext

_SAMPLE_LINES = 600
_QUICK_MS = 1
_SLOW_ONLY = (
    "it seems to hold only slow statements, so its rate is not the throughput, its percentiles "
    "are those of the slow ones, and a silence is not a stall"
)


def reader_for(lines: list[str], context: LogContext) -> Reader | None:
    """A fresh reader, if most of these lines are a database's."""
    if rewritten := RewrittenReader.of(lines):
        return rewritten
    if any(line.startswith("# Query_time: ") for line in lines) or all(map(BANNER.match, lines)):
        return MysqlReader(context, lines)
    for layout in LAYOUTS:
        trial = layout()
        messages = len([*trial.read(lines), *trial.flush()])
        if messages and 2 * messages >= len(trial.unread):
            return PostgresqlReader(layout(), context, lines)
    return None


def parser_for(sample: bytes, context: LogContext) -> "DatabaseParser | None":
    lines = [line for line in text_lines(sample)[:_SAMPLE_LINES] if line]
    reader = reader_for(lines, context)
    return DatabaseParser(reader, context, lines) if reader else None


class DatabaseParser(PlainParser):
    def __init__(self, reader: Reader, context: LogContext, sample: list[str]) -> None:
        self._reader = reader
        self._sample = sample
        self._context = context
        records = self._records_of(sample)
        timed = [each.ms for each in records if isinstance(each, Statement) and each.ms is not None]
        self._slow_only = 10 * sum(ms < _QUICK_MS for ms in timed) <= len(timed)
        self._events_only = context.options.format == EVENTS
        options = context.options._replace(etime_unit=None, stamp=None)
        self._statements = AccessParser(
            format_of(reader.name, reader.title),
            context._replace(options=options),
            self._lines_of(records),
        )
        self._marks = EventMarks(context.origin)
        self._locks = LockWaits()
        self._down_since: float | None = None
        self._reached = -inf
        super().__init__(context, self._current_source())

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        self._take(list(self._reader.read(text_lines(lines))), arrived)

    def drain(self, everything: bool = True) -> list[Observation]:
        if everything:
            self._take(list(self._reader.flush()))
        return self._with_marks(self._statements.drain(everything))

    def finish(self) -> list[Observation]:
        self._take(list(self._reader.flush(is_end=True)))
        self._marks.close_second()
        return self._with_marks(self._statements.finish())

    def time_of(self, line: bytes) -> float | None:
        time = self._reader.time_of(line.decode(errors="replace").rstrip("\r\n"))
        return None if time is None else time + self._context.options.shift_s

    def operations(self, lines: bytes | memoryview) -> Iterator[Operation]:
        return self._statements.operations(self._lines_of(self._records_of(text_lines(lines))))

    def _records_of(self, lines: list[str]) -> list[Record]:
        """Without disturbing `feed`."""
        reader = reader_for(self._sample, self._context)
        assert reader
        return [*reader.read(lines), *reader.flush(is_end=True)]

    def _lines_of(self, records: Iterable[Record]) -> bytes:
        return "".join(line_of(each, self._reader) for each in records).encode(errors="replace")

    def _take(self, records: list[Record], arrived: float | None = None) -> None:
        if records:
            self._statements.feed(self._lines_of(records), arrived)
        shift_s = self._context.options.shift_s
        for record in records:
            record = record._replace(time=record.time + shift_s) if shift_s else record
            self._reached = record.time
            match record:
                case Statement():
                    self._locks.see_statement(record)
                case Blocked():
                    self._locks.see_blocked(record)
                case Event() if record.text:
                    self._marks.add(record.time, record.text)
                case Availability():
                    self._see_availability(record)
            if self._locks.is_crowded:
                self._note_locks()

    def _see_availability(self, record: Availability) -> None:
        since = self._down_since
        if not record.is_up:
            self._down_since = record.time if since is None else since
            self._locks.end_all(record.time)
        elif since is not None:
            self._down_since = None
            down_ms = 1000 * (record.time - since)
            wait = Wait("down", since, record.time, longest_ms=down_ms)
            text = f"the database was down or starting for {duration_text(down_ms)}"
            self._notes.append(Note(self._context.origin, "restart", text, since, wait=wait))

    def _note_locks(self) -> None:
        self._notes += (
            Note(self._context.origin, "lock", wait_text(wait), wait.start, wait=wait)
            for wait in self._locks.changed(self._reached)
        )

    def _with_marks(self, counted: list[Observation]) -> list[Observation]:
        self.source, self.clock = self._current_source(), self._statements.clock
        self._note_locks()
        self._notes += self._marks.take()
        for line in self._reader.unread:
            self._could_not_read(line)
        self._reader.unread.clear()
        kept = [] if self._events_only else counted
        return [*self._news(), *(seen for seen in kept if not isinstance(seen, Source))]

    def _current_source(self) -> Source:
        source = self._statements.source
        assumptions = (*self._reader.assumptions, *source.assumptions)
        if self._events_only:
            return Source(source.origin, "events", "", source.title, source.path, "", assumptions)
        return source._replace(
            assumptions=(*assumptions, *[_SLOW_ONLY] * self._slow_only), slow_only=self._slow_only
        )
