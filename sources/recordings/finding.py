"""Tells recordings and dumps from logs, by their first bytes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lagscope.model.inputs import Input
from lagscope.recording import MAGIC, SUFFIX
from lagscope.sources.logs.errors import ZIP_MAGIC
from lagscope.sources.logs.resolve import is_pattern, matches_of
from lagscope.sources.remote.paths import remote_path


class Found(NamedTuple):
    """The files that one argument stands for."""

    given: Input
    segments: list[Path]
    zips: list[Path]
    others: list[Path]


def sort_inputs(inputs: Sequence[Input]) -> tuple[list[Found], list[Input]]:
    """The arguments that may hold recordings or dumps, and those that cannot."""
    found = [_look_into(given) for given in inputs]
    return (
        [each for each in found if each.segments or each.zips],
        [each.given for each in found if not each.segments and not each.zips],
    )


def _look_into(given: Input) -> Found:
    found = Found(given, [], [], [])
    for path in _files_of(given.path):
        head = _head_of(path)
        # A recorder that was killed may leave a file shorter than its header.
        if head == MAGIC or (path.suffix == SUFFIX and head is not None and MAGIC.startswith(head)):
            found.segments.append(path)
        else:
            (found.zips if head and head.startswith(ZIP_MAGIC) else found.others).append(path)
    return found


def _files_of(argument: str) -> list[Path]:
    """What cannot be listed is left for the reader of logs to complain of."""
    if remote_path(argument):
        return []
    try:
        if not is_pattern(argument):
            return [Path(argument)] if Path(argument).is_file() else []
        # Recording directories one level down, as when each host's was copied beside the others.
        below = Path(argument, "*" if Path(argument).is_dir() else "", f"*{SUFFIX}")
        return matches_of(argument) + matches_of(str(below))
    except OSError:
        return []


def _head_of(path: Path) -> bytes | None:
    try:
        with path.open("rb", buffering=0) as file:
            return file.read(len(MAGIC))
    except OSError:
        return None
