"""Runs a session behind the screen, and leaves the terminal as it was, however that ends."""

import asyncio
import locale
import os
import sys
import termios
import time
from collections.abc import Mapping
from contextlib import suppress

from lagscope.collector.session import Session
from lagscope.collector.signals import signals
from lagscope.model.text import printable
from lagscope.tui.app import LagscopeApp
from lagscope.tui.options import ScreenOptions
from lagscope.tui.saving import DUMP_JOB
from lagscope.tui.state.screen_state import State
from lagscope.tui.textual_fixes import on_terminal

# Their fonts lack the eighths that bars are drawn with.
_PLAIN_TERMINALS = ("linux", "vt100", "vt102", "vt220", "ansi")


def run_screen(session: Session, options: ScreenOptions) -> None:
    if needs_ascii(os.environ, locale.getencoding()):
        options = options._replace(ascii=True)
    state = State(session, options)
    app = LagscopeApp(state)
    keyboard_modes = None

    def leave() -> None:
        session.request_stop()
        state.quitting = True  # the app sees it at its next tick

    def give_up() -> None:
        with suppress(termios.error):
            if keyboard_modes:
                termios.tcsetattr(keyboard, termios.TCSANOW, keyboard_modes)
        os._exit(1)

    with signals.calling(leave, before_giving_up=give_up):
        try:
            with on_terminal() as keyboard:
                keyboard_modes = termios.tcgetattr(keyboard)
                session.start()
                while options.demo and not session.finished:
                    time.sleep(0.01)  # the first frame is chosen from its outliers
                asyncio.run(app.run_async())
        finally:
            _finish(session, state)
    app.raise_crash()
    if session.failure:
        raise session.failure


def _finish(session: Session, state: State) -> None:
    session.request_stop()
    if state.jobs.is_running(DUMP_JOB):
        _say("finishing the dump")
        state.jobs.wait(DUMP_JOB)
        if state.notice and state.notice.is_problem:
            _say(state.notice.text)
    session.stop()
    for path in state.dumps:
        _say(f"dumped to {path}")


def needs_ascii(environment: Mapping[str, str], encoding: str) -> bool:
    # Python turns the C locale into C.UTF-8 by setting LC_CTYPE, which hides what was asked for.
    coerced = environment.get("LC_CTYPE") == "C.UTF-8" and not environment.get("LC_ALL")
    return (
        encoding.upper().replace("-", "") != "UTF8"
        or (coerced and environment.get("LANG") in ("C", "POSIX"))
        or environment.get("TERM") in _PLAIN_TERMINALS
    )


def _say(text: str) -> None:
    with suppress(OSError):
        print(f"lagscope: {printable(text)}", file=sys.stderr, flush=True)
