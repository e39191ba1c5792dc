"""Compressed input, recognised by content and decoded in blocks of bounded size."""

import sys
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple, Protocol

BLOCK_BYTES = 4 << 20
_DECOMPRESSED_BYTES = 1 << 20
MAGIC_BYTES = 10


class CutOff(Exception):
    """The input ends early or is damaged. What came before is good."""


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


class _Gzip:
    """zlib's interface, made like the others."""

    def __init__(self) -> None:
        try:
            from isal.isal_zlib import decompressobj
        except ImportError:
            from zlib import decompressobj  # type: ignore[assignment]
        self._inflater = decompressobj(31)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        block = self._inflater.decompress(data or self._inflater.unconsumed_tail, max_length)
        self.needs_input = len(block) < max_length and not self._inflater.unconsumed_tail
        self.eof, self.unused_data = self._inflater.eof, self._inflater.unused_data
        return block


def _zstd() -> _Decompressor:
    if sys.version_info >= (3, 14):
        from compression.zstd import ZstdDecompressor
    else:
        from backports.zstd import ZstdDecompressor
    return ZstdDecompressor()


def _bzip2() -> _Decompressor:
    from bz2 import BZ2Decompressor

    return BZ2Decompressor()


def _xz() -> _Decompressor:
    from lzma import LZMADecompressor

    return LZMADecompressor()


class Compression(NamedTuple):
    name: str
    magic: tuple[bytes, ...]
    decompressor: Callable[[], _Decompressor]


_COMPRESSIONS = (
    Compression("gzip", (b"\x1f\x8b",), _Gzip),
    Compression("zstd", (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"), _zstd),
    Compression("bzip2", tuple(b"BZh%d" % level for level in range(1, 10)), _bzip2),
    Compression("xz", (b"\xfd7zXZ\0",), _xz),
)


def compression_of(head: bytes) -> Compression | None:
    return next((known for known in _COMPRESSIONS if head.startswith(known.magic)), None)


def decompressed(blocks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    """The content of these blocks, whether or not they are compressed. Raises CutOff."""
    head = b""
    while len(head) < MAGIC_BYTES and (block := next(blocks, b"")):
        head += block
    blocks = chain([head] if head else [], blocks)
    compression, limit = compression_of(head), min(limit, _DECOMPRESSED_BYTES)
    yield from _members(blocks, compression, limit) if compression else blocks


def _members(blocks: Iterator[bytes], compression: Compression, limit: int) -> Iterator[bytes]:
    decompressor = None
    for data in blocks:
        while data or (decompressor and not decompressor.needs_input):
            if decompressor is None:
                if not (data := data.lstrip(b"\0")):  # padding between members
                    break
                decompressor = compression.decompressor()
            try:
                block = decompressor.decompress(data, limit)
            except Exception as error:  # each library has its own, with no common base
                raise CutOff(f"the {compression.name} data is damaged") from error
            data = b""
            if decompressor.eof:
                data, decompressor = decompressor.unused_data, None
            if block:
                yield block
    if decompressor:
        raise CutOff(f"the {compression.name} data ends early")
