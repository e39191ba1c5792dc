"""Replays archives as one stream, in bounded memory."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf

from lagscope.collector.merging import (
    REPLAY_SETTLE_S,
    Batch,
    in_turn,
    merged,
    own_window,
    progress_of,
)
from lagscope.collector.server import RunOptions
from lagscope.collector.session import LEAD_IN_S, LEAD_OUT_S, Session, close_all, filtered_window
from lagscope.collector.sink import Sink
from lagscope.model.inputs import ALL_TIME, STANDARD_INPUT, Input, Window, with_options
from lagscope.model.observations import Observation, Source
from lagscope.model.text import counted
from lagscope.model.where import Where
from lagscope.sources.opening import open_inputs
from lagscope.sources.protocol import RawLog, Recorded

_REVISE_EVERY_S = 30
_PUBLISH_EVERY_S = 0.2


class ReplaySession(Session):
    live = False

    def __init__(
        self, inputs: Sequence[Input], options: RunOptions, sinks: Iterable[Sink] = ()
    ) -> None:
        """Raises `UnusableInput` before anything is output."""
        self._inputs = inputs
        if options.outliers:
            inputs = with_options(inputs, names_clients=True)
        self._archives = open_inputs(inputs, keep_stdin=options.charts)
        for recorded in (each for each in self._archives if isinstance(each, Recorded)):
            options = options._replace(
                filtered=options.filtered or recorded.filtered,
                threshold_ms=options.threshold_ms or recorded.threshold_ms,
                reads_twice=options.reads_twice and not recorded.filtered,
            )
        reads_twice = options.reads_twice and options.outliers
        self._unfiltered = open_inputs(with_options(inputs, where=None)) if reads_twice else []
        if options.window == ALL_TIME:
            options = options._replace(window=own_window(self._archives))
        else:
            for archive in (*self._archives, *self._unfiltered):
                archive.seek(options.window.widened(_lead_in_s(options), LEAD_OUT_S))
        if extents := [span for each in self._archives if (span := getattr(each, "extent", None))]:
            end = min(max(span.end for span in extents), options.window.end)
            options = options._replace(expected_end=end)
        super().__init__(options, sinks)
        self.on_progress: Callable[[float | None], None] | None = None
        self._is_reading = False

    @property
    def progress(self) -> float | None:
        if self.finished:
            return None
        return progress_of(self._archives)

    @property
    def access_log_bytes(self) -> int:
        """As stored. It is 0 if any input is a recording."""
        if any(isinstance(each, Recorded) for each in self._archives):
            return 0
        kinds = ({log.source.kind for log in each.raw_logs} for each in self._archives)
        sizes = (each.progress[1] for each in self._archives)
        return sum(size for size, kind in zip(sizes, kinds, strict=True) if "access" in kind)

    def raw_logs(self) -> list[RawLog]:
        return [log for archive in self._archives for log in archive.raw_logs]

    def observations(self, window: Window, where: Where | None = None) -> Iterator[Observation]:
        from_pipe = any(each.path == STANDARD_INPUT for each in self._inputs)
        finished = self.finished  # before the snapshot, which is then the last
        timelines = self.snapshot.timelines.values()
        kept_from = max((timeline.kept_from for timeline in timelines), default=-inf)
        if from_pipe or (finished and kept_from <= window.start):
            kept = [each for timeline in timelines for each in timeline.context(window)]
            kept += [each for timeline in timelines for each in timeline.measurements(window)]
            return filtered_window(kept, kept_from, self.raw_logs(), window, where)
        return filtered_window(self._read_again(window), -inf, self.raw_logs(), window, where)

    def run(self) -> None:
        try:
            self._collect()
        finally:
            self._published, self.finished = None, True
            close_all(self.engine.sinks)

    def interrupt(self) -> None:
        """For a signal handler: finish with what has been read, even if a read is blocked."""
        self.request_stop()
        if self._is_reading:
            raise KeyboardInterrupt

    def _read_again(self, window: Window) -> Iterator[Observation]:
        archives = open_inputs(self._inputs)
        for archive in archives:
            archive.seek(window)
        for batch, _ in merged(archives, window.end + REPLAY_SETTLE_S):
            yield from batch

    def _collect(self) -> None:
        engine, options = self.engine, self.engine.options
        settle_s = REPLAY_SETTLE_S if options.settle_s is None else options.settle_s
        revised_at = published_at = -inf
        for archive, batch, clock in self._batches(options.window.end + max(settle_s, LEAD_OUT_S)):
            add = engine.add_unfiltered if archive in self._unfiltered else engine.add
            add([_no_longer_waiting(each) for each in batch])
            if -inf < clock < inf:
                engine.settle(clock - settle_s)
                if clock - revised_at >= _REVISE_EVERY_S:
                    revised_at = clock
                    engine.revise(clock - settle_s)
                    engine.forget_old()
            if self.on_progress:
                self.on_progress(self.progress)
            if self._thread and time.monotonic() - published_at >= _PUBLISH_EVERY_S:
                published_at = time.monotonic()
                self.publish()
        engine.finish()
        self._tell_of_limits(settle_s)
        engine.check_alignment()

    def _batches(self, until: float) -> Iterator[Batch]:
        batches = in_turn([*self._archives, *self._unfiltered], until)
        while not self._stopping:
            try:
                self._is_reading = True
                batch = next(batches)
            except StopIteration:
                return
            except KeyboardInterrupt:
                if not self._stopping:
                    raise
                return
            finally:
                self._is_reading = False
            yield batch

    def _tell_of_limits(self, settle_s: float) -> None:
        servers = self.engine.servers.values()
        if late := sum(server.lateness.total_ops for server in servers):
            self.engine.warn(
                f"{counted(late, 'operation')} stood more than {settle_s:g} s out of order, and "
                "went into `late`: raise --settle, or name the files instead of joining them"
            )
        if dropped := sum(server.outliers.dropped for server in servers):
            self.engine.warn(
                f"the {dropped:,} smallest outliers are left out: narrow the window to see them"
            )


def _no_longer_waiting(observation: Observation) -> Observation:
    """Drop "waiting for the file" from a recorded source: it was true only at the time."""
    return observation._replace(waiting="") if isinstance(observation, Source) else observation


def _lead_in_s(options: RunOptions) -> float:
    """Stalls need a shorter baseline than outliers do."""
    return LEAD_IN_S if options.outliers or options.charts else 60
