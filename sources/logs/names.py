"""What a file's name says: which log it belongs to, and whether it is a log at all."""

import re
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from lagscope.model.observations import Origin

_COMPRESSED = re.compile(r"\.(?:gz|zst|zstd|bz2|xz)$")
_DATE = (
    r"(?<!\d)(?:(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d"
    r"(?:[-_.T]?[0-2]\d(?:[-_.:]?[0-5]\d){0,2}(?:\.\d{3})?Z?|-\d{10})?|1\d{9})(?!\d)"
)
# With the separator after it when it leads the name, else with the one before.
_DATED = re.compile(rf"^{_DATE}[-_.]|(?:[-_.]pid\d+)?[-_.]?{_DATE}(?:-size|-time)?")
_ADDRESS = re.compile(r"(?<!\d)(?<!\d\.)\d+\.\d+\.\d+\.\d+(?=(?:\.(?:log|txt|json|xml))?$)")
_NUMBERED = re.compile(r"\.(\d{1,3})(?:\.current)?(?=(?:\.(?:log|txt|json|xml))?$)")
_NEIGHBOURS = re.compile(r"\.(?:rotationinfo|pid|lck|lock|swp|offset|pos|md5|sha256)$")


@lru_cache(maxsize=8192)  # directories are listed again and again
def stem_of(name: str) -> str:
    """The name without what rotation added: `access.log` for `access.log.2.gz`."""
    undated = _DATED.sub("", _COMPRESSED.sub("", name))
    if _ADDRESS.search(undated):
        return undated
    return _NUMBERED.sub("", undated, count=1) or name


def rotation_number(name: str) -> int | None:
    """Its place in a numbered set, where the live file is 0."""
    if _DATED.search(name):
        return None
    found = _NUMBERED.search(_COMPRESSED.sub("", name))
    return int(found[1]) if found else 0


def is_replaced_in_time(name: str) -> bool:
    """Whether the server will move on to another name by itself."""
    return name.endswith(".current") or _DATED.search(name) is not None


def is_compressed_name(path: Path) -> bool:
    return _COMPRESSED.search(path.name) is not None


def is_known_neighbour(name: str) -> bool:
    return _NEIGHBOURS.search(name) is not None


def unique_origin(server: str, path: Path, taken: Collection[Origin]) -> Origin:
    """Named after the log, with as much more as it takes to tell it from the others."""
    stem = stem_of(path.name)
    names = [stem, path.name, f"{path.absolute().parent.name}/{stem}"]
    names += (f"{stem} ({number})" for number in range(2, len(taken) + 3))
    return next(origin for name in names if (origin := Origin(server, name)) not in taken)
