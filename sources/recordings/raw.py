"""The lines behind a recording: in its dump, or in the logs if they are still where they were."""

import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate, chain, islice
from math import inf
from pathlib import Path
from typing import BinaryIO

from lagscope.model.inputs import ALL_TIME, ReadOptions, Window
from lagscope.model.observations import Block, Observation, Renaming, Source, Stop, Tally
from lagscope.model.selection import Selection
from lagscope.model.text import bytes_text
from lagscope.parsers.protocol import LogContext
from lagscope.recording.buffer import without_blocks
from lagscope.recording.dumps import Dump, open_member
from lagscope.sources.logs.compression import (
    BLOCK_BYTES,
    MAGIC_BYTES,
    CutOff,
    compression_of,
    decompressed,
)
from lagscope.sources.logs.duplicates import without_copies
from lagscope.sources.logs.file import LogFile
from lagscope.sources.logs.names import rotated_files_of
from lagscope.sources.logs.raw import RawFiles, raw_log_from
from lagscope.sources.logs.resolve import examine
from lagscope.sources.protocol import RawLog

MAX_INNER_BYTES = 100_000_000
_BATCH = 4


Told = Callable[[Window], Iterable[Observation]]


def log_in_dump(dump: Dump, source: Source, member: str, options: ReadOptions) -> RawLog | None:
    opener = partial(open_member, dump.path, member)
    try:
        with opener() as file:
            _read_through(file)
    except OSError as error:
        dump.recording.faults.append(f"{dump.path}: its raw lines are left unread: {error}")
        return None
    return raw_log_from(source, opener, options)


def _read_through(member: BinaryIO) -> None:
    """Damage shows only in the checksum at the end, and so does the size of inner compression."""
    head = member.read(MAGIC_BYTES)
    stored = chain([head], iter(partial(member.read, BLOCK_BYTES), b""))
    with suppress(CutOff):
        inner = decompressed(stored, BLOCK_BYTES) if compression_of(head) else ()
        if any(size > MAX_INNER_BYTES for size in accumulate(map(len, inner))):
            raise OSError(f"they unpack to more than the limit of {bytes_text(MAX_INNER_BYTES)}")
    deque(stored, maxlen=0)


def log_on_disk(
    host: str,
    source: Source,
    path: Path,
    options: ReadOptions,
    told: Told,
) -> RawLog | None:
    """The recorded log at its old path. On another host, that would be another server's log."""
    if host != socket.gethostname() or not _files_of(path):
        return None

    def locate() -> list[LogFile]:
        examined = (
            examine(each, LogContext(source.origin, options, str(each))) for each in _files_of(path)
        )
        files = [each for each in examined if isinstance(each, LogFile)]
        files, _ = without_copies([file for file in files if file.kind == source.kind])
        return sorted(files, key=lambda file: inf if file.first is None else file.first)

    return _RecordedLog(source, locate, told)


class _RecordedLog(RawFiles):
    """Lines are gone only where the recording shows that there were any."""

    def __init__(
        self,
        source: Source,
        locate: Callable[[], list[LogFile]],
        told: Told,
    ) -> None:
        super().__init__(lambda: source, locate)
        self._told = told

    def gone(self, window: Window) -> list[Window]:
        times = [
            time
            for seen in self._told(window)
            if isinstance(seen, Tally | Stop) and seen.origin == self.source.origin
            for time in [seen.epoch if isinstance(seen, Tally) else seen.end]
            if window.holds(time)
        ]
        seen_span = Window(min(times), max(times)) if times else None
        return RawFiles(lambda: self.source, self._locate, lambda: seen_span).gone(window)


def _files_of(path: Path) -> list[Path]:
    try:
        return [each for each in rotated_files_of(path) if each.is_file()]
    except (OSError, ValueError):
        return []


class FilteredLines:
    """An archive of raw lines, counted again: under a condition, by a key, or for a large dump."""

    def __init__(
        self,
        log: RawLog,
        selection: Selection,
        span: Window,
        own_window: Window | None,
        is_new: Callable[[Observation], bool] | None = None,
    ) -> None:
        self._is_new = is_new
        self.own_window = own_window
        self.raw_logs: list[RawLog] = []
        self.clock: float | None = None
        self.ended = False
        self._log, self._selection, self._span = log, selection, span
        self._counted = self._read_all()

    def last_time(self) -> float | None:
        return self._span.end - 1

    def seek(self, window: Window) -> None:
        self._span = Window(max(window.start, self._span.start), min(window.end, self._span.end))

    def read(self) -> list[Observation]:
        batch = list(islice(self._counted, _BATCH))
        self.ended = not batch
        if blocks := [seen for seen in batch if isinstance(seen, Block)]:
            epochs = blocks[-1].seconds.epoch
            self.clock = epochs[len(epochs) // 2]
        return list(filter(self._is_new, without_blocks(batch))) if self._is_new else batch

    def close(self) -> None:
        self.ended = True

    @property
    def progress(self) -> tuple[int, int]:
        """In seconds."""
        start, end = self._span
        return int(min(self.clock or start, end) - start), int(end - start)

    def _read_all(self) -> Iterator[Observation]:
        where, group_by = self._selection.where, self._selection.group_by
        # A dump has no lines to skip outside its own window, and looking for them takes time.
        wanted = ALL_TIME if self._span == self.own_window else self._span
        for seen in self._log.observations(wanted, where, group_by):
            if isinstance(seen, Renaming):
                yield seen
            elif isinstance(seen, Block) and (inside := seen.cut(*self._span)):
                yield inside
