"""Feeds the workers' reports to the engine, and decides from them which seconds are final.

It neither waits nor starts threads: the supervisor calls it, with the time.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import floor, inf

from lagscope.analysis.baselines import FLOOR_MS
from lagscope.collector.engine import Engine
from lagscope.collector.workers import BUSY_FOR_S, HostWorker, Report, Worker
from lagscope.model.blocks import Block
from lagscope.model.observations import Origin, Tally
from lagscope.model.text import duration_text
from lagscope.sources.protocol import RawLog

LEAST_SETTLE_S = 2
# After this many ticks without a report, seconds no longer wait for a worker. Ticks are counted,
# not time, because after a suspend every worker would look overdue.
_BLOCKED_TICKS = 3
# A log that is catching up gets longer, or its whole backlog would count as late.
_BLOCKED_TICKS_WHEN_BEHIND = 12
# Standard input that is further behind than this is an old log, read by its own clock.
_OLD_LOG_S = 60
_CLOCK_STEP_S = 2
_WRONG_CLOCK_S = 600


@dataclass
class _Progress:
    latest: Report
    missed_ticks: int = 0
    clock_moved_at: float = -inf

    @property
    def is_blocked(self) -> bool:
        limit = _BLOCKED_TICKS_WHEN_BEHIND if self.latest.behind else _BLOCKED_TICKS
        return self.missed_ticks >= limit


class Following:
    def __init__(
        self, engine: Engine, workers: Sequence[Worker], now: float, *, piped: bool, backlog: bool
    ) -> None:
        """`backlog` says that the logs are read from an earlier point than their ends."""
        self.engine = engine
        self.started = now
        self.read_until = -inf
        self.loading = True  # until every log has been read to its end once
        self.raw_logs: list[RawLog] = []  # replaced whole, since other threads read it
        self.workers = {each: _Progress(Report(-inf)) for each in workers}
        self._hosts = [each for each in workers if isinstance(each, HostWorker)]
        self._piped, self._backlog = piped, backlog
        self._ticked_at = now
        self._closed_second: int | None = None
        self._wrong_clocks: set[Origin] = set()

    @property
    def has_begun(self) -> bool:
        """Whether everything written from now on will be read."""
        return all(each.latest.time > -inf or each.is_blocked for each in self.workers.values())

    @property
    def input_ended(self) -> bool:
        """Piped output ends when its input does. The screen stays open."""
        logs = [each.latest for worker, each in self.workers.items() if worker.reads_log]
        return bool(logs) and all(each.ended for each in logs) and not self.engine.options.charts

    @property
    def settle_s(self) -> float:
        if self.engine.options.settle_s is not None:
            return self.engine.options.settle_s
        timelines = [server.timeline for server in self.engine.servers.values()]
        buffered = [source.buffer_s for each in timelines for source in each.sources.values()]
        # One second more, for a flush that is itself a little late.
        return max([LEAST_SETTLE_S, *(buffer_s + 1 for buffer_s in buffered)])

    def add(self, worker: Worker, report: Report, now: float) -> None:
        progress = self.workers[worker]
        if progress.missed_ticks >= _BLOCKED_TICKS and not worker.is_remote:
            self.engine.warn(f"{worker.name} works again")
        earlier, progress.latest = progress.latest, report._replace(observations=(), tails=())
        progress.missed_ticks = 0
        for each in report.new_workers:
            self.workers[each] = _Progress(Report(-inf, behind=self._backlog and self.loading))
        for tail in report.tails:
            self.engine.server(tail.server).outliers.learn_from(tail)
        if worker.unfiltered or not worker.reads_log:
            self.engine.add_unfiltered(report.observations)
        if not worker.unfiltered:
            self.engine.add(report.observations)
        if worker.reads_log:
            reports = (each.latest for one, each in self.workers.items() if not one.unfiltered)
            self.raw_logs = [log for each in reports for log in each.raw_logs]
        if report.clock != earlier.clock:
            progress.clock_moved_at = now
            self._check_stamps(report)
        for seen in report.observations:
            if isinstance(seen, Tally | Block):
                self._notice_traffic(seen, now)
        self._close_seconds(now, at_once=report.behind or earlier.behind)

    def tick(self, now: float, working: Collection[Worker] = ()) -> None:
        """Called once a second.

        The `working` workers have used CPU, so they are slow, not blocked.
        """
        if (back_s := self._ticked_at - now) > _CLOCK_STEP_S:
            self.engine.warn(
                f"the clock was set back by {duration_text((back_s + 1) * 1000)}: seconds already "
                "printed are not repeated, and operations stamped in them count as late"
            )
        self._ticked_at = now
        for worker, progress in self.workers.items():
            # Over a slow link a sample can take long. That must not hold up the other hosts.
            is_excused = worker in working and (worker.reads_log or not worker.is_remote)
            if not is_excused and not progress.latest.ended:
                progress.missed_ticks += 1
                # A link speaks for its workers, once for all of them.
                if progress.missed_ticks == _BLOCKED_TICKS and not worker.is_remote:
                    self.engine.warn(f"{worker.name} is blocked; its figures are unknown meanwhile")
        self._close_seconds(now)
        if floor(now) % 60 == 0:
            self.engine.check_alignment()
        for sink in self.engine.sinks:
            sink.ticked(now)

    def finish(self, now: float) -> None:
        old_logs = [
            each.latest.clock or 0 for each in self.workers.values() if self._is_old(each, now)
        ]
        until = max(old_logs) + _OLD_LOG_S / 2 if old_logs else inf
        behind = [each.latest.clock for each in self.workers.values() if each.latest.behind]
        if (read_until := min(filter(None, behind), default=now)) < now - _OLD_LOG_S:
            unread = duration_text(1000 * (now - read_until))
            self.engine.warn(f"stopped while catching up: the last {unread} were not read")
            until = read_until + 1
        self.engine.finish(until)

    def _close_seconds(self, now: float, at_once: bool = False) -> None:
        engine = self.engine
        active = [each for each in self.workers.values() if not each.is_blocked]
        behind = [each.latest for each in active if each.latest.behind or self._is_old(each, now)]
        times = [each.latest.time for each in active if not each.latest.ended]
        # Real time, unless a log is still being caught up with: then that log's own clock.
        until = self.read_until = min([now, *times, *(each.clock or -inf for each in behind)])
        if until == -inf or (floor(until) == self._closed_second and not at_once):
            return
        self._closed_second = floor(until)
        self.loading = self.loading and any(each.behind for each in behind)
        if not behind:
            engine.watermark.fill(floor(max(until - 1, self.started)), floor(until) + 1)
        engine.settle(until - self.settle_s)
        if engine.options.charts:
            first = min(self.started, until, engine.watermark.waiting_from)
            engine.extend_charts(floor(first), floor(until))
        chart_from = engine.charted.start if engine.charted and not behind else None
        engine.revise(until, chart_from, is_live=not behind)
        engine.forget_old()

    def _is_old(self, progress: _Progress, now: float) -> bool:
        report = progress.latest
        return (
            self._piped
            and report.clock is not None
            and self.engine.watermark.next < self.started - _OLD_LOG_S / 2
            and report.clock < self.started - _OLD_LOG_S
            and (report.ended or now - progress.clock_moved_at < LEAST_SETTLE_S)
        )

    def _check_stamps(self, report: Report) -> None:
        """Warn if new lines are stamped far from now: they would never show, or only as late."""
        if report.clock is None or self._piped or self.loading or report.behind:
            return
        ahead_s = report.clock - report.time
        for source in (log.source for log in report.raw_logs if log.source.kind == "access"):
            if abs(ahead_s) > _WRONG_CLOCK_S and source.origin not in self._wrong_clocks:
                self._wrong_clocks.add(source.origin)
                self.engine.warn(
                    f"{source.path}: new lines are stamped {duration_text(1000 * abs(ahead_s))} "
                    f"{'ahead of' if ahead_s > 0 else 'behind'} this host's clock: set --log-tz, "
                    f"or add --for {source.path} shift={-ahead_s:+.0f}s"
                )

    def _notice_traffic(self, seen: Tally | Block, now: float) -> None:
        if isinstance(seen, Block):
            peak_ns = max(seen.seconds.peak_ns[seen.places(now - 3, inf).start :], default=0)
        else:
            peak_ns = seen.slowest[0].etime_ns or 0 if seen.slowest and now - seen.epoch < 3 else 0
        threshold_ms = self.engine.server(seen.origin.server).outliers.threshold_ms
        for host in (each for each in self._hosts if seen.origin.server in each.servers):
            host.busy_until = now + BUSY_FOR_S
            if peak_ns / 1e6 >= max(threshold_ms, 4 * FLOOR_MS):
                host.saw_slow_operation = True
