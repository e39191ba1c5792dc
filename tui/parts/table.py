"""The outlier table. Only the visible rows are ever put into words."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lagscope.model.outliers import Outlier
from lagscope.model.text import counted
from lagscope.outputs.scales import amount_text
from lagscope.outputs.times import clock_text, local_time
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import Line, Span, Target, aimed, highlighted, padded, span
from lagscope.tui.drawing.palette import CAUSE_LOOKS, WARNING
from lagscope.tui.state.screen_state import State


class _Column(NamedTuple):
    heading: str
    width: int
    text: Callable[[Outlier], str]
    right: bool = False


def outlier_section(state: State, room: Room) -> Section:
    table = state.table
    keep = table.place if table.has_selection else None
    places = table.scroller.shown(len(table.rows), room.rows - 2, keep)
    if not places:
        return Section([span("Outliers", "bold")], [[span(_why_none(state), "dim")]], room.rows)
    columns = _columns(state, room.width)
    headings = [padded(each.heading, each.width, right=each.right) for each in columns]
    gap = _gap(room.width)
    lines = [[Span(" " + gap.join(headings), "dim")]]
    for place in places:
        line = _row(table.rows[place], columns, gap)
        if place == keep:
            line = highlighted([Span("▸"), *line[1:]], room.width)
        lines.append(aimed(line, Target("outlier", number=place)))
    return Section(_title(state, room.width), lines, room.rows, _note(state))


def _gap(width: int) -> str:
    return " " if width < 130 else "  "


def _row(outlier: Outlier, columns: Sequence[_Column], gap: str) -> Line:
    styles = {" cause": CAUSE_LOOKS[outlier.verdict.cause].colour, "peak": "bold"}
    cells = (
        Span(padded(text(outlier), width, right=right) + gap, styles.get(heading, ""))
        for heading, width, text, right in columns
    )
    *line, last = (Span(" "), *cells)
    return [*line, last._replace(text=last.text.rstrip())]


def _columns(state: State, width: int) -> list[_Column]:
    narrow = width < 106
    columns = [_start_column(state, narrow), _Column("peak", 7, _size, right=True)]
    if len(state.servers) > 1:
        longest = min(max(map(len, state.servers)), 14)
        columns.append(_Column(" server", max(6, longest + 3) + 1, _servers))
    columns += [
        _Column(" cause", 12, _cause),
        _Column("sure", 4, lambda each: each.verdict.confidence.replace("medium", "med")),
        _Column("GC", 7, lambda each: _reading(each.during.gc_ms, "ms"), right=True),
        _Column("CPU", 4, lambda each: _reading(each.during.cpu_pct, "%"), right=True),
        _Column("disk", 4, lambda each: _reading(each.during.disk_util_pct, "%"), right=True),
    ]
    if width >= 150:
        columns += [
            _Column("wait", 7, lambda each: _reading(each.during.disk_await_ms, "ms"), right=True),
            _Column("who", 12, lambda each: each.who),
        ]
    gap = len(_gap(width))
    rest = width - 1 - sum(each.width + gap for each in columns)
    if not narrow:
        why = min(rest * 11 // 20, 56)
        columns.append(_Column(" why", why, lambda each: f" {each.verdict.headline}"))
        rest -= why + gap
    return [*columns, _Column(" slowest request", rest, lambda each: f" {_request(each)}")]


def _start_column(state: State, narrow: bool) -> _Column:
    first, last = (local_time(each, state.zone).date() for each in state.viewport.span)
    if first != last:
        return _Column("start", 15, lambda each: f"{local_time(each.start, state.zone):%b %d %T}")
    width = 8 if narrow else 10
    return _Column("start", width, lambda each: clock_text(each.start, state.zone, not narrow))


def _size(outlier: Outlier) -> str:
    return _reading(outlier.size_ms, "ms")


def _servers(outlier: Outlier) -> str:
    return f" {outlier.server}" + (f" +{len(outlier.also_on)}" if outlier.also_on else "")


def _cause(outlier: Outlier) -> str:
    return f" {CAUSE_LOOKS[outlier.verdict.cause].letter} {outlier.verdict.cause}"


def _reading(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    if unit == "ms" and 1000 <= value < 10_000:
        return f"{value / 1000:.1f} s"  # so that a sorted column reads as sorted
    if unit == "ms" and 0 < value < 0.1:
        return "<0.1 ms"
    return f"{value:.0f}%" if unit == "%" else amount_text(value, unit)


def _request(outlier: Outlier) -> str:
    if not outlier.operations:
        return "(the log was silent)" if outlier.stall_ms else "-"
    return outlier.operations[0].request or outlier.operations[0].kind


def _title(state: State, width: int) -> Line:
    rows = state.table.rows
    title = [span(counted(len(rows), "outlier"), "bold")]
    if state.table.search:
        title.append(span(f" with {state.table.search!r}", WARNING))
    causes = Counter(each.verdict.cause for each in rows).most_common(max(0, (width - 50) // 12))
    for cause, count in causes:
        title += [span(f"  {count:,} "), span(cause, CAUSE_LOOKS[cause].colour)]
    return title


def _note(state: State) -> Line:
    table = state.table
    note = [span(table.order, "dim")]
    if table.held and table.newcomers:
        note = [span(f"{table.newcomers:,} new at the end", WARNING)]
    if table.has_selection:
        note.append(span(f"  {table.place + 1:,}/{len(table.rows):,}"))
    return note


def _why_none(state: State) -> str:
    if state.table.search:
        return f"None with {state.table.search!r}. Esc shows all."
    if state.loading or state.loader.busy:
        return "Still reading…"
    if not state.sources("access"):
        return "None: outliers are found in an access log, and none has been read."
    so_far = " so far" if state.session.live or state.playback.now else ""
    if not state.has_etimes:
        return f"No stall{so_far}. Slow requests cannot be seen without latency: i says more."
    return f"None{so_far}: nothing stands out from this server's usual response times."
