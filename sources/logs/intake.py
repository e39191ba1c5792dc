"""How lines reach a parser: once enough have come to tell the format, and in measured steps."""

import time
from collections import deque

from lagscope.model.observations import Note, Observation
from lagscope.parsers.detect import LogParser, detect_log
from lagscope.parsers.encodings import Lines, split_after
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.compression import BLOCK_BYTES
from lagscope.sources.logs.file import HEAD_BYTES, MAX_BANNER_BYTES, SAMPLE_BYTES
from lagscope.sources.logs.streams import Chunk

_BATCH_OBSERVATIONS = 600
_MIN_STEP_BYTES = 16 << 10


class Intake:
    """Holds lines until they are recognised, and passes them straight on from then."""

    def __init__(self, context: LogContext, parser: LogParser | None = None) -> None:
        self.context = context
        self.parser = parser
        self.has_seen_text = False
        self._held = bytearray()
        self._ruled_out = 0
        self._tried = 0
        self._too_long = 0

    @property
    def held_bytes(self) -> int:
        return len(self._held)

    @property
    def held_head(self) -> bytes:
        return bytes(self._held[:HEAD_BYTES])

    @property
    def has_sample(self) -> bool:
        return len(self._held) - self._ruled_out >= SAMPLE_BYTES

    def feed(self, chunk: Chunk, arrived: float | None = None) -> None:
        if self.parser:
            for lines in chunk.pieces:
                self.parser.feed(lines, arrived)
            self.parser.skipped(chunk.too_long)
        else:
            self._held += chunk.joined()
            self.has_seen_text = self.has_seen_text or bool(chunk.pieces or chunk.too_long)
            self._too_long += chunk.too_long

    def recognise(self) -> Chunk | None:
        """Try the lines held. On success they are handed back, to be fed at the caller's pace."""
        if self._tried == len(self._held):
            return None
        held, self._tried = bytes(self._held), len(self._held)
        self.context = self.context._replace(modified=time.time())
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


class Pacer:
    """Feeds a sparse log in small steps, so that one batch is never weeks of tallies."""

    def __init__(self) -> None:
        self._pieces: deque[Lines] = deque()
        self._step = SAMPLE_BYTES

    @property
    def is_empty(self) -> bool:
        return not self._pieces

    def add(self, chunk: Chunk, parser: LogParser) -> None:
        self._pieces += chunk.pieces
        parser.skipped(chunk.too_long)

    def step(self, parser: LogParser, arrived: float | None = None) -> list[Observation]:
        fed = 0
        while self._pieces and fed < self._step:
            lines, rest = split_after(self._pieces.popleft(), self._step - fed)
            parser.feed(lines, arrived)
            fed += len(lines)
            if rest:
                self._pieces.appendleft(rest)
        batch = parser.drain(everything=False)
        if len(batch) > _BATCH_OBSERVATIONS:
            self._step = max(fed * _BATCH_OBSERVATIONS // len(batch), _MIN_STEP_BYTES)
        elif len(batch) < _BATCH_OBSERVATIONS // 2 and fed >= self._step:
            self._step = min(2 * self._step, 2 * BLOCK_BYTES)
        return batch
