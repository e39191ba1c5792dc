"""Everything that works around Textual, or reaches into it."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter

from lagscope.model.errors import UsageError
from lagscope.tui.palette import in_ascii


class TerminalFilter(LineFilter):
    """The last step before the terminal, for every widget.

    Textual names the default colours for each run of text, which costs a third more bandwidth.
    """

    def __init__(self, ascii_only: bool) -> None:
        super().__init__()
        self._ascii_only = ascii_only

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        plain = (
            Segment(in_ascii(text) if self._ascii_only else text, _lean(style, text.isspace()))
            for text, style, _ in segments
        )
        return list(Segment.simplify(plain))


@lru_cache(maxsize=1024)
def _lean(style: Style | None, is_blank: bool) -> Style:
    if style is None:
        return Style.null()
    colour, background = (
        None if each and each.is_default else each for each in (style.color, style.bgcolor)
    )
    if is_blank and not (style.reverse or background or style.underline):
        return Style(meta=style.meta)
    return style.without_color + Style(color=colour, bgcolor=background, meta=style.meta)


class DiscreetApp(App[None]):
    """Keeps a crash for its caller. Textual would print local variables, which hold log text."""

    def _fatal_error(self) -> None:
        self._close_messages_no_wait()

    def raise_crash(self) -> None:
        if self._exception:
            raise self._exception


class _Output(io.FileIO):
    """Textual's writer dies on a terminal that has hung up, and then the app waits for it."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data) or 0
        except OSError:
            return len(data)


@contextmanager
def on_terminal() -> Iterator[int]:
    """Point Textual at the terminal, and give the descriptor that keys come from.

    It reads `sys.__stdin__`, draws on `sys.__stderr__` and measures `sys.__stdout__`, whatever
    they are. The descriptors stay as they were, so a log on standard input keeps flowing.
    """
    with ExitStack() as stack:
        keys = stack.enter_context(io.FileIO(_terminal(0)))
        raw = io.BufferedWriter(_Output(_terminal(1, 2), "w"))
        screen = stack.enter_context(io.TextIOWrapper(raw, "utf-8", "replace"))
        stack.enter_context(_replaced(sys, "__stdin__", keys))
        stack.enter_context(_replaced(sys, "__stdout__", screen))
        stack.enter_context(_replaced(sys, "__stderr__", screen))
        from textual.drivers import linux_driver

        # A key from a terminal that is not UTF-8 would end the app.
        decoder = partial(codecs.getincrementaldecoder("utf-8"), "replace")
        stack.enter_context(_replaced(linux_driver, "getincrementaldecoder", lambda _: decoder))
        yield keys.fileno()


def _terminal(*candidates: int) -> int:
    for descriptor in candidates:
        if os.isatty(descriptor):
            return os.dup(descriptor)
    with suppress(OSError):
        return os.open("/dev/tty", os.O_RDWR)
    raise UsageError("the screen needs a terminal: connect with ssh -t, or use --output text")


@contextmanager
def _replaced(holder: object, name: str, value: object) -> Iterator[None]:
    before = getattr(holder, name)
    setattr(holder, name, value)
    try:
        yield
    finally:
        setattr(holder, name, before)
