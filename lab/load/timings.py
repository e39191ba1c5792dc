"""What the clients saw: one row for each answer."""

import csv
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby, islice
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple

_ENOUGH = 5


class Answer(NamedTuple):
    due: float  # when the request should have gone out, whether or not a connection was free
    answered: float
    ok: bool
    kind: str = ""

    @property
    def wait_ms(self) -> float:
        return (self.answered - self.due) * 1000


class Timings:
    def __init__(self, answers: Iterable[Answer]) -> None:
        self.answers = sorted(answers, key=lambda answer: answer.answered)
        self._longest_s = max((answer.wait_ms for answer in self.answers), default=0) / 1000
        waits = defaultdict(list)
        for answer in self.answers:
            waits[answer.kind].append(answer.wait_ms)
        # The usual time: the lower quartile, which faults do not move, plus room for ordinary
        # spread.
        self._usual_ms = {
            kind: 1.5 * quantiles(each, n=4)[0] if len(each) >= _ENOUGH else 0
            for kind, each in waits.items()
        }

    @classmethod
    def read(cls, path: Path) -> "Timings":
        with path.open(newline="") as file:
            return cls(
                Answer(float(due), float(answered), ok == "1", *kind)
                for due, answered, ok, *kind in islice(csv.reader(file), 1, None)
            )

    def write(self, path: Path) -> None:
        with path.open("w") as file:
            file.write("due,answered,ok,kind\n")
            for due, answered, ok, kind in self.answers:
                file.write(f"{due:.6f},{answered:.6f},{ok:d},{kind}\n")

    def write_seconds(self, path: Path) -> None:
        """Write per-second figures as a CSV that lagscope shows as extra panes."""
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

    def open_during(self, start: float, end: float) -> list[Answer]:
        first, last = (
            bisect_left(self.answers, moment, key=lambda answer: answer.answered)
            for moment in (start, end + self._longest_s)
        )
        return [answer for answer in self.answers[first : last + 1] if answer.due <= end]

    def worst_ms(self, start: float, end: float) -> float:
        """The longest that a request in this span waited beyond what is usual for its kind."""
        during = self.open_during(start, end)
        return max((each.wait_ms - self._usual_ms[each.kind] for each in during), default=0)

    def failed(self, start: float, end: float) -> bool:
        return not all(answer.ok for answer in self.open_during(start, end))

    def slowdown(self, start: float, end: float) -> float:
        """The most that the median wait of any kind grew, against the minute before this span."""
        before, during = self.open_during(start - 60, start), self.open_during(start, end)
        ratios = [1.0]
        for kind in self._usual_ms:
            old, new = ([one for one in part if one.kind == kind] for part in (before, during))
            if min(len(old), len(new)) >= _ENOUGH:
                ratios.append(percentile_ms(new, 50) / percentile_ms(old, 50))
        return max(ratios)


def percentile_ms(answers: Sequence[Answer], percent: int) -> float:
    waits = sorted(answer.wait_ms for answer in answers)
    return waits[-(-percent * len(waits) // 100) - 1]
