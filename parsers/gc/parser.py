"""Feeds a GC log's lines to its reader, and their records to the run that they belong to."""

from collections.abc import Iterable
from typing import Literal

from lagscope.model.observations import Observation, Source
from lagscope.parsers.gc import legacy, openj9, unified
from lagscope.parsers.gc.anchor import DATED, NOWHERE, Placement
from lagscope.parsers.gc.records import UNSTAMPED, Banner, Moment, Pause, Reader, Record, lines_with
from lagscope.parsers.gc.run import STALL_ROOM_S, Run
from lagscope.parsers.protocol import LogContext, Writer

_SAMPLE_BYTES = 256 * 1024
_MARKS = ("GC", "[gc", "afepoint", "Total time for", "Application time", "Using ", "VM (", "<")


def detect_gc(sample: bytes, context: LogContext) -> "GcParser | None":
    """The tail counts too: on standard output, a JVM's first record may be far down."""
    dialect = _dialect_of(sample[:_SAMPLE_BYTES]) or _dialect_of(context.tail)
    return GcParser(dialect, context) if dialect else None


def _dialect_of(sample: bytes) -> type[Reader] | None:
    text = "\n".join(lines_with(sample.decode(errors="replace"), (*_MARKS, "[Pause ", "Memory: ")))
    if not text:
        return None
    if openj9.recognises(text):
        return openj9.OpenJ9Reader
    if unified.recognises(text):
        return unified.UnifiedReader
    return legacy.LegacyReader if legacy.recognises(text) else None


