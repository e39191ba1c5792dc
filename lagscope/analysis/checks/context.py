"""An episode together with what surrounded it: all that a check may look at."""

import re
from collections import Counter
from copy import copy
from functools import cached_property, partial
from math import ceil, floor

from lagscope.analysis.attribution import Delay
from lagscope.analysis.checks.counters import Counters
from lagscope.analysis.episodes import Episode
from lagscope.analysis.placing import Placed, onto_waits
from lagscope.analysis.silence import Silence, traffic_before
from lagscope.analysis.symptoms.kernel import LEAST_CROWD, RESENT_AFTER_S, is_belied
from lagscope.model.findings import Span
from lagscope.model.observations import Cell, HostSample, Note, Stop
from lagscope.model.spans import Spans, overlap, time_within
from lagscope.model.tallies import cells_of
from lagscope.model.timeline import Timeline, filled_seconds
from lagscope.model.waits import Wait, WaitKind, latest_waits

WRITES = frozenset(("ADD", "MODIFY", "MODIFYDN", "DELETE", "POST", "PUT", "PATCH"))
_DELAYS_KEPT = 50
_START_OF_SHIFT_S = 60
_RETIRED_S = 5
_MANY = 4
_LOCAL = re.compile(r"127\.|\[::1\]|localhost\b|unix:")


