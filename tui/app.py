"""The Textual app: keys, the mouse and time go in, and frames come out."""

from math import floor

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.message import Message
from textual.screen import Screen

from lagscope.tui import controls
from lagscope.tui.canvas import Canvas
from lagscope.tui.frame import draw_frame, plot_place
from lagscope.tui.state.screen_state import State
from lagscope.tui.textual_fixes import DiscreetApp

_TICK_S = 0.25


class JobEnded(Message):
    """Posted from a job's thread."""


class BareScreen(Screen[None], inherit_bindings=False):
    """Leaves Tab and Ctrl+C to the app."""


class LagscopeApp(DiscreetApp, inherit_bindings=False):
    TITLE = "lagscope"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c,ctrl+q", "quit", priority=True)]

    def __init__(self, state: State) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.state = state
        self.canvas = Canvas(ascii_only=state.options.ascii, colours=not self.no_color)
        self._drawn: object = None

    def get_default_screen(self) -> Screen[None]:
        return BareScreen()

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self.state.jobs.wake = lambda: self.post_message(JobEnded())
        self.set_interval(_TICK_S, self.tick)
        self.redraw()

    def tick(self) -> None:
        session = self.state.session
        if self.state.quitting or session.failure or (session.live and session.finished):
            self.exit()
        elif self._news() != self._drawn:
            self.redraw()

    def redraw(self) -> None:
        self._drawn = self._news()
        self.canvas.show(draw_frame(self.state, *self.size))
        if self.state.clipboard:
            self.copy_to_clipboard(self.state.clipboard)
            self.state.clipboard = None

    def _news(self) -> object:
        """Changes when a frame is due: once a second while following, and never while at rest."""
        state = self.state
        playback = state.playback
        if not state.ready or state.loading or (playback.playing and playback.speed > 1):
            return state.clock()
        if state.session.live or playback.playing:
            # A little past the second, when the collector has closed it and read its last lines.
            return floor(state.clock() - _TICK_S)
        return state.session.snapshot.revision, state.session.finished, state.notice_expired

    def on_job_ended(self) -> None:
        self.redraw()

    def on_resize(self, event: events.Resize) -> None:
        self.canvas.show(draw_frame(self.state, *event.size))

    def on_key(self, event: events.Key) -> None:
        state = self.state
        controls.press(state, event.key, event.character)
        if state.quitting:
            self.exit()
        else:
            self.redraw()

    def on_paste(self, event: events.Paste) -> None:
        controls.paste(self.state, event.text)
        self.redraw()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._click(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        target = self.canvas.target_at(event.screen_x, event.screen_y)
        if event.button and target and target.kind == "time":
            self._click(event)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._turn_wheel(event, down=False)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._turn_wheel(event, down=True)

    def _click(self, event: events.MouseEvent) -> None:
        target = self.canvas.target_at(event.screen_x, event.screen_y)
        if target and not self.state.form:
            controls.click(self.state, target, event.screen_x - plot_place(self.size.width)[0])
            self.redraw()

    def _turn_wheel(self, event: events.MouseEvent, down: bool) -> None:
        if not self.state.form:
            target = self.canvas.target_at(event.screen_x, event.screen_y)
            controls.turn_wheel(self.state, target, down)
            self.redraw()
