"""Where the time went: a row for each shape, client or other key."""

from collections.abc import Callable

from rich.text import Text

from lagscope.analysis.top import TopRow
from lagscope.model.inputs import Window
from lagscope.model.text import counted
from lagscope.outputs.scales import Scale, count_text
from lagscope.outputs.terms import key_text
from lagscope.outputs.times import window_text
from lagscope.tui.charts.bars import bar_rows
from lagscope.tui.palette import BAD, ETIME, GOOD, WARNING
from lagscope.tui.state.screen_state import State
from lagscope.tui.state.top_list import SPARK_CELLS, TopList
from lagscope.tui.text import rule, safe
from lagscope.tui.widgets.table import Column, TitledTable, amount

_Field = tuple[Column, Callable[[TopRow], Text]]
_NOTABLE_CHANGE = 1.5
_WIDEST_KEY = 70


class TopTable(TitledTable):
    def show(self, width: int) -> None:
        state, top, picked = self._state, self._state.top, self._state.table.selected
        subject, window = _range(state)
        top.by_median = not state.viewport.chosen and bool(picked and picked.sign == "shift")
        if state.sources("access"):
            top.count(state.server, window, state.loader.where)
        when = window_text(top.window or window, state.zone, dated=False)
        title = safe(f"Top by {top.by} in {subject}", "bold").append(f"  {when}")
        total = counted(sum(row.ops for row in top.rows), "operation") if top.rows else ""
        remark = safe(_remark(state), WARNING if top.counted else "dim")
        note = safe(state.in_users_words(total)) + safe("  b regroups" * bool(total), "dim")
        self._title.show(rule(title, note, width), *filter(None, [remark]))
        rows, fields = top.rows, _fields(state, width - 1)
        self._table.show(
            [column for column, _ in fields],
            top.order,
            len(rows),
            lambda place: [cell_of(rows[place]) for _, cell_of in fields],
            top.place if rows else None,
        )


def _range(state: State) -> tuple[str, Window]:
    if state.viewport.chosen:
        return "this range", state.viewport.chosen
    if outlier := state.table.selected:
        return "this outlier", Window(outlier.start // 1, outlier.end // 1 + 1)
    return "this window", state.viewport.visible


def _remark(state: State) -> str:
    if not state.sources("access"):
        return "Operations are counted in an access log, and none has been read."
    if (found := state.top.counted) is None:
        return "Counting…"
    return found.caveat or ("" if found.rows else "No operations here.")


def _fields(state: State, width: int) -> list[_Field]:
    top, roomy = state.top, width >= 110
    fields: list[_Field] = [
        (Column("count", 6, True), lambda row: Text(count_text(row.ops))),
        (
            Column("errors", 7, True),
            lambda row: safe(count_text(row.errors), BAD * bool(row.errors)),
        ),
        (Column("total", 8, True), lambda row: Text(amount(row.total_ms, "ms"))),
        (Column("share", 5, True), lambda row: safe(amount(row.share_pct, "%"), "bold")),
        (Column("p50", 8, True), lambda row: Text(amount(row.p50_ms, "ms"))),
        (Column("p99", 8, True), lambda row: Text(amount(row.p99_ms, "ms"))),
        (Column("peak", 8, True), lambda row: Text(amount(row.peak_ms, "ms"))),
        (Column("change", 7, True), lambda row: _change(top, row)),
    ]
    if not roomy:
        fields = [each for each in fields if each[0].heading not in ("total", "p50", "peak")]
    spark = SPARK_CELLS if roomy else SPARK_CELLS // 2
    fields.append((Column("time spent", spark + 1), lambda row: _sparkline(top, row, spark)))
    rest = width - 1 - sum(column.width + 1 for column, _ in fields)
    source = next(iter(state.sources("access")), None)

    def key(row: TopRow) -> Text:
        mark = "▸" if row is top.rows[top.place] else " "
        return safe(mark + key_text(row.key, top.by, source), "" if row.key else "dim")

    return [(Column(top.by, max(8, min(rest, _WIDEST_KEY))), key), *fields]


def _change(top: TopList, row: TopRow) -> Text:
    if (ratio := top.change(row)) is None:
        is_new = top.counted and top.counted.before and row.key not in top.counted.before
        return safe("new", WARNING) if is_new else safe("-", "dim")
    style = BAD if ratio >= _NOTABLE_CHANGE else GOOD if ratio <= 1 / _NOTABLE_CHANGE else "dim"
    return safe(f"×{ratio:,.0f}" if ratio >= 10 else f"×{ratio:.2g}", style)


def _sparkline(top: TopList, row: TopRow, width: int) -> Text:
    """Each row is drawn to its own scale, so that it shows when that key was slow."""
    if not top.window or not row.total_ms:
        return Text()
    step, (start, end) = top.step_s, top.window
    steps = [row.steps_ms.get(each, 0) for each in range(int(start // step * step), int(end), step)]
    cells = [
        max(steps[len(steps) * cell // width :][: -(-len(steps) // width)]) for cell in range(width)
    ]
    return safe(" " + bar_rows(cells, Scale(max(steps) or 1), 1)[0], ETIME)
