"""Decides which logs to follow, at the start and as more appear, and gives each a follower."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from threading import Thread
from time import monotonic

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input
from lagscope.model.observations import Bookmark, Note, Observation, Origin, Source
from lagscope.parsers.protocol import Writer
from lagscope.sources.logs.bookmarks import Position, checksum_of
from lagscope.sources.logs.candidates import Candidate, duplicates_among
from lagscope.sources.logs.duplicates import (
    is_json,
)
from lagscope.sources.logs.follower import FileFollower
from lagscope.sources.logs.names import (
    FollowedPath,
    is_side_file,
    unique_origin,
)
from lagscope.sources.logs.pipe import PipeFollower
from lagscope.sources.logs.resolve import (
    LogKey,
    for_events,
    guessed_events,
    no_log_in,
    resolve,
    stray_database,
)
from lagscope.sources.logs.watcher import FileWatcher
from lagscope.sources.protocol import Follower, RawLog
from lagscope.sources.remote.addresses import journal_in

MAX_FOLLOWED = 200
OPEN_PATIENCE_S = 2
_SEARCH_EVERY_S = 2
_IDLE_S = 5


class _Messenger:
    """Reports on the arguments that have no follower."""

    path = ""
    clock = None
    ended = behind = False

    def __init__(self) -> None:
        self.observations: list[Observation] = []
        self.raw_logs: list[RawLog] = []

    def poll(self, now: float) -> list[Observation]:
        # Taken one by one, since another thread may be adding to them.
        return [self.observations.pop(0) for _ in range(len(self.observations))]

    def close(self) -> None:
        """It holds nothing open."""


def follow_logs(
    inputs: Sequence[Input],
    *,
    since: float | None,
    wake: Callable[[], None],
    resume: Mapping[Origin, Bookmark] = {},
    writer_of: Callable[[str], Writer] = lambda path: Writer(),
    keep_stdin: bool = False,
) -> "LogFollowing":
    """From the end if `since` is None. Raises UnusableInput."""
    following = LogFollowing(since, wake, resume, writer_of)
    following.begin(inputs, keep_stdin)
    return following


class LogFollowing:
    def __init__(
        self,
        since: float | None,
        wake: Callable[[], None],
        resume: Mapping[Origin, Bookmark],
        writer_of: Callable[[str], Writer],
    ) -> None:
        self._since = since
        self._wake = wake
        self._resume = resume
        self._writer_of = writer_of
        self._files: dict[Candidate, FileFollower] = {}
        self._pipes: list[Follower] = []  # and journals
        self._messenger = _Messenger()
        self._origins: list[Origin] = []
        self._patterns: list[Input] = []
        self._decided: set[LogKey] = set()
        self._undecided: dict[LogKey, Candidate] = {}  # found by a pattern, and of no use so far
        self._held: list[Candidate] = []  # until they have an operation to tell twins by
        self._opening: dict[Candidate, Thread] = {}
        self._waiting: dict[Input, Origin] = {}  # arguments that have no follower yet
        self._searched_at: float | None = None
        self._watched: frozenset[Path] = frozenset()
        self._watcher = FileWatcher(wake)

    def begin(self, inputs: Sequence[Input], keep_stdin: bool) -> None:
        for given in dict.fromkeys(each for each in inputs if journal_in(each.path)):
            from lagscope.sources.remote.journal import JournalFollower

            self._pipes.append(JournalFollower(given, self._since, self._resume))
        logs, pipes, patterns = resolve(each for each in inputs if not journal_in(each.path))
        self._patterns = list(patterns)
        named = [each for each in map(Candidate, logs) if each.is_named]
        for each in named:
            each.or_events = len(named) + len(pipes) + len(patterns) > 1
        named = self._examine_named(named)
        candidates = list(named)
        for pattern in self._patterns:
            found, faults = self._search(pattern)
            if faults and not found and not candidates:
                raise no_log_in(pattern, faults[0])
            usable = [each for each in found if each.is_worth_following()]
            candidates += usable
            self._decided.update(each.key for each in usable)
            if not usable and (found or not candidates):
                self._wait_for(pattern, "holds no log yet")
        self._held = [each for each in named if self._may_be_a_twin(each, candidates)]
        for each in self._held:
            self._wait_for(each.given, "has no operation yet")
        self._follow([each for each in candidates if each not in self._held])
        for given in pipes:
            origin = self._new_origin(given.server, given.path)
            self._pipes.append(PipeFollower(given, origin, self._wake, keep_stdin))

    def followers(self, now: float) -> list[Follower]:
        """Looks for new logs too, so it can block on a directory that hangs."""
        self._notice_directories()
        if self._searched_at is None or abs(now - self._searched_at) >= _SEARCH_EVERY_S:
            for pattern in self._patterns if self._searched_at is not None else ():
                self._follow(
                    [each for each in self._search(pattern)[0] if each.is_worth_following()]
                )
            if self._since is None:
                self._since = now  # a log that turns up later is read from then on
            self._searched_at = now
            names = (path for each in self._files for path in each.followed.names())
            self._watched = frozenset(path for path in names if os.path.isdir(path.parent))  # noqa: PTH112
        self._follow([each for each in [*self._held, *self._opening] if self._release(each)])
        are_idle = all(now - each.read_at > _IDLE_S for each in self._files.values())
        self._watcher.update(self._watched, are_idle, now)
        messengers = [self._messenger] if self._messenger.observations or self._waiting else []
        return [*self._files.values(), *self._pipes, *messengers]

    def close(self) -> None:
        """Each follower is closed by whoever polls it."""
        self._watcher.close()

    def _examine_named(self, named: list[Candidate]) -> list[Candidate]:
        """Those that open in time. One that hangs, as on NFS, must not hold up the others."""
        logs = [each for each in named if not is_side_file(each.given.path)] or named
        for each in named:
            self._decided.add(each.key)
            if each not in logs:
                self._warn(each, f"skipped {each.given.path}: not a log")
        threads = {
            each: Thread(target=_try_to_read, args=[each.followed], daemon=True) for each in logs
        }
        for thread in threads.values():
            thread.start()
        deadline = monotonic() + OPEN_PATIENCE_S
        for each, thread in threads.items():
            thread.join(deadline - monotonic())
            if thread.is_alive():
                self._opening[each] = thread
                self._wait_for(each.given, "does not open; its storage may be hanging")
            else:
                each.examine()
        return [each for each in logs if each not in self._opening]

    def _search(self, pattern: Input) -> tuple[list[Candidate], list[UnusableInput]]:
        """The logs there that are not decided on yet, and why the other files will not do."""
        found, faults = [], []
        try:
            resolved = resolve([pattern])
        except UnusableInput as fault:
            return [], [fault]
        for log in resolved.logs if resolved.patterns else ():
            if log.key in self._decided or is_side_file(log.key[1].name):
                continue
            candidate, earlier = Candidate(log), self._undecided.get(log.key)
            candidate.useless_at = earlier.useless_at if earlier else range(0)
            self._undecided[log.key] = candidate
            try:
                candidate.examine()
                found.append(candidate)
            except UnusableInput as fault:
                faults.append(fault)
        return found, faults

    def _notice_directories(self) -> None:
        """A name that was missing at the start may turn out to be a directory."""
        for each, follower in list(self._files.items()):
            if follower.read_at == -inf and os.path.isdir(each.followed.path):  # noqa: PTH112
                del self._files[each]
                self._decided.remove(each.key)
                self._origins.remove(follower.origin)
                self._patterns.append(each.given)
                self._wait_for(each.given, "holds no log yet")

    def _may_be_a_twin(self, candidate: Candidate, everyone: list[Candidate]) -> bool:
        """Whether it may duplicate another log: it is still empty, and its server logs text and
        JSON.
        """
        forms = {
            is_json(each.live) if each.live else ".json" in each.followed.path.name
            for each in everyone
            if each.key[0] == candidate.key[0] and (not each.live or each.live.kind == "access")
        }
        if len(forms) < 2 or candidate.has_operations():
            return False
        is_catching_up = self._since is not None or self._resume
        return not (is_catching_up and candidate.followed.has_history())

    def _release(self, candidate: Candidate) -> bool:
        """Whether a log that was held, or slow to open, can be followed now."""
        if candidate in self._opening and self._opening[candidate].is_alive():
            return False
        with suppress(UnusableInput):  # its follower says what is wrong
            candidate.examine()
            if candidate in self._held and not candidate.has_operations():
                return False
        if not self._opening.pop(candidate, None):
            self._held.remove(candidate)
        return True

    def _new_origin(self, server: str, path: Path | str) -> Origin:
        self._origins.append(unique_origin(server, path, self._origins))
        return self._origins[-1]

    def _wait_for(self, given: Input, reason: str) -> None:
        origin = self._waiting[given] = self._new_origin(given.server, Path(given.path).absolute())
        source = Source(origin, "unknown", path=given.path, waiting=f"{given.path} {reason}")
        self._messenger.observations.append(source)

    def _warn(self, candidate: Candidate, text: str) -> None:
        self._messenger.observations.append(Note(Origin(candidate.key[0], ""), "warning", text))

    def _follow(self, candidates: list[Candidate]) -> None:
        dropped = duplicates_among(candidates, list(self._files)) if candidates else {}
        for each in candidates:
            self._decided.add(each.key)
            if each not in dropped:
                self._tell_of_events(each, [*self._files, *candidates])
            given, path = each.given, each.followed.path
            if each in dropped:
                self._warn(each, dropped[each])
                if each.is_named and (origin := self._waiting.pop(given, None)):
                    self._messenger.observations.append(Source(origin, "unknown", path=given.path))
            elif len(self._files) >= MAX_FOLLOWED:
                self._warn(each, f"skipped {path}: over {MAX_FOLLOWED} logs")
            else:
                origin = self._waiting.pop(given, None) or self._new_origin(given.server, path)
                self._files[each] = FileFollower(
                    each.followed,
                    each.context(origin),
                    each.live,
                    self._since,
                    self._position_of(origin, each.followed),
                    self._writer_of,
                    each.or_events,
                )

    def _tell_of_events(self, candidate: Candidate, everyone: list[Candidate]) -> None:
        if not (live := candidate.live):
            return
        if warning := stray_database(live, [each.live for each in everyone if each.live]):
            candidate.given = candidate.given._replace(options=for_events(candidate.given.options))
            candidate.useless_at = range(0)
            candidate.examine()
            self._warn(candidate, warning)
        elif live.context.options != candidate.given.options:
            self._warn(candidate, guessed_events(candidate.followed.path))

    def _position_of(self, origin: Origin, followed: FollowedPath) -> Position | None:
        """By the log's path first, since the names of origins depend on what else is followed."""
        for bookmark in self._resume.values():
            is_same_log = bookmark.position.get("log") == checksum_of(str(followed.key))
            if is_same_log and bookmark.origin.server == origin.server:
                return bookmark.position
        return self._resume[origin].position if origin in self._resume else None


def _try_to_read(followed: FollowedPath) -> None:
    with suppress(OSError), (followed.live(followed.files()) or followed.path).open("rb") as file:
        file.read(1)
