"""What the report and the Markdown summary both say. Any of the text may come from a log."""

from collections import Counter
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
from lagscope.model.text import counted, duration_text
from lagscope.outputs.lines import SecondLines
from lagscope.outputs.summary import Summary
from lagscope.outputs.tables import Row
from lagscope.outputs.times import clock_text, local_time, period_text
from lagscope.outputs.top import figure_cells, key_text

OUTLIER_HEADINGS = ("Start", "Size", "Who", "Cause", "Confidence", "Why")


class ServerFacts(NamedTuple):
    name: str
    totals: Row
    sources: list[Source]
    settings: Settings | None
    marks: list[Note]
    top: list[TopRow]  # by shape

    @property
    def title(self) -> str:
        """`OpenDJ on ldap1`, as far as either is known."""
        product = next((each.title for each in self.sources if each.kind == "access"), "")
        host = self.name or next((each.host for each in self.sources if each.host), "")
        return " on ".join(filter(None, (product, host))) or "Unnamed server"

    def top_table(self, limit: int) -> list[tuple[str, ...]]:
        """The shapes that took the most time, after a row of headings."""
        rows = self.top[:limit]
        columns = {"shape": [key_text(row.key, "shape") for row in rows], **figure_cells(rows)}
        return [tuple(columns), *zip(*columns.values(), strict=True)]

    def figures(self) -> dict[str, str]:
        """The totals that are known, by label."""
        known = {name: each for name, each in self.totals.items() if isinstance(each, int | float)}
        counts = {"ops": "Operations", "errors": "Errors"}
        times = {
            "p50_ms": "Median",
            "p99_ms": "p99",
            "peak_ms": "Peak etime",
            "gc_total_ms": "JVM stopped",
            "gc_max_ms": "Longest stop",
        }
        return {label: f"{known[name]:,}" for name, label in counts.items() if name in known} | {
            label: duration_text(known[name]) for name, label in times.items() if name in known
        }


class Facts(NamedTuple):
    window: Window
    zone: tzinfo | None
    servers: list[ServerFacts]
    outliers: list[Outlier]  # worst first
    notes: list[str]
    snapshot: Snapshot

    @property
    def title(self) -> str:
        return self.servers[0].title if len(self.servers) == 1 else f"{len(self.servers)} servers"

    @property
    def period(self) -> str:
        return period_text(self.window, self.zone)

    @property
    def lead(self) -> str:
        if not self.outliers:
            return "No outliers in this window."
        worst = self.outliers[0]
        what = f"{duration_text(worst.size_ms)} at {self.when(worst)}: {worst.verdict.headline}."
        if len(self.outliers) == 1:
            return f"One outlier, of {what}"
        causes = Counter(each.verdict.cause for each in self.outliers).most_common()
        return (
            f"{counted(len(self.outliers), 'outlier')}: "
            f"{', '.join(f'{number:,} {cause}' for cause, number in causes)}. "
            f"The worst took {what}"
        )

    def when(self, outlier: Outlier) -> str:
        is_long = self.window.end - self.window.start > 86_400
        day = f"{local_time(outlier.start, self.zone):%m-%d} " if is_long else ""
        where = f" on {outlier.server}" if outlier.server else ""
        return day + clock_text(outlier.start, self.zone, tenths=True) + where

    def cells(self, outlier: Outlier) -> tuple[str, ...]:
        """Under `OUTLIER_HEADINGS`."""
        verdict = outlier.verdict
        is_stall = outlier.size_ms > (outlier.peak_ms or 0)
        size = duration_text(outlier.size_ms) + (" stall" if is_stall else "")
        when = self.when(outlier)
        return when, size, outlier.who, verdict.cause, verdict.confidence, verdict.headline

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


class _Tops(Sink):
    def __init__(self, window: Window) -> None:
        self.of: Callable[[str], Top] = cache(lambda _server: Top(window))

    def observed(self, observations: Sequence[Observation]) -> None:
        for seen in observations:
            self.of(seen.origin.server).add([seen])


def find_facts(
    dump: Path, notes: list[str], zone: tzinfo | None, write_seconds: Callable[[str], object]
) -> Facts:
    """Replays the dump's own recording, in bounded memory."""
    seconds = SecondLines("csv", zone, write_seconds)
    session = ReplaySession([Input(str(dump))], RunOptions(outliers=True, charts=True), [seconds])
    window = session.options.window
    session.engine.sinks.append(summary := Summary(window))
    session.engine.sinks.append(tops := _Tops(window))
    session.run()
    snapshot = session.snapshot
    totals = {row["server"] or "": row for row in summary.rows(zone)}
    servers = [
        ServerFacts(
            name,
            totals.get(name, {}),
            [status.source for status in snapshot.sources(name)],
            snapshot.settings(name),
            snapshot.marks(name, window),
            tops.of(name).rows(),
        )
        for name in snapshot.servers()
    ]
    return Facts(window, zone, servers, snapshot.outliers(), notes, snapshot)
