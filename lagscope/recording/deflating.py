"""Large members of a zip through ISA-L, which is several times quicker than zlib.

zipfile takes no other compressor, so it is only handed bytes that are deflated already.
"""

import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

try:
    from isal import isal_zlib
except ImportError:  # it is not built for every processor
    import zlib as isal_zlib  # type: ignore[no-redef]

InflateError = cast(type[Exception], isal_zlib.error)
_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the name and the extra field
_READ_BYTES = 64 << 10


@contextmanager
def deflating(archive: ZipFile, info: ZipInfo) -> Iterator[Callable[[bytes], int]]:
    """Gives the `write` of a new member."""
    deflater, checksum, size = isal_zlib.compressobj(wbits=-15), 0, 0

    def write(data: bytes) -> int:
        nonlocal checksum, size
        checksum, size = isal_zlib.crc32(data, checksum), size + len(data)
        stored.write(deflater.compress(data))
        return len(data)

    info.compress_type = ZIP_STORED
    with archive.open(info, "w", force_zip64=True) as stored:
        yield write
        stored.write(deflater.flush())
    info.compress_type, info.CRC, info.file_size = ZIP_DEFLATED, checksum, size
    assert archive.fp
    end = archive.fp.tell()
    archive.fp.seek(info.header_offset)
    archive.fp.write(info.FileHeader(zip64=True))
    archive.fp.seek(end)


class Inflating:
    """A deflated member, read from its start to its end. Raises `BadZipFile` or `InflateError`."""

    def __init__(self, path: Path, info: ZipInfo) -> None:
        self._file, self._info = path.open("rb"), info
        self._inflater = isal_zlib.decompressobj(-15)
        self._checksum = self._size = 0
        self._file.seek(info.header_offset)
        header = self._file.read(_LOCAL_HEADER.size)
        self._file.seek(sum(_LOCAL_HEADER.unpack(header)), os.SEEK_CUR)

    def read(self, size: int) -> bytes:
        inflater, info, data = self._inflater, self._info, b""
        while not (data or inflater.eof):
            packed = inflater.unconsumed_tail or self._file.read(_READ_BYTES)
            data = inflater.decompress(packed, size)
            if not (data or packed):
                break
        self._checksum, self._size = isal_zlib.crc32(data, self._checksum), self._size + len(data)
        is_whole = (self._checksum, self._size) == (info.CRC, info.file_size)
        if self._size > info.file_size or not (data or is_whole):
            raise BadZipFile(f"{info.filename} is damaged")
        return data

    def close(self) -> None:
        self._file.close()
