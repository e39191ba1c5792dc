"""Stacked charts on one time axis, as SVG. Colours come from the page's stylesheet."""

from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from html import escape
from itertools import groupby
from math import ceil, floor

from lagscope.model.outliers import CAUSE_LETTERS, Outlier
from lagscope.model.text import duration_text, printable
from lagscope.outputs.panes import CPU, DISK, DISK_WAIT, GC, NETWORK, PEAK, STALLS, THROUGHPUT, Pane
from lagscope.outputs.report.facts import Facts, ServerFacts
from lagscope.outputs.scales import amount_text, scale_for, tick_text
from lagscope.outputs.times import clock_text, local_time

_WIDTH, _LEFT, _RIGHT = 1100, 132, 1036
_TOP, _GAP, _AXIS = 34, 17, 24
_BADGE = 18
_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200)
_MOST_TICKS = 9
_MOST_STEPS = 600
_PANE_HEIGHT, _TEXT_HEIGHT = 44, 15


def safe(text: str) -> str:
    return escape(printable(text))


_PANES = (
    THROUGHPUT,
    PEAK._replace(series=("peak_ms", "p50_ms")),
    STALLS,
    GC,
    CPU,
    DISK,
    DISK_WAIT,
    NETWORK,
)
# A pane's first series is filled, and a second is drawn as a line over it.
_SECOND_SERIES_KEYS = {"p50_ms": "median", "net_tx_bytes": "out"}


class Chart:
    def __init__(self, facts: Facts, server: ServerFacts) -> None:
        self._facts = facts
        self._server = server
        span = facts.snapshot.span or facts.window
        self._start, self._end = (
            max(facts.window.start, span.start),
            min(facts.window.end, span.end),
        )
        self._load()
        self.panes = [pane for pane in _PANES if self._series[pane.series[0]]]
        # A GC log often begins days before the other inputs.
        shown = [pane for pane in self.panes if pane != GC] or self.panes
        if epochs := [epoch for pane in shown for epoch in self._series[pane.series[0]]]:
            self._start = max(self._start, min(epochs))
            self._end = min(self._end, max(epochs) + self.step_s)
            self._load()
        self._bottom = _TOP + sum(_height(pane) + _GAP for pane in self.panes) - _GAP

    def _load(self) -> None:
        """Each series as steps, by the second at which they begin."""
        snapshot, server = self._facts.snapshot, self._server.name
        least = max(
            (self._end - self._start) / _MOST_STEPS, snapshot.finest_step(server, self._start)
        )
        step = self.step_s = _round_step(least)
        self._epochs = range(floor(self._start) // step * step, ceil(self._end), step)
        self._series: dict[str, dict[int, float]] = {}
        for name in (name for pane in _PANES for name in pane.series):
            cells = snapshot.cells(server, name, self._epochs.start, step, len(self._epochs))
            steps = zip(self._epochs, cells, strict=True)
            self._series[name] = {epoch: value for epoch, value in steps if value is not None}

    def absent(self) -> list[str]:
        """Without a GC log, nothing says that the server has a JVM at all."""
        has_jvm = any(source.kind == "gc" for source in self._server.sources)
        return [pane.name for pane in _PANES if pane not in self.panes and (pane != GC or has_jvm)]

    def svg(self, outliers: Sequence[tuple[str, Outlier]]) -> str:
        """`outliers` come worst first, each with the place on the page that its mark links to."""
        parts = [*self._axis(self._facts.zone), *self._bands(outliers)]
        top = _TOP
        for pane in self.panes:
            parts += self._pane(pane, top)
            top += _height(pane) + _GAP
        parts += [*self._readouts(), *self._events(), *self._badges(outliers)]
        return (
            f'<svg viewBox="0 0 {_WIDTH} {self._bottom + _AXIS}" role="img" '
            f'aria-label="Charts of the window on one time axis">{"".join(parts)}</svg>'
        )

    def _x(self, time: float) -> float:
        share = (time - self._start) / (self._end - self._start)
        return round(_LEFT + (_RIGHT - _LEFT) * min(max(share, 0), 1), 1)

    def _axis(self, zone: tzinfo | None) -> Iterator[str]:
        step = _round_step((self._end - self._start) / _MOST_TICKS)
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

    def _pane(self, pane: Pane, top: int) -> Iterator[str]:
        base = top + _height(pane)
        highest = max(value for name in pane.series for value in self._series[name].values())
        scale = scale_for(max(highest, pane.least_top), log=pane.log)

        def y(value: float) -> float:
            return round(base - _height(pane) * scale.share(value), 1)

        for level in filter(None, scale.ticks(_height(pane) // _TEXT_HEIGHT).values()):
            yield f'<path class="grid" d="M{_LEFT} {y(level)}H{_RIGHT}"/>'
            words = tick_text(level, pane.unit)
            yield f'<text class="scale" x="{_RIGHT + 8}" y="{y(level) + 4}">{words}</text>'
        yield f'<g class="{pane.subject}">'
        yield f'<text class="label" x="0" y="{top + 14}">{pane.name}</text>'
        yield f'<text class="scale" x="0" y="{top + 29}">{self._caption(pane)}</text>'
        for first, last, steps in self._runs(pane.series[0], y):
            yield f'<path class="area" d="M{first} {base}{steps}V{base}Z"/>'
            yield f'<path class="line" d="M{first} {steps[1:]}"/>'
            yield f'<path class="base" d="M{first} {base}H{last}"/>'
        for name in filter(self._series.get, pane.series[1:]):
            yield f'<path class="second" d="M0 {top + 40}h12"/>'
            yield f'<text class="scale" x="17" y="{top + 44}">{_SECOND_SERIES_KEYS[name]}</text>'
            for first, _, steps in self._runs(name, y):
                yield f'<path class="second" d="M{first} {steps[1:]}"/>'
        yield "</g>"

    def _caption(self, pane: Pane) -> str:
        values = self._series[pane.series[0]].values()
        if pane == THROUGHPUT:
            return f"lowest {safe(amount_text(min(values), pane.unit))}"
        return f"max {safe(amount_text(max(values), pane.unit))}" + (", log" if pane.log else "")

    def _runs(self, name: str, y: Callable[[float], float]) -> Iterator[tuple[float, float, str]]:
        """Each stretch in which the series is known, as steps. The unknown stays blank."""
        values = self._series[name]
        for is_known, run in groupby(self._epochs, values.__contains__):
            if is_known:
                ends = {self._x(epoch + self.step_s): epoch for epoch in run}
                steps = "".join(f"V{y(values[epoch]):g}H{x:g}" for x, epoch in ends.items())
                yield self._x(min(ends.values())), max(ends), steps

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
        for epoch in self._epochs:
            lines = [clock_text(epoch, self._facts.zone)]
            lines += (
                f"{pane.name}: {safe(amount_text(values[epoch], pane.unit))}"
                for pane in self.panes
                if epoch in (values := self._series[pane.series[0]])
            )
            title = "&#10;".join(lines)
            yield self._strip("cursor", epoch, epoch + self.step_s, f"<title>{title}</title>")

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


def _height(pane: Pane) -> int:
    return round(_PANE_HEIGHT * max(1.5 * pane.weight - 0.5, 1))


def _round_step(least_s: float) -> int:
    return next((each for each in _STEPS_S if each >= least_s), 86_400 * ceil(least_s / 86_400))
