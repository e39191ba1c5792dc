"""Decides which logs a replay reads, and gives each an archive."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input
from lagscope.model.observations import Origin
from lagscope.sources.logs.archive import FileArchive
from lagscope.sources.logs.duplicates import left_out, without_copies, without_twins
from lagscope.sources.logs.file import ROTATED_KINDS, LogFile
from lagscope.sources.logs.names import is_side_file, unique_origin
from lagscope.sources.logs.pipe import PipeArchive
from lagscope.sources.logs.resolve import (
    Resolved,
    Skipped,
    examine,
    for_events,
    guessed_events,
    no_log_in,
    resolve,
    stray_database,
)
from lagscope.sources.logs.sets import family_of, rotated_sets
from lagscope.sources.protocol import Archive

_SKIPPED_NAMED = 5


def open_archives(inputs: Sequence[Input], *, keep_stdin: bool = False) -> list[Archive]:
    """One archive for each log. Raises UnusableInput."""
    resolved = resolve(inputs)
    files, skipped = _usable_files(resolved)
    strays = _read_stray_databases_as_events(files)
    files, copies = without_copies(files)
    sets, twins = without_twins(rotated_sets(files))
    warnings = [
        *_skipped_warnings(skipped),
        *(
            strays.get(each[-1].path) or guessed_events(each[-1].path)
            for each in sets
            if _is_guess(each[-1], resolved)
        ),
        *(left_out(dropped.path, kept.path, kept.kind) for dropped, kept in copies + twins),
    ]
    origins: list[Origin] = []
    archives: list[Archive] = []
    for *older, newest in sets:
        origins.append(unique_origin(newest.context.origin.server, newest.path, origins))
        archives.append(FileArchive([*older, newest], origins[-1], () if archives else warnings))
    for given in resolved.pipes:
        origins.append(unique_origin(given.server, given.path, origins))
        archives.append(PipeArchive(given, origins[-1], keep_stdin))
    return archives


def _usable_files(resolved: Resolved) -> tuple[list[LogFile], list[Skipped]]:
    """Raises UnusableInput for an argument that gives nothing, unless it came along with a log."""
    found = {
        match: examine(match.path, match.context) for log in resolved.logs for match in log.matches
    }
    files = [each for each in found.values() if isinstance(each, LogFile)]
    siblings = {family_of(file): file for file in files if file.kind in ROTATED_KINDS}
    skipped, unexcused = [], {}
    for match, each in found.items():
        if isinstance(each, Skipped):
            sibling = siblings.get(family_of(each.file)) if each.file else None
            if each.file and sibling and each.file.recognise_as(sibling):
                files.append(each.file)
                continue
            if match.is_named and files and each.file and not sibling:
                events = examine(match.path, match.context, or_events=True)
                if isinstance(events, LogFile):
                    files.append(events)
                    continue
            skipped.append(each)
            if not sibling and not (files and is_side_file(each.path.name)):
                if match.is_named:
                    raise each.error
                unexcused[match.path.absolute()] = each
    for pattern, paths in resolved.patterns.items():
        if not paths:
            raise UnusableInput(
                f"{pattern.path}: no files there; name the logs, or their own directory"
            )
        faults = [unexcused[path] for path in paths if path in unexcused]
        if faults and not any(file.path.absolute() in paths for file in files):
            raise no_log_in(pattern, min(faults, key=lambda each: each.file is not None).error)
    return files, skipped


def _read_stray_databases_as_events(files: list[LogFile]) -> dict[Path, str]:
    warnings = {file.path: text for file in files if (text := stray_database(file, files))}
    for file in files:
        if file.path in warnings:
            file.context = file.context._replace(options=for_events(file.context.options))
            file.recognise()
    return warnings


def _is_guess(file: LogFile, resolved: Resolved) -> bool:
    """Whether it is read as events though the user did not say so."""
    matches = (match for log in resolved.logs for match in log.matches if match.path == file.path)
    return any(match.given.options != file.context.options for match in matches)


def _skipped_warnings(skipped: list[Skipped]) -> Iterator[str]:
    yield from (f"skipped {each.error}" for each in skipped if each.file is None)
    if others := [each.path.name for each in skipped if each.file]:
        more = len(others) - _SKIPPED_NAMED
        names = ", ".join(others[:_SKIPPED_NAMED]) + (f" and {more:,} more" if more > 0 else "")
        yield f"skipped what is empty or not a log: {names}"
