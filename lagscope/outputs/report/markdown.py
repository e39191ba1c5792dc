"""A dump's summary, ready to paste into a ticket."""

import re
from collections.abc import Iterator, Sequence

from lagscope import __version__
from lagscope.model.outliers import Outlier
from lagscope.model.text import counted, printable
from lagscope.outputs.report.facts import Facts, ServerFacts
from lagscope.outputs.report.opening import opening_of
from lagscope.outputs.verdict import (
    harm_text,
    headline,
    shape_table,
    shape_table_note,
    verdict_sections,
)

_MOST_ROWS = 15
_MOST_VERDICTS = 5
_MOST_SHAPES = 10
_LONGEST_TEXT = 500
_MARKUP = re.compile(r"[\\`*_\[\]|~$#!]|^[-+=]|(?<=^\d)[.)](?= )")
# Trackers make links of these, and notify whoever is named, even without markup.
_LINKED = re.compile(r"(?<=\w)(?=://)|(?<=www)(?=\.)|(?<=@)(?=\w)", re.IGNORECASE)
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_BREAK = "<!-- -->"


def summary_markdown(facts: Facts) -> str:
    return "\n\n".join(_blocks(facts)) + "\n"


def _blocks(facts: Facts) -> Iterator[str]:
    yield f"# {_text(facts.title)}, {facts.period}"
    _, when, sentence, details, _ = opening_of(facts)
    yield f"**{_text(sentence)}**" + (f" At {_text(when)}." if when else "")
    if details:
        yield "\n".join(_item(label, [text]) for label, text in details.items())
    for server in facts.servers:
        figures = {"Server": server.title} if len(facts.servers) > 1 else {}
        if figures := figures | server.figures():
            yield _table([tuple(figures), tuple(figures.values())])
    yield from _incidents(facts, facts.incidents())
    for server in facts.servers:
        yield from _tables(server)
    if caveats := facts.caveats():
        yield "## Notes"
        yield "\n".join(f"- {_text(each)}" for each in caveats)
    yield (
        f"Made by lagscope {__version__}. report.html, in the same zip file, has the charts, and "
        "`lagscope replay FILE.zip` opens it all."
    )


def _incidents(facts: Facts, incidents: Sequence[Outlier]) -> Iterator[str]:
    rows = [
        (facts.when(each), harm_text(each), headline(each, facts.zone), each.verdict.confidence)
        for each in incidents[:_MOST_ROWS]
    ]
    if rows:
        yield f"## {'Incidents, worst first' if rows[1:] else 'The incident'}"
    if rows[1:]:
        yield _table([("Start", "What happened", "Why", "Confidence"), *rows])
    if more := len(incidents) - len(rows):
        yield f"outliers.csv has {counted(more, 'smaller one')} as well."
    for outlier, (when, harm, why, _) in zip(incidents[:_MOST_VERDICTS], rows, strict=False):
        yield f"### {_text(when)}: {_text(why)}"
        yield _text(harm)
        yield "\n".join(_item(*each) for each in verdict_sections(outlier, complete=True))
        if table := shape_table(outlier):
            yield from filter(None, (_table(table), shape_table_note(outlier)))


def _tables(server: ServerFacts) -> Iterator[str]:
    where = f" on {_text(server.name)}" if server.name else ""
    if errors := server.error_table():
        yield f"## Errors{where}"
        yield _table(errors)
    if server.top:
        yield f"## Where the time went{where}"
        yield _table(server.top_table(_MOST_SHAPES))


def _item(label: str, sentences: Sequence[str]) -> str:
    between = "\n  - " if sentences[1:] else " "
    return between.join((f"- **{label}:**", *map(_text, sentences)))


def _table(rows: Sequence[Sequence[str]]) -> str:
    headings, *others = ([_text(cell) for cell in row] for row in rows)
    lines = [headings, ["---"] * len(headings), *others]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _text(text: str) -> str:
    """Escape the text, so that it looks the same when rendered and makes no markup or link."""
    text = printable(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…").strip()
    return _LINKED.sub(_BREAK, _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES))
