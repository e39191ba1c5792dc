"""Paths on other hosts, written `web1:/var/log/access.log`, for code that takes any `Path`."""

import errno
import os
import stat
from collections.abc import Generator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PosixPath
from typing import TYPE_CHECKING, Any, Self

from lagscope.sources.remote.addresses import journal_in

if TYPE_CHECKING:
    from lagscope.sources.remote.files import RemoteFiles
    from lagscope.sources.remote.hosts import Host

# Like a mount table: each host, by the first part of its paths, `web1:`.
HOSTS: dict[str, "Host"] = {}
HOME = "/~"


def remote_path(path: str | Path) -> "RemotePath | None":
    if HOSTS and str(path).partition("/")[0] in HOSTS:
        return path if isinstance(path, RemotePath) else RemotePath(path)
    return None


def host_name_in(argument: str) -> str | None:
    """The key in `HOSTS` of the host that a file or a journal is on."""
    journal = journal_in(argument)
    name = f"{journal[0]}:" if journal else argument.partition("/")[0]
    return name if name in HOSTS else None


def path_of(path: str | Path) -> Path:
    """Use this for `Path(path)` wherever the file may be on another host."""
    return remote_path(path) or Path(path)


def is_there(path: Path) -> bool:
    """False also if this user may not know. A local link that leads nowhere is there."""
    with suppress(OSError):
        return path.exists() if remote_path(path) else os.path.lexists(path)
    return False


def real_path(path: Path) -> Path:
    """Unlike `resolve`, it does not mind a loop of links."""
    return path.resolve() if remote_path(path) else Path(os.path.realpath(path))


def name_on_its_host(path: str | Path) -> str:
    return remote.far_name if (remote := remote_path(path)) else str(path)


class RemotePath(PosixPath):
    """It can only be read. Every method may wait for the link."""

    @property
    def host(self) -> "Host":
        if not self.parts:
            raise FileNotFoundError(errno.ENOENT, "above the root")
        return HOSTS[self.parts[0]]

    @property
    def files(self) -> "RemoteFiles":
        return self.host.files

    @property
    def far_name(self) -> str:
        """It starts with / or ./, so no program can take it for an option."""
        name = "/" + str(self).partition("/")[2]
        return f".{name[len(HOME) :]}" if f"{name}/".startswith(f"{HOME}/") else name

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return self.files.status(self.far_name)

    def open(self, *arguments: Any, **options: Any) -> Any:
        return self.files.open(self.resolve().far_name)

    def iterdir(self) -> Generator[Self, None, None]:
        return (self / name for name in self.files.look_up("names", self.far_name) or ())

    def absolute(self) -> Self:
        return self

    def resolve(self, strict: bool = False) -> Self:
        """Only a link in the last place is followed."""
        target = self.files.look_up("target", self.far_name)
        return type(self)(self.parts[0] + target) if target else self

    def is_symlink(self) -> bool:
        return self.resolve() != self

    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return self._mode() != 0

    def is_dir(self) -> bool:
        return stat.S_ISDIR(self._mode())

    def is_file(self) -> bool:
        return stat.S_ISREG(self._mode())

    def matches(self) -> list[Self]:
        """The paths that this one stands for as a glob. The far shell never expands it."""
        if not any(character in str(self).partition("/")[2] for character in "*?["):
            return [self] if self.exists() else []
        return [
            path
            for directory in self.parent.matches()
            for path in directory.iterdir()
            if fnmatchcase(path.name, self.name)
        ]

    def _mode(self) -> int:
        with suppress(FileNotFoundError):
            return self.stat().st_mode
        return 0
