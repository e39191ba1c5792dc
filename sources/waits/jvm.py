"""What a service's JVM adds: its pauses always, and thread dumps if the user allows them."""

import time
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from math import inf
from pathlib import Path
from threading import Thread

from lagscope.model.observations import Coverage, Observation, Origin, Source, Stop
from lagscope.model.waits import ThreadDump
from lagscope.sources.host.processes import Process, ProcessTable
from lagscope.sources.host.programs import is_jvm
from lagscope.sources.waits.attach import thread_dump
from lagscope.sources.waits.jvm_counters import CounterFile, JvmPauses, Pause
from lagscope.sources.waits.thread_dumps import read_thread_dump

OWN_SAFEPOINT = "PrintThreads"  # as a GC log calls it
_SOURCE_NAME = "JVM counters"
_LOG_FOUND_BY_S = 2
_LAST_RETRY_S = 120
_LEAST_GAP_S = 5
_GAP_PER_DUMP = 20  # times as long as the last one took, since a dump stops the JVM
_MOST_IN_A_ROW, _ONE_MORE_S = 10, 60


def jvm_among(processes: Iterable[Process]) -> Process | None:
    return next(filter(is_jvm, processes), None)


class Jvm:
    def __init__(self, process: Process, table: ProcessTable, root: Path) -> None:
        self.process = process
        self.counters: JvmPauses | None = None
        self._table = table
        self._root = root
        self._pauses: list[Pause] = []
        self._retry_at, self._retry_s = -inf, 0.5
        self._dump: Future[ThreadDump] | None = None
        self._asked = self._next_dump = self._all_allowed_at = -inf

    def step(self, now: float, clock: float) -> None:
        if not self.counters and clock >= self._retry_at:  # it may still be starting
            self._retry_s = min(2 * self._retry_s, _LAST_RETRY_S)
            self._retry_at = clock + self._retry_s
            with suppress(OSError):
                self.counters = JvmPauses(CounterFile(self._root / f"proc/{self.process.pid}"), now)
        if self.counters:
            for pause in self.counters.take(now):
                is_own = (
                    pause.kind == "safepoint"
                    and self._dump is not None
                    and pause.end >= self._asked
                )
                self._pauses.append(pause._replace(name=OWN_SAFEPOINT) if is_own else pause)
        if self._dump and self._next_dump == inf and self._dump.done():
            took_s = 0 if self._dump.exception() else self._dump.result().took_s
            self._next_dump = clock + max(_LEAST_GAP_S, min(_GAP_PER_DUMP * took_s, 600))

    def take_pauses(self) -> list[Pause]:
        pauses, self._pauses = self._pauses, []
        return pauses

    def ask_for_dump(self, address: str, now: float, clock: float) -> None:
        """On a thread of its own, since a JVM in trouble may take long to answer."""
        is_paused = self.counters is not None and self.counters.is_paused
        spent_s = max(self._all_allowed_at - clock, 0)
        if self._dump or is_paused or clock < self._next_dump:
            return
        if spent_s > (_MOST_IN_A_ROW - 1) * _ONE_MORE_S:
            return
        self._all_allowed_at = clock + spent_s + _ONE_MORE_S
        self._asked, self._next_dump = now, inf
        dump = self._dump = Future()

        def ask() -> None:
            try:
                began = time.monotonic()
                text = thread_dump(self.process, self._table, self._root)
                took_s = round(time.monotonic() - began, 3)
                read = read_thread_dump(text, round(now, 3), self.process.pid, address)
                dump.set_result(read._replace(took_s=took_s))
            except OSError as error:
                dump.set_exception(error)

        Thread(target=ask, name="thread dump", daemon=True).start()

    def take_dump(self) -> ThreadDump | str | None:
        """The dump, or a sentence on why there is none.

        A JVM that failed once is not asked again.
        """
        if not self._dump or self._next_dump == inf:
            return None
        dump, self._dump = self._dump, None
        if error := dump.exception():
            self._next_dump = inf
            return f"no thread dump of {self.process.name} (pid {self.process.pid}): {error}"
        return dump.result()


class CountersAsLog:
    """Reports the server's JVM pauses as a GC log would. A real GC log takes precedence."""

    def __init__(self, server: str, now: float) -> None:
        self._origin = Origin(server, _SOURCE_NAME)
        self._silent_until = now + _LOG_FOUND_BY_S
        self._is_announced = False

    def observations(self, jvm: Jvm, now: float, *, has_log: bool) -> list[Observation]:
        if now < self._silent_until or not (counters := jvm.counters):
            return []
        pauses, start, counters.known_from = (
            jvm.take_pauses(),
            counters.known_from,
            counters.known_to,
        )
        if has_log:
            return []
        found: list[Observation] = []
        if not self._is_announced:
            self._is_announced = True
            found.append(
                Source(
                    self._origin,
                    "gc",
                    title="HotSpot's shared counters",
                    stops="safepoint",
                    anchor="the JVM's own clock",
                )
            )
        for pause in pauses:
            identity = f"c{pause.end:.6f}/{pause.kind}"
            found.append(Stop(self._origin, identity, *pause[:-1], reaching_s=pause.reaching_s))
        return [*found, Coverage(self._origin, start, counters.known_to)]
