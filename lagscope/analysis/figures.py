"""The figures of each second, under the names of the machine-readable output.

They are computed as columns for many seconds at once. No Python code runs for a second that has
only access-log data, and an empty second costs nothing.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, pairwise
from math import ceil, floor, inf, nan
from operator import sub
from typing import NamedTuple

from lagscope.analysis.silence import LONGEST_SILENCE_S, Silences
from lagscope.model.metrics import ETIME_FIELDS, LATE_FIELDS
from lagscope.model.observations import HostSample, Readings, SourceKind, series_name
from lagscope.model.timeline import Timeline, filled_seconds
from lagscope.parsers.access import totals

_COUNTS = ("ops", "errors", "server_errors")
_JVM = ("gc_pct", "gc_max_ms", "allocation_stall_ms")
_FEW_SECONDS = 8

Figures = dict[str, float]
Columns = Mapping[str, Sequence[float]]  # NaN is unknown


class Second(NamedTuple):
    server: str
    epoch: int
    figures: Figures  # named in model/metrics.py; what is unknown is absent


class Stretch(NamedTuple):
    """Seconds that the same logs cover."""

    span: range
    zeros: tuple[str, ...]  # the figures of a second in it that has no row; the others are unknown


class Seconds(NamedTuple):
    """A span of one server's seconds. It has a row only for those that have something in them."""

    timeline: Timeline
    span: range
    epochs: Sequence[int]  # of the rows, in order
    columns: Columns
    series: Columns  # CSV columns, as `file.column`
    stretches: Sequence[Stretch]  # together they are the span

    @property
    def server(self) -> str:
        return self.timeline.server

    def second(self, epoch: int) -> Second:
        row = bisect_left(self.epochs, epoch)
        if row < len(self.epochs) and self.epochs[row] == epoch:
            return Second(self.server, epoch, _known(self.columns, row))
        zeros = next(each.zeros for each in self.stretches if epoch in each.span)
        return Second(self.server, epoch, dict.fromkeys(zeros, 0))

    def total(self, name: str) -> float | None:
        """None if no second has that figure."""
        known = [each for each in self.columns.get(name, ()) if each == each]
        has_zeros = any(name in zeros for _, zeros in self.stretches)
        return sum(known) if known or has_zeros else None

    def extent(self) -> range:
        """From the first second of which anything is known to the last."""

        def has_data(epoch: int) -> bool:
            known = self.second(epoch).figures.keys() - LATE_FIELDS or epoch in self.timeline.series
            return bool(known) and not is_stray(self.timeline, epoch)

        ends = [
            *(
                end
                for span, zeros in self.stretches
                if set(zeros) - set(LATE_FIELDS)
                for end in (span[0], span[-1])
            ),
            *(next(filter(has_data, rows), None) for rows in (self.epochs, reversed(self.epochs))),
        ]
        known = [each for each in ends if each is not None]
        return range(min(known), max(known) + 1) if known else range(0)


def is_stray(timeline: Timeline, epoch: int) -> bool:
    """Whether this second holds only a lone timestamp, far from all others."""
    return epoch in timeline.ops and not (epoch in timeline.host or timeline.knows("access", epoch))


def second_of(timeline: Timeline, silences: Silences | None, epoch: int) -> Second:
    return seconds_of(timeline, silences, range(epoch, epoch + 1), {}).second(epoch)


def seconds_of(
    timeline: Timeline, silences: Silences | None, span: range, late: Readings
) -> Seconds:
    """`silences` is None when only part of the traffic is counted, so that gaps mean nothing.

    The `late` figures go to the first second.
    """
    logged_epochs, logged = _logged(timeline, span, with_stalls=silences is not None)
    others = _sampled(timeline, span)
    for epoch, stall_ms in _stalls(timeline, silences, span) if silences else ():
        others[epoch]["stall_ms"] = stall_ms
    if any(late.values()):
        others[span.start].update(late)
    series = {
        each: _series(timeline, each) for each in filled_seconds(timeline.series, *_ends(span))
    }
    more = {each for each in (*others, *series) if each not in timeline.ops}
    epochs = sorted([*logged_epochs, *more]) if more else logged_epochs

    of_access = (*_COUNTS, "stall_ms") if silences else _COUNTS
    always = tuple(name for name in late if name != "late_peak_ms")
    stretches = list(_stretches(timeline, span, {"access": of_access, "gc": _JVM}, always))
    columns: dict[str, Sequence[float]] = {}
    for name in dict.fromkeys(name for _, zeros in stretches for name in zeros):
        columns[name] = _zeros(name, epochs, stretches)
    columns.update({} if more else logged)
    changed: dict[str, list[float]] = {}
    rows = [bisect_left(epochs, each) for each in logged_epochs] if more else []
    for name, values in logged.items() if more else ():
        column = changed[name] = list(columns.get(name) or [nan] * len(epochs))
        for row, value in zip(rows, values, strict=True):
            column[row] = value
    csv_columns: dict[str, list[float]] = {}
    for table, by_second in ((changed, others), (csv_columns, series)):
        for epoch, figures in by_second.items():
            row = bisect_left(epochs, epoch)
            for name, value in figures.items():
                if name not in table:
                    table[name] = list(columns.get(name) or [nan] * len(epochs))
                table[name][row] = value
    return Seconds(timeline, span, epochs, columns | changed, csv_columns, stretches)


