"""The outliers of one server, kept up to date as lines arrive."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import nlargest
from math import inf
from typing import NamedTuple

from lagscope.analysis.baselines import BLOCK_S, FLOOR_MS, MATURE
from lagscope.analysis.episodes import Episode, is_same_shift, joined
from lagscope.analysis.impact import impact_of
from lagscope.analysis.silence import Silences
from lagscope.analysis.symptoms import SymptomFinder
from lagscope.analysis.symptoms.shifts import LASTS_S
from lagscope.analysis.symptoms.symptom import (
    LONGEST_EPISODE_S,
    Symptom,
    response_ms,
    shape_of,
)
from lagscope.analysis.verdicts import judge
from lagscope.model.inputs import Window
from lagscope.model.outliers import Outlier
from lagscope.model.timeline import Timeline
from lagscope.model.where import Where

OUTLIERS_KEPT = 5000
# How far apart two symptoms can be and still affect each other or a verdict.
_MARGIN_S = 3
_STILL_GOING_S = 2
_OPERATIONS_KEPT = 5
_NEVER_HELD_BACK_S = 10
# A shift that lasts this long is the new normal, and is no longer shown as going on.
_LONGEST_SHIFT_S = 3600
_SHIFT_END_STEP_S = 10


class _Entry(NamedTuple):
    outlier: Outlier
    symptoms: tuple[Symptom, ...]  # dropped once the timeline has let go of its seconds
    is_shown: bool
    doubts: tuple[tuple[str, float], ...]  # slow requests whose shapes were hardly known yet
    is_held_back: bool  # until the log is no longer young, or has ended
    afterwards: Outlier | None = None  # a shift as it is worded once it is over

    @property
    def bridge_s(self) -> float:
        return max((each.bridge_s for each in self.symptoms), default=0)


class OutlierTracker:
    def __init__(
        self,
        timeline: Timeline,
        silences: Silences | None,
        threshold_ms: float | None,
        window: Window,
        expected: Sequence[Where] = (),
        selected: Timeline | None = None,
    ) -> None:
        """`expected` requests are never outliers.

        `selected` has the requests that meet a condition. Only outliers that hit one are listed.
        """
        self.edition = 0
        self.dropped = 0  # the smallest, past OUTLIERS_KEPT
        self.threshold_ms = threshold_ms or FLOOR_MS  # of all shapes together, as last revised
        self._timeline = timeline
        self._given_ms = threshold_ms
        self._finder = SymptomFinder(timeline, silences, threshold_ms, expected)
        self._window = window
        self._selected = selected
        self._silences = silences
        self._closed: list[_Entry] = []  # their seconds have left the timeline
        self._open: list[_Entry] = []  # in order of time
        self._shifts: list[_Entry] = []  # apart, so that they swallow no other incident
        self._unannounced_shifts = 0
        self._examined_until = self._announced_until = self._doubted_at = -inf

    def outliers(self) -> list[Outlier]:
        return self._listed([*_folded([*self._closed, *self._open]), *self._shifts])

    def ongoing(self) -> list[Outlier]:
        return self._listed(
            each for each in (*self._latest(), *self._shifts) if each.outlier.ongoing
        )

    def revise(self, changed_from: float, until: float, written_until: float | None = None) -> None:
        """Examine the seconds before `until` that are new, or that changed from `changed_from` on.

        A followed log gives `written_until`: up to then, a silence is real and not just buffering.
        """
        self._take_renamings()
        if self._selected and self._silences:
            self._silences.forget()  # the engine does this only for the timeline that it counts
        since = max(min(changed_from, self._examined_until), self._timeline.kept_from)
        self._examined_until = until
        since, symptoms, shifts = self._finder.between(since, until)
        if written_until is not None:
            symptoms += self._finder.lasting_silence(written_until)
        reopened = self._reopen(since, min([since, *(each.start for each in symptoms)]))
        earlier = (each for entry in reopened for each in entry.symptoms)
        symptoms += [each for each in earlier if each.epoch < since and not each.ongoing]
        settled = [entry for entry in reopened if entry.outlier.end < since - _MARGIN_S]
        entries = [self._entry(group, settled, written_until) for group in joined(symptoms)]
        self._open += entries
        self.edition += entries != reopened
        for shift in shifts:
            self._add_shift(shift)
        self._follow_shifts(until)
        self._close_old()
        self._withdraw_the_usual(until)
        if self._given_ms is None and (overall := self._finder.baselines.overall):
            self.threshold_ms = overall.slow_ms

    def conclude(self, settled_until: float) -> list[Outlier]:
        """The outliers that have ended since the last call, now that nothing more can join them."""
        fresh = []
        for entry in self._latest():
            if entry.outlier.start > self._announced_until:
                if not self._is_over(entry, settled_until):
                    break
                fresh.append(entry)
        self._announced_until = max([self._announced_until, *(e.outlier.end for e in fresh)])
        fresh += self._shifts[len(self._shifts) - self._unannounced_shifts :]
        self._unannounced_shifts = 0
        return self._listed(fresh)

    def learn_from(self, tail: Timeline) -> None:
        """Learn what is usual from the lines that a followed log already had."""
        self._finder.learn_from(tail)

    def _take_renamings(self) -> None:
        for _, names in self._timeline.renamings:
            self._finder.rename(names)
            for entries in (self._closed, self._open):
                entries[:] = [_renamed(each, names) for each in entries]
        for timeline in filter(None, (self._timeline, self._selected)):
            timeline.renamings.clear()

    def _latest(self) -> list[_Entry]:
        return _folded([*self._closed[-1:], *self._open])

    def _listed(self, entries: Iterable[_Entry]) -> list[Outlier]:
        return [
            self._so_far(each.outlier) if each.outlier.ongoing else each.outlier
            for each in entries
            if each.is_shown and not each.is_held_back
            if self._window.touches(each.outlier.start, each.outlier.end)
        ]

    def _so_far(self, outlier: Outlier) -> Outlier:
        """Symptoms reach to the end of their second, which may not have come yet."""
        now = self._examined_until
        if outlier.end <= now:
            return outlier
        return outlier._replace(start=min(outlier.start, now), end=now)

    def _is_over(self, entry: _Entry, settled_until: float) -> bool:
        outlier = entry.outlier
        if settled_until == inf:
            return True
        if outlier.ongoing or outlier.end + max(_MARGIN_S, entry.bridge_s) > settled_until:
            return False
        # Slow requests may be the start of a shift, which is then announced in their place.
        shifting_since = self._finder.shifts.likely.get(outlier.shape or "", inf)
        may_be_shift = outlier.sign == "slow" and shifting_since <= outlier.end
        return not may_be_shift or settled_until > outlier.end + 2 * LASTS_S

    def _reopen(self, since: float, earliest: float) -> list[_Entry]:
        """Take back the entries that new symptoms may join, or that are examined again."""
        reopened: list[_Entry] = []
        while self._open:
            last = self._open[-1]
            end = last.outlier.end + last.bridge_s
            is_near = end >= max(earliest - _MARGIN_S, since - 2 * LONGEST_EPISODE_S)
            if not (is_near or last.outlier.ongoing):
                break
            reopened.insert(0, self._open.pop())
        return reopened

    def _entry(
        self,
        symptoms: Sequence[Symptom],
        settled: Sequence[_Entry] = (),
        written_until: float | None = None,
    ) -> _Entry:
        for entry in settled:
            if entry.symptoms == tuple(symptoms) and not entry.outlier.ongoing:
                return entry
        episode = Episode(symptoms, self._timeline)
        if written_until is not None:
            reach_s = max(_STILL_GOING_S, *(each.bridge_s for each in symptoms))
            is_recent = episode.end + reach_s > written_until
            episode.ongoing = is_recent or any(each.ongoing for each in symptoms)
        return self._judged(episode)

    def _judged(self, episode: Episode) -> _Entry:
        outlier = judge(episode, self._timeline)
        examples = (episode.sign == "errors" and episode.failed) or list(outlier.operations)
        # `request` is to be an example of `shape`.
        examples = sorted(examples, key=lambda each: each.shape != episode.shape)
        outlier = outlier._replace(
            sign=episode.sign,
            shape=episode.shape,
            usual_ms=episode.usual_ms,
            errors=episode.errors,
            ongoing=episode.ongoing,
            impact=impact_of(episode, self._timeline, self._finder.baselines.known),
            operations=tuple(examples[:_OPERATIONS_KEPT]),
        )
        doubts = () if self._given_ms else _doubts(episode)
        is_tentative = all(each.is_tentative for each in episode.baselines.values())
        is_held_back = bool(doubts) and is_tentative and episode.peak_s < _NEVER_HELD_BACK_S
        is_shown = self._selected is None or episode.hit_any_of(self._selected)
        return _Entry(outlier, episode.symptoms, is_shown, doubts, is_held_back)

    def _add_shift(self, shift: Symptom) -> None:
        self.edition += 1
        for place, entry in enumerate(self._shifts):
            if entry.symptoms and all(is_same_shift(shift, each) for each in entry.symptoms[:1]):
                if entry.outlier.start >= self._timeline.kept_from:
                    self._shifts[place] = self._shift_entry([*entry.symptoms, shift])
                return
        self._shifts.append(self._shift_entry([shift]))
        self._unannounced_shifts += 1
        if len(self._shifts) > OUTLIERS_KEPT:
            del self._shifts[0]
            self.dropped += 1

    def _shift_entry(self, symptoms: Sequence[Symptom]) -> _Entry:
        """Word the shift both as ongoing and as over, since its first seconds may be gone by its
        end.
        """
        episode = Episode(symptoms, self._timeline)
        afterwards = self._judged(episode).outlier
        episode.ongoing = True
        return self._judged(episode)._replace(afterwards=afterwards)

    def _follow_shifts(self, until: float) -> None:
        ended = self._finder.shifts.ended
        lasting = [(place, each) for place, each in enumerate(self._shifts) if each.outlier.ongoing]
        for place, entry in lasting:
            outlier, limit = entry.outlier, entry.outlier.start + _LONGEST_SHIFT_S
            end = max(ended.get(each.shift, inf) for each in entry.symptoms if each.shift)
            now = until if until < inf else max(self._timeline.ops, default=0) + 1
            if entry.afterwards and (end < inf or now >= limit):
                outlier = entry.afterwards._replace(end=max(min(end, limit), entry.afterwards.end))
            elif until == inf or now >= outlier.end + _SHIFT_END_STEP_S:
                outlier = outlier._replace(end=max(now, outlier.end))
            self.edition += outlier is not entry.outlier
            self._shifts[place] = entry._replace(outlier=outlier)
        if not lasting:
            ended.clear()

    def _close_old(self) -> None:
        while self._open and self._open[0].outlier.end < self._timeline.kept_from:
            oldest = self._open.pop(0)._replace(symptoms=())
            self._closed[-1:] = _folded([*self._closed[-1:], oldest])
        if len(self._closed) > OUTLIERS_KEPT * 1.1:
            self.dropped += len(self._closed) - OUTLIERS_KEPT
            kept = nlargest(OUTLIERS_KEPT, self._closed, key=_weight)
            self._closed = sorted(kept, key=lambda each: each.outlier.start)

    def _withdraw_the_usual(self, until: float) -> None:
        """Drop requests that stood out only because their shapes had hardly been seen."""
        if until < self._doubted_at + 2 * BLOCK_S:
            return
        self._doubted_at = until
        baselines = self._finder.baselines
        holds_back = until < inf and baselines.is_young

        def is_usual(entry: _Entry) -> bool:
            end, leniently = entry.outlier.end, entry.is_held_back
            return all(baselines.is_ordinary(each, end, ms, leniently) for each, ms in entry.doubts)

        for entries in (self._closed, self._open):
            kept = [
                each._replace(is_held_back=False) if each.is_held_back and not holds_back else each
                for each in entries
                if not (each.doubts and is_usual(each))
            ]
            self.edition += kept != entries
            entries[:] = kept


def _doubts(episode: Episode) -> tuple[tuple[str, float], ...]:
    """The episode's requests, if it is only a few slow ones of shapes that were hardly known."""
    is_only_slow = all(0 < each.slow.total() <= 2 and not each.shift for each in episode.symptoms)
    if not is_only_slow or any(each.requests >= MATURE for each in episode.baselines.values()):
        return ()
    if any(each.stops or each.operation.unindexed for each in episode.operations):
        return ()
    operations = [each.operation for each in episode.operations]
    doubts = tuple((shape_of(each, episode.baselines), response_ms(each)) for each in operations)
    bars_ms = {shape: each.slow_ms for shape, each in episode.baselines.items()}
    # Those under their bars were listed for coming together, which no later baseline excuses.
    return doubts if all(ms >= bars_ms.get(shape, 0) for shape, ms in doubts) else ()


