import os
import platform
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import psutil

from bench import following, replaying, waiting, week
from bench.logs import Store
from bench.measuring import LAGSCOPE, Row, Setup
from lab.processes import LabError, program, run

PARTS: dict[str, Callable[[Setup], Iterator[Row]]] = {
    "text": replaying.text_logs,
    "json": replaying.json_logs,
    "gzip": replaying.gzipped_logs,
    "portable": replaying.portable_executor,
    "tenfold": replaying.tenfold_input,
    "seek": replaying.seeking,
    "follow": following.piped,
    "screen": following.on_the_screen,
    "idle": following.idle,
    "waits": waiting.wait_sampling,
    "start": replaying.small_log,
    "frame": following.first_frame,
    "week": week.seven_days,
}


def main() -> int:
    """A missed target is a result. The status is 1 only if something could not be measured."""
    parser = ArgumentParser(
        prog="python -m bench", description="Measure lagscope against its targets."
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}")
    parser.add_argument("--scale", type=float, default=1, help="of sizes and durations, e.g. 0.05")
    parser.add_argument(
        "--logs", type=Path, default=Path(".bench"), metavar="DIR", help="11 GB at full scale"
    )
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    if args.scale <= 0:
        parser.error("--scale must be above 0")
    setup, began = Setup(Store(args.logs), args.scale), time.monotonic()
    print(
        _conditions(args.scale), "\n| Work | Measured | Target | Met |\n|---|---|---|---|", sep="\n"
    )
    failures = sum(not _report(name, setup) for name in args.parts or PARTS)
    print(f"\nThe run took {time.monotonic() - began:.0f} s.")
    return int(failures > 0)


def _report(name: str, setup: Setup) -> bool:
    try:
        for work, measured, target, met in PARTS[name](setup):
            print(f"| {work} | {measured} | {target} | {'yes' if met else '**no**'} |", flush=True)
    except LabError as error:
        print(f"| {name} | not measured | | **no** |", flush=True)
        print(f"bench: {name}: {error}", file=sys.stderr)
        return False
    return True


def _conditions(scale: float) -> str:
    models = (
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line
    )
    cpu = next(models, platform.machine()).rpartition(": ")[2]
    mawk = run([program("mawk", "mawk"), "-W", "version"]).splitlines()[0]
    return (
        f"{run([LAGSCOPE, '--version']).strip()}, Python {platform.python_version()}, {mawk}, "
        f"DuckDB {version('duckdb')}.\n{cpu}, {len(os.sched_getaffinity(0))} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release()}, "
        f"load {os.getloadavg()[0]:.1f} at the start.\n"
        "Whole processes, files in the page cache, best of two to five runs."
        + f" At scale {scale:g}, which the targets are not meant for."
        * (scale != 1)
    )


try:
    sys.exit(main())
except LabError as error:
    sys.exit(f"bench: {error}")
