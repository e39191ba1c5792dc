"""The same OpenDJ and the same load under two collectors, through `lagscope compare`."""

from collections.abc import Sequence
from pathlib import Path

from lab.load.clients import apply_load, warm_up
from lab.load.generator import Load
from lab.load.timings import percentile_ms
from lab.processes import run
from lab.product import LAGSCOPE, RECORDING, ask, recording
from lab.report import Check, conclude, print_table, progress
from lab.servers.jvm import COLLECTORS
from lab.servers.opendj import Instance, Options, installed


def collectors(parent: Path, names: Sequence[str], seconds: float, warm_up_s: float) -> bool:
    # One installation, so that not even a path differs between the runs.
    with installed(parent / "logs", Options(cached_entries=20_000)) as instance:
        seen = [(name, *_measure(instance, parent / name, seconds, warm_up_s)) for name in names]
    recordings = [parent / name / RECORDING for name in names]
    text = run([LAGSCOPE, "compare", *recordings])
    print(f"```text\n{text}```\n")
    print_table(("As the clients saw it", "Answers/s", "p99, ms"), seen)
    effects = [
        row["metric"]
        for row in ask("compare", *recordings)
        if row.get("verdict") in ("higher", "lower")
    ]
    flags = [COLLECTORS[name].removeprefix("-XX:+") for name in names]
    named = [flag for flag in flags if flag in text]
    return conclude(
        [
            Check("Flags named", ", ".join(named), ", ".join(flags), named == flags),
            Check(
                "Clear effects",
                ", ".join(effects),
                "one on GC",
                any(metric.startswith("gc_") for metric in effects),
            ),
        ]
    )


def _measure(
    instance: Instance, folder: Path, seconds: float, warm_up_s: float
) -> tuple[int, float]:
    """Under the collector that `folder` is named after."""
    progress(f"OpenDJ under {folder.name}")
    folder.mkdir()
    with instance.started(collector=folder.name) as server:
        warm_up(server, warm_up_s)
        with recording(server.logs, folder):
            timings = apply_load(server, Load(seconds, rate=None, connections=8), folder)
    return round(timings.per_second), round(percentile_ms(timings.answers, 99), 1)
