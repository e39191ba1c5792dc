"""The mount table of a process."""

import re
from pathlib import Path
from typing import NamedTuple

from lagscope.sources.host.files import read_text


class Mount(NamedTuple):
    number: str  # of the device: `254:0`
    subtree: str  # the part of the file system that is mounted
    point: str
    type: str
    source: str
    options: tuple[str, ...]


def read_mounts(mountinfo: Path) -> list[Mount]:
    mounts = []
    for line in read_text(mountinfo).splitlines():
        near, _, far = (part.split(" ") for part in line.partition(" - "))
        if len(near) >= 6 and len(far) >= 3:
            options = tuple(dict.fromkeys(f"{near[5]},{far[2]}".split(",")))
            subtree, point, source = map(_unescaped, (near[3], near[4], far[1]))
            mounts.append(Mount(near[2], subtree, point, far[0], source, options))
    return mounts


def mount_of(path: str, mounts: list[Mount]) -> Mount | None:
    """The deepest that holds the path, and the latest of those."""
    holding = [each for each in mounts if f"{path}/".startswith(f"{each.point.rstrip('/')}/")]
    return max(reversed(holding), key=lambda mount: len(mount.point), default=None)


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)
