"""Silences in a normally busy log.

Peak etime misses most pauses, because a request that arrives during one is not read, and so not
timed, until it is over. What remains is a silence, in which the server answered nobody. With stamps
finer than a second it is measured from the completions per 100 ms. With whole seconds it is
estimated from the dip and the burst. It belongs to the second in which traffic came back.
"""

from collections.abc import Iterator
from heapq import nlargest
from itertools import pairwise, repeat
from math import floor, sqrt
from operator import add
from statistics import median
from typing import NamedTuple

from lagscope.analysis.periods import count_from, lane_over, periods_of
from lagscope.model.observations import SLOTS_PER_SECOND
from lagscope.model.spans import overlap, time_within
from lagscope.model.timeline import Timeline, filled_seconds
from lagscope.parsers.access.totals import gaps

LONGEST_SILENCE_S = 300
BASELINE_S = 30
# A longer gap counts as a stall only with other evidence. Otherwise the server was just idle.
_BELIEVED_ALONE_S = 5
# A gap must have missed this many expected requests. By chance that happens twice in a billion.
_MISSED_OPERATIONS = 20
_LEAST_RATE = 4
_MISSED_CLUMPS = 14
_CLUMP_WHILE_UNKNOWN = 5
# For a normal distribution, two thirds of successive differences are under this many deviations.
_STEP_PER_DEVIATION = 1.37
_SLOT_S = 1 / SLOTS_PER_SECOND
_AFTERMATH_S = 3
_LEAST_LASTING_S = 3
_LEAST_BUSY_S = 5
_WAITING_MS = 500


class Silence(NamedTuple):
    start: float
    end: float
    usual_rate: float
    estimated: bool = False  # from counts per second, because the stamps are no finer
    proven: bool = True  # False: no second was empty, so some may have been answered throughout

    @property
    def duration_s(self) -> float:
        return self.end - self.start


class Traffic(NamedTuple):
    """What the seconds before a moment were like."""

    rate: float
    deviation: float

    @property
    def low(self) -> float:
        """A second with fewer results than this is out of the ordinary."""
        return self.rate - max(0.12 * self.rate, 2.5 * self.deviation)


def is_slow_only(timeline: Timeline) -> bool:
    """A slow-query log says nothing of how much was answered."""
    return any(source.slow_only for source in timeline.sources.values())


def traffic_before(timeline: Timeline, epoch: int) -> Traffic | None:
    busy = filled_seconds(timeline.ops, epoch - BASELINE_S, epoch)
    if len(busy) < 2 or is_slow_only(timeline):
        return None
    counts = list(map(timeline.ops.get, range(busy[0], busy[-1] + 1), repeat(0)))
    if len(counts) < BASELINE_S:
        del counts[0]  # the second in which traffic began is a part second
    rate = median(counts)
    return Traffic(rate, max(1.48 * median([abs(count - rate) for count in counts]), sqrt(rate)))


