"""Finds and examines the live logs that a name, a directory or a glob stands for."""

from collections.abc import Callable, Container
from pathlib import Path

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input
from lagscope.model.observations import Origin
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.banners import SHORT_BYTES, has_no_record_yet
from lagscope.sources.logs.candidates import Candidate, LogKey, context_to_follow
from lagscope.sources.logs.faults import unreadable
from lagscope.sources.logs.file import LogFile, open_file
from lagscope.sources.logs.names import is_compressed_name, is_known_neighbour
from lagscope.sources.logs.resolve import matches_of
from lagscope.sources.logs.targets import Target, log_path, target_among


class Scout:
    def __init__(self, process_start: Callable[[str], float | None] | None) -> None:
        self._process_start = process_start
        self._no_use_at: dict[Path, range] = {}  # the sizes at which another look is wasted

    def named(self, logs: list[Input]) -> list[Candidate]:
        """One for each log, though a shell's glob names its rotated files along with it."""
        families: dict[LogKey, list[Input]] = {}
        for given in logs:
            families.setdefault((given.server, log_path(Path(given.path))), []).append(given)
        candidates = []
        for family in families.values():
            paths = [Path(given.path) for given in family]
            is_alone = len(paths) == 1 and not is_compressed_name(paths[0])
            target = Target(paths[0]) if is_alone else target_among(paths)
            given = next((each for each in family if Path(each.path) == target.path), family[0])
            candidates.append(self.examined(given, target))
        return candidates

    def matching(
        self, pattern: Input, known: Container[LogKey]
    ) -> tuple[list[Candidate], list[UnusableInput]]:
        """The logs there that are not known yet, and why the other files will not do."""
        families: dict[Path, list[Path]] = {}
        try:
            for path in matches_of(pattern.path):
                families.setdefault(log_path(path), []).append(path)
        except OSError as error:
            return [], [unreadable(pattern.path, error)]
        found, faults = [], []
        for log, paths in families.items():
            if (pattern.server, log) in known or is_known_neighbour(log.name):
                continue
            size = _total_size(paths)
            if size in self._no_use_at.get(log, ()):
                continue
            try:
                found.append(self.examined(pattern, target_among(paths)))
                self._no_use_at[log] = range(size, size + 1)
            except UnusableInput as fault:
                faults.append(fault)
                # What is no log when it is long will not become one by growing a little.
                self._no_use_at[log] = range(size, 2 * size if size > SHORT_BYTES else size + 1)
        return found, faults

    def examined(self, given: Input, target: Target) -> Candidate:
        path = target.live(target.members())
        try:
            if path is None:
                _refuse_archive(Path(given.path))
                return Candidate(given, target, None)
            live = open_file(
                path, context_to_follow(given, Origin(given.server, path.name), target)
            )
            if live.head and not live.seekable:
                _refuse_archive(path)
            if live.recognise(by_its_end=True):
                return Candidate(given, target, self._with_process(live))
        except FileNotFoundError:
            return Candidate(given, target, None)
        except OSError as error:
            raise unreadable(path, error) from None
        if has_no_record_yet(live):
            return Candidate(given, target, None)
        raise UnusableInput(f"{path}: {live.fault()}")

    def _with_process(self, live: LogFile) -> LogFile:
        if self._process_start and live.kind == "gc":
            live.context = live.context._replace(process_start=self._process_start(str(live.path)))
        return live


def _total_size(paths: list[Path]) -> int:
    try:
        return sum(path.stat().st_size for path in paths)
    except OSError:
        return 0


def _refuse_archive(path: Path) -> None:
    if path.is_file() and not open_file(path, LogContext(Origin("", ""))).seekable:
        raise UnusableInput(f"{path}: compressed, so it cannot grow; use `lagscope replay`")