class GcParser:
    """Takes all the files of a rotated set, oldest first, with `next_file` between them."""

    def __init__(self, dialect: type[Reader], context: LogContext) -> None:
        self._dialect = dialect
        self._reader = dialect(context.options.log_tz)
        self._context = context
        self._run = Run(context, 0)
        self._ready: list[Observation] = []
        self._told: Source | None = None
        self._clock: float | None = None
        self._earlier_placement: Placement | None = None
        self._earlier_stops: Literal["safepoint", "gc", "none"] = "none"
        self._last_stamp = UNSTAMPED
        self._covers = False
        self._is_live = False  # lines are being seen as they are written
        self._open_file()

    def _open_file(self) -> None:
        self._at_file_start = True
        self._by_file_time = None if self._is_live else self._anchor_from_tail()
        self._run.by_file_time = self._by_file_time
        if not self._run.cursor.known:
            self._run.evidence.named(self._context)

    def _anchor_from_tail(self) -> float | None:
        context = self._context
        text, reader = context.tail.decode(errors="replace"), self._dialect(None)
        uptime = _last_stamp(text, reader).uptime
        if uptime is None or not context.modified:
            return None
        records = [
            found for line in lines_with(text, reader.keywords) for found in reader.read(line)
        ]
        pauses = [record for record in records if isinstance(record, Pause)]
        # A record that is stamped at its start was written at its end.
        if (
            pauses
            and (end := pauses[-1].at.uptime)
            and 0 < end - uptime < pauses[-1].duration_s + 0.001
        ):
            uptime = end
        return context.modified - uptime

    def next_file(self, context: LogContext) -> None:
        """The lines fed from now on come from this file."""
        self._close_file()
        self._context = context
        dialect = _dialect_of(context.tail)
        if dialect and dialect is not self._dialect:  # the JVM was upgraded
            self._dialect, self._reader = dialect, dialect(context.options.log_tz)
            self._restart()
        self._open_file()

    def _close_file(self) -> None:
        run, modified = self._run, self._context.modified
        self._see_last_stamp()
        if self._by_file_time is not None:
            run.evidence.modified(self._by_file_time, 0)
        elif modified and run.cursor.uptime is not None and not self._context.following:
            run.evidence.modified(modified, run.cursor.uptime)
        run.by_file_time = self._by_file_time = None

    def _see_last_stamp(self) -> None:
        if (self._last_stamp.since(self._run.cursor) or 0) > 0:
            self._run.see(self._last_stamp)
        self._last_stamp = UNSTAMPED

    def feed(self, lines: bytes | memoryview, arrived: float | None = None) -> None:
        text, reader = str(lines, "utf-8", "replace"), self._reader
        self._is_live |= arrived is not None
        for line in lines_with(self._until_first_stamp(text, arrived), reader.keywords):
            self._take(reader.read(line), arrived)
        if (last := _last_stamp(text, reader)).known:
            self._last_stamp = last
        if self._context.following:
            self._see_last_stamp()
        if arrived is not None and self._run.cursor.uptime is not None:
            self._run.evidence.arrived(arrived, self._run.cursor.uptime)

    def _until_first_stamp(self, text: str, arrived: float | None) -> str:
        """A log covers the time from its first stamp, on whatever line. Returns the rest."""
        reader, start = self._reader, 0
        while start < len(text) and not self._run.cursor.known and self._run.number == 0:
            end = text.find("\n", start) + 1 or len(text)
            line, start = text[start:end].removesuffix("\n"), end
            if any(keyword in line for keyword in reader.keywords):
                self._take(reader.read(line), arrived)
            if not self._run.cursor.known:
                self._run.see(reader.stamp(line))
        return text[start:]

    def _take(self, records: Iterable[Record], arrived: float | None) -> None:
        for record in records:
            if self._run.is_over(record):
                self._restart()
            self._run.take(record, arrived)
            if isinstance(record, Banner):
                self._run.count_from(record.at)
            self._covers = self._run.has_stops or self._reader.logs_every_pause
            self._at_file_start = False

    def _restart(self) -> None:
        ended = self._run
        ended.by_file_time = None  # the file's time is that of the run which follows
        self._ready += ended.close(self._covers, with_grace=False)
        self._earlier_placement = self._placement
        self._earlier_stops = self._stops
        if self._is_live:  # what was known of the file and the process is out of date
            self._by_file_time = None
            self._context = self._context._replace(writer=Writer())
        self._run = Run(self._context, ended.number + 1)
        self._run.by_file_time = self._by_file_time
        self._last_stamp = UNSTAMPED
        if self._at_file_start:
            self._run.evidence.named(self._context)

    def drain(self, everything: bool = True) -> list[Observation]:
        return self._hand_out(self._run.drain(self._covers))

    def finish(self) -> list[Observation]:
        self._close_file()
        return self._hand_out(self._run.close(self._covers, with_grace=True))

    def _hand_out(self, latest: list[Observation]) -> list[Observation]:
        observations, self._ready = self._ready + latest, []
        if (clock := self._run.clock) is not None:
            may_stall = self._reader.collector == "ZGC" and not self._context.following
            self._clock = clock - STALL_ROOM_S if may_stall else clock
        if (source := self.source) != self._told:
            self._told = source
            observations.insert(0, source)
        return observations

    @property
    def clock(self) -> float | None:
        return self._clock

    def time_of(self, line: bytes) -> float | None:
        wall, uptime = self._reader.stamp(line[:1000].decode(errors="replace"))
        if wall is None and uptime is not None and (anchor := self._run.anchor):
            wall = None if anchor.placement is NOWHERE else anchor.wall + uptime
        return None if wall is None else wall + self._context.options.shift_s

    @property
    def _stops(self) -> Literal["safepoint", "gc", "none"]:
        if self._run.merger.has_safepoints:
            return "safepoint"
        return "gc" if self._covers else self._earlier_stops

    @property
    def _placement(self) -> Placement | None:
        way = self._run.placement or self._earlier_placement
        if way and self._run.tiled and not self._run.stamped.known:
            return way._replace(words=way.words.replace("uptime", "summed application time"))
        return way

    @property
    def source(self) -> Source:
        reader, way, stops = self._reader, self._placement, self._stops
        return Source(
            self._context.origin,
            "gc",
            title=f"{reader.machine} {reader.collector}".rstrip(),
            path=self._context.path,
            assumptions=tuple(self._assumptions(way)),
            advice=tuple(self._advice(way, stops)),
            buffer_s=reader.stopped_time_buffer_s if stops == "safepoint" else 0,
            stops=stops,
            anchor=way.words if way else "",
            anchor_is_guess=bool(way and way.is_guess),
        )

    def _assumptions(self, way: Placement | None) -> Iterable[str]:
        options = self._context.options
        if not self._reader.has_zone and options.log_tz is None:
            yield "its stamps name no zone and are read as local time; --log-tz changes that"
        if way is NOWHERE and self._run.stamped.known:
            yield "it has no dates, so a run before its last restart counts in the totals only"
        elif way is NOWHERE:
            yield "it has no times, so its stops count in the totals only"
        elif way and way.is_guess:
            yield f"it has no dates, so stops are placed by {way.words}; --jvm-start changes that"
        if options.jvm_start is not None and self._run.number and way is not DATED:
            yield "--jvm-start applies to the first run only; give a later run's file by itself"

    def _advice(self, way: Placement | None, stops: str) -> Iterable[str]:
        missing = []
        if stops == "none":
            missing.append("it records no pauses")
        elif stops == "gc" and self._run.has_stops:
            missing.append("it records collections only, so other stops are missing")
        if way and way is not DATED:
            missing.append("it has no dates")
        if missing and self._reader.flags:
            yield f"{', and '.join(missing)}: start the JVM with {self._reader.flags}"


def _last_stamp(text: str, reader: Reader) -> Moment:
    end = len(text)
    while end > 0:
        start = text.rfind("\n", 0, end - 1) + 1
        if (at := reader.stamp(text[start:end])).known:
            return at
        end = start
    return UNSTAMPED
