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

_Part = Callable[[Setup], Iterator[Row]]
TABLES: dict[str, dict[str, _Part]] = {
    "Everyday logs": {
        "day": replaying.day,
        "top": replaying.top,
        "month": replaying.month,
        "year": replaying.year,
        "scanner": replaying.scanner,
        "start": replaying.small_log,
    },
    "Busy logs": {
        "text": replaying.text_logs,
        "json": replaying.json_logs,
        "seek": replaying.seeking,
        "portable": replaying.portable_executor,
    },
    "Following": {
        "follow": following.piped,
        "screen": following.on_the_screen,
        "idle": following.idle,
        "waits": waiting.wait_sampling,
        "frame": following.first_frame,
        "week": week.seven_days,
    },
}
PARTS = {name: part for parts in TABLES.values() for name, part in parts.items()}


def main() -> int:
    """A missed target is a result. The status is 1 only if something could not be measured."""
    parser = ArgumentParser(
        prog="python -m bench", description="Print the tables of docs/performance.md."
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(PARTS)}")
    parser.add_argument(
        "--earlier", type=Path, metavar="PROGRAM", help="a lagscope to race in the portable part"
    )
    parser.add_argument("--scale", type=float, default=1, help="of sizes and durations, e.g. 0.05")
    parser.add_argument(
        "--logs", type=Path, default=Path(".bench"), metavar="DIR", help="7 GB at full scale"
    )
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    if args.scale <= 0:
        parser.error("--scale must be above 0")
    setup, began = Setup(Store(args.logs), args.scale, args.earlier), time.monotonic()
    print(_conditions(args.scale))
    rows: list[Row] = []
    failures = 0
    for title, parts in TABLES.items():
        if chosen := [name for name in parts if name in (args.parts or PARTS)]:
            print(
                f"\n## {title}\n\n| Work | lagscope | Memory | Compared with |\n|---|---|---|---|"
            )
            failures += sum(not _report(name, setup, rows) for name in chosen)
    print("\n## Targets\n\n| Work | Target | Met |\n|---|---|---|")
    for row in (each for each in rows if each.target):
        print(f"| {row.work} | {row.target} | {'yes' if row.met else '**no**'} |")
    print(f"\nThe run took {time.monotonic() - began:.0f} s.")
    return int(failures > 0)


def _report(name: str, setup: Setup, rows: list[Row]) -> bool:
    try:
        for row in PARTS[name](setup):
            rows.append(row)
            memory = "" if row.megabytes is None else f"{row.megabytes:.0f} MB"
            print(f"| {row.work} | {row.measured} | {memory} | {row.compared} |", flush=True)
    except LabError as error:
        print(f"| {name} | not measured | | |", flush=True)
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
        f"load {os.getloadavg()[0]:.1f} at the start."
        + f" At scale {scale:g}, which the targets are not meant for."
        * (scale != 1)
    )


try:
    sys.exit(main())
except LabError as error:
    sys.exit(f"bench: {error}")
