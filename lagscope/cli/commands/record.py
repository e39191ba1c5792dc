import os
import signal
import subprocess
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from lagscope.cli.inputs import inputs_of
from lagscope.cli.streams import say
from lagscope.cli.watching import logs_to_watch, open_watch, run_watch
from lagscope.collector.live import LiveSession
from lagscope.collector.signals import signals
from lagscope.model.errors import UsageError

_AFTER_SIGNAL_S = 2  # for the program to end, and for its last lines


def run(args: Namespace) -> int:
    if not args.program:
        inputs, remarks = logs_to_watch(args)
        run_watch(open_watch(args, inputs), remarks)
        return 0
    session = open_watch(args, inputs_of(args))
    session.start()
    try:
        session.ready.wait()
        return 0 if session.failure else _Program(args.program).run_recorded(session)
    finally:
        with signals.calling(session.request_stop):
            session.stop()
        if session.failure:
            raise session.failure


class _Program:
    def __init__(self, words: Sequence[str]) -> None:
        self._name = words[0]
        self._ends_by: float | None = None
        self._had_ctrl_c = False
        try:
            self._child = subprocess.Popen(words)
        except OSError as error:
            raise UsageError(f"cannot run {self._name}: {error.strerror}") from None

    def run_recorded(self, session: LiveSession) -> int:
        """Its exit status, as a shell would give it."""
        with signals.calling(self._pass_on_signal):
            if _is_in_the_foreground():
                # The terminal sends Ctrl+C to the program too, which may have a use for it.
                signal.signal(signal.SIGINT, lambda *_: setattr(self, "_had_ctrl_c", True))
            status = self._wait(session)
            signal.signal(signal.SIGINT, signals.handle)
            # Wait for the lines that the servers still buffer, and for this second's counters.
            lag_s = min(session.lag_s, _AFTER_SIGNAL_S) if self._had_ctrl_c else session.lag_s
            settled_at = time.monotonic() + lag_s
            while time.monotonic() < settled_at and not self._is_overdue() and not session.finished:
                time.sleep(0.05)
        return status if status >= 0 else 128 - status

    def _wait(self, session: LiveSession) -> int:
        has_told = False
        while not self._is_overdue():
            with suppress(subprocess.TimeoutExpired):
                return self._child.wait(0.2)
            if session.failure and not has_told:
                has_told = True
                say(f"no longer recording {self._name}: {session.failure}")
        say(f"{self._name} (pid {self._child.pid}) has not ended, and is left running")
        return -(signals.received or 0)

    def _pass_on_signal(self) -> None:
        self._ends_by = time.monotonic() + _AFTER_SIGNAL_S
        self._child.send_signal(signals.received or signal.SIGTERM)

    def _is_overdue(self) -> bool:
        return self._ends_by is not None and time.monotonic() > self._ends_by


def _is_in_the_foreground() -> bool:
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
