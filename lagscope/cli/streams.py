"""Standard output and standard error: data to one, everything else to the other."""

import atexit
import os
import sys
import time
from contextlib import suppress

from lagscope.collector.sink import ThreadedSink
from lagscope.model.errors import EXIT_UNUSABLE, CannotWrite
from lagscope.model.text import printable

# About half a day of lines. Past it the collector has to wait, since nothing may be dropped.
_MOST_WAITING_CHARACTERS = 10_000_000
_PROGRESS_AFTER_S = 1.5
_PROGRESS_EVERY_S = 0.25
_ERASE_LINE = "\r\x1b[K"


def write_data(text: str) -> None:
    sys.stdout.write(text)
    sys.stdout.flush()


def write_notice(text: str) -> None:
    sys.stderr.write(_ERASE_LINE + text if sys.stderr.isatty() else text)
    sys.stderr.flush()


def say(sentence: str) -> None:
    write_notice(f"lagscope: {printable(sentence)}\n")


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
            write_notice(
                f"lagscope: read {min(share, 0.99):.0%}" + ("\r" if self._on_terminal else "\n")
            )

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            write_notice("")


class DataOutbox(ThreadedSink):
    """Standard output for a live run, where a stalled reader must not hold up sampling."""

    name = "writing to standard output"
    closes_last = True

    @property
    def is_full(self) -> bool:
        return self.backlog > _MOST_WAITING_CHARACTERS

    def write(self, text: str) -> None:
        self.enqueue(lambda: write_data(text), len(text))

    def abandon(self) -> None:
        atexit.register(os._exit, EXIT_UNUSABLE)  # or Python would try to flush it once more
        raise CannotWrite("standard output is not being read; the last lines are lost")


class NoticeOutbox(ThreadedSink):
    """The same for standard error. If that is closed, the run goes on."""

    closes_last = True

    def write(self, text: str) -> None:
        def deliver() -> None:
            with suppress(OSError):  # a recorder outlives the terminal that it was started in
                write_notice(text)

        if self.backlog < _MOST_WAITING_CHARACTERS:
            self.enqueue(deliver, len(text))
