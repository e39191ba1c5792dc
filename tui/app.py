"""The Textual app. It keeps the screens in step with the state, and the state with the clock."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from math import floor

from textual.app import SystemCommand
from textual.binding import Binding
from textual.filter import LineFilter
from textual.screen import Screen

from lagscope.model.errors import UsageError
from lagscope.tui.charts.stack import Gutters
from lagscope.tui.keys import KEYS
from lagscope.tui.screens.document import DocumentScreen
from lagscope.tui.screens.main import MARGINS, MainScreen
from lagscope.tui.screens.prompt import Prompt
from lagscope.tui.state.screen_state import State
from lagscope.tui.textual_fixes import DiscreetApp, TerminalFilter
from lagscope.tui.widgets.charts import StateChanged

_TICK_S = 0.25


class LagscopeApp(DiscreetApp, inherit_bindings=False):
    TITLE = "lagscope"
    CSS_PATH = "app.tcss"
    BINDINGS = [
        Binding("ctrl+c,ctrl+q", "quit", show=False, priority=True),
        Binding("ctrl+p", "command_palette", "commands", show=False, priority=True),
    ]

    def __init__(self, state: State) -> None:
        # Otherwise Textual paints greys in place of colours.
        super().__init__(ansi_color="NO_COLOR" in os.environ or None)
        theme = state.options.theme or "ansi-dark"
        if theme not in self.available_themes:
            names = ", ".join(sorted(self.available_themes))
            raise UsageError(f"there is no theme {theme!r}: use one of {names}")
        self.theme, self.animation_level = theme, "none"
        self.state = state
        self._main = MainScreen(state)
        self._document: DocumentScreen | None = None
        self._filter = TerminalFilter(state.options.ascii)
        self._answers: dict[str, list[str]] = defaultdict(list)  # by the form's title
        self._drawn: object = None

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._filter]

    def get_key_display(self, binding: Binding) -> str:
        names = {"enter": "Enter", "escape": "Esc"}
        return names.get(binding.key) or super().get_key_display(binding)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        """Keys that only move are left out."""
        for keys, key in KEYS.items():
            if len(key.arguments) == 1:
                title = key.meaning[0].upper() + key.meaning[1:]
                yield SystemCommand(title, f"key: {key.label}", partial(self.action_press, keys))
        yield SystemCommand("Theme", "choose other colours", self.action_change_theme)
        yield SystemCommand("Quit", "key: q", self.action_quit)

    async def on_mount(self) -> None:
        await self.push_screen(self._main)
        self.state.jobs.wake = self.redraw_soon
        self.set_interval(_TICK_S, self.tick)
        await self.redraw()

    async def on_state_changed(self) -> None:
        await self.redraw()

    def on_resize(self) -> None:
        self.redraw_soon()

    def redraw_soon(self) -> None:
        """From any thread."""
        self.post_message(StateChanged())

    async def action_press(self, keys: str) -> None:
        if self.state.ready:
            self.state.touch()
            KEYS[keys].run(self.state, keys)
            await self.redraw()

    def tick(self) -> None:
        session = self.state.session
        if self.state.quitting or session.failure or (session.live and session.finished):
            self.exit()
        elif self._news() != self._drawn:
            self.redraw_soon()

    async def redraw(self) -> None:
        state = self.state
        self._drawn = self._news()
        state.catch_up(Gutters.of(self.size.width - MARGINS).plot)
        if state.is_looking_up and self.screen is self._main:
            self._document = DocumentScreen(state)
            await self.push_screen(self._document)
        elif not state.is_looking_up and self.screen is self._document:
            self._document = None
            await self.pop_screen()
        (self._document if self._document and state.is_looking_up else self._main).show()
        if form := state.form:
            state.form = None
            prompt = Prompt(form, self._answers[form.title])
            await self.push_screen(prompt, lambda _: self.redraw_soon())
        if state.clipboard:
            self.copy_to_clipboard(state.clipboard)
            state.clipboard = None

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
