"""Detects logs that hold the same operations.

If in doubt, both are kept: they may be two servers.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, islice
from math import inf
from pathlib import Path

from lagscope.model.inputs import ALL_TIME, Window
from lagscope.model.observations import Operation
from lagscope.sources.logs.file import PROBE_BYTES, SAMPLE_BYTES, LogFile
from lagscope.sources.logs.order import parts_of
from lagscope.sources.logs.raw import RawFiles
from lagscope.sources.logs.seek import bracket

_COMPARED_OPERATIONS = 300
_COMPARED_PAUSES = 3
_COMPARED_S = 3600
_COMPARED_LINES = 3
_DISORDER_S = 2
_SPARSE = 0.25  # of the full log's bytes a second

LogSet = list[LogFile]


def left_out(dropped: Path, kept: Path, kind: str) -> str:
    what = "operations" if kind == "access" else "records"
    return f"{dropped}: left out, since {kept} holds the same {what}"


def without_copies(files: list[LogFile]) -> tuple[list[LogFile], list[tuple[LogFile, LogFile]]]:
    """The files to read, and each one left out with the file that holds all its lines."""
    alike: dict[object, list[LogFile]] = {}
    copies = []
    for file in files:
        context = file.context
        opening = bytes(next(_content(file), b"")).partition(b"\n")[0]
        similar = alike.setdefault((context.origin.server, context.options.shift_s, opening), [])
        for index, other in enumerate(similar):
            if fuller := _fuller(other, file):
                copies.append((file if fuller is other else other, fuller))
                similar[index] = fuller
                break
        else:
            similar.append(file)
    kept = {file for similar in alike.values() for file in similar}
    return [file for file in files if file in kept], copies


def _content(file: LogFile) -> Iterator[bytes]:
    blank = b"\n"  # a hole at the start reads as an empty line, unless it can be skipped
    for chunk in file.chunks(block_bytes=SAMPLE_BYTES):
        if lines := chunk.joined().replace(b"\r", b"").lstrip(blank):
            blank = b""
            yield lines


def _fuller(one: LogFile, other: LogFile) -> LogFile | None:
    """The longer of two files, if it begins with all of the other."""
    if one.path.exists() and other.path.exists() and one.path.samefile(other.path):
        return one
    ones, others = _content(one), _content(other)
    left = right = b""
    while (left := left or next(ones, b"")) and (right := right or next(others, b"")):
        size = min(len(left), len(right))
        if left[:size] != right[:size]:
            # A copy may stop in the middle of a line, and was given a line end there.
            if len(right) == size and left.startswith(right[:-1]) and not next(others, b""):
                return one
            if len(left) == size and right.startswith(left[:-1]) and not next(ones, b""):
                return other
            return None
        left, right = left[size:], right[size:]
    return other if not left and (right or next(others, b"")) else one


def without_twins(sets: list[LogSet]) -> tuple[list[LogSet], list[tuple[LogFile, LogFile]]]:
    """As `without_copies`, for a server that writes the same operations or stops to two logs."""
    kept, twins = list(sets), []
    for one, other in combinations(sets, 2):
        if one in kept and other in kept and (pair := _lesser_and_fuller(one, other)):
            lesser, fuller = pair
            kept.remove(lesser)
            twins.append((lesser[-1], fuller[-1]))
    return kept, twins


def _lesser_and_fuller(one: LogSet, other: LogSet) -> list[LogSet] | None:
    if one[0].kind != other[0].kind:
        return None
    if one[0].context.origin.server != other[0].context.origin.server:
        return None
    if one[0].kind == "gc":
        return sorted((one, other), key=_gc_rank) if _are_gc_twins(one[-1], other[-1]) else None
    if one[0].kind != "access":
        return None
    if is_json(one[0]) != is_json(other[0]) or _are_layouts_of_one_database(one[0], other[0]):
        return sorted((one, other), key=_access_rank) if _are_twins(one, other) else None
    pair = sorted((one, other), key=_size)
    return pair if is_excerpt(*pair) else None


def _are_layouts_of_one_database(one: LogFile, other: LogFile) -> bool:
    """PostgreSQL can write each message as text, CSV and JSON."""
    ones, others = one.source, other.source
    return ones.format == others.format == "postgresql" and ones.title != others.title


def lacks_operations(file: LogFile) -> bool:
    if file.kind != "access" or file.size > SAMPLE_BYTES:
        return False
    return next(RawFiles.of([file]).operations(ALL_TIME), None) is None


def _access_rank(files: LogSet) -> tuple[float, bool]:
    """Prefer the longer history, and then the text format, which is quicker to read."""
    minutes = ((files[-1].find_last() or 0) - (files[0].first or 0)) / 60
    return round(minutes), not is_json(files[0])


def _gc_rank(files: LogSet) -> tuple[bool, bool, int]:
    """Prefer safepoint records, then dates, then detail."""
    source = files[-1].source
    return source.stops == "safepoint", not source.anchor_is_guess, _size(files)


def _are_gc_twins(one: LogFile, other: LogFile) -> bool:
    """Whether both end with the same pauses, as when a JVM logs to a file and to stdout."""
    from lagscope.parsers.gc.unified import pause_texts

    if not one.source.anchor_is_guess and not other.source.anchor_is_guess:
        # Where both have dates, the timeline puts GC records inside their safepoints.
        are_apart = abs((one.last or inf) - (other.last or -inf)) > _COMPARED_S
        if are_apart or one.source.stops != other.source.stops:
            return False
    ones, others = (pause_texts(file.context.tail or file.read_tail()) for file in (one, other))
    return min(len(ones), len(others)) > 1 and (
        set(ones[-_COMPARED_PAUSES:]) <= set(others) or set(others[-_COMPARED_PAUSES:]) <= set(ones)
    )


def _size(files: LogSet) -> int:
    return sum(file.size for file in files)


def is_json(file: LogFile) -> bool:
    return file.head.lstrip(b"\xef\xbb\xbf").startswith(b"{")


def _are_twins(one: LogSet, other: LogSet) -> bool:
    heads = one[0], other[0]
    start = max(file.first or -inf for file in heads)
    window = Window(start - 1, start + _COMPARED_S)
    ones, others = (_operations(files, window) for files in (one, other))
    if not ones or not others:
        return False
    # Whichever began later is looked for in the other.
    if (heads[0].first or 0) > (heads[1].first or 0):
        ones, others = others, ones
    wanted = others[:_COMPARED_OPERATIONS]
    found = Counter(map(_fingerprint, wanted)) & Counter(map(_fingerprint, ones))
    return found.total() > 0.9 * min(len(wanted), len(ones))


def _operations(files: LogSet, window: Window) -> list[Operation]:
    """Only with numbered connections can one server's operations be told from another's."""
    operations = RawFiles.of(files).operations(window)
    first = next(operations, None)
    if first is None or first.connection is None:
        return []
    found = [first, *islice(operations, _COMPARED_OPERATIONS)]
    for operation in operations:
        if operation.end > window.start + 3:
            break
        found.append(operation)
    return found


def _fingerprint(operation: Operation) -> tuple[object, ...]:
    if " postgresql conn=" in operation.line[:50]:  # its text layout may not name the database
        return operation.connection, operation.result, operation.etime_ns
    etime_ms = (operation.etime_ns or 0) // 1_000_000
    return operation.connection, operation.result, etime_ms, operation.target


def is_excerpt(part: LogSet, whole: LogSet) -> bool:
    """Whether this is a directory server's log of failed or slow operations, or a part cut out.

    If so, its first and last results are lines of the fuller log beside it.
    """
    from lagscope.parsers.access.ldap_formats import LDAP_FORMATS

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


def _holds(files: LogSet, operation: Operation) -> bool:
    line = operation.line.rstrip("\r\n").encode(errors="replace")
    window = Window(operation.end, operation.end).widened(_DISORDER_S, _DISORDER_S)
    begun = [file for file in files if (file.first or inf) <= window.end]
    return any(_is_in(file, line, window) for file in reversed(begun[-2:]))


def _is_in(file: LogFile, line: bytes, window: Window) -> bool:
    if not file.seekable:
        return any(line in lines for lines in RawFiles.of([file]).lines(window))
    spans = [(bracket(part, window.start), bracket(part, window.end)) for part in parts_of(file)]
    chunks = (chunk for low, high in spans for chunk in file.chunks(low[0], high[1]))
    return any(line in chunk.joined() for chunk in chunks)


def _bytes_per_second(files: LogSet) -> float:
    seconds = (files[-1].find_last() or 0) - (files[0].first or 0)
    return _size(files) / max(seconds, 1)
