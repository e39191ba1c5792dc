"""The page around the charts. Whatever may have come from a log passes through `safe`."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from lagscope import __version__
from lagscope.model.outliers import CAUSE_LETTERS, Cause, Outlier
from lagscope.model.text import counted, duration_text
from lagscope.outputs.report.charts import Chart, safe
from lagscope.outputs.report.facts import OUTLIER_HEADINGS, Facts, ServerFacts
from lagscope.outputs.times import clock_text
from lagscope.outputs.verdict import verdict_sections

_MOST_OUTLIERS = 100
_OPEN_AT_FIRST = 1
_MOST_EVENTS = 200
_MOST_SHAPES = 20
_LONGEST_LINE = 2000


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
    shown = [(f"o{number}", each) for number, each in enumerate(facts.outliers[:_MOST_OUTLIERS])]
    yield f'<header><h1>{safe(facts.title)}</h1><p class="quiet">{safe(facts.period)}</p></header>'
    yield f'<p class="lead">{safe(facts.lead)}</p>'
    for server in facts.servers:
        if len(facts.servers) > 1:
            yield f"<h2>{safe(server.title)}</h2>"
        yield from _overview(
            facts, server, [each for each in shown if each[1].server == server.name]
        )
    if shown:
        yield '<h2>Outliers, worst first</h2><div class="card outliers">'
        yield f'<div class="row head">{_each("span", ("", *OUTLIER_HEADINGS))}</div>'
        for number, (anchor, outlier) in enumerate(shown):
            yield from _verdict(facts, outlier, anchor, is_open=number < _OPEN_AT_FIRST)
        yield "</div>"
    if more := len(facts.outliers) - len(shown):
        yield f'<p class="quiet">outliers.csv has {counted(more, "smaller one")} as well.</p>'
    for server in (each for each in facts.servers if each.top):
        yield from _top(server)
    if caveats := facts.caveats():
        yield f"<h2>Notes</h2><ul>{_each('li', caveats)}</ul>"
    yield "<h2>What was read</h2>"
    for server in facts.servers:
        yield from _background(facts, server)
    yield (
        f'<footer class="quiet">Made by lagscope {__version__}. <code>lagscope replay</code> opens '
        "the dump that this came from.</footer>"
    )


def _overview(
    facts: Facts, server: ServerFacts, outliers: Sequence[tuple[str, Outlier]]
) -> Iterator[str]:
    tiles = (
        f"<div><dt>{name}</dt><dd>{each}</dd></div>" for name, each in server.figures().items()
    )
    yield f'<dl class="tiles">{"".join(tiles)}</dl>'
    chart = Chart(facts, server)
    if not chart.panes:
        return
    causes = dict.fromkeys(outlier.verdict.cause for _, outlier in outliers)
    remarks = [f"<span>{_badge(cause)} {cause}</span>" for cause in causes]
    if (step_s := chart.step_s) > 1:
        remarks.append(
            f"<span>Each step is the worst second of {duration_text(1000 * step_s)}.</span>"
        )
    if absent := chart.absent():
        remarks.append(f"<span>Not known: {', '.join(absent)}.</span>")
    yield f'<figure class="card">{chart.svg(outliers)}'
    yield f'<figcaption class="quiet">{"".join(remarks)}</figcaption></figure>'


def _verdict(facts: Facts, outlier: Outlier, anchor: str, *, is_open: bool) -> Iterator[str]:
    cause = outlier.verdict.cause
    yield f'<details{" open" if is_open else ""}><summary class="row">'
    yield f"{_badge(cause)}{_each('span', facts.cells(outlier))}</summary>"
    # A browser opens the details around the target of a link.
    yield f'<dl class="verdict {cause}" id="{anchor}">'
    for label, sentences in verdict_sections(outlier):
        yield f"<dt>{label}</dt><dd>{_each('p', sentences)}</dd>"
    for operation in outlier.operations[:1]:
        lines = [each[:_LONGEST_LINE] for each in (operation.request_line, operation.line) if each]
        yield f"<dt>In the log</dt><dd>{_each('pre', lines)}</dd>"
    yield "</dl></details>"


def _top(server: ServerFacts) -> Iterator[str]:
    headings, *rows = server.top_table(_MOST_SHAPES)
    yield f"<h2>Where the time went{server.name and f' on {safe(server.name)}'}</h2>"
    yield f'<div class="card top"><table><tr>{_each("th", (*headings, ""))}</tr>'
    for cells, row in zip(rows, server.top, strict=False):
        bar = f'<svg viewBox="0 0 100 8"><rect width="{row.share_pct or 0:.1f}" height="8"/></svg>'
        yield f"<tr>{_each('td', cells)}<td>{bar}</td></tr>"
    yield "</table></div>"
    if more := len(server.top) - len(rows):
        yield f'<p class="quiet"><code>lagscope top</code> lists {more:,} more.</p>'


def _background(facts: Facts, server: ServerFacts) -> Iterator[str]:
    whose = f" of {server.name}" if server.name else ""
    sources = [(each.origin.source, each.title or each.kind, each.path) for each in server.sources]
    yield _folded(f"Sources{whose}", sources)
    if marks := server.marks[:_MOST_EVENTS]:
        events = [(clock_text(each.time or 0, facts.zone), each.kind, each.text) for each in marks]
        yield _folded(f"Events{whose}", events)
    if server.settings:
        yield _folded(f"Settings{whose}", list(server.settings.values.items()))


def _folded(title: str, rows: Sequence[Sequence[str]]) -> str:
    table = "".join(f"<tr>{_each('td', row)}</tr>" for row in rows)
    return (
        f'<details class="card more"><summary>{safe(title)} <span class="quiet">{len(rows)}</span>'
        f"</summary><table>{table}</table></details>"
    )


def _badge(cause: Cause) -> str:
    return f'<b class="badge {cause}">{CAUSE_LETTERS[cause]}</b>'


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{safe(text)}</{tag}>" for text in texts)
