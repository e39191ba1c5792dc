"""Decides which seconds the baselines learn from, and when."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import floor, inf

from lagscope.analysis.baselines import (
    BLOCK_S,
    MOST_USUAL_ERRORS,
    Baselines,
    disturbed_seconds,
    has_failed,
    least_threshold_ms,
)
from lagscope.analysis.periods import Period, periods_of
from lagscope.analysis.symptoms.kernel import troubles_by_second
from lagscope.analysis.symptoms.slow import Block, near_misses
from lagscope.analysis.symptoms.symptom import Evidence, Symptom
from lagscope.model.timeline import Timeline, filled_seconds
from lagscope.model.traffic import drop_before

# The first minutes of a log are learnt before they are judged.
_DRAFT_S = 3 * BLOCK_S
_LEAST_DRAFT_S = 8
# By this long after its start, a block's late lines and its JVM stops have come.
_LEARNT_AFTER_S = 2 * BLOCK_S
_DISTURBING_STOP_S = 0.01
_STAMP_BLUR_S = 0.25
_ONE_LEARNT_IN = 6  # seconds, however often the JVM pauses
# After this long with slow requests or errors in most seconds, that is accepted as the new normal.
_LASTING_BLOCKS, _MOST_SECONDS = 6, 0.6


class Learner:
    def __init__(self, timeline: Timeline) -> None:
        self.baselines = Baselines()
        self.is_drafting = True
        self.can_judge = False  # not in a followed log's first seconds
        self._timeline = timeline
        self._first: int | None = None  # the block in which the log begins
        self._drafted_s = 0.0
        self._learnt_until = -inf
        self._waiting: dict[int, Block] = {}  # examined, not yet learnt
        self._found: dict[int, list[Symptom]] = {}  # by block
        self._stalled: set[int] = set()
        self._disturbed_blocks = 0

    def draft(self, blocks: Sequence[int], until: float) -> float:
        """Learn the log's start, anew as it grows. Returns from when the baselines have changed."""
        if not self.is_drafting or not (blocks or self._first is not None):
            return inf
        timeline = self._timeline
        first = self._first = min([*blocks, *filter(None, [self._first])])
        busy = filled_seconds(timeline.ops, first, first + _DRAFT_S)
        is_final = until >= first + _DRAFT_S
        age_s = until - busy[0] if busy else 0
        if not is_final and age_s < max(1.25 * self._drafted_s, _LEAST_DRAFT_S):
            return inf
        self._drafted_s, self.can_judge = age_s, True
        self.baselines = Baselines(least_threshold_ms(timeline), first + _DRAFT_S)
        seconds = periods_of(timeline, first, first + _DRAFT_S, 1)
        disturbed = _and_beside(disturbed_seconds(seconds, self.baselines.least_ms))
        disturbed |= self._stopped(first, first + _DRAFT_S)
        troubled = troubles_by_second(timeline, first, first + _DRAFT_S)
        if 2 * len(troubled) < len(seconds):  # or else that is how this server is
            disturbed |= troubled.keys()
        for block in range(first, first + _DRAFT_S, BLOCK_S):
            calm = _calm(seconds, block, disturbed)
            self.baselines.learn(calm, surprises={each.shape for each in calm})
        self.is_drafting = not is_final
        self._learnt_until = first + _DRAFT_S
        for by_block in (self._waiting, self._found):
            drop_before(by_block, first + _DRAFT_S)
        return max(first, timeline.kept_from)

    def adopt(self, baselines: Baselines) -> None:
        self.baselines, self.is_drafting, self.can_judge = baselines, False, True

    def rename(self, names: Mapping[str, str]) -> None:
        self.baselines.rename(names)
        for block in self._waiting.values():
            block.shapes[:] = [
                (period._replace(shape=names.get(period.shape, period.shape)), baseline)
                for period, baseline in block.shapes
            ]

    def note(self, symptoms: Iterable[Symptom]) -> None:
        """Keep the seconds of these stalls from being learnt. A stall belongs to no block."""
        self._stalled = {at for at in self._stalled if at >= self._learnt_until}
        for each in symptoms:
            last = max(floor(each.end), each.epoch) + 1  # a backlog outlasts its stall
            self._stalled.update(range(max(floor(each.start), last - BLOCK_S), last + 1))

    def examined(self, block: Block, found: Sequence[Symptom]) -> None:
        """What was found earlier in the block, before the part examined now, still counts."""
        if block.start >= self._learnt_until:
            earlier = [
                each for each in self._found.get(block.start, ()) if each.epoch < block.since
            ]
            self._found[block.start] = [*earlier, *found]
            self._waiting[block.start] = block

    def learn_before(self, evidence: Evidence, time: float) -> None:
        if self.is_drafting:
            return
        for block in sorted(self._waiting):
            if block + _LEARNT_AFTER_S <= time:
                self._learn(evidence, self._waiting.pop(block), self._found.pop(block))
                self._learnt_until = block + BLOCK_S

    def may_skip(self, block: int) -> bool:
        return block >= self._learnt_until and block not in self._waiting

    def learn_unexamined(self, evidence: Evidence, start: int, end: int, step_s: int) -> None:
        """Calm time in a quiet log, in steps that hold about as many requests as a busy block."""
        self.learn_before(evidence, start + _LEARNT_AFTER_S - BLOCK_S)
        for at, periods in periods_of(self._timeline, start, end, step_s).items():
            self.baselines.learn(p._replace(start=start) if at < start else p for p in periods)
        self._learnt_until, self._disturbed_blocks = end, 0

    def _learn(self, evidence: Evidence, examined: Block, found: Sequence[Symptom]) -> None:
        block, end = examined.start, examined.start + BLOCK_S
        periods = [period for period, _ in examined.shapes]
        stalled = self._stalled.intersection(range(block, end)) if self._stalled else set()
        doubtful = near_misses(evidence, examined)
        if not (found or stalled or doubtful or self._timeline.stops.by_second):
            self._disturbed_blocks = 0
            self.baselines.learn(periods)
            return
        busy = len(filled_seconds(self._timeline.ops, block, end))
        disturbed = _incident_seconds(found) | doubtful
        is_mostly = len(disturbed) > _MOST_SECONDS * busy
        self._disturbed_blocks = self._disturbed_blocks + 1 if is_mostly else 0
        disturbed = _and_beside(disturbed)
        failed = sum(each.server_errors for each in periods) / sum(each.ops for each in periods)
        if self._disturbed_blocks > _LASTING_BLOCKS and failed <= MOST_USUAL_ERRORS:
            disturbed = set()
            self.baselines.accept_errors(failed)
        disturbed |= self._stopped(block, end) | stalled
        if not disturbed.isdisjoint(range(block, end)):
            periods = _calm(evidence.seconds(block, end), block, disturbed)
        self.baselines.learn(periods, {key.shape for each in found for key in each.slow})

    def _stopped(self, start: int, end: int) -> set[int]:
        """The seconds that a JVM pause may have touched.

        If that leaves too few to learn from, those with the shortest pauses are learnt after all.
        """
        stops, paused_s = self._timeline.stops, dict[int, float]()
        for epoch in filled_seconds(stops.by_second, start - 1, end + 1):
            for stop in stops.whole_jvm(epoch):
                edges = floor(stop.start - _STAMP_BLUR_S), floor(stop.end + _STAMP_BLUR_S)
                for second in (epoch, *edges) if stop.duration_s >= _DISTURBING_STOP_S else ():
                    paused_s[second] = max(paused_s.get(second, 0), stop.duration_s)
        busy = filled_seconds(self._timeline.ops, start, end) if paused_s else []
        calmest = sorted(busy, key=lambda second: paused_s.get(second, 0))
        return paused_s.keys() - calmest[: len(busy) // _ONE_LEARNT_IN]


def _incident_seconds(found: Sequence[Symptom]) -> set[int]:
    """A request that is slow alone is learnt, so that a second speed that recurs becomes normal."""
    nearby = Counter(each.epoch + step for each in found for step in (-1, 0, 1))
    return {
        epoch
        for each in found
        if not each.is_one_request or nearby[each.epoch] > 1
        for epoch in (each.epoch, *(key.epoch for key in each.slow))
    }


def _and_beside(seconds: set[int]) -> set[int]:
    """Beside an incident, requests are slower than usual without being over the bar."""
    return {at + step for at in seconds for step in (-1, 0, 1)}


def _calm(seconds: Mapping[int, Sequence[Period]], block: int, disturbed: set[int]) -> list[Period]:
    """The block without its disturbed seconds."""
    sums: dict[str, Period] = {}
    for epoch in range(block, block + BLOCK_S):
        for _, shape, ops, errors, peak_ns, histogram in (
            () if epoch in disturbed else seconds.get(epoch, ())
        ):
            if errors and has_failed(ops, errors):
                histogram = 0
            if known := sums.get(shape):
                ops, errors = ops + known.ops, errors + known.server_errors
                peak_ns, histogram = max(peak_ns, known.peak_ns), histogram + known.histogram
            sums[shape] = Period(block, shape, ops, errors, peak_ns, histogram)
    return list(sums.values())
