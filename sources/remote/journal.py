"""A systemd unit's journal, here or on another host, read a page at a time from a cursor."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from math import ceil, floor, inf
from shlex import quote
from time import time as wall_time

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import ALL_TIME, GroupKey, Input, ReadOptions, Window
from lagscope.model.observations import Bookmark, Note, Observation, Operation, Origin, Source
from lagscope.model.where import Where
from lagscope.parsers.detect import LogParser, detect_log
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.coverage import FollowerStatus, from_time, within, without_gap
from lagscope.sources.logs.errors import unrecognised
from lagscope.sources.logs.parsing import DetectingParser
from lagscope.sources.logs.streams import Chunk
from lagscope.sources.protocol import RawLog
from lagscope.sources.remote.addresses import journal_in
from lagscope.sources.remote.hosts import Host, host_named, host_of

_FIELDS = "MESSAGE,SYSLOG_IDENTIFIER,_COMM,_PID,_HOSTNAME,_SOURCE_REALTIME_TIMESTAMP"
_FAILURE = re.compile(r".*(Failed|not found|permissions|unrecognized).*")
_PAGE_LINES = 5000
_SAMPLE_LINES = 200
_MARGIN_S = 5  # between a line's own stamp and the journal's
_PAUSE_S = 30  # in less time than this, journald deletes nothing that has not been read
_NO_LINES = "has no lines; check the unit's name, and that you are in the group systemd-journal"


class _Unit:
    """The lines of a unit, which journald keeps, so they can be read again as a `RawLog`."""

    def __init__(self, given: Input, following: bool) -> None:
        _, self._unit = journal_in(given.path) or (None, "")
        self.host: Host = host_of(given.path) or host_named("this machine", ["sh"])
        self.options: ReadOptions = given.options
        self.origin = Origin(given.server, f"journal:{self._unit}")
        self.context = LogContext(
            self.origin, given.options, given.path, modified=wall_time(), following=following
        )
        self.source = Source(self.origin, "unknown", path=given.path)
        self.host.get_ready()  # which also keeps its shell from timing out
        self.latest = self.entries(f"--lines={_SAMPLE_LINES}")

    def entries(self, selection: str) -> list[bytes]:
        """Raises UnusableInput."""
        command = f"journalctl --all --output=json --output-fields={_FIELDS} {selection}"
        command += f" --unit={quote(self._unit)} | head -n {_PAGE_LINES}"
        # Its complaints are fetched apart, so that none lands in the middle of a line.
        script = f"{{ said=$({{ {command} >&3; }} 2>&1); }} 3>&1"
        output, said = self.host.link.run(script, 'printf %s "$said"')
        entries = [line for line in output.splitlines(keepends=True) if line.endswith(b"}\n")]
        if not entries and (failure := _FAILURE.search(os.fsdecode(said))):
            raise UnusableInput(f"{self.context.path}: {failure[0]}")
        return entries

    def page_after(self, cursor: str | None, window: Window) -> tuple[list[bytes], bool]:
        """Also whether the cursor's own entry is still there."""
        start, end = (each - self.options.shift_s for each in window)
        selection = f"--until=@{ceil(max(end, 1))} " if end < inf else ""
        if cursor is None:
            return self.entries(f"{selection}--since=@{floor(max(start, 1))}"), True
        # Some versions of --after-cursor skip an entry too many.
        entries = self.entries(f"{selection}--cursor={quote(cursor)}")
        is_there = bool(entries) and _cursor_of(entries[0]) == cursor
        return entries[is_there:], is_there

    def time_of(self, entry: bytes) -> float:
        return int(_field(entry, "__REALTIME_TIMESTAMP")) / 1e6 + self.options.shift_s

    def parser(self, **changes: Where | GroupKey | None) -> LogParser | None:
        options = self.options._replace(**{k: v for k, v in changes.items() if v})  # type: ignore[arg-type]
        sample = b"".join(self.latest)
        return detect_log(sample, self.context._replace(options=options)) if sample else None

    def gone(self, window: Window) -> list[Window]:
        if window.start == -inf or self.page_after(None, Window(-inf, window.start))[0]:
            return []
        first = next(self.pages(window), None)
        return [Window(window.start, self.time_of(first[0]) if first else window.end)]

    def missing(self, window: Window) -> str | None:
        gone = any(each.end - each.start > _MARGIN_S for each in self.gone(window))
        return f"The lines of {self.origin.source} begin later than that." if gone else None

    def pages(self, window: Window) -> Iterator[list[bytes]]:
        cursor = None
        while page := self.page_after(cursor, window)[0]:
            yield page
            cursor = _cursor_of(page[-1])

    def lines(self, window: Window) -> Iterator[bytes]:
        return map(b"".join, self.pages(window.widened(1, 1 + self.source.buffer_s)))

    def observations(
        self, window: Window, where: Where | None = None, group_by: GroupKey | None = None
    ) -> Iterator[Observation]:
        if parser := self.parser(where=where, group_by=group_by):
            for lines in self.lines(window.widened(_MARGIN_S, _MARGIN_S)):
                parser.feed(lines)
                yield from within(parser.drain(everything=False), window)
            yield from within(parser.finish(), window)

    def operations(self, window: Window) -> Iterator[Operation]:
        if parser := self.parser():
            for lines in self.lines(window.widened(_MARGIN_S, _MARGIN_S)):
                operations = parser.operations(parser.unwrapped(lines))
                yield from (each for each in operations if window.holds(each.end))


