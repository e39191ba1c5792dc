"""What an output implements to be told of things as they happen."""

import time
from collections.abc import Callable, Sequence
from queue import Queue
from threading import Lock, Thread
from typing import TYPE_CHECKING

from lagscope.model.observations import Observation
from lagscope.model.outliers import Outlier
from lagscope.model.stops import StopChange

if TYPE_CHECKING:  # every command imports this module, and not all need the analysis
    from lagscope.analysis.figures import Seconds


class Sink:
    """Override what is of interest.

    Calls come from the engine's thread. When following, only `close` may wait for a terminal, a
    disk or a device: see `ThreadedSink`. A `LagscopeError` ends the run with its message.
    """

    name = "an output"  # for messages
    closes_last = False  # others may still write to it while they close
    failure: Exception | None = None  # of work done in the background; it ends the run
    wants_seconds = False
    skips_blank_seconds = False  # they cost it nothing, so it can take long spans at once
    wants_outliers = False

    @property
    def is_full(self) -> bool:
        """While this is true, the engine takes no more reports, so the log readers wait."""
        return False

    def observed(self, observations: Sequence[Observation]) -> None:
        """A batch as it came from one feed, possibly with some from outside the window."""

    def stops_changed(self, change: StopChange) -> None:
        """A JVM stop in the window was added. It replaces any earlier ones that it contains."""

    def settled(self, servers: Sequence["Seconds"]) -> None:
        """The next seconds that are final: the same span for each server."""

    def lasting(self, outliers: Sequence[Outlier]) -> None:
        """The outliers that are going on, about once a second when following.

        They may be withdrawn.
        """

    def concluded(self, outlier: Outlier) -> None:
        """An episode is over and its seconds have settled. Told once."""

    def warned(self, text: str) -> None:
        """lagscope itself has something to say. This call alone may come from any thread."""

    def ticked(self, now: float) -> None:
        """When following: about once a second."""

    def close(self) -> None:
        """The run is over, and everything has been told."""

    def abandon(self) -> None:
        """`close` has not returned, and the program has to end. Raises if something is lost."""


class ThreadedSink(Sink):
    """Does its work in threads of its own, so that it can block nothing but itself.

    They are daemon threads rather than a pool, which the program would wait for at its exit.
    """

    def __init__(self, threads: int = 1) -> None:
        self.backlog = 0  # the sizes of the work that is not done yet
        self.worked_at = time.monotonic()  # when work was last finished, or there was none
        self._queue: Queue[tuple[Callable[[], object], int] | None] = Queue()
        self._lock = Lock()
        self._threads = [
            Thread(target=self._work, name=self.name, daemon=True) for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    def enqueue(self, work: Callable[[], object], size: int = 1) -> None:
        with self._lock:
            if not self.backlog:
                self.worked_at = time.monotonic()
            self.backlog += size
        self._queue.put((work, size))

    def close(self) -> None:
        """Waits until all the work is done."""
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join()
        if self.failure:
            raise self.failure

    def _work(self) -> None:
        for work, size in iter(self._queue.get, None):
            try:
                if not self.failure:
                    work()
            except Exception as error:  # noqa: BLE001 - the supervisor ends the run with it
                self.failure = error
            with self._lock:
                self.backlog -= size
            self.worked_at = time.monotonic()
