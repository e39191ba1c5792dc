"""Avoids double counting between two dumps, a dump and its log, or a log that was read twice."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from itertools import combinations, islice
from math import inf
from typing import Any, cast

from lagscope.model.inputs import Window
from lagscope.model.observations import Note, Observation, ProcessScan, Stop, Tally
from lagscope.model.tallies import ops_of
from lagscope.recording.buffer import without_blocks
from lagscope.sources.protocol import Archive, RawLog
from lagscope.sources.recordings.archive import RecordingArchive

_REMEMBERED = 100_000
_SECONDS_COMPARED = 20

_Second = tuple[str, int]
# Count and summed etime, which two servers will not have in common by chance.
_Contents = dict[_Second, tuple[int, int]]


def without_repeats(
    recordings: Sequence[RecordingArchive], logs: Sequence[Archive]
) -> list[Archive]:
    if not recordings:
        return list(logs)
    repeats = _Repeats()
    for one, other in combinations(recordings, 2):
        repeats.share_out(one, other)
    for recording in recordings:
        recording.is_new = partial(repeats.is_new, recording)
        for archive in logs:
            repeats.prefer(recording, archive)
        recording.shares_seconds = bool(repeats.outdone[recording])
    return [*recordings, *(cast(Archive, _Sifted(archive, repeats)) for archive in logs)]


class _Sifted:
    """Skips log lines that the recording already holds."""

    def __init__(self, archive: Archive, repeats: "_Repeats") -> None:
        self._archive = archive
        self._is_new = partial(repeats.is_new, archive)
        self._shares_seconds = bool(repeats.outdone[archive])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._archive, name)

    def read(self) -> list[Observation]:
        batch = self._archive.read()
        return list(filter(self._is_new, without_blocks(batch) if self._shares_seconds else batch))


class _Repeats:
    def __init__(self) -> None:
        self.outdone: defaultdict[Archive, set[_Second]] = defaultdict(set)
        self._tellers: dict[int, Archive] = {}

    def share_out(self, one: RecordingArchive, other: RecordingArchive) -> None:
        """Where two recordings have the same second, keep the one with more of it."""
        start = max(one.extent.start, other.extent.start)
        both = Window(start, min(one.extent.end, other.extent.end))
        if one.server == other.server and both.start < both.end:
            ours, theirs = _contents(one.tallies(both)), _contents(other.tallies(both))
            if _are_alike(ours, theirs):
                for second in ours.keys() & theirs.keys():
                    self.outdone[other if ours[second] >= theirs[second] else one].add(second)

    def prefer(self, recording: RecordingArchive, archive: Archive) -> None:
        """If it is a recording of that log. Its first and last second may be only a part."""
        logs = [log for log in archive.raw_logs if log.source.kind == "access"]
        if not logs or (end := archive.last_time()) is None:
            return
        near_end = Window(min(end, recording.extent.end) - 600, end + 1)
        sample = dict(sorted(_contents(recording.tallies(near_end)).items())[-_SECONDS_COMPARED:])
        theirs = _contents(_tallies_in(logs[0], sample))
        if _are_alike(sample, theirs):
            seconds = sorted(_contents(recording.tallies(Window(-inf, end + 1))))
            edges = _contents(_tallies_in(logs[0], seconds[:1])).keys() | theirs.keys()
            self.outdone[recording] |= edges
            self.outdone[archive] |= set(seconds) - edges

    def is_new(self, archive: Archive, seen: Observation) -> bool:
        match seen:
            case Tally():
                return (seen.origin.server, seen.epoch) not in self.outdone[archive]
            case Stop():
                key = (seen.origin.server, seen.identity, seen.replaces, seen.name, round(seen.end))
                return self._first_teller(key, archive) is None
            case Note() | ProcessScan():
                return self._first_teller(seen, archive) in (None, archive)
        return True

    def _first_teller(self, told: Hashable, archive: Archive) -> Archive | None:
        if len(self._tellers) > _REMEMBERED:
            self._tellers = dict(islice(self._tellers.items(), _REMEMBERED // 2, None))
        key = hash(told)  # so that no text is held
        earlier = self._tellers.get(key)
        self._tellers.setdefault(key, archive)
        return earlier


def _are_alike(ours: _Contents, theirs: _Contents) -> bool:
    shared = ours.keys() & theirs.keys()
    return 2 * sum(ours[second] == theirs[second] for second in shared) >= len(shared) > 0


def _tallies_in(log: RawLog, seconds: Iterable[_Second]) -> list[Tally]:
    if not (epochs := [epoch for _, epoch in seconds]):
        return []
    window = Window(min(epochs), max(epochs) + 1)
    tallies = (seen for seen in without_blocks(log.observations(window)) if isinstance(seen, Tally))
    return [tally for tally in tallies if window.holds(tally.epoch)]


def _contents(tallies: Iterable[Tally]) -> _Contents:
    seconds: _Contents = {}
    for tally in tallies:
        ops, sum_ns = seconds.get((tally.origin.server, tally.epoch), (0, 0))
        sum_ns += sum(kind.etimes.sum_ns for kind in tally.kinds.values())
        seconds[tally.origin.server, tally.epoch] = (ops + ops_of(tally), sum_ns)
    return seconds
