"""Lasting slowdowns: most requests of a shape stay clearly slower than they were.

Each request over the shape's shift level adds to a score, and each one under it takes away. The
score never goes below zero, and a shift is dated from where it last left zero. Whole blocks are
scored first, and their seconds only once that score is high.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import log
from typing import NamedTuple

from lagscope.analysis.baselines import BLOCK_S, Baseline, Level, disturbed_seconds
from lagscope.analysis.periods import Period, Ranks, count_from
from lagscope.analysis.symptoms.slow import Block
from lagscope.analysis.symptoms.symptom import Evidence, Shift, Slow, Symptom, response_ms

# Anything shorter is an episode of slow requests.
LASTS_S = 24
_SHIFTED_SHARE = 0.7
_SUSPECT_SCORE = 9
_SURE_SCORE = 20
# The backlog of a short stall is answered at once, and must not outweigh the seconds after it.
_MOST_PER_SECOND = 4
_LEAST_TIMES = 1.7
_EXAMPLES = 5
# A shape that is only a little slower is left to its baseline, which follows it in time.
_GIVE_UP_BLOCKS = 8
_GIVE_UP_OPS = 300
_BACK_TO_USUAL_OPS = 15


class _Suspect(NamedTuple):
    """A shape whose score is above zero."""

    baseline: Baseline  # as it was then
    blocks: tuple[Period, ...]
    score: float


class Shifts:
    def __init__(self) -> None:
        self.likely: dict[str, float] = {}  # shapes that may yet turn out shifted, and since when
        self.ended: dict[Shift, float] = {}  # and when, for the caller to take
        self._in_force: dict[str, Shift] = {}
        self._suspects: dict[str, _Suspect] = {}  # as of the last whole block
        self._scored_until = 0
        self._shifted_at: dict[str, float] = {}  # when the shift in force was noticed
        self._since_shift: dict[str, int] = {}  # histogram of requests that look as they used to

    def rename(self, names: Mapping[str, str]) -> None:
        tables = self.likely, self._suspects, self._in_force, self._shifted_at, self._since_shift
        for table in tables:
            for old in names:
                table.pop(old, None)

    def watched(self) -> set[str]:
        """The shapes that have shifted, or are well on the way."""
        rising = (shape for shape, each in self._suspects.items() if each.score >= _SUSPECT_SCORE)
        return {*self._shifted_at, *rising}

    def skip(self, watched: set[str]) -> None:
        """Blocks without the `watched` shapes go unexamined. Others' low scores would end there."""
        watched = watched | self.watched()
        self._suspects = {shape: each for shape, each in self._suspects.items() if shape in watched}

    def examine(self, evidence: Evidence, block: Block) -> list[Symptom]:
        """Each shift is returned once, and has then become its shape's baseline."""
        if block.start < self._scored_until:
            return []
        is_whole = block.until >= block.start + BLOCK_S
        if is_whole:
            self._scored_until = block.start + BLOCK_S
        found: list[Symptom] = []
        self.likely = {}
        for period, baseline in block.shapes:
            shape = period.shape
            if shape in self._shifted_at and self._is_settling(evidence, period, is_whole):
                continue
            suspect = self._suspects.get(shape)
            baseline = suspect.baseline if suspect else baseline
            if baseline.shift is None:
                continue
            over = count_from(period.histogram, baseline.shift.lane)
            if suspect is None and over < 0.4 * period.ops:
                continue
            score = score_of(baseline.shift, period.ops, over) + (suspect.score if suspect else 0)
            suspect = _Suspect(baseline, (*(suspect.blocks if suspect else ()), period), score)
            is_high = score >= _SUSPECT_SCORE
            if is_high and (symptom := self._look_closer(evidence, suspect, block.until)):
                self._suspects.pop(shape, None)
                if symptom.shift:
                    self._end(shape, symptom.start)
                    self._in_force[shape] = symptom.shift
                    found.append(symptom)
            elif is_whole:
                self._keep(shape, suspect)
        return found

    def _end(self, shape: str, time: float) -> None:
        if shift := self._in_force.pop(shape, None):
            self.ended[shift] = time

    def _keep(self, shape: str, suspect: _Suspect) -> None:
        is_old = len(suspect.blocks) >= _GIVE_UP_BLOCKS
        if suspect.score <= 0 or (is_old and sum(p.ops for p in suspect.blocks) >= _GIVE_UP_OPS):
            self._suspects.pop(shape, None)
        else:
            self._suspects[shape] = suspect._replace(score=min(suspect.score, _SURE_SCORE))

    def _is_settling(self, evidence: Evidence, period: Period, is_whole: bool) -> bool:
        """For a shape that has shifted: whether this block contains the start or the end of the
        shift.
        """
        shape, before = period.shape, evidence.baselines.before_shift(period.shape)
        if period.start < self._shifted_at[shape]:
            return True
        if not is_whole or before is None or before.shift is None or period.server_errors:
            return False
        recent = self._since_shift.pop(shape, 0) + period.histogram
        if count_from(recent, before.shift.lane) > 0.4 * count_from(recent):
            return False
        if count_from(recent) < _BACK_TO_USUAL_OPS:
            self._since_shift[shape] = recent
            return False
        evidence.baselines.undo_shift(shape, period.start + BLOCK_S)
        del self._shifted_at[shape]
        self._end(shape, _last_slow_second(evidence, period, before.shift) + 1)
        return True

    def _look_closer(self, evidence: Evidence, suspect: _Suspect, until: float) -> Symptom | None:
        baseline, shape = suspect.baseline, suspect.blocks[0].shape
        assert baseline.shift
        score = 0.0
        run: list[Period] = []
        for period in self._steps(evidence, suspect, until):
            over = count_from(period.histogram, baseline.shift.lane)
            score += min(score_of(baseline.shift, period.ops, over), _MOST_PER_SECOND)
            if score <= 0:
                score, run = 0, []
                continue
            run.append(period)
            if score >= _SURE_SCORE and _has_lasted(run, baseline):
                self._shifted_at[shape] = period.start + 1
                return _adopted(evidence, run, baseline)
        if score >= _SUSPECT_SCORE:
            self.likely[shape] = run[0].start
        return None

    def _steps(self, evidence: Evidence, suspect: _Suspect, until: float) -> Iterator[Period]:
        """Single seconds as far back as the timeline has them, and whole blocks before that."""
        shape, kept_from = suspect.blocks[0].shape, evidence.timeline.kept_from
        old = [each for each in suspect.blocks if each.start < kept_from]
        yield from old
        since = old[-1].start + BLOCK_S if old else suspect.blocks[0].start - BLOCK_S
        for periods in evidence.seconds(max(since, self._shifted_at.get(shape, 0)), until).values():
            # Requests that fail after a timeout are an outage, not a new speed.
            yield from (p for p in periods if p.shape == shape and 2 * p.server_errors < p.ops)


