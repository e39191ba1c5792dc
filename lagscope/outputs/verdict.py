"""An outlier's verdict in plain text, ready to paste."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from lagscope.model.outliers import CAUSE_MEANINGS, EVERYONE, Cause, Outlier, Verdict
from lagscope.model.text import counted, duration_text, printable
from lagscope.outputs.brief.layout import clipped, short_figure, table_lines, wrapped
from lagscope.outputs.details import operation_text
from lagscope.outputs.terms import codes_text, key_text, terms_for
from lagscope.outputs.times import local_time

_MARGIN, _LABEL_WIDTH = "  ", 13
_WIDEST_SHAPE, _NARROWEST_SHAPE = 60, 12


def headline(outlier: Outlier, zone: tzinfo | None) -> str:
    """A lasting slowdown is told with the time that it began, which depends on the zone."""
    if outlier.sign != "shift":
        return outlier.verdict.headline
    since = "since" if outlier.ongoing else "from"
    return f"{outlier.verdict.headline} {since} {local_time(outlier.start, zone):%H:%M:%S}"


def harm_text(outlier: Outlier) -> str:
    """What the clients met with, as a sentence: `148 requests failed within 5 s.`"""
    noun = terms_for(outlier.impact.protocol).request
    slow, peak = outlier.slow_ops, duration_text(outlier.peak_ms or 0)
    lasted = duration_text(1000 * max(round(outlier.end - outlier.start), 1))
    held = "nobody was answered for" if outlier.who == EVERYONE else "clients were held up for"
    parts = {
        "stall": outlier.stall_ms and f"{held} {duration_text(outlier.stall_ms)}",
        "errors": outlier.errors and f"{counted(outlier.errors, noun)} failed within {lasted}",
        "slow": slow and f"{counted(slow, noun)} took {'up to ' * (slow > 1)}{peak}",
    }
    if outlier.sign == "shift":
        which = f" like {outlier.shape}" if outlier.shape else ""
        lasting = "and had not recovered" if outlier.ongoing else f"for {lasted}"
        return f"{noun.capitalize()}s{which} became slower, {lasting}."
    if outlier.sign == "slow":
        del parts["stall"]  # the gap was those requests missing
    told = [str(each) for each in (parts.pop(outlier.sign), *parts.values()) if each]
    text = "; ".join(told) or f"the server paused for {duration_text(outlier.size_ms)}"
    return f"{text[0].upper()}{text[1:]}{'. It was still going on' * outlier.ongoing}."


def verdict_sections(
    outlier: Outlier, *, complete: bool = False
) -> Iterator[tuple[str, Sequence[str]]]:
    """Each heading that has anything under it, with its sentences. They may hold log text.

    Unless `complete`, what the headline or the evidence already says is left out.
    """
    verdict, impact = outlier.verdict, outlier.impact
    is_example = outlier.sign == "errors"
    sections = {
        "Time lost": _time_lost(verdict, complete),
        "Path": _path(outlier, complete),
        "Errors": [codes_text(impact.error_codes, impact.protocol)] * complete,
        "Usually": [_usually(outlier)],
        "Evidence": verdict.evidence,
        "For example" if is_example else "Slowest": map(operation_text, outlier.operations[:1]),
        "In common": outlier.in_common,
        "Ruled out": verdict.ruled_out,
        "Not checked": verdict.not_checked,
        "Next": [verdict.next_step],
    }
    filled = ((heading, list(filter(None, each))) for heading, each in sections.items())
    return ((heading, sentences) for heading, sentences in filled if sentences)


def path_steps(outlier: Outlier) -> list[str]:
    """From this server to the back end that the wait ended in. Empty if there was none."""
    verdict = outlier.verdict
    steps = [outlier.server or "this server", *verdict.path] if verdict.path else []
    if steps and verdict.backend_cause:
        steps[-1] += f" ({verdict.backend_cause})"
    return steps


def cause_name(cause: Cause) -> str:
    return "unexplained" if cause == "unknown" else cause


def shape_table(outlier: Outlier) -> list[tuple[str, ...]]:
    """The shapes that were hit hardest, after a row of headings. Empty if there were none."""
    shapes = outlier.impact.shapes
    columns = {
        terms_for(outlier.impact.protocol).request: [key_text(s.shape, "shape") for s in shapes],
        "count": [f"{each.ops:,}" for each in shapes],
        "failed": [f"{each.errors:,}" if each.errors else "-" for each in shapes],
        "median": [short_figure("_ms", each.p50_ms) for each in shapes],
        "usual": [short_figure("_ms", each.usual_ms) for each in shapes],
        "peak": [short_figure("_ms", each.peak_ms) for each in shapes],
        "share": [short_figure("_pct", each.share_pct) for each in shapes],
    }
    if outlier.sign == "errors":  # how quickly they failed would read as good news
        columns = dict(list(columns.items())[:3])
    known = {heading: cells for heading, cells in columns.items() if set(cells) - {"-"}}
    return [tuple(known), *zip(*known.values(), strict=True)] if shapes else []


def shape_table_note(outlier: Outlier) -> str:
    """The shapes of a very long incident are counted at its start only."""
    counted_s = outlier.impact.until - outlier.start
    is_part = outlier.impact.shapes and outlier.impact.until < outlier.end
    return f"Counted over the first {duration_text(1000 * round(counted_s))}." if is_part else ""


def verdict_text(outlier: Outlier, zone: tzinfo | None, width: int | None = None) -> str:
    """Wrapped only if there is a `width`."""
    verdict = outlier.verdict
    when = local_time(outlier.start, zone).isoformat(" ", "milliseconds")
    size = f"  {duration_text(outlier.size_ms)}" if outlier.sign in ("slow", "stall") else ""
    where = f" on {outlier.server}" if outlier.server else ""
    title = (
        f"{when}{size}{where}: {headline(outlier, zone)} "
        f"({verdict.cause}, {verdict.confidence} confidence)"
    )
    lines = wrapped(title, width, indent=_MARGIN * 2) if width else [title]
    room = width and width - len(_MARGIN) - _LABEL_WIDTH
    sections = {"Impact": [harm_text(outlier)], **dict(verdict_sections(outlier, complete=True))}
    texts = {
        heading: [line for each in sentences for line in (wrapped(each, room) if room else [each])]
        for heading, sentences in sections.items()
    }
    next_step = texts.pop("Next", [])
    for heading, text in (*texts.items(), ("Top", _top_lines(outlier, room)), ("Next", next_step)):
        lines += (f"{_MARGIN}{heading * (not n):{_LABEL_WIDTH}}{it}" for n, it in enumerate(text))
    return "".join(printable(line) + "\n" for line in lines)


def _top_lines(outlier: Outlier, width: int | None) -> list[str]:
    if not (rows := shape_table(outlier)):
        return []
    figures = range(1, len(rows[0]))
    taken = sum(2 + max(len(row[at]) for row in rows) for at in figures)
    room = max(width - taken, _NARROWEST_SHAPE) if width else _WIDEST_SHAPE
    lines = table_lines([(clipped(row[0], room), *row[1:]) for row in rows], room + taken, figures)
    return [*lines, *filter(None, [shape_table_note(outlier)])]


def _usually(outlier: Outlier) -> str:
    sentences = []
    if outlier.shape and outlier.usual_ms is not None:
        usual = duration_text(outlier.usual_ms) if outlier.usual_ms else "under 1 ms"
        sentences.append(f"{outlier.shape} takes {usual}.")
    if spared := outlier.impact.spared:
        sentences.append(f"{' and '.join(spared)} {'were' if spared[1:] else 'was'} not affected.")
    return " ".join(sentences)


def _path(outlier: Outlier, complete: bool) -> list[str]:
    steps = path_steps(outlier)
    is_news = len(steps) > 2 or outlier.verdict.backend_cause
    return [" > ".join(steps)] if complete or is_news else []


def _time_lost(verdict: Verdict, complete: bool) -> list[str]:
    shares = [f"{pct}% {cause_name(cause)}" for cause, pct in verdict.shares]
    chain = f"root to effect: {' > '.join(verdict.chain)}" if len(verdict.chain) > 1 else ""
    if not complete:
        return ["; ".join(filter(None, (", ".join(shares) if shares[1:] else "", chain)))]
    meanings = (CAUSE_MEANINGS[cause] for cause, _ in verdict.shares)
    return [*map("{} ({})".format, shares, meanings), chain]
