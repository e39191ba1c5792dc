"""The envelope: a file header, and frames that can be skipped without being unpacked."""

import struct
import sys
import zlib
from collections.abc import Iterable
from math import ceil, floor, inf
from typing import Any, NamedTuple

from lagscope import __version__
from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Window
from lagscope.model.text import printable
from lagscope.recording import MAGIC

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

VERSION = 2
FRAME_MARK = b"\xf1LGF"
# What the tables of one frame, and its counts, may each unpack to.
MAX_UNPACKED_BYTES = 16 << 20
MAX_PAYLOAD_BYTES = 2 * MAX_UNPACKED_BYTES + (1 << 20)
NO_TIME = Window(inf, -inf)

_FILE_HEADER = struct.Struct("<8sH22s16s")
_FRAME_FIELDS = struct.Struct("<4sIQqqII")
_CHECKSUM = struct.Struct("<I")
FILE_HEADER_BYTES = _FILE_HEADER.size
FRAME_HEADER_BYTES = _FRAME_FIELDS.size + _CHECKSUM.size
_PROVISIONAL = 1
_ZSTD_LEVEL = 16
_FURTHEST = 1 << 62


class Damaged(Exception):
    """Bytes that are not what the format promises. The message says how."""


class FrameHeader(NamedTuple):
    number: int
    provisional: bool  # in the journal: void once there is a final frame with the same number
    span: Window  # the times that the frame tells of
    length: int
    checksum: int


def file_header(recording_id: bytes) -> bytes:
    return _FILE_HEADER.pack(MAGIC, VERSION, __version__.encode(), recording_id)


def read_file_header(data: bytes, name: str) -> bytes:
    """The identity of the recording that this file is a part of."""
    if len(data) < FILE_HEADER_BYTES or not data.startswith(MAGIC):
        raise Damaged("it does not begin as a recording does")
    _, version, writer, recording_id = _FILE_HEADER.unpack_from(data)
    if version > VERSION:
        writer = writer.rstrip(b"\0").decode(errors="replace")
        raise too_new(name, "recording", version, VERSION, writer)
    return bytes(recording_id)


def too_new(name: str, kind: str, version: int, known: int, writer: str) -> UnusableInput:
    return UnusableInput(
        f"{name}: lagscope {printable(writer[:22])} wrote this {kind} in format {version}, and "
        f"lagscope {__version__} reads up to format {known}: upgrade lagscope"
    )


def frame(number: int, span: Window, payload: bytes, provisional: bool = False) -> bytes:
    oldest, newest = (max(-_FURTHEST, min(time, _FURTHEST)) for time in span)
    flags = _PROVISIONAL if provisional else 0
    fields = _FRAME_FIELDS.pack(
        FRAME_MARK, flags, number, floor(oldest), ceil(newest), len(payload), zlib.crc32(payload)
    )
    return fields + _CHECKSUM.pack(zlib.crc32(fields)) + payload


def read_frame_header(data: bytes) -> FrameHeader | None:
    """None if no sound frame header begins here."""
    fields, checksum = data[: _FRAME_FIELDS.size], data[_FRAME_FIELDS.size : FRAME_HEADER_BYTES]
    if checksum != _CHECKSUM.pack(zlib.crc32(fields)):
        return None
    mark, flags, number, oldest, newest, length, payload_checksum = _FRAME_FIELDS.unpack(fields)
    if mark != FRAME_MARK or length > MAX_PAYLOAD_BYTES:
        return None
    span = Window(oldest, newest) if oldest <= newest else NO_TIME
    return FrameHeader(number, bool(flags & _PROVISIONAL), span, length, payload_checksum)


def pack_payload(tables: bytes, lanes: Iterable[bytes]) -> bytes:
    # Each lane gets a Huffman code of its own. In noise, a match costs more than it saves.
    packer = zlib.compressobj(9, zlib.DEFLATED, zlib.MAX_WBITS, 7, zlib.Z_HUFFMAN_ONLY)
    counts = b"".join(packer.compress(lane) + packer.flush(zlib.Z_BLOCK) for lane in lanes)
    return zstd.compress(tables, _ZSTD_LEVEL) + counts + packer.flush()


def unpack_payload(header: FrameHeader, payload: bytes) -> tuple[bytes, bytes]:
    if zlib.crc32(payload) != header.checksum:
        raise Damaged("its checksum is wrong")
    tables, rest = _inflate(zstd.ZstdDecompressor(), payload)
    return tables, _inflate(zlib.decompressobj(), rest)[0]


def _inflate(inflater: Any, data: bytes) -> tuple[bytes, bytes]:
    try:
        unpacked = inflater.decompress(data, MAX_UNPACKED_BYTES + 1)
    except (zlib.error, zstd.ZstdError):
        raise Damaged("it cannot be decompressed") from None
    if len(unpacked) > MAX_UNPACKED_BYTES:
        raise Damaged(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB")
    if not inflater.eof:
        raise Damaged("it is cut short")
    return unpacked, inflater.unused_data