def _zeros(name: str, epochs: Sequence[int], stretches: Sequence[Stretch]) -> Sequence[float]:
    """A column that is zero where that figure is known, and unknown elsewhere."""
    if all(name in zeros for _, zeros in stretches):
        return array("Q", [0]) * len(epochs)
    column = [nan] * len(epochs)
    for stretch in (span for span, zeros in stretches if name in zeros):
        low, high = (bisect_left(epochs, each) for each in _ends(stretch))
        column[low:high] = [0] * (high - low)
    return column


def rows_of(columns: Columns, count: int) -> Iterator[Figures]:
    return (_known(columns, row) for row in range(count))


def _known(columns: Columns, row: int) -> Figures:
    return {name: value for name, column in columns.items() if (value := column[row]) == value}


def _ends(span: range) -> tuple[int, int]:
    return span.start, span.stop


def _logged(timeline: Timeline, span: range, with_stalls: bool) -> tuple[Sequence[int], Columns]:
    start = max(span.start, timeline.kept_from)
    if not (blocks := timeline.blocks_between(start, span.stop)):
        return [], {}
    found = totals.figures(blocks, start, span.stop)
    is_timed = any(found.timed)
    columns = {name: getattr(found, name) for name in _COUNTS + ETIME_FIELDS * is_timed}
    if is_timed:
        columns["ops_in_progress"] = array("d", [each / 1000 for each in found.sum_ms])
    if with_stalls:
        columns["stall_ms"] = array("Q", [0]) * len(found.epoch)
    return found.epoch, columns


def _stretches(
    timeline: Timeline,
    span: range,
    zeros: Mapping[SourceKind, Iterable[str]],
    always: Iterable[str],
) -> Iterator[Stretch]:
    covered = (each for kind in zeros for each in timeline.covered[kind].within(*_ends(span)))
    edges = {edge for start, end in covered for edge in (floor(start), ceil(end)) if edge in span}
    for start, end in pairwise(sorted({*edges, *_ends(span)})):
        known = (name for kind in zeros if timeline.knows(kind, start) for name in zeros[kind])
        yield Stretch(range(start, end), (*known, *always))


def _sampled(timeline: Timeline, span: range) -> defaultdict[int, Figures]:
    """From the host and the JVM."""
    found: defaultdict[int, Figures] = defaultdict(dict)
    for epoch in filled_seconds(timeline.host, *_ends(span)):
        host = timeline.host[epoch]
        found[epoch].update(host.means)
        if (epoch in timeline.ops or timeline.knows("access", epoch)) and (
            cores := _busy_cores(host)
        ):
            found[epoch]["ops_per_cpu_s"] = timeline.ops.get(epoch, 0) / cores
    for epoch in filled_seconds(timeline.stops.by_second, *_ends(span)):
        _add_stops(found[epoch], timeline, epoch)
    return found


def _stalls(timeline: Timeline, silences: Silences, span: range) -> Iterator[tuple[int, float]]:
    """The seconds whose `stall_ms` is not plainly zero."""
    suspects: Iterable[int] = span
    if len(span) > _FEW_SECONDS:
        reaches = [*_silent(timeline, silences, span), *_undecided(timeline, span)]
        clipped = (range(max(floor(a), span.start), min(ceil(b), span.stop)) for a, b in reaches)
        suspects = set().union(*clipped)
    for epoch in suspects:
        is_logged = epoch in timeline.ops or timeline.knows("access", epoch)
        if is_logged and (stall_ms := silences.stall_ms(epoch)) != 0:
            yield epoch, nan if stall_ms is None else stall_ms


def _silent(timeline: Timeline, silences: Silences, span: range) -> Iterator[tuple[float, float]]:
    """A silence belongs to the second in which traffic came back, which may be after the span."""
    resumed = filled_seconds(timeline.ops, span.stop, span.stop + LONGEST_SILENCE_S)[:1]
    for _, silence in silences.between(span.start, max([span.stop, *resumed]) + 2):
        yield silence.start, silence.end


def _undecided(timeline: Timeline, span: range) -> Iterator[tuple[float, float]]:
    """Spans in which it is not yet known whether a silence is a stall or the end of the log."""
    reach = LONGEST_SILENCE_S
    covered = timeline.covered["access"]
    start, end = span.start - reach, span.stop + reach
    if covered.contain(span.start, end + 1):
        return
    busy = filled_seconds(timeline.ops, start, end)
    is_last = map(float(reach - 1).__le__, map(sub, [*busy[1:], inf], busy))
    for last in compress(busy, is_last):
        if not covered.contain(last, last + 2 * reach + 1):
            yield last, last + reach


def _add_stops(figures: Figures, timeline: Timeline, epoch: int) -> None:
    ended = [stop for stop in timeline.stops.by_second[epoch] if stop.end < epoch + 1]
    stalls = [stop.duration_s for stop in ended if stop.kind == "allocation"]
    figures["allocation_stall_ms"] = 1000 * max(stalls, default=0)
    if timeline.knows("gc", epoch) or any(timeline.stops.whole_jvm(epoch)):
        pauses = [stop.duration_s for stop in ended if stop.kind != "allocation"]
        figures["gc_pct"] = 100 * timeline.stops.stopped_s(epoch)
        figures["gc_max_ms"] = 1000 * max(pauses, default=0)


def _busy_cores(host: HostSample) -> float | None:
    """The server's own CPU where that is known, else the whole host's."""
    if "server_cpu_pct" in host.means:
        return host.means["server_cpu_pct"] / 100
    return sum(host.cores) / 100 if host.interval_s == 1 else None


def _series(timeline: Timeline, epoch: int) -> Readings:
    if epoch not in timeline.series:
        return {}
    return {
        series_name(origin, column): value
        for origin, sample in timeline.series[epoch].items()
        for column, value in sample.values.items()
    }
