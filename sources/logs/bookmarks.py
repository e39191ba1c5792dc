"""How far a followed log has been read, so that a recorder can carry on there."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple
from zlib import crc32

from lagscope.sources.logs.file import LogFile
from lagscope.sources.logs.generations import Generation
from lagscope.sources.logs.seek import Start

Position = Mapping[str, int | float | str]

_CLOSED_IN_BOOKMARK = 3
_DISORDER_S = 120


class _Mark(NamedTuple):
    head_bytes: int
    checksum: int
    offset: int
    is_complete: int


def position_of(generations: Sequence[Generation], clock: float | None, name: str) -> Position:
    """Names each file by a checksum of its first bytes, so that no log text is stored."""
    known = [generation for generation in generations if generation.head]
    recent = known[-_CLOSED_IN_BOOKMARK:]
    marked = [each for each in known if each.opened or each in recent]
    return {
        "log": checksum_of(name),
        "files": " ".join(":".join(map(str, _mark_of(each))) for each in marked),
        "modified": max((each.modified for each in marked), default=0),
        "clock": clock or 0,
    }


def checksum_of(name: str) -> int:
    return crc32(name.encode(errors="replace"))


def at_bookmark(files: Sequence[LogFile], position: Position) -> tuple[list[Start], bool]:
    """Also whether the file that was being read is still there. Raises if it is not a position."""
    marks = _marks_in(position)
    modified, clock = float(position["modified"]), float(position["clock"])
    marked: dict[LogFile, _Mark] = {}
    for mark in reversed(marks):
        matches = [file for file in files if file not in marked and _fits(mark, file)]
        # A file that had only its banner then resembles every other.
        written_since = [file for file in matches if file.context.modified >= modified]
        if matches:
            marked[written_since[0] if written_since else matches[-1]] = mark
    starts = []
    for file in files:
        if file not in marked:
            if file.context.modified >= modified and (file.first or inf) >= clock - _DISORDER_S:
                starts.append(Start(file))
        elif file.seekable or not marked[file].is_complete:
            starts.append(Start(file, marked[file].offset))
    return starts, not marks or marks[-1] in marked.values() or bool(marks[-1].is_complete)


def is_bookmarked(file: LogFile, position: Position) -> bool:
    return any(_fits(mark, file) for mark in _marks_in(position))


def _marks_in(position: Position) -> list[_Mark]:
    return [_Mark._make(map(int, mark.split(":"))) for mark in str(position["files"]).split()]


def _mark_of(generation: Generation) -> _Mark:
    head = generation.head
    return _Mark(len(head), crc32(head), generation.offset, int(generation.is_complete))


def _fits(mark: _Mark, file: LogFile) -> bool:
    return crc32(file.head[: mark.head_bytes]) == mark.checksum
