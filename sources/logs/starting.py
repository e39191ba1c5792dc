"""Where following begins: at the end, some time back, or at a bookmark."""

from collections.abc import Mapping, Sequence
from math import inf
from zlib import crc32

from lagscope.model.inputs import Window
from lagscope.parsers.protocol import MAX_LINE_BYTES
from lagscope.sources.logs.files import LogFile
from lagscope.sources.logs.generations import Generation
from lagscope.sources.logs.rotation import Start
from lagscope.sources.logs.seeking import spans_of

Position = Mapping[str, int | float | str]

_CLOSED_IN_BOOKMARK = 3
_DISORDER_S = 120


def at_the_end(live: LogFile) -> Start:
    """After the last whole line."""
    begin = max(live.start, live.size - MAX_LINE_BYTES)
    begin -= begin % len(live.encoding.newline)
    whole = live.encoding.whole_lines(b"".join(live.blocks(begin, live.size)))
    return Start(live, begin + whole, mid_line=not whole and begin > live.start)


def back_in_time(files: Sequence[LogFile], since: float) -> list[Start]:
    """A GC log's records depend on those before them, so its files are read whole."""
    return [
        Start(file) if file.kind == "gc" else Start(file, offset, mid_line=True)
        for file, offset, _ in spans_of(files, Window(since))
    ]


def position_of(generations: Sequence[Generation], clock: float | None, name: str) -> Position:
    """Names each file by a checksum of its first bytes, so that no log text is stored."""
    known = [generation for generation in generations if generation.head]
    recent = known[-_CLOSED_IN_BOOKMARK:]
    marked = [each for each in known if each.carrier or each in recent]
    return {
        "log": checksum_of(name),
        "files": " ".join(f"{len(each.head)}:{crc32(each.head)}:{each.offset}" for each in marked),
        "modified": max((each.modified for each in marked), default=0),
        "clock": clock or 0,
    }


def checksum_of(name: str) -> int:
    return crc32(name.encode(errors="replace"))


def at_bookmark(files: Sequence[LogFile], position: Position) -> tuple[list[Start], bool]:
    """Also whether the file that was being read is still there. Raises ValueError or KeyError."""
    marks = [tuple(map(int, mark.split(":"))) for mark in str(position["files"]).split()]
    marked: dict[LogFile, int] = {}
    found = not marks
    for length, checksum, offset in reversed(marks):
        file = next(
            (
                each
                for each in files
                if each not in marked and crc32(each.head[:length]) == checksum
            ),
            None,
        )
        if file and not (file.seekable and file.size < offset and file is files[-1]):
            found = found or (length, checksum, offset) == marks[-1]
            marked[file] = offset
    modified, clock = float(position["modified"]), float(position["clock"])
    starts = []
    for file in files:
        if file not in marked:
            if file.context.modified >= modified and (file.first or inf) >= clock - _DISORDER_S:
                starts.append(Start(file))
        elif not file.seekable or marked[file] < file.size or file is files[-1]:
            starts.append(Start(file, marked[file]))
    return starts, found
