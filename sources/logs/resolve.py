"""From the arguments to the logs among them."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input
from lagscope.model.observations import Origin
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.faults import unreadable
from lagscope.sources.logs.file import ROTATED_KINDS, LogFile, open_file
from lagscope.sources.logs.names import is_known_neighbour, stem_of
from lagscope.sources.logs.sets import family_of
from lagscope.sources.logs.sysstat_files import exported, is_sysstat_binary


class Skipped(NamedTuple):
    path: Path
    error: UnusableInput
    file: LogFile | None = None  # None if it could not even be read


def is_pattern(path: str) -> bool:
    """Whether the argument stands for whatever files are found there. Raises UnusableInput."""
    try:
        if Path(path).is_dir():
            return True
        return any(character in path for character in "*?[") and not Path(path).exists()
    except OSError as error:
        raise unreadable(path, error) from None


def matches_of(pattern: str) -> list[Path]:
    """The files in a directory, or matching a glob. Raises OSError."""
    if Path(pattern).is_dir():
        paths = [path for path in Path(pattern).iterdir() if not path.name.startswith(".")]
    else:
        paths = list(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207 - may be absolute
    return sorted(path for path in paths if path.is_file())


def context_of(given: Input, path: Path) -> LogContext:
    return LogContext(Origin(given.server, stem_of(path.name)), given.options, str(path))


def examine(path: Path, context: LogContext) -> LogFile | Skipped:
    try:
        file = open_file(path, context)
        if is_sysstat_binary(file):
            file = exported(file)
        if not is_known_neighbour(path.name) and file.recognise():
            return file
        return Skipped(path, UnusableInput(f"{path}: {file.fault()}"), file)
    except OSError as error:
        return Skipped(path, unreadable(path, error))
    except UnusableInput as error:
        return Skipped(path, error)


def survey(inputs: Sequence[Input]) -> tuple[list[LogFile], list[Skipped]]:
    """Raises UnusableInput for an argument that gives nothing, unless it came along with a set."""
    named = {
        (given.server, Path(given.path).absolute()): given
        for given in inputs
        if not is_pattern(given.path)
    }
    found = [(given, list(_examine_all(given, named))) for given in inputs]
    files = [each for _, results in found for each in results if isinstance(each, LogFile)]
    siblings = {family_of(file): file for file in files if file.kind in ROTATED_KINDS}
    skipped = []
    for given, results in found:
        has_named = any(path.parent == Path(given.path).absolute() for _, path in named)
        is_wanted = not has_named and not any(isinstance(each, LogFile) for each in results)
        for each in results:
            if isinstance(each, LogFile):
                continue
            sibling = each.file and siblings.get(family_of(each.file))
            if each.file and sibling and each.file.recognise_as(sibling):
                files.append(each.file)
            elif is_wanted and not (files and (sibling or is_known_neighbour(each.path.name))):
                raise _nothing_in(given.path, results) if is_pattern(given.path) else each.error
            else:
                skipped.append(each)
    return files, skipped


def _examine_all(
    given: Input, named: Mapping[tuple[str, Path], Input]
) -> Iterator[LogFile | Skipped]:
    """A file that is also named by itself is read once, and lends its options to its set."""
    if not is_pattern(given.path):
        yield examine(Path(given.path), context_of(given, Path(given.path)))
        return
    try:
        paths = matches_of(given.path)
    except OSError as error:
        raise unreadable(given.path, error) from None
    if not paths:
        raise UnusableInput(f"{given.path}: no files there; name the logs, or their own directory")
    for path in paths:
        if (given.server, path.absolute()) not in named:
            live = path.absolute().with_name(stem_of(path.name))
            yield examine(path, context_of(named.get((given.server, live), given), path))


def _nothing_in(pattern: str, results: Sequence[LogFile | Skipped]) -> UnusableInput:
    faults = [each for each in results if isinstance(each, Skipped)]
    telling = next((fault for fault in faults if fault.file is None), faults[0])
    return UnusableInput(f"{pattern}: no usable log there. {telling.error}")
