"""The main screen: one set of widgets, of which each view shows some."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Footer, Tab, Tabs

from lagscope.tui import actions
from lagscope.tui.charts.bars import meter
from lagscope.tui.keys import VIEWS, bindings
from lagscope.tui.palette import GOOD
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import safe
from lagscope.tui.widgets.charts import Charts, StateChanged
from lagscope.tui.widgets.lines import Lines, NoticeLines
from lagscope.tui.widgets.now import now_line
from lagscope.tui.widgets.outlier_table import OutlierTable
from lagscope.tui.widgets.status import heading, source_line
from lagscope.tui.widgets.top_table import TopTable
from lagscope.tui.widgets.verdict import VerdictPanel

MARGINS = 2  # as in the stylesheet
_LEAST_WIDTH, _LEAST_HEIGHT = 40, 12
_AROUND_VIEW = 4  # the heading and what is happening now; the sources and the keys
_ALL_TABS_FROM = 130
_USUAL_TABS = ("main", "outliers", "top", "latency", "servers")
_ABOVE_ROWS = 2  # a table's title and headings
_TALLEST_VERDICT = 12
_FOOTER = {
    "enter": "open",
    "t,4": "top",
    "slash": "filter",
    "d": "dump",
    "c": "copy",
    "question_mark,h,f1": "help",
    "q": "quit",
}


class ViewTabs(Tabs, can_focus=False):
    class Chosen(Message):
        def __init__(self, view: str) -> None:
            super().__init__()
            self.view = view

    def on_tab_clicked(self, event: Tab.Clicked) -> None:
        self.post_message(self.Chosen(event.tab.id or ""))


class MainScreen(Screen[None], inherit_bindings=False):
    BINDINGS = list(bindings(_FOOTER))
    ALLOW_SELECT = False

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._heading, self._now = Lines(id="heading"), Lines(id="now")
        self._tabs = {name: Tab(f"{keys[-1]} {name}", id=name) for keys, name, _ in VIEWS}
        self._message, self._sources = Lines(id="message"), Lines(id="sources")
        self._charts, self._verdict, self._notice = Charts(state), VerdictPanel(), NoticeLines()
        self._outliers, self._top = OutlierTable(state), TopTable(state)

    def compose(self) -> ComposeResult:
        yield Horizontal(self._heading, ViewTabs(*self._tabs.values()), id="top-line")
        yield from (self._now, self._message, self._charts, self._outliers, self._top)
        yield from (self._verdict, self._sources, self._notice, Footer(compact=True))

    def show(self) -> None:
        state = self._state
        width, height = self.app.size.width - MARGINS, self.app.size.height - _AROUND_VIEW
        message = self._instead_of_a_view()
        self._heading.show(heading(state))
        self._show_tabs()
        self._now.show(now_line(state))
        self._sources.show(source_line(state, width))
        self._notice.show_notice(state.notice)
        self._message.show(*message)
        self._message.display, self._charts.display = bool(message), not message
        if not message:
            height -= self._charts.show(width, height)
        self._outliers.display = not message and state.has_table and height >= 3
        self._verdict.display = self._outliers.display and height > 6
        self._top.display = not message and state.view_name == "top"
        if self._outliers.display:
            self._outliers.show(width)
        if self._verdict.display:
            share = 0.3 if state.view_name == "outliers" else 0.5
            spare = height - _ABOVE_ROWS - len(state.table.rows)
            rows = min(max(round(height * share), spare), _TALLEST_VERDICT)
            self._verdict.styles.height = rows
            self._verdict.show_state(state, width, rows)
        if self._top.display:
            self._top.show(width)

    def _instead_of_a_view(self) -> list[Text]:
        state, (width, height) = self._state, self.app.size
        if width < _LEAST_WIDTH or height < _LEAST_HEIGHT:
            return [Text(f"lagscope needs {_LEAST_WIDTH} columns and {_LEAST_HEIGHT} rows.")]
        if state.ready:
            return []
        if not state.session.finished:
            return [Text("Reading… ") + meter(state.session.progress or 0, width // 2, GOOD)]
        warnings = (safe(note.text) for note in state.view.warnings())
        return [Text("There is nothing to show in this window of time."), *warnings]

    def _show_tabs(self) -> None:
        state, width = self._state, self.app.size.width
        for name, tab in self._tabs.items():
            fits = width >= _ALL_TABS_FROM or (width >= 80 and name in _USUAL_TABS)
            applies = name != "servers" or len(state.servers) > 1
            tab.display = name == state.view_name or (fits and applies)
        tabs = self.query_one(ViewTabs)
        tabs.styles.width = sum(
            len(tab.label_text) + 2 for tab in self._tabs.values() if tab.display
        )
        with tabs.prevent(Tabs.TabActivated):
            tabs.active = state.view_name

    def on_view_tabs_chosen(self, event: ViewTabs.Chosen) -> None:
        self._state.touch()
        actions.show_page(self._state, event.view)
        self.post_message(StateChanged())
