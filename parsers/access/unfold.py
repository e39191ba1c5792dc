"""Pretty-printed JSON records, each put back on one line."""

import re

from lagscope.parsers.protocol import MAX_LINE_BYTES


def is_folded(sample: bytes) -> bool:
    return b'{\n  "' in sample[:4096].replace(b"\r", b"") and b"\n}" in sample


class Unfolder:
    def __init__(self) -> None:
        self._open_record = b""

    def unfolded(self, lines: bytes | memoryview) -> bytes:
        """The records that these lines complete."""
        text = re.sub(rb"\r?\n(?:[ \t]+|(?=\}))", b"", self._open_record + lines)
        start = text.rfind(b"\n", 0, -1) + 1
        last = text[start:].rstrip()
        is_open = last.startswith(b"{") and not re.search(rb"(?:\A|\n)\}\r?\n\Z", lines)
        if is_open and len(last) < MAX_LINE_BYTES:
            text, self._open_record = text[:start], text[start:]
        else:
            self._open_record = b""
        return text

    def rest(self) -> bytes:
        rest, self._open_record = self._open_record, b""
        return rest
