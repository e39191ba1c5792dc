"""All that one screen remembers."""

import time
from collections.abc import Callable, Sequence
from math import floor, inf
from pathlib import Path
from typing import NamedTuple

from lagscope.collector.session import Session
from lagscope.collector.snapshot import SourceStatus
from lagscope.model.inputs import ALL_TIME, Window
from lagscope.model.observations import Note, Source, SourceKind
from lagscope.model.outliers import Outlier
from lagscope.outputs.terms import terms_for
from lagscope.tui.options import ScreenOptions
from lagscope.tui.state.detail_loader import DetailLoader
from lagscope.tui.state.forms import Form
from lagscope.tui.state.jobs import Jobs
from lagscope.tui.state.outlier_list import OutlierList
from lagscope.tui.state.pane_choice import PaneChoice
from lagscope.tui.state.playback import Playback
from lagscope.tui.state.top_list import TopList
from lagscope.tui.state.viewport import Viewport

_ACROSS_SERVERS = ("servers", "outliers")
_LOOK_UPS = ("details", "help", "sources")  # opened over another page, to which Esc returns
_DEMO_PAST_SPIKE_S = 5
_SHOWN_S = 12


class Notice(NamedTuple):
    """Stays at the foot of the screen until the next key."""

    text: str
    is_problem: bool = False
    until: float = inf  # one that nobody asked for also goes by itself


