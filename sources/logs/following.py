"""Logs that are still being written: from the arguments to one follower for each."""

import os
from collections.abc import Callable, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input
from lagscope.model.observations import Bookmark, Note, Observation, Origin, Source
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.announcer import Announcer
from lagscope.sources.logs.banners import has_no_record_yet
from lagscope.sources.logs.duplicates import (
    is_too_early_to_tell,
    lacks_operations,
    left_out,
    may_be_twins,
    without_copies,
    without_twins,
)
from lagscope.sources.logs.file_follower import FileFollower
from lagscope.sources.logs.files import LogFile, open_file, unreadable
from lagscope.sources.logs.names import (
    is_compressed_name,
    is_known_neighbour,
    unique_origin,
)
from lagscope.sources.logs.pipe_follower import PipeFollower
from lagscope.sources.logs.pipes import is_pipe, pipe_origin
from lagscope.sources.logs.starting import Position, checksum_of
from lagscope.sources.logs.survey import is_pattern, matches_of
from lagscope.sources.logs.targets import Target, log_path, target_among
from lagscope.sources.protocol import Follower, RawLog

MAX_FOLLOWED = 200
_SEARCH_EVERY_S = 2
_IDLE_S = 5
_SHORT_BYTES = 1000


class _Candidate(NamedTuple):
    given: Input
    target: Target
    live: LogFile | None  # None while it is missing or empty

    @property
    def key(self) -> tuple[str, Path]:
        return self.given.server, self.target.key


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
        self._files: list[FileFollower] = []
        self._pipes: list[PipeFollower] = []
        self._origins: list[Origin] = []
        self._patterns: list[Input] = []
        self._unmatched: dict[Input, tuple[Origin, _Messenger]] = {}
        self._held: dict[_Candidate, int] = {}  # with their sizes at the last look
        self._messenger = _Messenger([])
        self._taken: dict[tuple[str, Path], _Candidate] = {}
        self._no_use_at: dict[Path, range] = {}  # the sizes at which another look is wasted
        self._searched_at: float | None = None
        self._watched: frozenset[Path] = frozenset()
        self._announcer = Announcer(wake)

    def begin(self, inputs: list[Input], keep_stdin: bool) -> None:
        pipes = [given for given in inputs if is_pipe(given.path)]
        self._patterns = [
            given for given in inputs if given not in pipes and is_pattern(given.path)
        ]
        named = [given for given in inputs if given not in pipes + self._patterns]
        candidates = self._named(named)
        for pattern in self._patterns:
            found, faults = self._matching(pattern, candidates)
            if faults and not found and not candidates:
                raise UnusableInput(f"{pattern.path}: no usable log there. {faults[0]}")
            usable = _with_lines(found)
            candidates += usable
            if not usable and (found or not candidates):
                self._wait_for(pattern, "holds no log yet")
        for each in candidates:
            if self._must_be_held(each, candidates):
                self._held[each] = _total_size(list(each.target.members()))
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
                    self._follow(_with_lines(self._matching(pattern, [])[0]))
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

    def _named(self, named: list[Input]) -> list[_Candidate]:
        """A shell's glob names a log's rotated files and its neighbours along with it."""
        logs = [given for given in named if not is_known_neighbour(given.path)] or named
        for given in named:
            if given not in logs:
                self._warn(given.server, f"skipped {given.path}: not a log")
        families: dict[tuple[str, Path], list[Input]] = {}
        for given in logs:
            families.setdefault((given.server, log_path(Path(given.path))), []).append(given)
        candidates = []
        for family in families.values():
            paths = [Path(given.path) for given in family]
            is_alone = len(paths) == 1 and not is_compressed_name(paths[0])
            target = Target(paths[0]) if is_alone else target_among(paths)
            given = next((each for each in family if Path(each.path) == target.path), family[0])
            candidates.append(self._examined(given, target))
        return candidates

    def _matching(
        self, pattern: Input, chosen: list[_Candidate]
    ) -> tuple[list[_Candidate], list[UnusableInput]]:
        """The logs there that are not followed yet, and why the other files will not do."""
        families: dict[Path, list[Path]] = {}
        try:
            for path in matches_of(pattern.path):
                families.setdefault(log_path(path), []).append(path)
        except OSError as error:
            return [], [unreadable(pattern.path, error)]
        known = {*self._taken, *(candidate.key for candidate in chosen)}
        found, faults = [], []
        for log, paths in families.items():
            if (pattern.server, log) in known or is_known_neighbour(log.name):
                continue
            size = _total_size(paths)
            if size in self._no_use_at.get(log, ()):
                continue
            try:
                found.append(self._examined(pattern, target_among(paths)))
                self._no_use_at[log] = range(size, size + 1)
            except UnusableInput as fault:
                faults.append(fault)
                # What is no log when it is long will not become one by growing a little.
                self._no_use_at[log] = range(size, 2 * size if size > _SHORT_BYTES else size + 1)
        return found, faults

    def _examined(self, given: Input, target: Target) -> _Candidate:
        path = target.live(target.members())
        try:
            if path is None:
                _refuse_archive(Path(given.path))
                return _Candidate(given, target, None)
            live = open_file(path, self._context_of(given, Origin(given.server, path.name), target))
            if live.head and not live.seekable:
                _refuse_archive(path)
            if live.recognise(by_its_end=True):
                return _Candidate(given, target, self._with_process(live))
        except FileNotFoundError:
            return _Candidate(given, target, None)
        except OSError as error:
            raise unreadable(path, error) from None
        if has_no_record_yet(live):
            return _Candidate(given, target, None)
        raise UnusableInput(f"{path}: {live.fault()}")

    def _must_be_held(self, candidate: _Candidate, everyone: list[_Candidate]) -> bool:
        """Twins are told by their operations, so one that has none is not read until it has."""
        given, target, live = candidate
        if given in self._patterns or (live and not lacks_operations(live)):
            return False
        has_history = _total_size([path for path in target.members() if path != target.path]) > 0
        if has_history and (self._since is not None or self._resume):
            return False
        mates = (each for each in everyone if each.given.server == given.server)
        return may_be_twins((each.target.path, each.live) for each in mates)

    def _released(self, held: _Candidate) -> _Candidate | None:
        size = _total_size(list(held.target.members()))
        if size == self._held[held]:
            return None
        self._held[held] = size
        try:
            candidate = self._examined(held.given, held.target)
            if not candidate.live or lacks_operations(candidate.live):
                return None
        except UnusableInput:
            candidate = held._replace(live=None)  # its follower says what is wrong
        del self._held[held]
        return candidate

    def _with_process(self, live: LogFile) -> LogFile:
        if self._process_start and live.kind == "gc":
            live.context = live.context._replace(process_start=self._process_start(str(live.path)))
        return live

    def _context_of(self, given: Input, origin: Origin, target: Target) -> LogContext:
        return LogContext(origin, given.options, str(target.path), following=True)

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

    def _follow(self, candidates: list[_Candidate]) -> None:
        if not candidates:
            return
        dropped = self._duplicates(candidates)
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

    def _duplicates(self, candidates: list[_Candidate]) -> dict[tuple[str, Path], str]:
        """Of a new log and one that is followed already, it is the new one that goes."""
        everyone = [*(each for each in self._taken.values() if each.live), *candidates]
        owners = {each.live.grown(): each for each in everyone if each.live}
        files, copies = without_copies(list(owners))
        _, twins = without_twins([[file] for file in files])
        pairs = [(owners[lesser], owners[fuller]) for lesser, fuller in copies + twins]
        first_names: dict[tuple[str, str], _Candidate] = {}
        for each in everyone:
            name = each.given.server, os.path.realpath(each.target.path)
            if (first := first_names.setdefault(name, each)) is not each:
                pairs.append((each, first))
        ordered = [pair if pair[0] in candidates else pair[::-1] for pair in pairs]
        return {
            new.key: left_out(new.target.path, old.target.path, old.live.kind if old.live else "")
            for new, old in ordered
            # A full log is never given up for the excerpt that happened to be found first.
            if (new, old) in pairs or not _is_fuller(new.live, old.live)
        }

    def _follower_of(self, candidate: _Candidate) -> FileFollower:
        given, target, live = candidate
        if given in self._unmatched:
            origin, _ = self._unmatched.pop(given)
        else:
            origin = unique_origin(given.server, target.path, self._origins)
            self._origins.append(origin)
        return FileFollower(
            target,
            self._context_of(given, origin, target),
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


def _with_lines(candidates: list[_Candidate]) -> list[_Candidate]:
    """Of a pattern's files, those known to be logs. The host is sampled, not read from exports."""
    return [
        each
        for each in candidates
        if each.live and each.live.kind != "host" and not is_too_early_to_tell(each.live)
    ]


def _is_fuller(new: LogFile | None, old: LogFile | None) -> bool:
    if not new or not old or new.head.startswith(old.head) or new.kind != "access":
        return False
    from lagscope.sources.logs.excerpts import is_excerpt

    return is_excerpt([old.grown()], [new])


def _total_size(paths: list[Path]) -> int:
    try:
        return sum(path.stat().st_size for path in paths)
    except OSError:
        return 0


def _refuse_archive(path: Path) -> None:
    if path.is_file() and not open_file(path, LogContext(Origin("", ""))).seekable:
        raise UnusableInput(f"{path}: compressed, so it cannot grow; use `lagscope replay`")
