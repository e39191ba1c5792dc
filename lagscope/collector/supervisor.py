"""Runs the workers, passes their reports to the engine, and ends the run in good order.

Its event loop is its own. Textual's would stand still whenever the terminal does.
"""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from math import inf
from queue import Empty
from threading import Semaphore, Thread, get_ident

from lagscope.collector.following import Following
from lagscope.collector.sink import Sink
from lagscope.collector.workers import Report, Worker
from lagscope.model.errors import LagscopeError

# The steps of shutting down, each with its deadline in seconds after the request to stop.
_LAST_STEP_S, _WORKERS_S, _SINKS_S, _LAST_SINKS_S = 0.7, 1.2, 3.0, 3.3
_TICK_PHASE_S = 0.15  # past the second, when the workers have reported
_FULL_SINK_PAUSE_S = 0.01
# A sample reads hundreds of small files, and waits this long after each while the engine is busy.
_THREAD_SWITCH_S = 0.0005
_LEAST_WORK_S = 0.02  # of CPU time; waiting for a lease takes a little too
_MOST_FAILURES, _FAILURES_WITHIN_S = 3, 60

_Message = Report | Exception | None  # None: the worker has ended


class _WorkerThread:
    """Keeps the worker's time itself, so that a busy engine never delays a sample."""

    def __init__(self, worker: Worker, post: Callable[[Worker, _Message], None]) -> None:
        self.room = Semaphore(worker.most_queued)  # its share of the queue
        self.posted = self.heard = 0  # reports; while one is in the queue, it is not blocked
        self._worker, self._post = worker, post
        self._ends_by: float | None = None
        self._cpu_clock: int | None = None
        self._cpu_s = 0.0

    def has_run(self) -> bool:
        """Whether the thread used CPU since this last said so. If not, it is blocked, not slow."""
        with suppress(OSError):  # it has just ended
            cpu_s = time.clock_gettime(self._cpu_clock) if self._cpu_clock else 0
            if cpu_s - self._cpu_s > _LEAST_WORK_S:
                self._cpu_s = cpu_s
                return True
        return False

    def start(self) -> None:
        Thread(target=self._run, name=self._worker.name, daemon=True).start()

    def end(self, by: float) -> None:
        """Stop after one more step, or after several, up to the time `by`, if it is catching up."""
        self._ends_by = by
        self._worker.wakeups.put(None)

    def _run(self) -> None:
        if sys.platform == "linux":
            self._cpu_clock = time.pthread_getcpuclockid(get_ident())
        try:
            with closing(self._worker):
                self._take_steps()
        except Exception as error:  # noqa: BLE001 - the supervisor decides what follows
            self._post(self._worker, error)
        else:
            self._post(self._worker, None)

    def _take_steps(self) -> None:
        late_s = 0.0
        while True:
            ends_by = self._ends_by
            report = self._worker.step(time.time(), late_s)
            if report:
                self.posted += 1
                self.room.acquire()
                self._post(self._worker, report)
            behind = report is not None and report.behind
            if report and report.ended:
                return
            if ends_by is not None and (not behind or time.monotonic() > ends_by):
                return
            late_s = 0 if behind else self._wait()

    def _wait(self) -> float:
        """Until the next step is due. Returns by how much it overslept."""
        now, began = time.time(), time.monotonic()
        period_s = self._worker.period_s(now)
        wanted_s = period_s - now % period_s + 0.001
        with suppress(Empty):
            self._worker.wakeups.get(timeout=wanted_s)
        return max(0, time.monotonic() - began - wanted_s)


