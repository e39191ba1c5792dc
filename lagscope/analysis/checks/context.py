"""An episode together with what surrounded it: all that a check may look at."""

from collections import Counter
from functools import cached_property
from math import floor
from typing import NamedTuple

from lagscope.analysis.checks.counters import Counters
from lagscope.analysis.episodes import Episode
from lagscope.analysis.placing import Placed
from lagscope.analysis.silence import Silence, traffic_before
from lagscope.model.findings import Span
from lagscope.model.observations import Stop
from lagscope.model.spans import Spans, time_within
from lagscope.model.timeline import Timeline, filled_seconds

WRITES = frozenset(("ADD", "MODIFY", "MODIFYDN", "DELETE", "POST", "PUT", "PATCH"))
_WAITS_KEPT = 50


class Wait(NamedTuple):
    """A span in which clients lost time: a slow operation, a silence, a stop or packet loss."""

    start: float
    end: float
    density: float = 1  # the part of the span that was lost
    placed: Placed | None = None
    usual_s: float = 0


class EpisodeContext:
    def __init__(self, episode: Episode, timeline: Timeline) -> None:
        self.episode = episode
        self.timeline = timeline
        self.size_s = max(episode.size_s, 0.001)
        self.counters = Counters(episode, timeline)
        self.slowest = episode.operations[0] if episode.operations else None
        self.seconds = range(floor(episode.start), floor(episode.end) + 1)
        self.traffic = traffic_before(timeline, self.seconds.start)
        self.silent_spans = [self._silent_span(each) for each in episode.silences]
        writes = sum(count for kind, count in episode.slow_by_kind.items() if kind in WRITES)
        self.only_writes = writes > 0 and writes >= 0.9 * episode.slow_ops
        silences = ((each.start, each.end) for each in episode.silences)
        silent_s = time_within(silences, episode.start - 1, episode.end + 1)
        # Whether the size of the episode is mostly time in which nobody was answered.
        self.stood_still = max(episode.stall_s, silent_s) >= 0.5 * self.size_s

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
    def waits(self) -> list[Wait]:
        """The lost time, longest first. Of waits that overlap, the longest stands for all."""
        episode = self.episode
        every = [
            *(Wait(each.start, each.end, placed=each) for each in episode.operations),
            *(Wait(*span) for span in self.silent_spans),
            *(Wait(stop.start, stop.end) for stop in episode.long_stops),
            *(Wait(s.start, s.end, s.loss.lost_s or 0.01) for s in episode.symptoms if s.loss),
        ]
        # An operation's length is exact, so it is preferred to a slightly longer silence.
        every.sort(key=lambda w: (w.start - w.end) * w.density * (1.25 if w.placed else 1))
        kept, taken = [], Spans()
        for wait in every:
            margin = (wait.end - wait.start) / 4  # stamps are blurred
            if not taken.touch(wait.start + margin, wait.end - margin):
                kept.append(wait)
                taken.add(wait.start, wait.end)
        return kept[:_WAITS_KEPT]

    def stops_between(self, start: float, end: float) -> list[Stop]:
        return [
            each for each in self.timeline.stops.between(start, end) if each.kind != "allocation"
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
