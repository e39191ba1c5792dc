"""The workers for another host. While its link is down they block, without holding up others."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from lagscope.collector.workers import HostWorker, Report, Worker
from lagscope.model.inputs import Input
from lagscope.model.observations import HostSample, Observation, Origin, Source, SourceKind
from lagscope.parsers.protocol import Writer
from lagscope.sources.host.sampler import SOURCE_NAME, HostSampler, Watched
from lagscope.sources.remote.hosts import Host, host_of, on_our_clock

if TYPE_CHECKING:
    from lagscope.collector.live import FindLogs, Watch

_OVERDUE_SAMPLE_S = 0.25
_SAME_POLL_S = 0.1
_COARSER = (
    "Sampled remotely: once a second, or four times while requests wait. There are no peaks of "
    "100 ms, no JVM counters and no thread dumps; run lagscope on the host for those."
)


def workers_elsewhere(
    watch: "Watch", finders: list["FindLogs"], warn: Callable[[str], None]
) -> list[Worker]:
    """For each other host, one that samples it and one that looks for its logs."""
    workers: list[Worker] = []
    for host in dict.fromkeys(filter(None, (host_of(each.path) for each in watch.inputs))):
        host.link.warn = warn
        inputs = [each for each in watch.inputs if host_of(each.path) is host]
        watched = {each.server: watch.watched(each.server, inputs) for each in inputs}
        sampling = RemoteHostWorker(host, watched, watch.loopback)
        finding = (OverLink(host, partial(_finder, each, inputs, sampling)) for each in finders)
        workers += [sampling, *finding]
    return workers


def _finder(find_logs: "FindLogs", inputs: list[Input], sampling: "RemoteHostWorker") -> Worker:
    return find_logs(on_our_clock(inputs), sampling.writer_of)


class RemoteHostWorker(HostWorker):
    is_remote = True

    def __init__(self, host: Host, watched: Mapping[str, Watched], loopback: bool) -> None:
        self._host = host
        self._clock = 0.0
        self._outages = 0
        self._has_counters: bool | None = None
        sampler = HostSampler(
            watched, loopback=loopback, root=host.root, monotonic=lambda: self._clock
        )
        super().__init__(sampler, watched, busy_until=-inf)
        self.name = f"sampling {host.name}"

    def writer_of(self, path: str) -> Writer:
        return self._sampler.writer_of(path) if self._finds_counters() else Writer()

    def step(self, now: float, late_s: float) -> Report | None:
        host = self._host
        if reason := host.down_at_start:
            host.down_at_start = ""
            return Report(now, self._sources("unknown", waiting=reason))
        if not self._finds_counters():
            lack = "It has no /proc, so its logs are judged without its counters."
            return Report(now, self._sources("host", assumptions=(lack,)), ended=True)
        now = host.read_counters()
        self._clock = now - time.time() + time.monotonic()
        if self._outages != host.link.outages:  # an average over that time would hide the gap
            self._outages = host.link.outages
            self._sampler.close()
        report = super().step(now, 0)
        if not report or self._outages != host.link.outages:
            return None
        return report._replace(observations=list(map(self._as_remote, report.observations)))

    def period_s(self, now: float) -> float:
        return _OVERDUE_SAMPLE_S if self._sampler.overdue else 1

    def _sources(
        self, kind: SourceKind, waiting: str = "", assumptions: tuple[str, ...] = ()
    ) -> list[Source]:
        """They stand in for the sampler's own, which replace them."""
        origins = (Origin(name, SOURCE_NAME) for name in self.servers)
        return [
            Source(each, kind, "", "", self._host.name, waiting, assumptions) for each in origins
        ]

    def _finds_counters(self) -> bool:
        if self._has_counters is None:
            self._host.get_ready()
            self._has_counters = (self._host.root / "proc/stat").exists()
        return self._has_counters

    def _as_remote(self, seen: Observation) -> Observation:
        if isinstance(seen, HostSample):  # the timer is this machine's, and says nothing of that
            return seen._replace(
                means={k: v for k, v in seen.means.items() if k != "timer_late_ms"}
            )
        if isinstance(seen, Source):
            return seen._replace(advice=(*seen.advice, _COARSER), path=self._host.name)
        return seen


class OverLink(Worker):
    """A worker that reads a host's logs. Each of its steps sees the files afresh."""

    is_remote = True

    def __init__(self, host: Host, worker: Worker | Callable[[], Worker]) -> None:
        """`worker` may be a factory.

        It is called in the first step, where it can wait for the link.
        """
        super().__init__()
        self._host, self._worker = host, worker
        self.name = worker.name if isinstance(worker, Worker) else f"reading from {host.name}"
        if isinstance(worker, Worker):
            self.reads_log, self.unfiltered = worker.reads_log, worker.unfiltered

    def step(self, now: float, late_s: float) -> Report | None:
        self._host.files.stored.begin_round(unless_since=now - _SAME_POLL_S)
        if not isinstance(self._worker, Worker):
            self._worker = self._worker()
        report = self._worker.step(now, late_s)
        if not report:
            return None
        return report._replace(new_workers=[OverLink(self._host, w) for w in report.new_workers])

    def close(self) -> None:
        if isinstance(self._worker, Worker):
            self._worker.close()
