"""A run of the collector, as the screen and the dump see it, live or replayed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from threading import Thread

from lagscope.collector.engine import Engine
from lagscope.collector.server import RunOptions
from lagscope.collector.sink import Sink
from lagscope.collector.view import View
from lagscope.model.inputs import Window
from lagscope.model.observations import Observation
from lagscope.model.where import Where
from lagscope.sources.protocol import RawLog

# What is read around a window, so that its baseline and its verdicts are those of a full read.
LEAD_IN_S = 330
LEAD_OUT_S = 60


class Session(ABC):
    live: bool

    def __init__(self, plan: RunOptions, sinks: Iterable[Sink]) -> None:
        self.monitor = Engine(plan, sinks)
        self.view = View(self.monitor)
        self.failure: Exception | None = None  # what ended a run in the background
        self.finished = False
        self._stopping = False
        self._thread: Thread | None = None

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
    def _collect(self) -> None: ...

    def run(self) -> None:
        """Collect until the input ends or `request_stop` is called, then close the sinks."""
        try:
            self._collect()
        finally:
            self.finished = True
            _close_all(self.monitor.sinks)

    def start(self) -> None:
        """Run in a thread of its own, which a stalled terminal cannot hold up."""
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

    def revisit(self, window: Window, where: Where | None = None) -> View:
        """The window in full detail, however old, and filtered if asked. As slow as a replay."""
        plan = self.monitor.plan
        plan = plan._replace(window=window, filtered=plan.filtered or where is not None)
        return examine(self.observations(window.widened(LEAD_IN_S, LEAD_OUT_S), where), plan)

    def _run_and_keep_failure(self) -> None:
        try:
            self.run()
        except Exception as error:  # noqa: BLE001 - raised again by whoever started the thread
            self.failure = error


def examine(
    observations: Iterable[Observation], plan: RunOptions, sinks: Iterable[Sink] = ()
) -> View:
    """Charts, seconds and outliers of observations in any order, all held in memory."""
    monitor = Engine(plan._replace(charts=True, outliers=True), sinks)
    remaining = iter(observations)
    while batch := list(islice(remaining, 1000)):
        monitor.add(batch)
    monitor.finish()
    _close_all(monitor.sinks)
    return View(monitor)


def _close_all(sinks: Sequence[Sink]) -> None:
    """One sink's failure must not cost another its last writes."""
    if sinks:
        try:
            sinks[0].close()
        finally:
            _close_all(sinks[1:])
