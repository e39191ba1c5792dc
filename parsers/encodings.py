"""From bytes as they were saved to whole lines of UTF-8."""

import codecs
import json
import re
from typing import NamedTuple

from lagscope.parsers.protocol import MAX_LINE_BYTES

Lines = bytes | memoryview

# A run this long was left by a crash or a truncation, and ends whatever line it cut.
_HOLE_BYTES = 16
_HOLE = re.compile(b"\0{%d,}" % _HOLE_BYTES)
_LINE_END = re.compile(b"\n")


class Encoding(NamedTuple):
    codec: str = "utf-8"
    line_end: str = "\n"

    @property
    def newline(self) -> bytes:
        return self.line_end.encode(self.codec)

    def whole_lines(self, saved: bytes) -> int:
        """How many of these bytes make up whole lines."""
        newline = self.newline
        found = saved.rfind(newline)
        while found > 0 and found % len(newline):
            found = saved.rfind(newline, 0, found + len(newline) - 1)
        return found + len(newline) if found >= 0 else 0


UTF_8 = Encoding()


def encoding_of(head: bytes) -> Encoding:
    """Guess the encoding, skipping any byte order mark so that the name includes the byte order."""
    codec = "utf-8" if head.startswith(bytes(4)) else json.detect_encoding(head[4:])
    is_cr = codec == "utf-8" and b"\n" not in head and head.count(b"\r") > 1
    return Encoding(codec, "\r" if is_cr else "\n")


class LineDecoder:
    """Cuts blocks of any size into whole lines. Plain UTF-8 passes through without a copy.

    Marks and NULs are dropped. So is a line longer than MAX_LINE_BYTES, which is counted.
    """

    def __init__(self, encoding: Encoding = UTF_8, *, mid_line: bool = False) -> None:
        self._line_end = encoding.line_end.encode()
        self._transcoder = None
        if encoding.codec != UTF_8.codec:
            self._transcoder = codecs.getincrementaldecoder(encoding.codec)("replace")
        self._partial = b""
        self._dropping = mid_line
        self._nuls = 0
        self._too_long = 0

    def push(self, block: bytes) -> list[Lines]:
        block = self._cleaned(block)
        first_end = block.find(b"\n") + 1
        if not first_end:
            self._hold(block)
            return []
        self._hold(block[: first_end - 1])
        pieces: list[Lines] = [*self._release()]
        end = block.rfind(b"\n") + 1
        pieces += self._within_limit(block, first_end, end)
        self._hold(block[end:])
        return pieces

    def flush(self) -> list[Lines]:
        """The last line, if the input ended without a line end."""
        return [*self._release()] if self._partial else []

    def take_too_long(self) -> int:
        count, self._too_long = self._too_long, 0
        return count

    def _cleaned(self, block: bytes) -> bytes:
        if self._transcoder:
            block = self._transcoder.decode(block).encode()
        if self._line_end != b"\n":
            block = block.replace(self._line_end, b"\n")
        if self._nuls or 0 in block:
            padded = bytes(self._nuls) + block
            block = padded.rstrip(b"\0")
            self._nuls = min(len(padded) - len(block), _HOLE_BYTES)
            block = _HOLE.sub(b"\n", block).replace(b"\0", b"")
        return block

    def _hold(self, piece: bytes) -> None:
        if self._dropping:
            return
        if len(self._partial) + len(piece) < MAX_LINE_BYTES:
            self._partial += piece
        else:
            self._partial, self._dropping = b"", True
            self._too_long += 1

    def _release(self) -> list[bytes]:
        line, dropped = self._partial, self._dropping
        self._partial, self._dropping = b"", False
        return [] if dropped else [line.removeprefix(codecs.BOM_UTF8) + b"\n"]

    def _within_limit(self, block: bytes, start: int, end: int) -> list[Lines]:
        """Steps through in strides of the limit, so ordinary lines are never looked at."""
        view, pieces, position = memoryview(block), [], start
        while end - position > MAX_LINE_BYTES:
            if stride_end := block.rfind(b"\n", position, position + MAX_LINE_BYTES) + 1:
                position = stride_end
            else:
                pieces.append(view[start:position])
                start = position = block.index(b"\n", position) + 1
                self._too_long += 1
        return [piece for piece in (*pieces, view[start:end]) if piece]


def split_after(lines: Lines, size: int) -> tuple[Lines, Lines]:
    """The first `size` bytes with the rest of their last line, and what follows."""
    found = _LINE_END.search(lines, size - 1)
    if found is None or found.end() == len(lines):
        return lines, b""
    view = memoryview(lines)
    return view[: found.end()], view[found.end() :]
