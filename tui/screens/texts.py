"""What the pages of text say."""

from collections.abc import Callable, Iterable, Mapping

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lagscope.collector.snapshot import SourceStatus
from lagscope.model.inputs import ALL_TIME
from lagscope.model.outliers import CAUSE_LETTERS, CAUSE_MEANINGS
from lagscope.model.text import counted, duration_text
from lagscope.outputs.details import operation_text, overview, process_text, stop_text
from lagscope.outputs.panes import DEFAULT_PANES
from lagscope.outputs.times import local_time, window_text
from lagscope.outputs.verdict import harm_text
from lagscope.tui import palette
from lagscope.tui.charts.traces import Tracer
from lagscope.tui.keys import KEY_GROUPS
from lagscope.tui.palette import BAD, COLOURS, EVENT, KEY, WARNING
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import labelled, safe
from lagscope.tui.widgets.status import KIND_NAMES
from lagscope.tui.widgets.verdict import Section, sections_of, title_of

Document = tuple[Text, RenderableType]  # a title and a body

_MARKS_SHOWN = 50
_SIGNS = (
    ("▁▄█", "the cell's worst second"),
    (palette.ZERO * 3, "zero"),
    (palette.GAP * 3, "a gap: the source does not say"),
    (palette.UNWRITTEN * 3, "not written or not read yet"),
    ("blank", "nothing to measure"),
    (EVENT, "rotation, restart or change"),
    ("+2", "also on two other servers"),
)


def _section(label: str, texts: Iterable[str], style: str = "") -> Section:
    return label, [safe(text, style) for text in texts if text]


def _spaced(blocks: Iterable[Iterable[Section]]) -> Group:
    grids = (grid for grid in map(labelled, blocks) if grid.row_count)
    return Group(*(each for grid in grids for each in (grid, "")))


def _details(state: State) -> Document:
    outlier, zone = state.table.selected, state.zone
    if outlier is None:
        gone = "Later lines showed that this was no outlier. Esc goes back."
        return safe("Details", "bold"), safe(gone, "dim")
    slowest = [
        text
        for each in outlier.operations
        for text in (
            safe(operation_text(each)),
            safe(each.request_line or "", "dim"),
            safe(each.line, "dim"),
        )
    ]
    facts = {"Impact": harm_text(outlier), **overview(outlier, zone)}
    blocks: list[list[Section]] = [
        [_section(label, [text]) for label, text in facts.items()],
        *([each] for each in sections_of(outlier) if each[0] not in ("Slowest", "For example")),
        [_section("Pauses", (stop_text(stop, zone) for stop in outlier.stops))],
        [_section("Processes", map(process_text, outlier.processes))],
        [("Slowest", slowest)],
    ]
    return title_of(outlier, zone), _spaced(blocks)


def _sources(state: State) -> Document:
    view, server = state.view, state.server
    settings = view.settings(server)
    warnings = [note.text for note in view.warnings()] + list(settings.warnings if settings else ())
    tracer = Tracer(state, server, state.viewport.axis)
    absences = {tracer.absence(pane): pane.name for pane in reversed(DEFAULT_PANES)}
    events = (
        f"{EVENT} {local_time(mark.time or 0, state.zone):%b %d %T} {mark.text}"
        for mark in view.marks(server, ALL_TIME)[-_MARKS_SHOWN:]
    )
    values = (f"{name} = {value}" for name, value in (settings.values if settings else {}).items())
    blocks = [
        [_section("Warnings", dict.fromkeys(warnings), WARNING)],
        [_section("Notes", state.options.remarks)],
        [_section("Not charted", (f"{name}: {why}" for why, name in absences.items() if why))],
        *(_source(state, status) for status in view.sources(server)),
        [_section("Events", events)],
        [_section("Settings", values)],
    ]
    return safe("Sources and settings", "bold"), _spaced(blocks)


def _source(state: State, status: SourceStatus) -> list[Section]:
    source = status.source
    kind = KIND_NAMES.get(source.kind, source.kind)
    name = " ".join(filter(None, (source.title, source.format and f"({source.format})")))
    covered = [window_text(status.covered, state.zone)] if status.covered else []
    if (lag := state.lag_s(status)) is not None:
        covered.append(f"{duration_text(1000 * round(lag))} behind" if lag >= 1 else "up to date")
    if source.buffer_s:
        covered.append(f"the server may hold lines back for {source.buffer_s:g} s")
    unread = f"{counted(status.unread_lines, 'line')} could not be read" * (status.unread_lines > 0)
    return [
        _section(kind, [name or kind], KEY),
        _section("  path", [source.path]),
        _section("  covers", [", ".join(covered)]),
        _section("  waiting", [source.waiting], WARNING),
        _section("  unread", [unread], BAD),
        _section("  clock", [source.anchor], WARNING if source.anchor_is_guess else ""),
        _section("  assumed", source.assumptions),
        _section("  advice", source.advice),
    ]


def _help(state: State) -> Document:
    arrows = "Lt Rt" if state.options.ascii else "← →"  # in ASCII they would pass for < and >
    groups = {
        title: [(key.label.replace("← →", arrows), key.meaning) for key in keys]
        for title, keys in KEY_GROUPS.items()
    }
    groups["Screen"] += [("Ctrl+P", "find a command, or a theme"), ("q", "quit; also Ctrl+C")]
    groups["In the charts"] = list(_SIGNS)
    causes = [
        Text.assemble((f"{CAUSE_LETTERS[cause]} {cause:10}", f"bold {COLOURS[cause]}"), meaning)
        for cause, meaning in CAUSE_MEANINGS.items()
    ]
    tables = Columns([_key_table(*each) for each in groups.items()], padding=(1, 3), equal=True)
    heading = safe("Causes, marked above the charts", "bold")
    return safe("Help", "bold"), Group(tables, "", heading, *causes)


def _key_table(title: str, entries: Iterable[tuple[str, str]]) -> Group:
    grid = Table.grid(padding=(0, 1))
    for sign, meaning in entries:
        grid.add_row(safe(sign.ljust(6), KEY), safe(meaning))
    return Group(safe(title, "bold"), grid)


DOCUMENTS: Mapping[str, Callable[[State], Document]] = {
    "details": _details,
    "sources": _sources,
    "help": _help,
}
