"""Keeps track of a log's generations through every kind of rotation."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from sys import maxsize
from typing import NamedTuple

from lagscope.sources.logs.file import LogFile, same_beginning
from lagscope.sources.logs.generations import (
    READ_BYTES,
    Carrier,
    Generation,
    Replaced,
    Signature,
    identity_of,
    signature_of,
)
from lagscope.sources.logs.names import is_compressed_name
from lagscope.sources.logs.streams import Chunk, reason_of
from lagscope.sources.logs.targets import Target

_SCAN_EVERY_S = 2
_TIMESTAMP_GRAIN_S = 1
_DRAIN_S = 20  # an old file stays open this long after it last grew
_MAX_DRAINING = 8
_MAX_REMEMBERED = 1000
_POLL_BYTES = 8 << 20


class Start(NamedTuple):
    """Where to begin in a file that is already there."""

    file: LogFile
    offset: int = 0
    mid_line: bool = False


class Rotation:
    def __init__(self, target: Target, starts: Sequence[Start]) -> None:
        """Whatever else is there already counts as read."""
        self.target = target
        self.generations: list[Generation] = []  # oldest first
        self.live: Generation | None = None
        self.trouble = ""  # why there is no live file
        self._news: list[str] = []
        self._had_live = False
        self._lost: dict[Generation, float | None] = {}  # and since when no copy was found
        self._seen: set[Signature] = set()
        self._directories: dict[Path, int | None] = {}
        self._scanned_at = -inf
        members = target.members()
        self._horizon = max((status.st_mtime for status in members.values()), default=-inf)
        self._take_stock(members, starts)

    @property
    def has_more(self) -> bool:
        return any(generation.has_more for generation in self.generations)

    def take_news(self) -> list[str]:
        news, self._news = self._news, []
        return news

    def read(self, now: float) -> Iterator[tuple[Generation, Chunk]]:
        """What is new, oldest first, up to a bounded amount."""
        self._check_all()
        if self._has_changed(now):
            self._scan(now)
        budget = _POLL_BYTES
        for generation in self._open():
            while budget > 0 and generation.carrier:
                try:
                    chunk = generation.read(now)
                except (Replaced, OSError):
                    self._lose(generation)
                    self._scan(now)
                    return  # what was found is read next time, in order
                yield generation, chunk
                if not generation.has_more:
                    budget -= chunk.size
                    break
                budget -= READ_BYTES
        for generation in self._drained(now):
            yield generation, generation.retire()

    def close(self) -> None:
        for generation in self.generations:
            generation.detach()

    def _open(self) -> list[Generation]:
        return [generation for generation in self.generations if generation.carrier]

    def _take_stock(self, members: Mapping[Path, os.stat_result], starts: Sequence[Start]) -> None:
        begun: dict[int, Generation] = {}
        live = self.target.live(members)
        places = {start.file.path.resolve(): index for index, start in enumerate(starts)}
        for path in {identity_of(status): path for path, status in members.items()}.values():
            with suppress(OSError):
                carrier = Carrier(path)
                generation, index = Generation(carrier), places.get(path.resolve())
                if index is not None and same_beginning(carrier.head, starts[index].file.head):
                    generation.file, offset, mid_line = starts[index]
                    generation.skip_to(offset, carrier, mid_line=mid_line)
                    generation.attach(carrier)
                    begun[index] = generation
                elif live and path.resolve() == live.resolve():
                    carrier.close()  # new since it was examined: the first scan takes it up
                else:
                    self._pass_over(generation, carrier)
        # A copy of something that is still to be read must not stand in for it.
        self.generations = [
            passed
            for passed in self.generations
            if not any(each.head.startswith(passed.head) for each in begun.values())
        ]
        self.generations += (begun[index] for index in sorted(begun))

    def _pass_over(self, generation: Generation, carrier: Carrier) -> None:
        generation.offset = maxsize if carrier.is_compressed else carrier.opened_as.st_size
        generation.is_complete = True
        self._dismiss(carrier)
        if generation.head:
            self.generations.append(generation)

    def _dismiss(self, carrier: Carrier) -> None:
        self._seen.add(signature_of(carrier.opened_as))
        carrier.close()

    def _check_all(self) -> None:
        for generation in self._open():
            try:
                generation.check()
            except (Replaced, OSError):
                self._lose(generation)

    def _lose(self, generation: Generation) -> None:
        generation.detach()
        self._scanned_at = -inf
        if generation is self.live:
            self.live, self._lost[generation] = None, None

    def _has_changed(self, now: float) -> bool:
        if abs(now - self._scanned_at) >= _SCAN_EVERY_S or not self.live or not self.live.carrier:
            return True
        try:
            return identity_of(self.live.carrier.path.stat()) != self.live.identity or any(
                path.stat().st_mtime_ns != modified for path, modified in self._directories.items()
            )
        except OSError:
            return True

    def _scan(self, now: float) -> None:
        self._scanned_at = now
        self._directories = {path: _settled_time(path) for path in self.target.directories()}
        members = self.target.members()
        self._seen &= set(map(signature_of, members.values()))
        previous, live_path = self.live, self.target.live(members)
        self._find_live(live_path)
        self._adopt_all(members)
        if self.live:
            self.generations.remove(self.live)
            self.generations.append(self.live)
            self._announce(self.live, previous)
        self._announce_lost(now)
        self.generations = [
            generation
            for age, generation in enumerate(self.generations, -len(self.generations))
            if generation.carrier or (generation.head and -age <= _MAX_REMEMBERED)
        ]

    def _find_live(self, path: Path | None) -> None:
        self.live, self.trouble = None, "does not exist"
        if path is None:
            return
        try:
            carrier = Carrier(path)
            self.live = self._generation_in(carrier)
            self.trouble = ""
        except FileNotFoundError:
            pass
        except OSError as error:
            self.trouble = f"cannot be read: {reason_of(error)}"

    def _generation_in(self, carrier: Carrier) -> Generation:
        """A new file under the live name is new content, unless the old one is gone."""
        for generation in reversed(self.generations):
            held = generation.carrier
            if held and held.identity == carrier.identity:
                held.path = carrier.path
                carrier.close()
                return generation
        for generation in reversed(self.generations):
            if _may_have_moved(generation, carrier) and generation.continues_in(carrier):
                break
        else:
            generation = Generation(carrier)
            self.generations.append(generation)
        generation.attach(carrier)
        return generation

    def _adopt_all(self, members: Mapping[Path, os.stat_result]) -> None:
        known = len(self.generations)
        for path in sorted(members, key=is_compressed_name):
            status = members[path]
            if signature_of(status) not in self._seen and not self._holds(identity_of(status)):
                with suppress(OSError):
                    self._adopt(Carrier(path))
        self.generations[known:] = sorted(self.generations[known:], key=lambda each: each.modified)

    def _holds(self, identity: tuple[int, int]) -> bool:
        return any(generation.identity == identity for generation in self._open())

    def _adopt(self, carrier: Carrier) -> None:
        """A file beside the live one: a known generation under a new name, or one never seen."""
        self._check_all()  # only now, so that a copy is never ahead of what is known of its source
        generation = self._matching(carrier)
        if self._holds(carrier.identity) or (generation and generation.carrier):
            carrier.close()  # it may be wanted yet
        elif generation:
            self._lost.pop(generation, None)
            if carrier.is_compressed and not generation.is_complete:
                self._seen.add(signature_of(carrier.opened_as))
                generation.attach(carrier)
            elif not carrier.is_compressed and carrier.opened_as.st_size > generation.offset:
                generation.attach(carrier)
            else:
                self._dismiss(carrier)
        elif not carrier.head or carrier.opened_as.st_mtime < self._horizon:
            self._pass_over(Generation(carrier), carrier)
        else:
            if carrier.is_compressed:
                self._seen.add(signature_of(carrier.opened_as))
            self.generations.append(Generation(carrier))
            self.generations[-1].attach(carrier)

    def _matching(self, carrier: Carrier) -> Generation | None:
        def rank(generation: Generation) -> tuple[bool, bool]:
            return generation.identity == carrier.identity, _is_orphan(generation)

        # Files may open with the same banner, so more is accepted only of one that lost track.
        matches = [
            generation
            for generation in reversed(self.generations)
            if same_beginning(generation.head, carrier.head)
            and (len(carrier.head) <= len(generation.head) or any(rank(generation)))
        ]
        return max(matches, key=rank, default=None)

    def _announce(self, live: Generation, previous: Generation | None) -> None:
        self._lost.pop(live, None)
        if self._had_live and live is not previous and live.grew_at is None:
            moved = live.path.name != self.target.path.name
            self._news.append(f"carries on in {live.path.name}" if moved else "was rotated")
        self._had_live = True

    def _announce_lost(self, now: float) -> None:
        """Not at once: a scan can miss a copy while the files are being renamed."""
        for generation, since in list(self._lost.items()):
            if since is None:
                self._lost[generation] = now
            elif now - since >= _SCAN_EVERY_S:
                del self._lost[generation]
                self._news.append(
                    "was truncated, and no copy was found: its last lines may be lost"
                )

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


def _is_orphan(generation: Generation) -> bool:
    return not generation.carrier and not generation.is_complete


def _may_have_moved(generation: Generation, carrier: Carrier) -> bool:
    """After a stale handle, a link pointed back, or a fuller copy moved over it as by rsync."""
    if generation.carrier:
        return generation.carrier.status().st_nlink == 0
    return generation.identity == carrier.identity or _is_orphan(generation)


def _settled_time(directory: Path) -> int | None:
    """None while it is so fresh that another change could go unnoticed."""
    try:
        status = directory.stat()
    except OSError:
        return None
    return status.st_mtime_ns if abs(time.time() - status.st_mtime) > _TIMESTAMP_GRAIN_S else None
