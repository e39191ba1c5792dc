"""Finds the symptoms of trouble in a timeline, and joins those that belong together."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import floor, inf
from typing import NamedTuple

from lagscope.analysis.baselines import (
    BLOCK_S,
    Baseline,
    baseline_of,
    least_threshold_ms,
    peak_ms,
)
from lagscope.analysis.placing import Placed, place, search_span
from lagscope.analysis.silence import Loss, Silence, Silences, loss_in
from lagscope.model.etimes import Distribution
from lagscope.model.observations import Stop
from lagscope.model.timeline import Timeline, filled_seconds

LONGEST_EPISODE_S = 300
# A long download must not swallow everything that happened while it ran.
REACH_S = 60
# A stop this long is an outlier even if it caught no operation.
LONG_STOP_MS = 100


class Symptom(NamedTuple):
    """A second with slow operations or lost packets, a silence, or a long stop."""

    start: float
    end: float
    epoch: int  # the second in which the timeline holds it
    placed: tuple[Placed, ...] = ()
    slow_by_kind: Counter[str] = Counter()
    silence: Silence | None = None
    stop: Stop | None = None
    loss: Loss | None = None
    blur_s: float = 0  # how far off it may be, either way


class Episode:
    def __init__(self, symptoms: Sequence[Symptom], baseline: Baseline) -> None:
        self.symptoms = tuple(symptoms)
        self.baseline = baseline
        placed = (each for symptom in symptoms for each in symptom.placed)
        self.operations = sorted(placed, key=lambda each: -each.etime_s)
        self.silences = [symptom.silence for symptom in symptoms if symptom.silence]
        self.long_stops = [symptom.stop for symptom in symptoms if symptom.stop]
        self.losses = [symptom.loss for symptom in symptoms if symptom.loss]
        self.slow_by_kind = sum((each.slow_by_kind for each in symptoms), Counter[str]())
        self.slow_ops = self.slow_by_kind.total()
        exact = [each for each in symptoms if not (each.silence and each.silence.estimated)]
        exact = exact or list(symptoms)
        self.start = min([each.start for each in exact] + [each.start for each in self.operations])
        self.end = max(symptom.end for symptom in exact)
        self.peak_s = self.operations[0].etime_s if self.operations else 0
        self.longest_silence = max(self.silences, key=lambda each: each.duration_s, default=None)
        self.stall_s = self._stall_s()
        lost_s = sum(loss.lost_s for loss in self.losses)
        # What little got through hides a silence that was there for most clients.
        if lost_s > 2 * max(self.peak_s, self.stall_s):
            self.stall_s = lost_s
        self.size_s = max(self.peak_s, self.stall_s)

    def _stall_s(self) -> float:
        """The longest time without an answer. A JVM stop gives it exactly; a silence does not."""
        stopped = max((stop.duration_s for stop in self.long_stops), default=0)
        if (silence := self.longest_silence) is None:
            return stopped
        blur = 0.7 if silence.estimated else 0.25
        if stopped and silence.duration_s <= stopped + blur:
            return stopped
        # Nor can it be longer than an operation that was caught in it.
        is_caught = max(silence.duration_s - blur, silence.duration_s / 2) <= self.peak_s
        return min(silence.duration_s, self.peak_s) if is_caught else silence.duration_s


class SymptomFinder:
    def __init__(
        self, timeline: Timeline, silences: Silences | None, threshold_ms: float | None
    ) -> None:
        self._timeline = timeline
        self._silences = silences
        self._given_ms = threshold_ms
        self._baselines: dict[int, Baseline] = {}
        self._stamp_step_s = 1.0

    def forget_from(self, time: float) -> None:
        """The timeline has changed from there on."""
        kept_from = self._timeline.kept_from
        self._baselines = {
            block: baseline
            for block, baseline in self._baselines.items()
            if kept_from <= block and baseline.learnt_until <= time
        }

    def baseline(self, time: float) -> Baseline:
        block = floor(time) // BLOCK_S * BLOCK_S
        if block not in self._baselines:
            learnt = baseline_of(self._timeline, block)
            if self._given_ms is not None:
                learnt = learnt._replace(threshold_ms=self._given_ms, in_a_stop_ms=self._given_ms)
            self._baselines[block] = learnt
        return self._baselines[block]

    def between(self, start: float, end: float) -> list[Symptom]:
        timeline = self._timeline
        steps = [source.stamp_step_s for source in timeline.sources_of("access")]
        self._stamp_step_s = max(steps, default=1)
        least_ms = self._given_ms or least_threshold_ms(timeline)
        symptoms: list[Symptom] = []
        for epoch in filled_seconds(timeline.tallies, start, end):
            if (peak_ms(timeline, epoch) or 0) >= least_ms:
                symptoms += self._slow_operations(epoch)
            for silence in self._ending_in(epoch):
                if 1000 * silence.duration_s >= (self._given_ms or 0):
                    symptoms.append(Symptom(silence.start, silence.end, epoch, silence=silence))
        for epoch in filled_seconds(timeline.stops.by_second, start, end):
            symptoms += self._long_stops(epoch)
        for epoch in filled_seconds(timeline.host, start, end) if self._silences else ():
            loss = loss_in(timeline, epoch)
            if loss and 1000 * loss.lost_s >= (self._given_ms or 0):
                symptoms.append(Symptom(epoch, epoch + 1, epoch, loss=loss))
        return symptoms

    def _ending_in(self, epoch: int) -> tuple[Silence, ...]:
        return self._silences.ending_in(epoch) if self._silences else ()

    def _slow_operations(self, epoch: int) -> Iterator[Symptom]:
        baseline, tally = self.baseline(epoch), self._timeline.tallies[epoch]
        placed = []
        for operation in tally.slowest:
            etime_ms = (operation.etime_ns or 0) / 1e6
            if etime_ms < min(baseline.threshold_ms, baseline.in_a_stop_ms):
                break
            start, end = search_span(operation, self._stamp_step_s)
            start, end = max(start, epoch - LONGEST_EPISODE_S), min(end, epoch + LONGEST_EPISODE_S)
            stops = self._timeline.stops.between(start, end)
            stops = [stop for stop in stops if stop.kind != "allocation"]
            silences = [
                silence
                for second in range(epoch, floor(end) + 2)
                for silence in self._ending_in(second)
            ]
            each = place(operation, self._stamp_step_s, stops, silences)
            if etime_ms >= baseline.threshold_ms or each.stopped_s >= each.etime_s / 2:
                placed.append(each)
        if placed:
            bar_ms = min(baseline.threshold_ms, 1000 * placed[-1].etime_s)
            slow = Counter[str]()
            for name, kind in tally.kinds.items():
                slow += Counter({name: Distribution((kind.etimes,)).count_from(bar_ms)})
            end = max(each.end for each in placed)
            start = max(min(each.start for each in placed), end - REACH_S)
            blur_s = self._stamp_step_s / 2
            if all(each.stops for each in placed):
                blur_s = 0
            elif slow.total() > len(placed):
                blur_s = 0.5  # those that were not kept may lie anywhere in the second
            yield Symptom(start, end, epoch, tuple(placed), slow, blur_s=blur_s)

    def _long_stops(self, epoch: int) -> Iterator[Symptom]:
        for stop in self._timeline.stops.whole_jvm(epoch):
            stop_ms = 1000 * stop.duration_s
            if floor(stop.end) == epoch and stop_ms >= (self._given_ms or LONG_STOP_MS):
                baseline = self.baseline(epoch)
                stands_out = baseline.usual_peak_ms is None or stop_ms >= baseline.in_a_stop_ms
                if stands_out and self._was_serving(stop):
                    yield Symptom(stop.start, stop.end, epoch, stop=stop)

    def _was_serving(self, stop: Stop) -> bool:
        """A GC log often reaches back much further than the access log beside it."""
        timeline = self._timeline
        if not timeline.sources_of("access"):
            return True
        return timeline.covered["access"].touch(stop.start - 2, stop.end)


def joined(symptoms: Iterable[Symptom]) -> list[list[Symptom]]:
    """Symptoms that overlap, or nearly. The longer one is, the wider the gap that it bridges."""
    groups: list[list[Symptom]] = []
    end = reach = -inf
    for symptom in sorted(symptoms, key=lambda symptom: (symptom.start, symptom.end)):
        bridge = min(1.0, max(0.3, symptom.end - symptom.start))
        is_near = symptom.start - symptom.blur_s <= max(reach, end + bridge)
        if is_near and symptom.start - groups[-1][0].start < LONGEST_EPISODE_S:
            groups[-1].append(symptom)
        else:
            groups.append([symptom])
        end = max(end, symptom.end + symptom.blur_s)
        reach = max(reach, symptom.end + symptom.blur_s + bridge)
    return groups
