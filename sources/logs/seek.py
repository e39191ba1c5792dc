"""Where to begin and end in a log, found without reading it through."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

from lagscope.model.inputs import ALL_TIME, Window
from lagscope.parsers.protocol import MAX_LINE_BYTES
from lagscope.sources.logs.file import PROBE_BYTES, PROBE_LINES, SAMPLE_BYTES, LogFile, median_of

# Lines are not quite in order. The margin is wide where that is cheap, and never narrow.
NARROW_MARGIN_S = 30
WIDE_MARGIN_S = 900
CHEAP_BYTES = 8 << 20
_ORDER_PROBES = 24


class Span(NamedTuple):
    file: LogFile
    start: int = 0
    end: int | None = None

    @property
    def size(self) -> int:
        return (self.file.size if self.end is None else self.end) - self.start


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
        Start(file) if file.kind == "gc" else Start(file, offset, mid_line=True)
        for file, offset, _ in spans_of(files, Window(since))
    ]


def spans_of(files: Sequence[LogFile], window: Window) -> list[Span]:
    """The parts of an ordered set that hold the window, and at least one line on either side."""
    if window == ALL_TIME:
        return list(map(Span, files))
    return [_span_of(file, window) for file in _files_around(files, window)]


def _files_around(files: Sequence[LogFile], window: Window) -> Sequence[LogFile]:
    narrow = window.widened(NARROW_MARGIN_S, NARROW_MARGIN_S)
    firsts = [(index, file.first) for index, file in enumerate(files) if file.first is not None]
    low = max((index for index, first in firsts if first < narrow.start), default=0)
    high = min((index for index, first in firsts if first > narrow.end), default=len(files))
    return files[low : high + 1]


def _span_of(file: LogFile, window: Window) -> Span:
    if not file.seekable or file.size <= SAMPLE_BYTES or not _is_in_order(file):
        return Span(file)
    start, end = 0, file.size
    if window.start > -inf:
        narrow, _ = bracket(file, window.start - NARROW_MARGIN_S)
        wide, _ = bracket(file, window.start - WIDE_MARGIN_S)
        start = max(min(wide, narrow), narrow - CHEAP_BYTES)
    if window.end < inf:
        _, narrow = bracket(file, window.end + NARROW_MARGIN_S)
        _, wide = bracket(file, window.end + WIDE_MARGIN_S)
        end = min(max(wide, narrow), narrow + CHEAP_BYTES)
    return Span(file, start, end if end < file.size else None)


def _is_in_order(file: LogFile) -> bool:
    """Files joined in the wrong order, or across a restart of the clock, are read whole."""
    offsets = range(file.start, file.size, (file.size - file.start) // _ORDER_PROBES + 1)
    probed = [*(_time_at(file, offset) for offset in offsets), file.last]
    times = [time for time in probed if time is not None]
    return all(later > earlier - NARROW_MARGIN_S for earlier, later in pairwise(times))


def bracket(file: LogFile, time: float) -> tuple[int, int]:
    """An offset where lines from before this time begin, and one where later lines end."""
    low, high = file.start, file.size
    while high - low > PROBE_BYTES:
        middle = (low + high) // 2
        found = _time_at(file, middle)
        if found is None and file.size - middle > SAMPLE_BYTES:
            break
        if found is not None and found < time:
            low = middle
        else:
            high = middle
    return low if low > file.start else 0, high + SAMPLE_BYTES


def _time_at(file: LogFile, offset: int) -> float | None:
    """The median of a few lines, so that no stray stamp misleads."""
    assert file.probe
    for size in (PROBE_BYTES, SAMPLE_BYTES):
        times = file.probe.times(file.lines_at(offset, size), PROBE_LINES)
        if len(times) > 2:
            break
    return median_of(times) if times else None
