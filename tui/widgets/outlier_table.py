"""The outliers, under a title that counts them."""

from collections import Counter
from collections.abc import Callable, Iterator

from rich.text import Text

from lagscope.model.outliers import CAUSE_LETTERS, Outlier
from lagscope.model.text import counted
from lagscope.outputs.symptoms import what_happened
from lagscope.outputs.times import clock_text, local_time
from lagscope.tui.palette import BAD, COLOURS, WARNING
from lagscope.tui.state.outlier_list import ORDERS
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import rule, safe
from lagscope.tui.widgets.table import Column, TitledTable, amount

_Field = tuple[Column, Callable[[Outlier], Text]]
_SCROLLBAR = 1


class OutlierTable(TitledTable):
    def show(self, width: int) -> None:
        state, outliers = self._state, self._state.table
        rows, fields = outliers.rows, _fields(state, width - _SCROLLBAR)
        title = rule(_title(state, width), _note(state), width)
        self._title.show(title, *([] if rows else [safe(_why_none(state), "dim")]))
        self._table.show(
            [column for column, _ in fields],
            outliers.order,
            len(rows),
            lambda place: [cell_of(rows[place]) for _, cell_of in fields],
            outliers.place,
        )


def _fields(state: State, width: int) -> list[_Field]:
    before, after = list(_leading(state, width)), list(_readings(state, width))
    rest = width - sum(column.width + 1 for column, _ in (*before, *after))
    what = min(rest * 2 // 5, 38)
    why = min(rest - what - 2, 60)
    fields = [
        *before,
        (Column("what happened", what), lambda each: _what(state, each)),
        (Column("why", why), _why),
        *after,
    ]
    if (request := rest - what - why - 3) >= 20:
        fields.append((Column("slowest request", request), _request))
    return fields


def _leading(state: State, width: int) -> Iterator[_Field]:
    zone, roomy = state.zone, width >= 106
    first, last = (local_time(each, zone).date() for each in state.viewport.span)

    def start(outlier: Outlier) -> Text:
        mark = "▸" if outlier is state.table.selected else " "
        if first != last:
            return Text(f"{mark}{local_time(outlier.start, zone):%b %d %T}")
        return Text(mark + clock_text(outlier.start, zone, roomy))

    yield Column("start", 16 if first != last else 11 if roomy else 9), start
    yield Column("peak", 7, right=True), lambda each: safe(amount(each.size_ms, "ms"), "bold")
    if len(state.servers) > 1:
        yield Column("server", max(7, min(max(map(len, state.servers)), 14) + 3)), _servers
    if roomy:
        yield Column("cause", 11), _cause
        yield Column("sure", 5), lambda each: Text(each.verdict.confidence.replace("medium", "med"))


def _readings(state: State, width: int) -> Iterator[_Field]:
    if width >= 130 and state.sources("gc"):
        yield Column("GC", 7, True), lambda each: Text(amount(each.during.gc_ms, "ms"))
    if width >= 130 and state.sources("host"):
        yield Column("CPU", 4, True), lambda each: Text(amount(each.during.cpu_pct, "%"))
        yield Column("disk", 5, True), lambda each: Text(amount(each.during.disk_util_pct, "%"))


def _what(state: State, outlier: Outlier) -> Text:
    text = safe(what_happened(outlier))
    if repeats := state.table.repeats(outlier):
        mark = "▾" if state.table.is_open(outlier) else "▶"
        return safe(f"{mark} {repeats + 1:,} times: ", WARNING) + text
    return safe("NOW " * state.table.is_going_on(outlier), BAD) + text


def _why(outlier: Outlier) -> Text:
    return safe(outlier.verdict.headline, COLOURS[outlier.verdict.cause])


def _servers(outlier: Outlier) -> Text:
    return safe(outlier.server + (f" +{len(outlier.also_on)}" if outlier.also_on else ""))


def _cause(outlier: Outlier) -> Text:
    cause = outlier.verdict.cause
    return safe(f"{CAUSE_LETTERS[cause]} {cause}", COLOURS[cause])


def _request(outlier: Outlier) -> Text:
    if not outlier.operations:
        return safe("(the log was silent)" if outlier.stall_ms else "-", "dim")
    return safe(outlier.operations[0].request or outlier.operations[0].kind)


def _title(state: State, width: int) -> Text:
    found = state.table.found
    title = safe(counted(len(found), "outlier") if found else "Outliers", "bold")
    if state.table.search:
        title += safe(f" with {state.table.search!r}", WARNING)
    causes, room = Counter(each.verdict.cause for each in found), max(0, (width - 50) // 12)
    for cause, count in causes.most_common(room):
        title.append(f"  {count:,} ").append(cause, COLOURS[cause])
    return title.append(" …" * (0 < room < len(causes)))


def _note(state: State) -> Text:
    table = state.table
    is_lifted = table.order != "start" and any(map(table.is_new, table.rows[:1]))
    note = safe("new, then " * is_lifted + ORDERS[table.order].words if table.rows else "", "dim")
    if table.held and table.newcomers:
        note = safe(f"{table.newcomers:,} new at the end", WARNING)
    if table.place is not None:
        note.append(f"  {table.place + 1:,}/{len(table.rows):,}")
    return note


def _why_none(state: State) -> str:
    if state.loading or state.loader.busy:
        return "Still reading…"
    if wanted := state.table.search or state.condition:
        return f"None with {wanted!r}." + " Esc shows all." * (wanted != state.options.where_text)
    if not state.sources("access"):
        return "None: outliers are found in an access log, and none has been read."
    so_far = " so far" if state.session.live or state.playback.now else ""
    if not state.has_etimes:
        return f"No stall{so_far}. Slow requests cannot be seen without latency: i says more."
    return f"None{so_far}: nothing stands out from this server's usual response times."
