"""How response times are spread: a heatmap over time, and the histogram under the cursor."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import ceil, log1p

from rich.text import Text

from lagscope.analysis.series import HEAT_EDGES_MS
from lagscope.model.tallies import distribution_of
from lagscope.model.text import counted, duration_text
from lagscope.outputs.panes import ERRORS, P50, P99, PEAK
from lagscope.outputs.scales import Scale, count_text, tick_text
from lagscope.tui import palette
from lagscope.tui.charts.bars import bar_rows, with_cursor
from lagscope.tui.charts.stack import AROUND_PANES, Chart, Row, pane_rows
from lagscope.tui.charts.timing import moment_text
from lagscope.tui.state.screen_state import State
from lagscope.tui.text import rule, safe, spread

_FLOORS_MS = (0, *HEAT_EDGES_MS)
# Adding up more seconds than this for each frame would slow the cursor down.
_EXACT_UP_TO_S = 60

_Bands = Sequence[Sequence[float]]  # operations a second, for each band and each cell


def latency_rows(state: State, width: int, height: int) -> list[Row]:
    chart, panes = Chart(state, width), [P99, P50, ERRORS]
    if state.panes.enlarged or chart.tracer.absence(PEAK):
        return pane_rows(state, chart, panes if state.panes.enlarged else [PEAK], height)
    panes = [pane for pane in panes if pane.name not in state.panes.hidden]
    state.panes.offered = [pane.name for pane in panes]
    bands = [
        [value or 0 for value in chart.tracer.values(PEAK, f"heat:{band}")]
        for band in range(len(_FLOORS_MS))
    ]
    below = min(height // 3, 13)
    rows = height - below - AROUND_PANES
    heat = _heatmap(state, chart, bands, max(1, rows - max(len(panes), rows * 3 // 10)))
    body = heat + chart.stack(panes, rows - len(heat))
    histogram = map(Row, _histogram(state, chart, bands, width, below))
    return [*chart.around(body, f"{palette.SHADES} few to many"), *histogram]


def _colour(floor_ms: float) -> str:
    return palette.TRAFFIC if floor_ms < 20 else palette.ETIME if floor_ms < 500 else palette.STALL


def _possible_bands(state: State) -> list[int]:
    """A log that counts whole milliseconds has nothing between 0 and 1."""
    steps = (each.source.etime_step_ms for each in state.view.sources(state.server))
    finest = min(filter(None, steps), default=0)
    return [0, *(number for number, ms in enumerate(_FLOORS_MS) if number and ms >= finest)]


def _band_groups(bands: _Bands, possible: Sequence[int], rows: int) -> list[range]:
    """The bands in use, one to a row where there is room. The fastest are merged first."""
    groups = [range(*pair) for pair in pairwise([*possible, len(bands)])]
    used = [n for n, group in enumerate(groups) if any(any(bands[band]) for band in group)] or [0]
    low = max(0, min(used[0], len(groups) - rows))
    groups = groups[low : max(used[-1] + 1, low + rows)]
    while len(groups) > rows:
        first = min(range(len(groups) - 1), key=lambda n: len(groups[n]) + len(groups[n + 1]))
        groups[first : first + 2] = [range(groups[first].start, groups[first + 1].stop)]
    return groups


def _heatmap(state: State, chart: Chart, bands: _Bands, rows: int) -> list[Row]:
    groups = _band_groups(bands, _possible_bands(state), rows)
    sums = [list(map(sum, zip(*(bands[n] for n in group), strict=True))) for group in groups]
    most = log1p(max(map(max, sums))) or 1
    trace = chart.tracer.trace(PEAK)
    lines: list[Row] = []
    for group, rates in zip(groups, sums, strict=True):
        shades = [(" " + palette.SHADES)[ceil(4 * (log1p(rate) / most))] for rate in rates]
        if not lines:
            cells = zip(trace.cells, shades, strict=True)
            shades = [cell if isinstance(cell, str) else shade for cell, shade in cells]
        floor_ms, rate = _FLOORS_MS[group.start], rates[trace.focus]
        row = chart.axis.stretched("".join(shades))
        plot = with_cursor(row, _colour(floor_ms), chart.cursor_column)
        name = state.in_users_words("etime from") if group is groups[-1] else ""
        tick = safe(tick_text(floor_ms, "ms"), "dim")
        label = spread(safe(name, f"bold {palette.ETIME}"), tick, chart.gutters.left)
        value = safe(f"{count_text(rate)}/s" if rate else "", _colour(floor_ms))
        lines.append(chart.row(label, "┤", plot, value))
    return lines[::-1]


def _histogram(state: State, chart: Chart, bands: _Bands, width: int, height: int) -> list[Text]:
    axis, focus = chart.axis, chart.tracer.trace(PEAK).focus
    cell = axis.cell_at(axis.start + focus * axis.step)
    noun = state.in_users_words("operation")
    title = safe(f"Histogram at {moment_text(cell.start, axis, state.zone)}", "bold")
    detail = state.loader.detail(state.server, cell) if axis.step <= _EXACT_UP_TO_S else None
    counts: Sequence[float] = [band[focus] for band in bands]
    note = f"mean {noun}s a second, log scale"
    if detail and (etimes := distribution_of(detail.tallies(state.server, cell))).timed:
        counts, note = etimes.band_counts(HEAT_EDGES_MS), "log scale"
        title.append(f"  {counted(etimes.timed, noun)}")
        for name, value in etimes.figures().items():
            if name in ("p50_ms", "p99_ms", "peak_ms"):
                title.append(f"  {name[:-3]} ", "dim").append(duration_text(value))
    if not any(counts):
        return [rule(title, Text(), width), safe(f"No timed {noun} ended here.", "dim")]
    by_floor = {_FLOORS_MS[band]: counts[band] for band in _possible_bands(state)}
    return [rule(title, safe(note, "dim"), width), *_columns(by_floor, width, height)]


def _columns(by_floor: Mapping[float, float], room: int, height: int) -> list[Text]:
    counts, colours = by_floor.values(), list(map(_colour, by_floor))
    width = max(2, min(room // len(counts), 18))
    rows = bar_rows(
        [each or " " for each in counts], Scale(max(counts), log=True), max(1, height - 3)
    )
    bars = (zip((bar * (width - 1) + " " for bar in row), colours, strict=True) for row in rows)
    numbers = (_short(count, width - 1) if count else "" for count in counts)
    edges = (tick_text(each, "ms").replace(" ms", "ms" * (width > 5)) for each in by_floor)
    return [
        *(Text.assemble(*row) for row in bars),
        safe("".join(each.ljust(width) for each in numbers), "bold"),
        safe("".join(each.replace(" ", "").ljust(width) for each in edges), "dim"),
    ]


def _short(count: float, width: int) -> str:
    """Nothing where nothing fits: a count must not be rounded to zero."""
    texts = [count_text(count), f"{count:.0f}" if count >= 1 else "<1"]
    for unit, suffix in ((1e3, "k"), (1e6, "M")):
        if count >= unit:
            texts.append(f"{count / unit:.0f}{suffix}")
        elif count >= unit / 10:
            texts.append(f"{count / unit:.1f}{suffix}".lstrip("0"))
    return next((text for text in texts if len(text) <= width), "")
