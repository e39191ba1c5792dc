"""What names say: which files are one log, and which of them the server writes to."""

import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from lagscope.model.inputs import STANDARD_INPUT
from lagscope.model.observations import Origin
from lagscope.sources.remote.paths import is_there, path_of, real_path

_FORMER_TARGETS = 2
_MAX_NEARBY = 200
_COMPRESSED = re.compile(r"\.(?:gz|zst|zstd|bz2|xz)$")
_ENDING = re.compile(rf"(?:\.old)?(?:{_COMPRESSED.pattern}|$)")
_DATE = (
    r"(?<!\d)(?:(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d"
    r"(?:[-_.T]?[0-2]\d(?:[-_.:]?[0-5]\d){0,2}(?:\.\d{3})?Z?|-\d{10})?|1\d{9})(?!\d)"
)
# With the separator after it when it leads the name, else with the one before.
_DATED = re.compile(rf"^{_DATE}[-_.]|(?:[-_.]pid\d+)?[-_.]?{_DATE}(?:-size|-time)?")
_ADDRESS = re.compile(r"(?<!\d)(?<!\d\.)\d+\.\d+\.\d+\.\d+(?=(?:\.(?:log|txt|json|xml))?$)")
_NUMBERED = re.compile(r"\.(\d{1,3})(?:\.current)?(?=(?:\.(?:log|txt|json|xml))?$)")
_SIDE_FILE = re.compile(r"\.(?:rotationinfo|pid|lck|lock|swp|offset|pos|md5|sha256)$")


@lru_cache(maxsize=8192)  # directories are listed again and again
def stem_of(name: str) -> str:
    """The name without what rotation added: `access.log` for `access.log.2.gz`."""
    undated = _DATED.sub("", _ENDING.sub("", name))
    if _ADDRESS.search(undated):
        return undated
    return _NUMBERED.sub("", undated, count=1) or name


def rotation_number(name: str) -> int | None:
    """Its place in a numbered set, where the live file is 0."""
    if _DATED.search(name):
        return None
    found = _NUMBERED.search(_ENDING.sub("", name))
    return int(found[1]) if found else 0


def is_dated(name: str) -> bool:
    """Whether the name has a date, so that the server itself will move on to a new name."""
    return name.endswith(".current") or _DATED.search(name) is not None


def is_compressed_name(path: Path) -> bool:
    return _COMPRESSED.search(path.name) is not None


def is_side_file(name: str) -> bool:
    """A lock file or the like, which a shell's glob names along with the log."""
    return _SIDE_FILE.search(name) is not None


def unique_origin(server: str, name: Path | str, taken: Collection[Origin]) -> Origin:
    """Named after the log, with as much more as it takes to tell it from the others."""
    path = Path("stdin" if name == STANDARD_INPUT else name)
    stem = stem_of(path.name)
    names = [stem, path.name, f"{path.absolute().parent.name}/{stem}"]
    names += (f"{stem} ({number})" for number in range(2, len(taken) + 3))
    return next(origin for name in names if (origin := Origin(server, name)) not in taken)


def rotated_files_of(path: Path) -> list[Path]:
    """The files beside it that rotation may have made of it, and itself."""
    stem = stem_of(path.name)
    try:
        return [other for other in path.parent.iterdir() if stem_of(other.name) == stem]
    except OSError:
        return [path]


def log_path(path: Path) -> Path:
    """The same for all files of one log. Without a `web.log`, `web.1.log` is a log of its own."""
    bare = path.absolute().with_name(stem_of(path.name))
    is_numbered_within = not is_dated(path.name) and not path.name.startswith(bare.name)
    return path.absolute() if is_numbered_within and not bare.exists() else bare


class FollowedPath:
    """The files that a followed name stands for, looked up each time because links move."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.key = log_path(path)
        self.old_directories: set[Path] = set()  # where its files were found to be moved to
        self._is_dated = is_dated(path.name)
        self.targets: list[Path] = []  # where its link has pointed, the latest last

    def files(self) -> dict[Path, os.stat_result]:
        """The live file and what rotation has made of earlier ones, oldest first."""
        found = {}
        moved = {old / name.name for old in self.old_directories for name in self.names()}
        for name in self.names() | moved:
            # The user named `web.1.log` itself, so `web.2.log` is another server's log, not a
            # rotated one.
            alone = stem_of(name.name) != name.name and not is_dated(name.name)
            for path in rotated_files_of(name):
                if not alone or path.name.startswith(name.name):
                    with suppress(OSError):
                        found[path] = path.stat()
        regular = [entry for entry in found.items() if stat.S_ISREG(entry[1].st_mode)]
        return dict(sorted(regular, key=lambda entry: (entry[1].st_mtime_ns, entry[0])))

    def size(self) -> int:
        return sum(member.st_size for member in self.files().values())

    def has_history(self) -> bool:
        """Whether rotation has left anything beside the file that is named."""
        names = self.names()
        return any(member.st_size for path, member in self.files().items() if path not in names)

    def live(self, files: Mapping[Path, os.stat_result]) -> Path | None:
        """Where the server writes now: the name itself, or else the newest dated name."""
        if not self._is_dated and is_there(self.path):
            return self.path
        files = {
            path: each for path, each in files.items() if path.parent not in self.old_directories
        }
        current = [path for path in files if path.name.endswith(".current")]
        dated = [
            path
            for path in files
            if self._is_dated and is_dated(path.name) and not is_compressed_name(path)
        ]
        # JDK 7 and OpenJ9 go round a ring of numbers, with no file under the name itself.
        is_ring = any(path.suffix in (".0", ".001") for path in files)
        ring = [path for path in files if is_ring and not is_compressed_name(path)]
        return next(reversed(current or dated or ring), None)

    def names(self) -> set[Path]:
        """A link's former targets stay in view, since they may be rotated once more."""
        target = real_path(self.path)
        if [target] != self.targets[-1:]:
            self.targets = [*self.targets[-_FORMER_TARGETS:], target]
        return {self.path.absolute(), *self.targets}

    def places(self) -> dict[str, str]:
        """What has been learnt of where its files are, for a bookmark."""
        places = {"targets": self.targets, "old": sorted(self.old_directories)}
        return {name: "\n".join(map(str, paths)) for name, paths in places.items()}

    def remember(self, places: Mapping[str, object]) -> None:
        targets, old = (str(places.get(name, "")).splitlines() for name in ("targets", "old"))
        self.targets = list(map(path_of, targets))
        self.old_directories.update(map(path_of, old))

    def has_left(self, target: Path) -> bool:
        """Whether the link has moved to a name that hides any targets that came in between."""
        self.names()
        return len({each.with_name(stem_of(each.name)) for each in (target, self.targets[-1])}) > 1

    def files_nearby(self, hints: Iterable[Path] = ()) -> Iterator[Path]:
        """Those of its name in directories below or beside its own, as logrotate's olddir is.

        A directory that has the live name too is another server's.
        """
        homes = {name.parent for name in self.names()}
        above = {home.parent for home in homes}
        below = (path for home in (*homes, *above) for path in _directories_in(home))
        for directory in dict.fromkeys([*hints, *below]).keys() - homes - self.old_directories:
            for name in {name.name for name in self.names()}:
                found = rotated_files_of(directory / name)
                yield from found if directory / name not in found else ()


def _directories_in(directory: Path) -> list[Path]:
    try:
        return list(islice((each for each in directory.iterdir() if each.is_dir()), _MAX_NEARBY))
    except OSError:
        return []
