"""A directory server's log of failed or slow operations, or a part cut out of its access log."""

from collections.abc import Sequence
from itertools import islice
from math import inf

from lagscope.model.inputs import Window
from lagscope.model.observations import Operation
from lagscope.parsers.access.ldap_formats import LDAP_FORMATS
from lagscope.sources.logs.file import PROBE_BYTES, LogFile
from lagscope.sources.logs.raw import RawFiles
from lagscope.sources.logs.seeking import bracket

_COMPARED_LINES = 3
_DISORDER_S = 2
_SPARSE = 0.25  # of the full log's bytes a second


def is_excerpt(part: Sequence[LogFile], whole: Sequence[LogFile]) -> bool:
    """Whether its first and last results are lines of the fuller log beside it."""
    name, begins = part[0].source.format, whole[0].first
    # Only numbered connections make a line unique: two web servers can write the same one.
    if name != whole[0].source.format or all(known.name != name for known in LDAP_FORMATS):
        return False
    if begins is None or part[0].path.absolute().parent != whole[0].path.absolute().parent:
        return False
    if (part[0].first or inf) >= begins - _DISORDER_S:
        first = _operations_in(part[0], part[0].lines_at(0, PROBE_BYTES))[:_COMPARED_LINES]
    elif _bytes_per_second(part) < _SPARSE * _bytes_per_second(whole):
        first = list(islice(RawFiles.of(part).operations(Window(begins + 1)), _COMPARED_LINES))
    else:
        return False  # a busy log that begins earlier has operations of its own
    if not first or not all(_holds(whole, each) for each in first):
        return False
    last = _operations_in(part[-1], part[-1].read_tail())[-_COMPARED_LINES:]
    return bool(last) and all(_holds(whole, each) for each in last)


def _operations_in(file: LogFile, lines: bytes) -> list[Operation]:
    parser = file.parser()
    return list(parser.operations(parser.unwrapped(lines)))


def _holds(files: Sequence[LogFile], operation: Operation) -> bool:
    line = operation.line.rstrip("\r\n").encode(errors="replace")
    window = Window(operation.end, operation.end).widened(_DISORDER_S, _DISORDER_S)
    begun = [file for file in files if (file.first or inf) <= window.end]
    return any(_is_in(file, line, window) for file in reversed(begun[-2:]))


def _is_in(file: LogFile, line: bytes, window: Window) -> bool:
    if not file.seekable:
        return any(line in lines for lines in RawFiles.of([file]).lines(window))
    chunks = file.chunks(bracket(file, window.start)[0], bracket(file, window.end)[1])
    return any(line in chunk.joined() for chunk in chunks)


def _bytes_per_second(files: Sequence[LogFile]) -> float:
    seconds = (files[-1].find_last() or 0) - (files[0].first or 0)
    return sum(file.size for file in files) / max(seconds, 1)