class EpisodeContext:
    def __init__(self, episode: Episode, timeline: Timeline) -> None:
        if episode.shift:  # it may go on for days, and its cause shows when it begins
            episode = copy(episode)
            episode.end = min(episode.end, episode.start + _START_OF_SHIFT_S)
        self.episode = episode
        self.timeline = timeline
        self.path: tuple[str, ...] = ()  # the back ends that lead to the one being checked
        self.size_s = max(episode.size_s, 0.001)
        self.counters = Counters(episode, timeline)
        first = floor(episode.start)
        self.seconds = range(first, max(ceil(episode.end), first + 1))
        self.traffic = traffic_before(timeline, self.seconds.start)
        self.stamp_step_s = max((s.stamp_step_s for s in timeline.sources_of("access")), default=1)
        self.waits = [] if episode.shift else self._waits()
        self.operations = [
            onto_waits(op, self.stamp_step_s, self.waits) for op in episode.operations
        ]
        self.slowest = self.operations[0] if self.operations else None
        self.silent_spans = [self._silent_span(each) for each in episode.silences]
        writes = sum(count for kind, count in episode.slow_by_kind.items() if kind in WRITES)
        self.only_writes = writes > 0 and writes >= 0.9 * episode.slow_ops
        silences = ((each.start, each.end) for each in episode.silences)
        silent_s = time_within(silences, episode.start - 1, episode.end + 1)
        stopped_s = max((stop.duration_s for stop in episode.long_stops), default=0)
        halts = (w.duration_s for w in self.waits_of("stopped", "down"))
        # Whether the size of the episode is mostly time in which nobody was answered.
        self.stood_still = max(stopped_s, silent_s, *halts) >= 0.5 * self.size_s

    @property
    def address(self) -> str:
        """Of the back end being checked; empty for the server itself."""
        return self.path[-1] if self.path else ""

    def inside(self, address: str) -> "EpisodeContext | None":
        """The same episode with a back end in the server's place, if it runs on this host."""
        known = (each for sample in self.counters.samples for each in sample.backends)
        if not (
            _LOCAL.match(address) or any(each.pid and each.address == address for each in known)
        ):
            return None
        if self.episode.shift:
            return None
        inner = copy(self)
        inner.path = (*self.path, address)
        inner.counters = Counters(self.episode, self.timeline, address)
        return inner

    def name_of(self, address: str) -> str:
        """`postgres (:5432)` for a back end on this host, and otherwise its address."""
        known = (each for sample in self.counters.samples for each in sample.backends)
        process = next((each.process for each in known if each.address == address and each.pid), "")
        return f"{process} (:{address.rpartition(':')[2]})" if process else address

    def waits_of(self, *kinds: WaitKind) -> list[Wait]:
        return [wait for wait in self.waits if wait.kind in kinds and wait.address == self.address]

    @property
    def peers(self) -> set[str]:
        """The addresses that it has connections to."""
        known = (each for sample in self.counters.samples for each in sample.backends)
        return {each.address for each in known if each.via == self.address} - {*self.path}

    def seen_at_peers(self) -> list[Wait]:
        """Each second in which a peer was waited for long enough to matter, unusual or not."""
        return [
            Wait("backend", s.epoch, s.epoch + 1, peer.address, peer.via, round(waiting), wait_ms)
            for s in self.counters.samples
            for peer in s.backends
            if peer.via == self.address and (waiting := peer.readings.get("waiting", 0))
            if (wait_ms := peer.readings.get("wait_ms", 0)) >= 200 * self.size_s
        ]

    def crowds_at_peers(self) -> list[Wait]:
        def usual(address: str) -> float:
            return self.counters.usual_of(partial(_waiting_for, address)) or 0

        return [w for w in self.seen_at_peers() if w.waiting >= LEAST_CROWD + 2 * usual(w.address)]

    def span_of(self, wait: Wait) -> Span:
        """The wait's span, up to the next look at the sockets: it may have lasted till then."""
        return wait.start - 0.05, wait.end + 1 / max(self.counters.worst("socket_looks"), 3)

    def marks(self, before_s: float) -> list[Note]:
        start, end = self.episode.start - before_s, self.episode.end + 1
        return [m for m in self.timeline.marks if m.time is not None and start <= m.time <= end]

    def usual_s(self, placed: Placed) -> float:
        return (self.episode.usual_ms_of(placed.operation) or 0) / 1000

    def upstream_s(self, placed: Placed) -> float:
        """The part of its lost time that the log puts down to a back end."""
        upstream_s = min((placed.operation.upstream_ns or 0) / 1e9, placed.etime_s)
        return max(0, upstream_s - self.usual_s(placed))

    @cached_property
    def cells(self) -> list[Cell]:
        """The counts of all that was answered meanwhile, slow or not."""
        seconds = filled_seconds(self.timeline.ops, self.seconds.start, self.seconds.stop)
        return [cell for epoch in seconds for cell in cells_of(self.timeline.tallies[epoch])]

    @property
    def failed_at_once(self) -> bool:
        """Whether it is a burst of instant errors. No shortage of a resource can explain those."""
        slow_errors = any(each.operation.server_error for each in self.operations)
        return self.episode.sign == "errors" and not slow_errors

    @property
    def has_failures(self) -> bool:
        return any(cell.server_errors or cell.failed_backend for cell in self.cells)

    @property
    def failing_backend(self) -> str | None:
        """The one that most failures and retries came from."""
        counts = Counter[str | None]()
        for cell in self.cells:
            if cell.failed_backend or cell.server_errors:
                counts[cell.failed_backend or cell.backend] += cell.ops
        name, count = counts.most_common(1)[0] if counts else (None, 0)
        return name if count >= 0.7 * counts.total() else None

    @cached_property
    def kinds(self) -> Counter[str]:
        """How many operations of each kind were answered, slow or not."""
        tallies, counts = self.timeline.tallies, Counter[str]()
        for epoch in filled_seconds(tallies, self.seconds.start - 1, self.seconds.stop + 1):
            counts.update({name: kind.ops for name, kind in tallies[epoch].kinds.items()})
        return counts

    @property
    def reads_spared(self) -> bool:
        if not self.only_writes or self.episode.slow_ops < 2 or self.episode.silences:
            return False
        return sum(self.kinds[kind] for kind in WRITES) <= self.kinds.total() / 2

    @cached_property
    def delays(self) -> list[Delay]:
        """The lost time, longest first. Where delays overlap, only the longest is kept."""
        episode = self.episode
        if self.failed_at_once:
            return [Delay(episode.start, episode.end)]
        every = [
            *(Delay(op.start, op.end, 1, op, self.usual_s(op)) for op in self.operations),
            *(Delay(*span) for span in self.silent_spans),
            *(Delay(stop.start, stop.end) for stop in episode.long_stops),
            *(Delay(w.start, w.end) for w in self.waits if w.is_outlier or w in episode.waits),
        ]
        # An operation's length is exact, so it is preferred to a slightly longer silence.
        every.sort(key=lambda d: (d.start - d.end) * d.density * (1.25 if d.placed else 1))
        kept, taken = [], Spans()
        for delay in every:
            margin = (delay.end - delay.start) / 4  # stamps are blurred
            if not taken.touch(delay.start + margin, delay.end - margin):
                kept.append(delay)
                taken.add(delay.start, delay.end)
        kept = [self._weighed(each) for each in kept[:_DELAYS_KEPT]]
        # Packets are lost at unknown moments, so a loss counts wherever nothing else does.
        spans = [each[:2] for each in kept]
        for each in (each for each in episode.symptoms if each.loss):
            lost_s = each.loss.lost_s - time_within(spans, each.start, each.end) if each.loss else 0
            kept.append(Delay(each.start, each.end, max(lost_s, RESENT_AFTER_S)))
        kept.sort(key=lambda d: (d.start - d.end) * d.density * d.weight)
        return kept[:_DELAYS_KEPT] or [Delay(episode.start, episode.end)]

    def _weighed(self, delay: Delay) -> Delay:
        """One long report must not outweigh a shorter time in which everybody waited."""
        if not delay.placed or delay.placed.stopped_s >= delay.placed.etime_s / 2:
            return delay
        start, end, episode = delay.start, delay.end, self.episode
        others = [(each.start, each.end, 1) for each in self.operations]
        others += [(each.start, each.end, _MANY) for each in episode.silences]
        others += [(each.start, each.end, _MANY) for each in episode.waits]
        hit = sum(
            count * min(1, 2 * overlap(start, end, began, ended) / (end - start or 1))
            for began, ended, count in others
        )
        return delay._replace(weight=min(max(hit, 1), _MANY) / _MANY)

    def stops_between(self, start: float, end: float) -> list[Stop]:
        return [
            each for each in self.timeline.stops.between(start, end) if each.kind != "allocation"
        ]

    def _waits(self) -> list[Wait]:
        """What the kernel, or a database's own log, saw waiting."""
        blur_s = self.stamp_step_s / 2
        start, end = self.episode.start - blur_s, self.episode.end + blur_s
        told = [
            wait for sample in self.timeline.host_samples(start, end + 2) for wait in sample.waits
        ]
        told += [mark.wait for mark in self.timeline.marks if mark.wait]
        waits = [wait for wait in latest_waits(told) if wait.start < end and wait.end > start]
        needed = {"", *(wait.address for wait in waits if wait.kind == "backend")}
        # Ignore a back end that has long been down or stopped if nobody waits for it: it is out of
        # use.
        return [
            wait
            for wait in waits
            if wait.address in needed or wait.start > start - _RETIRED_S or self.has_failures
            if not is_belied(self.timeline, wait)
        ]

    def _silent_span(self, silence: Silence) -> Span:
        """A silence is known only roughly, so it is moved onto the JVM stops beside it."""
        blur_s, error_s = (1, 0.4) if silence.estimated else (0.25, 0.1)
        near = self.stops_between(silence.start - blur_s, silence.end + blur_s)
        stops = [stop for stop in near if stop.duration_s >= 0.2 * silence.duration_s]
        if not stops:
            return silence.start, silence.end
        first, last = stops[0].start, stops[-1].end
        length_s = max(last - first, silence.duration_s - error_s)
        start = min(first, max(silence.start, last - length_s))
        return start, start + length_s


def _waiting_for(address: str, sample: HostSample) -> float | None:
    return next((b.readings.get("waiting") for b in sample.backends if b.address == address), None)
