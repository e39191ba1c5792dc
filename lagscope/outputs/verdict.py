"""An outlier's verdict in plain text, ready to paste."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from lagscope.model.outliers import Outlier, Verdict
from lagscope.model.text import duration_text, printable
from lagscope.outputs.times import local_time

_LABEL_WIDTH = 13


def headline(outlier: Outlier, zone: tzinfo | None) -> str:
    """A lasting slowdown is told with the time that it began, which depends on the zone."""
    if outlier.sign != "shift":
        return outlier.verdict.headline
    since = "since" if outlier.ongoing else "from"
    return f"{outlier.verdict.headline} {since} {local_time(outlier.start, zone):%H:%M:%S}"


def verdict_sections(outlier: Outlier) -> Iterator[tuple[str, Sequence[str]]]:
    """Each heading that has anything under it, with its sentences. They may hold log text."""
    verdict = outlier.verdict
    slowest = [
        f"{duration_text((each.etime_ns or 0) / 1e6)}  {each.request or each.kind}"
        + (f"  from {each.client}" if each.client else "")
        for each in outlier.operations[:1]
    ]
    sections = {
        "Time lost": _time_lost(verdict),
        "Path": _path(outlier),
        "Evidence": verdict.evidence,
        "Slowest": slowest,
        "In common": outlier.in_common,
        "Ruled out": verdict.ruled_out,
        "Not checked": verdict.not_checked,
        "Next": [verdict.next_step] if verdict.next_step else [],
    }
    return ((heading, sentences) for heading, sentences in sections.items() if sentences)


def _path(outlier: Outlier) -> list[str]:
    """Nothing, if the headline says as much."""
    verdict = outlier.verdict
    root = f" ({verdict.backend_cause})" if verdict.backend_cause else ""
    steps = " > ".join((outlier.server or "this server", *verdict.path))
    return [steps + root] if len(verdict.path) + bool(root) > 1 else []


def _time_lost(verdict: Verdict) -> list[str]:
    """Nothing, if one cause explains it all."""
    shares = [
        f"{pct}% {'unexplained' if cause == 'unknown' else cause}" for cause, pct in verdict.shares
    ]
    parts = [", ".join(shares)] if len(shares) > 1 else []
    if len(verdict.chain) > 1:
        parts.append(f"root to effect: {' > '.join(verdict.chain)}")
    return ["; ".join(parts)] if parts else []


def verdict_text(outlier: Outlier, zone: tzinfo | None) -> str:
    verdict = outlier.verdict
    when = local_time(outlier.start, zone).isoformat(" ", "milliseconds")
    where = f" on {outlier.server}" if outlier.server else ""
    lines = [
        f"{when}  {duration_text(outlier.size_ms)}{where}: {headline(outlier, zone)} "
        f"({verdict.cause}, {verdict.confidence} confidence)"
    ]
    for heading, sentences in verdict_sections(outlier):
        for number, sentence in enumerate(sentences):
            lines.append(f"  {'' if number else heading:{_LABEL_WIDTH}}{sentence}")
    return "".join(printable(line) + "\n" for line in lines)
