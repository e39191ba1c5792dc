"""Whether waits are overdue, judged by what is usual for the same peer.

Long polls, slow reports and idle pools make any fixed limit wrong. So for each of several ages, it
learns how many connections usually wait that long at the same time. Waits are overdue when clearly
more connections than that have waited for twice as long.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from heapq import nlargest
from math import inf, sqrt

from lagscope.model.waits import Wait, WaitKind
from lagscope.sources.waits.connections import Span

AGES_S = tuple(0.025 * 2**step for step in range(12))
_NONE = (0,) * len(AGES_S)
_YOUNG_POLL, _LONG_POLL = AGES_S.index(0.8), AGES_S.index(6.4)
_SECONDS_KEPT = 300  # in which there was any traffic
_LEARNING_S = 3
_YOUNG_SECONDS = 10  # with less traffic seen than this, only long waits are judged
_YOUNG_FROM = AGES_S.index(0.8)
_STANDING_S = 1.0
_GAP_S = 0.25  # two waits that are closer than this are one
_NEW_USUAL_S = 60  # a wait that lasts this long while others are answered is how things are now
_LONGEST_S = 600
_FEW = 2


class Condition:
    """Turns samples of a yes-or-no state, such as being stopped, into `Wait`s."""

    def __init__(self, kind: WaitKind, address: str, via: str = "") -> None:
        self.current: Wait | None = None
        self._blank = Wait(kind, 0, 0, address, via, waiting=0, ongoing=True)
        self._ended: list[Wait] = []
        self._looked: float | None = None
        self._given_up = False

    def look(self, now: float, waiting: int, detail: str = "", since: float | None = None) -> None:
        """Without `since`, a change is dated half a short step back: it came between two looks."""
        margin = min((now - (self._looked or now)) / 2, 0.05)
        if since and self._looked:  # it did not hold at the look before
            since = max(since, self._looked - 0.05)
        self._looked = now
        self._given_up &= waiting > 0
        if waiting and not self._given_up:
            wait = self.extend(Span(since or now - margin, now), waiting, detail)
            self._given_up = wait.duration_s > _LONGEST_S
        elif self.current:
            self.extend(Span(now, self.current.end + margin), 0, detail)
        if self._given_up or not waiting:
            self.end()

    def extend(self, span: Span, waiting: int, detail: str = "") -> Wait:
        wait = self.current or self._blank._replace(start=round(span.start, 3))
        end = max(wait.end, round(span.end, 3))
        self.current = wait._replace(
            end=end,
            waiting=max(wait.waiting, int(waiting)),
            longest_ms=round(1000 * (end - wait.start)),
            detail=detail or wait.detail,
        )
        return self.current

    def end(self) -> None:
        if self.current:
            self._ended.append(self.current._replace(ongoing=False))
            self.current = None

    def take(self) -> list[Wait]:
        """Those that have ended since this was last asked, and the one that goes on."""
        ended, self._ended = self._ended, []
        return [*ended, self.current] if self.current else ended


class WaitJudge:
    """For one kind of wait at one listener or peer."""

    def __init__(self, kind: WaitKind, address: str, via: str, watched_from: float) -> None:
        self._condition = Condition(kind, address, via)
        # A request must take some time to answer, but need take none to be read.
        self._takes_time = kind in ("unanswered", "backend")
        self._judged_from = watched_from + _LEARNING_S * self._takes_time
        self._standing_before = watched_from if self._takes_time else -inf
        self._usual: Sequence[int] = _NONE
        self._second: Sequence[int] | None = None  # the most that waited at once, for each age
        self._was_overdue = self._has_answered = False
        self._held_back: list[Sequence[int]] = []  # nothing is learnt from a wait while it lasts
        self._calm: deque[Sequence[int]] = deque(maxlen=_SECONDS_KEPT)
        self._all: deque[Sequence[int]] = deque(maxlen=_SECONDS_KEPT)
        self._unlearnt = 0
        self._mean_waiting = 0.0  # at a look
        self.is_filling = False  # many more wait than usual, though none is overdue yet

    @property
    def current(self) -> Wait | None:
        return self._condition.current

    @property
    def crowded(self) -> bool:
        """Overdue, and not merely one slow request."""
        wait = self._condition.current
        return wait is not None and (wait.waiting > 1 or not self._takes_time)

    @property
    def usual_ms(self) -> float | None:
        if len(self._calm) < _YOUNG_SECONDS:
            return None
        unreached = (age for age, count in zip(AGES_S, self._usual, strict=True) if not count)
        return next((round(1000 * age) for age in unreached), None)

    def look(self, now: float, waiting: list[Span], answered: Sequence[Span] = ()) -> float:
        """Returns the age in ms of the oldest that is waiting, other than the usual long polls."""
        self._has_answered |= bool(answered)
        self.is_filling = len(waiting) > 2 * self._mean_waiting + _FEW + 1
        self._mean_waiting += (len(waiting) - self._mean_waiting) / 20
        if self._takes_time and not (waiting or answered or self.current):
            return 0
        spans = [span for span in (*waiting, *answered) if span.end - span.start >= AGES_S[0]]
        spans.sort(key=self._age, reverse=True)
        ages = [-self._age(span) for span in spans]
        counts = [bisect_right(ages, -age) for age in AGES_S] if spans else _NONE
        self._second = tuple(map(max, self._second, counts)) if self._second else counts
        if now >= self._judged_from:
            self.is_filling |= counts[0] > 2 * self._usual[0] + _FEW * self._takes_time
            self._judge(now, spans, counts, answered)
        starts = sorted(span.start for span in waiting)
        if self._usual[_LONG_POLL] and self._has_answered:
            del starts[: self._usual[_YOUNG_POLL]]
        return 1000 * (now - starts[0]) if starts else 0

    def close_second(self) -> list[Wait]:
        if self._second:
            self._held_back.append(self._second)
        self._second = None
        wait = self._condition.current
        if wait and wait.duration_s > (_NEW_USUAL_S if wait.answered else _LONGEST_S):
            self._condition.end()
            self._standing_before, self._judged_from = wait.end, wait.end + _LEARNING_S
            self._calm.clear()
            self._was_overdue = False
        if not self.current:
            self._learn()
        return self._condition.take()

    def _age(self, span: Span) -> float:
        """A wait that began before we started watching may go on for ever, as replication does."""
        age = span.end - span.start
        return inf if span.start < self._standing_before and age >= _STANDING_S else age

    def _judge(
        self, now: float, spans: list[Span], counts: Sequence[int], answered: Sequence[Span]
    ) -> None:
        condition = self._condition
        first = _YOUNG_FROM if self._takes_time and len(self._calm) < _YOUNG_SECONDS else 1
        overdue: list[Span] = []
        for step in range(first, len(AGES_S)):
            usual = self._usual[step - 1]
            if counts[step] > usual + 1.5 * sqrt(usual):
                # The oldest are those that usually wait far longer still.
                overdue = spans[self._usual[min(step + 1, len(AGES_S) - 1)] : counts[step]]
                break
        overdue = [span for span in overdue if self._age(span) < inf]
        if overdue:
            whole = Span(min(span.start for span in overdue), max(span.end for span in overdue))
            if condition.current and whole.start - condition.current.end >= _GAP_S:
                condition.end()
            earlier_ms = condition.current.longest_ms if condition.current else 0
            condition.current = condition.extend(whole, len(overdue))._replace(
                longest_ms=max(earlier_ms, round(1000 * self._age(overdue[0]))),
                usual_ms=self.usual_ms,
            )
            self._was_overdue = True
        if wait := condition.current:
            others = sum(
                wait.start < span.start and span.end < wait.end - 0.05 for span in answered
            )
            condition.current = wait._replace(answered=wait.answered + others)
            if not overdue and now - wait.end >= _GAP_S:
                condition.end()

    def _learn(self) -> None:
        """Learn from a few overdue waits, which may be rare reports, but never from a crowd."""
        for counts in self._held_back:
            self._all.append(counts)
            more = max(count - usual for count, usual in zip(counts, self._usual, strict=True))
            if not self._was_overdue or more <= _FEW:
                self._calm.append(counts)
        self._unlearnt += len(self._held_back)
        self._held_back, self._was_overdue = [], False
        if self._unlearnt > len(self._calm) // 30:
            self._unlearnt = 0
            # The usual count is the one reached in one calm second in twenty, or in a third of all
            # seconds.
            rarest = len(self._calm) // 20 + 2 if self._takes_time else len(self._calm) // 10 + 3
            calm = _nth_largest(self._calm, rarest)
            self._usual = tuple(map(max, calm, _nth_largest(self._all, len(self._all) // 3 + 10)))


def _nth_largest(seconds: Sequence[Sequence[int]], n: int) -> Sequence[int]:
    busy = [counts for counts in seconds if counts[0]]
    return (
        [nlargest(n, column)[-1] for column in zip(*busy, strict=True)] if len(busy) >= n else _NONE
    )
