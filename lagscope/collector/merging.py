"""Reads several archives side by side, in order of time."""

from collections.abc import Iterator, Sequence
from math import inf

from lagscope.model.inputs import ALL_TIME, Window
from lagscope.model.observations import Observation
from lagscope.sources.logs.streams import ReadAhead
from lagscope.sources.protocol import Archive

REPLAY_SETTLE_S = 120
_PARSED_AHEAD_BYTES = 8 << 20

Batch = tuple[Archive, list[Observation], float]


def merged(archives: Sequence[Archive], until: float) -> Iterator[tuple[list[Observation], float]]:
    """Batches in order of time, each with the moment up to which every archive has been read."""
    return ((batch, clock) for _, batch, clock in in_turn(archives, until))


def in_turn(archives: Sequence[Archive], until: float) -> Iterator[Batch]:
    """Large files are parsed in a thread, so that the scanner works while Python does."""
    batches = _read_in_turn(archives, until)
    if sum(archive.progress[1] for archive in archives) < _PARSED_AHEAD_BYTES:
        yield from batches
        return
    reader = ReadAhead(batches, depth=1)
    del batches  # the thread closes the archives when it lets go of this
    try:
        yield from iter(lambda: reader.take(None), None)
    finally:
        reader.close()


def _read_in_turn(archives: Sequence[Archive], until: float) -> Iterator[Batch]:
    def clock(archive: Archive) -> float:
        return inf if archive.ended else -inf if archive.clock is None else archive.clock

    try:
        while archives and clock(behind := min(archives, key=clock)) < until:
            batch = behind.read()
            yield behind, batch, min(map(clock, archives))
    finally:
        for archive in archives:
            archive.close()


def progress_of(archives: Sequence[Archive]) -> float:
    done, total = map(sum, zip(*(archive.progress for archive in archives), strict=True))
    return min(done / total, 1) if total else 0


def own_window(archives: Sequence[Archive]) -> Window:
    """Dumps show the window that they were cut for, unless other inputs come with them."""
    windows = [archive.own_window for archive in archives if archive.own_window]
    if not windows or len(windows) < len(archives):
        return ALL_TIME
    return Window(min(each.start for each in windows), max(each.end for each in windows))
