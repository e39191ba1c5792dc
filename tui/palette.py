"""Colours and characters.

Only the terminal's own colours are used, on its own background, so that light and dark both work.
A cause has the colour of the pane that shows it, and always a letter too.
"""

import re

from rich.cells import cell_len

TRAFFIC = "green"
ETIME = "yellow"
STALL = "red"
# By cause, or by what a pane is about.
COLOURS = {
    **dict.fromkeys(("traffic", "network"), TRAFFIC),
    **dict.fromkeys(("request", "queue"), ETIME),
    **dict.fromkeys(("stall", "lock", "restart"), STALL),
    **dict.fromkeys(("gc", "safepoint"), "magenta"),
    **dict.fromkeys(("cpu", "backend", "other"), "cyan"),
    "disk": "bright_blue",
    "memory": "bright_magenta",
    "unknown": "",
}

KEY = "bold cyan"
GOOD = "green"
WARNING = "bold yellow"
BAD = "bold red"

BARS = " ▁▂▃▄▅▆▇█"
SHADES = "▪▒▓█"
ZERO = "_"
GAP = "·"
UNWRITTEN = "░"
HATCH = "╱"
EVENT = "◆"


_TO_ASCII = {
    **str.maketrans("▁▂▃▄▅▆▇█▪▒▓░·╱…◆", "..::==##o+%~?/~*"),
    **str.maketrans("─━│┤┴└┌┐┘▔▏▕▎▊▌▐", "-=|++++++-||||||"),
    **str.maketrans("▲▼▶▸▾●‖←→↑↓–×µ", "^v>>v*=<>^v-xu"),
}
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def in_ascii(text: str) -> str:
    """The same number of cells, for a terminal that cannot show the text as it is."""
    return _NOT_ASCII.sub(lambda found: "?" * cell_len(found[0]), text.translate(_TO_ASCII))
