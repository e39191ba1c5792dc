"""What the report and the Markdown summary both say. Any of the text may come from a log."""

from collections.abc import Callable, Sequence
from datetime import tzinfo
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lagscope.analysis.top import Top, TopRow
from lagscope.collector.replay import ReplaySession
from lagscope.collector.server import RunOptions
from lagscope.collector.sink import Sink
from lagscope.collector.snapshot import Snapshot
from lagscope.model.inputs import Input, Window
from lagscope.model.observations import Note, Observation, Settings, Source
from lagscope.model.outliers import Outlier
from lagscope.model.spans import overlap
from lagscope.model.text import duration_text
from lagscope.outputs.lines import SecondLines
from lagscope.outputs.scales import amount_text
from lagscope.outputs.summary import Summary, Totals
from lagscope.outputs.terms import Terms, code_text, key_text, terms_for
from lagscope.outputs.times import clock_text, local_time, period_text
from lagscope.outputs.top import figure_cells

Table = list[tuple[str, ...]]  # a row of headings, and then the others

# A lasting slowdown ranks with a stall of this length, however long it lasts.
_SHIFT_RANKS_AS_MS = 3000
_ONGOING_TIMES = 3  # what has not ended is probably what the dump was made for
_MOST_CODES = 10
_MOST_NAMES_IN_TITLE = 4

# Beyond this, seconds.csv leaves out the seconds with nothing in them: a year has 31 million.
_LONGEST_WITH_BLANKS_S = 7 * 86_400


class ServerFacts(NamedTuple):
    name: str
    totals: Totals
    sources: list[Source]
    settings: Settings | None
    marks: list[Note]
    top: list[TopRow]  # by shape

    @property
    def title(self) -> str:
        """`web (nginx)` or `OpenDJ on ldap1`, as far as either is known."""
        product = self.totals.source.title if self.totals.source else ""
        if self.name:
            return f"{self.name} ({product})" if product else self.name
        host = next((each.host for each in self.sources if each.host), "")
        return " on ".join(filter(None, (product, host))) or "Unnamed server"

    @property
    def terms(self) -> Terms:
        return terms_for(self.totals.protocol)

    @property
    def logs_only_slow(self) -> bool:
        return bool(self.totals.source and self.totals.source.slow_only)

    def top_table(self, limit: int) -> Table:
        """The shapes that took the most time."""
        rows = self.top[:limit]
        keys = [key_text(row.key, "shape") for row in rows]
        columns = {self.terms.request: keys, **figure_cells(rows)}
        return [tuple(columns), *zip(*columns.values(), strict=True)]

    def error_table(self) -> Table:
        """Empty if nothing failed."""
        rows = [
            (code_text(code, self.totals.protocol), f"{count:,}", self.share_text(count))
            for code, count in self.totals.error_codes.most_common(_MOST_CODES)
        ]
        return (
            [(self.terms.result, "count", f"of all {self.terms.request}s"), *rows] if rows else []
        )

    def share_text(self, count: int) -> str:
        return amount_text(100 * count / self.totals.counts["ops"], "%")

    def figures(self) -> dict[str, str]:
        """The totals that are known, by label."""
        totals, (request, time, _) = self.totals, self.terms
        counts, found = totals.counts, {}
        if totals.has_operations:
            found[f"{'slow ' * self.logs_only_slow}{request}s".capitalize()] = f"{counts['ops']:,}"
            failed = counts["server_errors"]
            found["Server errors"] = f"{failed:,} ({self.share_text(failed)})" if failed else "0"
        if others := counts["errors"] - counts["server_errors"]:
            found["Other errors"] = f"{others:,}"
        if times := totals.etimes():
            labels = {"p50_ms": f"Median {time}", "p99_ms": "p99", "peak_ms": "Slowest"}
            found |= {label: duration_text(times[name]) for name, label in labels.items()}
        if totals.has_stops:
            found["JVM paused, in all"] = duration_text(1000 * totals.stopped_s)
            found["Longest pause"] = duration_text(1000 * totals.longest_stop_s)
        return found


