"""Stacked charts on one time axis, as SVG. Colours come from the page's stylesheet."""

from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from html import escape
from itertools import groupby
from math import ceil, floor, log10
from typing import NamedTuple

from lagscope.model.outliers import CAUSE_LETTERS, Outlier
from lagscope.model.text import bytes_text, duration_text, printable
from lagscope.outputs.report.facts import Facts, ServerFacts
from lagscope.outputs.times import clock_text, local_time

_WIDTH, _LEFT, _RIGHT = 1100, 132, 1036
_TOP, _GAP, _AXIS = 34, 17, 24
_BADGE = 18
_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200)
_MOST_TICKS = 9


def safe(text: str) -> str:
    return escape(printable(text))


class _Pane(NamedTuple):
    label: str
    series: tuple[str, ...]  # the first is filled, and a second is drawn as a line over it
    style: str
    words: Callable[[float], str]
    height: int = 44
    least_top: float = 1
    logarithmic: bool = False
    key: str = ""


def _percent(value: float) -> str:
    return f"{value:.0f}%"


_PANES = (
    _Pane("Throughput", ("ops",), "traffic", "{:,.0f}/s".format, 64),
    _Pane("Peak etime", ("peak_ms", "p50_ms"), "request", duration_text, 104, 10, True, "median"),
    _Pane("Stalled", ("stall_ms",), "stall", duration_text, least_top=1000),
    _Pane("JVM stopped", ("gc_pct",), "gc", _percent, least_top=100),
    _Pane("CPU", ("cpu_pct",), "cpu", _percent, least_top=100),
    _Pane("Disk busy", ("disk_util_pct",), "disk", _percent, least_top=100),
    _Pane("Disk wait", ("disk_await_ms",), "disk", duration_text, least_top=10),
    _Pane(
        "Network in",
        ("net_rx_bytes", "net_tx_bytes"),
        "network",
        lambda value: f"{bytes_text(value)}/s",
        least_top=1000,
        key="out",
    ),
)


