"""Drives the real app through Textual's pilot, from tests that are plain functions."""

import asyncio
from contextlib import AsyncExitStack

from textual import events

from lagscope.tui.app import LagscopeApp
from screenshots.frames import frame_of
from tests.tui.made_up import END, MadeUp, state_of

USERS = []  # those whose app is still running


class User:
    """Presses keys, clicks and reads the screen, without a terminal."""

    def __init__(self, session=None, size=(120, 40), **options):
        while USERS:  # Textual has one active app at a time
            USERS.pop().leave()
        self.now = END + 0.5
        self.session = session or MadeUp()
        self.state = state_of(self.session, lambda: self.now, **options)
        self._runner, self._running = asyncio.Runner(), AsyncExitStack()
        self.app = LagscopeApp(self.state)
        self.pilot = self.do(self._running.enter_async_context(self.app.run_test(size=size)))
        USERS.append(self)
        self.look()

    def do(self, awaitable):
        return self._runner.run(awaitable)

    def leave(self):
        with self._runner:
            self.do(self._running.aclose())

    def look(self, patiently=True):
        """The screen, once all the work that it asked for is done."""

        async def settle():
            await self.app.redraw()
            while patiently and not self.state.jobs.idle:
                self.state.jobs.wait()
                await self.app.redraw()
            for _ in range(2):  # a table measures itself when idle, and is laid out after that
                await self.pilot.pause(0)
            return frame_of(self.app)

        self.frame = self.do(settle())
        return "\n".join("".join(each.text for each in row) for row in self.frame)

    def press(self, *keys):
        for key in keys:
            self.do(self.pilot.press(key))
            screen = self.look()
        return screen

    def type(self, text):
        self.app.post_message(events.Paste(text))
        return self.look()

    def answer(self, key, text):
        self.press(key, "ctrl+u")
        self.type(text)
        return self.press("enter")

    def place_of(self, text):
        rows = enumerate(self.look().splitlines())
        return next((row.index(text), number) for number, row in rows if text in row)

    def click(self, place):
        self.do(self.pilot.click(offset=self.place_of(place) if isinstance(place, str) else place))
        return self.look()

    def drag(self, start, end):
        self.do(self.pilot.mouse_down(offset=start))
        self.do(self.pilot._post_mouse_events([events.MouseMove], offset=end, button=1))
        self.do(self.pilot.mouse_up(offset=end))
        return self.look()

    def resize(self, *size):
        self.do(self.pilot.resize_terminal(*size))
        return self.look()

    def row(self, text, below=0):
        """Beneath the heading and the line that says what is happening now."""
        rows = [row.rstrip() for row in self.look().splitlines()[2:]]
        return rows[next(number for number, row in enumerate(rows) if text in row) + below]

    def value(self, pane):
        rows = self.look().splitlines()
        return next(row for row in rows if row.startswith(f" {pane} ")).rstrip().rsplit("   ", 1)[1]
