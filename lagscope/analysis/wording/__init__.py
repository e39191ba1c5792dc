"""Turns facts into sentences. The words themselves are in `phrases.toml`."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from importlib.resources import files
from typing import Any

from lagscope.analysis.attribution import Attribution
from lagscope.model.findings import Fact, Finding, NotChecked, Result, RuledOut
from lagscope.model.outliers import Confidence, Outlier, Verdict
from lagscope.model.text import bytes_text, counted, duration_text

_OPTIONAL = re.compile(r"\[(.*?)\]")
_FIELD = re.compile(r"\{([\w.]+):?(.*?)\}")
_UNITS: Mapping[str, Callable[[Any], str]] = {
    "": lambda value: " ".join(sentences([value])) if isinstance(value, Fact) else str(value),
    "s": lambda seconds: duration_text(1000 * seconds),
    "ms": duration_text,
    "bytes": bytes_text,
    "%": lambda pct: f"{min(100, pct):.0f}%",
    "n": lambda number: f"{number:,.0f}",
}
_QUOTED = 3
_LARGE_SHARE_PCT = 25


def verdict(
    found: Attribution, confidence: Confidence, results: Sequence[Result], seen: Sequence[Fact]
) -> Verdict:
    """`seen` is what the logs show. Its first fact stands in if no cause was found."""
    cause = found.shares[0].cause
    main = [] if cause == "unknown" else found.findings[:1]
    lead = main[0].facts if main else seen[:1]
    told = [*found.findings, *(each for each in found.effects if not each.symptom)]
    facts = [*(() if main else lead), *(fact for each in told for fact in each.facts), *seen[1:]]
    asides = [] if confidence == "high" else [each for each in results if type(each) is Fact]
    asides += [
        Fact("other.seen", what=_headline(each.facts))
        for each in results
        if isinstance(each, Finding) and not each.symptom and each.cause not in ("gc", "safepoint")
        if all(each.cause != one.cause for one in told)
    ]
    suspected = {each.cause for each in results if isinstance(each, Finding)}
    cleared = [
        each for each in results if isinstance(each, RuledOut) and each.cause not in suspected
    ]
    waited_for = next((each for each in told if each.path or each.backend_cause), None)
    path = waited_for.path if waited_for else ()
    large = {cause, *(each.cause for each in found.shares if each.pct >= _LARGE_SHARE_PCT)}
    headline = _headline(lead)
    for share in found.shares[1:2]:
        second = next((each for each in found.findings if each.cause == share.cause), None)
        if second and not second.symptom and share.cause in large:
            headline += f"; {share.pct}% of it: {_headline(second.facts[:1])}"
    return Verdict(
        cause,
        confidence,
        headline,
        evidence=tuple(sentences(each for each in (*facts, *asides) if type(each) is Fact)),
        ruled_out=tuple(sentences(cleared)),
        not_checked=_folded(each for each in (*results, *facts) if isinstance(each, NotChecked)),
        next_step=" ".join(dict.fromkeys(_worded(reversed(lead), "next"))),
        culprit=next((e.culprit for e in found.findings if e.culprit and e.cause in large), None),
        shares=found.shares,
        chain=found.chain,
        backend=path[-1] if path else None,
        path=path,
        backend_cause=waited_for.backend_cause if waited_for else None,
    )


def followed(outer: Verdict, inner: Outlier) -> Verdict:
    """The words for a wait that was followed into the next server, which had its own outlier."""
    theirs, server = inner.verdict, inner.server
    is_known = theirs.cause != "unknown"
    lead = Fact(
        "tier", server=server, what=theirs.headline if is_known else None, size=inner.size_ms
    )
    slowest = inner.operations[0].request if inner.operations else None
    quoted = [Fact("tier_evidence", server=server, text=text) for text in theirs.evidence[:_QUOTED]]
    quoted.append(Fact("tier_slowest", server=server, request=slowest))
    own = outer.headline if outer.cause == "request" else ""
    return outer._replace(
        headline="; ".join(filter(None, (own, _headline([lead])))),
        evidence=(*outer.evidence, *sentences([lead, *quoted])),
        next_step=theirs.next_step,
    )


def sentences(facts: Iterable[Fact]) -> list[str]:
    return list(dict.fromkeys(_worded(facts, "say")))


def _headline(facts: Sequence[Fact]) -> str:
    return "; ".join(_worded(facts, "headline"))


def _folded(facts: Iterable[NotChecked]) -> tuple[str, ...]:
    """Subjects with the same reason share a sentence: `CPU, disk: no counters.`"""
    subjects: dict[str, dict[str, None]] = {}
    for fact in facts:
        reason, subject = sentences([fact])[0], str(fact.values["subject"])
        later = reason in subjects and subject not in subjects[reason] and not subject.isupper()
        subjects.setdefault(reason, {})[subject.lower() if later else subject] = None
    return tuple(f"{', '.join(names)}: {reason}" for reason, names in subjects.items())


def _worded(facts: Iterable[Fact], key: str) -> Iterator[str]:
    for fact in facts:
        entry = _phrase(fact.name).get(key, "")
        for template in entry.splitlines():
            parts = [_filled(part, fact) for part in _OPTIONAL.split(template)]
            if None not in parts[::2]:
                yield "".join(filter(None, parts))


@cache
def _phrase(name: str) -> Mapping[str, str]:
    entry = reduce(lambda table, part: table[part], name.split("."), _phrases())
    if isinstance(entry, str):
        return {"say": entry}
    return {**_phrase(entry["like"]), **entry} if "like" in entry else entry


@cache
def _phrases() -> Any:
    return tomllib.loads((files(__name__) / "phrases.toml").read_text("utf-8"))


def _filled(template: str, fact: Fact) -> str | None:
    """None if a value is unknown."""
    texts = {}
    for field, unit in _FIELD.findall(template):
        name, _, attribute = field.partition(".")
        value: Any = {"who": "server", **_phrase(fact.name), **fact.values}[name]
        if value is None or (attribute and (value := getattr(value, attribute)) is None):
            return None
        texts[field, unit] = _UNITS[unit](value) if unit in _UNITS else counted(round(value), unit)
    return _FIELD.sub(lambda found: texts[found[1], found[2]], template)
