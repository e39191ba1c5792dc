"""Joins the symptoms that belong together, and sums them up for the checks."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import ceil, floor, inf

from lagscope.analysis.baselines import Baseline
from lagscope.analysis.periods import edge_ms
from lagscope.analysis.placing import Placed
from lagscope.analysis.symptoms.errors import LEAST_ERRORS
from lagscope.analysis.symptoms.symptom import (
    LONGEST_EPISODE_S,
    Slow,
    Symptom,
    described,
    response_ms,
    shape_of,
)
from lagscope.model.observations import Operation
from lagscope.model.outliers import Sign
from lagscope.model.spans import time_within
from lagscope.model.tallies import cells_of
from lagscope.model.timeline import Timeline, filled_seconds
from lagscope.model.waits import latest_waits

_TIMEOUTS_MS = (
    *(250, 500, 1000, 1500, 2000, 2500),
    *(1000 * s for s in (3, 4, 5, 6, 8, 10, 15, 20, 25, 30, 45, 60, 90, 120, 180, 300, 600)),
)
_FAILED_KEPT = 50
# Shapes that slow down within this long of each other are taken to have the same cause.
_SAME_SHIFT_S = 30


class Episode:
    def __init__(self, symptoms: Sequence[Symptom], timeline: Timeline) -> None:
        self.symptoms = tuple(symptoms)
        placed = {each: None for symptom in symptoms for each in symptom.placed}
        self._count_slow()
        self.operations = self._telling(sorted(placed, key=lambda each: -each.etime_s))
        self.peak_s = self.operations[0].etime_s if self.operations else 0
        self.long_stops = [each.stop for each in symptoms if each.stop]
        self.losses = [each.loss for each in symptoms if each.loss]
        self.waits = latest_waits(each.wait for each in symptoms if each.wait)
        self.shifts = sorted((s.shift for s in symptoms if s.shift), key=lambda shift: -shift.ops)
        self.shift = self.shifts[0] if self.shifts else None
        self.ongoing = False
        self._measure_stall()
        self.size_s = max(self.peak_s, self.stall_s)
        self.start, self.end = self._span()
        self._count_errors(timeline)
        self.sign = self._sign()
        self.shape = self._hardest_hit()
        self.usual_ms = self._usual_ms(self.shape)
        self.timeout_ms = self._timeout_ms()

    def usual_ms_of(self, operation: Operation) -> float | None:
        return self._usual_ms(shape_of(operation, self.baselines))

    def hit_any_of(self, requests: Timeline) -> bool:
        """Whether the episode affected one of these requests: it failed, was slow, or met the
        stall.
        """
        around_s = 2 if self.sign == "stall" or not (self.operations or self.errors) else 0
        epochs = filled_seconds(requests.ops, floor(self.start) - around_s, self.end + around_s)
        if around_s:
            return bool(epochs) or not requests.sources_of("access")
        lines = {each.operation.line for each in self.operations}
        least_ms = {shape: each.slow_ms for shape, each in self.baselines.items()}
        least_ms |= {each.shape: 0 for each in self.shifts}
        for slow in (each.operation for each in self.operations):
            shape = shape_of(slow, self.baselines)
            least_ms[shape] = min(least_ms.get(shape, inf), response_ms(slow))
        return any(
            each.line in lines
            or (each.server_error and self.sign == "errors")
            or response_ms(each) >= least_ms.get(shape_of(each, least_ms), inf)
            for epoch in epochs
            for each in described(requests.tallies[epoch])
        )

    def _usual_ms(self, shape: str | None) -> float | None:
        return self.baselines[shape].usual_ms if shape in self.baselines else None

    def _telling(self, slowest_first: list[Placed]) -> list[Placed]:
        """Without requests that are longer than any outlier, but ordinary for their shapes.

        An export or a cache miss that came along would give the incident its size and its cause.
        """
        kept: list[Placed] = []
        for place, each in enumerate(slowest_first):
            ms = response_ms(each.operation)
            baseline = self.baselines.get(shape_of(each.operation, self.baselines))
            if baseline and ms >= baseline.slow_ms:
                return [*kept, *slowest_first[place:]]
            if (
                each.stops
                or not (baseline and baseline.rare)
                or ms >= edge_ms(baseline.rare.lane + 2)
            ):
                kept.append(each)
        return slowest_first

    def _count_slow(self) -> None:
        self.baselines: dict[str, Baseline] = {}
        slow: dict[Slow, int] = {}
        for symptom in self.symptoms:
            self.baselines.update(symptom.baselines)
            # A request may be slow alone and part of a crowd too.
            slow |= {key: max(count, slow.get(key, 0)) for key, count in symptom.slow.items()}
        self.slow_by_kind, self.slow_by_shape = Counter[str](), Counter[str]()
        for key, count in slow.items():
            self.slow_by_kind[key.kind] += count
            self.slow_by_shape[key.shape] += count
        self.slow_ops = self.slow_by_kind.total()

    def _measure_stall(self) -> None:
        # Ignore a dip next to much longer requests: only those were missing, and others were
        # answered.
        self.silences = [
            each
            for symptom in self.symptoms
            if (each := symptom.silence)
            if each.proven or self.peak_s <= 1.5 * each.duration_s + 0.3
        ]
        self.longest_silence = max(self.silences, key=lambda each: each.duration_s, default=None)
        self.stall_s = self._silent_s()
        lost_s = sum(loss.lost_s for loss in self.losses)
        # With heavy packet loss, the few answers that got through hide that most clients got none.
        if lost_s > 2 * max(self.peak_s, self.stall_s):
            self.stall_s = lost_s
        for wait in self.waits:
            is_total = wait.kind in ("stopped", "down")
            waited_s = wait.duration_s if is_total else wait.longest_ms / 1000
            seen_s = self.stall_s if is_total else max(self.stall_s, self.peak_s)
            if not seen_s or waited_s > 1.5 * seen_s:
                self.stall_s = waited_s

    def _silent_s(self) -> float:
        """The longest time without an answer. A JVM stop gives it exactly; a silence does not."""
        stopped = max((stop.duration_s for stop in self.long_stops), default=0)
        if (silence := self.longest_silence) is None:
            return stopped
        length_s, blur = silence.duration_s, 0.7 if silence.estimated else 0.25
        if stopped and length_s <= stopped + blur:
            return stopped
        # Nor can it be longer than an operation that was caught in it.
        is_caught = max(length_s - blur, length_s / 2) <= self.peak_s
        return min(length_s, self.peak_s) if is_caught else length_s

    def _span(self) -> tuple[float, float]:
        if self.shift:  # the busiest shape dates it best
            return next((s.start, s.end) for s in self.symptoms if s.shift is self.shift)
        exact = [s for s in self.symptoms if s.ongoing or not (s.silence and s.silence.estimated)]
        exact = exact or list(self.symptoms)
        starts = [each.start for each in exact] + [each.start for each in self.operations]
        return min(starts), max(each.end for each in exact)

    def _count_errors(self, timeline: Timeline) -> None:
        self.error_codes, self._errors_by_shape = Counter[int](), Counter[str]()
        self.failed: list[Operation] = []
        self.errors = 0
        for epoch in filled_seconds(timeline.ops, floor(self.start), ceil(self.end)):
            tally = timeline.tallies[epoch]
            for cell in (cell for cell in cells_of(tally) if cell.server_errors):
                self.errors += cell.server_errors
                self._errors_by_shape[cell.shape or cell.kind] += cell.server_errors
                if cell.result is not None:
                    self.error_codes[cell.result] += cell.server_errors
            if len(self.failed) < _FAILED_KEPT:
                self.failed += [each for each in described(tally) if each.server_error]

    def _sign(self) -> Sign:
        if self.shift:
            return "shift"
        spans = ((each.start, each.end) for each in self.silences if each.proven)
        silent_s = max(self.stall_s, time_within(spans, self.start - 1, self.end + 1))
        is_unproven = self.silences and not any(each.proven for each in self.silences)
        is_stall = silent_s >= self.size_s / 2 > 0 and not (is_unproven and self.slow_ops > 5)
        if not self.silences and self.waits and all(each.kind == "lock" for each in self.waits):
            return "slow"  # sessions that do not need the lock are answered
        is_burst = any(each.errors for each in self.symptoms)
        unanswered = max((s.usual_rate * s.duration_s for s in self.silences), default=0)
        # A request that fails slowly counts as both slow and failed, and its failure matters more.
        if is_burst and self.errors >= max(self.slow_ops / 2, unanswered / 2):
            return "errors"
        return "stall" if is_stall or not self.slow_ops else "slow"

    def _hardest_hit(self) -> str | None:
        if self.shift:
            return self.shift.shape
        if self.sign == "errors":
            return max(self._errors_by_shape, key=self._errors_by_shape.__getitem__, default=None)
        if not self.operations:
            return None
        return shape_of(self.operations[0].operation, self.baselines)

    def _timeout_ms(self) -> float | None:
        """A likely timeout: a round duration at which several requests ended at different times."""
        slow = [each.operation for each in self.operations]
        for operations, fewest in ((self.failed, 3), (slow, LEAST_ERRORS)):
            for ms in _TIMEOUTS_MS:
                cut = [op for op in operations if 0.995 * ms <= response_ms(op) <= 1.01 * ms + 25]
                ends = {floor(each.end) for each in cut}
                is_apart = len(ends) >= (2 if operations is self.failed else 3)
                if len(cut) >= max(fewest, 0.6 * len(operations)) and is_apart:
                    return ms
        return None


def joined(symptoms: Iterable[Symptom]) -> list[list[Symptom]]:
    """Group symptoms that overlap, or nearly do. A longer symptom may bridge a wider gap."""
    groups: list[list[Symptom]] = []
    end = cut_at = -inf
    reach = {True: -inf, False: -inf}  # for errors, and for the other symptoms
    for each in sorted(symptoms, key=lambda each: (each.start, each.end)):
        bridge = min(1.0, max(0.3, each.end - each.start))
        is_near = each.start - each.blur_s <= max(reach[each.errors > 0], end + bridge)
        if is_near and each.start - groups[-1][0].start < LONGEST_EPISODE_S:
            group = groups[-1]
        else:
            groups.append(group := [])
            cut_at = end
        # A second's errors count in one episode only.
        start = max(each.start, min(cut_at, each.epoch)) if each.errors else each.start
        group.append(each._replace(start=start))
        end = max(end, each.end + each.blur_s)
        for of_errors, known in reach.items():
            own_s = each.bridge_s if of_errors == (each.errors > 0) else 0
            reach[of_errors] = max(known, each.end + each.blur_s + max(bridge, own_s))
    return groups


def is_same_shift(one: Symptom, other: Symptom) -> bool:
    is_near = abs(one.start - other.start) <= _SAME_SHIFT_S + one.blur_s + other.blur_s
    return is_near and one.baselines[0][0] != other.baselines[0][0]
