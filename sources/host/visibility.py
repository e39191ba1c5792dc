"""How much of the host can be seen from where lagscope runs, and as whom."""

import os
from pathlib import Path

from lagscope.sources.host.files import read_link, read_mounts, read_text, status_of

_FIRST_PID_NAMESPACE = "pid:[4026531836]"
_SEES_OTHERS = 1 << 19 | 1 << 2  # CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH


def in_container(root: Path) -> bool:
    if namespace := read_link(root / "proc/self/ns/pid"):
        return namespace != _FIRST_PID_NAMESPACE
    return any(status_of(root / mark) for mark in (".dockerenv", "run/.containerenv"))


def sees_other_users(root: Path) -> bool:
    """Whether their open files and I/O counters may be read."""
    held = read_text(root / "proc/self/status").partition("CapEff:")[2].split()
    return int(held[0], 16) & _SEES_OTHERS == _SEES_OTHERS if held else os.geteuid() == 0


def hides_processes(root: Path) -> bool:
    """Whether other users' processes are not even listed."""
    return not sees_other_users(root) and any(
        option.startswith("hidepid=") and option not in ("hidepid=0", "hidepid=off")
        for mount in read_mounts(root / "proc/self/mountinfo")
        if mount.point == "/proc"
        for option in mount.options
    )
