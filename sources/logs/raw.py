"""A window's lines, read again from wherever they are now."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from io import BytesIO
from math import inf
from time import time as wall_time
from typing import BinaryIO

from lagscope.model.blocks import Block
from lagscope.model.inputs import ALL_TIME, GroupKey, ReadOptions, Window
from lagscope.model.observations import Observation, Operation, Source, Tally
from lagscope.model.where import Where
from lagscope.parsers.detect import LogParser
from lagscope.parsers.encodings import Lines, split_after
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.coverage import within
from lagscope.sources.logs.file import PROBE_LINES, SAMPLE_BYTES, LogFile
from lagscope.sources.logs.order import DISORDER_S, Span
from lagscope.sources.logs.seek import (
    NARROW_MARGIN_S,
    WIDE_MARGIN_S,
    Start,
    recall_connections,
    spans_of,
)
from lagscope.sources.logs.sets import gaps_in
from lagscope.sources.protocol import RawLog

# A run of lines whose first and last are this far from the window's edge is taken or left whole.
_DISORDER_S = 2
_MAX_LINE_BY_LINE_BYTES = 4 << 20
_PAIRING_S = 5


class RawFiles:
    """The RawLog of a set of files, which `locate` finds anew each time, oldest first."""

    def __init__(
        self,
        source: Callable[[], Source],
        locate: Callable[[], Sequence[LogFile]],
        seen: Callable[[], Window | None] = lambda: None,
    ) -> None:
        """`seen` is the span that the log is known to have had lines for."""
        self._source = source
        self._locate = locate
        self._seen = seen

    @classmethod
    def of(cls, files: Sequence[LogFile]) -> "RawFiles":
        return cls(lambda: files[0].parser().source, lambda: files)

    @property
    def source(self) -> Source:
        return self._source()

    @property
    def options(self) -> ReadOptions:
        return next((file.context.options for file in self._locate()), ReadOptions())

    def gone(self, window: Window) -> list[Window]:
        files, seen = self._locate(), self._seen()
        if not files:
            return [window] if seen else []
        gaps = gaps_in(files)
        if seen and (first := files[0].first) is not None and first > seen.start + _DISORDER_S:
            gaps.append(Window(seen.start, first))
        if seen and (last := files[-1].find_last()) is not None and last < seen.end - _DISORDER_S:
            gaps.append(Window(last, seen.end))
        return [
            Window(max(gap.start, window.start), min(gap.end, window.end))
            for gap in sorted(gaps)
            if gap.start < window.end and gap.end > window.start
        ]

    def missing(self, window: Window) -> str | None:
        name, gone = self.source.origin.source, self.gone(window)
        if gone and not self._locate():
            return f"The lines of {name} are gone, or were not kept."
        periods = " and ".join(_period_text(*each) for each in gone)
        return f"The lines of {name} {periods} are gone." if gone else None

    def lines(self, window: Window) -> Iterator[bytes]:
        files = self._locate()
        requests = self._requests_before(files, window)
        earliest = min([window.start, *requests.values()])
        wanted = tuple(requests)
        for span in spans_of(files, Window(earliest, window.end)):
            yield from filter(None, _cut(span, window, earliest, wanted))

    def observations(
        self, window: Window, where: Where | None = None, group_by: GroupKey | None = None
    ) -> Iterator[Observation]:
        return self._observations(self._locate(), window, where, group_by)

    def operations(self, window: Window) -> Iterator[Operation]:
        # The lead-in is there to pair requests and to learn clients.
        wide = window.widened(WIDE_MARGIN_S, 0)
        parser = None
        for span in spans_of(self._locate(), window):
            parser = span.file.parser_after(parser, self.source.origin)
            for lines in _lead_in_and_window(span, wide, window):
                for operation in parser.operations(parser.unwrapped_in_turn(lines)):
                    if window.start <= operation.end < window.end:
                        yield operation

    def _observations(
        self,
        files: Sequence[LogFile],
        window: Window,
        where: Where | None = None,
        group_by: GroupKey | None = None,
    ) -> Iterator[Observation]:
        parser = None
        is_gc = self.source.kind == "gc"  # its records depend on those before them
        for span in spans_of(files, window):
            previous = parser
            parser = span.file.parser_after(parser, self.source.origin, where, group_by)
            if previous and previous is not parser:
                yield from previous.finish()
            reach = ALL_TIME if is_gc else window.widened(WIDE_MARGIN_S, NARROW_MARGIN_S)
            if parser.look_back_bytes:
                reach = Window(end=reach.end)
                if not previous:
                    recall_connections(parser, files, Start(span.file, span.start))
            for lines, _ in _runs_of_lines(span, reach):
                parser.feed(lines)
                yield from within(parser.drain(everything=False), window)
        if parser:
            yield from within(parser.finish(), window)

    def _requests_before(self, files: Sequence[LogFile], window: Window) -> dict[bytes, float]:
        """The request lines of slow operations that began before the window, and about when."""
        if self.source.kind != "access" or window.start == -inf:
            return {}
        opening = Window(window.start, min(window.end, window.start + WIDE_MARGIN_S))
        return {
            operation.request_line.rstrip("\r\n").encode(errors="replace"): began
            for seen in self._observations(files, opening)
            if isinstance(seen, Tally | Block)
            for tally in (seen.tallies() if isinstance(seen, Block) else [seen])
            if window.holds(tally.epoch)
            for operation in tally.slowest
            if operation.request_line
            and (began := operation.end - (operation.etime_ns or 0) / 1e9 - 1) < window.start
        }


def _runs_of_lines(span: Span, reach: Window) -> Iterator[tuple[Lines, Window | None]]:
    """Short runs of lines that may touch `reach`, each with its times if those were needed."""
    probe = span.file.probe
    assert probe
    for chunk in span.file.chunks(span.start, span.end):
        for rest in chunk.pieces:
            while rest:
                lines, rest = split_after(rest, 4 * SAMPLE_BYTES)
                times = None if reach == ALL_TIME else _times_of(probe, lines)
                if not times or reach.widened(_DISORDER_S, _DISORDER_S).touches(*times):
                    yield lines, times


def _times_of(probe: LogParser, lines: Lines) -> Window | None:
    """The span of the first and last few lines, unless time steps back between them."""
    opening, rest = split_after(lines, 4096)
    closing = split_after(rest, len(rest) - 4096)[1] if len(rest) > 4096 else rest
    first = probe.times(opening, PROBE_LINES)
    last = probe.times(closing or rest or opening, PROBE_LINES, last=True)
    if not first or not last or max(last) < min(first) - DISORDER_S:
        return None
    return Window(min(first + last), max(first + last))


def _lead_in_and_window(span: Span, wide: Window, window: Window) -> Iterator[Lines]:
    """Pairing is slow, so of a busy log only the last seconds before the window are taken."""
    lead_in: list[Lines] = []
    for lines, times in _runs_of_lines(span, wide):
        if times and times.end < window.start - _PAIRING_S:
            lead_in.append(lines)
            while sum(map(len, lead_in)) > _MAX_LINE_BY_LINE_BYTES:
                del lead_in[0]
        else:
            yield from lead_in
            lead_in.clear()
            yield lines
    yield from lead_in


def _cut(span: Span, window: Window, earliest: float, wanted: tuple[bytes, ...]) -> Iterator[bytes]:
    """Cut the lines to the window. A line without a time follows the line before it."""
    probe = span.file.probe
    assert probe
    is_gc = span.file.kind == "gc"
    inner = window.widened(-_DISORDER_S, -_DISORDER_S)
    # A GC log that cannot be placed is given whole, or not at all.
    inside = span.file.first is None or window.holds(span.file.first)
    for wrapped, times in _runs_of_lines(span, ALL_TIME if is_gc else Window(earliest, window.end)):
        lines = probe.unwrapped(wrapped)
        if window == ALL_TIME or (times and inner.holds(times.start) and times.end < inner.end):
            inside = True
            yield lines
            continue
        kept = []
        for line in BytesIO(lines):
            if span.file.first is not None and (time := probe.time_of(line)) is not None:
                inside = window.start <= time < window.end
            if inside or (wanted and line.startswith(wanted)):
                kept.append(line)
        yield b"".join(kept)


def _period_text(start: float, end: float) -> str:
    since, until = (datetime.fromtimestamp(each, UTC) for each in (start, end))
    return f"from {since:%Y-%m-%d %H:%M:%S} UTC to {until:%Y-%m-%d %H:%M:%S} UTC"


def raw_log_from(source: Source, opener: Callable[[], BinaryIO], options: ReadOptions) -> RawLog:
    """The RawLog of lines that were saved from this source, as a dump holds them."""
    files: list[LogFile] = []

    def locate() -> list[LogFile]:
        if not files:
            file = LogFile(opener, LogContext(source.origin, options, source.path, wall_time()))
            if file.recognise() and file.source.anchor_is_guess:
                file.forget_times()
            files.extend([file] if file.probe else [])
        return files

    return RawFiles(lambda: source, locate, lambda: None if locate() else ALL_TIME)
