"""Divides an episode's lost time among the findings.

The time is cut into pieces wherever a finding begins or ends. In each piece, the findings nearest
to the request take the part that they explain, and pass it on to any finding that can have caused
them. Unrelated findings split a piece, and the more confident one gets more. The rest is
unexplained.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from lagscope.analysis.placing import Placed
from lagscope.model.findings import Finding
from lagscope.model.outliers import Cause, Share
from lagscope.model.spans import time_within

_WAITS: tuple[Cause, ...] = ("backend", "lock", "queue")
CAN_CAUSE: Mapping[Cause, tuple[Cause, ...]] = {
    "stall": ("gc", "safepoint"),
    "memory": ("gc", "safepoint", "disk", "cpu", *_WAITS),
    "disk": ("gc", "safepoint", *_WAITS),
    "cpu": ("gc", "safepoint", *_WAITS),
    "request": ("cpu", "disk", *_WAITS),
    "restart": ("cpu", "network", *_WAITS),
    "gc": ("queue",),
    "backend": ("lock", "queue"),
    "lock": ("queue",),
}
_WEIGHTS = {"high": 12, "medium": 4, "low": 1}
_MOST_FOR_A_HINT = 0.6
# The share for another process's shortage during a halt: it would have delayed some requests
# anyway.
_BESIDE_A_HALT = 0.35

Path = tuple[Finding, ...]  # from root to effect; empty for time that is unexplained
Active = Mapping[Finding, float]  # the part of a piece of time that each could explain


class Delay(NamedTuple):
    """A span in which clients lost time: a slow operation, a silence, a stop, a wait or a loss."""

    start: float
    end: float
    density: float = 1  # the part of the span that was lost
    placed: Placed | None = None
    usual_s: float = 0
    weight: float = 1  # less where only one or two clients were held up


class Attribution(NamedTuple):
    shares: tuple[Share, ...]
    chain: tuple[Cause, ...]
    findings: list[Finding]  # those behind the shares, in their order
    effects: list[Finding]  # those that these brought about


def attribute(delays: Sequence[Delay], findings: Sequence[Finding]) -> Attribution:
    taken = _taken(delays, findings)
    by_cause: dict[Cause, float] = defaultdict(float)
    for path, seconds in taken.items():
        by_cause[path[0].cause if path else "unknown"] += seconds
    shares = _percentages(by_cause)
    paths = sorted(filter(None, taken), key=lambda path: -taken[path])
    paths = [path for share in shares for path in paths if path[0].cause == share.cause]
    largest = {path[0].cause: taken[path] for path in reversed(paths)}
    notable = [path for path in paths if taken[path] >= largest[path[0].cause] / 5]
    main = max((path for path in notable if path[0].cause == shares[0].cause), key=len, default=())
    steps = (each for each in main if each is main[0] or not each.symptom)
    chain = dict.fromkeys(cause for each in steps for cause in _causes(each))
    roots = list(dict.fromkeys(path[0] for path in notable))
    effects = dict.fromkeys(each for path in notable for each in path if each not in roots)
    return Attribution(shares, tuple(chain), roots, list(effects))


def least_told_s(lost_s: float) -> float:
    """The least time worth reporting: 5% of the episode, or half a second if that is less.

    Counters are too rough to tell anything smaller from nothing.
    """
    return min(0.05 * lost_s, max(0.5, 0.02 * lost_s))


def _causes(finding: Finding) -> tuple[Cause, ...]:
    return (finding.cause, "backend") if finding.backend_cause else (finding.cause,)


def _taken(delays: Sequence[Delay], findings: Sequence[Finding]) -> dict[Path, float]:
    parts = {each: _part_explained(each, delays) for each in findings}
    edges = {edge for each in findings for span in each.spans for edge in span}
    taken: dict[Path, float] = defaultdict(float)
    for delay in delays:
        cuts = sorted(
            {delay.start, delay.end, *(at for at in edges if delay.start < at < delay.end)}
        )
        for start, end in pairwise(cuts):
            active = {
                each: part for each, part in parts.items() if time_within(each.spans, start, end)
            }
            _share_out((end - start) * delay.density * delay.weight, active, (), taken)
    # An operation would have taken its usual time anyway, and that needs no explaining.
    usual_s = sum(delay.usual_s * delay.weight for delay in delays)
    for path in ((), *(p for p in taken if p and p[0].symptom and p[0].cause == "stall")):
        spared_s = min(usual_s, taken[path])
        taken[path] -= spared_s
        usual_s -= spared_s
    return taken


def _part_explained(finding: Finding, delays: Sequence[Delay]) -> float:
    lost_s = sum(
        time_within(finding.spans, delay.start, delay.end) * delay.density for delay in delays
    )
    most = _MOST_FOR_A_HINT if finding.confidence == "low" else 1
    return min(most, finding.seconds / lost_s) if lost_s else 0


def _share_out(seconds: float, active: Active, effects: Path, taken: dict[Path, float]) -> None:
    if not active:
        taken[effects] += seconds
        return
    halts = [each for each in active if each.exclusive]
    nearest = halts or [one for one in active if not any(_can_cause(one, each) for each in active)]
    weights = {each: active[each] * _WEIGHTS[each.confidence] for each in nearest if active[each]}
    if weights and halts:
        weights |= {
            each: part * _WEIGHTS["high"] * _BESIDE_A_HALT
            for each, part in active.items()
            if each.culprit and each.confidence == "high" and part and not each.exclusive
        }
    explained_s = seconds * min(1, sum(active[each] for each in nearest))
    for finding, weight in weights.items():
        part_s = explained_s * weight / sum(weights.values())
        # A less confident cause takes only part of a finding's time, and a low-confidence one takes
        # none.
        causes = {
            each: part * min(1, _WEIGHTS[each.confidence] / _WEIGHTS[finding.confidence])
            for each, part in active.items()
            if _can_cause(each, finding)
            and (each.confidence != "low" or finding.confidence == "low")
        }
        taken[finding, *effects] += part_s * finding.own_share
        _share_out(part_s * (1 - finding.own_share), causes, (finding, *effects), taken)
    others = {each: part for each, part in active.items() if each not in nearest}
    _share_out(seconds - explained_s, others, effects, taken)


def _can_cause(one: Finding, other: Finding) -> bool:
    if one.symptom or other.backend_cause or other.culprit not in (None, one.culprit):
        return False
    return other.symptom or other.cause in CAN_CAUSE.get(one.cause, ())


def _percentages(seconds: Mapping[Cause, float]) -> tuple[Share, ...]:
    least_s = least_told_s(sum(seconds.values()))
    kept = sorted((each for each in seconds if seconds[each] > least_s), key=lambda c: -seconds[c])
    # Rounding the running total makes the shares add up to exactly 100.
    totals = list(accumulate((seconds[cause] for cause in kept), initial=0.0))
    steps = pairwise(round(100 * total / (totals[-1] or 1)) for total in totals)
    shares = [Share(cause, high - low) for cause, (low, high) in zip(kept, steps, strict=True)]
    return tuple(sorted(shares, key=lambda share: -share.pct)) or (Share("unknown", 100),)
