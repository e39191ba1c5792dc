"""truth.csv: what was injected, and when."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_FILE = "truth.csv"


class Fault(NamedTuple):
    start: float
    end: float
    kind: str  # `a+b` for two at once
    strength: int
    cause: str  # `a+b` for two at once, and `a|b` where either is true
    culprit: str = ""
    culprit_pid: int = 0

    @property
    def causes(self) -> list[str]:
        return self.cause.replace("|", "+").split("+")


def write_truth(run_folder: Path, faults: Iterable[Fault]) -> None:
    with (run_folder / _FILE).open("w", newline="") as file:
        csv.writer(file).writerows([Fault._fields, *faults])


def read_truth(run_folder: Path) -> list[Fault]:
    with (run_folder / _FILE).open(newline="") as file:
        _, *rows = csv.reader(file)
    return [
        Fault(float(start), float(end), kind, int(strength), cause, culprit, int(pid))
        for start, end, kind, strength, cause, culprit, pid in rows
    ]
