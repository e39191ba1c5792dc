"""Whether a file's lines are in order of time, told from the stamps at a few places in it.

Logs get joined, and clocks get set. So nothing may assume that the lines ahead are later ones.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, pairwise
from math import inf
from typing import TYPE_CHECKING, NamedTuple, cast

from lagscope.parsers.encodings import split_after
from lagscope.parsers.protocol import MAX_LINE_BYTES
from lagscope.sources.logs.file import PROBE_BYTES, PROBE_LINES, SAMPLE_BYTES, LogFile, median_of
from lagscope.sources.remote.paths import remote_path

if TYPE_CHECKING:
    from lagscope.sources.remote.files import RemoteFile

DISORDER_S = 30  # lines are never quite in order; a longer step back begins a new part
QUICKLY_UNPACKED_BYTES = 256 << 10
_PROBES = 128
_ROUGH_PROBES = 12
_MIN_SPACING_BYTES = 16 << 10
_MAX_PARTS = 16
_LEAP_S = 600


class Probe(NamedTuple):
    offset: int
    time: float


class Span(NamedTuple):
    """The whole lines between two offsets, with what is known of their times."""

    file: LogFile
    start: int = 0
    end: int | None = None
    probes: tuple[Probe, ...] = ()

    @property
    def size(self) -> int:
        return (self.file.size if self.end is None else self.end) - self.start

    @property
    def is_in_order(self) -> bool:
        return not any(map(_steps_back, self.probes, self.probes[1:]))


def parts_of(file: LogFile) -> list[Span]:
    """A plain file, cut wherever its time steps back. With too many such places it stays whole."""
    probes = probes_of(file)
    pairs = list(pairwise(probes))
    cuts = [pair for pair in pairs if _steps_back(*pair)]
    if cuts:  # a clock that was set back may have been set forward first
        leap_s = max(_LEAP_S, 20 * median_of(abs(two.time - one.time) for one, two in pairs))
        cuts = sorted(cuts + [(one, two) for one, two in pairs if two.time - one.time > leap_s])
    if not file.seekable or not 0 < len(cuts) < _MAX_PARTS:
        return [Span(file, probes=probes)]
    # A span skips its first, partial line, so each one starts on the line end before its first
    # line.
    ends = [_end_of_part(file, *pair) for pair in cuts]
    starts = [0, *(end - len(file.encoding.newline) for end in ends)]
    firsts = [0, *(probes.index(after) for _, after in cuts), len(probes)]
    return [
        Span(file, start, end, probes[first:beyond])
        for start, end, (first, beyond) in zip(starts, [*ends, None], pairwise(firsts), strict=True)
    ]


def is_plainly_out_of_order(file: LogFile) -> bool:
    """A check that is cheap enough for every file of a set. Large archives are not unpacked."""
    if file.kind not in ("access", "events"):
        return False
    if file.seekable:
        return not Span(file, probes=tuple(_probed_in_place(file, _ROUGH_PROBES))).is_in_order
    return file.size < QUICKLY_UNPACKED_BYTES and not Span(file, probes=probes_of(file)).is_in_order


def probes_of(file: LogFile) -> tuple[Probe, ...]:
    """A compressed file is unpacked for them, and their offsets count unpacked bytes."""
    if file.kind not in ("access", "events"):
        return ()
    if file.size not in file.probed:
        found = _probed_in_place(file, _PROBES) if file.seekable else _probed_in_passing(file)
        file.probed = {file.size: tuple(found)}
    return tuple(map(Probe._make, file.probed[file.size]))


def time_at(file: LogFile, offset: int, count: int = PROBE_LINES) -> float | None:
    """The median of a few lines, so that no stray stamp misleads."""
    assert file.probe
    for size in (PROBE_BYTES // 2, SAMPLE_BYTES):
        times = file.probe.times(file.lines_at(offset, size), count)
        if len(times) >= min(count, 3) or offset + size >= file.size:
            break
    return median_of(times) if times else None


class SafeClock:
    """Holds a parser's clock back to the earliest time that is still to come in a span."""

    def __init__(self, span: Span) -> None:
        self._probes = span.probes
        times = [each.time for each in span.probes]
        for index, probe in enumerate(span.probes):
            if _steps_back(span.probes[index - 1], probe) if index else span.start > 0:
                # A part began somewhere before this probe: allow for twice the step to the next.
                step_s = abs(times[index + 1] - probe.time) if times[index + 1 :] else _LEAP_S
                times[index] -= 2 * step_s
        self._earliest = [*accumulate(reversed(times), min)][::-1]
        self._next = 0

    def at(self, offset: int, clock: float | None) -> float:
        probes = self._probes
        while self._next < len(probes) - 1 and probes[self._next].offset < offset:
            self._next += 1
        if not probes:
            return -inf if clock is None else clock
        if clock is None or clock > probes[self._next].time + DISORDER_S:
            return self._earliest[max(self._next - 1, 0)]  # stamps from the future have misled it
        return min(clock, self._earliest[self._next])


def _steps_back(one: Probe, two: Probe) -> bool:
    return two.time < one.time - DISORDER_S


def _probed_in_place(file: LogFile, count: int) -> Iterator[Probe]:
    spacing = max((file.size - file.start) // count, _MIN_SPACING_BYTES)
    spacing -= spacing % (1 << spacing.bit_length() - 4)  # so the places stay while a log grows
    last = max(file.size - PROBE_BYTES // 4, file.start)
    offsets = [*range(file.start, last, spacing), last]
    if remote_path(file.path):
        with suppress(OSError), file.opener() as opened:
            cast("RemoteFile", opened).read_ahead(offsets, PROBE_BYTES // 2)
    for offset in offsets:
        if (time := time_at(file, offset)) is not None:
            yield Probe(offset, time)


def _probed_in_passing(file: LogFile) -> Iterator[Probe]:
    assert file.probe
    offset, block_bytes = 0, max(10 * file.size // _PROBES, _MIN_SPACING_BYTES)
    for chunk in file.chunks(block_bytes=block_bytes):
        lines = split_after(max(chunk.pieces, key=len, default=b""), PROBE_BYTES // 2)[0]
        if times := file.probe.times(lines, PROBE_LINES):
            yield Probe(offset, median_of(times))
        offset += chunk.size * len(file.encoding.newline)


def _end_of_part(file: LogFile, before: Probe, after: Probe) -> int:
    """The offset just past the last line that belongs with `before`."""
    newline = file.encoding.newline
    width = len(newline)
    # A probe is the median of several lines, so its first lines may still be of the earlier part.
    low, high = before.offset // width, min(after.offset + PROBE_BYTES // 2, file.size) // width
    while high - low > 1:
        middle = (low + high) // 2
        time = time_at(file, middle * width, count=1)
        if time is not None and abs(time - before.time) < abs(time - after.time):
            low = middle
        else:
            high = middle
    rest = b"".join(file.blocks(high * width, high * width + MAX_LINE_BYTES))
    ends = (at for at in range(0, len(rest), width) if rest.startswith(newline, at))
    return high * width + next(ends, 0) + width
