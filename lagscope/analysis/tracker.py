"""The outliers of one server, kept up to date as lines arrive."""

from heapq import nlargest
from math import inf
from typing import NamedTuple

from lagscope.analysis.baselines import FLOOR_MS
from lagscope.analysis.episodes import LONGEST_EPISODE_S, Episode, Symptom, SymptomFinder, joined
from lagscope.analysis.silence import Silences
from lagscope.analysis.verdicts import judge
from lagscope.model.inputs import Window
from lagscope.model.outliers import Outlier
from lagscope.model.timeline import Timeline

OUTLIERS_KEPT = 5000
# How far apart two symptoms can be and still affect each other or a verdict.
_MARGIN_S = 3


class _Entry(NamedTuple):
    outlier: Outlier
    symptoms: tuple[Symptom, ...]


class OutlierTracker:
    def __init__(
        self,
        timeline: Timeline,
        silences: Silences | None,
        threshold_ms: float | None,
        window: Window,
    ) -> None:
        self.edition = 0
        self.dropped = 0  # the smallest, past OUTLIERS_KEPT
        self.threshold_ms = threshold_ms or FLOOR_MS  # as of the latest revision
        self._timeline = timeline
        self._finder = SymptomFinder(timeline, silences, threshold_ms)
        self._window = window
        self._closed: list[Outlier] = []  # their seconds have left the timeline
        self._open: list[_Entry] = []  # in order of time
        self._examined_until = -inf
        self._announced_until = -inf

    def outliers(self) -> list[Outlier]:
        every = (*self._closed, *(entry.outlier for entry in self._open))
        return [each for each in every if self._window.touches(each.start, each.end)]

    def revise(self, changed_from: float, until: float) -> None:
        """Examine the seconds before `until` that are new, or changed from `changed_from` on."""
        timeline = self._timeline
        since = max(min(changed_from, self._examined_until), timeline.kept_from)
        self._examined_until = until
        self._finder.forget_from(changed_from)
        symptoms = self._finder.between(since, until)
        reach = min([since, *(symptom.start for symptom in symptoms)])
        reopened: list[_Entry] = []
        while self._open and self._open[-1].outlier.end >= reach - _MARGIN_S:
            if self._open[-1].outlier.end < since - 2 * LONGEST_EPISODE_S:
                break
            reopened.insert(0, self._open.pop())
            symptoms += [symptom for symptom in reopened[0].symptoms if symptom.epoch < since]
        settled = [entry for entry in reopened if entry.outlier.end < since - _MARGIN_S]
        entries = [self._entry(group, settled) for group in joined(symptoms)]
        self._open += entries
        self.edition += entries != reopened
        self._close_old()
        if until < inf and timeline.tallies:
            self.threshold_ms = self._finder.baseline(until - _MARGIN_S).threshold_ms

    def conclude(self, settled_until: float) -> list[Outlier]:
        """The outliers that have ended since the last call, now that nothing more can join them."""
        fresh = [
            outlier
            for outlier, _ in self._open
            if outlier.start > self._announced_until and outlier.end + _MARGIN_S <= settled_until
        ]
        if fresh:
            self._announced_until = max(outlier.end for outlier in fresh)
        return [each for each in fresh if self._window.touches(each.start, each.end)]

    def _entry(self, symptoms: list[Symptom], settled: list[_Entry]) -> _Entry:
        for entry in settled:
            if entry.symptoms == tuple(symptoms):
                return entry
        episode = Episode(symptoms, self._finder.baseline(min(each.epoch for each in symptoms)))
        return _Entry(judge(episode, self._timeline), episode.symptoms)

    def _close_old(self) -> None:
        while self._open and self._open[0].outlier.end < self._timeline.kept_from:
            self._closed.append(self._open.pop(0).outlier)
        if len(self._closed) > OUTLIERS_KEPT * 1.1:
            self.dropped += len(self._closed) - OUTLIERS_KEPT
            self._closed = nlargest(OUTLIERS_KEPT, self._closed, key=lambda each: each.size_ms)
