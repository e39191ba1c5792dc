"""What is normal for each shape of request, learnt from undisturbed time.

The thresholds ("bars") come from upper quantiles, not from a median and a deviation, because
healthy requests often have a second, slower speed. The fewer requests a shape has had, the higher
its bar.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import inf, isqrt, sqrt
from typing import NamedTuple

from lagscope.analysis.periods import Period, Ranks, count_from, lane_near, lane_over
from lagscope.model.timeline import Timeline

BLOCK_S = 30
# 2 ms among 1 ms is nothing.
FLOOR_MS = 25
# A shape with this many requests is part of the ordinary traffic, however slow it is.
ROUTINE = 20
MATURE = 1000
_FEWEST = 3
_OVER_MEDIAN_MS = 50
_FELT_MS = 100
_SECOND_SPEED = 3
_TIMES_UPPER_OF_SHORT_TAIL, _TIMES_UPPER, _TIMES_UPPER_OF_LONG_TAIL = 2.2, 3, 8
_PLAINLY_SLOW_MS = 1000
_NEW_SHAPE_FLOOR_MS = 250
_MANY_NEW_SHAPES = 50
# A rare, heavy request is ordinary once it has come this often at about the same speed.
_REPEATS, _SAME_SPEED = 4, 2
# A history holds between one and two generations, each of at least so many blocks and requests.
_GENERATION_BLOCKS = 60
_GENERATION_REQUESTS = 3000
_SHAPES_KEPT = 4000
_YOUNG_BLOCKS, _YOUNG_REQUESTS = 6, 3000
_YOUNG_SHAPE_REQUESTS = 300
# Above this, errors are an outage however long they have gone on.
MOST_USUAL_ERRORS = 0.25


class Level(NamedTuple):
    """A response time that a known share of ordinary requests exceed, as a histogram bucket."""

    lane: int
    share: float


class Baseline(NamedTuple):
    requests: int  # how many it was learnt from
    usual_ms: float | None  # their median
    slow_ms: float  # one request that takes this long is an outlier
    in_a_stop_ms: float  # a lower bar, for a request that a JVM stop accounts for
    crowd: Level | None = None  # many requests over this at once are an outlier
    rare: Level | None = None  # so are a few over this, which lies beyond nearly all that was seen
    shift: Level | None = None  # most requests staying over this is a lasting slowdown
    is_tentative: bool = False  # the log is too young to say what is ordinary for the shape


def baseline_of(histogram: int, blocks: int, least_ms: float) -> Baseline:
    ranks = Ranks(histogram)
    count, usual = ranks.count, ranks.quantile_ms(0.5)
    # The 99.8th percentile, or a higher one where there are many requests. Never the very slowest,
    # so that an outlier that was learnt does not hide the next one.
    rank = 2 + (count >= 100) + min(count // 500, isqrt(count) // 8, 2 * blocks)
    upper = ranks.slowest_ms(rank)
    youth = max(MATURE / count, 1) ** 0.3
    times = _TIMES_UPPER * youth
    slow_ms = min(times * upper, _TIMES_UPPER * upper + _PLAINLY_SLOW_MS)
    if count >= _YOUNG_SHAPE_REQUESTS:
        tail = 1.4 * _tail_step(ranks, rank) ** 3
        most_times = _TIMES_UPPER_OF_LONG_TAIL if count >= MATURE else times
        by_tail_ms = min(max(tail, _TIMES_UPPER_OF_SHORT_TAIL * youth), most_times) * upper
        slow_ms = max(by_tail_ms, min(slow_ms, usual + _FELT_MS))
    slow_ms = max(slow_ms, usual + youth * _OVER_MEDIAN_MS, least_ms)
    in_a_stop_ms = min(max(1.5 * ranks.quantile_ms(0.75), least_ms), slow_ms)
    if count < ROUTINE:
        return Baseline(count, usual, slow_ms, in_a_stop_ms)

    def level(lane: int, least_share: float) -> Level:
        return Level(lane, max((count_from(histogram, lane) + 2) / (count + 2), least_share))

    crowd_ms = max(ranks.quantile_ms(0.95), 2 * usual, usual + 10, least_ms)
    shift_ms = max(ranks.quantile_ms(0.75), 1.5 * usual, usual + least_ms / 5)
    crowd, shift = level(lane_over(crowd_ms), 0.02), level(lane_near(shift_ms), 0.1)
    lane = lane_near(max(1.25 * upper, usual + _OVER_MEDIAN_MS, least_ms))
    rare = Level(lane, max((count_from(histogram, lane) + 0.5) / count, 0.0003))
    return Baseline(count, usual, slow_ms, in_a_stop_ms, crowd, rare, shift)


def _tail_step(ranks: Ranks, rank: int) -> float:
    """How much slower a request is that is five times rarer. The bar allows that much for chance.

    A small step at the very top is discounted: it comes from faults too short to be noticed. A big
    one is kept, since it is a second speed.
    """
    top, high, lower = (max(ranks.slowest_ms(times * rank), 0.001) for times in (1, 5, 25))
    return top / high if top > _SECOND_SPEED * high else min(top / high, 1.1 * high / lower)


class History:
    """The recent undisturbed requests of one shape."""

    def __init__(self, histogram: int = 0, learnt_at: int = 0) -> None:
        self._earlier = (0, 0)  # histogram and blocks
        self._recent, self._blocks = histogram, 1
        self._baseline: Baseline | None = None
        self._known = self._stale_at = 0  # blocks ever added, and when to work it out again
        # As of then, so that the baseline does not depend on when it is first asked for.
        self._basis = (histogram, 1)
        self.learnt_at = learnt_at
        self.came_early = False  # first seen while the log was young

    @property
    def histogram(self) -> int:
        return self._earlier[0] + self._recent

    @property
    def is_routine(self) -> bool:
        return self._known >= _REPEATS or count_from(self.histogram) >= ROUTINE

    def add(self, histogram: int, is_surprise: bool = False) -> None:
        self._recent += histogram
        self._blocks += 1
        self._known += 1
        if is_surprise or self._known >= self._stale_at:
            self._baseline = None
            self._stale_at = self._known + min(self._known // 8, _GENERATION_BLOCKS // 3)
            is_full = count_from(self._recent) >= _GENERATION_REQUESTS
            if is_full and self._blocks >= _GENERATION_BLOCKS:
                self._earlier, self._recent, self._blocks = (self._recent, self._blocks), 0, 0
            self._basis = self.histogram, self._earlier[1] + self._blocks

    def baseline(self, least_ms: float) -> Baseline | None:
        if self._baseline is None and count_from(self._basis[0]) >= _FEWEST:
            self._baseline = baseline_of(*self._basis, least_ms)
        return self._baseline


class Baselines:
    """Of one server. They outlive the seconds that they were learnt from."""

    def __init__(self, least_ms: float = FLOOR_MS, drafted_until: float = inf) -> None:
        self.least_ms = least_ms
        self._drafted_until = drafted_until  # what lies before was learnt before it was judged
        self._shapes: dict[str, History] = {}
        self._before_shift: dict[str, tuple[float, History]] = {}
        self._everything = History()
        self._first_requests: dict[str, History] = {}  # of rare shapes, by their family
        self._ops = self._errors = 0.0
        self._blocks = 0

    @property
    def overall(self) -> Baseline | None:
        return self._everything.baseline(self.least_ms)

    @property
    def is_young(self) -> bool:
        """Whether ordinary shapes may still be unseen."""
        overall = self.overall
        return self._blocks < _YOUNG_BLOCKS or not overall or overall.requests < _YOUNG_REQUESTS

    @property
    def error_share(self) -> float:
        share = self._errors / self._ops if self._ops else 0
        return share if share <= MOST_USUAL_ERRORS else 0

    def known(self, shape: str, time: float = inf) -> Baseline | None:
        history = self._shapes.get(shape)
        if shape in self._before_shift and time < self._before_shift[shape][0]:
            history = self._before_shift[shape][1]
        return history.baseline(self.least_ms) if history else None

    def of(self, period: Period, time: float = inf, slow_only: bool = False) -> Baseline:
        """The baseline for a shape.

        A new shape is compared with itself, or else with all the others.
        """
        known = self.known(period.shape, time)
        if slow_only and not (known and self._shapes[period.shape].is_routine):
            # A statement is in a slow-query log only if it was over the operator's own threshold.
            slow_ms = max(self.least_ms, _OVER_MEDIAN_MS)
            return Baseline(0, None, slow_ms, slow_ms)
        is_early = period.start < self._drafted_until
        if known and is_early and known.requests < _YOUNG_SHAPE_REQUESTS:
            return known._replace(is_tentative=True)
        if known:
            return known
        history = self._shapes.get(period.shape)
        pooled = period.histogram + (history.histogram if history and not is_early else 0)
        if count_from(pooled) >= _FEWEST:
            return baseline_of(pooled, 1, self.least_ms)._replace(crowd=None, rare=None, shift=None)
        overall = self.overall
        slow_ms = max(
            _NEW_SHAPE_FLOOR_MS if overall else _PLAINLY_SLOW_MS,
            self.for_unindexed_ms(),
            self._like_its_family_ms(period.shape),
        )
        in_a_stop_ms = overall.in_a_stop_ms if overall else self.least_ms
        is_tentative = self.is_young or (history is not None and history.came_early)
        return Baseline(0, None, slow_ms, in_a_stop_ms, is_tentative=is_tentative)

    def is_ordinary(self, shape: str, time: float, ms: float, leniently: bool) -> bool:
        """Whether a request that stood out while its shape was new has turned out to be normal."""
        known = self.known(shape, time)
        if known is None:
            return ms < self._like_its_family_ms(shape)
        if leniently or known.requests >= ROUTINE:
            return ms < known.slow_ms
        return known.requests >= _REPEATS and ms < _SAME_SPEED * (known.usual_ms or 0)

    def _like_its_family_ms(self, shape: str) -> float:
        """A bar for a new shape, from the first requests of similar new shapes."""
        bars_ms = [0.0]
        for family in _families(shape):
            history = self._first_requests.get(family)
            firsts = history.baseline(self.least_ms) if history else None
            if firsts and firsts.requests >= _MANY_NEW_SHAPES:
                bars_ms.append(firsts.slow_ms)
            elif firsts and family:
                bars_ms.append(_TIMES_UPPER * (firsts.usual_ms or 0))
        return max(bars_ms)

    def for_unindexed_ms(self) -> float:
        """The bar for a rare search that the server itself calls expensive."""
        ranks = Ranks(self._everything.histogram)
        upper = ranks.slowest_ms(2 + ranks.count / 100) if ranks.count >= _FEWEST else 0
        return max(_TIMES_UPPER * upper, _OVER_MEDIAN_MS, self.least_ms)

    def learn(self, periods: Iterable[Period], surprises: Collection[str] = ()) -> None:
        """Learn from one block of undisturbed time.

        The shapes in `surprises` had a slow request.
        """
        everything = ops = errors = 0
        for start, shape, shape_ops, shape_errors, _, histogram in periods:
            if (history := self._shapes.get(shape)) is None:
                history = self._shapes[shape] = History()
                history.came_early = self.is_young
            if start < history.learnt_at:
                continue  # from before a shift began or ended
            ops += shape_ops
            errors += shape_errors
            if shape_errors and has_failed(shape_ops, shape_errors):
                continue
            if not history.histogram and count_from(histogram) < _FEWEST:
                for family in _families(shape):
                    self._first_requests.setdefault(family, History()).add(histogram, True)
            history.add(histogram, shape in surprises)
            history.learnt_at = start
            everything += histogram
        self._everything.add(everything)
        self._blocks += 1
        # Old errors fade, but only as new requests come, so that a quiet log remembers them.
        kept = 1 - 1 / _GENERATION_BLOCKS if self._ops > _GENERATION_REQUESTS else 1
        self._ops, self._errors = kept * self._ops + ops, kept * self._errors + errors
        if len(self._shapes) > _SHAPES_KEPT:
            by_age = sorted(self._shapes, key=lambda shape: self._shapes[shape].learnt_at)
            for shape in by_age[: _SHAPES_KEPT // 4]:
                del self._shapes[shape]
                self._before_shift.pop(shape, None)
            kept_families = {family for shape in self._shapes for family in _families(shape)}
            for family in self._first_requests.keys() - kept_families:
                del self._first_requests[family]

    def accept_errors(self, share: float) -> None:
        self._errors = share * self._ops

    def rename(self, names: Mapping[str, str]) -> None:
        """Shapes have been folded into others."""
        for old, new in names.items():
            self._before_shift.pop(old, None)
            if history := self._shapes.pop(old, None):
                self._shapes.setdefault(new, History()).add(history.histogram, is_surprise=True)

    def shift(self, shape: str, since: float, until: int, histogram: int) -> None:
        """Replace the shape's baseline with its speed during that span."""
        if shape in self._shapes:
            self._before_shift[shape] = since, self._shapes[shape]
        self._shapes[shape] = History(histogram, until)

    def before_shift(self, shape: str) -> Baseline | None:
        return self.known(shape, -inf) if shape in self._before_shift else None

    def undo_shift(self, shape: str, time: int) -> None:
        self._shapes[shape] = self._before_shift.pop(shape)[1]
        self._shapes[shape].learnt_at = time


