"""The session's view, with old detail restored and a filter applied where the user is looking."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import ceil, floor
from typing import NamedTuple

from lagscope.collector.session import Session
from lagscope.collector.snapshot import Snapshot
from lagscope.model.errors import LagscopeError
from lagscope.model.inputs import Window
from lagscope.model.observations import Operation
from lagscope.model.outliers import Outlier
from lagscope.model.where import Where
from lagscope.tui.state.jobs import Jobs
from lagscope.tui.state.viewport import Axis, Viewport

# How much is read again at once. The rest follows when the cursor gets there.
_MOST_SECONDS = 6 * 3600
_MOST_OPERATIONS = 3_000_000
_LEAST_SECONDS = 120
# Single operations are fetched only for a close look.
_CLOSE_STEP_S = 5
# A filter that follows a log rests this many times as long as its last pass took.
_REST_FACTOR = 20
_LEAST_REST_S = 2
_COUNTS = ("ops", "ops_min", "errors", "server_errors")


class Filter(Where):
    """Once cancelled, it ends the scans that apply it, even those in which nothing matches."""

    cancelled = False

    def matches(self, operation: Operation) -> bool:
        if self.cancelled:
            raise LagscopeError("The filter was cleared.")
        return super().matches(operation)


class _Pass(NamedTuple):
    window: Window
    view: Snapshot | None  # None: it failed


class DetailLoader:
    def __init__(
        self,
        session: Session,
        jobs: Jobs,
        clock: Callable[[], float],
        complain: Callable[[str], None],
    ) -> None:
        self.where: Filter | None = None
        self.cut_short = False  # the visible window is too much to read at once
        self._session = session
        self.view = session.snapshot
        self._jobs = jobs
        self._clock = clock
        self._complain = complain
        self._last: _Pass | None = None
        self._rest_until = 0.0
        # Moving the cursor over a week must not add the week up again for each key.
        self._cells = lru_cache(maxsize=256)(lambda _revision, *place: self.view.cells(*place))

    @property
    def condition(self) -> str:
        return self.where.text if self.where else ""

    @property
    def busy(self) -> bool:
        return self._jobs.is_running(self._job_name)

    @property
    def window(self) -> Window | None:
        """What has been read again."""
        return self._last.window if self._last else None

    @property
    def awaits_filter(self) -> bool:
        """Nothing of the filter's result can be shown yet."""
        return self.where is not None and self.busy and self._last is None

    def filter(self, where: Filter | None) -> None:
        if self.where:
            self.where.cancelled = True
        self.where, self._last, self._rest_until = where, None, 0

    def focus(self, server: str, viewport: Viewport) -> None:
        """Start reading whatever the visible window needs."""
        written = self._written(server, viewport.span)
        visible = viewport.visible.within(written)
        if self.busy or visible.start == visible.end:
            return
        if not self.where and not self._lacks_detail(server, visible.start, viewport.axis.step):
            return
        limit_s = self._affordable_s(server, viewport.axis)
        moment = floor(max(visible.start, min(viewport.moment, visible.end - 1)))
        under_cursor = Window(moment, moment + 1)
        fits = visible.end - visible.start <= limit_s
        self.cut_short = not fits
        if self._holds(visible if fits else under_cursor):
            return
        growing = viewport.following or (visible.end == written.end and self._holds(under_cursor))
        if growing and not self._session.finished and self._clock() < self._rest_until:
            return
        # A margin makes scrolling free for a while, but is not worth reading again and again.
        margin = 0 if viewport.following else max(visible.end - visible.start, 600)
        wanted = visible.widened(margin, margin).within(written)
        if wanted.end - wanted.start > limit_s:
            start = max(visible.start, min(moment - limit_s // 2, visible.end - limit_s))
            wanted = visible if fits else Window(start, start + limit_s)
        self._read(wanted)

    def cells(self, server: str, series: str, axis: Axis, filtered: bool) -> list[float | None]:
        """`filtered` says whether this series depends on which operations are counted."""
        place = (server, series, axis.start, axis.step, axis.cells)
        usual: list[float | None] = self._cells(self.view.revision, *place)
        again = self._again(server)
        if self.where and filtered:
            if not again:
                return [None] * axis.cells
            found = again.cells(*place)
            return self._with_zeros(found, usual, axis) if series in _COUNTS else found
        if again and self.view.finest_step(server, axis.start) > axis.step:
            pairs = zip(again.cells(*place), usual, strict=True)
            return [coarse if fine is None else fine for fine, coarse in pairs]
        return usual

    def detail(self, server: str, window: Window) -> Snapshot | None:
        """A view that has the window's tallies and stops, if there is one."""
        if not self.where and window.start >= self.view.detail_from(server):
            return self.view
        return self._again(server) if self.window and self.window.touches(*window) else None

    def outliers(self) -> Sequence[Outlier]:
        if not self.where:
            return self.view.outliers()
        return self._last.view.outliers() if self._last and self._last.view else ()

    @property
    def _job_name(self) -> str:
        return f"revisit {self.condition}"

    def _again(self, server: str) -> Snapshot | None:
        view = self._last.view if self._last else None
        return view if view and server in view.servers() else None

    def _written(self, server: str, span: Window) -> Window:
        """Lines that a server still holds back would be missed for good."""
        logs = (each for each in self.view.sources(server) if each.source.kind == "access")
        ends = [floor(each.covered.end) for each in logs if each.covered and self._session.live]
        return Window(span.start, max(ends, default=span.end)).within(span)

    def _holds(self, window: Window) -> bool:
        return self._last is not None and window.within(self._last.window) == window

    def _lacks_detail(self, server: str, time: float, step: int) -> bool:
        if step <= _CLOSE_STEP_S and time < self.view.detail_from(server):
            return True
        return self.view.finest_step(server, time) > step

    def _affordable_s(self, server: str, axis: Axis) -> int:
        rates = self.view.cells(server, "ops", axis.start, axis.step, axis.cells)
        known = [rate for rate in rates if rate] or [1]
        seconds = ceil(_MOST_OPERATIONS * len(known) / sum(known))
        return max(_LEAST_SECONDS, min(seconds, _MOST_SECONDS))

    def _with_zeros(
        self, found: list[float | None], usual: list[float | None], axis: Axis
    ) -> list[float | None]:
        """Where the log was read and nothing matched, the count is zero."""
        if self._last:
            first, last = map(axis.index_of, self._last.window.widened(0, -1))
            for index in range(max(first, 0), min(last + 1, axis.cells)):
                if found[index] is None and usual[index] is not None:
                    found[index] = 0
        return found

    def _read(self, window: Window) -> None:
        where, began = self.where, self._clock()

        def done(view: Snapshot | None) -> None:
            if where is self.where:
                self._last = _Pass(window, view)
                now = self._clock()
                self._rest_until = now + max(_LEAST_REST_S, _REST_FACTOR * (now - began))

        def failed(reason: str) -> None:
            if where is None:
                done(None)
                self._complain(f"Cannot restore the detail: {reason}")
            elif where is self.where:
                self.filter(None)
                self._complain(f"Cannot filter: {reason}")

        self._jobs.start(self._job_name, lambda: self._session.revisit(window, where), done, failed)
