"""Hands observations to a thread that writes them, so that collection never waits for the disk."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from lagscope.collector.sink import ThreadedSink
from lagscope.model.errors import CannotWrite
from lagscope.model.inputs import Input
from lagscope.model.observations import Block, Observation
from lagscope.outputs.redaction.observations import Redactor
from lagscope.recording.store import Caps
from lagscope.recording.writer import FRAME_OBSERVATIONS, Writer

# Limits on the backlog, in observations. Past the first, log reading waits for the recorder. If the
# disk hangs, reading goes on, and the backlog is kept in memory up to the second limit.
_FULL, _MOST_KEPT = FRAME_OBSERVATIONS, 50_000
_NO_ANSWER_S = 10


class Recorder(ThreadedSink):
    name = "the recorder"

    def __init__(
        self,
        directory: Path,
        inputs: Sequence[Input] = (),
        caps: Caps = Caps(),  # noqa: B008 - a tuple
        *,
        key: bytes | None = None,
        now: Callable[[], float] = time.time,
    ) -> None:
        """With a `key`, the recording is redacted. Raises `CannotWrite`."""
        self.warn: Callable[[str], None] = lambda text: None
        self._writer = Writer(
            directory,
            inputs,
            caps,
            redactor=Redactor(key) if key else None,
            now=now,
            warn=lambda text: self.warn(text),
        )
        self.bookmarks = self._writer.bookmarks()
        self._directory = directory
        self._unwritten = 0
        self._is_dropping = False
        super().__init__()

    @property
    def is_full(self) -> bool:
        return self.backlog > _FULL and not self._is_stuck()

    def observed(self, observations: Sequence[Observation]) -> None:
        was_dropping = self._is_dropping
        self._is_dropping = self.backlog > _MOST_KEPT and self._is_stuck()
        if not self._is_dropping:
            self.enqueue(lambda: self._add(observations), _size_of(observations))
        elif not was_dropping:
            self.warn(f"{self._directory}: the disk is not responding; not recording")
            self.enqueue(self._writer.leave_gap)

    def ticked(self, now: float) -> None:
        if not self._is_stuck():
            self.enqueue(self._write)

    def close(self) -> None:
        self.enqueue(self._writer.close)
        super().close()

    def abandon(self) -> None:
        raise CannotWrite(
            f"{self._directory}: the end of the recording could not be written in time"
        )

    def _is_stuck(self) -> bool:
        return self.backlog > 0 and time.monotonic() - self.worked_at > _NO_ANSWER_S

    def _add(self, observations: Sequence[Observation]) -> None:
        """Batches are never split, so a bookmark is in the same frame as the lines before it."""
        self._writer.add(observations)
        self._unwritten += _size_of(observations)
        if self._unwritten >= FRAME_OBSERVATIONS:
            self._write()

    def _write(self) -> None:
        self._unwritten = 0
        self._writer.write()


def _size_of(observations: Sequence[Observation]) -> int:
    """A block is recorded as one observation for each of its seconds."""
    return sum(len(each.seconds.epoch) if isinstance(each, Block) else 1 for each in observations)
