"""Logs that are still being written: from the arguments to one follower for each."""

import os
from collections.abc import Callable, Mapping, Sequence
from math import inf
from pathlib import Path

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input
from lagscope.model.observations import Bookmark, Note, Observation, Origin, Source
from lagscope.sources.logs.announcer import Announcer
from lagscope.sources.logs.candidates import (
    Candidate,
    LogKey,
    context_to_follow,
    duplicates_among,
    with_lines,
)
from lagscope.sources.logs.duplicates import (
    lacks_operations,
    may_be_twins,
)
from lagscope.sources.logs.file_follower import FileFollower
from lagscope.sources.logs.names import (
    is_known_neighbour,
    unique_origin,
)
from lagscope.sources.logs.pipe_follower import PipeFollower
from lagscope.sources.logs.pipes import is_pipe, pipe_origin
from lagscope.sources.logs.resolve import is_pattern
from lagscope.sources.logs.scouting import Scout
from lagscope.sources.logs.starting import Position, checksum_of
from lagscope.sources.logs.targets import Target
from lagscope.sources.protocol import Follower, RawLog

MAX_FOLLOWED = 200
_SEARCH_EVERY_S = 2
_IDLE_S = 5


class _Messenger:
    """Speaks for an argument that has no follower."""

    clock = None
    ended = behind = False

    def __init__(self, observations: list[Observation]) -> None:
        self.observations = observations
        self.raw_logs: list[RawLog] = []

    def poll(self, now: float) -> list[Observation]:
        observations, self.observations = self.observations, []
        return observations

    def close(self) -> None:
        """It holds nothing open."""


def follow_logs(
    inputs: Sequence[Input],
    *,
    since: float | None,
    wake: Callable[[], None],
    resume: Mapping[Origin, Bookmark] = {},
    process_start: Callable[[str], float | None] | None = None,
    keep_stdin: bool = False,
) -> "LogFollowing":
    """From the end if `since` is None. Raises UnusableInput."""
    following = LogFollowing(since, wake, resume, process_start)
    try:
        following.begin(list(dict.fromkeys(inputs)), keep_stdin)
    except BaseException:
        following.close()
        raise
    return following


