"""Logs that have an end: saved files, rotated sets of them, and pipes."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import ALL_TIME, Input, Window
from lagscope.model.observations import Note, Observation, Origin, Source
from lagscope.parsers.detect import LogParser
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.compression import BLOCK_BYTES
from lagscope.sources.logs.duplicates import left_out, without_copies, without_twins
from lagscope.sources.logs.faults import unrecognised
from lagscope.sources.logs.file import MAX_BANNER_BYTES, ROTATED_KINDS, SAMPLE_BYTES, LogFile
from lagscope.sources.logs.intake import Intake, Pacer
from lagscope.sources.logs.names import unique_origin
from lagscope.sources.logs.pipes import Spool, is_pipe, pipe_name, pipe_origin, read_pipe
from lagscope.sources.logs.raw import RawFiles
from lagscope.sources.logs.resolve import Skipped, survey
from lagscope.sources.logs.rotated_files import relocated
from lagscope.sources.logs.seeking import WIDE_MARGIN_S, Span, spans_of
from lagscope.sources.logs.sets import gap_between, rotated_sets, without_gap
from lagscope.sources.logs.streams import Chunk, ReadAhead
from lagscope.sources.protocol import Archive, RawLog

_PIPE_WAIT_S = 0.25
_SKIPPED_NAMED = 5


def open_archives(inputs: Sequence[Input], *, keep_stdin: bool = False) -> list[Archive]:
    """One archive for each log. Raises UnusableInput."""
    pipes = [given for given in dict.fromkeys(inputs) if is_pipe(given.path)]
    files, skipped = survey([given for given in inputs if given not in pipes])
    files, copies = without_copies(files)
    sets, twins = without_twins(rotated_sets(files))
    warnings = [
        *_skipped_warnings(skipped),
        *(left_out(dropped.path, kept.path, kept.kind) for dropped, kept in copies + twins),
    ]
    origins: list[Origin] = []
    archives: list[Archive] = []
    for members in sets:
        newest = members[-1]
        origins.append(unique_origin(newest.context.origin.server, newest.path, origins))
        archives.append(FileArchive(members, origins[-1], () if archives else warnings))
    for given in pipes:
        origins.append(pipe_origin(given, origins))
        archives.append(PipeArchive(given, origins[-1], keep_stdin))
    return archives


def _skipped_warnings(skipped: list[Skipped]) -> Iterator[str]:
    yield from (f"skipped {each.error}" for each in skipped if each.file is None)
    if others := [each.path.name for each in skipped if each.file]:
        more = len(others) - _SKIPPED_NAMED
        names = ", ".join(others[:_SKIPPED_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        yield f"skipped what is empty or not a log: {names}"


class FileArchive:
    """The files of one log, opened one after another and fed to one parser."""

    own_window = None

    def __init__(self, files: list[LogFile], origin: Origin, warnings: Iterable[str] = ()) -> None:
        self.ended = False
        self.clock: float | None = None
        self._files = files
        self._origin = origin
        self._spans = spans_of(files, ALL_TIME)
        self._stop_at = inf
        self._done_bytes = 0
        self._gaps: list[Window] = []
        # They are about the arguments, not about this log.
        self._notes = [Note(origin._replace(source=""), "warning", text) for text in warnings]
        self._source = files[-1].source._replace(origin=origin)
        self._reader: ReadAhead | None = None
        self._batches = self._read_all()

    @property
    def progress(self) -> tuple[int, int]:
        total = sum(span.size for span in self._spans)
        return total if self.ended else min(self._done_bytes, total), total

    @property
    def raw_logs(self) -> list[RawLog]:
        if self._source.kind not in ROTATED_KINDS:
            return []
        return [RawFiles(lambda: self._source, self._locate, self._extent)]

    def last_time(self) -> float | None:
        newest = self._files[-1]
        if newest.kind in ROTATED_KINDS and (last := newest.find_last()) is not None:
            return last
        parser = newest.parser()  # an export's rows mean nothing without its headers
        for chunk in newest.chunks():
            for lines in chunk.pieces:
                parser.feed(lines)
            parser.drain(everything=False)
        parser.finish()
        return parser.clock

    def seek(self, window: Window) -> None:
        # A GC log is small, and its records depend on those before them.
        if self._source.kind in ("access", "events"):
            self._spans = spans_of(self._files, window)
            self._stop_at = window.end + WIDE_MARGIN_S

    def read(self) -> list[Observation]:
        batch = next(self._batches, [])
        for gap in self._gaps:
            batch = list(without_gap(batch, gap))
        return batch

    def close(self) -> None:
        self.ended = True
        self._batches = iter(())
        if self._reader:
            self._reader.close()

    def _locate(self) -> list[LogFile]:
        return [moved for file in self._files if (moved := relocated(file))]

    def _extent(self) -> Window | None:
        first, last = self._files[0].first, self._files[-1].last
        return None if first is None or last is None else Window(first, last)

    def _read_all(self) -> Iterator[list[Observation]]:
        earlier = self._spans[0].file
        if self._source.kind == "access":
            # Saying when it begins lets a later log wait its turn without holding buffers.
            self.clock = earlier.first
            yield [self._source, *self._take_notes()]
        parser = earlier.parser(self._origin)
        for span in self._spans:
            file = span.file
            if file is not earlier:
                yield self._kept_track(parser.drain(), parser) + self._check_gap(earlier, file)
                previous, parser = parser, file.carrying_on(parser, self._origin)
                if parser is not previous:
                    yield previous.finish()
            yield from self._read_span(span, parser)
            earlier = file
        last_batch = self._kept_track(parser.finish(), parser)
        self.ended = True
        yield last_batch

    def _read_span(self, span: Span, parser: LogParser) -> Iterator[list[Observation]]:
        pacer = Pacer()
        for chunk in self._chunks(span):
            if chunk.trouble:
                self._warn(chunk.warning(span.file.path))
            pacer.add(chunk, parser)
            while not pacer.is_empty:
                yield self._kept_track(pacer.step(parser), parser)
            if not span.file.seekable and (parser.clock or -inf) > self._stop_at:
                break
        if self._reader:
            self._reader.close()

    def _chunks(self, span: Span) -> Iterator[Chunk]:
        file = relocated(span.file)
        if file is None:
            yield Chunk([], trouble="it was removed while waiting to be read")
            return
        if file.seekable != span.file.seekable:
            span = Span(file)
        chunks = file.chunks(span.start, span.end, on_read=self._count)
        if span.size > (BLOCK_BYTES if file.seekable else SAMPLE_BYTES):
            self._reader = reader = ReadAhead(chunks, depth=2 if file.seekable else 4)
            chunks = iter(lambda: reader.take(None), None)
        yield from chunks

    def _count(self, size: int) -> None:
        self._done_bytes += size

    def _check_gap(self, earlier: LogFile, later: LogFile) -> list[Observation]:
        if later.kind == "events" or not (gap := gap_between(earlier, later, self.clock)):
            return []
        self._gaps = [*self._gaps[-7:], gap]
        text = (
            f"a file seems to be missing between {earlier.path.name} and {later.path.name}; "
            "that time is shown as unknown"
        )
        return [Note(self._origin, "warning", text, gap.start)]

    def _warn(self, text: str) -> None:
        self._notes.append(Note(self._origin, "warning", text))

    def _kept_track(self, batch: list[Observation], parser: LogParser) -> list[Observation]:
        if parser.clock is not None:
            self.clock = parser.clock
        path = self._files[-1].context.path
        for index, seen in enumerate(batch):
            if isinstance(seen, Source) and seen.origin == self._origin:
                batch[index] = self._source = seen._replace(path=path)
        return [*batch, *self._take_notes()]

    def _take_notes(self) -> list[Note]:
        notes, self._notes = self._notes, []
        return notes


class PipeArchive:
    """A pipe, to its end. Opening waits until its first lines can be recognised."""

    own_window = None

    def __init__(self, given: Input, origin: Origin, keep: bool) -> None:
        self.ended = False
        self._name = pipe_name(given.path)
        self._spool = Spool() if keep else None
        self._reader = read_pipe(given.path, self._spool)
        self._pacer = Pacer()
        self._done_bytes = 0
        self._first: float | None = None
        self._notes: list[Observation] = []
        self._context = LogContext(origin, given.options, self._name)
        try:
            self._parser = self._recognise(Intake(self._context))
        except BaseException:
            self.close()
            raise

    @property
    def clock(self) -> float | None:
        return self._parser.clock

    @property
    def progress(self) -> tuple[int, int]:
        return self._done_bytes, 0

    @property
    def raw_logs(self) -> list[RawLog]:
        if self._parser.source.kind not in ROTATED_KINDS:
            return []
        return [RawFiles(lambda: self._parser.source, self._locate, self._extent)]

    def last_time(self) -> float | None:
        return None

    def seek(self, window: Window) -> None:
        """A pipe has to be read through."""

    def read(self) -> list[Observation]:
        if self.ended:
            return []
        if self._pacer.is_empty and (chunk := self._take(_PIPE_WAIT_S)):
            self._pacer.add(chunk, self._parser)
        if self._pacer.is_empty and self._reader.ended:
            self.ended = True
            return self._parser.finish() + self._notes
        return self._pacer.step(self._parser)

    def close(self) -> None:
        self.ended = True
        self._reader.close()

    def _locate(self) -> list[LogFile]:
        return self._spool.files(self._context) if self._spool else []

    def _extent(self) -> Window | None:
        return None if self._first is None else Window(self._first, self.clock or self._first)

    def _take(self, timeout_s: float) -> Chunk | None:
        if chunk := self._reader.take(timeout_s):
            self._done_bytes += chunk.size
            if chunk.trouble:
                text = chunk.warning(self._name)
                self._notes.append(Note(self._context.origin, "warning", text))
        return chunk

    def _recognise(self, intake: Intake) -> LogParser:
        while not self._reader.ended and intake.held_bytes <= MAX_BANNER_BYTES:
            if chunk := self._take(_PIPE_WAIT_S):
                intake.feed(chunk)
            if (not chunk or intake.has_sample) and (held := intake.recognise()):
                assert intake.parser
                self._first = min(intake.parser.times(held.pieces[0], 1), default=None)
                self._pacer.add(held, intake.parser)
                return intake.parser
        if self._done_bytes:
            raise UnusableInput(f"{self._name}: {unrecognised(self._context.options)}")
        raise UnusableInput(f"{self._name}: empty; pipe a log in, or name a file")
