"""Slow work, kept off the thread that answers keys."""

from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

from lagscope.model.errors import LagscopeError

_Result = TypeVar("_Result")


class Jobs:
    """Daemon threads rather than a pool, so that quitting never waits for a long scan."""

    def __init__(self) -> None:
        self.wake: Callable[[], object] = lambda: None  # called from the job's thread
        self._running: dict[str, Thread] = {}
        self._ended: SimpleQueue[tuple[str, Callable[[], None]]] = SimpleQueue()

    @property
    def idle(self) -> bool:
        return not self._running

    def is_running(self, name: str) -> bool:
        return name in self._running

    def start(
        self,
        name: str,
        work: Callable[[], _Result],
        done: Callable[[_Result], None],
        failed: Callable[[str], None],
    ) -> None:
        """Does nothing while another job of that name is running."""

        def run() -> None:
            try:
                outcome = partial(done, work())
            except (LagscopeError, OSError) as error:
                outcome = partial(failed, str(error))
            except Exception as error:  # noqa: BLE001 - the monitor must outlive a side task
                outcome = partial(failed, f"internal error, {type(error).__name__}: {error}")
            self._ended.put((name, outcome))
            self.wake()

        if name not in self._running:
            self._running[name] = Thread(target=run, name="screen job", daemon=True)
            self._running[name].start()

    def deliver(self) -> None:
        """Hand over what has been finished, on the caller's thread."""
        while not self._ended.empty():
            name, outcome = self._ended.get()
            del self._running[name]
            outcome()

    def wait(self, name: str | None = None) -> None:
        """For the job of that name, or for all."""
        for each, thread in self._running.items():
            if name in (None, each):
                thread.join()
        self.deliver()
