"""Scores lagscope's outliers against what was injected and what the clients felt."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import inf
from pathlib import Path
from typing import NamedTuple

from lab.faults.target import HARMLESS, SHIFT
from lab.faults.truth import Fault, read_truth
from lab.load.generator import TIMINGS
from lab.load.timings import Timings
from lab.processes import LabError
from lab.product import RECORDING, Outlier, outliers
from lab.report import Check, at_least_share, clock, conclude, print_table, share
from lagscope.model.outliers import CAUSES

HURT_MS = 250
FELT_MS = 100
PAIRS_NEEDED = 20
_FELT_SLOWDOWN = 1.3
_SHIFT_DATED_WITHIN_S = 15
FAULTS_NEEDED = 60
MISSED = "missed"
_WRONG = "Wrong at high confidence"
_BLUR_S = 0.5  # stamps are coarse, and a backlog outlasts its fault


class Case(NamedTuple):
    run: str
    fault: Fault
    cost_ms: float  # infinite if a request failed, or for a lasting slowdown
    outlier: Outlier | None  # the largest at that time

    @property
    def hurt(self) -> bool:
        return self.cost_at_least(HURT_MS)

    def cost_at_least(self, least_ms: float) -> bool:
        return self.fault.cause != HARMLESS and self.cost_ms >= least_ms

    @property
    def verdict(self) -> str:
        if self.outlier is None:
            return MISSED
        return SHIFT if self.fault.cause == SHIFT else self.outlier.cause

    @property
    def shares(self) -> dict[str, int]:
        shares = self.outlier.row.get("shares") if self.outlier else None
        return {each["cause"]: each["pct"] for each in shares or ()}

    @property
    def right(self) -> bool:
        return self.verdict in self.fault.causes

    @property
    def all_in_shares(self) -> bool:
        return all(cause in self.shares for cause in self.fault.causes)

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
    """Whether the clients' timings confirm the outlier, beyond what is usual for the request."""
    span = outlier.start - _BLUR_S, outlier.end + _BLUR_S
    if outlier.is_shift:
        return timings.slowdown(*span) >= _FELT_SLOWDOWN
    excess_ms = outlier.size_ms - (outlier.row.get("usual_ms") or 0)
    return timings.failed(*span) or timings.worst_ms(*span) >= excess_ms / 2 > 0


def judge(name: str, faults: Sequence[Fault], found: Sequence[Outlier], timings: Timings) -> Run:
    cases = []
    for fault in faults:
        during = [outlier for outlier in found if _coincide(outlier, fault)]
        largest = max(during, key=lambda outlier: outlier.size_ms, default=None)
        cases.append(Case(name, fault, _cost_ms(fault, timings), largest))
    real = [fault for fault in faults if fault.cause != HARMLESS]
    unprovoked = [one for one in found if not any(_coincide(one, fault) for fault in real)]
    return Run(cases, unprovoked, [one for one in unprovoked if not borne_out(one, timings)])


def _cost_ms(fault: Fault, timings: Timings) -> float:
    if fault.cause == SHIFT or timings.failed(fault.start, fault.end):
        return inf
    own_ms = (fault.end - fault.start) * 1000  # a costly request's victim is the client that asked
    return max(timings.worst_ms(fault.start, fault.end), own_ms if fault.cause == "request" else 0)


def _coincide(outlier: Outlier, fault: Fault) -> bool:
    if outlier.is_shift or fault.cause == SHIFT:
        both = outlier.is_shift and fault.cause == SHIFT
        return both and abs(outlier.start - fault.start) <= _SHIFT_DATED_WITHIN_S
    return outlier.start <= fault.end + _BLUR_S and outlier.end >= fault.start - _BLUR_S


def checks_of(cases: Sequence[Case]) -> list[Check]:
    hurt = [case for case in cases if case.hurt]
    wrong = sum(case.confidently_wrong for case in hurt)
    blamed = [case.culprit_right for case in hurt if case.fault.culprit]
    return [
        _enough(hurt, HURT_MS, FAULTS_NEEDED),
        at_least_share("Right cause", sum(case.right for case in hurt), len(hurt), 90),
        Check(_WRONG, share(wrong, len(hurt)), "under 3%", wrong * 100 < 3 * len(hurt)),
        at_least_share("Right culprit of a CPU hog or a disk flood", sum(blamed), len(blamed), 90),
    ]


