"""The first lines of the report: what happened, why, and what to do."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from lagscope.model.outliers import Outlier
from lagscope.model.text import counted
from lagscope.outputs.report.facts import Facts, ServerFacts
from lagscope.outputs.terms import codes_text
from lagscope.outputs.verdict import harm_text, headline, path_steps

GLOSSARY = {
    "Incident": "A time when the server was much slower than usual, failed or did not answer. "
    "lagscope also calls it an outlier.",
    "Confidence": "High: the cause was measured, and explains most of the lost time. Medium: it "
    "is the best fit, but something could not be checked. Low: a guess.",
    "Median, p99": "Half of all requests were quicker than the median, and 99 in 100 than p99.",
    "?": "In a request, it stands for any value: similar requests are counted together.",
}
_MOST_OTHERS = 3
_FILTERED = "This dump was made with --where, so it counts only part of the traffic."
_SILENT = "Either nobody asked, or the server was down. The log cannot tell which."


class Opening(NamedTuple):
    kind: Literal["trouble", "doubt", "calm"]
    when: str
    sentence: str
    details: dict[str, str]  # by label
    others: tuple[str, ...] = ()  # the next few incidents of the same server


def opening_of(facts: Facts) -> Opening:
    opening = _of_findings(facts)
    if facts.is_filtered:
        opening.details["Note"] = _FILTERED
    return opening


def _of_findings(facts: Facts) -> Opening:
    if incidents := facts.incidents():
        return _of_incident(facts, incidents[0], incidents[1:])
    logged = [each for each in facts.servers if each.totals.has_operations]
    if not logged:
        return Opening("doubt", "", "There is no access log, so slow requests cannot be seen.", {})
    # Failures and silence can have gone on for so long that they no longer stand out.
    failing = max(logged, key=lambda each: each.totals.counts["server_errors"])
    if failing.totals.counts["server_errors"]:
        return _of_steady_errors(failing)
    for each in logged:
        if not (each.totals.counts["ops"] or each.logs_only_slow):
            where = f" on {each.name}" if each.name else ""
            sentence = f"No {each.terms.request} was answered{where} in this time."
            return Opening("doubt", "", sentence, {"Why": _SILENT})
    if not any(each.totals.etimes() for each in logged):
        sentence = "No errors or stalls were found. The log has no response times."
        return Opening("doubt", "", sentence, {"Next": "lagscope doctor shows how to log them."})
    return Opening("calm", "", "No slowdowns, stalls or server errors were found.", {})


def _of_incident(facts: Facts, worst: Outlier, others: Sequence[Outlier]) -> Opening:
    verdict, impact = worst.verdict, worst.impact
    sure = "" if verdict.cause == "unknown" else f" ({verdict.confidence} confidence)"
    details = {
        "Why": headline(worst, facts.zone) + sure,
        "Evidence": " ".join(verdict.evidence[:1]),
        "Path": " > ".join(path_steps(worst)),
        "Errors": codes_text(impact.error_codes, impact.protocol),
        "Next": verdict.next_step,
    }
    when = facts.when(worst) + (f", the worst of {len(others) + 1:,} incidents" if others else "")
    filled = {label: text for label, text in details.items() if text}
    briefs = tuple(
        f"{facts.when(each)}: {harm_text(each)} Why: {headline(each, facts.zone)}."
        for each in [each for each in others if each.server == worst.server][:_MOST_OTHERS]
    )
    return Opening("trouble", when, harm_text(worst), filled, briefs)


def _of_steady_errors(server: ServerFacts) -> Opening:
    totals, request = server.totals, server.terms.request
    failed, where = totals.counts["server_errors"], f" on {server.name}" if server.name else ""
    share = server.share_text(failed)
    sentence = f"{failed:,} of {counted(totals.counts['ops'], request)} ({share}) failed{where}."
    details = {
        "Errors": codes_text(totals.error_codes.most_common(5), totals.protocol),
        "Why": "Not known. They are not a burst, or it began before this report does.",
        "Next": "Read the server's error log. To see when they began, dump a longer time.",
    }
    is_rare = failed < totals.counts["ops"] / 100
    return Opening("doubt" if is_rare else "trouble", "", sentence, details)
