"""Colours and characters.

Only the terminal's own colours are used, on its own background, so that light and dark both work.
A cause has the colour of the pane that shows it, and always a letter too.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from rich.cells import cell_len

from lagscope.model.outliers import CAUSE_LETTERS, Cause

TRAFFIC = "green"
ETIME = "yellow"
STALL = "red"
JVM = "magenta"
CPU = "cyan"
DISK = "bright_blue"
MEMORY = "bright_magenta"
NETWORK = "green"
OTHER = "cyan"
PANE_COLOURS = {
    "traffic": TRAFFIC,
    "request": ETIME,
    "stall": STALL,
    "gc": JVM,
    "cpu": CPU,
    "disk": DISK,
    "memory": MEMORY,
    "network": NETWORK,
    "other": OTHER,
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


class CauseLook(NamedTuple):
    letter: str
    colour: str
    meaning: str


CAUSE_LOOKS: Mapping[Cause, CauseLook] = {
    "gc": CauseLook(CAUSE_LETTERS["gc"], JVM, "the JVM stopped to collect garbage"),
    "safepoint": CauseLook(CAUSE_LETTERS["safepoint"], JVM, "the JVM stopped for something else"),
    "cpu": CauseLook(CAUSE_LETTERS["cpu"], CPU, "starved of processor"),
    "disk": CauseLook(CAUSE_LETTERS["disk"], DISK, "waiting on storage"),
    "memory": CauseLook(CAUSE_LETTERS["memory"], MEMORY, "waiting on reclaim or swap"),
    "network": CauseLook(CAUSE_LETTERS["network"], NETWORK, "retransmits, drops or a full link"),
    "stall": CauseLook(
        CAUSE_LETTERS["stall"], STALL, "the server stood still, and nothing above explains it"
    ),
    "request": CauseLook(
        CAUSE_LETTERS["request"], ETIME, "one expensive operation; others were served as usual"
    ),
    "backend": CauseLook(CAUSE_LETTERS["backend"], OTHER, "waiting for another service"),
    "lock": CauseLook(CAUSE_LETTERS["lock"], STALL, "threads or sessions waited for one another"),
    "queue": CauseLook(CAUSE_LETTERS["queue"], ETIME, "waiting for a free worker"),
    "restart": CauseLook(CAUSE_LETTERS["restart"], STALL, "the server or its back end was down"),
    "unknown": CauseLook(CAUSE_LETTERS["unknown"], "", "the data does not say"),
}

_TO_ASCII = {
    **str.maketrans("▁▂▃▄▅▆▇█▪▒▓░·╱…◆", "..::==##o+%~?/~*"),
    **str.maketrans("─━│┤┴└┌┐┘▔▏▕▎▊▌▐", "-=|++++++-||||||"),
    **str.maketrans("▲▼▶▸▾●‖←→↑↓–×µ", "^v>>v*=<>^v-xu"),
}
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def in_ascii(text: str) -> str:
    """The same number of cells, for a terminal that cannot show the text as it is."""
    return _NOT_ASCII.sub(lambda found: "?" * cell_len(found[0]), text.translate(_TO_ASCII))
