"""Hands observations to a thread that writes them, so that collection never waits for the disk."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event, Thread

from lagscope.collector.sink import Sink
from lagscope.model.inputs import Input
from lagscope.model.observations import Observation
from lagscope.outputs.redaction.observations import Redactor
from lagscope.recording.store import Caps
from lagscope.recording.writer import FRAME_OBSERVATIONS, Writer

_WAITING_OBSERVATIONS = 50_000  # kept in memory for a disk that does not answer


class Recorder(Sink):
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
        self._waiting: deque[Sequence[Observation]] = deque()
        self._queued = self._taken = self._dropped = 0
        self._due = Event()
        self._closing = False
        self._thread = Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def observed(self, observations: Sequence[Observation]) -> None:
        waiting = self._queued - self._taken
        if waiting > _WAITING_OBSERVATIONS:
            if not self._dropped:
                self.warn(
                    f"{self._writer.store.directory}: the disk does not answer; not recording"
                )
            self._dropped += 1
            return
        self._dropped = 0
        self._queued += len(observations)
        self._waiting.append(observations)
        if waiting > FRAME_OBSERVATIONS:
            self._due.set()

    def ticked(self, now: float) -> None:
        self._due.set()

    def close(self) -> None:
        self._closing = True
        self._due.set()
        self._thread.join()
        try:
            self._take()
        finally:
            self._writer.close()

    def _run(self) -> None:
        while not self._closing:
            self._due.wait(1.2)
            self._due.clear()
            self._take()
            self._writer.write()

    def _take(self) -> None:
        """Batches stay whole, so a bookmark shares its frame with what it vouches for."""
        for _ in range(len(self._waiting)):
            batch = self._waiting.popleft()
            self._taken += len(batch)
            self._writer.add(batch)
