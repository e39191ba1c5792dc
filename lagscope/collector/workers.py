"""The workers of a live session. Each runs in a thread of its own, so it may block.

To add one, subclass `Worker` and hand it to `Following`, or name it in another worker's report.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from math import floor, inf
from queue import SimpleQueue
from typing import NamedTuple

from lagscope.collector.tail import tail_of
from lagscope.collector.write_delay import WriteDelay
from lagscope.model.blocks import Block
from lagscope.model.inputs import Input
from lagscope.model.observations import Observation, Origin, Tally
from lagscope.model.timeline import Timeline
from lagscope.sources.host.sampler import HostSampler
from lagscope.sources.logs.follow import LogFollowing
from lagscope.sources.logs.pipe import PipeFollower
from lagscope.sources.protocol import Follower, RawLog

_BUSY_SAMPLE_S = 0.1
_BUSY_POLL_S = 0.5
# Keep sampling at the fast rate for this long after the last request: a freeze looks like idleness.
BUSY_FOR_S = 30


class Report(NamedTuple):
    """What one step of a worker brought."""

    time: float  # when the step began: unless `behind`, all that happened before is told
    observations: Sequence[Observation] = ()
    clock: float | None = None  # how far a log's own stamps reach
    behind: bool = False  # more is waiting, so the next step comes at once
    ended: bool = False
    raw_logs: Sequence[RawLog] = ()
    tails: Sequence[Timeline] = ()  # earlier lines, only to learn from
    new_workers: Sequence["Worker"] = ()


class Worker(ABC):
    name: str  # for messages
    reads_log = False
    unfiltered = False  # it reads a log a second time, without the condition
    restartable = False  # whether a step after a failed one starts afresh
    is_remote = False
    most_queued = 2  # reports that the engine has yet to take; then the worker waits

    def __init__(self) -> None:
        self.wakeups: SimpleQueue[None] = SimpleQueue()  # one brings the next step forward

    @abstractmethod
    def step(self, now: float, late_s: float) -> Report | None:
        """`late_s` is by how much the wait for this step overran. Report once a second or more."""

    def period_s(self, now: float) -> float:
        """Steps come just after each multiple of this on the wall clock."""
        return 1

    @abstractmethod
    def close(self) -> None: ...


class HostWorker(Worker):
    name = "the host sampler"
    restartable = True
    most_queued = 3600  # counters cannot be read later, as a log can

    def __init__(self, sampler: HostSampler, servers: Collection[str], busy_until: float) -> None:
        super().__init__()
        self.servers = servers
        # These two are set from the engine's thread.
        self.busy_until = busy_until
        self.saw_slow_operation = False
        self._sampler = sampler
        self._reported_second: int | None = None

    def step(self, now: float, late_s: float) -> Report | None:
        if self.saw_slow_operation:
            self.saw_slow_operation = False
            self._sampler.slow_hint()
        try:
            observations = self._sampler.sample(now, late_s)
        except Exception:
            self._sampler.close()
            raise
        if not observations and floor(now) == self._reported_second:
            return None
        self._reported_second = floor(now)
        return Report(now, observations)

    def period_s(self, now: float) -> float:
        return _BUSY_SAMPLE_S if now < self.busy_until or self._sampler.overdue else 1

    def close(self) -> None:
        self._sampler.close()


class LogReader(Worker):
    reads_log = True

    def __init__(self, follower: Follower, reads_tail: bool, unfiltered: bool) -> None:
        super().__init__()
        self.unfiltered = unfiltered
        self._reads_tail = reads_tail
        self._delay = WriteDelay()
        self.name = f"reading {follower.path}"
        self.withdrawn = False  # set by the finder: the next step is the last
        self._follower = follower
        self._busy_until = -inf

    def step(self, now: float, late_s: float) -> Report:
        follower, withdrawn = self._follower, self.withdrawn
        observations = self._delay.adjusted(follower.poll(now), now, follower.behind)
        if any(isinstance(each, Tally | Block) for each in observations):
            self._busy_until = now + BUSY_FOR_S
        ended = follower.ended or withdrawn
        raw_logs, tails = follower.raw_logs, []
        if self._reads_tail:
            self._reads_tail = False
            logs = (each for each in raw_logs if each.source.kind == "access")
            end = min(follower.clock or now, now)
            with suppress(OSError):  # the follower says what is wrong with the log
                tails = [tail for each in logs if (tail := tail_of(each, end))]
        return Report(now, observations, follower.clock, follower.behind, ended, raw_logs, tails)

    def period_s(self, now: float) -> float:
        return _BUSY_POLL_S if now < self._busy_until else 1

    def close(self) -> None:
        self._follower.close()


class LogFinder(Worker):
    """Starts a reader for each log, as logs turn up."""

    name = "looking for logs"

    def __init__(
        self,
        follow: Callable[[Callable[[], None]], LogFollowing],
        reads_tails: bool,
        unfiltered: bool = False,
    ) -> None:
        """`follow` is given the function to call when a file changes. Raises `UnusableInput`."""
        super().__init__()
        self._readers: dict[Follower, LogReader] = {}  # replaced whole, since `_wake` reads it
        self._reads_tails, self.unfiltered = reads_tails, unfiltered
        self._logs = follow(self._wake)

    def step(self, now: float, late_s: float) -> Report:
        earlier = self._readers
        self._readers = {
            each: earlier.get(each) or LogReader(each, self._reads_tails, self.unfiltered)
            for each in self._logs.followers(now)
        }
        for follower in earlier.keys() - self._readers.keys():
            earlier[follower].withdrawn = True
        new = [reader for each, reader in self._readers.items() if each not in earlier]
        return Report(now, new_workers=new)

    def close(self) -> None:
        self._logs.close()

    def _wake(self) -> None:
        for worker in (self, *self._readers.values()):
            if worker.wakeups.empty():
                worker.wakeups.put(None)


class PodFinder(Worker):
    """Starts a reader for each pod that turns up in a pipe."""

    name = "splitting the pipe by pod"
    reads_log = True  # so that the run goes on until the whole pipe has ended

    def __init__(self, given: Input, keep_lines: bool) -> None:
        from lagscope.sources.logs.pods import pods_in_pipes

        super().__init__()
        self._given, self._keep_lines = given, keep_lines
        self._pods = pods_in_pipes(given)

    def step(self, now: float, late_s: float) -> Report:
        news = [self._pods.get() for _ in range(self._pods.qsize())]
        for error in (each for each in news if isinstance(each, Exception)):
            raise error
        readers = [self._reader(*each) for each in news if isinstance(each, tuple)]
        return Report(now, ended=None in news, new_workers=readers)

    def close(self) -> None:
        """Each reader closes its own pipe."""

    def _reader(self, pod: str, pipe: int) -> LogReader:
        given, origin = self._given._replace(server=pod), Origin(pod, "stdin")
        follower = PipeFollower(given, origin, lambda: None, self._keep_lines, pipe)
        return LogReader(follower, reads_tail=False, unfiltered=False)
