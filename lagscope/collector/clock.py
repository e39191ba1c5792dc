"""The time, and waiting for it."""

import time
from contextlib import suppress
from queue import Empty, SimpleQueue


class Clock:
    """The real one. Tests put another in its place."""

    def __init__(self) -> None:
        self._wakeups: SimpleQueue[None] = SimpleQueue()  # the one primitive safe in a signal

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> bool:
        """Whether it was cut short by `wake`."""
        woken = False
        with suppress(Empty):
            self._wakeups.get(timeout=seconds)
            woken = True
            while True:
                self._wakeups.get_nowait()
        return woken

    def wake(self) -> None:
        self._wakeups.put(None)
