"""A recording's directory: its lock, its journal, its segments and their caps."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lagscope.model.errors import CannotWrite, UnusableInput
from lagscope.recording import JOURNAL_NAME, SUFFIX
from lagscope.recording.frames import FILE_HEADER_BYTES, Damaged, file_header
from lagscope.recording.reader import Listing, Recording, list_frames, segment_at
from lagscope.recording.schema import Contents

DEFAULT_MAX_BYTES = 1_000_000_000
_SEGMENT_BYTES = 8_000_000
_SEGMENT_S = 3600
# A cap removes whole segments, so each is only a small share of it.
_SEGMENTS_PER_CAP = 10
_LOCK_NAME = ".lock"


class Caps(NamedTuple):
    max_bytes: int | None = DEFAULT_MAX_BYTES
    max_age_s: float | None = None


class Leftovers(NamedTuple):
    """What an earlier recorder left behind: its last whole frame, and the journal after it."""

    last: Contents | None
    journal: list[Contents]


class Store:
    """A method that fails to write raises OSError, and leaves the files as they were."""

    def __init__(self, directory: Path, caps: Caps, now: Callable[[], float] = time.time) -> None:
        """Raises `CannotWrite`."""
        self.directory = directory
        self.next_number = 0
        self._caps = caps
        self._now = now
        self._id = os.urandom(16)
        self._journal = directory / JOURNAL_NAME
        self._segment: Path | None = None
        self._segment_began = 0.0
        self._lock = _locked(directory)

    @property
    def segment_bytes(self) -> int:
        return min(_SEGMENT_BYTES, (self._caps.max_bytes or 1 << 60) // _SEGMENTS_PER_CAP)

    @property
    def segment_s(self) -> float:
        return min(_SEGMENT_S, (self._caps.max_age_s or 1e9) / _SEGMENTS_PER_CAP)

    def recover(self) -> Leftovers:
        """Carry on from what is there. Raises `CannotWrite` for a newer format."""
        listings = []
        for path in [self._journal, *reversed(self._segments())]:
            if listing := _mended(path):
                listings.append(listing)
                if listing.frames and path != self._journal:
                    break
        recording = Recording(str(self.directory), listings)
        self._id = listings[-1].recording_id if listings else self._id
        final = [each for each in recording.frames if not each.header.provisional]
        journal = recording.frames[len(final) :]
        numbers = [each.header.number + (not each.header.provisional) for each in recording.frames]
        self.next_number = max(numbers, default=0)
        if not journal:
            self.clear_journal()
        last = next(filter(None, recording.read(reversed(final))), None)
        return Leftovers(last, list(filter(None, recording.read(journal))))

    def add_to_journal(self, frames: Sequence[bytes]) -> None:
        self._append(self._journal, b"".join(frames), durable=False)

    def clear_journal(self) -> None:
        self._journal.unlink(missing_ok=True)

    def add_to_segment(self, frames: bytes) -> None:
        """Append frames and sync them to disk, after which the journal can be deleted."""
        if self._segment is None or self._is_complete(self._segment):
            self._segment_began = self._now()
            stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(self._segment_began))
            names = (path.name.partition("-")[0] for path in self._segments())
            serial = max(map(int, names), default=0) + 1
            self._segment = self.directory / f"{serial:08d}-{stamp}{SUFFIX}"
        self._append(self._segment, frames, durable=True)

    def enforce_caps(self, spare_newest: bool = True) -> None:
        """The oldest segments go first. Nothing else in the directory is ever removed."""
        sizes = {path: path.stat() for path in self._segments()}
        # Room is left for the journal, and for the frame that it will become.
        total = sum(map(_bytes_on_disk, sizes.values())) + 2 * self.segment_bytes
        for path, status in list(sizes.items())[: -1 if spare_newest else None]:
            too_big = self._caps.max_bytes is not None and total > self._caps.max_bytes
            age_s = self._now() - status.st_mtime
            if too_big or (self._caps.max_age_s is not None and age_s > self._caps.max_age_s):
                path.unlink()
                total -= _bytes_on_disk(status)

    def close(self) -> None:
        os.close(self._lock)

    def _segments(self) -> list[Path]:
        return sorted(self.directory.glob(f"{'[0-9]' * 8}-*{SUFFIX}"))

    def _is_complete(self, segment: Path) -> bool:
        if self._now() - self._segment_began >= self.segment_s or not segment.exists():
            return True
        return segment.stat().st_size >= self.segment_bytes

    def _append(self, path: Path, data: bytes, *, durable: bool) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
        descriptor = os.open(path, flags, 0o600)
        try:
            size = os.fstat(descriptor).st_size
            rest = memoryview(data if size else file_header(self._id) + data)
            try:
                while rest:
                    rest = rest[os.write(descriptor, rest) :]
                if durable:
                    os.fsync(descriptor)
            except OSError:
                os.ftruncate(descriptor, size) if size else path.unlink()
                raise
        finally:
            os.close(descriptor)


def _bytes_on_disk(status: os.stat_result) -> int:
    return max(status.st_size, 512 * status.st_blocks)


def _mended(path: Path) -> Listing | None:
    """Cuts off what a crash left of a last frame, so that more can follow."""
    try:
        segment = segment_at(path)
        if segment.size < FILE_HEADER_BYTES:
            path.unlink()
            return None
        listing = list_frames(segment)
        if listing.sound_bytes < segment.size:
            os.truncate(path, listing.sound_bytes)
        return listing
    except (OSError, Damaged):
        return None
    except UnusableInput as error:
        raise CannotWrite(f"{error}, or record into another directory") from None


def _locked(directory: Path) -> int:
    """The kernel lets go of this lock however the process ends."""
    import fcntl

    try:
        with suppress(FileExistsError):
            directory.mkdir(mode=0o700, parents=True)
        lock = os.open(directory / _LOCK_NAME, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        raise CannotWrite(
            f"{directory}: cannot record there: {error.strerror}; name a directory you may write to"
        ) from None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise CannotWrite(
            f"{directory}: another lagscope is recording there; stop it, or name another directory"
        ) from None
    except OSError:
        pass  # a file system without locks
    return lock
