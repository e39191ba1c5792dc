"""`top` as rows for programs, and as a table for people that fits a narrow terminal."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from typing import Any

from lagscope.analysis.top import TopRow
from lagscope.model.inputs import GroupKey, Window
from lagscope.model.text import counted, duration_text, printable
from lagscope.outputs.tables import Value, rounded
from lagscope.outputs.times import period_text

TOP_COLUMNS = (
    "key",
    "ops",
    "errors",
    "total_ms",
    "share_pct",
    "avg_ms",
    "p50_ms",
    "p99_ms",
    "peak_ms",
    "example",
    "server",
    "server_errors",
    "p95_ms",
    "stddev_ms",
    "by",
)
_FIGURE_HEADINGS = {
    "ops": "count",
    "errors": "errors",
    "avg_ms": "mean",
    "p50_ms": "median",
    "p99_ms": "p99",
    "peak_ms": "peak",
    "total_ms": "total",
    "share_pct": "share",
}
_GAP = "  "
_NARROWEST_KEY = 12
_NARROWEST_BAR, _WIDEST_BAR = 4, 20


def top_row(row: TopRow, by: GroupKey, server: str) -> dict[str, Value]:
    example = row.example and (row.example.request or row.example.line.rstrip("\r\n") or None)
    fields: dict[str, Any] = row._asdict()
    fields.update(example=example, server=server or None, by=by)
    return {
        name: rounded(fields[name]) if isinstance(fields[name], float) else fields[name]
        for name in TOP_COLUMNS
    }


def figure_cells(rows: Sequence[TopRow], order: str = "total_ms") -> dict[str, list[str]]:
    """The columns that people are shown, by heading. One that says nothing is left out."""
    names = [name for name in _FIGURE_HEADINGS if name != "avg_ms" or order == name]
    columns = {name: [getattr(row, name) for row in rows] for name in names}
    return {
        _FIGURE_HEADINGS[name]: [_figure(name, value) for value in values]
        for name, values in columns.items()
        if (any(values) if name == "errors" else values.count(None) < len(values))
    }


def heading_text(
    name: str, span: Window, rows: Sequence[TopRow], request: str, zone: tzinfo | None
) -> str:
    """`rows` are all the rows of any one key. `request` is what the server's users call one."""
    ops, errors = sum(row.ops for row in rows), sum(row.errors for row in rows)
    rate = ops / (span.end - span.start)
    totals = [f"{counted(ops, request)} ({rate:,.{0 if rate >= 10 else 2}f} a second)"]
    totals.append(counted(errors, "error") if errors else "no errors")
    if total_ms := sum(row.total_ms or 0 for row in rows):
        totals.append(f"{duration_text(total_ms)} spent in all")
    return f"{printable(name)}, {period_text(span, zone)}\n{', '.join(totals)}\n"


def table_text(
    rows: Sequence[TopRow],
    keys: Sequence[str],
    heading: str,
    request: str,
    order: str,
    width: int,
    ascii_only: bool,
) -> str:
    """As many rows as there are `keys`, and a line on the rest. No key is ever cut short."""
    shown, rest = rows[: len(keys)], rows[len(keys) :]
    columns = [[name, *cells] for name, cells in figure_cells(shown, order).items()]
    aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    figures = [_GAP + _GAP.join(cells) for cells in zip(*aligned, strict=True)]
    labels = [heading, *map(printable, keys)]
    room = max(width - len(figures[0]), _NARROWEST_KEY)
    key_width = min(max(map(len, labels)), room)
    bar_width = min(room - key_width - 1, _WIDEST_BAR)
    bars = ["", *(_bar(row.share_pct, bar_width, ascii_only) for row in shown)]
    lines = []
    for label, cells, bar in zip(labels, figures, bars, strict=True):
        *above, beside = _wrapped(label, key_width, width)
        lines += [*above, f"{beside:{key_width}}{cells} {bar}".rstrip()]
    if rest:
        share = sum(row.share_pct or 0 for row in rest)
        of_time = f", {_figure('share_pct', share)} of the time" if share else ""
        ops = counted(sum(row.ops for row in rest), request)
        lines.append(f"and {len(rest):,} more: {ops}{of_time}")
    return "".join(line + "\n" for line in lines)


def _wrapped(label: str, key_width: int, width: int) -> Iterator[str]:
    """A long key gets lines of its own, and its figures stand beside what is left of it."""
    while len(label) > key_width:
        yield label[:width]
        label = f"  {label[width:]}".rstrip()
    yield label


def _bar(share_pct: float | None, width: int, ascii_only: bool) -> str:
    if width < _NARROWEST_BAR:
        return ""
    whole, eighths = divmod(round((share_pct or 0) / 100 * width * 8), 8)
    return "#" * whole if ascii_only else "█" * whole + " ▏▎▍▌▋▊▉"[eighths]


def _figure(name: str, value: float | None) -> str:
    if value is None or (name == "errors" and not value):
        return "-"
    if name == "share_pct":
        return "<1%" if 0 < value < 0.5 else f"{value:.0f}%"
    if not name.endswith("_ms"):
        return f"{value:,}"
    return (
        f"{value / 1000:.1f}s" if 999.5 <= value < 2000 else duration_text(value).replace(" ", "")
    )
