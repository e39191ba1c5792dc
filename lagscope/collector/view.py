"""Reads a monitor from another thread. Every answer is a copy, so the lock is held only briefly."""

from typing import NamedTuple

from lagscope.analysis.figures import Second
from lagscope.analysis.patterns import with_patterns
from lagscope.collector.engine import Engine
from lagscope.model.inputs import Window
from lagscope.model.observations import Note, Settings, Source, Stop, Tally
from lagscope.model.outliers import Outlier
from lagscope.model.timeline import filled_seconds


class SourceStatus(NamedTuple):
    source: Source
    unread_lines: int
    covered: Window | None  # for a followed log, what lies after this is not written yet


class View:
    def __init__(self, monitor: Engine) -> None:
        self._monitor = monitor
        self._lock = monitor.lock
        self._outliers: tuple[object, list[Outlier]] = (None, [])

    @property
    def revision(self) -> int:
        """Changes whenever any answer may have."""
        return self._monitor.revision

    @property
    def span(self) -> Window | None:
        """The whole seconds that have chart values."""
        return self._monitor.charted

    def servers(self) -> list[str]:
        with self._lock:
            return list(self._monitor.servers)

    def series(self, server: str) -> list[str]:
        """The names that `cells` has values for. `analysis/series.py` explains them."""
        with self._lock:
            return list(self._monitor.servers[server].history.series)

    def cells(
        self, server: str, series: str, start: int, step: int, count: int
    ) -> list[float | None]:
        """Fastest when `start` is a multiple of `step`, and a long step a multiple of 60."""
        with self._lock:
            return self._monitor.servers[server].history.cells(series, start, step, count)

    def finest_step(self, server: str, time: float) -> int:
        with self._lock:
            return self._monitor.servers[server].history.finest_step(time)

    def detail_from(self, server: str) -> float:
        """Where `second`, `tallies` and `stops` begin. `Session.revisit` brings back the rest."""
        with self._lock:
            return self._monitor.servers[server].timeline.kept_from

    def second(self, server: str, epoch: int) -> Second:
        with self._lock:
            return self._monitor.servers[server].second(epoch)

    def tallies(self, server: str, window: Window) -> list[Tally]:
        with self._lock:
            tallies = self._monitor.servers[server].timeline.tallies
            return [tallies[epoch] for epoch in filled_seconds(tallies, *window)]

    def stops(self, server: str, window: Window) -> list[Stop]:
        with self._lock:
            return self._monitor.servers[server].timeline.stops.between(*window)

    def marks(self, server: str, window: Window) -> list[Note]:
        with self._lock:
            marks = self._monitor.servers[server].timeline.marks
            return [each for each in marks if each.time and window.holds(each.time)]

    def settings(self, server: str) -> Settings | None:
        with self._lock:
            return next(reversed(self._monitor.servers[server].timeline.settings), None)

    def sources(self, server: str) -> list[SourceStatus]:
        with self._lock:
            timeline = self._monitor.servers[server].timeline
            return [
                SourceStatus(
                    source,
                    timeline.unread_lines.get(origin, 0),
                    timeline.coverage[origin].extent if origin in timeline.coverage else None,
                )
                for origin, source in timeline.sources.items()
            ]

    def warnings(self) -> list[Note]:
        with self._lock:
            return list(self._monitor.warnings)

    def outliers(self) -> list[Outlier]:
        """Of all servers, worst first. The same list is returned until one of them changes."""
        with self._lock:
            books = [server.outliers for server in self._monitor.servers.values()]
            editions = [book.edition for book in books]
            if editions == self._outliers[0]:
                return self._outliers[1]
            found = [outlier for book in books for outlier in book.outliers()]
        ordered = sorted(with_patterns(found), key=lambda each: (-each.size_ms, each.start))
        self._outliers = (editions, ordered)
        return ordered
