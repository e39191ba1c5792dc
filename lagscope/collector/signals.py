"""Any signal ends any command within 5 s.

The handlers are plain ones rather than an event loop's, since a stalled terminal can keep the main
thread's loop from running.
"""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Timer

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_LAST_RESORT_S = 4.2
# timeout(1) and a closing terminal both send their signal twice.
_REPEAT_S = 0.5


def _interrupt() -> None:
    raise KeyboardInterrupt


class _Signals:
    """Unless told otherwise, a signal raises `KeyboardInterrupt` in the main thread."""

    def __init__(self) -> None:
        self.received: int | None = None
        self.cut_short = False  # it left a result incomplete; following simply ends by one
        self._received_at = 0.0
        self._react: Callable[[], object] = _interrupt
        self._before_giving_up: Callable[[], object] = lambda: None

    def install(self) -> None:
        for number in _ENDING:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self.handle)

    @contextmanager
    def calling(
        self, react: Callable[[], object], before_giving_up: Callable[[], object] = lambda: None
    ) -> Iterator[None]:
        """`react` is to bring the command to an end. If that takes too long, it is cut short."""
        earlier = self._react, self._before_giving_up
        self._react, self._before_giving_up = react, before_giving_up
        try:
            yield
        finally:
            self._react, self._before_giving_up = earlier

    def handle(self, number: int, _frame: object = None) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
            last_resort = Timer(_LAST_RESORT_S, self._give_up, [number])
            last_resort.daemon = True
            last_resort.start()
            self._react()
        elif number != signal.SIGHUP and time.monotonic() - self._received_at > _REPEAT_S:
            self._give_up(number)

    def _give_up(self, number: int) -> None:
        try:
            self._before_giving_up()
        finally:
            os._exit(128 + number)


signals = _Signals()
