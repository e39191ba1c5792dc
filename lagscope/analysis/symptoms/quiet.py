"""A quick first look at a quiet log, whose blocks hold only a request or two each.

Examining a block costs the same however little is in it. So one pass over the requests picks the
blocks in which any search could find something, and the others are only learnt from.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Container, Iterator
from functools import cache
from itertools import compress, count
from operator import add
from typing import NamedTuple

from lagscope.analysis.baselines import BLOCK_S, Baseline
from lagscope.analysis.periods import edge_ms
from lagscope.analysis.symptoms.shifts import score_of
from lagscope.analysis.symptoms.symptom import Evidence, block_of
from lagscope.model.etimes import NS_PER_MS
from lagscope.model.observations import Block

QUIET_RATE = 0.2  # requests a second
# Both are under what it takes for a search to find something.
_SHIFT_SCORE = 13
_CROWD = 4
_FAILED_NS = 2**64  # over every bar


class _Bars(NamedTuple):
    """Of one shape, in nanoseconds."""

    least_ns: float = 0  # the lowest of the four
    slow_ns: float = 0
    rare_ns: float = 0  # counts only beside another request of the same second
    crowd_ns: float = 0
    shift_ns: float = 0
    over: float = 0  # what a request over the shift level adds to the score, and one under it
    under: float = 0


class Glance(NamedTuple):
    notable: set[int]  # blocks
    sure_until: int  # after this, a shift may be beginning


def glance(
    evidence: Evidence, start: int, end: int, given_ms: float | None, watched: Container[str]
) -> Glance:
    """Every block of a `watched` shape is notable."""

    @cache
    def bars_of(shape: str) -> _Bars:
        bars = _bars(evidence.baselines.known(shape), given_ms)
        return bars._replace(least_ns=0, slow_ns=0) if shape in watched else bars

    notable: set[int] = set()
    rising: list[int] = []
    for block in evidence.timeline.blocks_between(start, end):
        for since, until in _notable_spans(block, start, end, bars_of, rising):
            notable.update(range(block_of(since), until + 1, BLOCK_S))
    return Glance(notable, block_of(min([end, *(at for at in rising if 2 * at > start + end)])))


def _bars(baseline: Baseline | None, given_ms: float | None) -> _Bars:
    if not (baseline and baseline.crowd and baseline.rare and baseline.shift):
        return _Bars()  # the shape is hardly known, so all its requests are notable
    levels = baseline.rare, baseline.crowd, baseline.shift
    levels_ms = given_ms or baseline.slow_ms, *(edge_ms(each.lane) for each in levels)
    levels_ns = [NS_PER_MS * ms for ms in levels_ms]
    scores = score_of(baseline.shift, 1, 1), score_of(baseline.shift, 1, 0)
    return _Bars._make((min(levels_ns), *levels_ns, *scores))


def _notable_spans(
    block: Block, start: int, end: int, bars_of: Callable[[str], _Bars], rising: list[int]
) -> Iterator[tuple[int, int]]:
    """A cell's peak stands for all its requests. Adds to `rising` when unfinished runs began."""
    seconds, cells, places = block.seconds, block.cells, block.places(start, end)
    part = slice(seconds.cells_from[places.start], seconds.cells_from[places.stop])
    shapes, peaks_ns = cells.shape[part], cells.peak_ns[part].tolist()
    if block.queue_outside:
        peaks_ns = list(map(add, peaks_ns, cells.queue_ns[part]))
    for at in compress(count(), cells.server_errors[part]):
        peaks_ns[at] = _FAILED_NS
    bars = {shape: bars_of(block.names[shape]) for shape in set(shapes)}
    least_ns = {shape: each.least_ns for shape, each in bars.items()}
    runs: dict[int, tuple[float, int]] = {}  # by shape: a score above zero, and its first cell
    crowd: deque[int] = deque(maxlen=_CROWD)

    def second_of(cell: int) -> int:
        return bisect_right(seconds.cells_from, cell) - 1

    def time_of(cell: int) -> int:
        return seconds.epoch[second_of(cell)]

    for cell, shape, peak_ns in zip(count(part.start), shapes, peaks_ns):
        if peak_ns < least_ns[shape] and shape not in runs:
            continue
        _, slow_ns, rare_ns, crowd_ns, shift_ns, over, under = bars[shape]
        if peak_ns >= slow_ns or (peak_ns >= rare_ns and seconds.ops[second_of(cell)] > 1):
            yield time_of(cell), time_of(cell)
        if peak_ns >= crowd_ns:
            crowd.extend([time_of(cell)] * min(cells.ops[cell], _CROWD))
            if len(crowd) == _CROWD and crowd[-1] - crowd[0] < 2 * BLOCK_S:
                yield crowd[0], crowd[-1]
        score, first = runs.pop(shape, (0, cell))
        score += over * cells.ops[cell] if peak_ns >= shift_ns else under
        if score >= _SHIFT_SCORE:
            yield time_of(first), time_of(cell)
        if score > 0:
            runs[shape] = score, cell if score >= _SHIFT_SCORE else first
    rising += (time_of(first) for _, first in runs.values())
