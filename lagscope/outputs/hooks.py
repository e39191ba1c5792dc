"""What an outlier sets off when nobody is watching: a dump, and the user's own command."""

import os
import signal
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import tzinfo
from math import ceil, floor, inf
from pathlib import Path

from lagscope.collector.session import Session
from lagscope.collector.sink import ThreadedSink
from lagscope.model.errors import LagscopeError
from lagscope.model.inputs import Window
from lagscope.model.outliers import Outlier
from lagscope.model.text import duration_text
from lagscope.outputs.dump import write_dump
from lagscope.outputs.dump.placing import remove_oldest
from lagscope.outputs.redaction.observations import Redactor
from lagscope.outputs.redaction.verdicts import judged_again
from lagscope.outputs.rows import OUTLIER_COLUMNS, outlier_row
from lagscope.outputs.tables import whole_table

BEFORE_S, AFTER_S = 60, 15
DUMP_EVERY_S = 300
DUMPS_A_DAY = 24
COMMAND_TIMEOUT_S = 30
START_AFTER_S = 5
_LONGEST_JOINED_S = 240
_COMMANDS_AT_ONCE = 2
_MOST_WAITING = 50


class _Reaction(ThreadedSink):
    """Base for hooks. If one fails, that is a warning, and the run goes on."""

    name = "a hook"
    wants_outliers = True

    def __init__(self, session: Callable[[], Session], threads: int) -> None:
        super().__init__(threads)
        self.since = -inf  # earlier outliers are history that was loaded, and set nothing off
        self._session = session

    def _start(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except (LagscopeError, OSError) as error:
                self._warn(str(error))
            except Exception as error:  # noqa: BLE001 - the next outlier may fare better
                self._warn(f"reacting to an outlier failed: {error!r}")

        self._session().publish()  # the work reads a snapshot, which must have the outlier
        self.enqueue(guarded)

    def _warn(self, text: str) -> None:
        self._session().engine.warn(text)


class AutoDump(_Reaction):
    """Writes a dump after a large outlier. While rate-limited, it remembers the worst for later."""

    def __init__(
        self,
        session: Callable[[], Session],
        over_ms: float,
        directory: Path,
        *,
        redact: bool,
        zone: tzinfo | None,
        max_bytes: int | None = None,
    ) -> None:
        super().__init__(session, threads=1)
        self._max_bytes = max_bytes
        self._over_ms, self._directory, self._redact, self._zone = over_ms, directory, redact, zone
        self._window: Window | None = None
        self._worst_ms = 0.0
        self._dumped_until = -inf
        self._dumped_at: deque[float] = deque([-inf] * DUMPS_A_DAY, maxlen=DUMPS_A_DAY)

    def concluded(self, outlier: Outlier) -> None:
        if outlier.size_ms < self._over_ms or outlier.end <= max(self.since, self._dumped_until):
            return
        around = Window(floor(outlier.start) - BEFORE_S, ceil(outlier.end) + AFTER_S)
        waiting = self._window
        if (
            waiting
            and around.start < waiting.end
            and around.end - waiting.start <= _LONGEST_JOINED_S
        ):
            self._window = Window(min(waiting.start, around.start), max(waiting.end, around.end))
        elif outlier.size_ms > self._worst_ms:
            self._window = around
        self._worst_ms = max(self._worst_ms, outlier.size_ms)

    def ticked(self, now: float) -> None:
        allowed_at = max(self._dumped_at[-1] + DUMP_EVERY_S, self._dumped_at[0] + 86_400)
        if self.backlog or not self._window or now < allowed_at:
            return
        # Seconds are final once their lines have had time to arrive. An idle log has none.
        if self._session().engine.watermark.next >= self._window.end:
            self._dumped_at.append(now)
            self._dump(self._window)

    def close(self) -> None:
        if self._window:
            self._dump(self._window)
        super().close()

    def abandon(self) -> None:
        self._warn("--dump-over had no time to finish its dump")

    def _dump(self, window: Window) -> None:
        worst = duration_text(self._worst_ms)
        self._window, self._worst_ms, self._dumped_until = None, 0, window.end

        def write() -> None:
            session, directory = self._session(), self._directory
            self._keep_within_size()  # first too, since the limit may have been lowered
            dump = write_dump(
                session, window, directory, redact=self._redact, zone=self._zone, unattended=True
            )
            self._keep_within_size()
            self._warn(f"wrote {dump.path}, for an outlier of {worst}")

        self._start(write)

    def _keep_within_size(self) -> None:
        if self._max_bytes is not None:
            remove_oldest(self._directory, self._max_bytes)


class OutlierCommand(_Reaction):
    """The shell sees the user's command alone. Log text reaches it only as JSON on its input."""

    option = "--on-outlier"

    def __init__(
        self,
        session: Callable[[], Session],
        command: str,
        *,
        key: bytes | None,
        zone: tzinfo | None,
        timeout_s: float = COMMAND_TIMEOUT_S,
    ) -> None:
        """With a `key`, outliers are redacted."""
        super().__init__(session, _COMMANDS_AT_ONCE)
        self._command, self._key, self._zone, self._timeout_s = command, key, zone, timeout_s
        self._skipping = False
        self._starts_until = inf
        self._running: set[int] = set()  # process groups

    def concluded(self, outlier: Outlier) -> None:
        self._call(outlier)

    def _call(self, outlier: Outlier) -> None:
        if outlier.end <= self.since:
            return
        if self.backlog < _MOST_WAITING:
            self._skipping = False
            self._start(lambda: self._run(outlier))
        elif not self._skipping:
            self._skipping = True
            self._warn(f"{self.option} is {_MOST_WAITING} outliers behind: skipping new ones")

    def close(self) -> None:
        self._starts_until = time.monotonic() + self._timeout_s
        super().close()

    def abandon(self) -> None:
        self._starts_until = -inf
        for group in self._running.copy():
            _kill(group)
        self._warn(f"{self.option} was still running, and was ended")

    def _run(self, outlier: Outlier) -> None:
        if time.monotonic() > self._starts_until:
            return
        if self._key:
            outlier = judged_again(self._session(), outlier, Redactor(self._key))
        line = whole_table("jsonl", OUTLIER_COLUMNS, [outlier_row(outlier, self._zone)])
        # Its output must not mix with lagscope's data, or land on the screen.
        with (
            tempfile.TemporaryFile() as said,
            subprocess.Popen(
                self._command,
                shell=True,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=said,
                start_new_session=True,
            ) as child,
        ):
            self._running.add(child.pid)
            try:
                child.communicate(line.encode(), self._timeout_s)
            except subprocess.TimeoutExpired:
                _kill(child.pid)
                self._warn(f"{self.option} took more than {self._timeout_s:g} s, and was ended")
                return
            finally:
                self._running.discard(child.pid)
            if child.returncode and self._starts_until > -inf:
                said.seek(0)
                words = said.read(200).decode(errors="replace").strip()
                self._warn(
                    f"{self.option} ended with status {child.returncode}: {words}".rstrip(": ")
                )


class StartCommand(OutlierCommand):
    """Calls once for each outlier that has gone on for a while, without waiting for its end."""

    option = "--on-start"
    _called: tuple[Outlier, ...] = ()  # the latest state of each

    def lasting(self, outliers: Sequence[Outlier]) -> None:
        for outlier in outliers:
            # A log is read a second or two behind, so the outlier looks that much shorter than it
            # is.
            self._consider(outlier, outlier.end - outlier.start >= START_AFTER_S - 1.5)

    def concluded(self, outlier: Outlier) -> None:
        """Some outliers are seen only when they end, as a single slow request is."""
        self._consider(outlier, outlier.end - outlier.start >= START_AFTER_S)

    def _consider(self, outlier: Outlier, is_due: bool) -> None:
        others = [each for each in self._called if not each.is_same_as(outlier)]
        is_new = len(others) == len(self._called)
        if is_new and is_due:
            self._call(outlier)
        if is_due or not is_new:
            self._called = (*others[-_MOST_WAITING:], outlier)


def _kill(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
