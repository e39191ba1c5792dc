"""Holding lagscope's outliers against what was injected and what the clients felt."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lab.faults.kinds import HARMLESS
from lab.faults.truth import Fault, read_truth
from lab.load.generator import TIMINGS
from lab.load.timings import Timings
from lab.product import Outlier, outliers
from lab.report import Check, at_least_share, clock, conclude, print_table, share
from lagscope.model.outliers import CAUSES

HURT_MS = 250
FAULTS_NEEDED = 60
MISSED = "missed"
_BLUR_S = 0.5  # stamps are coarse, and a backlog outlasts its fault


class Case(NamedTuple):
    run: str
    fault: Fault
    cost_ms: float
    outlier: Outlier | None  # the largest at that time

    @property
    def hurt(self) -> bool:
        return self.fault.cause != HARMLESS and self.cost_ms >= HURT_MS

    @property
    def verdict(self) -> str:
        return self.outlier.cause if self.outlier else MISSED

    @property
    def right(self) -> bool:
        return self.verdict == self.fault.cause

    @property
    def confidently_wrong(self) -> bool:
        return self.outlier is not None and self.outlier.confidence == "high" and not self.right

    @property
    def culprit_right(self) -> bool:
        row = self.outlier.row if self.outlier else {}
        return row.get("culprit_pid") == self.fault.culprit_pid


class Run(NamedTuple):
    cases: list[Case]
    unprovoked: list[Outlier]  # outside every fault; a decoy is no fault
    false_alarms: list[Outlier]  # those of them that no client felt


def borne_out(outlier: Outlier, timings: Timings) -> bool:
    """Some client waited at least half as long as the outlier says, at that time."""
    return timings.worst_ms(outlier.start - _BLUR_S, outlier.end + _BLUR_S) >= outlier.size_ms / 2


def judge(name: str, faults: Sequence[Fault], found: Sequence[Outlier], timings: Timings) -> Run:
    cases = []
    for fault in faults:
        cost_ms = timings.worst_ms(fault.start, fault.end)
        if fault.cause == "request":  # its victim is the client that asked
            cost_ms = max(cost_ms, (fault.end - fault.start) * 1000)
        during = [outlier for outlier in found if _coincide(outlier, fault)]
        largest = max(during, key=lambda outlier: outlier.size_ms, default=None)
        cases.append(Case(name, fault, cost_ms, largest))
    real = [fault for fault in faults if fault.cause != HARMLESS]
    unprovoked = [one for one in found if not any(_coincide(one, fault) for fault in real)]
    return Run(cases, unprovoked, [one for one in unprovoked if not borne_out(one, timings)])


def _coincide(outlier: Outlier, fault: Fault) -> bool:
    return outlier.start <= fault.end + _BLUR_S and outlier.end >= fault.start - _BLUR_S


def checks_of(cases: Sequence[Case]) -> list[Check]:
    hurt = [case for case in cases if case.hurt]
    wrong = sum(case.confidently_wrong for case in hurt)
    blamed = [case.culprit_right for case in hurt if case.fault.culprit]
    return [
        Check(
            f"Faults that cost a client {HURT_MS} ms or more",
            str(len(hurt)),
            f"at least {FAULTS_NEEDED}",
            len(hurt) >= FAULTS_NEEDED,
        ),
        at_least_share("Right cause", sum(case.right for case in hurt), len(hurt), 90),
        Check(
            "Wrong at high confidence",
            share(wrong, len(hurt)),
            "under 3%",
            wrong * 100 < 3 * len(hurt),
        ),
        at_least_share("Right culprit of a CPU hog or a disk flood", sum(blamed), len(blamed), 90),
    ]


def score(folders: Sequence[Path], *, every_fault: bool = False) -> bool:
    runs = [
        judge(folder.name, read_truth(folder), outliers(folder), Timings.read(folder / TIMINGS))
        for folder in folders
    ]
    cases = [case for run in runs for case in run.cases]
    _print_confusion([case for case in cases if case.hurt])
    _print_cases([case for case in cases if every_fault or _is_mistake(case)])
    _print_alarms(runs, [case for case in cases if case.fault.cause == HARMLESS])
    return conclude(checks_of(cases))


def _is_mistake(case: Case) -> bool:
    return case.hurt and not (case.right and (case.culprit_right or not case.fault.culprit))


def _print_confusion(cases: Sequence[Case]) -> None:
    counts = Counter((case.fault.cause, case.verdict) for case in cases)
    verdicts = (*CAUSES, MISSED)
    rows = [
        (cause, *(counts[cause, verdict] or "" for verdict in verdicts))
        for cause in CAUSES
        if any(case.fault.cause == cause for case in cases)
    ]
    print_table(("Injected \\ named", *verdicts), rows)


def _print_cases(cases: Sequence[Case]) -> None:
    def cells(case: Case) -> Sequence[object]:
        fault, row = case.fault, case.outlier.row if case.outlier else {}
        said = (row.get(field) or "" for field in ("confidence", "culprit"))
        injected = f"{fault.kind} {fault.strength}"
        return case.run, clock(fault.start), injected, round(case.cost_ms), case.verdict, *said

    if cases:
        head = ("Run", "At", "Fault and strength", "Cost, ms", "Named", "Confidence", "Culprit")
        print_table(head, map(cells, cases))


def _print_alarms(runs: Sequence[Run], decoys: Sequence[Case]) -> None:
    false_alarms = [outlier for run in runs for outlier in run.false_alarms]
    print(
        f"Outliers outside any fault: {sum(len(run.unprovoked) for run in runs)}.",
        f"False alarms, which no client felt: {len(false_alarms)}.",
        f"Decoys with an outlier: {sum(bool(case.outlier) for case in decoys)} of {len(decoys)}.\n",
    )
    print_outliers(false_alarms)


def print_outliers(found: Sequence[Outlier]) -> None:
    if found:
        rows = [(clock(one.start), round(one.size_ms), one.cause, one.confidence) for one in found]
        print_table(("At", "Size, ms", "Named", "Confidence"), rows)
