"""Beneath the table: the verdict on an outlier, or else what happened at the cursor."""

from collections.abc import Iterable, Sequence
from datetime import tzinfo
from heapq import nlargest

from rich.text import Text

from lagscope.model.inputs import Window
from lagscope.model.outliers import Outlier
from lagscope.outputs.details import operation_text, stop_text
from lagscope.outputs.times import clock_text
from lagscope.outputs.verdict import cause_name, verdict_sections
from lagscope.tui.charts.timing import moment_text
from lagscope.tui.palette import COLOURS, EVENT
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import LABEL_WIDTH, fitted, rule, safe
from lagscope.tui.widgets.lines import Lines

Section = tuple[str, Sequence[Text]]

# Where rows are short, the first of these get one first.
_MOST_NEEDED = ("Time lost", "Path", "Evidence", "Next", "Usually", "Errors", "Slowest")
_BAR_WIDTH = 24


class VerdictPanel(Lines):
    def show_state(self, state: State, width: int, height: int) -> None:
        if outlier := state.shown_outlier:
            title = Text("" if state.table.selected else "Latest: ") + title_of(outlier, state.zone)
            note = safe(f"{outlier.verdict.confidence} confidence", "dim")
            sections = sections_of(outlier)
        else:
            axis, moment = state.viewport.axis, state.viewport.moment
            title, note = safe(f"At {moment_text(moment, axis, state.zone)}", "bold"), Text()
            sections = _at_cursor(state, axis.cell_at(moment))
        self.show(rule(title, note, width), *self._fitted(sections, width, height - 1))

    def _fitted(self, sections: Sequence[Section], width: int, rows: int) -> list[Text]:
        """As much of each section as fits. Each gets its first line before any gets a second."""
        room = max(1, width - LABEL_WIDTH)
        blocks = [
            (label, [line for text in texts[:rows] for line in text.wrap(self.app.console, room)])
            for label, texts in sections
        ]
        ranks = {label: rank for rank, label in enumerate(_MOST_NEEDED)}
        turns = sorted(
            (depth + ranks.get(label, 8) / 3, number)
            for number, (label, lines) in enumerate(blocks)
            for depth in range(min(len(lines), rows))
        )
        served = [number for _, number in turns[: max(rows, 0)]]
        shown = []
        for number, (label, lines) in enumerate(blocks):
            for depth, line in enumerate(lines[: served.count(number)]):
                line.rstrip()
                if depth + 1 == served.count(number) < len(lines):
                    line.append(" ").append(lines[depth + 1]).append(" …")
                    line.truncate(room, overflow="ellipsis")
                shown.append(fitted(safe("" if depth else label, "bold"), LABEL_WIDTH) + line)
        return shown


def title_of(outlier: Outlier, zone: tzinfo | None) -> Text:
    verdict = outlier.verdict
    server = f" on {outlier.server}" if outlier.server else ""
    when = safe(f"{clock_text(outlier.start, zone, tenths=True)}{server}  ", "bold")
    return when + safe(verdict.headline, f"bold {COLOURS[verdict.cause]}")


def sections_of(outlier: Outlier) -> list[Section]:
    sections: dict[str, Sequence[Text]] = {
        label: [safe(each, "" if label in _MOST_NEEDED else "dim") for each in sentences]
        for label, sentences in verdict_sections(outlier, complete=True)
    }
    if shares := outlier.verdict.shares:
        words = ", ".join(f"{pct}% {cause_name(cause)}" for cause, pct in shares)
        chain = "; " + " > ".join(outlier.verdict.chain) if outlier.verdict.chain[1:] else ""
        sections["Time lost"] = [_share_bar(outlier) + f"  {words}{chain}"]
    return list(sections.items())


def _share_bar(outlier: Outlier) -> Text:
    """Neighbours differ in shade too, for a terminal without colours."""
    bar, so_far = Text(), 0
    for number, (cause, pct) in enumerate(outlier.verdict.shares):
        so_far += pct
        shade = "░" if cause == "unknown" else "█▓"[number % 2]
        bar.append(shade * (round(so_far * _BAR_WIDTH / 100) - len(bar)), COLOURS[cause])
    return bar


def _at_cursor(state: State, cell: Window) -> list[Section]:
    marks = state.view.marks(state.server, cell)[:20]
    events = (f"{EVENT} {clock_text(each.time or 0, state.zone)} {each.text}" for each in marks)
    listed: dict[str, Iterable[str]] = {"Events": events}
    if detail := state.loader.detail(state.server, cell):
        tallies = detail.tallies(state.server, cell)
        operations = (each for tally in tallies for each in tally.slowest)
        slowest = nlargest(5, operations, key=lambda each: each.etime_ns or 0)
        samples = [] if slowest else [each.first for each in tallies[:5] if each.first]
        stops = nlargest(3, detail.stops(state.server, cell), key=lambda each: each.duration_s)
        listed["Slowest"] = map(operation_text, slowest)
        listed["For example"] = map(operation_text, samples)
        listed["Pauses"] = (stop_text(stop, state.zone) for stop in stops)
        empty = "No timed operation ended here." if tallies else _why_silent(state, cell)
    else:
        empty = "Reading…" if state.loader.busy else "Zoom in with + to see single operations."
    sections = [(label, list(map(safe, texts))) for label, texts in listed.items()]
    return [each for each in sections if each[1]] or [("", [safe(empty, "dim")])]


def _why_silent(state: State, cell: Window) -> str:
    logs = (each for each in state.view.sources(state.server) if each.source.kind == "access")
    ends = [each.covered.end for each in logs if each.covered]
    if state.session.live and ends and max(ends) < cell.end:
        return "The log has not been written this far yet."
    return "Nothing here meets the filter." if state.condition else "Nothing was logged."
