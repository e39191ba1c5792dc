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
from lab.servers.opendj import Options, opendj


def collectors(parent: Path, names: Sequence[str], seconds: float, warm_up_s: float) -> bool:
    seen = [(name, *_measure(parent / name, name, seconds, warm_up_s)) for name in names]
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


def _measure(folder: Path, collector: str, seconds: float, warm_up_s: float) -> tuple[int, float]:
    progress(f"OpenDJ under {collector}")
    with opendj(folder / "logs", Options(collector=collector, cached_entries=20_000)) as server:
        warm_up(server, warm_up_s)
        with recording(server.logs, folder):
            timings = apply_load(server, Load(seconds, rate=None, connections=8), folder)
    return round(timings.per_second), round(percentile_ms(timings.answers, 99), 1)
