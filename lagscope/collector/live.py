"""A session that follows logs and samples the host."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from math import floor, inf
from threading import Event
from typing import NamedTuple

from lagscope.collector.following import LEAST_SETTLE_S, Following
from lagscope.collector.host_cache import HostSampleCache
from lagscope.collector.server import RunOptions, Server
from lagscope.collector.session import Session, filtered_window
from lagscope.collector.sink import Sink
from lagscope.collector.supervisor import Supervisor
from lagscope.collector.workers import HostWorker, LogFinder, PodFinder, Worker
from lagscope.model.inputs import STANDARD_INPUT, Input, Window, with_options
from lagscope.model.observations import UNNAMED_SERVER, Bookmark, Observation, Origin
from lagscope.model.where import Where
from lagscope.parsers.protocol import Writer
from lagscope.sources.host.sampler import HostSampler, Watched
from lagscope.sources.logs.follow import follow_logs
from lagscope.sources.protocol import RawLog
from lagscope.sources.remote.paths import host_name_in

_PUBLISH_EVERY_S = 0.2  # while catching up; otherwise once for each second

FindLogs = Callable[[Sequence[Input], Callable[[str], Writer]], Worker]


class Watch(NamedTuple):
    """What to follow, and for how long."""

    inputs: Sequence[Input]
    pids: Mapping[str, int] = {}
    backfill_s: float = 0
    duration_s: float | None = None
    loopback: bool = False
    resume: Mapping[Origin, Bookmark] = {}
    ports: Mapping[str, tuple[int, ...]] = {}
    stacks: bool = False
    samples_host: bool = True
    unsampled: Collection[str] = ()  # servers whose lines are piped from another machine
    by_pod: bool = False

    def watched(self, server: str, inputs: Sequence[Input]) -> Watched:
        paths = tuple(each.path for each in inputs if each.server == server)
        return Watched(paths, self.pids.get(server), self.ports.get(server, ()))


class LiveSession(Session):
    live = True

    def __init__(
        self,
        watch: Watch,
        options: RunOptions,
        sinks: Iterable[Sink] = (),
        now: Callable[[], float] = time.time,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        """Raises `UnusableInput` before anything is output."""
        self._watch = watch
        started = now()
        piped = any(each.path == STANDARD_INPUT for each in watch.inputs)
        since = floor(started - watch.backfill_s)
        if watch.backfill_s and not piped and not watch.resume:
            options = options._replace(window=Window(since))
        super().__init__(options, sinks)
        names = list(dict.fromkeys(each.server for each in watch.inputs)) or [UNNAMED_SERVER]
        local = [each for each in watch.inputs if not host_name_in(each.path)]
        elsewhere = {*watch.unsampled, *(each.server for each in watch.inputs if each not in local)}
        sampled = [name for name in names if watch.samples_host and name not in elsewhere]
        watched = {name: watch.watched(name, local) for name in sampled}
        sampler = HostSampler(
            watched,
            loopback=watch.loopback,
            stacks=watch.stacks,
            has_gc_log=self._has_gc_log,
            monotonic=monotonic,
        )

        def finder(
            inputs: Sequence[Input], writer_of: Callable[[str], Writer], unfiltered: bool
        ) -> LogFinder:
            is_late = now() - started > LEAST_SETTLE_S  # its host was down at the start
            follow = partial(
                follow_logs,
                with_options(inputs, where=None) if unfiltered else inputs,
                since=since if watch.backfill_s or is_late else None,
                resume=watch.resume,
                writer_of=writer_of,
                keep_stdin=options.charts,
            )
            learns = self.options.outliers and not piped and unfiltered == self.options.reads_twice
            return LogFinder(lambda wake: follow(wake=wake), learns, unfiltered)

        readings = (False, True) if self.options.reads_twice else (False,)
        finders: list[FindLogs] = [partial(finder, unfiltered=each) for each in readings]
        workers: list[Worker] = []
        if watch.by_pod:
            workers, names = [PodFinder(local[0], keep_lines=options.charts)], []
        elif sampled:
            workers = [HostWorker(sampler, sampled, busy_until=-inf if watch.inputs else inf)]
            workers += [find(local, sampler.writer_of) for find in finders]
        elif local:
            workers = [find(local, lambda path: Writer()) for find in finders]
        if len(local) < len(watch.inputs):
            from lagscope.collector.remote import workers_elsewhere

            workers += workers_elsewhere(watch, finders, self.engine.warn)
        backlog = bool(watch.backfill_s or watch.resume)
        self.following = Following(self.engine, workers, started, piped=piped, backlog=backlog)
        self.supervisor = Supervisor(self.following, watch.duration_s, self._after_change)
        for name in names:
            self.engine.server(name)
        self._host_caches: dict[str, HostSampleCache] = defaultdict(HostSampleCache)
        if options.charts:
            self.engine.on_forget = self._keep_host_samples
        self.ready = Event()  # set once the logs are being followed, or the run has failed
        self._settle_s: float = LEAST_SETTLE_S
        self._published_at = (-inf, -inf)  # the monotonic time, and how far the logs were read

    @property
    def progress(self) -> float | None:
        if not self.following.loading or not self._watch.backfill_s:
            return None
        behind_s = self.following.started - self.following.read_until
        return min(max(0, 1 - behind_s / self._watch.backfill_s), 1)

    @property
    def lag_s(self) -> float:
        """How long it takes until all that has happened by now has been read and sampled."""
        return self._settle_s if self._watch.inputs else 1.1 - time.time() % 1

    def raw_logs(self) -> list[RawLog]:
        return self.following.raw_logs

    def observations(self, window: Window, where: Where | None = None) -> Iterator[Observation]:
        timelines = self.snapshot.timelines
        parts: list[Iterable[Observation]] = []
        for name, timeline in timelines.items():
            older = self._host_caches[name].take(window, before=timeline.kept_from)
            parts += [timeline.context(window), older, timeline.measurements(window)]
        kept_from = max(timeline.kept_from for timeline in timelines.values())
        return filtered_window(chain(*parts), kept_from, self.raw_logs(), window, where)

    def run(self) -> None:
        self.publish()
        try:
            asyncio.run(self.supervisor.run())
        finally:
            self._published, self.finished = None, True
            self.ready.set()

    def request_stop(self) -> None:
        self.supervisor.request_stop()

    def _has_gc_log(self, server: str) -> bool:
        sources = (log.source for log in self.raw_logs())
        return any(each.origin.server == server and each.stops != "none" for each in sources)

    def _after_change(self, is_last: bool) -> None:
        following, now = self.following, time.monotonic()
        published_at, published_until = self._published_at
        age_s, second = now - published_at, max(following.read_until, 0) // 1
        is_due = second != published_until and (age_s >= _PUBLISH_EVERY_S or not following.loading)
        if is_due or age_s > 1 or is_last:
            self._published_at, self._settle_s = (now, second), following.settle_s
            self.publish()
        if not self.ready.is_set() and following.has_begun:
            self.ready.set()

    def _keep_host_samples(self, server: Server, span: Window, samples: list[Observation]) -> None:
        self._host_caches[server.timeline.server].put(span, samples, server.outliers.outliers())
