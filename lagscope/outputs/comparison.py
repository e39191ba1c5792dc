"""Comparisons as rows for programs, and as text with small charts for people."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import isnan, log2
from statistics import fmean

from lagscope.analysis.ceiling import Ceiling, ceiling_of
from lagscope.analysis.comparison import Comparison, Difference, Part, Row
from lagscope.analysis.intervals import Change
from lagscope.model.text import bytes_text, printable
from lagscope.outputs.tables import Value, rounded

COMPARISON_COLUMNS = (
    "metric",
    "before",
    "after",
    "change_pct",
    "low_pct",
    "high_pct",
    "verdict",
    "before_run",
    "after_run",
    "settings_changed",
)
_CHART_WIDTH = 48
_BAR_REACH = 6  # cells to either side of no change
_LEAST_REACH_PCT = 25
_LONGEST_LABEL = 24
_UNCLEAR = "no clear difference"
_LIMITS = {
    "cpu": "CPU saturated",
    "core": "one core saturated",
    "disk": "a disk saturated",
    "link": "a link saturated",
    "gc": "held back by GC",
    "none": "nothing saturated",
    "unknown": "no host counters",
}
_TO_ASCII = str.maketrans("▁▂▃▄▅▆▇█·─●│", "_.:-=+*# -o|")


def comparison_rows(comparison: Comparison) -> list[dict[str, Value]]:
    differences = comparison.differences
    changed = None if differences is None else [_difference_text(each) for each in differences]
    return [
        {
            "metric": row.metric,
            "before": _precise(row.before),
            "after": _precise(row.after),
            "change_pct": rounded(row.change.percent),
            "low_pct": rounded(row.change.low),
            "high_pct": rounded(row.change.high),
            "verdict": row.verdict,
            "before_run": comparison.before.run.label,
            "after_run": comparison.after.run.label,
            "settings_changed": changed,
        }
        for row in comparison.rows
    ]


def _precise(value: float) -> float | None:
    """CPU per operation can be a few microseconds."""
    return float(f"{value:.4g}") if 0 < abs(value) < 1 else rounded(value)


def comparison_text(
    comparison: Comparison, ascii_only: bool = False, width: int | None = None
) -> str:
    """Where the table would be wider than `width`, it has no bars and a shorter verdict."""

    def drawn(chart: str) -> str:
        return chart.translate(_TO_ASCII) if ascii_only else chart

    parts = {"before": comparison.before, "after": comparison.after}
    lines = [f"{role:6}  {_description(part)}" for role, part in parts.items()]
    for name in dict.fromkeys((comparison.before.run.work, "p99_ms")):
        if name and all(part.run.known(name, part.rows) for part in parts.values()):
            lines += ["", *map(drawn, _charts(name, parts))]
    rows = [row for row in comparison.rows if row.before or row.after]
    widest = max(_position(max(abs(row.change.percent or 0), _LEAST_REACH_PCT)) for row in rows)
    table = [("metric", "before", "after", "change", "95% interval", "", "")]
    table += [(*_cells(row), drawn(_bar(row.change, widest)), _verdict(row)) for row in rows]
    if width and max(map(len, _aligned(table))) > width:
        table = [(*row[:-2], "", row[-1].replace(_UNCLEAR, "unclear")) for row in table]
    lines += ["", *_aligned(table), ""]
    if zeros := [row.metric for row in comparison.rows if not (row.before or row.after)]:
        lines.append(f"Zero in both: {', '.join(zeros)}.")
    lines += _settings(comparison.differences)
    lines += [f"Warning: {warning}" for warning in comparison.warnings]
    return "".join(printable(line).rstrip() + "\n" for line in lines)


def _description(part: Part) -> str:
    run, rows = part
    words = f"{run.label}: {len(rows) * run.step_s:,} s compared"
    warm_up_s = (rows.start - run.loaded_rows().start) * run.step_s
    if warm_up_s > run.step_s:
        words += f", after {warm_up_s:,} s of warm-up"
    if isinstance(ceiling := ceiling_of(run, warm_up_s), Ceiling):
        words += f"; {_LIMITS[ceiling.limit]}"
    return words


def _charts(name: str, parts: dict[str, Part]) -> Iterator[str]:
    """On one scale from zero and one time axis. A dot is a moment that was left out."""
    loaded = {role: part.run.loaded_rows() for role, part in parts.items()}
    longest_s = max(len(loaded[role]) * part.run.step_s for role, part in parts.items())
    heights = {}
    for role, (run, rows) in parts.items():
        whole = loaded[role]
        cells = min(max(round(_CHART_WIDTH * len(whole) * run.step_s / longest_s), 1), len(whole))
        edges = [whole.start + len(whole) * cell // cells for cell in range(cells + 1)]
        spans = (range(max(a, rows.start), min(b, rows.stop)) for a, b in pairwise(edges))
        heights[role] = [fmean(run.known(name, span) or [float("nan")]) for span in spans]
    top = max(value for values in heights.values() for value in values if not isnan(value))
    yield f"{name}, 0 to {_number(name, top)}"
    for role, values in heights.items():
        marks = ("·" if isnan(v) else "▁▂▃▄▅▆▇█"[round(7 * v / (top or 1))] for v in values)
        yield f"{role:6}  {''.join(marks)}"


def _cells(row: Row) -> tuple[str, str, str, str, str]:
    change = row.change
    interval = "-" if change.low is None else f"{_percent(change.low)} to {_percent(change.high)}"
    label = (
        row.metric
        if len(row.metric) <= _LONGEST_LABEL
        else f"...{row.metric[3 - _LONGEST_LABEL :]}"
    )
    values = _number(row.metric, row.before), _number(row.metric, row.after)
    return printable(label), *values, _percent(change.percent), interval


def _verdict(row: Row) -> str:
    if row.metric == "elapsed_s" and row.change.low is None:
        return ""
    return _UNCLEAR if row.verdict == "unclear" else row.verdict


def _number(metric: str, value: float) -> str:
    if metric.endswith("_bytes") and "." not in metric:
        return bytes_text(value)
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def _percent(value: float | None) -> str:
    if value is None:
        return "-"
    return ">+999%" if value >= 999.5 else f"{value:+.{int(abs(value) < 9.95)}f}%"


def _position(percent: float) -> float:
    """Map a change to -1..1 on a log scale, from halved to doubled."""
    return log2(min(max(1 + percent / 100, 0.5), 2))


def _bar(change: Change, widest: float) -> str:
    def cell(percent: float) -> int:
        return _BAR_REACH + round(_BAR_REACH * min(max(_position(percent) / widest, -1), 1))

    cells = [" "] * (2 * _BAR_REACH + 1)
    if change.low is not None and change.high is not None:
        for index in range(cell(change.low), cell(change.high) + 1):
            cells[index] = "─"
    cells[_BAR_REACH] = "│"
    if change.percent is not None:
        cells[cell(change.percent)] = "●"
    return "".join(cells)


def _aligned(table: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for first, *figures, bar, verdict in table:
        cells = map(str.rjust, figures, widths[1:])
        yield "  ".join(filter(None, (first.ljust(widths[0]), *cells, bar, verdict)))


def _difference_text(difference: Difference) -> str:
    setting, before, after = difference
    return f"{setting}: {before or 'unset'} -> {after or 'unset'}"


def _settings(differences: Sequence[Difference] | None) -> list[str]:
    if differences is None:
        return ["Settings were not compared: only recordings and live dumps hold them."]
    if not differences:
        return ["No recorded setting differs."]
    return ["Settings that differ:", *(f"  {_difference_text(each)}" for each in differences)]
