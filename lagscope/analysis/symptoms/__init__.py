"""Goes through a timeline block by block, finds its symptoms, and learns from the calm time."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import ceil, floor, inf
from typing import NamedTuple

from lagscope.analysis.baselines import BLOCK_S, ROUTINE, Baselines
from lagscope.analysis.periods import Period, periods_of
from lagscope.analysis.silence import Silences
from lagscope.analysis.symptoms import stalls
from lagscope.analysis.symptoms.errors import LONGEST_WINDOW_S, error_bursts, window_of
from lagscope.analysis.symptoms.kernel import hit_by_trouble, seen_by_the_kernel, troubles_by_second
from lagscope.analysis.symptoms.learning import Learner
from lagscope.analysis.symptoms.quiet import QUIET_RATE, glance
from lagscope.analysis.symptoms.shifts import Shifts
from lagscope.analysis.symptoms.slow import Block, coincidences, crowds, slow_requests
from lagscope.analysis.symptoms.symptom import Evidence, Symptom, block_of
from lagscope.model.timeline import Timeline, filled_seconds
from lagscope.model.where import Where

_LEAST_GLANCE_S = 1800
_LEAST_GLANCE_SECONDS = 20  # with requests
_MOST_GLANCE_SECONDS = 1500
_REQUESTS_PER_STEP = 100

_Shapes = tuple[int, list[Period]]  # a block's start, and its periods


class Examined(NamedTuple):
    since: float  # earlier than was asked for, if a baseline has changed back to then
    symptoms: list[Symptom]
    shifts: list[Symptom]  # only those that are new


class _Counts(NamedTuple):
    ops: int
    errors: int


class SymptomFinder:
    def __init__(
        self,
        timeline: Timeline,
        silences: Silences | None,
        threshold_ms: float | None,
        expected: Sequence[Where] = (),
    ) -> None:
        self.shifts = Shifts()
        self._timeline = timeline
        self._silences = silences
        self._given_ms = threshold_ms
        self._expected = expected
        self._learner = Learner(timeline)
        self._recent: dict[int, _Counts] = {}  # by block, in order

    @property
    def baselines(self) -> Baselines:
        return self._learner.baselines

    def rename(self, names: Mapping[str, str]) -> None:
        self.shifts.rename(names)
        self._learner.rename(names)

    def learn_from(self, tail: Timeline) -> None:
        """Begin with what the log's earlier lines teach, unless they are too few."""
        earlier = SymptomFinder(tail, Silences(tail), None, self._expected)
        earlier.between(-inf, inf)
        overall = earlier.baselines.overall
        if self._learner.is_drafting and overall and overall.requests >= ROUTINE:
            self._learner.adopt(earlier.baselines)

    def between(self, since: float, until: float) -> Examined:
        timeline, learner = self._timeline, self._learner
        if learner.is_drafting:
            first = filled_seconds(timeline.ops, *_whole_blocks(since, until))[:1]
            since = min(since, learner.draft(list(map(block_of, first)), until))
        evidence = Evidence(timeline, self._silences, self.baselines, self._expected)
        stalled = self._stalls(evidence, since, until)
        learner.note(stalled)
        troubles = troubles_by_second(timeline, since, until)
        symptoms: list[Symptom] = []
        shifts: list[Symptom] = []
        waiting, examined_from = deque[_Shapes](), since
        later = self._to_examine(evidence, since, until, stalled)
        while shapes_of_block := waiting.popleft() if waiting else next(later, None):
            start, periods = shapes_of_block
            learner.learn_before(evidence, start)
            shapes = [
                (each, self.baselines.of(each, slow_only=evidence.slow_only)) for each in periods
            ]
            block = Block(start, max(start, examined_from), min(start + BLOCK_S, until), shapes)
            if new := self._shifts(evidence, block):
                # The requests since it began are judged again, by what is now usual.
                shifts += new
                examined_from = max(min(block.since, *(s.start for s in new)), timeline.kept_from)
                symptoms = [each for each in symptoms if each.epoch < examined_from]
                waiting.extendleft(reversed(self._blocks(examined_from, start + BLOCK_S).items()))
                if examined_from < since:
                    stalled += self._stalls(evidence, examined_from, since)
                    troubles |= troubles_by_second(timeline, examined_from, since)
                    since = examined_from
                continue
            found = self._in_block(evidence, block)
            if troubles:
                found += hit_by_trouble(
                    evidence, troubles, block.since, block.until, self._given_ms
                )
            learner.examined(block, found)
            symptoms += found
        learner.learn_before(evidence, until)
        return Examined(since, symptoms + stalled, shifts)

    def lasting_silence(self, written_until: float) -> Iterator[Symptom]:
        silence = self._silences.lasting(written_until) if self._silences else None
        if silence and 1000 * silence.duration_s >= (self._given_ms or 0):
            epoch = floor(written_until)
            yield Symptom(silence.start, silence.end, epoch, silence=silence, ongoing=True)

    def _blocks(self, since: float, until: float) -> dict[int, list[Period]]:
        return periods_of(self._timeline, *_whole_blocks(since, until), BLOCK_S)

    def _to_examine(
        self, evidence: Evidence, since: float, until: float, stalled: Sequence[Symptom]
    ) -> Iterator[_Shapes]:
        """The blocks in order. The calm ones of a quiet log are learnt on the way instead."""
        timeline, learner = self._timeline, self._learner
        start, end = _whole_blocks(since, until)
        has_only_the_log = not (timeline.host or timeline.stops.by_second or evidence.slow_only)
        is_long = has_only_the_log and end - start > _LEAST_GLANCE_S and not learner.is_drafting
        busy = filled_seconds(timeline.ops, start, until - 4 * BLOCK_S) if is_long else []
        stalls = {at for s in stalled for at in range(block_of(s.start), s.epoch + 2, BLOCK_S)}
        while (place := bisect_left(busy, start)) < len(busy) - _LEAST_GLANCE_SECONDS:
            # The bars stay as they are for one glance, so a young log gets short ones.
            learnt = overall.requests if (overall := self.baselines.overall) else 0
            seconds = busy[
                place : place + _LEAST_GLANCE_SECONDS + min(learnt // 4, _MOST_GLANCE_SECONDS)
            ]
            start, stop = block_of(seconds[0]), block_of(seconds[-1]) + BLOCK_S
            rate = sum(map(timeline.ops.__getitem__, seconds)) / (stop - start)
            if rate > QUIET_RATE or not learner.may_skip(start):
                stop = stop if rate > QUIET_RATE else start + BLOCK_S
                yield from self._blocks(start, stop).items()
                start = stop
                continue
            watched = self.shifts.watched()
            notable, stop = glance(evidence, start, stop, self._given_ms, watched)
            stop = max(stop, start + BLOCK_S)
            for low, high in _runs(at for at in notable | stalls if start <= at < stop):
                self._skip(evidence, start, low, rate, watched)
                yield from self._blocks(low, high).items()
                start = high
            self._skip(evidence, start, stop, rate, watched)
            start = stop
        if start < end:
            yield from self._blocks(start, end).items()

    def _skip(
        self, evidence: Evidence, start: int, end: int, rate: float, watched: set[str]
    ) -> None:
        if start < end:
            self.shifts.skip(watched)
            step_s = BLOCK_S * ceil(_REQUESTS_PER_STEP / rate / BLOCK_S)
            self._learner.learn_unexamined(evidence, start, end, step_s)

    def _shifts(self, evidence: Evidence, block: Block) -> list[Symptom]:
        is_looked_for = self._given_ms is None and not self._learner.is_drafting
        return (
            self.shifts.examine(evidence, block) if is_looked_for and not evidence.slow_only else []
        )

    def _in_block(self, evidence: Evidence, block: Block) -> list[Symptom]:
        found: list[Symptom] = []
        if self._given_ms or self._learner.can_judge:
            found += slow_requests(evidence, block, self._given_ms)
        if self._given_ms is None and self._learner.can_judge and not evidence.slow_only:
            found += [*crowds(evidence, block), *coincidences(evidence, block)]
        recent = self._recent
        counts = _Counts(block.ops, sum(period.server_errors for period, _ in block.shapes))
        before = next((recent[at] for at in reversed(recent) if at < block.start), counts)
        recent[block.start] = counts
        while (oldest := next(iter(recent))) < block.start - LONGEST_WINDOW_S - BLOCK_S:
            del recent[oldest]
        rate = max(counts.ops, before.ops) / BLOCK_S
        if counts.errors:
            first = block.start - window_of(rate) - BLOCK_S
            errors = sum(each.errors for at, each in recent.items() if first < at <= block.start)
            found += error_bursts(evidence, block.since, block.until, rate, errors)
        return found

    def _stalls(self, evidence: Evidence, since: float, until: float) -> list[Symptom]:
        overall = self.baselines.overall
        stop_ms = self._given_ms or max(stalls.LONG_STOP_MS, (overall and overall.usual_ms) or 0)
        searches = stalls.silences, seen_by_the_kernel, stalls.told_by_the_log
        found = [s for find in searches for s in find(evidence, since, until, self._given_ms or 0)]
        return [*found, *stalls.long_stops(evidence, since, until, stop_ms)]


def _whole_blocks(since: float, until: float) -> tuple[float, float]:
    """What the timeline holds beyond `until` may as well be looked at."""
    if since >= until:
        return 0, 0
    start = block_of(since) if since > -inf else since
    return start, block_of(until - 1e-6) + BLOCK_S if until < inf else until


def _runs(blocks: Iterable[int]) -> list[tuple[int, int]]:
    """The spans of those that follow one another."""
    runs: list[tuple[int, int]] = []
    for at in sorted(blocks):
        runs.append((runs.pop()[0] if runs and runs[-1][1] == at else at, at + BLOCK_S))
    return runs
