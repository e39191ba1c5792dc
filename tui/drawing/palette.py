"""Colours and characters.

Only the terminal's own colours are used, on its own background, so that light and dark both work.
A cause has the colour of the pane that shows it, and always a letter too.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from rich.cells import cell_len

from lagscope.model.outliers import Cause

TRAFFIC = "green"
ETIME = "yellow"
STALL = "red"
JVM = "magenta"
CPU = "cyan"
DISK = "bright_blue"
MEMORY = "bright_magenta"
NETWORK = "green"
OTHER = "cyan"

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


class CauseLook(NamedTuple):
    letter: str
    colour: str
    meaning: str


CAUSE_LOOKS: Mapping[Cause, CauseLook] = {
    "gc": CauseLook("G", JVM, "the JVM stopped to collect garbage"),
    "safepoint": CauseLook("J", JVM, "the JVM stopped for something else"),
    "cpu": CauseLook("C", CPU, "starved of processor"),
    "disk": CauseLook("D", DISK, "waiting on storage"),
    "memory": CauseLook("M", MEMORY, "waiting on reclaim or swap"),
    "network": CauseLook("N", NETWORK, "retransmits, drops or a full link"),
    "stall": CauseLook("S", STALL, "the server stood still, and nothing above explains it"),
    "request": CauseLook("R", ETIME, "one expensive operation; others were served as usual"),
    "unknown": CauseLook("?", "", "the data does not say"),
}

_TO_ASCII = {
    **str.maketrans("▁▂▃▄▅▆▇█▪▒▓░·╱…◆", "..::==##o+%~?/~*"),
    **str.maketrans("─━│┤├┬┴└╭╮╰╯", "-=|+++++++++"),
    **str.maketrans("▲▼▶▸●‖←→↑↓–×µ", "^v>>*=<>^v-xu"),
}
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def in_ascii(text: str) -> str:
    """The same number of cells, for a terminal that cannot show the text as it is."""
    return _NOT_ASCII.sub(lambda found: "?" * cell_len(found[0]), text.translate(_TO_ASCII))
