"""The figures of one second, under the names of the machine-readable output."""

from typing import NamedTuple

from lagscope.analysis.silence import Silences
from lagscope.model.observations import HostSample, Readings, Tally, series_name
from lagscope.model.tallies import distribution_of
from lagscope.model.timeline import Timeline

Figures = dict[str, float]


class Second(NamedTuple):
    server: str
    epoch: int
    figures: Figures  # named in model/metrics.py; what is unknown is absent
    tally: Tally | None
    host: HostSample | None
    series: Readings  # CSV columns, as `file.column`
    is_stray: bool = False  # only a stamp far from all others puts anything here


def second_of(timeline: Timeline, silences: Silences | None, epoch: int) -> Second:
    """`silences` is None when only part of the traffic is counted, so that holes mean nothing."""
    tally, host = timeline.tallies.get(epoch), timeline.host.get(epoch)
    figures: Figures = dict(host.means) if host else {}
    if tally:
        _add_operations(figures, tally)
    elif timeline.knows("access", epoch):
        figures["ops"] = figures["errors"] = figures["server_errors"] = 0
    if silences and "ops" in figures and (stall_ms := silences.stall_ms(epoch)) is not None:
        figures["stall_ms"] = stall_ms
    if epoch in timeline.stops.by_second:
        _add_stops(figures, timeline, epoch)
    elif timeline.knows("gc", epoch):
        figures["gc_pct"] = figures["gc_max_ms"] = figures["allocation_stall_ms"] = 0
    if host and "ops" in figures and (cores := _busy_cores(host)):
        figures["ops_per_cpu_s"] = figures["ops"] / cores
    is_stray = tally is not None and host is None and not timeline.knows("access", epoch)
    return Second(timeline.server, epoch, figures, tally, host, _series(timeline, epoch), is_stray)


def _add_operations(figures: Figures, tally: Tally) -> None:
    ops = errors = server_errors = 0
    for kind in tally.kinds.values():
        ops += kind.ops
        errors += kind.errors
        server_errors += kind.server_errors
    figures.update(ops=ops, errors=errors, server_errors=server_errors)
    etimes = distribution_of((tally,))
    if etimes.timed:
        figures.update(etimes.figures(), ops_in_progress=etimes.sum_ms / 1000)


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
