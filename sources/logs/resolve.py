"""From the arguments to logs, the same way for replaying and for following."""

import glob
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import STANDARD_INPUT, Input, ReadOptions
from lagscope.model.observations import Origin
from lagscope.parsers.databases import DATABASES
from lagscope.parsers.events import EVENTS, looks_like_requests
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.banners import server_of
from lagscope.sources.logs.errors import unreadable, unusable
from lagscope.sources.logs.file import LogFile, open_file
from lagscope.sources.logs.names import is_side_file, log_path, stem_of
from lagscope.sources.logs.sysstat_files import exported, is_sysstat_binary
from lagscope.sources.remote.paths import path_of, remote_path

LogKey = tuple[str, Path]  # the server, and the path that all files of the log share


class Match(NamedTuple):
    """One file that an argument stands for."""

    path: Path
    given: Input
    is_named: bool  # rather than found through a directory or a glob

    @property
    def context(self) -> LogContext:
        origin = Origin(self.given.server, stem_of(self.path.name))
        return LogContext(origin, self.given.options, str(self.path))


class Log(NamedTuple):
    """The files whose names differ only by what rotation adds."""

    key: LogKey
    matches: list[Match]


class Resolved(NamedTuple):
    logs: list[Log]
    pipes: list[Input]
    patterns: dict[Input, list[Path]]  # directories and globs, with the absolute paths in each


class Skipped(NamedTuple):
    path: Path
    error: UnusableInput
    file: LogFile | None = None  # None if it could not even be read


def resolve(inputs: Iterable[Input]) -> Resolved:
    """By names alone: no file is opened. Raises UnusableInput.

    A file that is both named and found counts once. A live file that is named lends its options
    to those of its rotated files that are only found.
    """
    resolved = Resolved([], [], {})
    matches: dict[tuple[str, Path], Match] = {}
    for given in dict.fromkeys(inputs):
        if _is_pipe(given.path):
            resolved.pipes.append(given)
        elif is_pattern(given.path):
            try:
                paths = matches_of(given.path)
            except OSError as error:
                raise unreadable(given.path, error) from None
            resolved.patterns[given] = [path.absolute() for path in paths]
            for path in paths:
                matches.setdefault((given.server, path.absolute()), Match(path, given, False))
        else:
            path = path_of(given.path)
            matches[given.server, path.absolute()] = Match(path, given, True)
    logs: dict[LogKey, list[Match]] = {}
    for match in matches.values():
        key = match.given.server, log_path(match.path)
        if not match.is_named and key in matches and matches[key].is_named:
            match = match._replace(given=matches[key].given)
        logs.setdefault(key, []).append(match)
    return resolved._replace(logs=[Log(*each) for each in logs.items()])


def _is_pipe(path: str) -> bool:
    try:
        mode = 0 if path == STANDARD_INPUT else path_of(path).stat().st_mode
    except (OSError, ValueError):
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or path in (STANDARD_INPUT, "/dev/stdin")


def is_pattern(path: str) -> bool:
    """Whether the argument stands for whatever files are found there. Raises UnusableInput."""
    try:
        if path_of(path).is_dir():
            return True
        return any(character in path for character in "*?[") and not path_of(path).exists()
    except OSError as error:
        raise unreadable(path, error) from None


def matches_of(pattern: str) -> list[Path]:
    """The files in a directory, or matching a glob. Raises OSError."""
    if path_of(pattern).is_dir():
        paths = [path for path in path_of(pattern).iterdir() if not path.name.startswith(".")]
    elif remote := remote_path(pattern):
        paths = list(remote.matches())
    else:
        paths = list(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207 - may be absolute
    return sorted(path for path in paths if path.is_file())


def examine(path: Path, context: LogContext, *, or_events: bool = False) -> LogFile | Skipped:
    """Open a file, and recognise it. With `or_events`, any log with time stamps will do."""
    try:
        file = open_file(path, context)
        if is_sysstat_binary(file) and not context.following:
            file = exported(file)
        if not is_side_file(path.name) and (file.recognise() or (or_events and _is_events(file))):
            return file
        return Skipped(path, unusable(file), file)
    except OSError as error:
        return Skipped(path, unreadable(path, error))
    except UnusableInput as error:
        return Skipped(path, error)


def no_log_in(pattern: Input, fault: UnusableInput) -> UnusableInput:
    return UnusableInput(f"{pattern.path}: no usable log there. {fault}")


def for_events(options: ReadOptions) -> ReadOptions:
    return options._replace(format=EVENTS, declaration=None, log_format=None)


def guessed_events(path: object) -> str:
    return f"{path}: no requests were recognised in it, so its lines are shown as events"


def _is_events(file: LogFile) -> bool:
    """Not if it seems to be an access log: that would leave its requests uncounted."""
    context, samples = file.context, (file.head, file.read_tail())
    if server_of(file.head) or any(map(looks_like_requests, samples)):
        return False
    file.context = context._replace(options=for_events(context.options))
    if not file.recognise():
        file.context = context
    return file.probe is not None


def stray_database(file: LogFile, everyone: Iterable[LogFile]) -> str | None:
    """A warning, if this database's statements would be added to another server's requests."""
    if file.kind != "access" or file.source.format not in DATABASES:
        return None
    server = file.context.origin.server
    beside = [each for each in everyone if each.context.origin.server == server]
    if all(each.kind != "access" or each.source.format in DATABASES for each in beside):
        return None
    return (
        f"{file.path}: a database's log, shown as events; to measure its statements, "
        f"name it as a server of its own: db={file.path}"
    )
