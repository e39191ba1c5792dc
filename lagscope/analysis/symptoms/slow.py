"""Slow requests: one far over its shape's bar, or many a little over at once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from math import floor, log, sqrt
from typing import Literal, NamedTuple

from lagscope.analysis.baselines import BLOCK_S, FLOOR_MS, ROUTINE, Baseline
from lagscope.analysis.periods import Period, count_from, edge_ms, lane_over, periods_of
from lagscope.analysis.placing import Placed
from lagscope.analysis.symptoms.symptom import Evidence, Slow, Symptom, is_our_own, response_ms
from lagscope.model.etimes import NS_PER_MS, Distribution
from lagscope.model.tallies import cells_of
from lagscope.model.timeline import filled_seconds

# A long download must not swallow everything that happened while it ran.
REACH_S = 60
# The test for a crowd: the log-likelihood ratio of this share being slow must reach this score.
_CROWD_SHARE = 0.4
_CROWD_SCORE = 16
_CROWD_LEAD_IN_S = 20
_LEAST_CROWD = 5
_LONGEST_BRIDGE_S = 10
_WELL_OVER_LANES = 3  # 1.7 times as long

_LevelName = Literal["crowd", "rare"]


class Block(NamedTuple):
    """The shapes of BLOCK_S seconds with their baselines, and the part of it to be examined."""

    start: int
    since: float
    until: float
    shapes: list[tuple[Period, Baseline]]

    @property
    def ops(self) -> int:
        return sum(period.ops for period, _ in self.shapes)


class _Found(NamedTuple):
    """The slow requests of one shape in one second."""

    key: Slow
    ops: int
    placed: list[Placed]
    baseline: Baseline


def slow_requests(evidence: Evidence, block: Block, given_ms: float | None) -> Iterator[Symptom]:
    """`given_ms` is the user's own bar, for every shape."""
    near_stops = _seconds_near_stops(evidence, block)
    suspects, unindexed_ms = {}, None
    for period, baseline in block.shapes:
        least_ms = given_ms or (baseline.in_a_stop_ms if near_stops else baseline.slow_ms)
        if baseline.requests < ROUTINE and not given_ms and period.peak_ns >= FLOOR_MS * NS_PER_MS:
            unindexed_ms = unindexed_ms or evidence.baselines.for_unindexed_ms()
            least_ms = min(least_ms, unindexed_ms)
        if period.peak_ns >= least_ms * NS_PER_MS:
            suspects[period.shape] = period, least_ms
    if not suspects:
        return
    for epoch, periods in evidence.seconds(block.since, block.until).items():
        found: list[_Found] = []
        for period in periods:
            whole, least_ms = suspects.get(period.shape, (None, 0))
            if whole and period.peak_ns >= least_ms * NS_PER_MS:
                baseline = evidence.baselines.of(whole, epoch, evidence.slow_only)
                if given_ms:
                    baseline = baseline._replace(slow_ms=given_ms, in_a_stop_ms=given_ms)
                elif epoch not in near_stops:
                    baseline = baseline._replace(in_a_stop_ms=baseline.slow_ms)
                found += _over_the_bar(evidence, period, baseline, unindexed_ms)
        if found:
            yield _symptom(evidence, block, epoch, found)


def _seconds_near_stops(evidence: Evidence, block: Block) -> set[int]:
    stops = evidence.timeline.stops
    return {
        second
        for epoch in filled_seconds(stops.by_second, block.since - 2, block.until + 2)
        if any(1000 * stop.duration_s >= FLOOR_MS / 4 for stop in stops.whole_jvm(epoch))
        for second in range(epoch - 1, epoch + 3)
    }


