"""A dump's manifest, and opening one. Its members are read in place and never unpacked to disk."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

from msgspec import Struct, ValidationError, convert, to_builtins

from lagscope import __version__
from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Window
from lagscope.model.text import bytes_text, printable
from lagscope.recording.columns import Count, Moment, Number
from lagscope.recording.deflating import InflateError, Inflating
from lagscope.recording.frames import Damaged, too_new
from lagscope.recording.reader import Recording, Segment, list_frames
from lagscope.recording.schema import LogPlace

FORMAT = "lagscope dump"
VERSION = 2
MANIFEST_MEMBER = "manifest.json"
RECORDING_MEMBER = "recording.lagrec"
MAX_MANIFEST_BYTES = 1_000_000
MAX_RECORDING_BYTES = 2_000_000_000
MAX_RAW_BYTES = 4_000_000_000
# Of bzip2 and LZMA members, zipfile unpacks without limit whatever one read brings in.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, InflateError, EOFError, RuntimeError, ValueError)


class Manifest(Struct, frozen=True):
    start: Moment
    end: Moment
    threshold_ms: Number | None = None
    raw: tuple[LogPlace, ...] = ()
    notes: tuple[str, ...] = ()
    counted_from_raw: bool = False  # the recording leaves operations to the raw lines

    @property
    def window(self) -> Window:
        return Window(self.start, self.end)

    def written(self) -> bytes:
        heading = {"format": FORMAT, "version": VERSION, "lagscope": __version__}
        return json.dumps(heading | to_builtins(self), indent=2).encode() + b"\n"


def _read_manifest(data: bytes, name: str) -> Manifest | None:
    """None if it is some other program's. Raises `Damaged`, and `UnusableInput` if too new."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        return None
    try:
        if (version := convert(document.get("version"), Count)) > VERSION:
            raise too_new(name, "dump", version, VERSION, str(document.get("lagscope", "?")))
        return convert(document, Manifest)
    except (ValidationError, ValueError) as error:
        raise Damaged("its manifest is malformed") from error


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
                self._file: IO[bytes] | Inflating = archive.open(info)
                if name != RECORDING_MEMBER and info.compress_type == zipfile.ZIP_DEFLATED:
                    self._file.close()  # zipfile has checked its header
                    self._file = Inflating(path, info)
        except KeyError:
            raise OSError(f"it has no member {printable(name)}") from None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return not isinstance(self._file, Inflating)

    def readinto(self, buffer: Any) -> int:
        with _failing_as_a_file():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if isinstance(self._file, Inflating):
            raise io.UnsupportedOperation("only a dump's recording can be read out of order")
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
            manifest = _read_manifest(file.read(), str(path))
        if manifest is None:
            return None
        opener = partial(open_member, path, RECORDING_MEMBER, MAX_RECORDING_BYTES)
        listing = list_frames(Segment(str(path), size, opener))
    except (Damaged, OSError) as error:
        raise UnusableInput(
            f"{path}: cannot open this dump: {error}; copy it again, or make a new one"
        ) from None
    return Dump(path, manifest, Recording(str(path), [listing]))


def _begins_as_dump(path: Path) -> bool:
    with path.open("rb") as file:
        return RECORDING_MEMBER.encode() in file.read(64)
