"""Sums up a whole input: its totals, and its seconds as a run that may have a ceiling."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import tzinfo

from lagscope.analysis.ceiling import Ceiling
from lagscope.analysis.figures import Seconds
from lagscope.analysis.runs import Run
from lagscope.collector.sink import Sink
from lagscope.model.blocks import Block
from lagscope.model.etimes import Distribution, EtimeTable, merge_tables
from lagscope.model.inputs import Window
from lagscope.model.metrics import ETIME_FIELDS
from lagscope.model.observations import Cell, Note, Observation, Settings, Source, Tally
from lagscope.model.stops import StopChange
from lagscope.model.tallies import cells_of
from lagscope.outputs.tables import Value, rounded
from lagscope.outputs.times import iso_second
from lagscope.parsers.access.totals import Total
from lagscope.parsers.access.totals import totals as totals_of

SUMMARY_COLUMNS = (
    *("start", "end", "ops", "errors", *ETIME_FIELDS, "gc_pauses", "gc_total_ms", "gc_max_ms"),
    *("unread_lines", "server", "server_errors", "allocation_stalls", "allocation_stall_ms"),
    *("ceiling_metric", "ceiling_level", "ceiling_start", "ceiling_end", "ceiling_limit"),
    "ceiling",
)
_TABLES_PER_MERGE = 200


class Totals:
    def __init__(self) -> None:
        self.span: Window | None = None
        self.counts: Counter[str] = Counter()
        self.error_codes: Counter[str] = Counter()
        self.source: Source | None = None  # an access log
        self.logged_s = 0
        self._edges: tuple[int, ...] = ()  # the first and last second with an operation
        self.tables: list[EtimeTable] = []
        self.has_operations = self.has_stops = False
        self.stopped_s = self.longest_stop_s = self.longest_allocation_stall_s = 0.0

    @property
    def stray_time(self) -> int | None:
        """A second outside `span` in which an operation was counted, if there is one."""
        span = self.span or Window(0, 0)
        return next((second for second in self._edges if not span.holds(second)), None)

    @property
    def rate(self) -> float | None:
        """Operations a second, while the access log lasted. A GC log may begin days earlier."""
        return self.counts["ops"] / self.logged_s if self.logged_s else None

    @property
    def protocol(self) -> str:
        return self.source.protocol if self.source else ""

    def etimes(self) -> dict[str, float]:
        return Distribution(self.tables).figures()

    def add_operations(
        self, by_result: Iterable[tuple[object, Cell | Total]], first: int, last: int
    ) -> None:
        self._edges = min([first, *self._edges]), max([last, *self._edges])
        for result, part in by_result:
            self.has_operations = True
            self.counts["ops"] += part.ops
            self.counts["errors"] += part.errors
            self.counts["server_errors"] += part.server_errors
            self.tables.append(part.etimes)
            if part.errors and result is not None:
                self.error_codes[str(result)] += part.errors
        if len(self.tables) > _TABLES_PER_MERGE:
            self.tables = [merge_tables(self.tables)]

    def add_stops(self, change: StopChange) -> None:
        stop = change.added
        if stop.kind == "allocation":
            self.counts["allocation_stalls"] += 1 - len(change.removed)
            self.longest_allocation_stall_s = max(self.longest_allocation_stall_s, stop.duration_s)
            return
        self.has_stops = True
        self.counts["gc_pauses"] += 1 - len(change.removed)
        self.stopped_s += stop.duration_s - sum(each.duration_s for each in change.removed)
        self.longest_stop_s = max(self.longest_stop_s, stop.duration_s)


class Summary(Sink):
    wants_seconds = skips_blank_seconds = True

    def __init__(self, window: Window) -> None:
        self.window = window
        self.servers: defaultdict[str, Totals] = defaultdict(Totals)

    def observed(self, observations: Sequence[Observation]) -> None:
        for each in observations:
            totals = self.servers[each.origin.server]
            if isinstance(each, Tally) and self.window.holds(each.epoch):
                cells = ((cell.result, cell) for cell in cells_of(each))
                totals.add_operations(cells, each.epoch, each.epoch)
            elif isinstance(each, Block) and (places := each.places(*self.window)):
                first, last = (each.seconds.epoch[at] for at in (places[0], places[-1]))
                by_result = totals_of([each], *self.window, by="result")
                totals.add_operations(by_result.items(), first, last)
            elif isinstance(each, Note) and each.kind == "unread":
                totals.counts["unread_lines"] += each.lines
            elif isinstance(each, Source) and each.kind == "access":
                totals.has_operations, totals.source = True, each

    def stops_changed(self, change: StopChange) -> None:
        self.servers[change.added.origin.server].add_stops(change)

    def settled(self, servers: Sequence[Seconds]) -> None:
        for seconds in servers:
            if extent := seconds.extent():
                totals = self.servers[seconds.server]
                totals.span = Window(
                    totals.span.start if totals.span else extent.start, extent.stop
                )
                totals.logged_s += sum(len(it) for it, zeros in seconds.stretches if "ops" in zeros)
                totals.has_stops = totals.has_stops or seconds.total("gc_pct") is not None

    def rows(self, zone: tzinfo | None) -> list[dict[str, Value]]:
        """One for each server."""
        return [_row(server, totals, zone) for server, totals in self.servers.items()]


def _row(server: str, totals: Totals, zone: tzinfo | None) -> dict[str, Value]:
    counts, span = totals.counts, totals.span
    etimes = totals.etimes()

    def of_access(name: str) -> int | None:
        return counts[name] if totals.has_operations else None

    def of_gc(value: float) -> float | None:
        return rounded(value) if totals.has_stops else None

    return {
        "start": iso_second(span.start, zone) if span else None,
        "end": iso_second(span.end, zone) if span else None,
        "ops": of_access("ops"),
        "errors": of_access("errors"),
        **{name: rounded(etimes.get(name)) for name in ETIME_FIELDS},
        "gc_pauses": of_gc(counts["gc_pauses"]),
        "gc_total_ms": of_gc(1000 * totals.stopped_s),
        "gc_max_ms": of_gc(1000 * totals.longest_stop_s),
        "unread_lines": counts["unread_lines"],
        "server": server or None,
        "server_errors": of_access("server_errors"),
        "allocation_stalls": counts["allocation_stalls"] or of_gc(0),
        "allocation_stall_ms": rounded(1000 * totals.longest_allocation_stall_s) or of_gc(0),
    }


class Runs(Sink):
    """One run for each server."""

    wants_seconds = skips_blank_seconds = True

    def __init__(self, label: str = "", keeps_etimes: bool = False) -> None:
        self.by_server: dict[str, Run] = {}
        self._label = label
        self._keeps_etimes = keeps_etimes

    def of(self, server: str) -> Run:
        if server not in self.by_server:
            self.by_server[server] = Run(self._label, self._keeps_etimes)
        return self.by_server[server]

    def observed(self, observations: Sequence[Observation]) -> None:
        for each in observations:
            if isinstance(each, Settings):  # the last: a server may start after its recording
                self.of(each.origin.server).settings = each.values

    def settled(self, servers: Sequence[Seconds]) -> None:
        for seconds in servers:
            self.of(seconds.server).add(seconds)


def ceiling_sentences(found: Ceiling | str) -> tuple[str, ...]:
    return found.sentences if isinstance(found, Ceiling) else (found,)


def ceiling_fields(found: Ceiling | str, zone: tzinfo | None) -> dict[str, Value]:
    flat = found if isinstance(found, Ceiling) else None
    return {
        "ceiling_metric": flat.metric if flat else None,
        "ceiling_level": rounded(flat.level) if flat else None,
        "ceiling_start": iso_second(flat.window.start, zone) if flat else None,
        "ceiling_end": iso_second(flat.window.end, zone) if flat else None,
        "ceiling_limit": flat.limit if flat else None,
        "ceiling": ceiling_sentences(found),
    }
