"""Runs a session behind the screen, and leaves the terminal as it was, however that ends."""

import asyncio
import locale
import os
import signal
import sys
import termios
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from threading import Timer

from lagscope.collector.session import Session
from lagscope.model.text import printable
from lagscope.tui.app import LagscopeApp
from lagscope.tui.options import ScreenOptions
from lagscope.tui.saving import DUMP_JOB
from lagscope.tui.state.screen_state import State
from lagscope.tui.textual_fixes import on_terminal

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
# How long a signal waits for a terminal that takes no output.
_GRACE_S = 10
# Their fonts lack the eighths that bars are drawn with.
_PLAIN_TERMINALS = ("linux", "vt100", "vt102", "vt220", "ansi")


def run_screen(session: Session, options: ScreenOptions) -> None:
    if needs_ascii(os.environ, locale.getencoding()):
        options = options._replace(ascii=True)
    state = State(session, options)
    app = LagscopeApp(state)
    try:
        with on_terminal() as keyboard:
            session.start()
            while options.demo and not session.finished:
                time.sleep(0.01)  # the first frame is chosen from its outliers
            asyncio.run(_run(app, session, keyboard))
    finally:
        if state.jobs.is_running(DUMP_JOB):
            _say("finishing the dump")
            state.jobs.wait(DUMP_JOB)
            if state.notice and state.notice.is_problem:
                _say(state.notice.text)
        session.stop()
        for path in state.dumps:
            _say(f"dumped to {path}")
    app.raise_crash()
    if session.failure:
        raise session.failure


def needs_ascii(environment: Mapping[str, str], encoding: str) -> bool:
    # Python turns the C locale into C.UTF-8 by setting LC_CTYPE, which hides what was asked for.
    coerced = environment.get("LC_CTYPE") == "C.UTF-8" and not environment.get("LC_ALL")
    return (
        encoding.upper().replace("-", "") != "UTF8"
        or (coerced and environment.get("LANG") in ("C", "POSIX"))
        or environment.get("TERM") in _PLAIN_TERMINALS
    )


async def _run(app: LagscopeApp, session: Session, keyboard: int) -> None:
    with _leaving_on_signals(app, session, keyboard):
        await app.run_async()


@contextmanager
def _leaving_on_signals(app: LagscopeApp, session: Session, keyboard: int) -> Iterator[None]:
    """Plain handlers rather than the loop's, which a stalled terminal keeps from running."""
    loop, modes = asyncio.get_running_loop(), termios.tcgetattr(keyboard)

    def give_up() -> None:
        session.stop()
        with suppress(termios.error):
            termios.tcsetattr(keyboard, termios.TCSANOW, modes)
        os._exit(1)

    last_resort = Timer(_GRACE_S, give_up)
    last_resort.daemon = True

    def leave(*_: object) -> None:
        session.request_stop()
        loop.call_soon_threadsafe(app.exit)
        with suppress(RuntimeError):  # started by an earlier signal
            last_resort.start()

    handlers = {number: signal.signal(number, leave) for number in _ENDING_SIGNALS}
    try:
        yield
    finally:
        last_resort.cancel()
        for number, handler in handlers.items():
            # A hang-up often comes twice, and the second must not cut a recording short.
            signal.signal(number, signal.SIG_IGN if number == signal.SIGHUP else handler)


def _say(text: str) -> None:
    with suppress(OSError):
        print(f"lagscope: {printable(text)}", file=sys.stderr, flush=True)
