"""Which files are one log, in what order, and where one is missing."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from math import inf
from pathlib import Path

from lagscope.model.inputs import Window
from lagscope.parsers.detect import detect_log
from lagscope.sources.logs.file import PROBE_LINES, ROTATED_KINDS, SAMPLE_BYTES, LogFile
from lagscope.sources.logs.names import rotation_number, stem_of

_HANDOVER_S = 120  # workers go on writing to the old file until they are told to reopen
_MIN_GAP_S = 5


def family_of(file: LogFile) -> tuple[str, Path, str]:
    return file.context.origin.server, file.path.absolute().parent, stem_of(file.path.name)


def rotated_sets(files: Iterable[LogFile]) -> list[list[LogFile]]:
    """Files of one name and kind that follow each other in time, oldest first."""
    families: dict[object, list[LogFile]] = {}
    for file in files:
        key = (family_of(file), file.kind) if file.kind in ROTATED_KINDS else file
        families.setdefault(key, []).append(file)
    return [chain for family in families.values() for chain in _chains(family)]


def in_order(files: Iterable[LogFile]) -> list[LogFile]:
    def age(file: LogFile) -> tuple[float, ...]:
        first = file.context.modified if file.first is None else file.first
        number = rotation_number(file.path.name) or 0
        return first, first if file.last is None else file.last, file.context.modified, -number

    ordered = sorted(files, key=age)
    if _by_uptime_alone(ordered) and any(map(_overlap, ordered, ordered[1:])):
        ordered.sort(key=_first_uptime)  # copying has spoilt the modification times
    return ordered


def _chains(family: list[LogFile]) -> list[list[LogFile]]:
    _place_repeated_hour(family)
    ordered = in_order(family)
    if _by_uptime_alone(ordered):
        return [ordered]
    chains: list[list[LogFile]] = []
    for file in ordered:
        if chain := next((chain for chain in chains if not _overlap(chain[-1], file)), None):
            chain.append(file)
        else:
            chains.append([file])
    return chains


def _place_repeated_hour(family: list[LogFile]) -> None:
    """Without a zone, a file begun in autumn's repeated hour seems to overlap the one before."""
    by_name = sorted(family, key=lambda file: (-(rotation_number(file.path.name) or 0), file.path))
    by_name.sort(key=lambda file: file.path.name == stem_of(file.path.name))
    for earlier, later in pairwise(by_name):
        if later.first and later.last and _overlap(earlier, later):
            second_pass = _second_pass(later.first, later)
            if second_pass > max(later.first + 1, (earlier.last or inf) - _HANDOVER_S):
                later.first, later.last = second_pass, _second_pass(later.last, later)


def _second_pass(time: float, file: LogFile) -> float:
    options = file.context.options
    local = datetime.fromtimestamp(time - options.shift_s, options.log_tz)
    return local.replace(fold=1).timestamp() + options.shift_s


def _by_uptime_alone(files: Sequence[LogFile]) -> bool:
    return len(files) > 1 and all(
        file.probe and file.probe.source.anchor_is_guess for file in files
    )


def _first_uptime(file: LogFile) -> float:
    context = file.context._replace(options=file.context.options._replace(jvm_start=0))
    lines = next(file.chunks(block_bytes=SAMPLE_BYTES)).joined()
    parser = detect_log(lines, context)
    return min(parser.times(lines, PROBE_LINES), default=inf) if parser else inf


def _overlap(earlier: LogFile, later: LogFile) -> bool:
    if earlier.first is None or earlier.last is None or later.first is None:
        return False
    return earlier.last - later.first > min(_HANDOVER_S, 1 + (earlier.last - earlier.first) / 2)


def gap_between(earlier: LogFile, later: LogFile, reached: float | None = None) -> Window | None:
    """The time that a missing file would have held. `reached` is where the earlier one ended."""
    last = earlier.last if earlier.knows_last else reached
    if last is None or earlier.first is None or later.first is None or later.first <= last:
        return None
    numbers = rotation_number(earlier.path.name), rotation_number(later.path.name)
    if numbers[0] is not None and numbers[1] is not None:
        if abs(numbers[0] - numbers[1]) == 1:
            return None
        if min(numbers[0], numbers[1]) > 0 and earlier.kind != "gc":  # a JVM's numbers wrap
            return Window(last, later.first)
    is_long = later.first - last > max(_MIN_GAP_S, (last - earlier.first) / 2)
    return Window(last, later.first) if is_long else None


def gaps_in(files: Sequence[LogFile]) -> list[Window]:
    return [gap for pair in pairwise(files) if (gap := gap_between(*pair))]
