"""The page around the charts. Whatever may have come from a log passes through `safe`."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from lagscope import __version__
from lagscope.model.outliers import Outlier
from lagscope.model.text import counted, duration_text
from lagscope.outputs.report.charts import Chart, safe
from lagscope.outputs.report.facts import Facts, ServerFacts, Table
from lagscope.outputs.report.opening import GLOSSARY, opening_of
from lagscope.outputs.times import clock_text
from lagscope.outputs.verdict import (
    cause_name,
    harm_text,
    headline,
    path_steps,
    shape_table,
    shape_table_note,
    verdict_sections,
)

_MOST_INCIDENTS = 100
_MOST_EVENTS = 200
_MOST_SHAPES = 15
_LONGEST_LINE = 2000

Numbered = Sequence[tuple[int, Outlier]]


def report_html(facts: Facts) -> str:
    style = Path(__file__).with_name("report.css").read_text(encoding="utf-8")
    digest = b64encode(sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    body = "\n".join(_body(facts))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{safe(facts.title)}, {safe(facts.period)}</title>
<style>{style}</style>
<body><main>
{body}
</main></body>
</html>
"""


def _body(facts: Facts) -> Iterator[str]:
    incidents = list(enumerate(facts.incidents()[:_MOST_INCIDENTS], 1))
    yield f'<header><h1>{safe(facts.title)}</h1><p class="quiet">{safe(facts.period)}</p></header>'
    yield from _opening(facts)
    charts: list[Chart] = []
    for server in facts.servers:
        if len(facts.servers) > 1:
            yield f"<h2>{safe(server.title)}</h2>"
        charts.append(Chart(facts, server, charts))
        yield from _tiles(server)
        yield from _figure(
            charts[-1], server, [it for it in incidents if it[1].server == server.name]
        )
        if incidents and len(charts) == 1:
            yield from _incidents(facts, incidents)
    for server in facts.servers:
        yield from _tables(server)
    if caveats := facts.caveats():
        yield f'<h2>Notes</h2><ul class="card">{_each("li", caveats)}</ul>'
    yield "<h2>About this report</h2>"
    yield _folded("What the words mean", list(GLOSSARY.items()))
    for server in facts.servers:
        yield from _background(facts, server)
    yield (
        f'<footer class="quiet">Made by lagscope {__version__}. To look closer, open the zip file '
        "that this came from: <code>lagscope replay FILE.zip</code></footer>"
    )


def _opening(facts: Facts) -> Iterator[str]:
    kind, when, sentence, details, others = opening_of(facts)
    yield f'<section class="card opening {kind}"><p class="quiet">{safe(when)}</p>'
    yield f'<p class="lead">{safe(sentence)}</p><dl class="pairs">'
    for label, text in details.items():
        content = _path(facts.incidents()[0]) if label == "Path" else safe(text)
        yield f"<dt>{label}</dt><dd>{content}</dd>"
    if others:
        yield f'<dt class="also">Also</dt><dd class="also quiet">{_each("p", others)}</dd>'
    yield "</dl></section>"


def _tiles(server: ServerFacts) -> Iterator[str]:
    yield '<dl class="tiles">'
    for name, figure in server.figures().items():
        style = "card" + " failed" * (name == "Server errors" and figure != "0")
        yield f'<div class="{style}"><dt>{name}</dt><dd>{safe(figure)}</dd></div>'
    yield "</dl>"


def _figure(chart: Chart, server: ServerFacts, incidents: Numbered) -> Iterator[str]:
    if not chart.panes:
        return
    keys = ['<i class="key"></i>an incident; click its number'] if incidents else []
    if chart.outage:
        keys.append('<i class="key hatched"></i>most requests failed, or nobody was answered')
    if server.marks:
        keys.append('<i class="key dot"></i>an event; point at it to read it')
    remarks = []
    if (step_s := chart.step_s) > 1:
        remarks.append(f"Each step shows the worst second in {duration_text(1000 * step_s)}.")
    if zero := chart.zero_throughout():
        remarks.append(f"Zero throughout: {', '.join(zero)}.")
    if chart.shares_host:
        remarks.append("The host's charts are with an earlier server, on the same host.")
    if absent := chart.not_recorded():
        remarks.append(f"Not recorded: {', '.join(absent)}.")
    yield f'<figure class="card"><div>{chart.svg(incidents)}</div><figcaption class="quiet">'
    yield "".join(f"<span>{key}</span>" for key in keys)
    yield f"<p>{' '.join(remarks)}</p></figcaption></figure>"


