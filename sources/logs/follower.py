"""Follows one log under whatever names rotation gives it."""

from collections.abc import Callable
from contextlib import suppress
from math import floor, inf
from pathlib import Path

from lagscope.model.inputs import Window
from lagscope.model.observations import Bookmark, Note, Observation, Source
from lagscope.model.text import duration_text
from lagscope.parsers.detect import LogParser, detect_log
from lagscope.parsers.encodings import split_after
from lagscope.parsers.events import EVENTS, looks_like_requests
from lagscope.parsers.protocol import LogContext, Writer
from lagscope.sources.logs.banners import buffer_s_of, server_of
from lagscope.sources.logs.bookmarks import Mark, Position, at_bookmark, position_of
from lagscope.sources.logs.coverage import FollowerStatus, from_time, without_gap
from lagscope.sources.logs.duplicates import without_copies
from lagscope.sources.logs.file import HEAD_BYTES, ROTATED_KINDS, LogFile, open_file
from lagscope.sources.logs.generations import Generation, Signature, signature_of
from lagscope.sources.logs.names import FollowedPath, rotated_files_of
from lagscope.sources.logs.parsing import BATCH_SIZE, DetectingParser
from lagscope.sources.logs.raw import RawFiles
from lagscope.sources.logs.resolve import examine, for_events, guessed_events
from lagscope.sources.logs.rotation import MOST_LISTINGS, Loss, Rotation, identities_in
from lagscope.sources.logs.seek import Start, at_the_end, back_in_time, recall_connections
from lagscope.sources.logs.sets import gaps_in, in_order
from lagscope.sources.logs.streams import Chunk
from lagscope.sources.protocol import RawLog

_POLL_BYTES = 8 << 20
_STUDIED_BYTES = {"access": 1 << 20, "gc": 256 << 10}
_STILL_WRITING_S = 5
_MAX_GAPS = 100
_RECHECK_S = 20
_RECHECK_BYTES = 16 << 10
_RECHECK_LINES = 5


