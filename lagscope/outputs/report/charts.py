"""Stacked charts on one time axis, as SVG. Colours come from the page's stylesheet.

Places along the axis are percentages, so the charts fit any width and their text keeps its size.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from itertools import groupby
from math import ceil, floor

from lagscope.model.outliers import Outlier
from lagscope.model.text import printable
from lagscope.outputs import panes
from lagscope.outputs.panes import GC, PEAK, SERVER_ERRORS, STALLS, THROUGHPUT, Pane
from lagscope.outputs.report.facts import Facts, ServerFacts
from lagscope.outputs.scales import amount_text, scale_for, tick_text
from lagscope.outputs.times import clock_text, local_time, utc_offset_s
from lagscope.outputs.verdict import harm_text

_WIDTH = 1000  # of the paths, which are stretched to the page
_TOP, _HEADING, _GAP, _AXIS = 26, 22, 6, 24
_BADGE, _BADGE_PCT = 20, 2.1
_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200)
_MOST_TICKS = 8
_MOST_STEPS = 600
_PANE_HEIGHT, _TEXT_HEIGHT = 36, 16
_BURST_TIMES = 2  # the backlog after a stall must not flatten the rest of the throughput

_RESPONSE = PEAK._replace(series=("peak_ms", "p50_ms"))
_PANES = {
    THROUGHPUT: "{request}s answered",
    SERVER_ERRORS: "server errors",
    _RESPONSE: "slowest {response_time}",
    panes.WAITS: "oldest unanswered {request}",
    STALLS: "time without answers",
    GC: "JVM paused",
    panes.CPU: "CPU busy",
    panes.DISK: "disk busy",
    panes.DISK_WAIT: "wait per disk I/O",
    panes.NETWORK: "network in",
}
_OF_HOST = (panes.CPU, panes.DISK, panes.DISK_WAIT, panes.NETWORK)
# A pane's first series is filled. These are drawn as a line over it.
_LINES = {"p50_ms": "median", "net_tx_bytes": "out"}
_HATCHING = (
    '<defs><pattern id="hatching" width="5" height="5" patternUnits="userSpaceOnUse" '
    'patternTransform="rotate(45)"><rect width="2" height="5"/></pattern></defs>'
)


def safe(text: str) -> str:
    return escape(printable(text))


class Chart:
    def __init__(self, facts: Facts, server: ServerFacts, earlier: Sequence["Chart"]) -> None:
        """The host's panes are left out if one of the `earlier` charts has the same."""
        self._facts = facts
        self._server = server
        self._start, self._end = facts.window.within(facts.snapshot.span or facts.window)
        self._load()
        # A GC log often begins days before the other inputs.
        others = [pane for pane in self._known if pane != GC] or self._known
        if len(facts.servers) == 1 and others:
            epochs = [epoch for pane in others for epoch in self._values(pane)]
            self._start = max(self._start, min(epochs))
            self._end = min(self._end, max(epochs) + self.step_s)
            self._load()
        cpu = self._values(panes.CPU)
        self.shares_host = bool(cpu) and any(each._values(panes.CPU) == cpu for each in earlier)
        self._drawable = [p for p in self._known if not (self.shares_host and p in _OF_HOST)]
        self.panes = [pane for pane in self._drawable if pane == THROUGHPUT or self._highest(pane)]
        self._bottom = _TOP + sum(_HEADING + _height(pane) + _GAP for pane in self.panes) - _GAP

    def _load(self) -> None:
        """Each series as steps, by the second at which they begin."""
        snapshot, server = self._facts.snapshot, self._server.name
        least = max(
            (self._end - self._start) / _MOST_STEPS, snapshot.finest_step(server, self._start)
        )
        step = self.step_s = _round_step(least)
        self._epochs = range(floor(self._start) // step * step, ceil(self._end), step)
        self._series: dict[str, dict[int, float]] = {}
        for name in ("ops", *(name for pane in _PANES for name in pane.series)):
            cells = snapshot.cells(server, name, self._epochs.start, step, len(self._epochs))
            steps = zip(self._epochs, cells, strict=True)
            self._series[name] = {epoch: value for epoch, value in steps if value is not None}
        meaningless = (THROUGHPUT, STALLS) if self._server.logs_only_slow else ()
        self._known = [pane for pane in _PANES if self._values(pane) and pane not in meaningless]
        self.outage = set(filter(self._is_outage, self._epochs))

    def _values(self, pane: Pane) -> dict[int, float]:
        return self._series[pane.series[0]]

    def _highest(self, pane: Pane) -> float:
        return max(value for name in pane.series for value in self._series[name].values())

    def _is_outage(self, epoch: int) -> bool:
        failed, ops = (self._series[name].get(epoch, 0) for name in ("server_errors", "ops"))
        return failed > ops / 2 or self._series["stall_ms"].get(epoch, 0) >= 1000

    def _name(self, pane: Pane) -> str:
        return _PANES[pane].format(**self._server.terms._asdict())

    def zero_throughout(self) -> list[str]:
        flat = (pane for pane in self._drawable if pane not in self.panes)
        return ["stalls" if pane == STALLS else self._name(pane) for pane in flat]

    def not_recorded(self) -> list[str]:
        host = {"CPU": panes.CPU, "disk": panes.DISK, "network": panes.NETWORK}
        return [name for name, pane in host.items() if pane not in self._known]

    def svg(self, incidents: Sequence[tuple[int, Outlier]]) -> str:
        """`incidents` come worst first, each with its number on the page."""
        parts = [_HATCHING, *self._axis(), *self._bands(incidents)]
        top = _TOP
        for pane in self.panes:
            parts += self._pane(pane, top + _HEADING)
            top += _HEADING + _height(pane) + _GAP
        parts += [*self._readouts(), *self._events(), *self._badges(incidents)]
        return (
            f'<svg class="chart" width="100%" height="{self._bottom + _AXIS}" role="img" '
            f'aria-label="Charts of the window on one time axis">{"".join(parts)}</svg>'
        )

    def _pct(self, time: float) -> float:
        return round(100 * min(max((time - self._start) / (self._end - self._start), 0), 1), 2)

    def _axis(self) -> Iterator[str]:
        zone, step = self._facts.zone, _round_step((self._end - self._start) / _MOST_TICKS)
        shift, y = utc_offset_s(self._start, zone), self._bottom
        layout = "%H:%M:%S" if step < 60 else "%H:%M" if step < 21_600 else "%m-%d %H:%M"
        times = range(ceil((self._start + shift) / step) * step - shift, floor(self._end) + 1, step)
        for number, time in enumerate(times):
            x, label = self._pct(time), local_time(time, zone).strftime(layout)
            yield f'<line class="base" x1="{x}%" x2="{x}%" y1="{y}" y2="{y + 5}"/>'
            style = "tick" * (x > 2) + " minor" * (number % 2 == 0 and len(times) > 3)
            yield f'<text class="{style}" x="{x}%" y="{y + 19}">{label}</text>'

    def _pane(self, pane: Pane, top: int) -> Iterator[str]:
        height, values = _height(pane), self._values(pane)
        lines = [name for name in pane.series if name in _LINES and self._series[name]]
        highest = self._highest(pane)
        if pane == THROUGHPUT and (usual := sorted(values.values())[len(values) * 9 // 10]):
            highest = min(highest, _BURST_TIMES * usual)
        scale = scale_for(max(highest, pane.least_top), log=pane.log)

        def y(value: float) -> float:
            return round(height * (1 - scale.share(value)), 1)

        for level in filter(None, scale.ticks(height // _TEXT_HEIGHT).values()):
            at, words = top + y(level), tick_text(level, pane.unit)
            yield f'<line class="grid" x2="100%" y1="{at}" y2="{at}"/>'
            yield f'<text x="100%" dx="7" y="{at + 4}">{words}</text>'
        yield f'<g class="{pane.subject}">{self._heading(pane, lines, top - 6)}'
        yield (
            f'<svg y="{top}" width="100%" height="{height}" viewBox="0 0 {_WIDTH} {height}" '
            'preserveAspectRatio="none">'
        )
        yield from self._filled(values, y)
        if pane == THROUGHPUT:  # or an outage would look like business as usual
            errors = self._values(SERVER_ERRORS).items()
            failed = {at: min(count, values[at]) for at, count in errors if count and at in values}
            yield from ('<g class="failed">', *self._filled(failed, y), "</g>")
        for name in lines:  # the median of requests that fail at once is no good news
            hidden = self.outage if pane == _RESPONSE else ()
            shown = {at: value for at, value in self._series[name].items() if at not in hidden}
            for first, steps in self._runs(shown, y):
                yield f'<path class="second" d="M{first} {steps[1:]}"/>'
        yield "</svg></g>"
        for start, end in self._spans(self.outage) if pane == _RESPONSE else ():
            yield self._strip("outage", start, end, top, height)

    def _heading(self, pane: Pane, lines: Sequence[str], y: int) -> str:
        name, values = self._name(pane), self._values(pane).values()
        remarks = [f"highest {amount_text(max(values), pane.unit)}"]
        if pane == THROUGHPUT:
            remarks = [f"lowest {amount_text(min(values), pane.unit)}"]
            remarks += ["red: failed"] * (SERVER_ERRORS in self.panes)
        remarks += [f"line: {_LINES[each]}" for each in lines] + ["log scale"] * pane.log
        notes = (
            f'<tspan class="{"minor" if number else "first"}" dx="10">{safe(each)}</tspan>'
            for number, each in enumerate(remarks)
        )
        label = f'<tspan class="label">{name[0].upper()}{name[1:]}</tspan>'
        return f'<text y="{y}">{label}{"".join(notes)}</text>'

    def _filled(self, values: dict[int, float], y: Callable[[float], float]) -> Iterator[str]:
        for first, steps in self._runs(values, y):
            yield f'<path class="area" d="M{first} {y(0)}{steps}V{y(0)}Z"/>'
            yield f'<path class="line" d="M{first} {steps[1:]}"/>'

    def _runs(
        self, values: dict[int, float], y: Callable[[float], float]
    ) -> Iterator[tuple[str, str]]:
        """Each stretch in which the series is known, as steps. The unknown stays blank."""

        def x(time: float) -> str:
            return f"{self._pct(time) * _WIDTH / 100:g}"

        for start, end in self._spans(values.keys()):
            epochs = range(start, end, self.step_s)
            yield x(start), "".join(f"V{y(values[at]):g}H{x(at + self.step_s)}" for at in epochs)

    def _spans(self, steps: Iterable[int]) -> Iterator[tuple[int, int]]:
        for is_chosen, run in groupby(self._epochs, set(steps).__contains__):
            if is_chosen and (epochs := list(run)):
                yield epochs[0], epochs[-1] + self.step_s

    def _strip(
        self,
        style: str,
        start: float,
        end: float,
        top: int = _TOP,
        height: int = 0,
        inside: str = "",
    ) -> str:
        x = self._pct(start)
        width = max(self._pct(end) - x, 0.15)
        return (
            f'<rect class="{style}" x="{x}%" y="{top}" width="{width:.2f}%" '
            f'height="{height or self._bottom - top}">{inside}</rect>'
        )

    def _bands(self, incidents: Sequence[tuple[int, Outlier]]) -> Iterator[str]:
        for _, outlier in incidents:
            style = f"band {outlier.verdict.cause}" + " lasting" * (outlier.sign == "shift")
            yield self._strip(style, outlier.start, outlier.end)

    def _readouts(self) -> Iterator[str]:
        for epoch in self._epochs:
            lines = [clock_text(epoch, self._facts.zone)]
            lines += (
                f"{self._name(pane)}: {safe(amount_text(values[epoch], pane.unit))}"
                for pane in self.panes
                if epoch in (values := self._values(pane))
            )
            title = f"<title>{'&#10;'.join(lines)}</title>"
            yield self._strip("cursor", epoch, epoch + self.step_s, inside=title)

    def _events(self) -> Iterator[str]:
        by_place = {round(2 * self._pct(mark.time or 0)): mark for mark in self._server.marks}
        for place, mark in by_place.items():
            yield (
                f'<circle class="event" cx="{place / 2}%" cy="{self._bottom + 3}" r="3">'
                f"<title>{safe(mark.text)}</title></circle>"
            )

    def _badges(self, incidents: Sequence[tuple[int, Outlier]]) -> list[str]:
        """Where two would overlap, the worse has the place. On a narrow page it lies on top."""
        badges: dict[float, str] = {}
        for number, outlier in incidents:
            is_shift = outlier.sign == "shift"
            x = (
                self._pct(outlier.start) + self._pct(outlier.start if is_shift else outlier.end)
            ) / 2
            if all(abs(x - other) > _BADGE_PCT for other in badges):
                badges[x] = (
                    f'<a href="#o{number}" class="mark {outlier.verdict.cause}">'
                    f"<title>{safe(harm_text(outlier))}</title>"
                    f'<circle cx="{x:.2f}%" cy="14" r="{_BADGE / 2}"/>'
                    f'<text x="{x:.2f}%" y="18">{number}</text></a>'
                )
        return list(reversed(badges.values()))


def _height(pane: Pane) -> int:
    return round(_PANE_HEIGHT * max(2 * pane.weight - 1, 1))


def _round_step(least_s: float) -> int:
    return next((each for each in _STEPS_S if each >= least_s), 86_400 * ceil(least_s / 86_400))
