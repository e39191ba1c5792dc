"""A page of text that scrolls: one outlier in full, the sources, or the help."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Footer, Static

from lagscope.tui.keys import bindings
from lagscope.tui.screens.main import MARGINS
from lagscope.tui.screens.texts import DOCUMENTS
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import rule, safe
from lagscope.tui.widgets.lines import Lines, NoticeLines
from lagscope.tui.widgets.now import now_line
from lagscope.tui.widgets.status import heading

_FOOTER = {"escape": "back", "n": "next", "t,4": "top", "d": "dump", "c": "copy", "q": "quit"}
_OWN_KEYS = {
    "up,k": "scroll('up')",
    "down,j": "scroll('down')",
    "pageup": "scroll('page_up')",
    "pagedown,space": "scroll('page_down')",
    "home": "scroll('home')",
    "end": "scroll('end')",
    "enter": "app.press('escape')",
    "left": "app.press('p,N')",
    "right": "app.press('n')",
}


class DocumentScreen(Screen[None], inherit_bindings=False):
    BINDINGS = [
        *(Binding(keys, action, show=False, priority=True) for keys, action in _OWN_KEYS.items()),
        *bindings(_FOOTER),
    ]

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._head, self._body, self._notice = Lines(), Static(), NoticeLines()
        self._scroll = VerticalScroll(self._body)
        self._subject: object = None
        self._title = ""

    def compose(self) -> ComposeResult:
        yield from (self._head, self._scroll, self._notice, Footer(compact=True))

    def show(self) -> None:
        state = self._state
        title, body = DOCUMENTS[state.page](state)
        width = self.app.size.width - MARGINS
        self._head.show(heading(state), now_line(state), rule(title, safe(""), width))
        self._notice.show_notice(state.notice)
        selected = state.table.selected
        # The sources' page changes by the second. The others are sent to the terminal once.
        subject = state.page, selected, state.page == "sources" and state.view.revision
        if subject != self._subject:
            self._body.update(body)
        if title.plain != self._title:
            self._scroll.scroll_home(animate=False)
        self._subject, self._title = subject, title.plain

    def action_scroll(self, where: str) -> None:
        getattr(self._scroll, f"scroll_{where}")(animate=False)
