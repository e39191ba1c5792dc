"""The seconds of a window, boiled down to as many columns as a chart has room for."""

from collections.abc import Sequence

from lagscope.analysis.figures import Second
from lagscope.collector.sink import Sink

MOST_COLUMNS = 600
_CHARTED = (
    "ops",
    "peak_ms",
    "p50_ms",
    "stall_ms",
    "gc_pct",
    "cpu_pct",
    "disk_util_pct",
    "disk_await_ms",
    "net_rx_bytes",
    "net_tx_bytes",
)


class Profile:
    """A column holds the worst of its seconds, so that no peak and no dip is lost."""

    def __init__(self) -> None:
        self.step_s = 1
        self._has_traffic = False
        self.columns: dict[int, dict[str, float]] = {}  # by the second at which each begins

    def add(self, second: Second) -> None:
        values = {name: second.figures[name] for name in _CHARTED if name in second.figures}
        if not self._has_traffic and values.keys() - {"gc_pct"}:
            # A GC log often begins days before the other inputs.
            self._has_traffic, self.step_s, self.columns = True, 1, {}
        if values:
            self._put(second.epoch, values)
        while len(self.columns) > MOST_COLUMNS:
            self.step_s *= 2
            finer, self.columns = self.columns, {}
            for epoch, column in finer.items():
                self._put(epoch, column)

    def _put(self, epoch: int, values: dict[str, float]) -> None:
        column = self.columns.setdefault(epoch - epoch % self.step_s, {})
        for name, value in values.items():
            column[name] = (min if name == "ops" else max)(column.get(name, value), value)


class Profiles(Sink):
    wants_seconds = True

    def __init__(self) -> None:
        self._servers: dict[str, Profile] = {}

    def settled(self, seconds: Sequence[Second]) -> None:
        for second in seconds:
            self.of(second.server).add(second)

    def of(self, server: str) -> Profile:
        return self._servers.get(server) or self._servers.setdefault(server, Profile())
