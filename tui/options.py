"""What the command line tells the screen."""

from datetime import tzinfo
from pathlib import Path
from typing import NamedTuple


class ScreenOptions(NamedTuple):
    zone: tzinfo | None = None  # None: the local one
    dump_dir: Path = Path()
    redact: bool = False
    ascii: bool = False
    theme: str | None = None  # None: the terminal's own colours
    speed: float | None = None  # a replay starts playing at this speed
    demo: bool = False
    where_text: str = ""  # the condition that the whole session was started with
    remarks: tuple[str, ...] = ()  # on how the logs were chosen
