"""Following a live server: lagscope has to count exactly what the clients were answered."""

from contextlib import suppress
from pathlib import Path

from lab.load.clients import apply_load
from lab.load.generator import Load
from lab.load.timings import Timings
from lab.processes import LabError, wait_for
from lab.product import Watch, watching
from lab.report import conclude, equal
from lab.servers.ds389 import ds389
from lab.servers.server import Server


def follow(server: Server, load: Load, folder: Path) -> tuple[Watch, Timings]:
    """Watch through the load, and then for as long as a buffered log may need."""
    with watching(server.logs, folder) as watch:
        timings = apply_load(server, load, folder)
        with suppress(LabError):  # the caller's comparison says more than a time-out
            wait_for(lambda: watch.count() >= timings.count, "the last lines")
    return watch, timings


def buffered_389ds(folder: Path, seconds: float) -> bool:
    with ds389(folder / "logs") as server:
        watch, timings = follow(server, Load(seconds, rate=100), folder)
    late = sum(second["late"] or 0 for second in watch.seconds())
    print(f"Reported late: {late}.\n")
    return conclude([equal("Operations counted", watch.count(), timings.count)])