def _over_the_bar(
    evidence: Evidence, period: Period, baseline: Baseline, unindexed_ms: float | None
) -> Iterator[_Found]:
    placed = []
    for operation in evidence.examples(period.start, period.shape):
        ms, bar_ms = response_ms(operation), baseline.slow_ms
        if operation.unindexed and unindexed_ms and baseline.requests < ROUTINE:
            bar_ms = min(bar_ms, unindexed_ms)
        if ms >= min(bar_ms, baseline.in_a_stop_ms) and not evidence.is_expected(operation):
            each = evidence.placed(operation, period.start)
            is_ours = any(is_our_own(evidence.timeline, stop) for stop in each.stops)
            if ms >= bar_ms or (each.stopped_s >= each.etime_s / 2 and not is_ours):
                placed.append(each)
    if placed:
        bar_ms = min(baseline.slow_ms, response_ms(placed[-1].operation))
        count = max(len(placed), _count_from(evidence, period, bar_ms))
        key = Slow(period.start, placed[0].operation.kind, period.shape)
        yield _Found(key, count, placed, baseline)


def _count_from(evidence: Evidence, period: Period, bar_ms: float) -> int:
    """The etime tables are finer than the histogram, but may leave out time in a queue."""
    cells = cells_of(evidence.timeline.tallies[period.start])
    exact = Distribution(c.etimes for c in cells if c.shape == period.shape).count_from(bar_ms)
    return max(exact, count_from(period.histogram, lane_over(bar_ms)))


def crowds(evidence: Evidence, block: Block) -> Iterator[Symptom]:
    """Seconds in which far more requests than usual were somewhat slow for their shapes."""
    if not _may_be_crowded(block):
        return
    score = 0.0
    run: list[Period] = []
    for epoch, periods in evidence.seconds(block.since - _CROWD_LEAD_IN_S, block.until).items():
        gain, over = _crowd_score(evidence, epoch, periods)
        score = min(max(score + gain, 0), _CROWD_SCORE)
        run = run + over if score else []
        if score == _CROWD_SCORE and over:
            found = [each for period in run for each in _over(evidence, period, "crowd")]
            if epoch >= block.since and any(each.placed for each in found):
                yield _symptom(evidence, block, epoch, found)
            run = []


def _may_be_crowded(block: Block) -> bool:
    over, usual = _count_over(block.shapes, "crowd")
    # On a busy server the usual share varies by more than chance, and hides a short crowd.
    return over >= min(
        usual + max(_LEAST_CROWD, 2.5 * sqrt(usual)), max(100, 0.15 * block.ops / BLOCK_S)
    )


def _crowd_score(
    evidence: Evidence, epoch: int, periods: list[Period]
) -> tuple[float, list[Period]]:
    gain, over = 0.0, []
    for period in periods:
        baseline = evidence.baselines.known(period.shape, epoch)
        if baseline and (level := baseline.crowd) and not evidence.is_excused(epoch, period.shape):
            slow = count_from(period.histogram, level.lane)
            gain += slow * log(_CROWD_SHARE / level.share)
            gain += (period.ops - slow) * log((1 - _CROWD_SHARE) / (1 - level.share))
            if slow:
                over.append(period)
    return gain, over


def coincidences(evidence: Evidence, block: Block) -> Iterator[Symptom]:
    """Seconds with several requests that were each unusually slow for their shapes."""
    over, usual = _rarity(block.shapes)
    if over < _too_many_rare(usual / BLOCK_S) + usual // 2:
        return
    for epoch, periods in evidence.seconds(block.since, block.until).items():
        known = _with_baselines(evidence, periods)
        over, usual = _rarity(known)
        if over >= _too_many_rare(usual):
            found = [each for period, _ in known for each in _over(evidence, period, "rare")]
            if any(each.placed for each in found):
                yield _symptom(evidence, block, epoch, found)