class Supervisor:
    def __init__(
        self, following: Following, duration_s: float | None, on_change: Callable[[bool], None]
    ) -> None:
        """`on_change` is called after each report and tick, and with True after the last."""
        self._following, self._engine = following, following.engine
        self._duration_s, self._on_change = duration_s, on_change
        self._queue: asyncio.Queue[tuple[Worker, _Message]] = asyncio.Queue()
        self._threads: dict[Worker, _WorkerThread] = {}
        self._failed_at: dict[Worker, list[float]] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopping = asyncio.Event()
        self._stopped_at = inf
        self._workers_end_by: float | None = None
        self._failure: Exception | None = None

    def request_stop(self) -> None:
        """From any thread or a signal handler, at any time. The run ends within 4 s."""
        self._stopped_at = min(self._stopped_at, time.monotonic())
        self._call_soon(self._begin_stopping)

    async def run(self) -> None:
        """Raises the first failure, once everything else has been written out.

        When the input or `duration_s` ends, logs and sinks get all the time that they need.
        """
        self._loop = asyncio.get_running_loop()
        sys.setswitchinterval(_THREAD_SWITCH_S)
        if self._stopped_at < inf:
            self._begin_stopping()
        if self._duration_s is not None:
            self._loop.call_later(self._duration_s, self._end_workers, inf)
        for worker in self._following.workers:
            self._start(worker)
        try:
            await _first_of(self._feed_engine(), self._tick(), self._overdue(_WORKERS_S))
            while not self._queue.empty():
                self._receive(*self._queue.get_nowait())
            self._following.finish(time.time())
        except Exception as error:  # noqa: BLE001 - raised below, when the sinks are closed
            self._failure = self._failure or error
            self.request_stop()
        self._end_workers(-inf)
        self._on_change(True)
        sinks = self._engine.sinks
        await self._close((each for each in sinks if not each.closes_last), _SINKS_S)
        await self._close((each for each in sinks if each.closes_last), _LAST_SINKS_S)
        if self._failure:
            raise self._failure

    async def _feed_engine(self) -> None:
        while not self._workers_have_ended():
            while self._must_wait():
                await asyncio.sleep(_FULL_SINK_PAUSE_S)
            self._receive(*await self._queue.get())
            await asyncio.sleep(0)  # a queue that is never empty must not starve the ticks

    def _must_wait(self) -> bool:
        """Also while the logs take their last steps, or they would read more than can be saved."""
        is_reading = time.monotonic() < self._stopped_at + _LAST_STEP_S
        return is_reading and any(sink.is_full for sink in self._engine.sinks)

    async def _tick(self) -> None:
        while not self._workers_have_ended():
            await asyncio.sleep(1 - (time.time() - _TICK_PHASE_S) % 1)
            working = [  # one that has taken its last step is not blocked either
                each
                for each in self._following.workers
                if not (thread := self._threads.get(each))
                or thread.has_run()
                or thread.posted > thread.heard
            ]
            self._following.tick(time.time(), working)
            self._on_change(False)
            for sink in self._engine.sinks:
                if sink.failure:
                    self._fail(sink.name, sink.failure)

    def _receive(self, worker: Worker, message: _Message) -> None:
        if isinstance(message, Report):
            self._threads[worker].room.release()
            self._threads[worker].heard += 1
            self._following.add(worker, message, time.time())
            self._on_change(False)
            for each in message.new_workers:
                self._start(each)
            if self._workers_end_by is None and self._following.input_ended:
                self._end_workers(inf)
            return
        del self._threads[worker]
        if message and self._may_restart(worker):
            self._engine.warn(f"{worker.name} failed and was started again: {message!r}")
            self._start(worker)
        elif message:
            self._fail(worker.name, message)

    def _start(self, worker: Worker) -> None:
        thread = self._threads[worker] = _WorkerThread(worker, self._post)
        if self._workers_end_by is not None:
            thread.end(self._workers_end_by)
        thread.start()

    def _may_restart(self, worker: Worker) -> bool:
        now = time.monotonic()
        earlier = [at for at in self._failed_at.get(worker, ()) if now - at < _FAILURES_WITHIN_S]
        self._failed_at[worker] = [*earlier, now]
        return worker.restartable and len(earlier) + 1 < _MOST_FAILURES

    def _fail(self, name: str, error: Exception) -> None:
        if not isinstance(error, LagscopeError | BrokenPipeError):
            reason = isinstance(error, OSError) and error.strerror
            error = LagscopeError(f"{name} failed: {reason or repr(error)}")
        self._failure = self._failure or error
        self.request_stop()

    def _begin_stopping(self) -> None:
        self._stopping.set()
        self._end_workers(self._stopped_at + _LAST_STEP_S)

    def _end_workers(self, by: float) -> None:
        if self._workers_end_by is None or by < self._workers_end_by:
            self._workers_end_by = by
            for thread in self._threads.values():
                thread.end(by)

    def _workers_have_ended(self) -> bool:
        """Returns without waiting for workers that are blocked."""
        progress = self._following.workers
        ending = self._workers_end_by is not None
        return ending and all(progress[worker].is_blocked for worker in self._threads)

    async def _overdue(self, allowed_s: float) -> None:
        await self._stopping.wait()
        # Even if the deadline has passed, allow a moment for work that can finish at once.
        await asyncio.sleep(max(self._stopped_at + allowed_s - time.monotonic(), 0.1))

    async def _close(self, sinks: Iterable[Sink], allowed_s: float) -> None:
        """Close each sink in its own thread, so that one that hangs does not delay the others."""
        closings = {sink: asyncio.wrap_future(_in_thread(sink.close)) for sink in sinks}
        if closings:
            await _first_of(asyncio.wait(closings.values()), self._overdue(allowed_s))
        for sink, closed in closings.items():
            try:
                closed.result() if closed.done() else sink.abandon()
            except Exception as error:  # noqa: BLE001 - the other sinks still need their turn
                self._fail(sink.name, error)
            closed.cancel()

    def _post(self, worker: Worker, message: _Message) -> None:
        self._call_soon(lambda: self._queue.put_nowait((worker, message)))

    def _call_soon(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the run is over
            if self._loop:
                self._loop.call_soon_threadsafe(callback)


async def _first_of(*coroutines: Coroutine[object, None, object]) -> None:
    tasks = [asyncio.create_task(each) for each in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
    for task in done:
        task.result()


def _in_thread(work: Callable[[], None]) -> Future[None]:
    """Unlike `asyncio.to_thread`, in a thread that the program does not wait for at its exit."""
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            work()
        except Exception as error:  # noqa: BLE001 - raised by whoever asks for the result
            future.set_exception(error)
        else:
            future.set_result(None)

    Thread(target=run, name="closing", daemon=True).start()
    return future