def pair_checks(cases: Sequence[Case]) -> list[Check]:
    hurt = [case for case in cases if case.hurt]
    both = sum(case.all_in_shares for case in hurt)
    return [
        _enough(hurt, HURT_MS, PAIRS_NEEDED),
        at_least_share("Both causes in the shares", both, len(hurt), 80),
    ]


def trial_checks(cases: Sequence[Case]) -> list[Check]:
    felt = [case for case in cases if case.cost_at_least(FELT_MS)]
    wrong = sum(case.confidently_wrong for case in felt)
    return [
        _enough(felt, FELT_MS, FAULTS_NEEDED),
        at_least_share("Noticed", sum(bool(case.outlier) for case in felt), len(felt), 95),
        at_least_share("Right cause", sum(case.right for case in felt), len(felt), 85),
        Check(_WRONG, share(wrong, len(felt)), "at most 2%", wrong * 100 <= 2 * len(felt)),
    ]


def _enough(cases: Sequence[Case], least_ms: float, needed: int) -> Check:
    what = f"Faults that cost a client {least_ms} ms or more"
    return Check(what, str(len(cases)), f"at least {needed}", len(cases) >= needed)


class Rules(NamedTuple):
    """How the runs of one lab command are scored."""

    least_ms: float
    checks: Callable[[Sequence[Case]], list[Check]]
    is_mistake: Callable[[Case], bool]


RULES = {
    "faults": Rules(
        HURT_MS,
        checks_of,
        lambda case: not case.right or (bool(case.fault.culprit) and not case.culprit_right),
    ),
    "pairs": Rules(HURT_MS, pair_checks, lambda case: not case.all_in_shares),
    "trial": Rules(FELT_MS, trial_checks, lambda case: not case.right),
}


def score(folders: Sequence[Path], recorded: str = RECORDING, *, every_fault: bool = False) -> bool:
    """A run's folder is named after the command that made it."""
    commands = {folder.resolve().name.partition("-")[0] for folder in folders}
    if len(commands) > 1 or not (rules := RULES.get(commands.pop())):
        raise LabError(f"score takes the runs of one of these commands: {', '.join(RULES)}")
    runs = [
        judge(each.name, read_truth(each), outliers(each, recorded), Timings.read(each / TIMINGS))
        for each in folders
    ]
    cases = [case for run in runs for case in run.cases]
    scored = [case for case in cases if case.cost_at_least(rules.least_ms)]
    _print_confusion([case for case in scored if "+" not in case.fault.cause])
    _print_cases(cases if every_fault else [case for case in scored if rules.is_mistake(case)])
    _print_alarms(runs, [case for case in cases if case.fault.cause == HARMLESS])
    return conclude(rules.checks(cases))


def _print_confusion(cases: Sequence[Case]) -> None:
    counts = Counter((case.fault.causes[0], case.verdict) for case in cases)
    names = (*CAUSES, SHIFT, MISSED)
    verdicts = [name for name in names if any(name in pair for pair in counts)]
    rows = [
        (cause, *(counts[cause, verdict] or "" for verdict in verdicts))
        for cause in verdicts
        if any(injected == cause for injected, _ in counts)
    ]
    if rows:
        print_table(("Injected \\ named", *verdicts), rows)


def _print_cases(cases: Sequence[Case]) -> None:
    def cells(case: Case) -> Sequence[object]:
        fault, row = case.fault, case.outlier.row if case.outlier else {}
        said = (row.get(field) or "" for field in ("confidence", "culprit"))
        injected = f"{fault.kind} {fault.strength}, {fault.end - fault.start:.1f} s"
        shares = ", ".join(f"{cause} {pct}" for cause, pct in case.shares.items())
        cost = f"{case.cost_ms:.0f}"
        return case.run, clock(fault.start), injected, cost, case.verdict, *said, shares

    if cases:
        head = ("Run", "At", "Fault", "Cost, ms", "Named", "Confidence", "Culprit", "Shares")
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
