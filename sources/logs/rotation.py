"""Keeps track of a log's generations through every kind of rotation.

Rotation deletes the oldest files first. So after a truncation or a pause, no lines were missed if
the last generation that had lines is still in some file. If it is in none, that is a `Loss`.
"""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path
from sys import maxsize

from lagscope.parsers.encodings import encoding_of
from lagscope.sources.logs.bookmarks import Mark
from lagscope.sources.logs.file import HEAD_BYTES, same_beginning
from lagscope.sources.logs.generations import (
    Generation,
    Identity,
    OpenLogFile,
    Replaced,
    Signature,
    identity_of,
    signature_of,
)
from lagscope.sources.logs.names import FollowedPath, is_compressed_name
from lagscope.sources.logs.seek import Start
from lagscope.sources.logs.streams import Chunk, reason_of

MOST_LISTINGS = 10  # of a directory whose files are renamed while they are being opened
_SCAN_EVERY_S = 2
_TIMESTAMP_GRAIN_S = 1
_DRAIN_S = 20  # an old file stays open this long after it last grew
_MAX_DRAINING = 8
_MAX_REMEMBERED = 1000
_PAUSE_S = 2  # in less time than this, no log is rotated twice and its files deleted
_CLOCK_TICK_S = 0.02  # by which a file's time may lag


@dataclass(eq=False)
class Loss:
    """Lines that were written between two polls, and may be in no file that can be found."""

    after: Generation | None  # the last before them that had lines, if finding it would clear this
    since: float | None  # the poll before, or None if that was before following began
    until: float
    reason: str


