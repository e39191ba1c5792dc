"""A benchmark run: its figures second by second, and which of those seconds were under load."""

from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from math import ceil, isnan, nan
from statistics import median

from lagscope.analysis.figures import Columns, Seconds
from lagscope.model.etimes import NO_ETIMES, EtimeTable, merge_tables
from lagscope.model.metrics import Combination
from lagscope.model.readings import busiest_disk
from lagscope.model.timeline import filled_seconds
from lagscope.parsers.access.totals import as_array, combined, totals

# A longer run keeps half as many rows of twice the length, as often as it takes.
MOST_ROWS = 8192
MOST_COLUMNS = 256
PEAKS = ("peak_ms", "gc_max_ms", "stall_ms")
_MOST_DEVICES = 64
_IDLE_SHARE = 0.05
_SHORTEST_TRIMMED = 10
_DEVIATIONS_PER_MAD = 1.4826
_WARMING_SIGNS = ("avg_ms", "server_cpu_pct")


class Run:
    """Columns are named as the figures of a `Second`. NaN stands for unknown."""

    def __init__(self, label: str, keeps_etimes: bool = False) -> None:
        self.label = label
        self.step_s = 1
        self.epochs = array("q")
        self.columns: dict[str, array[float]] = {}
        self.csv_columns: list[str] = []
        self.etimes: list[EtimeTable] = []
        self.settings: Mapping[str, str] = {}
        self.disk_load: Counter[str] = Counter()
        self.host_interval_s = 1
        self._keeps_etimes = keeps_etimes
        self._in_row = 0
        self._known_in_row: Counter[str] = Counter()

    def __len__(self) -> int:
        return len(self.epochs)

    def add(self, seconds: Seconds) -> None:
        columns = {**seconds.columns, **seconds.series, **self._host_columns(seconds)}
        start, end = seconds.span.start, seconds.span.stop
        while start < end:
            left_s = -self._in_row % self.step_s  # in the last row
            if not left_s and len(self) == MOST_ROWS:
                self._halve()
            until = min(end, start + left_s + (MOST_ROWS - len(self)) * self.step_s)
            begins = range(start + left_s, until, self.step_s)  # of the new rows
            self._add_rows(seconds, columns, [start, *begins, until])
            self._in_row = until - begins[-1] if begins else self._in_row + until - start
            start = until

    def _host_columns(self, seconds: Seconds) -> Columns:
        columns: dict[str, list[float]] = defaultdict(lambda: [nan] * len(seconds.epochs))
        samples = seconds.timeline.host
        for epoch in filled_seconds(samples, seconds.span.start, seconds.span.stop):
            host, row = samples[epoch], bisect_left(seconds.epochs, epoch)
            self.host_interval_s = max(self.host_interval_s, host.interval_s)
            if host.cores:
                columns["cores"][row], columns["host_cpu_pct"][row] = (
                    len(host.cores),
                    sum(host.cores),
                )
            disk = busiest_disk(host.disks)
            if disk and (disk in self.disk_load or len(self.disk_load) < _MOST_DEVICES):
                self.disk_load[disk] += round(host.disks[disk].get("util_pct", 0))
        return columns

    def _add_rows(self, seconds: Seconds, columns: Columns, edges: list[int]) -> None:
        """The seconds between the first two edges, if any, complete the last row."""
        epochs, packed_edges, parts = array("q", seconds.epochs), array("q", edges), len(edges) - 1
        known_before, self._known_in_row = self._known_in_row, Counter()
        for name in dict.fromkeys([*columns, *self.columns]):
            zeros = (span for span, names in seconds.stretches if name in names)
            given = as_array(columns.get(name, ()))
            values, counts = combined(epochs, given, packed_edges, zeros, _combination(name))
            if name in self.columns or (
                any(counts) and self._new_column(name, name in seconds.series)
            ):
                column, before = self.columns[name], known_before[name]
                if counts[0] and before and name in PEAKS:
                    column[-1] = max(column[-1], values[0])
                elif counts[0]:
                    so_far = column[-1] if before else 0
                    column[-1] = so_far + (values[0] - so_far) * (counts[0] / (before + counts[0]))
                column.extend(values[1:])
                self._known_in_row[name] = counts[-1] + (before if parts == 1 else 0)
        self.epochs.extend(edges[1:-1])
        self.etimes += [NO_ETIMES] * (parts - 1)
        for row, (start, end) in enumerate(pairwise(edges), -parts) if self._keeps_etimes else ():
            if kinds := totals(seconds.timeline.blocks_between(start, end), start, end, "kind"):
                self.etimes[row] = merge_tables(
                    [self.etimes[row], *(each.etimes for each in kinds.values())]
                )

    def _new_column(self, name: str, from_csv: bool) -> bool:
        if from_csv:
            if len(self.csv_columns) >= MOST_COLUMNS:
                return False
            self.csv_columns.append(name)
        self.columns[name] = array("d", [nan]) * len(self)
        return True

    def _halve(self) -> None:
        self.step_s *= 2
        self._in_row = 0
        self.epochs = self.epochs[::2]
        firsts, seconds = self.etimes[::2], self.etimes[1::2]
        pairs = zip(firsts, seconds, strict=True)
        self.etimes = list(map(merge_tables, pairs)) if self._keeps_etimes else firsts
        rows = array("q", range(2 * len(self) + 1))
        for name, column in self.columns.items():
            self.columns[name], _ = combined(rows[:-1], column, rows[::2], (), _combination(name))

    def known(self, name: str, rows: range) -> list[float]:
        column = self.columns.get(name, ())
        return [value for value in column[rows.start : rows.stop] if not isnan(value)]

    def filled(self, name: str, rows: range) -> list[float]:
        """One value for each row of a rate, with unknown rows as zero."""
        return [
            0 if isnan(value) else value for value in self.columns[name][rows.start : rows.stop]
        ]

    @property
    def work(self) -> str | None:
        """The column that measures work done: operations, or I/O where there is no access log."""
        return next((name for name in ("ops", "disk_iops") if name in self.columns), None)

    def loaded_rows(self) -> range:
        """Without the idle time before and after the load."""
        everything = range(len(self))
        if self.work is None or not (values := self.filled(self.work, everything)):
            return everything
        # The level at which most of the work was done, which no length of idle time lowers.
        ordered = sorted(values)
        half = sum(ordered) / 2
        usual = next(
            v for v, done in zip(ordered, accumulate(ordered), strict=True) if done >= half
        )
        least = _IDLE_SHARE * min(usual, ordered[-min(len(ordered), 5)] or usual)
        busy = [row for row, value in enumerate(values) if value > least]
        lasting = [row for row, later in zip(busy, busy[2:], strict=False) if later - row <= 4]
        if not lasting:
            return range(busy[0], busy[-1] + 1) if busy else everything
        return range(lasting[0], busy[busy.index(lasting[-1]) + 2] + 1)

    def after(self, rows: range, warm_up_s: float) -> range:
        return rows[ceil(warm_up_s / self.step_s) :]

    def steady_rows(self, warm_up_s: float | None) -> range:
        """The loaded rows less the warm-up, and less the part seconds at either end."""
        loaded = self.loaded_rows()
        rows = loaded[1:-1] if len(loaded) > _SHORTEST_TRIMMED else loaded
        if warm_up_s is not None:
            return range(max(rows.start, self.after(loaded, warm_up_s).start), rows.stop)
        signs = [name for name in (self.work, *_WARMING_SIGNS) if name]
        return rows[max(_warm_up(self.known(name, rows)) for name in signs) :]


def _combination(name: str) -> Combination:
    return "max" if name in PEAKS else "mean"


def _warm_up(values: Sequence[float]) -> int:
    """How many values come before the level of the second half is reached.

    Only a start that is far from that level counts. To cut wherever it looks best would make two
    equal systems seem different more often than the intervals admit.
    """
    half = len(values) // 2
    if half < _SHORTEST_TRIMMED:
        return 0
    level = median(values[half:])
    spread = _DEVIATIONS_PER_MAD * median(abs(value - level) for value in values[half:])
    offset = median(values[:3]) - level
    if abs(offset) <= max(3 * spread, 0.1 * abs(level)):
        return 0
    near = max(spread / 2, 0.01 * abs(level))
    side = 1 if offset > 0 else -1
    return next(
        (row for row in range(half) if side * (median(values[row : row + 3]) - level) <= near), half
    )
