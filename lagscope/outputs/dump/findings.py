"""Replays a dump's own recording, in bounded memory, for everything that is made from it."""

from collections.abc import Callable, Sequence
from datetime import tzinfo
from pathlib import Path

from lagscope.collector.replay import ReplaySession
from lagscope.collector.server import RunOptions
from lagscope.model.inputs import Input
from lagscope.outputs.lines import SecondLines
from lagscope.outputs.report.facts import Facts, ServerFacts
from lagscope.outputs.report.profile import Profiles
from lagscope.outputs.summary import Summary


def find_facts(
    dump: Path, notes: Sequence[str], zone: tzinfo | None, write_seconds: Callable[[str], object]
) -> Facts:
    profiles = Profiles()
    sinks = [SecondLines("csv", zone, write_seconds), profiles]
    session = ReplaySession([Input(str(dump))], RunOptions(outliers=True), sinks)
    window = session.options.window
    session.engine.sinks.append(summary := Summary(window))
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
            profiles.of(name),
        )
        for name in snapshot.servers()
    ]
    return Facts(window, zone, servers, snapshot.outliers(), list(notes))
