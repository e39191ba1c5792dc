"""Lines of a log whose format is not known until enough of them have come."""

import time

from lagscope.model.observations import Note, Observation
from lagscope.parsers.detect import LogParser, detect_log
from lagscope.parsers.encodings import split_after
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.files import MAX_BANNER_BYTES, SAMPLE_BYTES
from lagscope.sources.logs.streams import Chunk


class Intake:
    """Holds lines until they are recognised, and passes them straight on from then."""

    def __init__(self, context: LogContext, parser: LogParser | None = None) -> None:
        self.context = context
        self.parser = parser
        self._held = bytearray()
        self._ruled_out = 0
        self._tried = 0
        self._too_long = 0

    @property
    def held_bytes(self) -> int:
        return len(self._held)

    @property
    def has_sample(self) -> bool:
        return len(self._held) - self._ruled_out >= SAMPLE_BYTES

    def feed(self, chunk: Chunk, arrived: float | None = None) -> None:
        if self.parser:
            for lines in chunk.pieces:
                self.parser.feed(lines, arrived)
            self.parser.skipped(chunk.too_long)
        else:
            self._held += b"".join(chunk.pieces)
            self._too_long += chunk.too_long

    def recognise(self) -> Chunk | None:
        """Try the lines held. On success they are handed back, to be fed at the caller's pace."""
        if self._tried == len(self._held):
            return None
        held, self._tried = bytes(self._held), len(self._held)
        tail = bytes(split_after(held, len(held) - SAMPLE_BYTES)[1]) if self.has_sample else held
        self.context = self.context._replace(modified=time.time(), tail=tail)
        while not self.parser and self._ruled_out < len(held):
            sample = bytes(split_after(memoryview(held)[self._ruled_out :], SAMPLE_BYTES)[0])
            self.parser = detect_log(sample, self.context) if sample.strip() else None
            if len(sample) < SAMPLE_BYTES:
                break
            self._ruled_out += len(sample)
        if not self.parser:
            return None
        self._held.clear()
        return Chunk([held], self._too_long)

    def give_up_on_held(self) -> list[Observation]:
        """Past the limit for a banner, count what was held as unread and begin again."""
        if len(self._held) <= MAX_BANNER_BYTES:
            return []
        quoted = self._held[: min(self._held.find(b"\n"), 200)].decode(errors="replace")
        note = Note(self.context.origin, "unread", quoted, lines=self._held.count(b"\n"))
        self._held.clear()
        self._ruled_out = self._tried = 0
        return [note]
