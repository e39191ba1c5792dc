"""Nothing is injected, so every outlier has to be one that the clients felt."""

import time
from pathlib import Path

from lab.faults.scoring import borne_out, print_outliers
from lab.load.clients import apply_load, warm_up
from lab.load.generator import Load
from lab.product import outliers, recording, summary
from lab.report import conclude, equal
from lab.servers.opendj import Options, opendj

_IDLE_S = 5  # the end of the load must not look like a stall


def calm(folder: Path, seconds: float, warm_up_s: float) -> bool:
    with opendj(folder / "logs", Options()) as server:
        warm_up(server, warm_up_s)
        with recording(server.logs, folder):
            timings = apply_load(server, Load(seconds), folder)
            time.sleep(_IDLE_S)
    found = outliers(folder)
    false_alarms = [outlier for outlier in found if not borne_out(outlier, timings)]
    print(f"Outliers in {seconds:g} calm seconds: {len(found)}.\n")
    print_outliers(false_alarms)
    return conclude(
        [
            equal("Operations counted", summary(folder)["ops"], timings.count),
            equal("Outliers that no client felt", len(false_alarms), 0),
        ]
    )
