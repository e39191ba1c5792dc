"""A file that appears whole or not at all, for its owner alone, and never over another."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path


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
