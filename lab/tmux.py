"""A real terminal for a program under test: a private tmux server with one window.

with terminal(["lagscope", "demo"]) as screen:
    screen.wait_for("peak")
    screen.press("q")
    assert screen.wait_for_exit() == 0
"""

import re
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lab.processes import PATIENCE_S, Command, LabError, program, run, wait_for, words

_SETTINGS = """\
set -g default-terminal tmux-256color
set -g status off
set -g remain-on-exit on
set -g remain-on-exit-format ''
set -s escape-time 0
"""


class Terminal:
    def __init__(self, socket: Path) -> None:
        self._socket = socket

    def tmux(self, *arguments: str | int | Path) -> str:
        return run([program("tmux", "tmux"), "-u", "-S", self._socket, *arguments])

    def press(self, *keys: str) -> None:
        """Keys by their tmux names: `d`, `Enter`, `Escape`, `Left`, `C-c`."""
        self.tmux("send-keys", "--", *keys)

    def type(self, text: str) -> None:
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, columns: int, rows: int) -> None:
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def capture(self, *, colours: bool = False) -> str:
        """The screen as text; with `colours`, including its escape sequences."""
        return self.tmux("capture-pane", "-p", *(["-e"] if colours else []))

    def ask(self, variable: str) -> str:
        """One of tmux's format variables, such as `pane_pid` or `alternate_on`."""
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def wait_until(self, holds: Callable[[str], object], timeout_s: float = PATIENCE_S) -> str:
        """The first screen for which `holds` is true. A failure shows the last one."""

        def look() -> str | None:
            ended = self.ask("pane_dead") == "1"
            if holds(screen := self.capture()):
                return screen
            if ended:
                raise LabError("the program has ended")
            return None

        try:
            return wait_for(look, "the screen to change", timeout_s)
        except LabError as error:
            raise LabError(f"{error}; it shows:\n{self.tmux('capture-pane', '-pS-')}") from None

    def wait_for(self, text: str | re.Pattern[str], timeout_s: float = PATIENCE_S) -> str:
        pattern = re.compile(re.escape(text)) if isinstance(text, str) else text
        try:
            return self.wait_until(pattern.search, timeout_s)
        except LabError as error:
            raise LabError(f"no {text!r}: {error}") from None

    def wait_for_exit(self, timeout_s: float = PATIENCE_S) -> int:
        """The exit status, or minus the number of the signal that ended the program."""

        def status() -> str:
            # tmux can miss a SIGCHLD, and reaps at the next one. It may miss this one too.
            self.tmux("run-shell", "-b", "true")
            by_signal = self.ask("pane_dead_signal")
            return f"-{by_signal}" if by_signal else self.ask("pane_dead_status")

        return int(wait_for(status, "the program to end", timeout_s))


@contextmanager
def terminal(
    command: Command,
    *,
    columns: int = 140,
    rows: int = 45,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Iterator[Terminal]:
    with tempfile.TemporaryDirectory(prefix="lab-tmux-") as folder:
        settings = Path(folder, "tmux.conf")
        settings.write_text(_SETTINGS)
        screen = Terminal(Path(folder, "socket"))
        variables = {"LANG": "C.UTF-8", "COLORTERM": "truecolor", **(env or {})}
        screen.tmux(
            *("-f", settings, "new-session", "-d", "-x", columns, "-y", rows),
            *("-c", cwd or Path.cwd()),
            *(f"-e{name}={value}" for name, value in variables.items()),
            f"exec {shlex.join(words(command))}",
        )
        try:
            yield screen
        finally:
            screen.tmux("kill-server")
