"""A short line for each second or interval, in the manner of vmstat."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import tzinfo
from functools import cache
from typing import NamedTuple

from lagscope.analysis.figures import Second, Seconds, rows_of
from lagscope.collector.sink import Sink
from lagscope.outputs.brief.layout import BRIEF_WIDTH, clipped, short_figure, width_of
from lagscope.outputs.intervals import Intervals
from lagscope.outputs.times import local_time


class _Column(NamedTuple):
    heading: str
    width: int
    rank: int = 0  # when the line is full, the highest go first


_COLUMNS = {
    "ops": _Column("ops/s", 5),
    "errors": _Column("errors", 6),
    "p50_ms": _Column("median", 6, 1),
    "p99_ms": _Column("p99", 6, 6),
    "peak_ms": _Column("peak", 6),
    "stall_ms": _Column("stall", 6, 4),
    "server_wait_ms": _Column("wait", 6, 3),
    "gc_pct": _Column("gc", 4, 2),
    "cpu_pct": _Column("cpu", 4, 2),
    "disk_util_pct": _Column("disk", 4, 5),
    "net_rx_bytes": _Column("in/s", 5, 7),
    "net_tx_bytes": _Column("out/s", 5, 7),
    "late": _Column("late", 5, 3),
}
# These are expected from the start, so that the second line does not need another header.
_OF_ACCESS_LOGS = ("ops", "errors", "p50_ms", "p99_ms", "peak_ms", "stall_ms")
_OF_LIVE_HOSTS = ("cpu_pct", "disk_util_pct", "net_rx_bytes", "net_tx_bytes")
_DATE_WIDTH, _WIDEST_SERVER = 10, 12
_GAP = " "


class BriefLines(Sink):
    """A column appears once it has something to show. The header holds the date.

    The header is repeated whenever the date or the columns change.
    """

    wants_seconds = True

    def __init__(
        self,
        zone: tzinfo | None,
        write: Callable[[str], object],
        fields: Sequence[str] = (),
        interval_s: int = 1,
    ) -> None:
        self._zone = zone
        self._write = write
        self._intervals = Intervals(interval_s, zone) if interval_s > 1 else None
        self._is_daily = interval_s % 86_400 == 0
        self._is_chosen = bool(fields)
        self._columns = {
            name: _Column(name, max(len(name), 10 if name == "epoch" else 6))
            for name in fields
            if name not in ("time", "server")
        }
        self._seen: set[str] = set()
        self._server_width = 0
        self._header = ""
        self._is_live = False

    def ticked(self, now: float) -> None:
        self._is_live = True

    def settled(self, servers: Sequence[Seconds]) -> None:
        self._note_columns(servers)
        self._write_lines(self._intervals.add(servers) if self._intervals else _each(servers))

    def close(self) -> None:
        if self._intervals:
            self._write_lines(self._intervals.finish())

    def _note_columns(self, servers: Sequence[Seconds]) -> None:
        if widest := max(width_of(each.server) for each in servers):
            self._server_width = min(max(widest, len("server")), _WIDEST_SERVER)
        if self._is_chosen:
            return
        for seconds in servers:
            totals = {name: seconds.total(name) for name in _COLUMNS.keys() - self._seen}
            self._seen.update(name for name, total in totals.items() if total is not None)
            if totals.get("late") == 0:
                self._seen.remove("late")
            if seconds.timeline.sources_of("access"):
                self._seen.update(_OF_ACCESS_LOGS)
            if self._is_live and seconds.timeline.sources_of("host"):
                self._seen.update(_OF_LIVE_HOSTS)
        room = BRIEF_WIDTH - _DATE_WIDTH - (self._server_width and self._server_width + len(_GAP))
        kept = set()
        for name in sorted(self._seen, key=lambda name: (_COLUMNS[name].rank, name)):
            if (room := room - _COLUMNS[name].width - len(_GAP)) >= 0:
                kept.add(name)
        self._columns = {name: column for name, column in _COLUMNS.items() if name in kept}

    def _write_lines(self, seconds: Iterable[Second]) -> None:
        headings = [each.heading for each in self._columns.values()]
        header_for = cache(lambda corner: self._line(corner, "server", headings))
        lines = []
        for second in seconds:
            date, time = local_time(second.epoch, self._zone).isoformat()[:19].split("T")
            header = header_for("date" if self._is_daily else date)
            if header != self._header:
                self._header = header
                lines.append(header)
            lines.append(
                self._line(date if self._is_daily else time, second.server, self._cells(second))
            )
        if lines:
            self._write("".join(lines))

    def _cells(self, second: Second) -> Iterator[str]:
        figures = {"seconds": 1, **second.figures}
        if "ops_per_s" in figures and not self._is_chosen:
            figures["ops"] = figures["ops_per_s"]
        for name in self._columns:
            yield str(second.epoch) if name == "epoch" else short_figure(name, figures.get(name))

    def _line(self, time: str, server: str, cells: Iterable[str]) -> str:
        parts = [time.ljust(_DATE_WIDTH)]
        if self._server_width:
            parts.append(clipped(server or "-", self._server_width).ljust(self._server_width))
        parts += map(str.rjust, cells, (each.width for each in self._columns.values()))
        return clipped(_GAP.join(parts).rstrip(), BRIEF_WIDTH) + "\n"


def _each(servers: Sequence[Seconds]) -> Iterator[Second]:
    series = [
        dict(zip(each.epochs, rows_of(each.series, len(each.epochs)), strict=True))
        for each in servers
    ]
    for epoch in servers[0].span:
        for seconds, rows in zip(servers, series, strict=True):
            second = seconds.second(epoch)
            second.figures.update(rows.get(epoch, ()))
            yield second
