"""Running totals of one server, since lagscope started. None is unknown."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate

from lagscope.analysis.figures import Seconds
from lagscope.model.etimes import BUCKET_FLOORS_NS, NS_PER_MS, EtimeTable, bucket_of
from lagscope.model.observations import KindTally, Origin, Source, Stop, Tally
from lagscope.model.outliers import Cause, Sign
from lagscope.model.stops import StopChange

# Each is the lower edge of a bucket in the etime tables, so no bucket straddles one.
EDGES_MS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000)
RECENT_S = 60
# A client can send any word as its HTTP method, so only these become label values.
_OPERATIONS = frozenset(
    {"ABANDON", "ADD", "BIND", "COMPARE", "DELETE", "EXTENDED", "MODIFY", "MODIFYDN", "SEARCH"}
    | {"CONNECT", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"}
)
_EDGES = [(round(ms * NS_PER_MS), bucket_of(round(ms * NS_PER_MS))) for ms in EDGES_MS]


class OperationTotals:
    def __init__(self) -> None:
        self.ops = self.errors = self.server_errors = self.timed = self.sum_ns = 0
        self.up_to_edge = [0] * len(EDGES_MS)

    def add(self, kind: KindTally, step_ns: float) -> None:
        self.ops += kind.ops
        self.errors += kind.errors
        self.server_errors += kind.server_errors
        self.timed += kind.etimes.timed
        self.sum_ns += kind.etimes.sum_ns
        for place, count in enumerate(_counts_up_to_edges(kind.etimes, step_ns)):
            self.up_to_edge[place] += count


def _counts_up_to_edges(table: EtimeTable, step_ns: float) -> list[int]:
    """Cumulative counts for Prometheus's `le`, which includes the edge itself.

    The bucket that starts at an edge is included only if all its values must equal the edge.
    """
    running = list(accumulate(table.counts, initial=0))
    counts = []
    for edge_ns, bucket in _EDGES:
        only_the_edge = step_ns >= BUCKET_FLOORS_NS[bucket + 1] - edge_ns
        beyond = bucket + 1 if only_the_edge or table.peak_ns <= edge_ns else bucket
        counts.append(running[bisect_left(table.buckets, beyond)])
    return counts


class RecentPeak:
    """Kept by time of arrival, so that a line which was flushed late is still seen by a scrape."""

    def __init__(self) -> None:
        self._peaks: dict[int, float] = {}

    def add(self, now: float, value: float) -> None:
        second = int(now)
        if second not in self._peaks:
            self._peaks = dict(self._recent(now))
        self._peaks[second] = max(self._peaks.get(second, 0), value)

    def highest(self, now: float) -> float | None:
        return max((value for _, value in self._recent(now)), default=None)

    def _recent(self, now: float) -> list[tuple[int, float]]:
        return [(at, value) for at, value in self._peaks.items() if 0 <= now - at <= RECENT_S]


class ServerTotals:
    def __init__(self, started: float) -> None:
        self.sources: dict[Origin, Source] = {}
        self.operations: dict[str, OperationTotals] = {}
        self.outliers: Counter[Cause] = Counter()
        self.signs: Counter[Sign] = Counter()  # of the same outliers
        self.ongoing: Counter[Sign] = Counter()
        self.etime_peak = RecentPeak()
        self.stop_peak = RecentPeak()
        self.unread_lines = 0
        self.stopped_s = 0.0
        self.stalled_s: float | None = None
        self.unknown_s: int | None = None
        self.late_ops: float | None = None
        self.settled_until: int | None = None
        self._net_stopped_s = 0.0
        self._backfilled_until = started - RECENT_S

    @property
    def logs(self) -> list[Source]:
        return [each for each in self.sources.values() if each.kind != "host"]

    @property
    def knows_stops(self) -> bool:
        return self.stopped_s > 0 or any(each.stops != "none" for each in self.sources.values())

    def add_tally(self, tally: Tally, now: float) -> None:
        source = self.sources.get(tally.origin)
        step_ns = (source.etime_step_ms or 0) * NS_PER_MS if source else 0
        for name, kind in tally.kinds.items():
            label = name if name in _OPERATIONS else "other"
            self.operations.setdefault(label, OperationTotals()).add(kind, step_ns)
            if kind.etimes.timed and tally.epoch >= self._backfilled_until:
                self.etime_peak.add(now, kind.etimes.peak_ns / 1e9)

    def add_stop(self, change: StopChange, now: float) -> None:
        added_s = _whole_jvm_s(change.added)
        self._net_stopped_s += added_s - sum(map(_whole_jvm_s, change.removed))
        # Never let the total fall when a stop is replaced by a shorter one: Prometheus would see a
        # restart.
        self.stopped_s = max(self.stopped_s, self._net_stopped_s)
        if change.added.placed and change.added.end >= self._backfilled_until:
            self.stop_peak.add(now, added_s)

    def add_seconds(self, seconds: Seconds) -> None:
        self.settled_until = seconds.span.stop
        if (stalled_ms := seconds.total("stall_ms")) is not None:
            self.stalled_s = (self.stalled_s or 0) + stalled_ms / 1000
        if any(log.kind in ("access", "unknown") for log in self.logs):
            unknown = sum("ops" not in seconds.second(epoch).figures for epoch in seconds.span)
            self.unknown_s = (self.unknown_s or 0) + unknown
        if (late := seconds.total("late")) is not None:
            self.late_ops = (self.late_ops or 0) + late


def _whole_jvm_s(stop: Stop) -> float:
    return 0 if stop.kind == "allocation" else stop.duration_s
