"""Follows one log under whatever names rotation gives it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import floor, inf
from pathlib import Path

from lagscope.model.inputs import Window
from lagscope.model.observations import Bookmark, Note, Observation, Source
from lagscope.parsers.detect import LogParser, detect_log
from lagscope.parsers.encodings import split_after
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.banners import buffer_s_of, server_of
from lagscope.sources.logs.duplicates import without_copies
from lagscope.sources.logs.file import HEAD_BYTES, ROTATED_KINDS, LogFile, open_file
from lagscope.sources.logs.generations import Generation, Signature, signature_of
from lagscope.sources.logs.intake import Intake
from lagscope.sources.logs.raw import RawFiles
from lagscope.sources.logs.reporting import Reporter, covering_from, from_time
from lagscope.sources.logs.rotated_files import rotated_files_of
from lagscope.sources.logs.rotation import Rotation, Start
from lagscope.sources.logs.sets import gaps_in, in_order, without_gap
from lagscope.sources.logs.starting import (
    Position,
    at_bookmark,
    at_the_end,
    back_in_time,
    position_of,
)
from lagscope.sources.logs.streams import Chunk
from lagscope.sources.logs.targets import Target
from lagscope.sources.protocol import RawLog

_STUDIED_BYTES = {"access": 1 << 20, "gc": 256 << 10}
_STILL_WRITING_S = 5
_RECHECK_S = 20
_RECHECK_BYTES = 16 << 10
_RECHECK_LINES = 5


class FileFollower:
    ended = False

    def __init__(
        self,
        target: Target,
        context: LogContext,
        live: LogFile | None,
        *,
        since: float | None,
        position: Position | None = None,
        process_start: Callable[[str], float | None] | None = None,
    ) -> None:
        """`live` is the live file, if it has been recognised."""
        self.target = target
        self.origin = context.origin
        self.read_at = -inf  # when it last had something new
        self._context = context
        self._process_start = process_start
        self._notes: list[Observation] = []
        self._examined: dict[Signature, LogFile | None] = {}
        self._since = since
        self._covers_from: float | None = None
        self._catching_up = since is not None or position is not None
        self._gaps: list[Window] = []
        self._feeding: Generation | None = None
        self._rechecked_at = -inf
        self._had_unread = False
        self._is_new = True
        unknown = Source(context.origin, "unknown", path=context.path)
        self._reporter = Reporter(unknown if live else unknown._replace(buffer_s=self._buffer_s()))
        starts = self._starts(live, position)
        self._intake = Intake(context, starts[0].file.parser(context.origin) if starts else None)
        if starts and starts[0].file.seekable and self._since is None:
            self._study_before(starts[0])
        self._rotation = Rotation(target, starts)

    @property
    def clock(self) -> float | None:
        return self._intake.parser.clock if self._intake.parser else None

    @property
    def behind(self) -> bool:
        return self._rotation.has_more

    @property
    def raw_logs(self) -> list[RawLog]:
        reporter = self._reporter
        if reporter.source.kind not in ROTATED_KINDS:
            return []
        return [RawFiles(lambda: reporter.source, self._locate, lambda: reporter.seen)]

    def poll(self, now: float) -> list[Observation]:
        is_first, self._is_new = self._is_new, False
        if self._covers_from is None:
            self._covers_from = floor(now) if self._since is None else self._since
        has_read = False
        for generation, chunk in self._rotation.read(now):
            if chunk.pieces or chunk.too_long:
                self._feed(generation, chunk, now)
                has_read, self.read_at = True, now
        for news in self._rotation.take_news():
            text = f"{self.target.path.name} {news}"
            self._notes.append(Note(self._context.origin, "rotation", text, now))
        parsed, parser = self._drain(), self._intake.parser
        gc_source = parser.gc_source if parser else None
        observations = self._reporter.report(parsed, self._source(now), gc_source)
        if not self.behind:
            if self._catching_up and self.clock is not None:
                self._reporter.cover_from(max(self.clock, self._covers_from))
            self._catching_up = False
            observations += self._reporter.quiet_time(now)
        if (has_read or is_first) and not self._intake.held_bytes:
            position = position_of(self._rotation.generations, self.clock, str(self.target.key))
            observations.append(Bookmark(self._context.origin, position))
        return observations

    def close(self) -> None:
        self._rotation.close()

    def _buffer_s(self) -> float:
        """Of a log with no record yet, so that its first flush does not come as late."""
        if named := buffer_s_of(self._context.options.format):
            return named
        for path in list(self.target.members())[-2:]:
            with suppress(OSError):
                file = open_file(path, self._context)
                if file.recognise():
                    return file.source.buffer_s
        return 0

    def _starts(self, live: LogFile | None, position: Position | None) -> list[Start]:
        if live and live.kind not in ROTATED_KINDS:
            return [Start(live)]  # its rows mean nothing without the header
        if position is not None:
            with suppress(ValueError, KeyError, TypeError):
                return self._resumed(self._files(live), position)
        if self._since is None:
            self._catching_up = False
            return [at_the_end(live)] if live else []
        reaches_back = live and live.first is not None and live.first < self._since - 60
        starts = back_in_time([live] if live and reaches_back else self._files(live), self._since)
        self._gaps = gaps_in([start.file for start in starts])
        return starts

    def _resumed(self, files: Sequence[LogFile], position: Position) -> list[Start]:
        starts, found = at_bookmark(files, position)
        self._since = None
        self._covers_from = clock = float(position["clock"])
        if not found:
            first = starts[0].file.first if starts else None
            self._covers_from = max(first or clock, clock)
            text = (
                f"{self.target.path}: the file that was being read before the restart is gone; "
                "what was written to it since is missed"
            )
            self._notes.append(Note(self._context.origin, "warning", text, clock or None))
        return starts

    def _study_before(self, start: Start) -> None:
        """Earlier lines name the clients, and tell which records a GC log has. None is counted."""
        file, parser = start.file, self._intake.parser
        if parser and file.kind in _STUDIED_BYTES:
            begin = start.offset - _STUDIED_BYTES[file.kind]
            if file.kind == "gc" and begin > file.start + HEAD_BYTES:
                parser.feed(file.lines_at(0, HEAD_BYTES))
            for chunk in file.chunks(begin, start.offset):
                self._intake.feed(chunk)
            parser.drain()

    def _files(self, live: LogFile | None = None) -> list[LogFile]:
        """The log's files as they are now, oldest first."""
        paths = set(map(Path.resolve, self.target.members()))
        if not self._catching_up:  # a link may have pointed elsewhere
            earlier = {each.path for each in self._rotation.generations} - paths
            paths.update(path for each in earlier for path in rotated_files_of(each))
        examined = {}
        for path in sorted(paths - {live.path.resolve()} if live else paths):
            with suppress(OSError):
                signature = signature_of(path.stat())
                examined[signature] = self._examined.get(signature) or self._examine(path)
        self._examined = examined
        files = [file for file in (live, *examined.values()) if file]
        ordered = in_order(without_copies(files)[0])
        return [file for file in ordered if file.kind == (live or ordered[-1]).kind]

    def _examine(self, path: Path) -> LogFile | None:
        file = open_file(path, self._context) if path.is_file() else None
        return file if file and file.recognise(by_its_end=True) else None

    def _locate(self) -> list[LogFile]:
        return [file for file in self._files() if file.kind in ROTATED_KINDS]

    def _feed(self, generation: Generation, chunk: Chunk, now: float) -> None:
        intake = self._intake
        arrived = None if self._catching_up else now
        if intake.parser and generation is not self._feeding:
            self._change_file(intake.parser, generation)
        elif intake.parser and not self._catching_up:
            self._recheck_format(intake.parser, chunk, now)
        self._feeding = generation
        intake.feed(chunk, arrived)
        if not intake.parser:
            started = self._process_start(self._context.path) if self._process_start else None
            intake.context = intake.context._replace(process_start=started)
            if held := intake.recognise():
                intake.feed(held, arrived)
            self._notes += intake.give_up_on_held()

    def _change_file(self, parser: LogParser, generation: Generation) -> None:
        if generation.file is None:
            parser.next_file(self._context._replace(path=str(generation.path)))
        elif self._feeding or not self.clock:
            self._use(generation.file.carrying_on(parser, self._context.origin))

    def _recheck_format(self, parser: LogParser, chunk: Chunk, now: float) -> None:
        """A server may be given a new format, with latency at last, while it is being watched."""
        source = self._reporter.source
        in_doubt = self._had_unread or source.etime_step_ms is None
        if source.kind != "access" or not in_doubt or now - self._rechecked_at < _RECHECK_S:
            return
        sample = b"".join(split_after(lines, _RECHECK_BYTES)[0] for lines in chunk.pieces)
        if sample.count(b"\n") >= _RECHECK_LINES:
            self._rechecked_at = now
            other = detect_log(sample, self._intake.context._replace(modified=now))
            if other and other.source.etime_step_ms is not None and not other.reads_like(parser):
                self._use(other)

    def _use(self, parser: LogParser) -> None:
        if self._intake.parser and self._intake.parser is not parser:
            self._notes += self._intake.parser.finish()
        self._intake.parser = parser

    def _drain(self) -> list[Observation]:
        observations, self._notes = self._notes, []
        if self._intake.parser:
            observations += self._intake.parser.drain()
        self._had_unread = any(isinstance(seen, Note) and seen.lines for seen in observations)
        for gap in self._gaps if self._catching_up else ():
            observations = list(without_gap(observations, gap))
        if self._catching_up and self._since is not None:
            return from_time(observations, self._since)
        return covering_from(observations, self._covers_from or -inf)

    def _source(self, now: float) -> Source:
        parser, waiting = self._intake.parser, ""
        if self._rotation.trouble and now - self.read_at > _STILL_WRITING_S:
            waiting = self._rotation.trouble
        elif not parser:
            waiting = "has no line yet that is recognised" if self._feeding else "is empty"
        source = parser.source if parser else self._reporter.source
        if not parser and not source.buffer_s:
            source = source._replace(buffer_s=buffer_s_of(server_of(self._intake.held_head)))
        return source._replace(
            path=self._context.path, waiting=waiting and f"{self._context.path} {waiting}"
        )