class JournalArchive:
    own_window = None

    def __init__(self, given: Input) -> None:
        """Raises UnusableInput."""
        unit = self._unit = _Unit(given, following=False)
        if not (parser := unit.parser()):
            reason = (
                unrecognised(given.options, b"".join(unit.latest)) if unit.latest else _NO_LINES
            )
            raise UnusableInput(f"{given.path}: {reason}")
        unit.source, self._parser = parser.source, parser
        self.raw_logs: list[RawLog] = [unit]
        self.ended = False
        self.progress = 0, 0
        self.seek(ALL_TIME)

    @property
    def clock(self) -> float | None:
        return self._parser.clock

    def last_time(self) -> float | None:
        return max(self._parser.times(b"".join(self._unit.latest), 9, last=True), default=None)

    def seek(self, window: Window) -> None:
        self._pages = self._unit.lines(window.widened(_MARGIN_S, _MARGIN_S))

    def read(self) -> list[Observation]:
        if not (lines := next(self._pages, b"")):
            self.ended = True
            return self._parser.finish()
        self.progress = self.progress[0] + len(lines), 0
        self._parser.feed(lines)
        return self._parser.drain(everything=False)

    def close(self) -> None:
        self.ended = True


class JournalFollower:
    ended = False

    def __init__(
        self, given: Input, since: float | None, resume: Mapping[Origin, Bookmark]
    ) -> None:
        """From the end if `since` is None. Raises UnusableInput."""
        unit = self._unit = _Unit(given, following=True)
        self.path = given.path
        self.behind = False
        self._lines = DetectingParser(unit.context, unit.parser())
        self._status = FollowerStatus(unit.source)
        self._read_until = self._since = wall_time() if since is None else since
        self._cursor = _cursor_of(unit.latest[-1]) if unit.latest and since is None else None
        self._gap = Window(-inf, floor(self._since))
        if (bookmark := resume.get(unit.origin)) and "cursor" in bookmark.position:
            self._cursor = str(bookmark.position["cursor"])
            self._read_until = float(bookmark.position["clock"])
            self._since, self._gap = -inf, Window(-inf, floor(self._read_until))

    @property
    def clock(self) -> float | None:
        return self._lines.clock

    @property
    def raw_logs(self) -> list[RawLog]:
        return [self._unit] if self._unit.source.kind != "unknown" else []

    def poll(self, now: float) -> list[Observation]:
        unit, lines, was_behind = self._unit, self._lines, self.behind
        try:
            page, is_whole = unit.page_after(self._cursor, Window(self._since))
        except UnusableInput as error:  # it worked at the start, so this may pass
            self.behind = False
            return self._status.report([], unit.source._replace(waiting=str(error)))
        parsed = [] if is_whole or not page else self._tell_of_loss(unit.time_of(page[0]), now)
        self.behind = len(page) >= _PAGE_LINES - 1
        if page:
            lines.add(Chunk([b"".join(page)]))
            self._cursor = _cursor_of(page[-1])
        if not lines.parser:
            unit.latest = [*unit.latest, *page][-_SAMPLE_LINES:]
            lines.detect()
        while lines.parser and lines.pending:
            parsed += lines.step(None if self.behind or was_behind else now)
        if parser := lines.parser:
            parsed += parser.drain()
            unit.source = parser.source
        waiting = "has no recognised line yet" if unit.latest else _NO_LINES
        source = unit.source._replace(waiting="" if parser else f"{self.path} {waiting}")
        parsed = from_time(parsed, self._since) if self._since > -inf else parsed
        observations = self._status.report(parsed, source, parser.gc_source if parser else None)
        self._read_until = unit.time_of(page[-1]) if self.behind else now
        if not self.behind:
            observations += self._status.quiet_time(now)
        if page and parser and self._cursor:
            position: dict[str, str | float] = {"cursor": self._cursor, "clock": self._read_until}
            observations.append(Bookmark(unit.origin, position))
        return list(without_gap(observations, self._gap))

    def close(self) -> None:
        """It holds nothing open."""

    def _tell_of_loss(self, until: float, now: float) -> list[Observation]:
        if now - self._read_until < _PAUSE_S:
            return []
        self._gap = Window(-inf, until)
        text = "journald has deleted lines that may not have been read; that time is unknown"
        return [Note(self._unit.origin, "warning", text, self._read_until)]


def _cursor_of(entry: bytes) -> str:
    return _field(entry, "__CURSOR")


def _field(entry: bytes, name: str) -> str:
    return str(json.loads(entry.decode(errors="replace"))[name])
