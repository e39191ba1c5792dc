"""One `sh` on another host, kept open, and opened again when it is lost."""

import os
import select
import shlex
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import cycle
from math import inf
from tempfile import TemporaryFile
from threading import Event, Lock, Thread

from lagscope.model.errors import UnusableInput
from lagscope.sources.remote.failures import LinkFailure, failure_of

_SLOW_S = 3
_OUTAGE_S = 10
_DEAD_S = 20
_RENEW_S = 10
_TRIES_WHEN_REPLAYING = 3
_LONGEST_PAUSE_S, _PAUSE_WHEN_REFUSED_S = 4, 60
# The shell ends when its input does, but a cut link leaves that open. So a timer also ends it after
# 20 s without a signal from us.
_SETUP = """\
exec 2>/dev/null; export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"; unset QUOTING_STYLE
(
  trap 'kill $!; exit' TERM; trap heard=1 USR1; heard=1
  while [ "$heard" ]; do
    heard=; sleep 20 & until wait $! || ! kill -0 $!; do :; done
  done
  read -r _ _ _ parent _ </proc/self/stat; [ "${parent:-$$}" = $$ ] && kill $$
) >&2 &
timer=$!; trap 'kill $timer' EXIT
"""


class Link:
    """Any thread may call `run`. Scripts only read, so one that was cut off is simply run again."""

    def __init__(self, name: str, command: Sequence[str]) -> None:
        self.name = name
        self.waits = False  # whether `run` waits for a lost link to come back, however long
        self.warn: Callable[[str], None] = lambda text: None
        self.is_missed = False  # the user has been told that it is down
        self.outages = 0  # how often a script has had to wait long
        self._command = command
        self._shell: subprocess.Popen[bytes] | None = None
        self._lock = Lock()
        self._closed = Event()
        self._renewed_at = -inf

    def open(self, *, may_prompt: bool = False) -> None:
        """Raises LinkFailure."""
        with self._lock:
            self._connect(may_prompt)

    def run(self, *scripts: str) -> list[bytes]:
        """What each script prints, in one round trip. Raises UnusableInput unless it `waits`."""
        with self._lock:
            tries, began = 0, time.time()
            while True:
                try:
                    if not self._shell:
                        self._connect(may_prompt=False)
                    outputs = self._exchange(scripts, _DEAD_S)
                except LinkFailure as failure:
                    self._pause_after(failure, tries := tries + 1)
                    continue
                self.outages += time.time() - began > _OUTAGE_S
                if self.is_missed:
                    self.is_missed = False
                    self.warn(f"{self.name}: the link is back")
                return outputs

    def keep_alive(self, check: Callable[[], object]) -> None:
        """Keep the far shell's timer from running out, and call `check` once a minute."""

        def visit_often() -> None:
            visits = cycle([*[self.run] * 5, check])
            while not self._closed.wait(_RENEW_S):
                with suppress(UnusableInput):  # whoever needs the link will say so
                    next(visits)()

        Thread(target=visit_often, name=f"the link to {self.name}", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if shell := self._shell:
            assert shell.stdin
            shell.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                shell.wait(0.2)
            shell.terminate()

    def _connect(self, may_prompt: bool) -> None:
        # With the terminal it would get Ctrl+C too, and end before the last lines are read.
        shield = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"] if may_prompt else []
        self._errors = TemporaryFile()  # noqa: SIM115 (it lasts as long as the shell)
        try:
            self._shell = subprocess.Popen(
                [*shield, *self._command],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                start_new_session=not may_prompt,
            )
        except OSError as error:
            reason = f"cannot run {shlex.quote(self._command[0])}: {error.strerror}"
            raise LinkFailure(f"{self.name}: {reason}") from None
        self._renewed_at = inf  # until there is a timer
        self._exchange([_SETUP], inf if may_prompt else _DEAD_S)
        self._renewed_at = time.monotonic()

    def _exchange(self, scripts: Sequence[str], patience_s: float) -> list[bytes]:
        shell = self._shell
        assert shell and shell.stdin and shell.stdout
        mark = os.urandom(12).hex()  # new each time, so that no log can hold it
        request = "".join(f"{{ :\n{script}\n}} </dev/null; echo {mark}\n" for script in scripts)
        if time.monotonic() - self._renewed_at > _RENEW_S / 2:
            request, self._renewed_at = f"kill -USR1 $timer\n{request}", time.monotonic()
        # The braces make the shell read all the scripts before it runs any, which avoids a
        # deadlock.
        unsent = os.fsencode(f"{{\n{request}echo {mark}.\n}}\n")
        heard_at, answer = time.monotonic(), bytearray()
        with suppress(OSError, ValueError):  # it has ended, or has been closed
            while (silent_s := time.monotonic() - heard_at) < patience_s:
                if silent_s > _SLOW_S and self._renewed_at < inf:
                    self._tell_once(f"{self.name}: no answer")
                readable, writable = _ready(shell.stdout.fileno(), shell.stdin.fileno(), unsent)
                if writable:
                    unsent = unsent[shell.stdin.write(unsent[: select.PIPE_BUF]) :]
                if readable:
                    if not (more := shell.stdout.read(1 << 18)):
                        break
                    answer += more
                    heard_at = time.monotonic()
                    if answer.endswith(f"{mark}.\n".encode()):
                        return bytes(answer).split(f"{mark}\n".encode())[:-1]
        raise self._lose(shell)

    def _lose(self, shell: "subprocess.Popen[bytes]") -> LinkFailure:
        self._shell = None
        with suppress(subprocess.TimeoutExpired):
            shell.wait(0.2)
        has_ended = shell.returncode is not None
        with shell, self._errors:
            with suppress(OSError):  # sudo
                shell.kill()
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace")
        return failure_of(self.name, self._command, said if has_ended else "timed out")

    def _pause_after(self, failure: LinkFailure, tries: int) -> None:
        if not self.waits and tries >= _TRIES_WHEN_REPLAYING:
            raise failure
        if tries > 1 and not self._closed.is_set():  # a link that is back at once is no news
            self._tell_once(failure.reason)
            # Logins that keep failing get an address banned.
            is_refused = self.waits and failure.is_refusal
            time.sleep(_PAUSE_WHEN_REFUSED_S if is_refused else min(tries / 2, _LONGEST_PAUSE_S))
        if self._closed.is_set():
            raise failure

    def _tell_once(self, what: str) -> None:
        """Warn once until the link is back.

        A replay gives no warning: it either recovers or fails.
        """
        if self.waits and not self.is_missed:
            self.is_missed = True
            self.warn(f"{what}; its figures are unknown until the link is back")


def _ready(output: int, request: int, unsent: bytes) -> tuple[bool, bool]:
    """Whether the one can be read and the other written, within a second."""
    waiting = select.poll()  # select() fails on descriptors from 1024 up
    waiting.register(output, select.POLLIN)
    if unsent:
        waiting.register(request, select.POLLOUT)
    ready = dict(waiting.poll(1000))
    return output in ready, request in ready
