"""Reading /proc and /sys, where any file may be missing, forbidden or gone a moment later."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple
from weakref import finalize

from lagscope.sources.remote.paths import path_of, remote_path

_CHUNK = 1 << 16
_MOST_BYTES = 1 << 22
_TAIL_BYTES = 1 << 14
_MOST_HELD = 640  # select(), which pyserial uses, fails on descriptors from 1024 up


def read_bytes(path: str | Path, most: int = _MOST_BYTES) -> bytes:
    """The file's first bytes, or none if it cannot be read."""
    if remote := remote_path(path):
        return remote.files.content(remote.far_name)[:most]
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return b""
    content = b""
    try:
        while len(content) < most and (more := os.read(descriptor, min(most, _CHUNK))):
            content += more
    except OSError:
        return b""
    finally:
        os.close(descriptor)
    return content


def read_text(path: str | Path) -> str:
    return read_bytes(path).decode(errors="replace").strip()


def read_number(path: str | Path) -> int | None:
    content = read_bytes(path).strip()
    return int(content) if content.isdigit() else None


def read_link(path: str | Path) -> str:
    if remote := remote_path(path):
        return remote.files.look_up("link", remote.far_name) or ""
    try:
        return os.readlink(path)  # noqa: PTH115 (a Path for each descriptor triples the cost)
    except OSError:
        return ""


def descriptors_in(directory: str, most: int | None = None) -> dict[str, str] | None:
    """What each link in a /proc/PID/fd leads to. None if this user may not look."""
    if remote := remote_path(directory):
        return remote.files.links_in(remote.far_name)
    try:
        names = os.listdir(directory)[:most]  # noqa: PTH208 (likewise)
        with suppress(FileNotFoundError, IndexError):
            os.readlink(f"{directory}/{names[0]}")  # noqa: PTH115 (listing alone may be allowed)
    except OSError as error:
        return None if isinstance(error, PermissionError) else {}
    return {name: read_link(f"{directory}/{name}") for name in names}


def names_in(directory: str | Path) -> list[str]:
    if remote := remote_path(directory):
        return remote.files.look_up("names", remote.far_name) or []
    try:
        return os.listdir(directory)  # noqa: PTH208 (likewise, for each process)
    except OSError:
        return []


def status_of(path: str | Path) -> os.stat_result | None:
    try:
        return path_of(path).stat()
    except OSError:
        return None


def identity_of(path: str | Path) -> tuple[int, int] | None:
    status = status_of(path)
    return (status.st_dev, status.st_ino) if status else None


def is_readable(path: str | Path) -> bool:
    """Tries to open it, because access() ignores capabilities."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def is_regular(path: str) -> bool:
    return (status := status_of(path)) is not None and S_ISREG(status.st_mode)


def read_tail(path: str | Path) -> bytes:
    """The last few kilobytes of an ordinary file."""
    try:
        with path_of(path).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return file.read(_TAIL_BYTES)
    except OSError:
        return b""


def numbers_after(content: bytes, labels: Iterable[bytes]) -> dict[bytes, int]:
    """The number that ends each line which starts with one of the labels and a blank."""
    content = b"\n" + content + b"\n"
    found = {}
    for label in labels:
        if (start := content.find(b"\n" + label + b" ")) >= 0:
            value = content[start : content.index(b"\n", start + 1)].split()[-1]
            if value.isdigit():
                found[label] = int(value)
    return found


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
    """The mount that holds the path: the deepest, and of those the latest."""
    holding = [each for each in mounts if f"{path}/".startswith(f"{each.point.rstrip('/')}/")]
    return max(reversed(holding), key=lambda mount: len(mount.point), default=None)


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


class HeldFile:
    """A small file that is read again and again. Kept open, it costs a third as much.

    Only so many are kept open at once, which leaves most descriptors to the logs.
    """

    __slots__ = ("__weakref__", "_descriptor", "_path", "_release")
    _spare = min(os.sysconf("SC_OPEN_MAX") // 3, _MOST_HELD)

    def __init__(self, path: str | Path) -> None:
        self._path = path
        self._descriptor = -1

    def read(self) -> bytes:
        if self._descriptor < 0 and (HeldFile._spare <= 0 or remote_path(self._path)):
            return read_bytes(self._path, _CHUNK)
        try:
            if self._descriptor < 0:
                self._descriptor = os.open(self._path, os.O_RDONLY)
                HeldFile._spare -= 1
                self._release = finalize(self, HeldFile._give_back, self._descriptor)
            return os.pread(self._descriptor, _CHUNK, 0)
        except OSError:
            self.close()
            return b""

    def close(self) -> None:
        """Also happens when the object is dropped."""
        if self._descriptor >= 0:
            self._descriptor = -1
            self._release()

    @staticmethod
    def _give_back(descriptor: int) -> None:
        os.close(descriptor)
        HeldFile._spare += 1