def _families(shape: str) -> set[str]:
    """A shape's groups: all shapes, and its siblings (`GET /reports` for `GET /reports/a`)."""
    parent = shape.rpartition("/")[0]
    return {"", parent if "/" in parent else ""}


def least_threshold_ms(timeline: Timeline) -> float:
    """In a log of whole seconds, etime=1 may only mean that the clock ticked meanwhile."""
    steps = [source.etime_step_ms or 0 for source in timeline.sources_of("access")]
    return max(FLOOR_MS, 2 * max(steps, default=0))


def has_failed(ops: int, errors: int) -> bool:
    """Whether most of these requests failed. How fast they did says nothing of the usual speed."""
    return 2 * errors > ops


def disturbed_seconds(seconds: Mapping[int, Sequence[Period]], least_ms: float) -> set[int]:
    """Find the seconds with more slow or failed requests than chance explains, with no baseline."""
    ops = {epoch: sum(each.ops for each in periods) for epoch, periods in seconds.items()}
    errors = {at: sum(each.server_errors for each in seconds[at]) for at in seconds}
    # An outage may fill most of the time, and must not set the standard for the rest.
    found = {at for at in seconds if errors[at] > 1 and has_failed(ops[at], errors[at])}
    found |= _clusters({at: errors[at] for at in seconds if at not in found}, ops)
    seconds = {
        at: [each for each in seconds[at] if not has_failed(each.ops, each.server_errors)]
        for at in seconds
        if at not in found
    }
    histograms: dict[str, int] = {}
    for periods in seconds.values():
        for each in periods:
            histograms[each.shape] = histograms.get(each.shape, 0) + each.histogram
    usual = {shape: Ranks(each).quantile_ms(0.4) for shape, each in histograms.items() if each}
    commonest = sorted(usual, key=lambda shape: -count_from(histograms[shape]))[:5]
    for times in (3, 30):
        lanes = {shape: lane_over(max(times * ms, least_ms)) for shape, ms in usual.items()}
        # Another shape's second speed can hide a cluster, so the commonest are also taken alone.
        for shapes in (lanes, *([shape] for shape in commonest)):
            slow = {
                epoch: sum(
                    count_from(p.histogram, lanes[p.shape]) for p in periods if p.shape in shapes
                )
                for epoch, periods in seconds.items()
            }
            found |= _clusters(slow, ops)
    return found


def _clusters(counts: Mapping[int, int], ops: Mapping[int, int]) -> set[int]:
    """The seconds whose counts stand out.

    The calmest three quarters give the usual rate, and every second near that rate counts as calm.
    """
    calm = sorted(counts, key=lambda epoch: counts[epoch] / ops[epoch])
    del calm[1 + len(calm) * 3 // 4 :]
    for _ in range(3):
        share = sum(counts[at] for at in calm) / max(sum(ops[at] for at in calm), 1)
        usual = {epoch: share * ops[epoch] for epoch in counts}
        calm = [at for at in counts if counts[at] <= 2 + 1.5 * usual[at] + 3 * sqrt(usual[at])]
    return counts.keys() - calm
