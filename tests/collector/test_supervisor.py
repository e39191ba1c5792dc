"""The supervisor in real time, over workers and sinks that misbehave."""

import asyncio
import threading
import time

import pytest

from lagscope.collector.engine import Engine
from lagscope.collector.following import Following
from lagscope.collector.server import RunOptions
from lagscope.collector.sink import Sink, ThreadedSink
from lagscope.collector.supervisor import Supervisor
from lagscope.collector.workers import Report, Worker
from lagscope.model.errors import LagscopeError
from lagscope.model.observations import Note, Origin
from lagscope.outputs.recorder import Recorder
from lagscope.recording.writer import Writer


class Counting(Worker):
    """Reports 1, 2, 3 and so on, a hundred times a second."""

    name = "the counter"

    def __init__(self, label="", before_step=lambda count: None, behind_until=0):
        super().__init__()
        self.label, self.before_step, self.behind_until = label, before_step, behind_until
        self.count = self.closings = 0

    def step(self, now, late_s):
        self.count += 1
        self.before_step(self.count)
        note = Note(Origin("", self.label), "event", str(self.count))
        return Report(now, [note], behind=self.count < self.behind_until)

    def period_s(self, now):
        return 0.01

    def close(self):
        self.closings += 1


class Keeping(Sink):
    is_full = False

    def __init__(self):
        self.notes, self.warnings, self.closed = [], [], False

    def observed(self, observations):
        self.notes += observations

    def warned(self, text):
        self.warnings.append(text)

    def close(self):
        self.closed = True

    def counts(self, label=""):
        return [int(each.text) for each in self.notes if each.origin.source == label]


def supervised(workers, *sinks, duration_s=None):
    engine = Engine(RunOptions(), sinks)
    following = Following(engine, workers, time.time(), piped=False, backlog=False)
    supervisor = Supervisor(following, duration_s, lambda is_last: None)
    return supervisor, asyncio.create_task(supervisor.run())


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def failing_at(*counts):
    def before_step(count):
        if count in counts:
            raise KeyError("pid")

    return before_step


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


async def test_a_blocked_worker_holds_up_neither_the_others_nor_the_end(release):
    sink = Keeping()
    blocked, other = Counting("blocked", lambda count: release.wait()), Counting()
    supervisor, run = supervised([blocked, other], sink)

    await until(lambda: len(sink.counts()) > 20)
    supervisor.request_stop()
    await run

    assert sink.counts() == list(range(1, other.count + 1))
    assert (sink.counts("blocked"), sink.closed, other.closings) == ([], True, 1)


async def test_a_full_sink_makes_the_producer_wait_and_nothing_is_dropped():
    sink, worker = Keeping(), Counting(behind_until=500)
    sink.is_full = True
    _, run = supervised([worker], sink, duration_s=0)

    await until(lambda: worker.count > worker.most_queued)
    await asyncio.sleep(0.1)
    assert (worker.count, sink.notes) == (worker.most_queued + 1, [])
    sink.is_full = False
    await run

    assert sink.counts() == list(range(1, 501))


async def test_a_worker_that_can_start_afresh_is_started_again():
    sink, worker = Keeping(), Counting(before_step=failing_at(3))
    worker.restartable = True
    supervisor, run = supervised([worker], sink)

    await until(lambda: 5 in sink.counts())
    supervisor.request_stop()
    await run

    assert sink.warnings == ["the counter failed and was started again: KeyError('pid')"]


@pytest.mark.parametrize(("restartable", "failures"), [(False, [3]), (True, [3, 4, 5])])
async def test_any_other_failure_ends_the_run_with_what_was_read(restartable, failures):
    sink, worker = Keeping(), Counting(before_step=failing_at(*failures))
    worker.restartable = restartable

    with pytest.raises(LagscopeError, match=r"the counter failed: KeyError\('pid'\)"):
        await supervised([worker], sink)[1]

    assert (sink.counts(), sink.closed) == ([1, 2], True)


async def test_an_exception_in_the_recorder_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(Writer, "add", lambda *_: 1 / 0)
    other = Keeping()

    with pytest.raises(LagscopeError, match="the recorder failed: ZeroDivisionError"):
        await supervised([Counting()], Recorder(tmp_path), other)[1]

    assert other.closed


async def test_a_sink_that_hangs_is_abandoned_and_the_others_are_closed(release):
    class Hanging(ThreadedSink):
        def observed(self, observations):
            self.enqueue(release.wait)

        def abandon(self):
            raise LagscopeError("gave up")

    other = Keeping()
    supervisor, run = supervised([Counting()], Hanging(), other)
    await until(lambda: len(other.notes) > 20)

    supervisor.request_stop()

    with pytest.raises(LagscopeError, match="gave up"):
        await run
    assert other.closed