class State:
    def __init__(
        self, session: Session, options: ScreenOptions, clock: Callable[[], float] = time.time
    ) -> None:
        self.session = session
        self.view = session.snapshot
        self.options = options
        self.zone = options.zone
        self.clock = clock
        self.jobs = Jobs()
        self.loader = DetailLoader(session, self.jobs, clock, self.complain)
        self.top = TopList(session, self.jobs)
        self.viewport = Viewport()
        self.playback = Playback(options.speed)
        self.table = OutlierList()
        self.panes = PaneChoice()
        self.servers: list[str] = []
        self.server = ""
        self.page = "main"
        self.page_before = "main"
        self.form: Form | None = None
        self.notice: Notice | None = None
        self.clipboard: str | None = None  # for the terminal to take
        self.dumps: list[Path] = []
        self.quitting = False
        self.untouched = True  # the opening view keeps up with the load until the first key
        self._ticked_at = clock()
        self._last_warning: Note | None = None

    @property
    def ready(self) -> bool:
        return bool(self.servers)

    @property
    def loading(self) -> bool:
        return self.session.progress is not None

    @property
    def notice_expired(self) -> bool:
        return self.notice is not None and self.clock() > self.notice.until

    @property
    def is_looking_up(self) -> bool:
        return self.page in _LOOK_UPS

    @property
    def table_server(self) -> str | None:
        """Whose outliers the table lists. None: those of all servers."""
        return None if self.view_name in _ACROSS_SERVERS else self.server

    @property
    def view_name(self) -> str:
        """What the main screen shows, even while a page of text covers it."""
        return self.page_before if self.is_looking_up else self.page

    @property
    def has_table(self) -> bool:
        """Outliers need an access log, or a file that may yet turn out to be one."""
        possible = self.table.rows or self.sources("access") or self.sources("unknown")
        return self.view_name in _ACROSS_SERVERS or (self.view_name == "main" and bool(possible))

    @property
    def condition(self) -> str:
        return f"{self.options.where_text} {self.loader.condition}".strip()

    @property
    def now(self) -> float | None:
        """Where time has got to, while it runs on by itself."""
        return self.viewport.span.end if self.session.live or self.playback.now else None

    @property
    def shown_outlier(self) -> Outlier | None:
        """The selected one; or, while time runs on by itself, the latest."""
        if self.table.selected or not self.viewport.following:
            return self.table.selected
        return latest_of(self.table.found) if self.table.found else None

    def sources(self, kind: SourceKind) -> list[Source]:
        """Those of the server on screen."""
        return [each.source for each in self.view.sources(self.server) if each.source.kind == kind]

    @property
    def has_etimes(self) -> bool:
        return any(each.etime_step_ms is not None for each in self.sources("access"))

    def lag_s(self, status: SourceStatus) -> float | None:
        if not self.session.live or not status.covered:
            return None
        return max(0, self.clock() - status.covered.end)

    def in_users_words(self, text: str) -> str:
        """Only directory servers say etime and operation."""
        protocol = next((each.protocol for each in self.sources("access")), "") or "ldap"
        text = text.replace("operation", terms_for(protocol).request)
        plain = text.replace("peak etime", "slowest").replace("etime", "time")
        return text if protocol == "ldap" else plain

    def touch(self) -> None:
        """The user pressed a key or clicked."""
        self.notice, self.untouched = None, False

    def tell(self, text: str) -> None:
        self.notice = Notice(text)

    def complain(self, text: str) -> None:
        self.notice = Notice(text, is_problem=True)

    def catch_up(self, columns: int) -> None:
        """Take in what the collector, the clock and the jobs have done since the last frame."""
        self.view = self.loader.view = self.session.snapshot  # one frame shows one moment
        self.jobs.deliver()
        self._pass_on_warning()
        now = self.clock()
        elapsed, self._ticked_at = max(0, now - self._ticked_at), now
        loaded, servers = self.view.span, self.view.servers()
        if loaded is None or not servers:
            return
        first_frame = not self.ready
        self.servers = [each for each in servers if each or self.view.sources(each)] or servers
        if self.server not in self.servers:
            self.server = self.servers[0]
        self.playback.advance(elapsed, loaded, self.session.finished)
        self.viewport.span, self.viewport.columns = self.playback.shown(loaded), columns
        if first_frame:
            self._open()
            self.viewport.span = self.playback.shown(loaded)
        self.loader.focus(self.server, self.viewport)
        self.list_outliers()
        if self.untouched and not self.session.live and not self._opens_playing:
            self.viewport.show_all(self._logged())
            self.select(0)
            self.table.held = False
        elif self.viewport.whole != ALL_TIME:
            self.viewport.whole = self._logged()

    def list_outliers(self) -> None:
        until = inf if self.playback.now is None else self.viewport.span.end
        self.table.update(self.loader.outliers(), self.table_server, until, self.now or inf)

    def select(self, place: int) -> None:
        self.table.select(place)
        if outlier := self.table.selected:
            self.server = outlier.server
            self.viewport.point_at(moment_of(outlier))

    def show_page(self, name: str) -> None:
        if name != self.page:
            if not self.is_looking_up:
                self.page_before = self.page
            self.page = name
            self.panes.let_go()
            self.top.forget()

    @property
    def _opens_playing(self) -> bool:
        return self.options.demo or self.options.speed is not None

    def _pass_on_warning(self) -> None:
        """A recording that fails must not wait for someone to open the list of warnings."""
        if self.notice_expired:
            self.notice = None
        warnings = self.view.warnings()
        if warnings and warnings[-1] is not self._last_warning and not self.notice:
            self._last_warning = warnings[-1]
            self.notice = Notice(warnings[-1].text, until=self.clock() + _SHOWN_S)

    def _logged(self) -> Window:
        """What the access logs cover. A GC log often begins weeks earlier."""
        statuses = (each for server in self.servers for each in self.view.sources(server))
        spans = [each.covered for each in statuses if each.covered and each.source.kind == "access"]
        if not spans:
            return ALL_TIME
        return Window(floor(min(each.start for each in spans)), max(each.end for each in spans))

    def _open(self) -> None:
        if self.options.remarks and not self.notice:
            self.notice = Notice("; ".join(self.options.remarks), until=self.clock() + _SHOWN_S)
        if len(self.servers) > 1:
            self.page = self.page_before = "servers"
        if self.session.live or not self._opens_playing:
            return
        span = self._logged().within(self.viewport.span)
        if self.options.demo and (found := self.view.outliers()):
            # A screen that is already filled, with the first of the large spikes on it.
            half = (span.end - span.start) / 2
            self.viewport.show_seconds(round(self.viewport.columns / max(half, 1)))
            cells = self.viewport.axis.cells
            spike = min(each.end for each in found[:5]) + _DEMO_PAST_SPIKE_S
            filled = span.start + min(cells, half)
            self.playback.play_from(min(max(spike, filled), spike + cells / 2))
        else:
            self.playback.play_from(span.start + 1)


def latest_of(outliers: Sequence[Outlier]) -> Outlier:
    """What is going on comes before what is over, and a lasting slowdown after any other.

    Of the tiers that it hit, the front one knows the whole path.
    """
    going_on = [each for each in outliers if each.ongoing]
    acute = [each for each in going_on if each.sign != "shift"]
    last = max(acute or going_on or outliers, key=lambda each: each.start)
    tiers = (each for each in outliers if last.server in each.verdict.path)
    fronts = [last, *(each for each in tiers if each.start <= last.end and last.start <= each.end)]
    return max(fronts, key=lambda each: len(each.verdict.path))


def moment_of(outlier: Outlier) -> float:
    """Where its etime peak is drawn: an operation counts in the second in which it ended."""
    if outlier.sign == "shift":
        return outlier.start
    if outlier.operations and (outlier.peak_ms or 0) >= outlier.size_ms / 2:
        return outlier.operations[0].end
    return (outlier.start + outlier.end) / 2
