"""The flight recorder: packs observations into frames, and rides out a full disk.

Each second goes to a journal, so that a crash loses next to nothing. Each minute is then packed
into one frame of a segment, at a fraction of the size, and the journal starts again.
"""

import socket
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Protocol

from lagscope.model.errors import CannotWrite
from lagscope.model.inputs import Input
from lagscope.model.observations import Bookmark, Note, Observation, Origin, Source
from lagscope.recording.buffer import FrameBuffer, HighWaterMarks, without_blocks
from lagscope.recording.codec import frames_of
from lagscope.recording.schema import KINDS_WITH_LINES, About, Contents, LogPlace, StoredOptions
from lagscope.recording.store import Caps, Store
from lagscope.recording.thinning import thinned

FRAME_OBSERVATIONS = 1000
_FRAME_S = 60
_BACKLOG_BYTES = 8_000_000  # kept in memory for a disk that is full


class Redacting(Protocol):
    def observations(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        """With blocks as tallies."""

    def host(self, name: str) -> str: ...

    def opened(self, bookmark: Bookmark) -> Bookmark | None: ...


class Writer:
    """For one thread at a time. Only `write` and `close` touch the disk."""

    def __init__(
        self,
        directory: Path,
        inputs: Sequence[Input] = (),
        caps: Caps = Caps(),  # noqa: B008 - a tuple
        *,
        redactor: Redacting | None = None,
        now: Callable[[], float] = time.time,
        warn: Callable[[str], None],
    ) -> None:
        """Takes the directory's lock, and carries on from what is there. Raises `CannotWrite`."""
        self.store = Store(directory, caps, now)
        self._inputs, self._redactor, self._now, self._warn = inputs, redactor, now, warn
        self._minute = FrameBuffer()  # everything since the last frame of a segment
        self._second = FrameBuffer()  # the part of that which is not in the journal yet
        self._backlog: deque[bytes] = deque()
        self._began = now()
        self._journal_bytes = 0
        self._failure: OSError | None = None
        self._lost = self._has_written = False
        try:
            self._recover()
        except BaseException:
            self.store.close()
            raise

    def _recover(self) -> None:
        last, journal = self.store.recover()
        earlier = [contents for contents in (last, *journal) if contents]
        if earlier:
            self._check_same_options(earlier[-1].about, self._about())
        self._marks = HighWaterMarks(earlier[-1].marks if earlier else (), self._now())
        if journal:
            self._minute.add(seen for contents in journal for seen in contents.observations)
            self._pack(journal[-1].about)
        # Sources will be announced again, but bookmarks must be kept until their logs have moved
        # on.
        told = (seen for contents in earlier for seen in contents.observations)
        self._minute = FrameBuffer(seen for seen in told if isinstance(seen, Bookmark))
        self._second = FrameBuffer(self._minute.standing.values())

    def _check_same_options(self, then: About, now: About) -> None:
        """A reader takes these to hold for the whole recording."""
        for option, was_given, is_given in (
            ("--redact", then.redacted, now.redacted),
            ("--where", then.filtered, now.filtered),
        ):
            if was_given != is_given:
                raise CannotWrite(
                    f"{self.store.directory}: this recording was begun "
                    f"{'with' if was_given else 'without'} {option}; "
                    "do the same again, or record into another directory"
                )

    def bookmarks(self) -> dict[Origin, Bookmark]:
        kept = [each for each in self._minute.standing.values() if isinstance(each, Bookmark)]
        opened = map(self._redactor.opened, kept) if self._redactor else kept
        return {each.origin: each for each in opened if each}

    def add(self, observations: Sequence[Observation]) -> None:
        kept = (self._redactor.observations if self._redactor else without_blocks)(observations)
        new = list(self._marks.new_parts(kept))
        self._minute.add(new)
        self._second.add(new)
        if len(self._minute) >= FRAME_OBSERVATIONS:
            self._pack(self._about())

    def leave_gap(self) -> None:
        """Call before dropping observations.

        It skips a frame number, so that a reader sees the gap.
        """
        self._pack(self._about())
        self.store.next_number += 1

    def write(self) -> None:
        old = not 0 <= self._now() - self._began < min(_FRAME_S, self.store.segment_s)
        if len(self._minute) and (old or self._journal_bytes >= self.store.segment_bytes):
            self._pack(self._about())
        self._store_all()

    def close(self) -> None:
        try:
            if len(self._minute):
                self._pack(self._about())
            self._store_all()
        finally:
            self.store.close()
        if self._failure:
            raise CannotWrite(
                f"{self._cannot_write(self._failure)}; the end of the recording is missing"
            )

    def _frames(self, buffer: FrameBuffer, about: About, provisional: bool = False) -> list[bytes]:
        contents = Contents(about, thinned(buffer.observations()), self._marks.marks())
        return frames_of(contents, self.store.next_number, provisional=provisional)

    def _pack(self, about: About) -> None:
        frames = self._frames(self._minute, about)
        self.store.next_number += len(frames)
        self._backlog.append(b"".join(frames))
        while len(self._backlog) > 1 and sum(map(len, self._backlog)) > _BACKLOG_BYTES:
            self._backlog.popleft()
            self._lost = True
        standing = self._minute.standing.values()
        self._minute, self._second = FrameBuffer(standing), FrameBuffer(standing)
        self._began, self._journal_bytes = self._now(), 0

    def _store_all(self) -> None:
        try:
            if self._failure or not self._has_written:
                # Room must be made before a write, or lower caps could never end a full disk.
                self.store.enforce_caps(spare_newest=not self._failure)
                self._has_written = True
            self._store_backlog()
            if len(self._second):
                frames = self._frames(self._second, self._about(), provisional=True)
                self.store.add_to_journal(frames)
                self._journal_bytes += sum(map(len, frames))
                self._second = FrameBuffer()
        except OSError as error:
            if not self._failure:
                self._warn(f"{self._cannot_write(error)}; still collecting, and trying again")
            self._failure = error
        else:
            if self._failure:
                self._tell_of_recovery()

    def _store_backlog(self) -> None:
        while self._backlog:
            self.store.add_to_segment(self._backlog[0])
            self._backlog.popleft()
            self.store.clear_journal()
            self.store.enforce_caps()

    def _cannot_write(self, error: OSError) -> str:
        return (
            f"{self.store.directory}: cannot write the recording: {error.strerror}; "
            "free some space or lower --max-size"
        )

    def _tell_of_recovery(self) -> None:
        outcome = "the oldest unwritten seconds were lost" if self._lost else "nothing was lost"
        self._warn(f"{self.store.directory}: recording again; {outcome}")
        if self._lost and (source := next(iter(self._minute.standing.values()), None)):
            text = "the recording has a gap before this, where it could not be written"
            self.add([Note(source.origin, "warning", text, self._now())])
        self._failure, self._lost = None, False

    def _about(self) -> About:
        sources = [each for each in self._minute.standing.values() if isinstance(each, Source)]
        host, filtered = socket.gethostname(), any(each.options.where for each in self._inputs)
        if self._redactor:
            return About(self._redactor.host(host), redacted=True, filtered=filtered)
        places = (place for source in sources for place in _place_of(source, self._inputs))
        return About(host, filtered=filtered, logs=tuple(places))


def _place_of(source: Source, inputs: Sequence[Input]) -> list[LogPlace]:
    """Where its log is, with the options of the argument that brought it."""
    path = Path(source.path)
    own = [each for each in inputs if each.server == source.origin.server]
    named = [each for each in own if Path(each.path) == path]
    around = [each for each in own if Path(each.path) == path.parent or fnmatch(path, each.path)]
    if source.kind not in KINDS_WITH_LINES or not named + around:
        return []
    options = StoredOptions.of((named + around)[0].options)
    return [LogPlace(source.origin, str(path.absolute()), options)]
