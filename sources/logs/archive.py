"""Reads the files of one log to their end, in order of time."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf

from lagscope.model.inputs import ALL_TIME, Window
from lagscope.model.observations import Note, Observation, Origin, Source
from lagscope.parsers.detect import LogParser
from lagscope.sources.logs.compression import BLOCK_BYTES
from lagscope.sources.logs.coverage import within, without_gap
from lagscope.sources.logs.file import ROTATED_KINDS, SAMPLE_BYTES, LogFile
from lagscope.sources.logs.order import (
    QUICKLY_UNPACKED_BYTES,
    SafeClock,
    Span,
    is_plainly_out_of_order,
    probes_of,
)
from lagscope.sources.logs.parsing import DetectingParser
from lagscope.sources.logs.raw import RawFiles
from lagscope.sources.logs.seek import (
    PACKED_TIMES,
    WIDE_MARGIN_S,
    Start,
    files_around,
    recall_connections,
    spans_in,
)
from lagscope.sources.logs.sets import gap_between
from lagscope.sources.logs.streams import Chunk, ReadAhead
from lagscope.sources.protocol import RawLog

READ_WHOLE_BYTES = 2 << 20  # a smaller log is not searched, so even one stray line is found

Batches = Iterator[list[Observation]]


class _Stream:
    """Lines that are in order, with a parser of their own. Most logs are a single stream."""

    def __init__(self, clock: float = -inf) -> None:
        self.clock = clock
        self.batches: Batches = iter(())


class FileArchive:
    """Where a file's time steps back, its parts are read side by side, the earliest first."""

    own_window = None

    def __init__(self, files: list[LogFile], origin: Origin, warnings: Iterable[str] = ()) -> None:
        self._files = files
        self._origin = origin
        self._window = self._sought = ALL_TIME
        self._sizes = {file: file.size for file in files}  # of what is to be read
        self._done_bytes = 0
        self._gaps: list[Window] = []
        # They are about the arguments, not about this log.
        self._notes = [Note(origin._replace(source=""), "warning", text) for text in warnings]
        self._source = files[-1].source._replace(origin=origin)
        self._readers: list[ReadAhead[Chunk]] = []
        self._streams = [main := _Stream()]
        main.batches = self._read_files(main)

    @property
    def ended(self) -> bool:
        return not self._streams

    @property
    def clock(self) -> float | None:
        earliest = min((stream.clock for stream in self._streams), default=-inf)
        if self._sought != self._window:  # it is read whole, and any line may be of the window
            earliest = min(earliest, self._window.start, self._window.end - WIDE_MARGIN_S)
        return None if earliest == -inf else earliest

    @property
    def progress(self) -> tuple[int, int]:
        total = sum(self._sizes.values())
        return total if self.ended else min(self._done_bytes, total), total

    @property
    def raw_logs(self) -> list[RawLog]:
        if self._source.kind not in ROTATED_KINDS:
            return []
        return [RawFiles(lambda: self._source, self._locate, lambda: self.extent)]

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
            self._window = window
            unpacked = sum(
                file.size * (1 if file.seekable else PACKED_TIMES) for file in self._files
            )
            self._sought = window if unpacked > READ_WHOLE_BYTES else ALL_TIME
            self._sizes = {file: file.size for file in files_around(self._files, self._sought)}

    def read(self) -> list[Observation]:
        if self.ended:
            return []
        stream = min(self._streams, key=lambda each: each.clock)
        batch = next(stream.batches, None)
        if batch is None:
            self._streams.remove(stream)
        batch, self._notes = [*(batch or ()), *self._notes], []
        for index, seen in enumerate(batch):
            if isinstance(seen, Source) and seen.origin == self._origin:
                batch[index] = self._source = seen._replace(path=self._files[-1].context.path)
        for gap in self._gaps:
            batch = list(without_gap(batch, gap))
        return batch

    def close(self) -> None:
        self._streams = []
        for reader in self._readers:
            reader.close()

    def _locate(self) -> list[LogFile]:
        return [moved for file in self._files if (moved := file.relocated())]

    @property
    def extent(self) -> Window | None:
        first, last = self._files[0].first, self._files[-1].last
        return None if first is None or last is None else Window(first, last)

    def _read_files(self, stream: _Stream) -> Batches:
        parser: LogParser | None = None
        earlier = None
        # Their earliest lines may be anywhere, so they cannot wait for their turn in the set.
        odd = list(filter(is_plainly_out_of_order, self._sizes)) if len(self._files) > 1 else []
        for file in odd:
            self._branch_off(file, self._spans_in(file))
        for file in [file for file in self._sizes if file not in odd]:
            if parser and earlier:
                yield parser.drain()
                self._check_gap(earlier, file, parser.clock)
            spans = self._spans_in(file)
            if not spans:
                continue
            self._branch_off(file, spans[:-1])
            if self._source.kind == "access":
                # Reporting its start time lets a later log wait for its turn without holding
                # buffers.
                stream.clock = SafeClock(spans[-1]).at(spans[-1].start, file.first)
                yield [] if parser else [self._source]
            previous = parser
            parser = file.parser_after(parser if len(spans) == 1 else None, self._origin)
            if previous and parser is not previous:
                yield previous.finish()
            if not previous:
                recall_connections(parser, self._files, Start(file, spans[-1].start))
            yield from self._read_span(spans[-1], parser, stream)
            earlier = file
        if parser:
            yield parser.finish()

    def _spans_in(self, named: LogFile) -> list[Span]:
        file = named.relocated()
        if file is None:
            self._warn(f"{named.path}: it was removed while waiting to be read")
            return []
        # Without a window, lines out of order are at least counted, as late.
        if not file.seekable and (self._window != ALL_TIME or file.size < QUICKLY_UNPACKED_BYTES):
            return [Span(file, probes=probes_of(file))]
        spans = spans_in(file, self._sought)
        self._sizes[named] = sum(span.size for span in spans)
        return spans

    def _branch_off(self, file: LogFile, spans: Sequence[Span]) -> None:
        def read_part(span: Span, stream: _Stream) -> Batches:
            parser = span.file.parser(self._origin)
            yield from self._read_span(span, parser, stream)
            yield parser.finish()

        for span in spans:
            self._streams.append(stream := _Stream(SafeClock(span).at(span.start, None)))
            stream.batches = read_part(span, stream)
        if spans:
            self._warn(
                f"{file.path}: its stamps step back, as when logs are joined or a clock "
                "is set; each line is counted at the time that it gives"
            )

    def _read_span(self, span: Span, parser: LogParser, stream: _Stream) -> Batches:
        lines = DetectingParser(span.file.context._replace(origin=self._origin), parser)
        clock, width = SafeClock(span), len(span.file.encoding.newline)
        reach = self._window.widened(WIDE_MARGIN_S, WIDE_MARGIN_S)
        for chunk in self._chunks(span):
            lines.add(chunk)
            left_bytes = chunk.stored_bytes
            while True:
                batch = lines.step()
                # Progress counts what has been parsed, since reading runs well ahead of that.
                waiting = chunk.stored_bytes * sum(map(len, lines.pending)) // (chunk.size or 1)
                self._done_bytes, left_bytes = self._done_bytes + left_bytes - waiting, waiting
                stream.clock = clock.at(span.start + width * lines.fed_bytes, parser.clock)
                yield batch if reach == ALL_TIME else list(within(batch, reach))
                if not lines.pending:
                    break

    def _chunks(self, span: Span) -> Iterator[Chunk]:
        file = span.file.relocated() or span.file  # it may have waited long for its turn
        if file.seekable != span.file.seekable and not span.start:
            span = Span(file)
        sizes: list[int] = []

        def counted(chunk: Chunk) -> Chunk:
            stored_bytes, sizes[:] = sum(sizes), []
            return chunk._replace(stored_bytes=stored_bytes)

        chunks = map(counted, file.chunks(span.start, span.end, on_read=sizes.append))
        if span.size <= (BLOCK_BYTES if file.seekable else SAMPLE_BYTES):
            yield from chunks
            return
        self._readers.append(reader := ReadAhead(chunks, depth=2 if file.seekable else 4))
        yield from iter(lambda: reader.take(None), None)
        self._readers.remove(reader)

    def _check_gap(self, earlier: LogFile, later: LogFile, reached: float | None) -> None:
        if later.kind != "events" and (gap := gap_between(earlier, later, reached)):
            self._gaps = [*self._gaps[-7:], gap]
            self._warn(
                f"a file seems to be missing between {earlier.path.name} and {later.path.name}; "
                "that time is shown as unknown",
                gap.start,
            )

    def _warn(self, text: str, time: float | None = None) -> None:
        self._notes.append(Note(self._origin, "warning", text, time))