def _last_slow_second(evidence: Evidence, period: Period, level: Level) -> int:
    """Around the block in which the old speed was back: where a running score is at its highest."""
    last, score, best = period.start - BLOCK_S, 0.0, 0.0
    for epoch, periods in evidence.seconds(last, period.start + BLOCK_S).items():
        for each in (each for each in periods if each.shape == period.shape):
            score += score_of(level, each.ops, count_from(each.histogram, level.lane))
            last, best = (epoch, score) if score > best else (last, best)
    return last


def score_of(level: Level, ops: int, over: int) -> float:
    share = min(level.share, _SHIFTED_SHARE / 2)
    under = ops - over
    return over * log(_SHIFTED_SHARE / share) + under * log((1 - _SHIFTED_SHARE) / (1 - share))


def _has_lasted(run: list[Period], baseline: Baseline) -> bool:
    """Long enough, and slower in each quarter of that time, so that two stalls are no shift."""
    start, length_s = run[0].start, run[-1].start + 1 - run[0].start
    if length_s < LASTS_S or baseline.shift is None:
        return False
    for since, until in pairwise(start + length_s * quarter / 4 for quarter in range(5)):
        part = sum(each.histogram for each in run if since <= each.start < until)
        if 2 * count_from(part, baseline.shift.lane) < max(count_from(part), 1):
            return False
    now_ms = Ranks(sum(each.histogram for each in run)).quantile_ms(0.5)
    return now_ms >= _LEAST_TIMES * (baseline.usual_ms or 0)


def _adopted(evidence: Evidence, run: list[Period], baseline: Baseline) -> Symptom:
    """Make the new speed the shape's baseline.

    A shift in requests that --expect covers is not listed.
    """
    shape, start, last = run[0].shape, run[0].start, run[-1].start
    disturbed = disturbed_seconds({p.start: [p] for p in run}, evidence.baselines.least_ms)
    histogram = sum(each.histogram for each in run if each.start not in disturbed)
    evidence.baselines.shift(shape, start, last + 1, histogram)
    ranks = Ranks(histogram)
    shift = Shift(shape, baseline.usual_ms or 0, ranks.quantile_ms(0.5), ranks.count)
    described = [
        (operation, each.start)
        for each in run
        if each.start not in disturbed
        for operation in evidence.examples(each.start, shape)
    ]
    examples = [pair for pair in described if not evidence.is_expected(pair[0])]
    if 2 * len(examples) < len(described):
        return Symptom(start, last + 1, last)
    examples.sort(key=lambda pair: -response_ms(pair[0]))
    placed = tuple(evidence.placed(*pair) for pair in examples[:_EXAMPLES])
    kind = placed[0].operation.kind if placed else shape.partition(" ")[0]
    return Symptom(
        start,
        last + 1,
        last,
        placed,
        Counter({Slow(last, kind, shape): shift.ops}),
        ((shape, baseline),),
        shift=shift,
        blur_s=5 * (last - start) / len(run),
    )
