"""The files that a followed name stands for. Resolved afresh each time, since links move."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lagscope.sources.logs.names import is_compressed_name, is_replaced_in_time, stem_of
from lagscope.sources.logs.rotated_files import rotated_files_of


class Target:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._moves_on = is_replaced_in_time(path.name)

    @property
    def key(self) -> Path:
        """The same for every name of the same log."""
        return log_path(self.path)

    def directories(self) -> set[Path]:
        return {path.parent for path in self.names()}

    def members(self) -> dict[Path, os.stat_result]:
        """The live file and what rotation has made of earlier ones, oldest first."""
        found = {}
        for name in self.names():
            # `web.1.log` was named for itself: `web.2.log` is another server's.
            alone = stem_of(name.name) != name.name and not is_replaced_in_time(name.name)
            for path in rotated_files_of(name):
                if not alone or path.name.startswith(name.name):
                    with suppress(OSError):
                        found[path] = path.stat()
        regular = [entry for entry in found.items() if stat.S_ISREG(entry[1].st_mode)]
        return dict(sorted(regular, key=lambda entry: (entry[1].st_mtime_ns, entry[0])))

    def size(self) -> int:
        return sum(member.st_size for member in self.members().values())

    def has_history(self) -> bool:
        """Whether rotation has left anything beside the file that is named."""
        names = self.names()
        return any(member.st_size for path, member in self.members().items() if path not in names)

    def live(self, members: Mapping[Path, os.stat_result]) -> Path | None:
        """Where the server writes now: the name itself, or else the newest dated name."""
        if not self._moves_on and os.path.lexists(self.path):
            return self.path
        current = [path for path in members if path.name.endswith(".current")]
        dated = [
            path
            for path in members
            if self._moves_on and is_replaced_in_time(path.name) and not is_compressed_name(path)
        ]
        # JDK 7 and OpenJ9 go round a ring of numbers, with no file under the name itself.
        is_ring = any(path.suffix in (".0", ".001") for path in members)
        ring = [path for path in members if is_ring and not is_compressed_name(path)]
        return next(reversed(current or dated or ring), None)

    def names(self) -> set[Path]:
        return {self.path.absolute(), Path(os.path.realpath(self.path))}


def log_path(path: Path) -> Path:
    """The same for all files of one log. Without a `web.log`, `web.1.log` is a log of its own."""
    bare = path.absolute().with_name(stem_of(path.name))
    is_numbered_within = not is_replaced_in_time(path.name) and not path.name.startswith(bare.name)
    return path.absolute() if is_numbered_within and not bare.exists() else bare


def target_among(paths: list[Path]) -> Target:
    """The one target for several files of one log, as a glob gives them."""
    bare = paths[0].with_name(log_path(paths[0]).name)
    dated = [path for path in paths if is_replaced_in_time(path.name)]
    return Target(dated[-1] if dated and not bare.exists() else bare)