def _incidents(facts: Facts, incidents: Numbered) -> Iterator[str]:
    yield f"<h2>{'Incidents, worst first' if incidents[1:] else 'The incident'}</h2>"
    headings = _each("span", ("", "Start", "What happened", "Why", "Confidence"))
    yield f'<div class="card incidents"><div class="row head">{headings}</div>'
    for number, outlier in incidents:
        cause, why = outlier.verdict.cause, headline(outlier, facts.zone)
        cells = facts.when(outlier), harm_text(outlier), why, outlier.verdict.confidence
        yield f'<details class="{cause}"{" open" * (number == 1)}><summary class="row">'
        yield f'<b class="badge">{number}</b>{_each("span", cells)}</summary>'
        # A browser opens the details around the target of a link.
        yield f'<dl class="pairs verdict" id="o{number}">'
        yield from (f"<dt>{label}</dt><dd>{it}</dd>" for label, it in _verdict(outlier).items())
        yield "</dl></details>"
    yield "</div>"
    if more := len(facts.outliers) - len(incidents):
        yield f'<p class="quiet">outliers.csv has {counted(more, "smaller one")} as well.</p>'


def _verdict(outlier: Outlier) -> dict[str, str]:
    """Markup, by label."""
    parts = {label: _each("p", texts) for label, texts in verdict_sections(outlier, complete=True)}
    if outlier.verdict.shares:
        parts["Time lost"] = _shares(outlier) + parts["Time lost"]
    if "Path" in parts:
        parts["Path"] = _path(outlier)
    if table := shape_table(outlier):
        parts["Hit hardest"] = _table(table) + _each("p", filter(None, [shape_table_note(outlier)]))
    for operation in outlier.operations[:1]:
        lines = [each[:_LONGEST_LINE] for each in (operation.request_line, operation.line) if each]
        parts |= {"In the log": _each("pre", lines)} if lines else {}
    return parts


def _shares(outlier: Outlier) -> str:
    bars, so_far = [], 0
    for cause, pct in outlier.verdict.shares:
        title = f"<title>{pct}% {cause_name(cause)}</title>"
        bars.append(f'<rect class="{cause}" x="{so_far}%" width="{pct}%" height="8">{title}</rect>')
        so_far += pct
    return f'<svg class="shares" height="8">{"".join(bars)}</svg>'


def _path(outlier: Outlier) -> str:
    return f'<ol class="path">{_each("li", path_steps(outlier))}</ol>'


def _tables(server: ServerFacts) -> Iterator[str]:
    where = server.name and f" on {safe(server.name)}"
    if errors := server.error_table():
        yield f'<h2>Errors{where}</h2><div class="card">{_table(errors)}</div>'
    if server.top:
        bars = [row.share_pct or 0 for row in server.top]
        yield f"<h2>Where the time went{where}</h2>"
        yield f'<div class="card wide request">{_table(server.top_table(_MOST_SHAPES), bars)}</div>'
    if (more := len(server.top) - _MOST_SHAPES) > 0:
        yield f'<p class="quiet after"><code>lagscope top</code> lists {more:,} more.</p>'


def _table(table: Table, bars_pct: Sequence[float] = ()) -> str:
    headings, *rows = table
    bars = (
        f'<td class="minor"><svg height="8"><rect width="{pct:.1f}%" height="8"/></svg></td>'
        for pct in bars_pct
    )
    body = "".join(f"<tr>{_each('td', row)}{next(bars, '')}</tr>" for row in rows)
    return f'<div class="figures"><table><tr>{_each("th", headings)}</tr>{body}</table></div>'


def _background(facts: Facts, server: ServerFacts) -> Iterator[str]:
    whose = f" of {server.name}" if server.name else ""
    sources = [(each.origin.source, each.title or each.kind, each.path) for each in server.sources]
    yield _folded(f"Inputs{whose}", sources)
    if marks := server.marks[:_MOST_EVENTS]:
        events = [(clock_text(each.time or 0, facts.zone), each.kind, each.text) for each in marks]
        yield _folded(f"Events{whose}", events)
    if server.settings:
        yield _folded(f"Settings{whose}", list(server.settings.values.items()))


def _folded(title: str, rows: Sequence[Sequence[str]]) -> str:
    table = "".join(f"<tr>{_each('td', row)}</tr>" for row in rows)
    return (
        f'<details class="card more"><summary>{safe(title)}</summary>'
        f"<table>{table}</table></details>"
    )


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{safe(text)}</{tag}>" for text in texts)