def _renamed(entry: _Entry, names: Mapping[str, str]) -> _Entry:
    if (shape := entry.outlier.shape or "") not in names:
        return entry
    doubts = tuple((names.get(each, each), ms) for each, ms in entry.doubts)
    return entry._replace(outlier=entry.outlier._replace(shape=names[shape]), doubts=doubts)


def _weight(entry: _Entry) -> tuple[bool, float]:
    return entry.outlier.sign == "errors", entry.outlier.size_ms


def _folded(entries: Iterable[_Entry]) -> list[_Entry]:
    """A long incident is judged LONGEST_EPISODE_S at a time, and listed under its first verdict."""
    folded: list[_Entry] = []
    for entry in entries:
        first, then = (folded[-1] if folded else entry).outlier, entry.outlier
        was_cut = folded and first.end - first.start >= LONGEST_EPISODE_S - _MARGIN_S
        if was_cut and then.sign == first.sign and then.start <= first.end + _MARGIN_S:
            whole = first._replace(
                end=max(first.end, then.end),
                peak_ms=max(first.peak_ms or 0, then.peak_ms or 0) or None,
                stall_ms=max(first.stall_ms or 0, then.stall_ms or 0) or None,
                slow_ops=first.slow_ops + then.slow_ops,
                errors=first.errors + then.errors,
                ongoing=then.ongoing,
                impact=first.impact.continued(then.impact),
            )
            folded[-1] = folded[-1]._replace(outlier=whole, symptoms=entry.symptoms)
        else:
            folded.append(entry)
    return folded
