"""Where the time went: by operation, by client and by the shape of the request."""

from lagscope.analysis.breakdown import MOST_OPERATIONS, Breakdown, Share
from lagscope.model.inputs import Window
from lagscope.model.text import counted, duration_text
from lagscope.outputs.times import clock_text
from lagscope.tui.drawing.bars import meter
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import (
    Line,
    Span,
    Target,
    aimed,
    highlighted,
    padded,
    span,
    wrapped,
)
from lagscope.tui.drawing.palette import ETIME, WARNING
from lagscope.tui.parts.timing import window_text
from lagscope.tui.state.screen_state import State

_ROWS_EACH = 100
_FIGURES_WIDTH = 37


def draw_breakdown(state: State, room: Room) -> list[Section]:
    shares, outlier = state.shares, state.table.selected
    window = Window(outlier.start // 1, outlier.end // 1 + 1) if outlier else state.viewport.visible
    if not state.sources("access"):
        shares.conditions = []
        lack = [span("Operations are counted in an access log, and none has been read.", "dim")]
        return [Section([span("Breakdown", "bold")], [lack], room.rows)]
    shares.count(state.server, window, state.loader.where)
    subject = "the selected outlier" if outlier else "the visible window"
    title = [
        span(f"Breakdown of {subject}", "bold"),
        span(f"  {window_text(shares.window or window, state.zone, dated=False)}"),
    ]
    shares.conditions = []
    if shares.breakdown is None:
        return [Section(title, [[span("Reading the log's lines…", "dim")]], room.rows)]
    total = sum(each.ops for each in shares.breakdown.kinds)
    remarks = _remarks(state, shares.breakdown, room.width)
    lines = remarks + _lists(state, shares.breakdown, Room(room.width, room.rows - len(remarks)))
    return [Section(title, lines, room.rows, [span(counted(total, "operation"))])]


def _remarks(state: State, breakdown: Breakdown, width: int) -> list[Line]:
    texts = [state.shares.caveat]
    if breakdown.cut_at:
        until = clock_text(breakdown.cut_at, state.zone)
        texts.append(f"Only the first {MOST_OPERATIONS:,} operations, up to {until}: zoom in.")
    if not breakdown.kinds:
        texts.append("No operations here.")
    return [[span(row, WARNING)] for text in texts if text for row in wrapped(text, width)]


def _lists(state: State, breakdown: Breakdown, room: Room) -> list[Line]:
    """Each list gets its share of the screen, and the picked row's list scrolls within it."""
    lists = [
        (heading, field, shares[:_ROWS_EACH], shares)
        for heading, field, shares in (
            ("Operation", "op", breakdown.kinds),
            ("Client", "client", breakdown.clients),
            ("Filter shape or path", "shape", breakdown.shapes),
        )
        if shares
    ]
    picker = state.shares
    picker.conditions = [_condition(field, each) for _, field, top, _ in lists for each in top]
    picker.place = max(0, min(picker.place, len(picker.conditions) - 1))
    heights = [0] * len(lists)
    turns = sorted(
        (row, number) for number, each in enumerate(lists) for row in range(len(each[2]))
    )
    for _, number in turns[: max(len(lists), room.rows - 2 * len(lists))]:
        heights[number] += 1
    lines: list[Line] = []
    first = 0
    for (heading, _, top, shares), height in zip(lists, heights, strict=True):
        lines.append(
            _headings(heading + f" ({len(shares):,})" * (len(shares) > height), room.width)
        )
        total_ns = sum(each.sum_ns for each in shares)
        picked = picker.place - first
        start = max(0, picked - height + 1) if picked < len(top) else 0
        for place in range(start, start + height):
            line = _row(top[place], total_ns, room.width)
            if place == picked:
                line = highlighted([Span("▸"), *line[1:]], room.width)
            lines.append(aimed(line, Target("share", number=first + place)))
        lines.append([])
        first += len(top)
    return lines


def _widths(width: int) -> tuple[int, int]:
    """Of the name and of the bar."""
    bar = max(4, width // 6)
    return max(8, min(width - _FIGURES_WIDTH - bar - 2, 90)), bar


def _headings(heading: str, width: int) -> Line:
    name, _ = _widths(width)
    figures = f"{'count':>10}{'mean':>10}{'peak':>10}  share of etime"
    return [Span(padded(heading, name + 1), "bold"), Span(figures, "dim")]


def _row(share: Share, total_ns: int, width: int) -> Line:
    name, bar = _widths(width)
    label = "(all others)" if share.is_rest else share.name or "(none, or not logged)"
    etimes = ("-" if ms is None else duration_text(ms) for ms in (share.average_ms, share.peak_ms))
    line = [
        Span(" "),
        Span(padded(label, name), "" if share.name else "dim"),
        Span(f"{share.ops:>10,}" + "".join(each.rjust(10) for each in etimes)),
    ]
    if total_ns:
        part = share.sum_ns / total_ns
        line += [Span(f"{part:>6.0%} ", "bold"), *meter(part, bar, ETIME, rest=" ")]
    return line


def _condition(field: str, share: Share) -> str:
    name = share.name or ""
    quote = "'" if '"' in name else '"'
    if not name or quote in name:
        return ""
    return f"{field}={name}" if name.split() == [name] else f"{field}={quote}{name}{quote}"
