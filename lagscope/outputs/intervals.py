"""Merges seconds into the longer intervals of `--interval`.

Response times are merged as counts, so an interval's percentiles are those of its operations.
A figure is made from the seconds that have it, and is unknown if none has.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo

from lagscope.analysis.figures import Figures, Second, Seconds
from lagscope.model.etimes import NO_ETIMES, Distribution, merge_tables
from lagscope.model.metrics import ETIME_FIELDS
from lagscope.outputs.times import utc_offset_s
from lagscope.parsers.access.totals import totals

_SUMMED = frozenset({"ops", "errors", "server_errors", "stall_ms", "late", "late_gc_ms"})
_WORST = re.compile(r"_ms$|peak|max")
# Ratios, each with what it is per. The first of those that is known gives a second its weight.
_PER = {
    "disk_await_ms": ("disk_iops",),
    "disk_request_bytes": ("disk_iops",),
    "ops_per_cpu_s": ("server_cpu_pct", "cpu_pct"),
}
_HOUR_S = 3600


class Intervals:
    """They begin at round times on the clock, so the first and the last may be partial."""

    def __init__(self, length_s: int, zone: tzinfo | None) -> None:
        self._length_s = length_s
        self._zone = zone
        self._span = range(0)
        self._open: dict[str, _Merged] = {}

    def add(self, servers: Sequence[Seconds]) -> Iterator[Second]:
        """The intervals that are now complete. A `Second` stands for each."""
        rest = servers[0].span
        while rest:
            if rest.start not in self._span:
                yield from self.finish()
                self._span = self._around(rest.start)
            part = range(rest.start, min(rest.stop, self._span.stop))
            for seconds in servers:
                self._open.setdefault(seconds.server, _Merged()).add(seconds, part)
            if part.stop == self._span.stop:
                yield from self.finish()
            rest = rest[len(part) :]

    def finish(self) -> list[Second]:
        done, self._open = self._open, {}
        return [Second(name, self._span.start, each.figures()) for name, each in done.items()]

    def _around(self, epoch: int) -> range:
        on_clock = epoch + utc_offset_s(epoch, self._zone)
        elapsed_s = on_clock % self._length_s
        if self._length_s <= _HOUR_S:
            return range(epoch - elapsed_s, epoch - elapsed_s + self._length_s)
        # A day runs from midnight to midnight, even when the clocks change.
        start, end = (
            round(datetime.fromtimestamp(each, UTC).replace(tzinfo=self._zone).timestamp())
            for each in (on_clock - elapsed_s, on_clock - elapsed_s + self._length_s)
        )
        return range(min(start, epoch), end if end > epoch else end + _HOUR_S)


class _Merged:
    """One server's interval so far."""

    def __init__(self) -> None:
        self._seconds = 0
        self._etimes = NO_ETIMES
        self._worst: Figures = {}
        self._sums: Figures = {}
        self._weights: Figures = {}

    def add(self, seconds: Seconds, part: range) -> None:
        self._seconds += len(part)
        timeline, start = seconds.timeline, max(part.start, seconds.timeline.kept_from)
        kinds = totals(timeline.blocks_between(start, part.stop), start, part.stop, by="kind")
        self._etimes = merge_tables([self._etimes, *(each.etimes for each in kinds.values())])
        rows = _rows_in(seconds, part)
        columns = {name: each[rows] for name, each in {**seconds.columns, **seconds.series}.items()}
        for name in columns.keys() - {*ETIME_FIELDS, "ops_in_progress"}:
            weights = next((columns[each] for each in _PER.get(name, ()) if each in columns), None)
            pairs = zip(columns[name], weights or [1] * len(columns[name]), strict=True)
            self._count(name, [(value, each) for value, each in pairs if value == value])
        for name, count in _blank_seconds(seconds, part).items():
            self._count(name, [(0, count)])

    def figures(self) -> Figures:
        found = dict(self._worst)
        for name, total in self._sums.items():
            if name in _SUMMED or self._weights[name]:
                found[name] = total if name in _SUMMED else total / self._weights[name]
        if "ops" in found:
            found["ops_per_s"] = found["ops"] / self._weights["ops"]
        if (etimes := Distribution([self._etimes])).timed:
            found |= etimes.figures()
            found["ops_in_progress"] = etimes.sum_ms / 1000 / self._weights["ops"]
        return found | {"seconds": self._seconds}

    def _count(self, name: str, weighted: Sequence[tuple[float, float]]) -> None:
        if not (weighted := [(value, weight) for value, weight in weighted if weight == weight]):
            return
        if name not in _SUMMED and name not in _PER and _WORST.search(name):
            worst = max(value for value, _ in weighted)
            self._worst[name] = max(worst, self._worst.get(name, worst))
        else:
            self._sums[name] = self._sums.get(name, 0) + sum(a * b for a, b in weighted)
            self._weights[name] = self._weights.get(name, 0) + sum(b for _, b in weighted)


def _rows_in(seconds: Seconds, span: range) -> slice:
    return slice(bisect_left(seconds.epochs, span.start), bisect_left(seconds.epochs, span.stop))


def _blank_seconds(seconds: Seconds, part: range) -> Counter[str]:
    """For each figure, in how many seconds without a row it is known to be zero."""
    counts: Counter[str] = Counter()
    for span, zeros in seconds.stretches:
        shared = range(max(span.start, part.start), min(span.stop, part.stop))
        rows = _rows_in(seconds, shared)
        if shared and (blank := len(shared) - (rows.stop - rows.start)):
            counts.update(dict.fromkeys(zeros, blank))
    return counts
