"""How far a followed log has been read, so that a recorder can carry on there."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple
from zlib import crc32

from lagscope.sources.logs.file import LogFile
from lagscope.sources.logs.generations import Generation
from lagscope.sources.logs.seek import Start

Position = Mapping[str, int | float | str]

_RECENT = 3  # closed files that a bookmark names
_DISORDER_S = 120
_READ, _COMPLETE, _UNREAD = range(3)  # read so far; seen to its end; known to hold more


class Mark(NamedTuple):
    """Names a file by a checksum of its first bytes, so that no log text is stored."""

    head_bytes: int
    checksum: int
    offset: int
    state: int

    def fits(self, head: bytes) -> bool:
        return crc32(head[: self.head_bytes]) == self.checksum


def position_of(
    generations: Sequence[Generation], missing: Sequence[Mark], clock: float | None, name: str
) -> Position:
    """`missing` are those of an earlier bookmark whose files were not found."""
    known = [generation for generation in generations if generation.head]
    known = [*(each for each in known[:-_RECENT] if each.opened), *known[-_RECENT:]]
    marks = [each._replace(state=_READ) for each in missing if len(known) < _RECENT]
    marks += map(_mark_of, known)
    return {
        "log": checksum_of(name),
        "files": " ".join(":".join(map(str, each)) for each in marks),
        "modified": max((each.modified for each in known), default=0),
        "clock": clock or 0,
    }


def checksum_of(name: str) -> int:
    return crc32(name.encode(errors="replace"))


def at_bookmark(files: Sequence[LogFile], position: Position) -> tuple[list[Start], list[Mark]]:
    """Also the files that were being read, and are no longer there. Raises on a bad position."""
    marks = _marks_in(position)
    modified, clock = float(position["modified"]), float(position["clock"])
    marked: dict[LogFile, Mark] = {}
    for mark in reversed(marks):
        matches = [file for file in files if file not in marked and mark.fits(file.head)]
        # If the file had only its banner then, every other file would match it.
        written_since = [file for file in matches if file.context.modified >= modified]
        if matches:
            marked[written_since[0] if written_since else matches[-1]] = mark
    starts = []
    for file in files:
        if file not in marked:
            if file.context.modified >= modified and (file.first or inf) >= clock - _DISORDER_S:
                starts.append(Start(file))
        elif file.seekable or marked[file].state != _COMPLETE:
            starts.append(Start(file, marked[file].offset))
    needed = (mark for mark in marks if mark.state == _UNREAD or mark == marks[-1])
    return starts, [mark for mark in needed if mark not in marked.values()]


def _marks_in(position: Position) -> list[Mark]:
    return [Mark._make(map(int, mark.split(":"))) for mark in str(position["files"]).split()]


def _mark_of(generation: Generation) -> Mark:
    head = generation.head
    state = _UNREAD if generation.has_more else _COMPLETE if generation.is_complete else _READ
    return Mark(len(head), crc32(head), generation.offset, state)
