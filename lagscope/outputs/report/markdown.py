"""A dump's summary, ready to paste into a ticket."""

import re
from collections.abc import Iterable, Iterator, Sequence

from lagscope import __version__
from lagscope.model.outliers import Outlier
from lagscope.model.text import counted, duration_text, printable
from lagscope.outputs.report.facts import OUTLIER_HEADINGS, Facts
from lagscope.outputs.verdict import verdict_sections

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
    yield _text(facts.lead)
    for server in facts.servers:
        figures = {"Server": server.title} if len(facts.servers) > 1 else {}
        if figures := figures | server.figures():
            yield _table(list(figures), [list(figures.values())])
    if facts.outliers:
        yield "## Outliers"
        yield _table(OUTLIER_HEADINGS, map(facts.cells, facts.outliers[:_MOST_ROWS]))
    if (more := len(facts.outliers) - _MOST_ROWS) > 0:
        yield f"outliers.csv has {counted(more, 'smaller one')} as well."
    for outlier in facts.outliers[:_MOST_VERDICTS]:
        yield from _verdict(facts, outlier)
    for server in (each for each in facts.servers if each.top):
        yield f"## Where the time went{_text(server.name) and f' on {_text(server.name)}'}"
        headings, *rows = server.top_table(_MOST_SHAPES)
        yield _table(headings, rows)
    if caveats := facts.caveats():
        yield "## Notes"
        yield "\n".join(f"- {_text(each)}" for each in caveats)
    yield f"Made by lagscope {__version__}. `lagscope replay` opens the dump that this came from."


def _verdict(facts: Facts, outlier: Outlier) -> Iterator[str]:
    heading = f"{facts.when(outlier)}, {duration_text(outlier.size_ms)}: {outlier.verdict.headline}"
    yield f"### {_text(heading)}"
    yield "\n".join(
        f"- **{label}:** {' '.join(map(_text, sentences))}"
        for label, sentences in verdict_sections(outlier)
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _text(text: str) -> str:
    """It reads the same once rendered, and does nothing."""
    text = printable(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…").strip()
    return _LINKED.sub(_BREAK, _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES))
