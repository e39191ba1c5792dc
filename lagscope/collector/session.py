"""A run of the collector, as the screen and the dump see it, live or replayed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from math import inf
from threading import Thread

from lagscope.collector.engine import Engine
from lagscope.collector.server import RunOptions
from lagscope.collector.sink import Sink
from lagscope.collector.snapshot import Snapshot
from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Window
from lagscope.model.observations import Block, Observation, Renaming, Stop, Tally
from lagscope.model.tallies import only_kinds
from lagscope.model.where import Where
from lagscope.sources.protocol import RawLog

# How much is read before and after a window, so that its verdicts match those of a full read.
LEAD_IN_S = 330
LEAD_OUT_S = 60


class Session(ABC):
    live: bool

    def __init__(self, options: RunOptions, sinks: Iterable[Sink]) -> None:
        self.engine = Engine(options, sinks)
        self.options = self.engine.options
        self.failure: Exception | None = None  # what ended a run in the background
        self.finished = False
        self._stopping = False
        self._thread: Thread | None = None
        self._published: Snapshot | None = None  # while another thread feeds the engine

    @property
    def snapshot(self) -> Snapshot:
        return self._published or self.engine.snapshot()

    def publish(self) -> None:
        """Bring `snapshot` up to date. Only on the engine's thread."""
        self._published = None if self.finished else self.engine.snapshot()

    @property
    @abstractmethod
    def progress(self) -> float | None:
        """The share loaded so far, from 0 to 1; None once there is nothing to wait for."""

    @abstractmethod
    def raw_logs(self) -> list[RawLog]: ...

    @abstractmethod
    def observations(self, window: Window, where: Where | None = None) -> Iterator[Observation]:
        """All that is known of the window, roughly in order of time, each `Source` first.

        It may read files, so keep it off the screen's thread. There may be a few from outside the
        window. Raises `UnusableInput` if `where` needs raw lines that are gone.
        """

    @abstractmethod
    def run(self) -> None:
        """Collect until the input ends or `request_stop` is called, then close the sinks."""

    def start(self) -> None:
        """Run in a thread of its own, which a stalled terminal cannot hold up."""
        self.publish()
        self._thread = Thread(target=self._run_and_keep_failure, name="collector", daemon=True)
        self._thread.start()

    def request_stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True

    def stop(self) -> None:
        self.request_stop()
        if self._thread:
            # A replay can be stuck reading a pipe, and has nothing to save.
            self._thread.join(None if self.live else 1)

    def revisit(self, window: Window, where: Where | None = None) -> Snapshot:
        """The window in full detail, however old, and filtered if asked. As slow as a replay."""
        filtered = self.options.filtered or where is not None
        options = self.options._replace(window=window, filtered=filtered, expected_end=None)
        wide = window.widened(LEAD_IN_S, LEAD_OUT_S)
        unfiltered = self.observations(wide) if where and not self.options.filtered else None
        return examine(self.observations(wide, where), options, unfiltered=unfiltered)

    def _run_and_keep_failure(self) -> None:
        try:
            self.run()
        except Exception as error:  # noqa: BLE001 - raised again by whoever started the thread
            self.failure = error


def examine(
    observations: Iterable[Observation],
    options: RunOptions,
    sinks: Iterable[Sink] = (),
    unfiltered: Iterable[Observation] | None = None,
) -> Snapshot:
    """Charts, seconds and outliers of observations in any order, all held in memory."""
    options = options._replace(charts=True, outliers=True, reads_twice=unfiltered is not None)
    engine = Engine(options, sinks)
    engine.add_unfiltered(unfiltered or ())
    remaining = iter(observations)
    while batch := list(islice(remaining, 1000)):
        engine.add(batch)
    engine.finish()
    close_all(engine.sinks)
    return engine.snapshot()


def close_all(sinks: Sequence[Sink]) -> None:
    """Close every sink, even if one fails, so that the others still write their last data."""
    if sinks:
        try:
            sinks[0].close()
        finally:
            close_all(sinks[1:])


def filtered_window(
    kept: Iterable[Observation],
    kept_from: float,
    raw_logs: Sequence[RawLog],
    window: Window,
    where: Where | None,
) -> Iterator[Observation]:
    """The window's observations, filtered by `where`.

    Tallies and stops come from `kept` from `kept_from` on, and from the raw lines before that.
    """
    access_logs = [log for log in raw_logs if log.source.kind == "access"]
    needs_lines = where is not None and not where.only_kinds
    if needs_lines and not access_logs:
        raise UnusableInput(
            "the raw lines are not available, so only the kind of operation can be filtered: "
            "use op=..., or replay the log itself"
        )
    for observation in kept:
        if not isinstance(observation, Tally | Block) or where is None:
            yield observation
        elif not needs_lines:
            tallies = observation.tallies() if isinstance(observation, Block) else [observation]
            yield from filter(None, (only_kinds(each, where) for each in tallies))
    for log in raw_logs:
        until = min(window.end, inf if needs_lines and log in access_logs else kept_from)
        if until > window.start:
            yield from _read_again(log, Window(window.start, until), where)


def _read_again(log: RawLog, window: Window, where: Where | None) -> Iterator[Observation]:
    for observation in log.observations(window, where):
        match observation:
            case Tally(epoch=time) | Stop(end=time) if window.holds(time):
                yield observation
            case Block() if inside := observation.cut(*window):
                yield inside
            case Renaming():
                yield observation
