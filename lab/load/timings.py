"""What the clients saw: one row for each answer."""

import csv
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple


class Answer(NamedTuple):
    due: float  # when the request should have gone out, whether or not a connection was free
    answered: float
    ok: bool

    @property
    def wait_ms(self) -> float:
        return (self.answered - self.due) * 1000


class Timings:
    def __init__(self, answers: Iterable[Answer]) -> None:
        self.answers = sorted(answers, key=lambda answer: answer.answered)
        self._longest_s = max((answer.wait_ms for answer in self.answers), default=0) / 1000

    @classmethod
    def read(cls, path: Path) -> "Timings":
        with path.open(newline="") as file:
            return cls(
                Answer(float(row["due"]), float(row["answered"]), row["ok"] == "1")
                for row in csv.DictReader(file)
            )

    def write(self, path: Path) -> None:
        with path.open("w") as file:
            file.write("due,answered,ok\n")
            file.writelines(f"{due:.6f},{at:.6f},{ok:d}\n" for due, at, ok in self.answers)

    def write_seconds(self, path: Path) -> None:
        """In a shape that lagscope shows as extra panes."""
        with path.open("w") as file:
            file.write("time,answers,p99_ms,peak_ms\n")
            for second, group in groupby(self.answers, lambda answer: int(answer.answered)):
                answers = list(group)
                p99, peak = percentile_ms(answers, 99), percentile_ms(answers, 100)
                stamp = datetime.fromtimestamp(second, UTC).isoformat()
                file.write(f"{stamp},{len(answers)},{p99:.3f},{peak:.3f}\n")

    @property
    def count(self) -> int:
        return len(self.answers)

    @property
    def failures(self) -> int:
        return sum(not answer.ok for answer in self.answers)

    @property
    def per_second(self) -> float:
        return self.count / (self.answers[-1].answered - self.answers[0].due)

    def worst_ms(self, start: float, end: float) -> float:
        """The longest wait of any request that was open at some moment of this span."""
        first, last = (
            bisect_left(self.answers, moment, key=lambda answer: answer.answered)
            for moment in (start, end + self._longest_s)
        )
        waits = (answer.wait_ms for answer in self.answers[first : last + 1] if answer.due <= end)
        return max(waits, default=0)


def percentile_ms(answers: Sequence[Answer], percent: int) -> float:
    waits = sorted(answer.wait_ms for answer in answers)
    return waits[-(-percent * len(waits) // 100) - 1]
