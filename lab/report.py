"""Results as Markdown, and the pass marks that decide the exit status."""

import sys
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Check(NamedTuple):
    what: str
    found: str
    bar: str
    passed: bool


def clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def progress(text: str) -> None:
    print(clock(time.time()), text, file=sys.stderr, flush=True)


def print_table(head: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    for cells in (head, ["---"] * len(head), *rows):
        print("|", " | ".join(map(str, cells)), "|")
    print()


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "none to judge"


def at_least_share(what: str, part: int, whole: int, percent: int) -> Check:
    passed = whole > 0 and part * 100 >= percent * whole
    return Check(what, share(part, whole), f"at least {percent}%", passed)


def equal(what: str, found: object, expected: object) -> Check:
    return Check(what, str(found), str(expected), found == expected)


def conclude(checks: Sequence[Check]) -> bool:
    rows = [(*check[:3], "yes" if check.passed else "**no**") for check in checks]
    print_table(("Measure", "Found", "Target", "Met"), rows)
    return all(check.passed for check in checks)