class Rotation:
    def __init__(
        self, followed: FollowedPath, starts: Sequence[Start], missing: Sequence[Mark] = ()
    ) -> None:
        """Whatever else is there already counts as read. `missing` files may yet turn up."""
        self.followed = followed
        self.generations: list[Generation] = []  # oldest first
        self.live: Generation | None = None
        self.trouble = ""  # why there is no live file
        self.missing = missing
        self._news: list[str] = []
        self._had_live = False
        self.losses: list[Loss] = []  # until they are recovered, or the follower removes them
        self._caught_up_at: float | None = None
        self._began = inf
        self._seen: dict[Signature, Generation] = {}  # files that need not be opened again
        self._copied: set[Generation] = set()  # open, and with a copy in the last scan
        self._directories: dict[Path, int | None] = {}
        self._scanned_at = self._now = -inf
        files = followed.files()
        self._listed, self._target = identities_in(files), followed.targets[-1]
        self._newest_at_start = max((status.st_mtime for status in files.values()), default=-inf)
        self._start(files, starts)
        self.has_every_start = len(self._open()) == len(starts)

    @property
    def has_more(self) -> bool:
        return any(generation.has_more for generation in self.generations)

    def take_news(self) -> list[str]:
        news, self._news = self._news, []
        return news

    def read(self, now: float, size: Callable[[], int]) -> Iterator[tuple[Generation, Chunk]]:
        """What is new, oldest first, in chunks of about `size`. The caller may stop early."""
        was_paused = self._now > -inf and now - self._now > _PAUSE_S
        self._now, self._began = now, min(self._began, now - _CLOCK_TICK_S)
        if was_paused:
            self._doubt_the_pause()
        self._check_all()
        if self._has_changed(now):
            self._scan(now)
        for generation in self._open():
            while generation.opened:
                try:
                    chunk = generation.read(now, size())
                except (Replaced, OSError) as error:
                    self._mark_lost(generation, error)
                    self._scan(now)
                    return  # what was found is read next time, in order
                yield generation, chunk
                if not generation.has_more:
                    break
        self._caught_up_at = now
        for generation in self._drained(now):
            yield generation, generation.retire()

    def close(self) -> None:
        for generation in self.generations:
            generation.detach()

    def _open(self) -> list[Generation]:
        return [generation for generation in self.generations if generation.opened]

    def _start(self, files: Mapping[Path, os.stat_result], starts: Sequence[Start]) -> None:
        begun: dict[int, Generation] = {}
        live = self.followed.live(files)
        places = {start.file.path.resolve(): index for index, start in enumerate(starts)}
        for path in {identity_of(status): path for path, status in files.items()}.values():
            with suppress(OSError):
                opened = OpenLogFile(path)
                generation, index = Generation(opened), places.get(path.resolve())
                if index is not None and same_beginning(opened.head, starts[index].file.head):
                    generation.file, offset, mid_line = starts[index]
                    generation.skip_to(offset, opened, mid_line=mid_line)
                    generation.attach(opened)
                    begun[index] = generation
                elif live and path.resolve() == live.resolve():
                    opened.close()  # new since it was examined: the first scan takes it up
                else:
                    self._count_as_read(generation, opened)
        # A copy of something that is still to be read must not stand in for it.
        self.generations = [
            passed
            for passed in self.generations
            if not any(each.head.startswith(passed.head) for each in begun.values())
        ]
        self._seen = {key: each for key, each in self._seen.items() if each in self.generations}
        for _, generation in sorted(begun.items()):
            self.generations.append(generation)
            if generation.opened and generation.opened.is_compressed:
                self._seen[signature_of(generation.opened.stat)] = generation

    def _count_as_read(self, generation: Generation, opened: OpenLogFile) -> None:
        generation.offset = maxsize if opened.is_compressed else opened.stat.st_size
        generation.is_complete = True
        self._ignore(opened, generation)
        # A file with only half a line is still being written, and is read once it grows.
        if len(opened.head) == HEAD_BYTES or encoding_of(opened.head).whole_lines(opened.head):
            self.generations.append(generation)

    def _ignore(self, opened: OpenLogFile, generation: Generation) -> None:
        self._seen[signature_of(opened.stat)] = generation
        opened.close()

    def _check_all(self) -> None:
        for generation in self._open():
            try:
                generation.check()
            except (Replaced, OSError) as error:
                self._mark_lost(generation, error)

    def _mark_lost(self, generation: Generation, error: Exception) -> None:
        """On NFS or another host, a file can vanish while it is open and still being written."""
        generation.detach()
        self._scanned_at = -inf
        is_gone = isinstance(error, OSError)
        has_moved_on = self.live and self.live.offset > self.live.start
        just_grew = (generation.grew_at or -inf) >= (self._caught_up_at or inf)
        if generation is self.live or (is_gone and (just_grew or not has_moved_on)):
            self.live = None if generation is self.live else self.live
            what = "deleted" if is_gone else "truncated"
            # No copy of an empty file can be told, so finding the one before it will do.
            earlier = (each for each in reversed(self.generations) if each.head)
            after = generation if generation.head else next(earlier, generation)
            self._doubt(after, f"was {what}, and no copy was found")

    def _doubt(self, after: Generation | None, reason: str) -> None:
        if not after or all(loss.after is not after for loss in self.losses):
            self.losses.append(Loss(after, self._caught_up_at, self._now, reason))

    def _doubt_the_pause(self) -> None:
        """Assume a loss after a long pause, as files may have come and gone.

        The next scan may clear it.
        """
        self._scanned_at = -inf
        last = next((each for each in reversed(self.generations) if each.head), None)
        if self.followed.has_left(self._target):
            self._doubt(None, "was linked to another file while lagscope was held up")
        elif (last or self.missing) and not self._is_untouched():
            self._check_all()  # a truncation is the more exact reason
            self._doubt(last, "was rotated while lagscope was held up, and older files are gone")

    def _is_untouched(self) -> bool:
        with suppress(OSError):
            if self.live and self.live.opened:
                status = self.live.opened.path.stat()
                return (identity_of(status), status.st_mtime) == (
                    self.live.identity,
                    self.live.modified,
                )
        return False

    def _clear_losses(self, files: Mapping[Path, os.stat_result]) -> None:
        listed = set(map(identity_of, files.values()))
        present = {*self._seen.values(), *self._copied, self.live}
        present.update(each for each in self._open() if each.identity in listed)
        self.losses = [each for each in self.losses if not each.after or each.after not in present]

    def _seek_elsewhere(self, files: Mapping[Path, os.stat_result]) -> bool:
        """Look for files that have left the directory. Whether a new place for them was found."""
        present = set(map(identity_of, files.values()))
        moved = [each for each in self._open() if each.identity not in present]
        wanted = [each for each in moved if not each.was_sought]
        wanted += (loss.after for loss in self.losses if loss.after)
        for generation in moved:
            generation.was_sought = True
        hints = [each.opened.directory() for each in wanted if each.opened]
        if wanted and not any(each.head for each in wanted):  # then go by the file before
            wanted += [each for each in self.generations if each.head and each is not self.live][
                -1:
            ]
        for path in self.followed.files_nearby(hints) if wanted else ():
            with suppress(OSError):
                if path.is_file() and path.stat().st_ctime >= self._began:
                    with closing(OpenLogFile(path)) as there:
                        if any(_holds_copy(there, each) for each in wanted):
                            self.followed.old_directories.add(path.parent)
                            self._newest_at_start = max(self._newest_at_start, self._began)
                            return True
        return False

    def _has_changed(self, now: float) -> bool:
        if abs(now - self._scanned_at) >= _SCAN_EVERY_S or not self.live or not self.live.opened:
            return True
        try:
            return identity_of(self.live.opened.path.stat()) != self.live.identity or any(
                path.stat().st_mtime_ns != modified for path, modified in self._directories.items()
            )
        except OSError:
            return True

    def _scan(self, now: float) -> None:
        self._directories = {
            name.parent: _settled_time(name.parent) for name in self.followed.names()
        }
        previous, files = self.live, self.followed.files()
        for _ in range(MOST_LISTINGS):
            self._scanned_at = now
            self._seen = {
                signature: self._seen[signature]
                for signature in map(signature_of, files.values())
                if signature in self._seen
            }
            self._copied.clear()
            self._find_live(self.followed.live(files))
            self._match_all(files)
            self._clear_losses(files)
            has_news = self._seek_elsewhere(files) or self._scanned_at < now
            earlier, self._listed = self._listed, identities_in(files)
            if not has_news and not self.losses and self._listed == earlier:
                break
            # A file may have been renamed between being listed and being opened.
            files = self.followed.files()
            if not has_news and identities_in(files) == self._listed:
                break
        self._target = self.followed.targets[-1]
        if self.live:
            self.generations.remove(self.live)
            self.generations.append(self.live)
            self._report_rotation(self.live, previous)
        self.generations = [
            generation
            for age, generation in enumerate(self.generations, -len(self.generations))
            if generation.opened or (generation.head and -age <= _MAX_REMEMBERED)
        ]

    def _find_live(self, path: Path | None) -> None:
        self.live, self.trouble = None, "does not exist"
        if path is None:
            return
        try:
            opened = OpenLogFile(path)
            self.live = self._generation_in(opened)
            self.trouble = ""
        except FileNotFoundError:
            pass
        except OSError as error:
            self.trouble = f"cannot be read: {reason_of(error)}"

    def _generation_in(self, opened: OpenLogFile) -> Generation:
        """A new file under the live name is new content, unless the old one is gone."""
        for generation in reversed(self.generations):
            held = generation.opened
            if held and held.identity == opened.identity:
                held.path = opened.path
                opened.close()
                return generation
        for generation in reversed(self.generations):
            if _may_have_moved(generation, opened) and generation.continues_in(opened):
                break
        else:
            generation = Generation(opened)
            self.generations.append(generation)
        generation.attach(opened)
        return generation

    def _match_all(self, files: Mapping[Path, os.stat_result]) -> None:
        known = len(self.generations)
        for path in sorted(files, key=is_compressed_name):
            status = files[path]
            if signature_of(status) not in self._seen and not self._holds(identity_of(status)):
                with suppress(OSError):
                    self._match(OpenLogFile(path))
        self.generations[known:] = sorted(self.generations[known:], key=lambda each: each.modified)

    def _holds(self, identity: tuple[int, int]) -> bool:
        return any(generation.identity == identity for generation in self._open())

    def _match(self, opened: OpenLogFile) -> None:
        """A file beside the live one: a known generation under a new name, or one never seen."""
        self._check_all()  # only now, so that a copy is never ahead of what is known of its source
        generation = self._generation_like(opened)
        if self._holds(opened.identity) or (generation and generation.opened):
            opened.close()  # it may be wanted yet
            self._copied.update([generation] if generation else [])
        elif generation:
            if opened.is_compressed and not generation.is_complete:
                self._seen[signature_of(opened.stat)] = generation
                generation.attach(opened)
            elif not opened.is_compressed and opened.stat.st_size > generation.offset:
                generation.attach(opened)
            else:
                self._ignore(opened, generation)
        elif not opened.head or opened.stat.st_mtime < self._newest_at_start:
            self._count_as_read(Generation(opened), opened)
        else:
            self.generations.append(generation := Generation(opened))
            for mark in self.missing:
                if mark.fits(opened.head):
                    generation.skip_to(mark.offset, opened)
            generation.attach(opened)
            if opened.is_compressed:
                self._seen[signature_of(opened.stat)] = generation

    def _generation_like(self, opened: OpenLogFile) -> Generation | None:
        def rank(generation: Generation) -> tuple[bool, bool]:
            return generation.identity == opened.identity, _is_lost(generation)

        # Files may start with the same banner, so a longer match is accepted only for a generation
        # that was lost.
        matches = [
            generation
            for generation in reversed(self.generations)
            if same_beginning(generation.head, opened.head)
            and (len(opened.head) <= len(generation.head) or any(rank(generation)))
        ]
        return max(matches, key=rank, default=None)

    def _report_rotation(self, live: Generation, previous: Generation | None) -> None:
        if self._had_live and live is not previous and live.grew_at is None:
            moved = live.path.name != self.followed.path.name
            self._news.append(f"carries on in {live.path.name}" if moved else "was rotated")
        self._had_live = True

    def _drained(self, now: float) -> list[Generation]:
        held = self._open()
        # A server that has not reopened its log yet is still writing to the last one that grew.
        written = [each for each in held if each.offset > each.start]
        latest = max(reversed(written), key=lambda each: each.modified, default=None)
        old = [each for each in held if each not in (self.live, latest) and not each.has_more]
        return [
            generation
            for age, generation in enumerate(old, -len(old))
            if -age > _MAX_DRAINING or now - (generation.grew_at or now) >= _DRAIN_S
        ]


def identities_in(files: Mapping[Path, os.stat_result]) -> dict[Path, Identity]:
    return {path: identity_of(status) for path, status in files.items()}


def _holds_copy(there: OpenLogFile, generation: Generation) -> bool:
    if generation.opened and there.identity == generation.identity:
        return True
    return same_beginning(generation.head, there.head)


def _is_lost(generation: Generation) -> bool:
    return not generation.opened and not generation.is_complete


def _may_have_moved(generation: Generation, opened: OpenLogFile) -> bool:
    """After a stale handle, a link pointed back, or a fuller copy moved over it as by rsync."""
    if generation.opened:
        return generation.opened.status().st_nlink == 0
    return generation.identity == opened.identity or _is_lost(generation)


def _settled_time(directory: Path) -> int | None:
    """The directory's change time.

    None while it is so recent that another change could be missed.
    """
    try:
        status = directory.stat()
    except OSError:
        return None
    return status.st_mtime_ns if abs(time.time() - status.st_mtime) > _TIMESTAMP_GRAIN_S else None
