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
_SHORTAGES = ("cpu", "disk", "memory", "network")
_LARGE_SHARE_PCT = 25


def verdict(
    found: Attribution, confidence: Confidence, results: Sequence[Result], seen: Sequence[Fact]
) -> Verdict:
    """`seen` is what the logs show. Its first fact stands in if no cause was found."""
    cause, sign = found.shares[0].cause, seen[0]
    # The headline always mentions errors and lasting slowdowns, whatever their cause.
    opening = [sign] if cause == "unknown" or sign.name.startswith("sign.") else []
    lead = [*opening, *(() if cause == "unknown" else found.findings[0].facts)]
    told = [*found.findings, *(each for each in found.effects if not each.symptom)]
    facts = [*opening, *(fact for each in told for fact in each.facts), *seen[1:]]
    findings = [each for each in results if isinstance(each, Finding)]
    if confidence != "high":
        facts += [each for each in results if type(each) is Fact]
    facts += [
        Fact("other.seen", what=_headline(each.facts))
        for each in findings
        if each.cause in _SHORTAGES and each.confidence == "high" and not each.path
        if each.cause not in (one.cause for one in told)
    ]
    suspected = {each.cause for each in findings}
    cleared = [e for e in results if isinstance(e, RuledOut) and e.cause not in suspected]
    large = {share.cause: share.pct for share in found.shares if share.pct >= _LARGE_SHARE_PCT}
    major = [each for each in found.findings if each.cause == cause or each.cause in large]
    headline = _headline(lead)
    if second := next((each for each in major if each.cause != cause and not each.symptom), None):
        headline += f"; {large[second.cause]}% of it: {_headline(second.facts)}"
    waited_for = next((each for each in (*major, *found.effects) if each.path), None)
    return Verdict(
        cause,
        confidence,
        _headline(opening) if sign.name == "sign.shift" else headline,
        evidence=tuple(sentences(each for each in facts if type(each) is Fact)),
        ruled_out=tuple(sentences(cleared)),
        not_checked=_folded(each for each in (*results, *facts) if isinstance(each, NotChecked)),
        next_step=" ".join(_next_steps(lead, sign)),
        culprit=next((each.culprit for each in major if each.culprit), None),
        shares=found.shares,
        chain=found.chain,
        backend=waited_for.path[-1] if waited_for else None,
        path=waited_for.path if waited_for else (),
        backend_cause=next((each.backend_cause for each in major if each.backend_cause), None),
    )


def _next_steps(facts: Sequence[Fact], sign: Fact) -> list[str]:
    """Later facts lie nearer the root, so their advice comes first."""
    facts = [each for each in facts if "name" in each.values] or facts
    steps = list(dict.fromkeys(_worded((e for e in reversed(facts) if e is not sign), "next")))
    general = list(_worded([sign], "next")) if sign.name == "sign.shift" or not steps else []
    return [*general, *steps][:2]


def followed(outlier: Outlier, inner: Outlier) -> Verdict:
    """The words for a wait that was followed into the next server, which had its own outlier."""
    outer, theirs, server = outlier.verdict, inner.verdict, inner.server
    slowest = inner.operations[0].request if inner.operations else None
    is_plain = theirs.cause in ("unknown", "request")
    what = slowest if is_plain else theirs.headline
    lead = Fact(
        "tier.slow" if is_plain else "tier.known", server=server, what=what, size=inner.size_ms
    )
    quoted = [Fact("tier.evidence", server=server, text=text) for text in theirs.evidence[:_QUOTED]]
    quoted.append(Fact("tier.slowest", server=server, request=slowest))
    headline = theirs.headline if theirs.path else _headline([lead])
    return outer._replace(
        headline=outer.headline if outlier.sign == "shift" else headline,
        evidence=(*outer.evidence, *sentences([lead, *quoted])),
        next_step=theirs.next_step,
    )


def sentences(facts: Iterable[Fact]) -> list[str]:
    return list(dict.fromkeys(_worded(facts, "say")))


def _headline(facts: Sequence[Fact]) -> str:
    """The last fact that has one, since that lies nearest the root."""
    for fact in reversed(facts):
        keys = ("inside", "headline") if "name" in fact.values else ("headline",)
        if text := next((each for key in keys for each in _worded([fact], key)), None):
            return text
    return ""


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
