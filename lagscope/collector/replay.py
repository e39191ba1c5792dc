"""Replays archives as one stream, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf

from lagscope.collector.filtering import filtered_window
from lagscope.collector.server import RunOptions
from lagscope.collector.session import LEAD_IN_S, LEAD_OUT_S, Session
from lagscope.collector.sink import Sink
from lagscope.model.inputs import ALL_TIME, STANDARD_INPUT, Input, Window
from lagscope.model.observations import Observation, Source
from lagscope.model.text import counted
from lagscope.model.where import Where
from lagscope.sources.opening import open_inputs
from lagscope.sources.protocol import Archive, RawLog, Recorded

REPLAY_SETTLE_S = 120
_REVISE_EVERY_S = 30


class ReplaySession(Session):
    live = False

    def __init__(
        self, inputs: Sequence[Input], plan: RunOptions, sinks: Iterable[Sink] = ()
    ) -> None:
        """Raises `UnusableInput` before anything is output."""
        self._inputs = inputs
        self._archives = open_inputs(inputs, keep_stdin=plan.charts)
        for recorded in (each for each in self._archives if isinstance(each, Recorded)):
            plan = plan._replace(
                filtered=plan.filtered or recorded.filtered,
                threshold_ms=plan.threshold_ms or recorded.threshold_ms,
            )
        if plan.window == ALL_TIME:
            plan = plan._replace(window=_own_window(self._archives))
        else:
            for archive in self._archives:
                archive.seek(plan.window.widened(_lead_in_s(plan), LEAD_OUT_S))
        super().__init__(plan, sinks)
        self.on_progress: Callable[[float | None], None] | None = None

    @property
    def progress(self) -> float | None:
        if self.finished:
            return None
        done, total = map(sum, zip(*(archive.progress for archive in self._archives), strict=True))
        return min(done / total, 1) if total else 0

    def raw_logs(self) -> list[RawLog]:
        return [log for archive in self._archives for log in archive.raw_logs]

    def observations(self, window: Window, where: Where | None = None) -> Iterator[Observation]:
        from_pipe = any(each.path == STANDARD_INPUT for each in self._inputs)
        with self.monitor.lock:
            timelines = [server.timeline for server in self.monitor.servers.values()]
            in_memory = self.finished and self._holds(window)
            kept: list[Observation] = []
            if in_memory or from_pipe:
                kept += [each for timeline in timelines for each in timeline.context(window)]
                kept += [each for timeline in timelines for each in timeline.measurements(window)]
            kept_from = max((timeline.kept_from for timeline in timelines), default=-inf)
        if in_memory or from_pipe:
            return filtered_window(kept, kept_from, self.raw_logs(), window, where)
        return filtered_window(self._read_again(window), -inf, self.raw_logs(), window, where)

    def _holds(self, window: Window) -> bool:
        servers = self.monitor.servers.values()
        return all(server.timeline.kept_from <= window.start for server in servers)

    def _read_again(self, window: Window) -> Iterator[Observation]:
        archives = open_inputs(self._inputs)
        for archive in archives:
            archive.seek(window)
        for batch, _ in merged(archives, window.end + REPLAY_SETTLE_S):
            yield from batch

    def _collect(self) -> None:
        monitor, plan = self.monitor, self.monitor.plan
        settle_s = REPLAY_SETTLE_S if plan.settle_s is None else plan.settle_s
        revised_at = -inf
        for batch, clock in merged(self._archives, plan.window.end + max(settle_s, LEAD_OUT_S)):
            if self._stopping:
                return
            monitor.add([_no_longer_waiting(each) for each in batch])
            if -inf < clock < inf:
                monitor.settle(clock - settle_s)
                if clock - revised_at >= _REVISE_EVERY_S:
                    revised_at = clock
                    monitor.revise(clock - settle_s)
                    monitor.forget_old()
            if self.on_progress:
                self.on_progress(self.progress)
        monitor.finish()
        self._tell_of_limits(settle_s)
        monitor.check_alignment()

    def _tell_of_limits(self, settle_s: float) -> None:
        servers = self.monitor.servers.values()
        if late := sum(server.lateness.total_ops for server in servers):
            self.monitor.warn(
                f"{counted(late, 'operation')} stood more than {settle_s:g} s out of order and "
                "went into `late`: raise --settle, or name the files instead of joining them"
            )
        if dropped := sum(server.outliers.dropped for server in servers):
            self.monitor.warn(
                f"the {dropped:,} smallest outliers are left out: narrow the window to see them"
            )


def merged(archives: Sequence[Archive], until: float) -> Iterator[tuple[list[Observation], float]]:
    """Batches in order of time, each with the moment up to which every archive has been read."""

    def clock(archive: Archive) -> float:
        return inf if archive.ended else -inf if archive.clock is None else archive.clock

    try:
        while archives and clock(behind := min(archives, key=clock)) < until:
            batch = behind.read()
            yield batch, min(map(clock, archives))
    finally:
        for archive in archives:
            archive.close()


def _no_longer_waiting(observation: Observation) -> Observation:
    """A recording keeps what its sources said at the time."""
    return observation._replace(waiting="") if isinstance(observation, Source) else observation


def _lead_in_s(plan: RunOptions) -> float:
    """Stalls need a shorter baseline than outliers do."""
    return LEAD_IN_S if plan.outliers or plan.charts else 60


def _own_window(archives: Sequence[Archive]) -> Window:
    """Dumps show the window that they were cut for, unless other inputs come with them."""
    windows = [archive.own_window for archive in archives if archive.own_window]
    if not windows or len(windows) < len(archives):
        return ALL_TIME
    return Window(min(each.start for each in windows), max(each.end for each in windows))
