"""What the engine knew at one moment. It never changes, so any thread may read it."""

from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import NamedTuple

from lagscope.analysis.figures import Second, second_of
from lagscope.analysis.patterns import with_patterns
from lagscope.analysis.silence import Silences
from lagscope.collector.server import Server
from lagscope.model.inputs import Window
from lagscope.model.observations import Note, Settings, Source, Stop, Tally
from lagscope.model.outliers import Outlier
from lagscope.model.timeline import filled_seconds


class SourceStatus(NamedTuple):
    source: Source
    unread_lines: int
    covered: Window | None  # for a followed log, what lies after this is not written yet


class _Ranking:
    """Shared by snapshots until an outlier changes, and sorted only if somebody asks."""

    def __init__(self, editions: list[int], outliers: list[Outlier]) -> None:
        self.editions = editions
        self._outliers = outliers

    @cached_property
    def worst_first(self) -> list[Outlier]:
        return sorted(with_patterns(self._outliers), key=lambda each: (-each.size_ms, each.start))


class Snapshot:
    _ranking: _Ranking

    def __init__(
        self,
        revision: int,
        span: Window | None,
        servers: Mapping[str, Server],
        warnings: Iterable[Note],
        earlier: "Snapshot | None" = None,
    ) -> None:
        self.revision = revision  # differs whenever any answer may
        self.span = span  # the whole seconds that have chart values
        self.timelines = {name: copy(server.timeline) for name, server in servers.items()}
        self._histories = {name: copy(server.history) for name, server in servers.items()}
        self._silences = {
            name: Silences(self.timelines[name]) for name, each in servers.items() if each.silences
        }
        self._warnings = list(warnings)
        trackers = [server.outliers for server in servers.values()]
        editions = [each.edition for each in trackers]
        if earlier and earlier._ranking.editions == editions:
            self._ranking = earlier._ranking
        else:
            self._ranking = _Ranking(
                editions, [one for each in trackers for one in each.outliers()]
            )

    def servers(self) -> list[str]:
        return list(self.timelines)

    def series(self, server: str) -> list[str]:
        """The names that `cells` has values for. `analysis/series.py` explains them."""
        return list(self._histories[server].series)

    def cells(
        self, server: str, series: str, start: int, step: int, count: int
    ) -> list[float | None]:
        """Fastest when `start` is a multiple of `step`, and a long step a multiple of 60."""
        return self._histories[server].cells(series, start, step, count)

    def finest_step(self, server: str, time: float) -> int:
        return self._histories[server].finest_step(time)

    def detail_from(self, server: str) -> float:
        """The oldest time that `second`, `tallies` and `stops` still have.

        See `Session.revisit`.
        """
        return self.timelines[server].kept_from

    def second(self, server: str, epoch: int) -> Second:
        return second_of(self.timelines[server], self._silences.get(server), epoch)

    def tallies(self, server: str, window: Window) -> list[Tally]:
        tallies = self.timelines[server].tallies
        return [tallies[epoch] for epoch in filled_seconds(tallies, *window)]

    def stops(self, server: str, window: Window) -> list[Stop]:
        return self.timelines[server].stops.between(*window)

    def marks(self, server: str, window: Window) -> list[Note]:
        marks = self.timelines[server].marks
        return [each for each in marks if each.time and window.holds(each.time)]

    def settings(self, server: str) -> Settings | None:
        return next(reversed(self.timelines[server].settings), None)

    def sources(self, server: str) -> list[SourceStatus]:
        timeline = self.timelines[server]
        return [
            SourceStatus(
                source,
                timeline.unread_lines.get(origin, 0),
                timeline.coverage[origin].extent if origin in timeline.coverage else None,
            )
            for origin, source in timeline.sources.items()
        ]

    def warnings(self) -> list[Note]:
        return self._warnings

    def outliers(self) -> list[Outlier]:
        """Of all servers, worst first. The same list is returned until one of them changes."""
        return self._ranking.worst_first
