"""Reads logs to their end: saved files, rotated sets of them, and pipes."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import ALL_TIME, Input, Window
from lagscope.model.observations import Note, Observation, Origin, Source
from lagscope.parsers.detect import LogParser
from lagscope.sources.logs.compression import BLOCK_BYTES
from lagscope.sources.logs.coverage import without_gap
from lagscope.sources.logs.duplicates import left_out, without_copies, without_twins
from lagscope.sources.logs.file import ROTATED_KINDS, SAMPLE_BYTES, LogFile
from lagscope.sources.logs.names import is_side_file, unique_origin
from lagscope.sources.logs.parsing import DetectingParser
from lagscope.sources.logs.pipe import PipeArchive
from lagscope.sources.logs.raw import RawFiles
from lagscope.sources.logs.resolve import Resolved, Skipped, examine, no_log_in, resolve
from lagscope.sources.logs.seek import WIDE_MARGIN_S, Span, spans_of
from lagscope.sources.logs.sets import family_of, gap_between, rotated_sets
from lagscope.sources.logs.streams import Chunk, ReadAhead
from lagscope.sources.protocol import Archive, RawLog

_SKIPPED_NAMED = 5


def open_archives(inputs: Sequence[Input], *, keep_stdin: bool = False) -> list[Archive]:
    """One archive for each log. Raises UnusableInput."""
    resolved = resolve(inputs)
    files, skipped = _usable_files(resolved)
    files, copies = without_copies(files)
    sets, twins = without_twins(rotated_sets(files))
    warnings = [
        *_skipped_warnings(skipped),
        *(left_out(dropped.path, kept.path, kept.kind) for dropped, kept in copies + twins),
    ]
    origins: list[Origin] = []
    archives: list[Archive] = []
    for *older, newest in sets:
        origins.append(unique_origin(newest.context.origin.server, newest.path, origins))
        archives.append(FileArchive([*older, newest], origins[-1], () if archives else warnings))
    for given in resolved.pipes:
        origins.append(unique_origin(given.server, given.path, origins))
        archives.append(PipeArchive(given, origins[-1], keep_stdin))
    return archives


def _usable_files(resolved: Resolved) -> tuple[list[LogFile], list[Skipped]]:
    """Raises UnusableInput for an argument that gives nothing, unless it came along with a log."""
    found = {
        match: examine(match.path, match.context) for log in resolved.logs for match in log.matches
    }
    files = [each for each in found.values() if isinstance(each, LogFile)]
    siblings = {family_of(file): file for file in files if file.kind in ROTATED_KINDS}
    skipped, unexcused = [], {}
    for match, each in found.items():
        if isinstance(each, Skipped):
            sibling = siblings.get(family_of(each.file)) if each.file else None
            if each.file and sibling and each.file.recognise_as(sibling):
                files.append(each.file)
                continue
            skipped.append(each)
            if not sibling and not (files and is_side_file(each.path.name)):
                if match.is_named:
                    raise each.error
                unexcused[match.path.absolute()] = each
    for pattern, paths in resolved.patterns.items():
        if not paths:
            raise UnusableInput(
                f"{pattern.path}: no files there; name the logs, or their own directory"
            )
        faults = [unexcused[path] for path in paths if path in unexcused]
        if faults and not any(file.path.absolute() in paths for file in files):
            raise no_log_in(pattern, min(faults, key=lambda each: each.file is not None).error)
    return files, skipped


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
        return [moved for file in self._files if (moved := file.relocated())]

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
                yield self._tracked(parser.drain(), parser) + self._check_gap(earlier, file)
                previous, parser = parser, file.parser_after(parser, self._origin)
                if parser is not previous:
                    yield previous.finish()
            yield from self._read_span(span, parser)
            earlier = file
        last_batch = self._tracked(parser.finish(), parser)
        self.ended = True
        yield last_batch

    def _read_span(self, span: Span, parser: LogParser) -> Iterator[list[Observation]]:
        lines = DetectingParser(span.file.context._replace(origin=self._origin), parser)
        for chunk in self._chunks(span):
            lines.add(chunk)
            yield self._tracked(lines.step(), parser)
            while lines.pending:
                yield self._tracked(lines.step(), parser)
            if not span.file.seekable and (parser.clock or -inf) > self._stop_at:
                break
        if self._reader:
            self._reader.close()

    def _chunks(self, span: Span) -> Iterator[Chunk]:
        file = span.file.relocated()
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

    def _tracked(self, batch: list[Observation], parser: LogParser) -> list[Observation]:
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
