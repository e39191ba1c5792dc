"""A log that could be followed, and the reasons for passing one over."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lagscope.model.inputs import Input
from lagscope.model.observations import Origin
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.duplicates import (
    is_too_early_to_tell,
    left_out,
    without_copies,
    without_twins,
)
from lagscope.sources.logs.file import LogFile
from lagscope.sources.logs.targets import Target

LogKey = tuple[str, Path]  # the server, and the path that all files of the log share


class Candidate(NamedTuple):
    given: Input
    target: Target
    live: LogFile | None  # None while it is missing or empty

    @property
    def key(self) -> LogKey:
        return self.given.server, self.target.key


def context_to_follow(given: Input, origin: Origin, target: Target) -> LogContext:
    return LogContext(origin, given.options, str(target.path), following=True)


def with_lines(candidates: list[Candidate]) -> list[Candidate]:
    """Of a pattern's files, those known to be logs. The host is sampled, not read from exports."""
    return [
        each
        for each in candidates
        if each.live and each.live.kind != "host" and not is_too_early_to_tell(each.live)
    ]


def duplicates_among(candidates: list[Candidate], taken: Iterable[Candidate]) -> dict[LogKey, str]:
    """Why each is left out. Of a new log and one that is followed already, the new one goes."""
    everyone = [*(each for each in taken if each.live), *candidates]
    owners = {each.live.grown(): each for each in everyone if each.live}
    files, copies = without_copies(list(owners))
    _, twins = without_twins([[file] for file in files])
    pairs = [(owners[lesser], owners[fuller]) for lesser, fuller in copies + twins]
    first_names: dict[tuple[str, str], Candidate] = {}
    for each in everyone:
        name = each.given.server, os.path.realpath(each.target.path)
        if (first := first_names.setdefault(name, each)) is not each:
            pairs.append((each, first))
    ordered = [pair if pair[0] in candidates else pair[::-1] for pair in pairs]
    return {
        new.key: left_out(new.target.path, old.target.path, old.live.kind if old.live else "")
        for new, old in ordered
        # A full log is never given up for the excerpt that happened to be found first.
        if (new, old) in pairs or not _is_fuller(new.live, old.live)
    }


def _is_fuller(new: LogFile | None, old: LogFile | None) -> bool:
    if not new or not old or new.head.startswith(old.head) or new.kind != "access":
        return False
    from lagscope.sources.logs.excerpts import is_excerpt

    return is_excerpt([old.grown()], [new])
