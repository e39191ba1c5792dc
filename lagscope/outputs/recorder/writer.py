"""Packs observations into frames, for the journal or a segment, and rides out a full disk."""

import socket
from collections import deque
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from pathlib import Path

from lagscope.model.errors import CannotWrite
from lagscope.model.inputs import Input
from lagscope.model.observations import Bookmark, Note, Observation, Origin, Source
from lagscope.outputs.recorder.packing import Gathering, frames_of
from lagscope.outputs.recorder.reach import Reach
from lagscope.outputs.recorder.store import Store
from lagscope.outputs.recorder.thinning import thinned
from lagscope.outputs.redaction.observations import Redactor
from lagscope.recording.about import About, LogPlace
from lagscope.sources.logs.file import ROTATED_KINDS

FRAME_OBSERVATIONS = 1000
_FRAME_S = 60
_BACKLOG_BYTES = 8_000_000  # kept in memory for a disk that is full


class Writer:
    def __init__(
        self,
        store: Store,
        inputs: Sequence[Input],
        redactor: Redactor | None,
        now: Callable[[], float],
        warn: Callable[[str], None],
    ) -> None:
        self._store, self._inputs, self._now, self._warn = store, inputs, now, warn
        self._redactor = redactor
        self._minute = Gathering()  # everything since the last frame of a segment
        self._second = Gathering()  # the part of that which is not in the journal yet
        self._backlog: deque[bytes] = deque()
        self._began = now()
        self._journal_bytes = 0
        self._failure: OSError | None = None
        self._lost = False
        last, journal = store.recover()
        earlier = [contents for contents in (last, *journal) if contents]
        if earlier and earlier[-1].about.redacted != (redactor is not None):
            how = "without" if redactor else "with"
            raise CannotWrite(
                f"{store.directory}: this recording was begun {how} --redact; "
                "keep to that, or record into another directory"
            )
        self._reach = Reach(earlier[-1].about.reached if earlier else (), now())
        if journal:
            self._minute.add(seen for contents in journal for seen in contents.observations)
            self._pack(journal[-1].about)
        # Sources are described anew. Bookmarks stand until their logs have moved on.
        told = (seen for contents in earlier for seen in contents.observations)
        self._minute = Gathering(seen for seen in told if isinstance(seen, Bookmark))
        self._second = Gathering(self._minute.standing.values())

    def bookmarks(self) -> dict[Origin, Bookmark]:
        kept = [each for each in self._minute.standing.values() if isinstance(each, Bookmark)]
        opened = map(self._redactor.opened, kept) if self._redactor else kept
        return {each.origin: each for each in opened if each}

    def add(self, observations: Sequence[Observation]) -> None:
        if self._redactor:
            observations = list(map(self._redactor.observation, observations))
        new = list(self._reach.new_parts(observations))
        self._minute.add(new)
        self._second.add(new)
        if len(self._minute) >= FRAME_OBSERVATIONS:
            self._pack(self._about())

    def write(self) -> None:
        old = not 0 <= self._now() - self._began < min(_FRAME_S, self._store.segment_s)
        if len(self._minute) and (old or self._journal_bytes >= self._store.segment_bytes):
            self._pack(self._about())
        self._store_all()

    def finish(self) -> None:
        if len(self._minute):
            self._pack(self._about())
        self._store_all()
        if self._failure:
            raise CannotWrite(f"{self._cannot_write(self._failure)}; the recording lacks its end")

    def _pack(self, about: About) -> None:
        frames = frames_of(thinned(self._minute.observations()), about, self._store.next_number)
        self._store.next_number += len(frames)
        self._backlog.append(b"".join(frames))
        while len(self._backlog) > 1 and sum(map(len, self._backlog)) > _BACKLOG_BYTES:
            self._backlog.popleft()
            self._lost = True
        standing = self._minute.standing.values()
        self._minute, self._second = Gathering(standing), Gathering(standing)
        self._began, self._journal_bytes = self._now(), 0

    def _store_all(self) -> None:
        try:
            self._store_backlog()
            if len(self._second):
                number = self._store.next_number
                frames = frames_of(
                    thinned(self._second.observations()), self._about(), number, provisional=True
                )
                self._store.add_to_journal(frames)
                self._journal_bytes += sum(map(len, frames))
                self._second = Gathering()
        except OSError as error:
            if not self._failure:
                self._warn(f"{self._cannot_write(error)}; still collecting, and trying again")
            self._failure = error
        else:
            if self._failure:
                self._tell_of_recovery()

    def _store_backlog(self) -> None:
        while self._backlog:
            self._store.add_to_segment(self._backlog[0])
            self._backlog.popleft()
            self._store.clear_journal()
            self._store.enforce_caps()

    def _cannot_write(self, error: OSError) -> str:
        return (
            f"{self._store.directory}: cannot write the recording: {error.strerror}; "
            "free some space or lower --max-size"
        )

    def _tell_of_recovery(self) -> None:
        outcome = "the oldest of what waited was lost" if self._lost else "nothing was lost"
        self._warn(f"{self._store.directory}: recording again; {outcome}")
        if self._lost and (source := next(iter(self._minute.standing.values()), None)):
            text = "the recording has a gap before this, where it could not be written"
            self.add([Note(source.origin, "warning", text, self._now())])
        self._failure, self._lost = None, False

    def _about(self) -> About:
        sources = [each for each in self._minute.standing.values() if isinstance(each, Source)]
        about = About(
            socket.gethostname(),
            filtered=any(each.options.where for each in self._inputs),
            reached=self._reach.marks(),
        )
        if self._redactor:
            return about._replace(host=self._redactor.host(about.host), redacted=True)
        places = (place for source in sources for place in _place_of(source, self._inputs))
        return about._replace(logs=tuple(places))


def _place_of(source: Source, inputs: Sequence[Input]) -> list[LogPlace]:
    """Where its log is, with the options of the argument that brought it."""
    path = Path(source.path)
    own = [each for each in inputs if each.server == source.origin.server]
    named = [each for each in own if Path(each.path) == path]
    around = [each for each in own if Path(each.path) == path.parent or fnmatch(path, each.path)]
    if source.kind not in ROTATED_KINDS or not named + around:
        return []
    return [LogPlace(source.origin, str(path.absolute()), (named + around)[0].options)]
