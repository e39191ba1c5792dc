"""A benchmark run: its figures second by second, and which of those seconds were under load."""

from array import array
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, zip_longest
from math import ceil, isnan, nan
from statistics import fmean, median

from lagscope.analysis.figures import Second
from lagscope.model.etimes import NO_ETIMES, EtimeTable, merge_tables
from lagscope.model.readings import busiest_disk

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

    def add(self, second: Second) -> None:
        if self._in_row % self.step_s == 0:
            self._begin_row(second.epoch)
        self._in_row += 1
        figures = {**second.figures, **second.series}
        if (host := second.host) is not None:
            self.host_interval_s = max(self.host_interval_s, host.interval_s)
            if host.cores:
                figures.update(cores=len(host.cores), host_cpu_pct=sum(host.cores))
            disk = busiest_disk(host.disks)
            if disk and (disk in self.disk_load or len(self.disk_load) < _MOST_DEVICES):
                self.disk_load[disk] += round(host.disks[disk].get("util_pct", 0))
        for name, value in figures.items():
            if name in self.columns or self._new_column(name, name in second.series):
                self._put(name, value)
        if self._keeps_etimes and second.tally:
            tables = [kind.etimes for kind in second.tally.kinds.values()]
            self.etimes[-1] = merge_tables([self.etimes[-1], *tables])

    def _begin_row(self, epoch: int) -> None:
        if len(self) == MOST_ROWS:
            self._halve()
        self._in_row = 0
        self._known_in_row.clear()
        self.epochs.append(epoch)
        self.etimes.append(NO_ETIMES)
        for column in self.columns.values():
            column.append(nan)

    def _new_column(self, name: str, from_csv: bool) -> bool:
        if from_csv:
            if len(self.csv_columns) >= MOST_COLUMNS:
                return False
            self.csv_columns.append(name)
        self.columns[name] = array("d", [nan]) * len(self)
        return True

    def _put(self, name: str, value: float) -> None:
        column = self.columns[name]
        if self.step_s > 1:
            known = self._known_in_row[name] = self._known_in_row.get(name, 0) + 1
            if known > 1:
                so_far = column[-1]
                value = max(so_far, value) if name in PEAKS else so_far + (value - so_far) / known
        column[-1] = value

    def _halve(self) -> None:
        self.step_s *= 2
        self.epochs = self.epochs[::2]
        pairs = zip_longest(self.etimes[::2], self.etimes[1::2], fillvalue=NO_ETIMES)
        self.etimes = [merge_tables(pair) for pair in pairs]
        for name, column in self.columns.items():
            join: Callable[[Sequence[float]], float] = max if name in PEAKS else fmean
            self.columns[name] = array(
                "d",
                (
                    other if isnan(one) else one if isnan(other) else join((one, other))
                    for one, other in zip(column[::2], column[1::2], strict=True)
                ),
            )

    def known(self, name: str, rows: range) -> list[float]:
        column = self.columns.get(name, ())
        return [value for value in column[rows.start : rows.stop] if not isnan(value)]

    def filled(self, name: str, rows: range) -> list[float]:
        """One value for each row, for a rate: what is unknown did no work that was seen."""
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
