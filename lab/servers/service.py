"""A server's process, which a fault can freeze, kill and start again."""

import os
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

import psutil

from lab.processes import Command, Process, running, wait_until_ready


class Service:
    """Runs for the length of a `with` block."""

    def __init__(
        self,
        command: Command,
        port: int,
        output: Path,
        *,
        errors: Path | None = None,
        env: Mapping[str, str] | None = None,
        ready: Callable[[], object] = lambda: True,
    ) -> None:
        """It has started once it listens on `port`, and is `ready`."""
        self.port = port
        self.pid = 0
        self._run = partial(running, command, output, errors=errors, env=env)
        self._last_words, self._ready = errors or output, ready
        self._running = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        with ExitStack() as starting:
            process = starting.enter_context(self._run())
            self.pid = process.pid
            wait_until_ready(
                process, lambda: _listens(process, self.port) and self._ready(), self._last_words
            )
            self._running = starting.pop_all()

    def stop(self) -> None:
        self._running.close()

    def kill(self) -> None:
        _signal(self._family(), signal.SIGKILL)
        self.stop()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        family = self._family()
        try:
            _signal(family, signal.SIGSTOP)
            yield
        finally:
            _signal(family, signal.SIGCONT)

    def _family(self) -> list[int]:
        """Not the process group, which PostgreSQL's sessions leave."""
        children = psutil.Process(self.pid).children(recursive=True)
        return [self.pid, *(child.pid for child in children)]


def _signal(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _listens(process: Process, port: int) -> bool:
    """Asks the kernel, because a trial connection would show in the server's log."""
    try:
        sockets = psutil.Process(process.pid).net_connections("tcp")
    except psutil.NoSuchProcess:
        return False
    return any(
        found.status == psutil.CONN_LISTEN and found.laddr and found.laddr[1] == port
        for found in sockets
    )
