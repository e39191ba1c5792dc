"""An episode together with what surrounded it."""

from functools import cached_property
from math import floor

from lagscope.analysis.causes.counters import Counters
from lagscope.analysis.episodes import Episode
from lagscope.analysis.silence import Traffic, traffic_before
from lagscope.model.observations import ProcessUse
from lagscope.model.spans import time_within
from lagscope.model.timeline import Timeline

WRITES = frozenset(("ADD", "MODIFY", "MODIFYDN", "DELETE", "POST", "PUT", "PATCH"))


class Scene:
    def __init__(self, episode: Episode, timeline: Timeline) -> None:
        self.episode = episode
        self.timeline = timeline
        self.size_s = max(episode.size_s, 0.001)
        self.counters = Counters(episode, timeline)
        self.slowest = episode.operations[0] if episode.operations else None
        self.seconds = range(floor(episode.start), floor(episode.end) + 1)

    @cached_property
    def traffic(self) -> Traffic | None:
        return traffic_before(self.timeline, self.seconds.start)

    @cached_property
    def stood_still(self) -> bool:
        """Whether the size of the episode is mostly time in which nobody was answered."""
        episode = self.episode
        holes = ((hole.start, hole.end) for hole in episode.holes)
        silent_s = time_within(holes, episode.start - 1, episode.end + 1)
        return max(episode.stall_s, silent_s) >= 0.5 * self.size_s

    @cached_property
    def only_writes(self) -> bool:
        slow = self.episode.slow_by_kind
        writes = sum(count for kind, count in slow.items() if kind in WRITES)
        return bool(slow) and writes >= 0.9 * self.episode.slow_ops

    @cached_property
    def processes(self) -> list[ProcessUse]:
        """What each used in the scans that touch the episode."""
        used: dict[tuple[int, str], ProcessUse] = {}
        for scan in self.timeline.scans:
            if scan.start < self.episode.end and scan.end > self.episode.start:
                for use in scan.busiest:
                    key = use.pid, use.name  # unseen children bear their parent's pid
                    used[key] = _added(used[key], use) if key in used else use
        return list(used.values())


def _added(one: ProcessUse, other: ProcessUse) -> ProcessUse:
    def total(first: int | None, second: int | None) -> int | None:
        return None if first is None and second is None else (first or 0) + (second or 0)

    return other._replace(
        cpu_s=one.cpu_s + other.cpu_s,
        read_bytes=total(one.read_bytes, other.read_bytes),
        write_bytes=total(one.write_bytes, other.write_bytes),
        processes=max(one.processes, other.processes),
        grown_bytes=one.grown_bytes + other.grown_bytes,
        major_faults=one.major_faults + other.major_faults,
    )
