"""What one check can come back with."""

from typing import NamedTuple

from lagscope.model.outliers import Confidence, Verdict


class RuledOut(NamedTuple):
    sentence: str


class NotChecked(NamedTuple):
    sentence: str


# A verdict here is a candidate, which the others may still outrank. None: does not apply.
Finding = Verdict | RuledOut | NotChecked | None

_ORDER: tuple[Confidence, ...] = ("low", "medium", "high")


def at_most(verdict: Verdict, limit: Confidence) -> Verdict:
    return verdict._replace(confidence=min(verdict.confidence, limit, key=_ORDER.index))


def adding(verdict: Verdict, *sentences: str) -> Verdict:
    return verdict._replace(evidence=(*verdict.evidence, *filter(None, sentences)))
