"""How lines reach a parser: once there are enough to tell the format, and a step at a time."""

import time
from collections import deque
from collections.abc import Iterable

from lagscope.model.observations import Block, Note, Observation
from lagscope.parsers.detect import LogParser, detect_log
from lagscope.parsers.encodings import Lines, split_after
from lagscope.parsers.protocol import LogContext
from lagscope.sources.logs.compression import BLOCK_BYTES
from lagscope.sources.logs.file import MAX_BANNER_BYTES, PROBE_BYTES, SAMPLE_BYTES
from lagscope.sources.logs.streams import Chunk

BATCH_SIZE = 600  # observations, and when following also seconds of the log
_MIN_REPLAY_STEP_BYTES = 16 << 10
_MIN_FOLLOW_STEP_BYTES = 1 << 10
_SECONDS_PER_OBSERVATION = 10  # a second in a block costs far less than an object does


def size_of(batch: Iterable[Observation]) -> float:
    return sum(
        len(each.seconds.epoch) / _SECONDS_PER_OBSERVATION if isinstance(each, Block) else 1
        for each in batch
    )


class DetectingParser:
    """Holds lines until their format is known. On a sparse log it parses in smaller steps."""

    def __init__(self, context: LogContext, parser: LogParser | None = None) -> None:
        self.context = context
        self.parser = parser
        self.pending: deque[Lines] = deque()
        self.first: float | None = None  # the time of the first line, if it was detected here
        self._min_step = _MIN_FOLLOW_STEP_BYTES if context.following else _MIN_REPLAY_STEP_BYTES
        self.step_bytes = 4 * self._min_step
        self.fed_bytes = 0
        self._notes: list[Observation] = []
        self._too_long = 0
        self._ruled_out = 0  # bytes of `pending`
        self._tried = 0

    @property
    def clock(self) -> float | None:
        return self.parser.clock if self.parser else None

    def add(self, chunk: Chunk) -> None:
        self.pending += chunk.pieces
        self._too_long += chunk.too_long
        if chunk.trouble:
            text = f"{self.context.path}: {chunk.trouble}; read as far as it goes"
            self._notes.append(Note(self.context.origin, "warning", text))

    def detect(self) -> None:
        """Try the lines that wait. Past the limit for a banner they count as unread."""
        if self.parser or self._tried == sum(map(len, self.pending)):
            return
        held = b"".join(self.pending)
        self.pending, self._tried = deque([held]), len(held)
        head = bytes(split_after(held, PROBE_BYTES)[0])
        self.context = self.context._replace(modified=time.time(), head=head)
        while not self.parser and self._ruled_out < len(held):
            sample = bytes(split_after(memoryview(held)[self._ruled_out :], SAMPLE_BYTES)[0])
            self.parser = detect_log(sample, self.context) if sample.strip() else None
            if len(sample) < SAMPLE_BYTES:
                break
            self._ruled_out += len(sample)
        if self.parser:
            self.first = min(self.parser.times(held, 1), default=None)
        elif len(held) > MAX_BANNER_BYTES:
            quoted = held[: min(held.find(b"\n"), 200)].decode(errors="replace")
            self._notes.append(Note(self.context.origin, "unread", quoted, lines=held.count(b"\n")))
            self.pending.clear()
            self._ruled_out = self._tried = 0

    def step(self, arrived: float | None = None) -> list[Observation]:
        """Parse some of the lines that wait. A second that is still filling is held back."""
        notes, self._notes = self._notes, []
        if not (parser := self.parser):
            return notes
        parser.skipped(self._too_long)
        self._too_long, fed, before = 0, 0, parser.clock
        while self.pending and fed < self.step_bytes:
            lines, rest = split_after(self.pending.popleft(), self.step_bytes - fed)
            parser.feed(lines, arrived)
            fed += len(lines)
            if rest:
                self.pending.appendleft(rest)
        self.fed_bytes += fed
        batch = parser.drain(everything=False)
        size = size_of(batch)
        if self.context.following and before and parser.clock:
            size = max(size, int(parser.clock - before))
        if size > BATCH_SIZE:
            self.step_bytes = max(int(fed * BATCH_SIZE / size), self._min_step)
        elif size < BATCH_SIZE // 2 and 2 * fed >= self.step_bytes:
            self.step_bytes = min(2 * self.step_bytes, 2 * BLOCK_BYTES)
        return batch + notes