class FileFollower:
    ended = False

    def __init__(
        self,
        followed: FollowedPath,
        context: LogContext,
        live: LogFile | None,
        since: float | None,
        position: Position | None,
        writer_of: Callable[[str], Writer],
        or_events: bool = False,
    ) -> None:
        """`live` is the live file, if it has been recognised. Only `poll` touches any file."""
        self.followed = followed
        self.path = context.path
        self.origin = context.origin
        self.read_at = -inf  # when it last had something new
        self.behind = True
        self._context = context
        self._live = live
        self._or_events = or_events
        self._since = since
        self._position = position
        self._missing: list[Mark] = []
        self._writer_of = writer_of
        self._catching_up = since is not None or position is not None
        self._covers_from: float | None = None
        self._gaps: list[Window] = []  # time that is unknown, whatever the parser says
        self._doubts: dict[Loss, Window] = {}  # the same, while their lines may yet be found
        # After a loss, the server may be writing to a file that cannot be found.
        self._unproven_since: float | None = None
        self._parsed: list[Observation] = []
        self._examined: dict[tuple[Path, Signature], LogFile | None] = {}
        self._feeding: Generation | None = None
        self._rechecked_at = self._reached = -inf
        self._had_unread = False
        self._to_recheck = b""
        self._status = FollowerStatus(Source(context.origin, "unknown", path=context.path))
        self._lines = DetectingParser(context)
        self._rotation: Rotation | None = None

    @property
    def clock(self) -> float | None:
        return self._lines.clock

    @property
    def raw_logs(self) -> list[RawLog]:
        status = self._status
        if status.source.kind not in ROTATED_KINDS:
            return []
        return [RawFiles(lambda: status.source, self._locate, lambda: status.seen)]

    def poll(self, now: float) -> list[Observation]:
        is_first = self._rotation is None
        rotation = self._rotation = self._rotation or self._open(now)
        if self._covers_from is None:
            self._covers_from = floor(now) if self._since is None else self._since
        has_read = self._read(rotation, now)
        self._report_losses(rotation)
        for news in rotation.take_news():
            text = f"{self.followed.path.name} {news}"
            self._parsed.append(Note(self.origin, "rotation", text, now))
        parser = self._lines.parser
        observations = self._status.report(
            self._drain(), self._source(rotation, now), parser.gc_source if parser else None
        )
        if not self.behind:
            if self._catching_up and self.clock is not None:
                self._status.covered_to = max(self.clock, self._covers_from)
            self._catching_up = False
            observations += self._status.quiet_time(now)
        if self._unproven_since is not None:
            observations = list(without_gap(observations, Window(self._unproven_since)))
        for gap in [*self._gaps, *map(_rounded_out, self._doubts.values())]:
            observations = list(without_gap(observations, gap))
        is_news = has_read or is_first or any(isinstance(seen, Note) for seen in observations)
        if is_news and not self._lines.pending:
            position = position_of(
                rotation.generations, self._missing, self.clock, str(self.followed.key)
            )
            known_from = max([self._covers_from, *(gap.end for gap in self._gaps)])
            more = {"known_from": known_from, **self.followed.places()}
            observations.append(Bookmark(self.origin, {**position, **more}))
        return observations

    def close(self) -> None:
        if self._rotation:
            self._rotation.close()

    def _open(self, now: float) -> Rotation:
        if not (live := self._live):
            self._status.source = self._status.source._replace(buffer_s=self._buffer_s())
        elif live.kind == "gc" or (live.probe and _may_be_misdated(live.probe.source)):
            live.context = live.context._replace(writer=self._writer_of(str(live.path)))
        for attempts_left in reversed(range(MOST_LISTINGS)):
            listed = identities_in(self.followed.files())
            live = live if live and _is_in_place(live) else None
            starts = self._starts(live, now)
            rotation = Rotation(self.followed, starts, self._missing)
            is_steady = rotation.has_every_start and identities_in(self.followed.files()) == listed
            if is_steady or not attempts_left:
                break
            rotation.close()
        if starts:
            first = starts[0].file.context
            self._lines.context = self._context._replace(head=first.head, writer=first.writer)
            parser = self._lines.parser = starts[0].file.parser(self.origin)
            recall_connections(parser, (), starts[0])
            if starts[0].file.seekable and self._since is None:
                _study_before(starts[0], parser)
        return rotation

    def _read(self, rotation: Rotation, now: float) -> bool:
        """Parse one batch, bounded in bytes, observations and seconds. Whether there was any."""
        taken, began, is_full = 0, self.clock, False
        for generation, chunk in rotation.read(now, lambda: self._lines.step_bytes):
            if chunk.pieces or chunk.too_long:
                self._bound_losses(rotation, generation, chunk)
                self._feed(generation, chunk, now)
                taken, self.read_at = taken + chunk.size + 1, now
                began = began or self.clock
                size = max(len(self._parsed), (self.clock or 0) - (began or 0))
                if is_full := taken >= _POLL_BYTES or size >= BATCH_SIZE:
                    break
        self.behind = is_full or rotation.has_more
        return taken > 0

    def _bound_losses(self, rotation: Rotation, generation: Generation, chunk: Chunk) -> None:
        """Date the lost lines: they lie between the last line before the loss and the first after
        it.
        """
        parser = self._lines.parser
        if self._unproven_since is not None and generation is rotation.live and chunk.pieces:
            first = parser.times(chunk.pieces[0], 1) if parser else []
            self._gaps += [_rounded_out(Window(self._unproven_since, each)) for each in first]
            self._unproven_since = None
        for loss in rotation.losses if parser and chunk.pieces else ():
            assert parser
            gap = self._doubts.get(loss) or self._gap_of(loss)
            if generation is loss.after:
                last = parser.times(chunk.pieces[-1], 1, last=True)
                gap = gap._replace(start=max([gap.start, *last]))
            elif generation is rotation.live and generation is not self._feeding:
                gap = gap._replace(end=min([gap.end, *parser.times(chunk.pieces[0], 1)]))
            self._doubts[loss] = gap

    def _gap_of(self, loss: Loss) -> Window:
        since = -inf if loss.since is None else loss.since - self._status.source.buffer_s - 1
        return Window(
            min(max(since, self._reached, self._covers_from or -inf), loss.until), loss.until
        )

    def _report_losses(self, rotation: Rotation) -> None:
        """Reported once all that can be found has been read."""
        self._doubts = {
            loss: self._doubts.get(loss) or self._gap_of(loss) for loss in rotation.losses
        }
        for loss, gap in [] if self.behind else list(self._doubts.items()):
            rotation.losses.remove(loss)
            del self._doubts[loss]
            self._give_up(gap, loss.reason)
            if not (rotation.live and rotation.live.head):
                self._unproven_since = self._unproven_since or gap.end
        self._reached = self.clock or self._reached

    def _give_up(self, gap: Window, reason: str) -> None:
        text = (
            f"{self.followed.path} {reason}: lines may be lost, so "
            f"{duration_text(1000 * max(gap.end - gap.start, 1))} are shown as unknown"
        )
        self._parsed.append(Note(self.origin, "warning", text, gap.start))
        self._gaps = [*self._gaps[-_MAX_GAPS:], _rounded_out(gap)]

    def _buffer_s(self) -> float:
        """The buffering of a log with no record yet, so that its first flush is not late."""
        if named := buffer_s_of(self._context.options.format):
            return named
        files = map(self._examine, list(self.followed.files())[-2:])
        return next((file.source.buffer_s for file in files if file), 0)

    def _starts(self, live: LogFile | None, now: float) -> list[Start]:
        self._gaps, self._parsed, self._unproven_since = [], [], None
        if live and live.kind not in ROTATED_KINDS:
            return [Start(live)]  # its rows mean nothing without the header
        if self._position is not None:
            with suppress(ValueError, KeyError, TypeError):
                return self._resumed(self._position, live, now)
        if self._since is None:
            self._catching_up = False
            return [at_the_end(live)] if live else []
        reaches_back = live and live.first is not None and live.first < self._since - 60
        starts = back_in_time([live] if live and reaches_back else self._files(live), self._since)
        self._gaps = gaps_in([start.file for start in starts])
        return starts

    def _resumed(self, position: Position, live: LogFile | None, now: float) -> list[Start]:
        followed = self.followed
        followed.remember(position)
        was_repointed = any(map(followed.has_left, followed.targets[-1:]))
        starts, self._missing = at_bookmark(self._files(live), position)
        for path in followed.files_nearby() if self._missing else ():
            if (file := self._examine(path)) and any(
                mark.fits(file.head) for mark in self._missing
            ):
                followed.old_directories.add(path.parent)
                starts, self._missing = at_bookmark(self._files(live), position)
                break
        self._since = None
        clock = max(float(position["clock"]), float(position.get("known_from", 0)))
        self._covers_from = clock
        if was_repointed or self._missing:
            sure = [live] if was_repointed else [each.file for each in starts if not each.offset]
            end = next((file.first for file in sure if file and file.first), now)
            reason = "was linked to another file while lagscope was stopped"
            if not was_repointed:
                reason = "was rotated while lagscope was stopped, and older files are gone"
            self._give_up(Window(clock, max(end, clock)), reason)
            self._unproven_since = now if end == now else None
        return starts

    def _files(self, live: LogFile | None = None) -> list[LogFile]:
        """The log's files as they are now, oldest first."""
        paths = {path.resolve() for path in self.followed.files()}
        if self._rotation and not self._catching_up:  # a link may have pointed elsewhere
            earlier = {each.path for each in self._rotation.generations} - paths
            paths.update(path for each in earlier for path in rotated_files_of(each))
        examined = {}
        paths -= {live.path.resolve()} if live else set()
        # Of a file and its copy the first is kept, and that has to be the live one.
        for path in sorted(paths, key=lambda each: (len(each.name), each)):
            with suppress(OSError):
                key = path, signature_of(path.stat())
                examined[key] = self._examined.get(key) or self._examine(path)
        self._examined = examined
        files = [file for file in (live, *examined.values()) if file]
        ordered = in_order(without_copies(files)[0])
        return [file for file in ordered if file.kind == (live or ordered[-1]).kind]

    def _examine(self, path: Path) -> LogFile | None:
        found = examine(path, self._context, or_events=self._or_events)
        return found if isinstance(found, LogFile) else None

    def _locate(self) -> list[LogFile]:
        return [file for file in self._files() if file.kind in ROTATED_KINDS]

    def _feed(self, generation: Generation, chunk: Chunk, now: float) -> None:
        lines = self._lines
        if lines.parser and generation is not self._feeding:
            self._change_file(lines.parser, generation)
        elif lines.parser and not self._catching_up:
            self._recheck_format(lines.parser, chunk, now)
        self._feeding = generation
        lines.add(chunk)
        if not lines.parser:
            lines.context = lines.context._replace(writer=self._writer_of(self._context.path))
            lines.detect()
        if not lines.parser and self._or_events:
            self._try_as_events(b"".join(lines.pending))
        arrived = None if self._catching_up else now
        self._parsed += lines.step(arrived)
        while lines.parser and lines.pending:
            self._parsed += lines.step(arrived)

    def _try_as_events(self, sample: bytes) -> None:
        if not server_of(sample[:HEAD_BYTES]) and not looks_like_requests(sample):
            context = self._lines.context._replace(options=for_events(self._context.options))
            self._lines.parser = detect_log(sample, context)
        if self._lines.parser:
            self._parsed.append(Note(self.origin, "warning", guessed_events(self.path)))

    def _change_file(self, parser: LogParser, generation: Generation) -> None:
        if generation.file is None:
            parser.next_file(self._context._replace(path=str(generation.path)))
        elif self._feeding or not self.clock:
            self._use(generation.file.parser_after(parser, self.origin))

    def _recheck_format(self, parser: LogParser, chunk: Chunk, now: float) -> None:
        """A server may be given a new format, perhaps with latency at last, while it is watched."""
        source = self._status.source
        sample = b"".join(split_after(lines, _RECHECK_BYTES)[0] for lines in chunk.pieces[:2])
        if self._or_events and source.format == EVENTS:  # it may have been a server starting up
            if looks_like_requests(sample) and now - self._rechecked_at >= 1:
                self._rechecked_at = now
                other = detect_log(sample, self._lines.context._replace(modified=now))
                self._use(other if other and other.source.kind == "access" else parser)
            return
        if source.kind != "access" or now - self._rechecked_at < _RECHECK_S:
            return
        sample = self._to_recheck = self._to_recheck + sample  # a quiet log's come one by one
        if (count := sample.count(b"\n")) < _RECHECK_LINES:
            return
        self._rechecked_at, self._to_recheck = now, b""
        context = self._lines.context._replace(modified=now)
        in_doubt = self._had_unread or source.etime_step_ms is None
        # An inferred layout still reads the lines of another, but finds no latency in them.
        timed = _timed_in(sample, source, context) if source.declaration else count
        other = detect_log(sample, context) if in_doubt or 2 * timed < count else None
        if other and other.source.etime_step_ms is not None:
            is_new_format = in_doubt and not other.reads_like(parser)
            if is_new_format or _timed_in(sample, other.source, context) > 2 * timed:
                self._use(other)

    def _use(self, parser: LogParser) -> None:
        if self._lines.parser and self._lines.parser is not parser:
            self._parsed += self._lines.parser.finish()
        self._lines.parser = parser

    def _drain(self) -> list[Observation]:
        observations, self._parsed = self._parsed, []
        if self._lines.parser:
            observations += self._lines.parser.drain()
        self._had_unread = any(isinstance(seen, Note) and seen.lines for seen in observations)
        if self._catching_up and self._since is not None:
            return from_time(observations, self._since)
        return list(without_gap(observations, Window(-inf, self._covers_from or -inf)))

    def _source(self, rotation: Rotation, now: float) -> Source:
        parser, waiting = self._lines.parser, ""
        if rotation.trouble and now - self.read_at > _STILL_WRITING_S:
            waiting = rotation.trouble
        elif not parser:
            waiting = "has no recognised line yet" if self._feeding else "is empty"
        source = parser.source if parser else self._status.source
        if not parser and not source.buffer_s:
            head = b"".join(self._lines.pending)[:HEAD_BYTES]
            source = source._replace(buffer_s=buffer_s_of(server_of(head)))
        return source._replace(
            path=self._context.path, waiting=waiting and f"{self._context.path} {waiting}"
        )


