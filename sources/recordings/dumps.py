"""Opens a dump. Its members are read in place and never unpacked to disk."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from lagscope.model.errors import UnusableInput
from lagscope.model.text import bytes_text, printable
from lagscope.recording.frames import Damaged
from lagscope.recording.manifest import (
    MANIFEST_MEMBER,
    RECORDING_MEMBER,
    Manifest,
    read_manifest,
)
from lagscope.sources.recordings.index import Recording, Segment, list_frames

MAX_MANIFEST_BYTES = 1_000_000
MAX_RECORDING_BYTES = 2_000_000_000
MAX_RAW_BYTES = 4_000_000_000
# Of bzip2 and LZMA members, zipfile unpacks without limit whatever one read brings in.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class Dump(NamedTuple):
    path: Path
    manifest: Manifest
    recording: Recording


@contextmanager
def _failing_as_a_file() -> Iterator[None]:
    try:
        yield
    except _ZIP_FAULTS as error:
        raise OSError(printable(str(error))) from error


class _Member(io.RawIOBase):
    def __init__(self, path: Path, name: str, limit: int) -> None:
        try:
            with _failing_as_a_file(), zipfile.ZipFile(path) as archive:
                info = archive.getinfo(name)
                _check(info, limit)
                self._file = archive.open(info)
        except KeyError:
            raise OSError(f"it has no member {printable(name)}") from None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _failing_as_a_file():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _failing_as_a_file():
            return self._file.seek(offset, whence)

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def _check(info: zipfile.ZipInfo, limit: int) -> None:
    """zipfile hands out no more than the size that a member declares."""
    name = printable(info.filename)
    if info.compress_type not in _METHODS:
        raise OSError(f"{name} is compressed by a method that dumps do not use")
    if info.file_size > limit:
        size, most = bytes_text(info.file_size), bytes_text(limit)
        raise OSError(f"{name} unpacks to {size}, and the limit is {most}")


def open_member(path: Path, name: str, limit: int = MAX_RAW_BYTES) -> BinaryIO:
    return io.BufferedReader(_Member(path, name, limit))


def open_dump(path: Path) -> Dump | None:
    """None for a zip that is no dump. Raises `UnusableInput`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if not {MANIFEST_MEMBER, RECORDING_MEMBER} <= set(archive.namelist()):
                return None
            size = archive.getinfo(RECORDING_MEMBER).file_size
    except (OSError, *_ZIP_FAULTS):
        if not _begins_as_dump(path):
            return None
        raise UnusableInput(f"{path}: this dump is cut short or damaged; copy it again") from None
    try:
        with open_member(path, MANIFEST_MEMBER, MAX_MANIFEST_BYTES) as file:
            manifest = read_manifest(file.read(), str(path))
        if manifest is None:
            return None
        opener = partial(open_member, path, RECORDING_MEMBER, MAX_RECORDING_BYTES)
        listing = list_frames(Segment(str(path), size, opener))
    except (Damaged, OSError) as error:
        raise UnusableInput(
            f"{path}: cannot open this dump: {error}; copy it again, or make it anew"
        ) from None
    return Dump(path, manifest, Recording(str(path), [listing]))


def _begins_as_dump(path: Path) -> bool:
    with path.open("rb") as file:
        return RECORDING_MEMBER.encode() in file.read(64)
