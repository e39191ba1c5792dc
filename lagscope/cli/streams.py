"""Standard output and standard error: data to one, everything else to the other."""

import sys
import time
from collections import deque
from collections.abc import Callable
from threading import Condition, Thread

# About a day of lines. Past it the collector has to wait, since nothing may be dropped.
_MOST_WAITING = 100_000
_PROGRESS_AFTER_S = 1.5
_PROGRESS_EVERY_S = 0.25
_ERASE_LINE = "\r\x1b[K"


def write_data(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


def write_notice(text: str) -> None:
    sys.stderr.write(_ERASE_LINE + text if sys.stderr.isatty() else text)
    sys.stderr.flush()


class Progress:
    """Tells a person how far a long replay has got."""

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._due = time.monotonic() + (_PROGRESS_AFTER_S if self._on_terminal else 10)
        self._shown = False

    def show(self, share: float | None) -> None:
        if share and (now := time.monotonic()) >= self._due:
            self._due = now + (_PROGRESS_EVERY_S if self._on_terminal else 10)
            self._shown = self._on_terminal
            write_notice(f"lagscope: read {share:.0%}" + ("\r" if self._on_terminal else "\n"))

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            write_notice("")


class Outbox:
    """Writes from a thread of its own, so that a stalled reader cannot hold up sampling."""

    def __init__(self) -> None:
        self.on_failure: Callable[[], None] = lambda: None
        self._waiting: deque[tuple[Callable[[str], None], str]] = deque()
        self._changed = Condition()
        self._failure: OSError | None = None
        Thread(target=self._deliver, name="outbox", daemon=True).start()

    def data(self, text: str) -> None:
        self._post(write_data, text)

    def notice(self, text: str) -> None:
        self._post(write_notice, text)

    def flush(self) -> None:
        """Wait until all is written, and raise what stopped it, if anything did."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting)
        if self._failure:
            raise self._failure

    def _post(self, write: Callable[[str], None], text: str) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) < _MOST_WAITING)
            self._waiting.append((write, text))
            self._changed.notify_all()

    def _deliver(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting)
                write, text = self._waiting[0]
            try:
                write(text)
            except OSError as error:
                if write is write_data:  # a recorder outlives the terminal that it was started in
                    self._failure = error
                    self.on_failure()
            with self._changed:
                self._waiting.popleft()
                self._changed.notify_all()