def near_misses(evidence: Evidence, block: Block) -> set[int]:
    """Seconds with a request beyond its shape's tail and with other slow ones, listed or not.

    If they were learnt, each fault too short to be listed would raise the bar for the next.
    """
    over, usual = _count_over(block.shapes, "rare")
    if over <= usual + sqrt(usual):
        return set()
    found = set()
    rare_ns = {
        period.shape: NS_PER_MS * edge_ms(baseline.rare.lane - 1)
        for period, baseline in block.shapes
        if baseline.rare
    }
    timeline, span = evidence.timeline, (block.start, block.start + BLOCK_S)
    parts = timeline.blocks_between(*span)
    for epoch in {at for part in parts for at in part.seconds_reaching(rare_ns, *span)}:
        known = _with_baselines(evidence, periods_of(timeline, epoch, epoch + 1, 1)[epoch])
        if _count_over(known, "rare")[0]:
            over, usual = _count_over(known, "crowd")
            if over - 1 >= max(usual + 0.5 * sqrt(usual), 1):
                found.add(epoch)
    return found


def _with_baselines(evidence: Evidence, periods: list[Period]) -> list[tuple[Period, Baseline]]:
    return [
        (period, baseline)
        for period in periods
        if (baseline := evidence.baselines.known(period.shape, period.start))
        and not evidence.is_excused(period.start, period.shape)
    ]


def _count_over(shapes: Iterable[tuple[Period, Baseline]], name: _LevelName) -> tuple[int, float]:
    """How many requests are over that level of their baselines, and how many usually are."""
    over, usual = 0, 0.0
    for period, baseline in shapes:
        if level := getattr(baseline, name):
            over += count_from(period.histogram, level.lane)
            usual += period.ops * level.share
    return over, usual


def _rarity(shapes: list[tuple[Period, Baseline]]) -> tuple[int, float]:
    """A request that is well over the rare level counts twice."""
    over, usual = _count_over(shapes, "rare")
    if over > 1:
        over += sum(
            count_from(p.histogram, b.rare.lane + _WELL_OVER_LANES) for p, b in shapes if b.rare
        )
    return over, usual


def _too_many_rare(usual: float) -> float:
    """Chance reaches this in about one second of 50,000."""
    return 2 + 4 * sqrt(usual) + 3 * usual


def _over(evidence: Evidence, period: Period, name: _LevelName) -> Iterator[_Found]:
    """The requests over that level of their baseline."""
    baseline = evidence.baselines.known(period.shape, period.start)
    level = getattr(baseline, name, None)
    if baseline and level and (count := count_from(period.histogram, level.lane)):
        examples = evidence.examples(period.start, period.shape)
        placed = [
            evidence.placed(each, period.start)
            for each in examples
            if response_ms(each) >= edge_ms(level.lane) and not evidence.is_expected(each)
        ]
        kind = examples[0].kind if examples else period.shape.partition(" ")[0]
        yield _Found(Slow(period.start, kind, period.shape), count, placed, baseline)


def _symptom(evidence: Evidence, block: Block, epoch: int, found: list[_Found]) -> Symptom:
    placed = tuple(one for each in found for one in each.placed)
    slow = Counter({each.key: each.ops for each in found})
    baselines: Mapping[str, Baseline] = {each.key.shape: each.baseline for each in found}
    end = max(each.end for each in placed)
    start = max(min(each.start for each in placed), floor(end) - REACH_S)
    symptom = Symptom(start, end, epoch, placed, slow, tuple(baselines.items()))
    if all(each.stops for each in placed):
        return symptom
    # Those that were not described may lie anywhere in the second.
    blur_s = 0.5 if slow.total() > len(placed) else evidence.stamp_step_s / 2
    # An incident shows only when a request meets it, so on a quiet server its symptoms lie far
    # apart.
    few_requests_s = 0 if evidence.slow_only else min(5 * BLOCK_S / block.ops, _LONGEST_BRIDGE_S)
    # Where the sockets are watched, lasting trouble is seen directly, so no gap needs bridging.
    is_watched = (sample := evidence.timeline.host.get(epoch)) and "server_wait_ms" in sample.means
    backlog_s = 0 if is_watched or slow.total() == 1 else min(2 * (end - start), 2)
    bridge_s = max(backlog_s, few_requests_s)
    return symptom._replace(blur_s=blur_s, bridge_s=bridge_s)
