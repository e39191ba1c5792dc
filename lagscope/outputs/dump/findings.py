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
    window, view = session.options.window, session.snapshot
    session.engine.sinks.append(summary := Summary(window))
    session.run()
    totals = {row["server"] or "": row for row in summary.rows(zone)}
    servers = [
        ServerFacts(
            name,
            totals.get(name, {}),
            [status.source for status in view.sources(name)],
            view.settings(name),
            view.marks(name, window),
            profiles.of(name),
        )
        for name in view.servers()
    ]
    return Facts(window, zone, servers, view.outliers(), list(notes))