class LogFollowing:
    def __init__(
        self,
        since: float | None,
        wake: Callable[[], None],
        resume: Mapping[Origin, Bookmark],
        process_start: Callable[[str], float | None] | None,
    ) -> None:
        self._since = since
        self._wake = wake
        self._resume = resume
        self._process_start = process_start
        self._scout = Scout(process_start)
        self._files: list[FileFollower] = []
        self._pipes: list[PipeFollower] = []
        self._origins: list[Origin] = []
        self._patterns: list[Input] = []
        self._unmatched: dict[Input, tuple[Origin, _Messenger]] = {}
        self._held: dict[Candidate, int] = {}  # with their sizes at the last look
        self._messenger = _Messenger([])
        self._taken: dict[LogKey, Candidate] = {}
        self._searched_at: float | None = None
        self._watched: frozenset[Path] = frozenset()
        self._announcer = Announcer(wake)

    def begin(self, inputs: list[Input], keep_stdin: bool) -> None:
        pipes = [given for given in inputs if is_pipe(given.path)]
        self._patterns = [
            given for given in inputs if given not in pipes and is_pattern(given.path)
        ]
        named = [given for given in inputs if given not in pipes + self._patterns]
        candidates = self._scout.named(self._without_neighbours(named))
        for pattern in self._patterns:
            found, faults = self._scout.matching(pattern, {each.key for each in candidates})
            if faults and not found and not candidates:
                raise UnusableInput(f"{pattern.path}: no usable log there. {faults[0]}")
            usable = with_lines(found)
            candidates += usable
            if not usable and (found or not candidates):
                self._wait_for(pattern, "holds no log yet")
        for each in candidates:
            if self._must_be_held(each, candidates):
                self._held[each] = each.target.size()
                self._taken[each.key] = each._replace(live=None)
                self._wait_for(each.given, "has no operation yet")
        self._follow([each for each in candidates if each not in self._held])
        for given in pipes:
            self._origins.append(pipe_origin(given, self._origins))
            self._pipes.append(PipeFollower(given, self._origins[-1], self._wake, keep_stdin))

    def followers(self, now: float) -> list[Follower]:
        self._notice_directories()
        if self._searched_at is None or abs(now - self._searched_at) >= _SEARCH_EVERY_S:
            if self._searched_at is not None:
                for pattern in self._patterns:
                    self._follow(with_lines(self._scout.matching(pattern, self._taken)[0]))
            elif self._since is None:
                self._since = now  # a log that turns up later is read from then on
            self._searched_at = now
            self._watched = frozenset(
                path for each in self._files for path in each.target.names() if path.parent.is_dir()
            )
        self._follow([ready for each in list(self._held) if (ready := self._released(each))])
        are_idle = all(now - each.read_at > _IDLE_S for each in self._files)
        self._announcer.update(self._watched, are_idle, now)
        messengers = [self._messenger] if self._messenger.observations else []
        messengers += (each for _, each in self._unmatched.values())
        return [*self._files, *self._pipes, *messengers]

    def close(self) -> None:
        self._announcer.close()
        followers: list[Follower] = [*self._files, *self._pipes]
        for follower in followers:
            follower.close()

    def _notice_directories(self) -> None:
        """A name that was missing at the start may turn out to be a directory."""
        for follower in [each for each in self._files if each.read_at == -inf]:
            if os.path.isdir(follower.target.path):  # noqa: PTH112 - Path would raise if denied
                given = self._taken.pop((follower.origin.server, follower.target.key)).given
                follower.close()
                self._files.remove(follower)
                self._origins.remove(follower.origin)
                self._patterns.append(given)
                self._wait_for(given, "holds no log yet")

    def _without_neighbours(self, named: list[Input]) -> list[Input]:
        """A shell's glob also names the lock files and the like that lie beside a log."""
        logs = [given for given in named if not is_known_neighbour(given.path)] or named
        for given in named:
            if given not in logs:
                self._warn(given.server, f"skipped {given.path}: not a log")
        return logs

    def _must_be_held(self, candidate: Candidate, everyone: list[Candidate]) -> bool:
        """Twins are told by their operations, so one that has none is not read until it has."""
        given, target, live = candidate
        if given in self._patterns or (live and not lacks_operations(live)):
            return False
        if target.has_history() and (self._since is not None or self._resume):
            return False
        mates = (each for each in everyone if each.given.server == given.server)
        return may_be_twins((each.target.path, each.live) for each in mates)

    def _released(self, held: Candidate) -> Candidate | None:
        size = held.target.size()
        if size == self._held[held]:
            return None
        self._held[held] = size
        try:
            candidate = self._scout.examined(held.given, held.target)
            if not candidate.live or lacks_operations(candidate.live):
                return None
        except UnusableInput:
            candidate = held._replace(live=None)  # its follower says what is wrong
        del self._held[held]
        return candidate

    def _wait_for(self, given: Input, reason: str) -> None:
        origin = unique_origin(given.server, Path(given.path).absolute(), self._origins)
        self._origins.append(origin)
        source = Source(origin, "unknown", path=given.path, waiting=f"{given.path} {reason}")
        self._unmatched[given] = origin, _Messenger([source])

    def _stop_waiting_for(self, given: Input) -> None:
        if given in self._unmatched and given not in self._patterns:
            origin, _ = self._unmatched.pop(given)
            self._messenger.observations.append(Source(origin, "unknown", path=given.path))

    def _warn(self, server: str, text: str) -> None:
        self._messenger.observations.append(Note(Origin(server, ""), "warning", text))

    def _follow(self, candidates: list[Candidate]) -> None:
        if not candidates:
            return
        dropped = duplicates_among(candidates, self._taken.values())
        for candidate in candidates:
            self._taken[candidate.key] = candidate._replace(live=None)
            if candidate.key in dropped:
                self._stop_waiting_for(candidate.given)
                self._warn(candidate.given.server, dropped[candidate.key])
            elif len(self._files) < MAX_FOLLOWED:
                self._taken[candidate.key] = candidate
                self._files.append(self._follower_of(candidate))
            else:
                text = f"skipped {candidate.target.path}: over {MAX_FOLLOWED} logs"
                self._warn(candidate.given.server, text)

    def _follower_of(self, candidate: Candidate) -> FileFollower:
        given, target, live = candidate
        if given in self._unmatched:
            origin, _ = self._unmatched.pop(given)
        else:
            origin = unique_origin(given.server, target.path, self._origins)
            self._origins.append(origin)
        return FileFollower(
            target,
            context_to_follow(given, origin, target),
            live,
            since=self._since,
            position=self._position_of(origin, target),
            process_start=self._process_start,
        )

    def _position_of(self, origin: Origin, target: Target) -> Position | None:
        """By the log's path first, since the names of origins depend on what else is followed."""
        for bookmark in self._resume.values():
            is_same_log = bookmark.position.get("log") == checksum_of(str(target.key))
            if is_same_log and bookmark.origin.server == origin.server:
                return bookmark.position
        return self._resume[origin].position if origin in self._resume else None