class Facts(NamedTuple):
    window: Window
    zone: tzinfo | None
    servers: list[ServerFacts]
    outliers: list[Outlier]  # in the order of `lagscope outliers`
    notes: list[str]
    snapshot: Snapshot
    is_filtered: bool

    @property
    def title(self) -> str:
        if len(self.servers) == 1:
            return self.servers[0].title
        names = [each.name or each.title for each in self.servers]
        is_short = len(names) <= _MOST_NAMES_IN_TITLE
        return f"{', '.join(names[:-1])} and {names[-1]}" if is_short else f"{len(names)} servers"

    @property
    def period(self) -> str:
        return period_text(self.window, self.zone)

    def incidents(self) -> list[Outlier]:
        """The outliers, by the harm that they did inside the window."""

        def rank(outlier: Outlier) -> float:
            lasted_s = outlier.end - outlier.start
            inside = overlap(outlier.start, outlier.end, *self.window) / lasted_s if lasted_s else 1
            share = 1 if outlier.sign == "shift" else inside
            return _harm_ms(outlier) * share * (_ONGOING_TIMES if outlier.ongoing else 1)

        return sorted(self.outliers, key=rank, reverse=True)

    def when(self, outlier: Outlier) -> str:
        is_long = self.window.end - min(self.window.start, outlier.start) > 86_400
        day = f"{local_time(outlier.start, self.zone):%m-%d} " if is_long else ""
        where = f" on {outlier.server}" if outlier.server else ""
        return day + clock_text(outlier.start, self.zone) + where

    def caveats(self) -> list[str]:
        """What the dump lacks, and what was assumed in reading its logs."""
        sentences = list(self.notes)
        for server in self.servers:
            for source in server.sources:
                guess = (source.anchor,) if source.anchor_is_guess else ()
                name = "/".join(filter(None, source.origin))
                sentences += (f"{name}: {each}" for each in (*source.assumptions, *guess))
            sentences += server.settings.warnings if server.settings else ()
        return sentences


def _harm_ms(outlier: Outlier) -> float:
    """Failing at once is no better than not answering. One slow request hurts only its sender."""
    lasted_ms = 1000 * (outlier.end - outlier.start)
    if outlier.sign == "errors":
        return max(outlier.size_ms, lasted_ms, _SHIFT_RANKS_AS_MS)
    if outlier.sign == "shift":
        return _SHIFT_RANKS_AS_MS
    return outlier.size_ms / (4 if outlier.verdict.cause == "request" else 1)


class _Tops(Sink):
    def __init__(self, window: Window) -> None:
        self.of: Callable[[str], Top] = cache(lambda _server: Top(window))

    def observed(self, observations: Sequence[Observation]) -> None:
        for seen in observations:
            self.of(seen.origin.server).add([seen])


def find_facts(
    dump: Path,
    notes: list[str],
    zone: tzinfo | None,
    write_seconds: Callable[[str], object],
    *sinks: Sink,
) -> Facts:
    """Replays the dump's own recording, in bounded memory."""
    options = RunOptions(outliers=True, charts=True, breakdowns=False)
    session = ReplaySession([Input(str(dump))], options, sinks)
    window = session.options.window
    session.engine.sinks.append(seconds := SecondLines("csv", zone, write_seconds))
    seconds.skips_blank_seconds = window.end - window.start > _LONGEST_WITH_BLANKS_S
    session.engine.sinks.append(summary := Summary(window))
    session.engine.sinks.append(tops := _Tops(window))
    session.run()
    snapshot = session.snapshot
    servers = [
        ServerFacts(
            name,
            summary.servers[name],
            [status.source for status in snapshot.sources(name)],
            snapshot.settings(name),
            snapshot.marks(name, window),
            tops.of(name).rows(),
        )
        for name in snapshot.servers()
    ]
    return Facts(
        window, zone, servers, snapshot.outliers(), notes, snapshot, session.options.filtered
    )