class Silences:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._found: dict[int, tuple[Silence, ...]] = {}

    def forget(self) -> None:
        """The timeline has changed."""
        self._found.clear()

    def ending_in(self, epoch: int) -> tuple[Silence, ...]:
        if epoch not in self._found:
            if epoch not in self._timeline.ops:
                return ()
            found = self._gaps(epoch) if self._timeline.tallies.slots(epoch) else self._dip(epoch)
            self._found[epoch] = tuple(each for each in found if self._is_believed(each, epoch))
        return self._found[epoch]

    def between(self, start: float, end: float) -> Iterator[tuple[int, Silence]]:
        """With the seconds in which they ended."""
        ops = self._timeline.ops
        if end - start > len(ops) and max(ops.values(), default=0) < _LEAST_RATE:
            return  # a quiet log has none
        if not (busy := filled_seconds(ops, start - 1, end)):
            return
        # Calm time must cost little, so only a few seconds are looked at closely.
        resumed = [at for at in busy if at - 1 not in ops and ops[at] + ops.get(at + 1, 0) > 1]
        suspects = {at + step for at in resumed if self._may_resume(at) for step in (0, 1)}
        steps = {source.stamp_step_s < 1 for source in self._timeline.sources_of("access")}
        if steps != {True}:
            suspects.update(self._after_dips(busy))
        if steps != {False}:
            suspects.update(self._after_gaps(busy))
        for epoch in sorted(at for at in suspects if start <= at < end):
            for silence in self.ending_in(epoch):
                yield epoch, silence

    def _may_resume(self, epoch: int) -> bool:
        last = self.previous_busy(epoch)
        return (
            last is not None and self._recent_peak(last) * (epoch - last + 1) >= _MISSED_OPERATIONS
        )

    def _after_dips(self, busy: list[int]) -> Iterator[int]:
        count = self._timeline.ops.get
        if max(map(count, busy, repeat(0))) < _LEAST_RATE:
            return  # a dip ends in a second that has more, so a quiet log costs nothing here
        for first in {at - at % BASELINE_S for at in busy}:
            counts = list(map(count, range(first - BASELINE_S, first + BASELINE_S), repeat(0)))
            rate = max(sum(counts[:BASELINE_S]), sum(counts[BASELINE_S:])) / BASELINE_S
            low = 2 * rate - 0.8 * max(_MISSED_OPERATIONS, 4 * sqrt(rate))
            pairs = list(map(add, counts[BASELINE_S - 4 :], counts[BASELINE_S - 3 :]))
            if rate >= _LEAST_RATE / 2 and min(pairs) <= (low := max(low, rate / 2)):
                dips = (at for at, pair in enumerate(pairs, first - 4) if pair <= low)
                yield from (at + step for at in dips for step in (1, 2, 3, 4))

    def _after_gaps(self, busy: list[int]) -> Iterator[int]:
        start, end = busy[0] - 2, busy[-1] + 1
        peak = max(map(self._timeline.ops.get, [*range(start - 3, busy[0]), *busy], repeat(0)))
        if peak >= _LEAST_RATE:
            least_ms = max(1000 * (_MISSED_OPERATIONS / peak - 2 * _SLOT_S), 1500 * _SLOT_S)
            blocks = self._timeline.blocks_between(start, end)
            yield from (floor(then) for _, then in gaps(blocks, start, end, least_ms))

    def lasting(self, written_until: float) -> Silence | None:
        """The silence that a busy log is in, or has left too recently to tell what it was."""
        ops, now = self._timeline.ops, floor(written_until)
        empty = (at for at in range(now - 1, now - 2 - _AFTERMATH_S, -1) if at not in ops)
        if (silent := next(empty, None)) is None or (last := self.previous_busy(silent)) is None:
            return None
        traffic = traffic_before(self._timeline, last)
        if traffic is None or len(filled_seconds(ops, last - BASELINE_S, last)) < _LEAST_BUSY_S:
            return None
        if traffic.rate < _LEAST_RATE / 2 or any(self.between(silent, now)):
            return None
        start = last + min(ops[last] / traffic.rate, 1)
        silence = Silence(start, silent + 1, traffic.rate, estimated=True)
        busy = filled_seconds(ops, last - LONGEST_SILENCE_S, last + 1)
        # Use the third longest earlier gap: clients that come in waves leave many, an earlier stall
        # only one.
        pauses = nlargest(3, (then - before - 1 for before, then in pairwise(busy)))
        missed = max(_MISSED_OPERATIONS, _MISSED_CLUMPS * self._clump(last))
        least_s = max(_LEAST_LASTING_S, missed / traffic.rate, 2 * pauses[-1])
        if silence.duration_s < least_s or self._nobody_waited(silence):
            return None
        return silence if self._timeline.knows("access", last) else None

    def stall_ms(self, epoch: int) -> float | None:
        """None until the log shows whether a silence was a stall or the end of the traffic."""
        timeline = self._timeline
        if epoch not in timeline.ops and not timeline.knows("access", epoch):
            return None
        last_busy = epoch if epoch in timeline.ops else self.previous_busy(epoch)
        if last_busy is None or self._recent_peak(last_busy) < _LEAST_RATE:
            return 0
        resumed = self._next_busy(epoch)
        if resumed is None:
            return None
        silences = self.ending_in(epoch) + self.ending_in(resumed) + self.ending_in(resumed + 1)
        return 1000 * time_within((each[:2] for each in silences), epoch, epoch + 1)

    def previous_busy(self, epoch: int) -> int | None:
        ops = self._timeline.ops
        return next(filter(ops.__contains__, range(epoch - 1, epoch - LONGEST_SILENCE_S, -1)), None)

    def _next_busy(self, epoch: int) -> int | None:
        ops = self._timeline.ops
        found = next(filter(ops.__contains__, range(epoch + 1, epoch + LONGEST_SILENCE_S)), None)
        if found is None and self._timeline.knows("access", epoch + LONGEST_SILENCE_S):
            return epoch + LONGEST_SILENCE_S
        return found

    def _recent_peak(self, epoch: int) -> int:
        count = self._timeline.ops.get
        return max(count(epoch, 0), count(epoch - 1, 0), count(epoch - 2, 0), count(epoch - 3, 0))

    def _busy_slots(self, epoch: int) -> list[int]:
        """Numbered from the start of the epoch, so that those of any two seconds subtract."""
        slots = self._timeline.tallies.slots(epoch)
        return [epoch * SLOTS_PER_SECOND + slot for slot, count in enumerate(slots) if count]

    def _gaps(self, epoch: int) -> list[Silence]:
        busy = self._busy_slots(epoch)
        if (previous := self.previous_busy(epoch)) is not None:
            busy = self._busy_slots(previous)[-1:] + busy
        found = (self._gap(last, then) for last, then in pairwise(busy) if then - last >= 3)
        return [silence for silence in found if silence]

    def _gap(self, last: int, then: int) -> Silence | None:
        began = last // SLOTS_PER_SECOND
        if self._recent_peak(began) * (then - last) * _SLOT_S < _MISSED_OPERATIONS / 2:
            return None
        traffic = traffic_before(self._timeline, began)
        if traffic is None or traffic.rate < _LEAST_RATE:
            return None
        tick, usual_longest = self._usual_steps(began)
        if then - last < max(usual_longest + 2, usual_longest * 1.5):
            return None
        # A cached clock stamps everything up to its next tick with the old time.
        silence = Silence((last + tick - 0.5) * _SLOT_S, (then + 0.5) * _SLOT_S, traffic.rate)
        return silence if silence.duration_s * traffic.rate >= _MISSED_OPERATIONS else None

    def _usual_steps(self, before: int) -> tuple[float, float]:
        """In slots: the log's clock tick, and the longest step that an ordinary second has."""
        longest: dict[int, int] = {}
        seconds = filled_seconds(self._timeline.tallies, before - BASELINE_S, before)
        busy = [slot for second in seconds for slot in self._busy_slots(second)]
        steps = [then - last for last, then in pairwise(busy)]
        for slot, step in zip(busy[1:], steps, strict=True):
            second = slot // SLOTS_PER_SECOND
            longest[second] = max(longest.get(second, 0), step)
        if not steps:
            return 1, SLOTS_PER_SECOND
        return median(steps), sorted(longest.values())[(len(longest) - 1) * 3 // 4]

    def _dip(self, epoch: int) -> list[Silence]:
        """Find silences in whole-second counts: empty seconds between two partial ones."""
        count = self._timeline.ops.get
        now, before = count(epoch, 0), (count(epoch - 1, 0), count(epoch - 2, 0))
        # A cheap test first: most seconds clearly follow no dip, and need no baseline.
        too_few = min(before) and 2 * max(now, count(epoch - 3, 0)) - sum(before) < 10
        if now < _LEAST_RATE or min(before) > 0.85 * now or too_few:
            return []
        first, traffic = self._start_of_dip(epoch)
        if traffic is None or traffic.rate < _LEAST_RATE:
            return []
        rate, low = traffic.rate, traffic.low
        shares = [count(second, 0) / rate for second in range(first, epoch)]
        # A slightly low second at either edge is chance, unless the silence begins or ends in it.
        while len(shares) > 2 and shares[0] > 0.7 and shares[1] > 0.1:
            first, shares = first + 1, shares[1:]
        while len(shares) > 2 and shares[-1] > 0.7 and shares[-2] > 0.1:
            shares.pop()
        if now < low or not shares or any(share > 0.1 for share in shares[1:-1]):
            return []
        missing = len(shares) - sum(shares)
        burst = (now - rate) / rate
        noise = traffic.deviation / rate
        caught_up = burst >= max(0.5 * min(missing, 1), 3 * noise)
        if missing < (
            max(0.15, 4 * noise) if caught_up else max(0.4, (6 if 0 in shares else 7) * noise)
        ):
            return []
        # With a cached clock, a second sometimes loses one tick, a fifth of its count. That is no
        # stall.
        if missing * rate < _MISSED_OPERATIONS or (min(shares) > 0.62 and not caught_up):
            return []
        # Waiting clients are answered in a burst, which hides how far the silence reached into its
        # last second.
        hidden = 0.45 if caught_up else 0.15
        start = first + shares[0]
        end = min(start + missing + hidden, epoch + 1)
        proven = 0 in shares and not any(shares[1:-1])
        return [Silence(start, end, rate, estimated=True, proven=proven)]

    def _start_of_dip(self, epoch: int) -> tuple[int, Traffic | None]:
        """Judged by the traffic before the dip, so that every second after it agrees on its end."""
        count = self._timeline.ops.get

        def back_from(second: int, low: float) -> int:
            while count(second - 1, 0) < low and epoch - second < LONGEST_SILENCE_S:
                second -= 1
            return second

        deepest = min(epoch - 1, epoch - 2, key=lambda second: count(second, 0))
        rough = traffic_before(self._timeline, (self.previous_busy(deepest) or deepest) + 1)
        traffic = rough and traffic_before(self._timeline, back_from(deepest, 0.7 * rough.rate))
        return back_from(epoch, traffic.low) if traffic else epoch, traffic

    def _is_believed(self, silence: Silence, epoch: int) -> bool:
        timeline = self._timeline
        if not all(
            second in timeline.ops or timeline.knows("access", second)
            for second in range(floor(silence.start), epoch)
        ):
            return False
        if self._nobody_waited(silence):
            return False
        after = [timeline.ops.get(epoch + step, 0) for step in range(_AFTERMATH_S)]
        rate, resumed = silence.usual_rate, max(after[:2])
        clump = self._clump(floor(silence.start))
        is_back = silence.duration_s <= _BELIEVED_ALONE_S and resumed >= 0.4 * rate
        is_burst = after[2] > 0 and resumed >= max(
            1.5 * max(rate, after[2]), rate + 4 * sqrt(clump * rate)
        )
        if (is_back or is_burst) and rate * silence.duration_s >= _MISSED_CLUMPS * clump:
            return True
        is_seen = self._stopped_s(silence) >= silence.duration_s / 2
        return is_seen or self._caught_requests(silence, epoch)

    def _clump(self, before: int) -> float:
        """How many requests tend to come together, as a browser's do. It is 1 for random ones."""
        ops = self._timeline.ops
        busy = filled_seconds(ops, before - 4 * BASELINE_S, before)
        counts = [ops.get(second, 0) for second in range(busy[0] + 1, before)] if busy else []
        if len(counts) < _LEAST_BUSY_S:
            return _CLUMP_WHILE_UNKNOWN
        # Measured between neighbouring seconds, so a change of level or an earlier stall hardly
        # matters.
        steps = sorted(abs(then - now) for now, then in pairwise(counts))
        variance = (steps[len(steps) * 2 // 3] / _STEP_PER_DEVIATION) ** 2
        return max(variance / max(median(counts), 1), 1)

    def _nobody_waited(self, silence: Silence) -> bool:
        """The server's sockets were watched throughout, and held no request: the clients left."""
        if silence.duration_s < _LEAST_LASTING_S:
            return False  # too short for the sockets to be sure to show it
        samples = self._timeline.host_samples(silence.start + 1, silence.end)
        return len(samples) >= silence.duration_s / 2 and all(
            each.means.get("socket_looks")
            and each.means.get("server_connections") is not None
            and each.means.get("server_wait_ms", 0) < _WAITING_MS
            and not each.waits
            for each in samples
        )

    def _caught_requests(self, silence: Silence, epoch: int) -> bool:
        """Whether more requests than usual, about as long as the silence, ended around it."""
        lane, began = lane_over(500 * silence.duration_s), floor(silence.start)

        def long_ones(start: int, end: int, step_s: int) -> list[int]:
            found = periods_of(self._timeline, start, end, step_s).values()
            return [sum(count_from(each.histogram, lane) for each in shapes) for shapes in found]

        caught = sum(
            long_ones(began - 1, min(began + 1, epoch - 1), 1) + long_ones(epoch - 1, epoch + 2, 1)
        )
        usual = long_ones(began - LONGEST_SILENCE_S, began - 1, BASELINE_S)
        # An export now and then is no evidence. An earlier stall's backlog is not what is usual.
        return caught > (2 + median(usual) if sum(map(bool, usual)) > 0.3 * len(usual) > 0.6 else 0)

    def _stopped_s(self, silence: Silence) -> float:
        """For how long the JVM, the process or the host was seen to stand still."""
        timeline = self._timeline
        stops = timeline.stops.between(silence.start, silence.end)
        stopped = sum(overlap(silence.start, silence.end, stop.start, stop.end) for stop in stops)
        samples = timeline.host_samples(silence.start, silence.end + 1)
        frozen = sum(each.means.get("server_stopped_ms", 0) * each.interval_s for each in samples)
        late = [each.means.get("timer_late_ms", 0) / 1000 for each in samples]
        return max(stopped, frozen / 1000, *late)
