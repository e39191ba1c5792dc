"""An episode together with what surrounded it."""

from collections.abc import Callable
from functools import cached_property
from math import floor

from lagscope.analysis.checks.counters import Counters
from lagscope.analysis.episodes import Episode
from lagscope.analysis.silence import Traffic, traffic_before
from lagscope.model.observations import ProcessScan, ProcessUse
from lagscope.model.spans import time_within
from lagscope.model.timeline import Timeline

_USUAL_S = 20
WRITES = frozenset(("ADD", "MODIFY", "MODIFYDN", "DELETE", "POST", "PUT", "PATCH"))


class EpisodeContext:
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
        return list(_totals(self._scans(self.episode.start, self.episode.end)).values())

    def beyond_usual(self, use: ProcessUse, amount: Callable[[ProcessUse], float]) -> float:
        """A process that was just as busy beforehand explains nothing new."""
        earlier, share = self._processes_before
        usual = earlier.get((use.pid, use.name))
        return amount(use) - (amount(usual) * share if usual else 0)

    @cached_property
    def _processes_before(self) -> tuple[dict[tuple[int, str], ProcessUse], float]:
        """What each used beforehand, and the length of the episode's scans as a share of that."""
        during = self._scans(self.episode.start, self.episode.end)
        before = self._scans(during[0].start - _USUAL_S, during[0].start) if during else []
        if not before:
            return {}, 0
        return _totals(before), (during[-1].end - during[0].start) / (
            before[-1].end - before[0].start
        )

    def _scans(self, start: float, end: float) -> list[ProcessScan]:
        return [scan for scan in self.timeline.scans if scan.start < end and scan.end > start]


def _totals(scans: list[ProcessScan]) -> dict[tuple[int, str], ProcessUse]:
    # The entry for a parent's short-lived children has the parent's pid, under another name.
    used: dict[tuple[int, str], ProcessUse] = {}
    for use in (use for scan in scans for use in scan.busiest):
        key = use.pid, use.name
        used[key] = _added(used[key], use) if key in used else use
    return used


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
