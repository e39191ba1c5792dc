"""Where to begin and end in a log, found without reading it through."""

from collections.abc import Sequence
from itertools import chain, takewhile
from math import inf
from typing import NamedTuple

from lagscope.model.inputs import ALL_TIME, Window
from lagscope.parsers.detect import LogParser
from lagscope.parsers.protocol import MAX_LINE_BYTES
from lagscope.sources.logs.file import PROBE_BYTES, SAMPLE_BYTES, LogFile
from lagscope.sources.logs.order import (
    DISORDER_S,
    Probe,
    Span,
    is_plainly_out_of_order,
    parts_of,
    time_at,
)

# Lines are not quite in order, so seek with a margin. It is wider where that costs little.
NARROW_MARGIN_S = DISORDER_S
WIDE_MARGIN_S = 900
CHEAP_BYTES = 8 << 20
PACKED_TIMES = 10  # a compressed log unpacks to about this many times its size


class Start(NamedTuple):
    """Where to begin in a file that is already there."""

    file: LogFile
    offset: int = 0
    mid_line: bool = False


def at_the_end(live: LogFile) -> Start:
    """After the last whole line."""
    begin = max(live.start, live.size - MAX_LINE_BYTES)
    begin -= begin % len(live.encoding.newline)
    whole = live.encoding.whole_lines(b"".join(live.blocks(begin, live.size)))
    return Start(live, begin + whole, mid_line=not whole and begin > live.start)


def back_in_time(files: Sequence[LogFile], since: float) -> list[Start]:
    """A GC log's records depend on those before them, so its files are read whole."""
    return [
        Start(file, spans_in(file, Window(since))[0].start, mid_line=file.kind != "gc")
        for file in files_around(files, Window(since))
    ]


def recall_connections(parser: LogParser, files: Sequence[LogFile], start: Start) -> None:
    """Show the parser what it needs of the lines before `start`, which is in one of `files`."""
    earlier = [Span(file) for file in takewhile(lambda file: file is not start.file, files)]
    left, wanted = parser.look_back_bytes, []
    for span in reversed([*earlier, Span(start.file, 0, start.offset)]):
        if left > 0 and span.size > 0 and (file := span.file.relocated()):
            begin = int(max(span.size - left, 0)) if file.seekable else 0
            wanted.append(file.chunks(begin, span.end))
            left -= span.size * (1 if file.seekable else PACKED_TIMES)
    for chunk in chain.from_iterable(reversed(wanted)):
        for lines in chunk.pieces:
            parser.remember(lines)


def spans_of(files: Sequence[LogFile], window: Window) -> list[Span]:
    """The parts of an ordered set that hold the window, and at least one line on either side."""
    if window == ALL_TIME:
        return list(map(Span, files))
    return [span for file in files_around(files, window) for span in spans_in(file, window)]


def files_around(files: Sequence[LogFile], window: Window) -> Sequence[LogFile]:
    """Those that may hold the window. A file that is out of order may hold any."""
    if len(files) == 1 or window == ALL_TIME:
        return files
    narrow = window.widened(NARROW_MARGIN_S, NARROW_MARGIN_S)
    odd = set(filter(is_plainly_out_of_order, files))
    firsts = [(at, file.first) for at, file in enumerate(files) if file.first and file not in odd]
    low = max((index for index, first in firsts if first < narrow.start), default=0)
    high = min((index for index, first in firsts if first > narrow.end), default=len(files))
    return [file for at, file in enumerate(files) if low <= at <= high or file in odd]


def spans_in(file: LogFile, window: Window) -> list[Span]:
    """One for each part of the file that is in order. What cannot be searched is given whole."""
    if not file.seekable or file.kind not in ("access", "events"):
        return [Span(file)]
    return [_narrowed(part, window) for part in parts_of(file)]


def _narrowed(part: Span, window: Window) -> Span:
    if part.size <= SAMPLE_BYTES or not part.is_in_order:
        return part
    start, end = part.start, part.start + part.size
    if window.start > -inf:
        narrow, _ = bracket(part, window.start - NARROW_MARGIN_S)
        wide, _ = bracket(part, window.start - WIDE_MARGIN_S)
        start = max(min(wide, narrow), narrow - CHEAP_BYTES)
    if window.end < inf:
        _, narrow = bracket(part, window.end + NARROW_MARGIN_S)
        _, wide = bracket(part, window.end + WIDE_MARGIN_S)
        end = min(max(wide, narrow), narrow + CHEAP_BYTES)
    return part._replace(start=start, end=end if end < part.file.size else None)


def bracket(part: Span, time: float) -> tuple[int, int]:
    """An offset where lines from before this time begin, and one where later lines end."""
    end = part.start + part.size
    low = max((each for each in part.probes if each.time < time), default=Probe(part.start, -inf))
    later = (each for each in part.probes if each.time >= time and each.offset >= low.offset)
    high = min(later, default=Probe(end, inf))
    while high.offset - low.offset > PROBE_BYTES:
        middle = (low.offset + high.offset) // 2
        found = time_at(part.file, middle)
        if found is None or not low.time - DISORDER_S <= found <= high.time + DISORDER_S:
            break  # the lines there do not say which way to go
        if found < time:
            low = Probe(middle, found)
        else:
            high = Probe(middle, found)
    start = low.offset if low not in part.probes[:1] else part.start
    return start, min(high.offset + SAMPLE_BYTES, end)