def _timed_in(sample: bytes, layout: Source, context: LogContext) -> int:
    """How many latencies that layout finds, whether or not they meet the user's condition."""
    options = context.options._replace(declaration=layout.declaration or None, where=None)
    parser = detect_log(sample, context._replace(options=options))
    operations = parser.operations(parser.unwrapped(sample)) if parser else ()
    return sum(each.etime_ns is not None for each in operations)


def _rounded_out(gap: Window) -> Window:
    """With a second to spare, since several workers do not write quite in order."""
    return Window(floor(gap.start) - 1, floor(gap.end) + 2)


def _may_be_misdated(source: Source) -> bool:
    """Tomcat's lines look like Apache's, but its stamps mark the end of a request."""
    return source.stamps_start and bool(source.declaration)


def _is_in_place(live: LogFile) -> bool:
    with suppress(OSError):
        return open_file(live.path, live.context).head.startswith(live.head)
    return False


def _study_before(start: Start, parser: LogParser) -> None:
    """Parse earlier lines without counting them, to learn the clients and a GC log's records."""
    file = start.file
    if file.kind in _STUDIED_BYTES:
        begin = start.offset - _STUDIED_BYTES[file.kind]
        if file.kind == "gc" and begin > file.start + HEAD_BYTES:
            parser.feed(file.lines_at(0, HEAD_BYTES))
        for chunk in file.chunks(begin, start.offset):
            for lines in chunk.pieces:
                parser.feed(lines)
        parser.drain()
