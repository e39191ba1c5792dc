"""Writes a file atomically, readable by its owner only, and never over another.

Automatic dumps also leave free space on the disk, and may be kept within a total size.
"""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from lagscope.model.text import bytes_text

# The zip comment, which is a file's last bytes. Only a dump with it is ever removed.
UNATTENDED_MARK = b"written by lagscope --dump-over"
_SHARE_LEFT_FREE, _MOST_LEFT_FREE = 0.05, 1_000_000_000


def check_room(directory: Path) -> None:
    """Raises OSError before the disk is full, since the server may need it too."""
    total, _, free = shutil.disk_usage(directory)
    if free < min(_SHARE_LEFT_FREE * total, _MOST_LEFT_FREE):
        raise OSError(errno.ENOSPC, f"the disk has only {bytes_text(free)} left")


def remove_oldest(directory: Path, max_bytes: int) -> None:
    """Of the dumps that --dump-over wrote there. The newest always stays."""
    found = []
    for path in filter(Path.is_file, directory.glob("lagscope-*.zip")):
        with suppress(OSError), path.open("rb") as file:
            size = file.seek(-len(UNATTENDED_MARK), os.SEEK_END) + len(UNATTENDED_MARK)
            if file.read() == UNATTENDED_MARK:
                found.append((path.stat().st_mtime_ns, size, path))
    total = sum(size for _, size, _ in found)
    for _, size, path in sorted(found)[:-1]:
        if total > max_bytes:
            path.unlink(missing_ok=True)
            total -= size


@contextmanager
def draft_in(directory: Path) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(prefix=".lagscope-", suffix=".part", dir=directory)
    try:
        _give_to_sudo_user(descriptor)
        yield Path(name)
    finally:
        os.close(descriptor)
        Path(name).unlink(missing_ok=True)


def numbered(path: Path) -> Iterator[Path]:
    yield path
    for number in count(2):
        yield path.with_stem(f"{path.stem}-{number}")


def publish(draft: Path, candidates: Iterable[Path]) -> Path:
    """Under the first name that is free. Raises FileExistsError if none is."""
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    for path in candidates:
        with suppress(FileExistsError):
            _link(draft, path)
            return path
    raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))


def _link(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
        path.touch(0o600, exist_ok=False)  # a file system without links: claim the name first
        draft.replace(path)


def _give_to_sudo_user(descriptor: int) -> None:
    user, group = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if user.isdecimal() and group.isdecimal() and os.geteuid() == 0:
        with suppress(OSError):  # NFS may not let root do this, and the dump matters more
            os.fchown(descriptor, int(user), int(group))