class Chart:
    def __init__(self, facts: Facts, server: ServerFacts) -> None:
        self._facts = facts
        self._server = server
        self._columns = server.profile.columns
        self._step = server.profile.step_s
        self._start = max(facts.window.start, min(self._columns))
        self._end = min(facts.window.end, max(self._columns) + self._step)
        self._known = {name for column in self._columns.values() for name in column}
        self._panes = [pane for pane in _PANES if pane.series[0] in self._known]
        self._bottom = _TOP + sum(pane.height + _GAP for pane in self._panes) - _GAP

    def absent(self) -> list[str]:
        return [pane.label for pane in _PANES if pane not in self._panes]

    def svg(self, outliers: Sequence[tuple[str, Outlier]]) -> str:
        """`outliers` come worst first, each with the place on the page that its mark links to."""
        parts = [*self._axis(self._facts.zone), *self._bands(outliers)]
        top = _TOP
        for pane in self._panes:
            parts += self._pane(pane, top)
            top += pane.height + _GAP
        parts += [*self._readouts(), *self._events(), *self._badges(outliers)]
        return (
            f'<svg viewBox="0 0 {_WIDTH} {self._bottom + _AXIS}" role="img" '
            f'aria-label="Charts of the window on one time axis">{"".join(parts)}</svg>'
        )

    def _x(self, time: float) -> float:
        share = (time - self._start) / (self._end - self._start)
        return round(_LEFT + (_RIGHT - _LEFT) * min(max(share, 0), 1), 1)

    def _axis(self, zone: tzinfo | None) -> Iterator[str]:
        least = (self._end - self._start) / _MOST_TICKS
        step = next(
            (each for each in _TICK_STEPS_S if each >= least), 86_400 * ceil(least / 86_400)
        )
        offset = local_time(self._start, zone).utcoffset()
        shift = round(offset.total_seconds()) if offset else 0
        layout = "%H:%M:%S" if step < 60 else "%H:%M" if step < 21_600 else "%m-%d %H:%M"
        for time in range(
            ceil((self._start + shift) / step) * step - shift, floor(self._end) + 1, step
        ):
            x = self._x(time)
            yield f'<path class="grid" d="M{x} {_TOP}V{self._bottom + 4}"/>'
            label = local_time(time, zone).strftime(layout)
            yield f'<text class="tick" x="{x}" y="{self._bottom + 18}">{label}</text>'

    def _pane(self, pane: _Pane, top: int) -> Iterator[str]:
        base = top + pane.height
        values = [
            each[name] for each in self._columns.values() for name in pane.series if name in each
        ]
        low, high = _scale(pane, values)

        def y(value: float) -> float:
            if pane.logarithmic:
                return round(base - pane.height * log10(max(value / low, 1)) / log10(high / low), 1)
            return round(base - pane.height * min(value / high, 1), 1)

        decades = range(round(log10(low)), round(log10(high)) + 1) if pane.logarithmic else ()
        levels = [10.0**power for power in decades][:: -1 if len(decades) < 8 else -2] or [high]
        for level in levels:
            yield f'<path class="grid" d="M{_LEFT} {y(level)}H{_RIGHT}"/>'
            words = pane.words(level).replace("1,000 ms", "1 s")
            yield f'<text class="scale" x="{_RIGHT + 8}" y="{y(level) + 4}">{words}</text>'
        yield f'<g class="{pane.style}">'
        yield f'<text class="label" x="0" y="{top + 14}">{pane.label}</text>'
        yield f'<text class="scale" x="0" y="{top + 29}">{self._caption(pane)}</text>'
        if pane.key and pane.series[1] in self._known:
            yield f'<path class="second" d="M0 {top + 40}h12"/>'
            yield f'<text class="scale" x="17" y="{top + 44}">{pane.key}</text>'
        for first, last, steps in self._runs(pane.series[0], y):
            yield f'<path class="area" d="M{first} {base}{steps}V{base}Z"/>'
            yield f'<path class="line" d="M{first} {steps[1:]}"/>'
            yield f'<path class="base" d="M{first} {base}H{last}"/>'
        for name in pane.series[1:]:
            for first, _, steps in self._runs(name, y):
                yield f'<path class="second" d="M{first} {steps[1:]}"/>'
        yield "</g>"

    def _caption(self, pane: _Pane) -> str:
        name = pane.series[0]
        values = [column[name] for column in self._columns.values() if name in column]
        if name == "ops":
            return f"lowest {pane.words(min(values))}"
        return f"max {pane.words(max(values))}" + (", log" if pane.logarithmic else "")

    def _runs(self, name: str, y: Callable[[float], float]) -> Iterator[tuple[float, float, str]]:
        """Each stretch in which the series is known, as steps. The unknown stays blank."""
        known = [epoch for epoch in sorted(self._columns) if name in self._columns[epoch]]
        for _, run in groupby(enumerate(known), lambda each: each[1] - each[0] * self._step):
            epochs = [epoch for _, epoch in run]
            steps = "".join(
                f"V{y(self._columns[epoch][name]):g}H{self._x(epoch + self._step):g}"
                for epoch in epochs
            )
            yield self._x(epochs[0]), self._x(epochs[-1] + self._step), steps

    def _strip(self, style: str, start: float, end: float, inside: str = "") -> str:
        x = self._x(start)
        width, height = max(self._x(end) - x, 1.5), self._bottom - _TOP + 6
        return (
            f'<rect class="{style}" x="{x}" y="{_TOP - 6}" width="{width:.1f}" '
            f'height="{height}">{inside}</rect>'
        )

    def _bands(self, outliers: Sequence[tuple[str, Outlier]]) -> Iterator[str]:
        for _, outlier in outliers:
            yield self._strip(f"band {outlier.verdict.cause}", outlier.start, outlier.end)

    def _readouts(self) -> Iterator[str]:
        for epoch, column in self._columns.items():
            lines = [clock_text(epoch, self._facts.zone)]
            lines += (
                f"{pane.label}: {pane.words(column[pane.series[0]])}"
                for pane in self._panes
                if pane.series[0] in column
            )
            title = "&#10;".join(lines)
            yield self._strip("cursor", epoch, epoch + self._step, f"<title>{title}</title>")

    def _events(self) -> Iterator[str]:
        by_place = {round(self._x(mark.time or 0) / 4): mark for mark in self._server.marks}
        for place, mark in by_place.items():
            yield (
                f'<path class="event" d="M{4 * place} {self._bottom - 1}l4 4l-4 4l-4-4Z">'
                f"<title>{safe(mark.text)}</title></path>"
            )

    def _badges(self, outliers: Sequence[tuple[str, Outlier]]) -> Iterator[str]:
        """Where two would overlap, the worse has the place."""
        taken: list[float] = []
        for anchor, outlier in outliers:
            x, cause = self._x((outlier.start + outlier.end) / 2), outlier.verdict.cause
            if all(abs(x - other) > _BADGE for other in taken):
                taken.append(x)
                title = f"{duration_text(outlier.size_ms)}: {outlier.verdict.headline}"
                yield (
                    f'<a href="#{anchor}" class="mark {cause}"><title>{safe(title)}</title>'
                    f'<rect x="{x - _BADGE / 2:.1f}" y="6" rx="4" '
                    f'width="{_BADGE}" height="{_BADGE}"/>'
                    f'<text x="{x}" y="19.5">{CAUSE_LETTERS[cause]}</text></a>'
                )


def _scale(pane: _Pane, values: Sequence[float]) -> tuple[float, float]:
    """Round ends. A linear scale starts at zero."""
    highest = max(pane.least_top, *values)
    if pane.logarithmic:
        high = 10.0 ** ceil(log10(highest))
        lowest = min((value for value in values if value > 0), default=1)
        return min(max(10.0 ** floor(log10(lowest)), high / 1e7), high / 100), high
    if pane.words is _percent:
        return 0, 100
    unit = 10.0 ** floor(log10(highest))
    return 0, next(unit * each for each in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if unit * each >= highest)
