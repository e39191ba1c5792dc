"""Follows logs and samples the host, on one timer in one thread."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from math import floor, inf
from threading import Event
from typing import NamedTuple

from lagscope.analysis.baselines import FLOOR_MS
from lagscope.collector.clock import Clock
from lagscope.collector.filtering import filtered_window
from lagscope.collector.server import RunOptions, Server
from lagscope.collector.session import Session
from lagscope.collector.shelf import HostSampleCache
from lagscope.collector.sink import Sink
from lagscope.model.inputs import STANDARD_INPUT, Input, Window
from lagscope.model.observations import UNNAMED_SERVER, Bookmark, Observation, Origin, Tally
from lagscope.model.text import duration_text
from lagscope.model.where import Where
from lagscope.sources.host.sampler import HostSampler, Watched
from lagscope.sources.logs.follow import follow_logs
from lagscope.sources.protocol import Follower, RawLog

LEAST_SETTLE_S = 2
_BUSY_TICK_S = 0.1
_TICKS_PER_POLL = 5
# Sampling stays fine for this long after the last operation: a freeze looks like idleness.
_BUSY_FOR_S = 30
# Standard input that is further behind than this is an old log, read by its own clock.
_OLD_LOG_S = 60
_CLOCK_STEP_S = 2
_WRONG_CLOCK_S = 600


class Watch(NamedTuple):
    """What to follow, and for how long."""

    inputs: Sequence[Input]
    pids: Mapping[str, int] = {}
    backfill_s: float = 0
    duration_s: float | None = None
    loopback: bool = False
    resume: Mapping[Origin, Bookmark] = {}


class LiveSession(Session):
    live = True

    def __init__(
        self, watch: Watch, plan: RunOptions, sinks: Iterable[Sink] = (), clock: Clock | None = None
    ) -> None:
        """Raises `UnusableInput` before anything is output."""
        self._watch = watch
        self._clock = clock or Clock()
        self._started = self._clock.now()
        self._piped = any(each.path == STANDARD_INPUT for each in watch.inputs)
        since = floor(self._started - watch.backfill_s)
        if watch.backfill_s and not self._piped and not watch.resume:
            plan = plan._replace(window=Window(since))
        super().__init__(plan, sinks)
        names = list(dict.fromkeys(each.server for each in watch.inputs)) or [UNNAMED_SERVER]
        self._sampler = HostSampler(
            {name: _watched(watch, name) for name in names},
            loopback=watch.loopback,
            monotonic=self._clock.monotonic,
        )
        self._logs = follow_logs(
            watch.inputs,
            since=since if watch.backfill_s else None,
            wake=self._clock.wake,
            resume=watch.resume,
            process_start=self._sampler.process_start,
            keep_stdin=plan.charts,
        )
        for name in names:
            self.monitor.server(name)
        self._shelves = {name: HostSampleCache() for name in names}
        if plan.charts:
            self.monitor.on_forget = self._shelve
        self._followers: list[Follower] = []
        self._last_traffic = self._started if not watch.inputs else -inf
        self._last_news: dict[Follower, float] = {}
        self._wrong_clocks: set[Origin] = set()
        self._loading = True
        self.ready = Event()  # set once the logs are being followed, or the run has failed

    @property
    def progress(self) -> float | None:
        if not self._loading or not self._watch.backfill_s:
            return None
        behind_s = self._started - self._read_until(self._started)
        return max(0, 1 - behind_s / self._watch.backfill_s)

    def raw_logs(self) -> list[RawLog]:
        return [log for follower in self._followers for log in follower.raw_logs]

    def observations(self, window: Window, where: Where | None = None) -> Iterator[Observation]:
        parts: list[Iterable[Observation]] = []
        with self.monitor.lock:
            for name, server in self.monitor.servers.items():
                parts.append(list(server.timeline.context(window)))
                parts.append(self._shelves[name].take(window))
                parts.append(list(server.timeline.measurements(window)))
            kept_from = max(server.timeline.kept_from for server in self.monitor.servers.values())
        return filtered_window(chain(*parts), kept_from, self.raw_logs(), window, where)

    def request_stop(self) -> None:
        super().request_stop()
        self._clock.wake()

    def linger(self) -> None:
        """Wait for the lines that the servers still hold back, and for this second's counters."""
        with self.monitor.lock:
            wait_s = self._settle_s() if self._watch.inputs else 1.1 - self._clock.now() % 1
        time.sleep(wait_s)

    def _collect(self) -> None:
        try:
            self._follow()
            self._poll(self._clock.now())
            while self._is_behind():
                self._poll(self._clock.now())
            self._finish(self._clock.now())
        finally:
            self.ready.set()
            self._logs.close()
            self._sampler.close()

    def _follow(self) -> None:
        clock = self._clock
        duration_s = self._watch.duration_s
        deadline = inf if duration_s is None else clock.monotonic() + duration_s
        last_tick = last_second = None
        late_s, woken, before = 0.0, True, clock.now()
        while not self._stopping and clock.monotonic() < deadline and not self._input_ended():
            now = clock.now()
            if now < before - _CLOCK_STEP_S:
                self._tell_of_step(before - now)
            before = now
            tick, second = floor(now / _BUSY_TICK_S), floor(now)
            if tick != last_tick:
                self.monitor.add(self._sampler.sample(now, late_s))
            due = second != last_second or (tick != last_tick and tick % _TICKS_PER_POLL == 0)
            if due or woken or self._is_behind():
                self._poll(now)
            if second != last_second or self._is_behind():
                self._close_seconds(now, with_tick=second != last_second)
            if last_tick is None:
                self.ready.set()
            last_tick, last_second = tick, second
            late_s, woken = self._wait(deadline)

    def _wait(self, deadline: float) -> tuple[float, bool]:
        """Sleep to the next tick. Returns by how much it overslept, and whether it was woken."""
        if self._is_behind():
            return 0, False
        clock = self._clock
        now, began = clock.now(), clock.monotonic()
        busy = now - self._last_traffic < _BUSY_FOR_S or not self._watch.inputs
        period = _BUSY_TICK_S if busy else 1
        wanted = max(0, min(period - now % period + 0.001, deadline - began))
        woken = clock.sleep(wanted)
        return max(0, clock.monotonic() - began - wanted), woken

    def _poll(self, now: float) -> None:
        self._followers = self._logs.followers(now)
        for follower in self._followers:
            before = follower.clock
            observations = follower.poll(now)
            self.monitor.add(observations)
            if follower.clock != before:
                self._last_news[follower] = now
                self._check_stamps(follower, now)
            for tally in observations:
                if isinstance(tally, Tally):
                    self._notice_traffic(tally, now)
        self._loading = self._loading and self._is_behind()

    def _check_stamps(self, follower: Follower, now: float) -> None:
        """Fresh lines with stamps far from now would never show, or only as late."""
        if follower.clock is None or self._piped or self._loading or follower.behind:
            return
        ahead_s = follower.clock - now
        for source in (log.source for log in follower.raw_logs if log.source.kind == "access"):
            if abs(ahead_s) > _WRONG_CLOCK_S and source.origin not in self._wrong_clocks:
                self._wrong_clocks.add(source.origin)
                self.monitor.warn(
                    f"{source.path}: new lines are stamped {duration_text(1000 * abs(ahead_s))} "
                    f"{'ahead of' if ahead_s > 0 else 'behind'} this host's clock: set --log-tz, "
                    f"or add --for {source.path} shift={-ahead_s:+.0f}s"
                )

    def _notice_traffic(self, tally: Tally, now: float) -> None:
        self._last_traffic = now
        slowest_ms = (tally.slowest[0].etime_ns or 0) / 1e6 if tally.slowest else 0
        threshold_ms = self.monitor.server(tally.origin.server).outliers.threshold_ms
        if now - tally.epoch < 3 and slowest_ms >= max(threshold_ms, 4 * FLOOR_MS):
            self._sampler.slow_hint()

    def _close_seconds(self, now: float, with_tick: bool) -> None:
        monitor = self.monitor
        read_until = self._read_until(now)
        if read_until == now:
            monitor.frontier.fill(
                floor(now) - 1 if now - self._started > 1 else floor(now), floor(now) + 1
            )
        if read_until > -inf:
            monitor.settle(read_until - self._settle_s())
            if monitor.plan.charts:
                first = min(self._started, read_until, monitor.frontier.waiting_from)
                monitor.extend_charts(floor(first), floor(read_until))
            chart_from = monitor.charted.start if monitor.charted and read_until == now else None
            monitor.revise(read_until, chart_from)
            monitor.forget_old()
        if with_tick:
            if floor(now) % 60 == 0:
                monitor.check_alignment()
            for sink in monitor.sinks:
                sink.ticked(now)

    def _finish(self, now: float) -> None:
        old_logs = [
            each.clock for each in self._followers if each.clock and self._is_old(each, now)
        ]
        self.monitor.finish(max(old_logs) + _OLD_LOG_S / 2 if old_logs else inf)

    def _read_until(self, now: float) -> float:
        """Real time, unless a log is still being caught up with: then that log's own clock."""
        behind = [
            -inf if follower.clock is None else follower.clock
            for follower in self._followers
            if follower.behind or self._is_old(follower, now)
        ]
        return min([now, *behind])

    def _is_old(self, follower: Follower, now: float) -> bool:
        return (
            self._piped
            and follower.clock is not None
            and self.monitor.frontier.next < self._started - _OLD_LOG_S / 2
            and follower.clock < self._started - _OLD_LOG_S
            and (follower.ended or now - self._last_news.get(follower, -inf) < LEAST_SETTLE_S)
        )

    def _is_behind(self) -> bool:
        return any(follower.behind for follower in self._followers)

    def _input_ended(self) -> bool:
        """The screen stays when its pipe closes; piped output ends with it."""
        ended = bool(self._followers) and all(follower.ended for follower in self._followers)
        return ended and not self.monitor.plan.charts

    def _settle_s(self) -> float:
        if self.monitor.plan.settle_s is not None:
            return self.monitor.plan.settle_s
        timelines = [server.timeline for server in self.monitor.servers.values()]
        buffered = [source.buffer_s for each in timelines for source in each.sources.values()]
        # One second more, for a flush that is itself a little late.
        return max([LEAST_SETTLE_S, *(buffer_s + 1 for buffer_s in buffered)])

    def _tell_of_step(self, back_s: float) -> None:
        self.monitor.warn(
            f"the clock was set back by {duration_text(back_s * 1000)}: seconds already printed "
            "are not repeated, and operations stamped in them count as late"
        )

    def _shelve(self, server: Server, span: Window, samples: list[Observation]) -> None:
        self._shelves[server.timeline.server].put(span, samples, server.outliers.outliers())


def _watched(watch: Watch, server: str) -> Watched:
    paths = tuple(each.path for each in watch.inputs if each.server == server)
    return Watched(paths, watch.pids.get(server))
