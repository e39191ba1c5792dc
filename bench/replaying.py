"""Archives: speed against the peers, growth, seeking and start."""

import csv
import re
import time
import zipfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import peers
from bench.everyday import DAY_S, LAST_REQUEST_S
from bench.following import screen
from bench.logs import FIRST_SECOND
from bench.measuring import (
    LAGSCOPE,
    BenchFailed,
    Row,
    Setup,
    Timing,
    raced,
    timed,
    timed_once,
    took,
)
from bench.peers import check_agreement, check_top, own_seconds, peer_seconds
from bench.shapes import SHAPES
from lagscope.model.text import bytes_text

_GB = 10**9
_TEXT_SHAPES = ("opendj", "389ds", "nginx")
_MINUTE_S = 60
_MONTH_DAYS = 30
_YEAR_MINUTES = 525_600
_PORTABLE = {"LAGSCOPE_PORTABLE": "1"}


def day(setup: Setup) -> Iterator[Row]:
    log = setup.logs.shop(round(DAY_S * setup.scale))
    ours = {name: _csv(name, log) for name in ("replay", "outliers", "summary")}
    rivals = {peer: _rival(peer, "shop", log, ours["replay"]) for peer in ("mawk", "DuckDB")}
    _check_summary(
        ours["summary"], sum(ops for ops, _ in own_seconds(ours["replay"].output).values())
    )
    for command, timing in ours.items():
        yield raced(f"`{command}`, {_a_day(log)}", timing, rivals, {"mawk": 1, "DuckDB": 1})


def top(setup: Setup) -> Iterator[Row]:
    shop = setup.logs.shop(round(DAY_S * setup.scale))
    busy = setup.logs.plain("389ds", _GB * setup.scale)
    for shape, log, name in (("shop", shop, _a_day(shop)), ("389ds", busy, _busy("389ds", busy))):
        ours, theirs = _csv("top", log), timed(peers.duckdb_top(shape, log))
        check_top(ours.output, theirs.output)
        yield raced(f"`top`, {name}", ours, {"DuckDB": theirs}, {"DuckDB": 3})


def text_logs(setup: Setup) -> Iterator[Row]:
    for shape in _TEXT_SHAPES:
        yield from _busy_log(setup, shape, {"mawk": 4, "DuckDB": 3})


def json_logs(setup: Setup) -> Iterator[Row]:
    yield from _busy_log(setup, "json", {"DuckDB": 2})


def month(setup: Setup) -> Iterator[Row]:
    day_s = round(DAY_S * setup.scale)
    files = setup.logs.gzipped_days(setup.logs.shop(day_s), _MONTH_DAYS)
    one, zcat = _csv("outliers", files[0]), timed(["sh", "-c", 'zcat "$0" >/dev/null', files[0]])
    yield raced("`outliers`, that day gzipped", one, {"`zcat`": zcat}, {})
    ops = _ops(_csv("summary", setup.logs.shop(day_s)))
    _check_summary(timed_once([LAGSCOPE, "summary", *files, "--output", "csv"]), _MONTH_DAYS * ops)
    every = timed_once([LAGSCOPE, "outliers", *files, "--output", "csv"])
    times = every.seconds / one.seconds
    yield took(f"`outliers`, {_MONTH_DAYS} such files", every)._replace(
        compared=f"{times:.0f} times as long as one",
        target="33 times one, 150 MB",
        met=times <= 33 and every.megabytes < 150,
    )


def year(setup: Setup) -> Iterator[Row]:
    minutes = round(_YEAR_MINUTES * setup.scale)
    log, name = setup.logs.quiet(minutes), "a year with a line a minute"
    _check_summary(summary := _csv("summary", log), minutes)
    yield took(f"`summary`, {name}", summary, 3)
    with TemporaryDirectory(prefix="lagscope-bench-") as folder:
        yield took(f"`dump`, {name}", timed([LAGSCOPE, "dump", log, "--out", folder]), 3)
        dump = next(Path(folder).glob("*.zip"))
        _check_summary(timed_once([LAGSCOPE, "summary", dump, "--output", "csv"]), minutes)
        ours = zipfile.Path(dump, "seconds.csv").read_text()
        theirs = timed_once(peers.mawk("nginx", log)).output
        check_agreement(own_seconds(ours), peer_seconds("nginx", theirs), "mawk")
    waits = []
    for _ in range(3):
        with screen([LAGSCOPE, "replay", log], re.escape(f"{LAST_REQUEST_S} s").encode()) as shown:
            waits.append(shown.timing)
    yield took(f"The screen, {name}, until all is shown", min(waits), 3)


def scanner(setup: Setup) -> Iterator[Row]:
    count = round(10**6 * setup.scale)
    usual, varied = (_csv("outliers", setup.logs.scanned(count, each)) for each in (False, True))
    yield took(f"`outliers`, {count:,} requests, each to a new path", varied)._replace(
        compared=f"With three paths: {usual.seconds:.2f} s, {usual.megabytes:.0f} MB"
    )


def portable_executor(setup: Setup) -> Iterator[Row]:
    for shape in _TEXT_SHAPES:
        log = setup.logs.plain(shape, 0.1 * _GB * setup.scale)
        ours = timed([LAGSCOPE, "replay", log, "--output", "csv"], _PORTABLE)
        rivals = {"mawk": _rival("mawk", shape, log, ours)}
        if setup.earlier:
            earlier = timed([setup.earlier, "replay", log, "--output", "csv"], _PORTABLE)
            check_agreement(own_seconds(ours.output), own_seconds(earlier.output), "it")
            rivals["the earlier version"] = earlier
        work = f"`replay` without the native scanner, {_busy(shape, log)}"
        yield raced(work, ours, rivals, {"the earlier version": 0.5} if setup.earlier else {})


def seeking(setup: Setup) -> Iterator[Row]:
    log = setup.logs.plain("opendj", _GB * setup.scale)
    whole = own_seconds(timed_once([LAGSCOPE, "replay", log, "--output", "csv"]).output)
    start = FIRST_SECOND + len(whole) * 2 // 3
    since, until = (
        datetime.fromtimestamp(at, UTC).isoformat() for at in (start, start + _MINUTE_S)
    )
    minute = _csv("replay", log, "--from", since, "--to", until)
    wanted = {epoch: each for epoch, each in whole.items() if start <= epoch < start + _MINUTE_S}
    check_agreement(own_seconds(minute.output), wanted, "a full read")
    yield took(f"`replay` of one minute in {_busy('opendj', log)}", minute, 1)

    # Shifted, so that the log ends now, and a minute is left in the window however slow the runs.
    shift = f"shift={round(time.time()) - max(whole) - 1}s"
    backfill = _csv("watch", log, "--backfill", "70s", "--duration", "0.001s", "--for", log, shift)
    if len(own_seconds(backfill.output)) < min(_MINUTE_S, len(whole)):
        raise BenchFailed("the backfill did not load a minute")
    yield took("`watch` with a minute's backfill from the same log", backfill, 1)


def small_log(setup: Setup) -> Iterator[Row]:
    log = setup.logs.plain("opendj", 10**6, ops_per_s=100)
    yield took("`replay`, 1 MB of OpenDJ", _csv("replay", log), 0.2)


def _busy_log(setup: Setup, shape: str, least: dict[str, float]) -> Iterator[Row]:
    log = setup.logs.plain(shape, _GB * setup.scale)
    ours = {name: _csv(name, log) for name in ("replay", "outliers")}
    rivals = {peer: _rival(peer, shape, log, ours["replay"]) for peer in least}
    for command, timing in ours.items():
        yield raced(f"`{command}`, {_busy(shape, log)}", timing, rivals, least)


def _csv(command: str, *arguments: str | Path) -> Timing:
    return timed([LAGSCOPE, command, *arguments, "--output", "csv"])


def _rival(peer: str, shape: str, log: Path, ours: Timing) -> Timing:
    theirs = timed({"mawk": peers.mawk, "DuckDB": peers.duckdb}[peer](shape, log))
    check_agreement(own_seconds(ours.output), peer_seconds(shape, theirs.output), peer)
    return theirs


def _ops(summary: Timing) -> int:
    return int(next(csv.DictReader(summary.output.splitlines()))["ops"])


def _check_summary(summary: Timing, ops: int) -> None:
    if _ops(summary) != ops:
        raise BenchFailed(f"summary counts {_ops(summary):,} operations, not {ops:,}")


def _a_day(log: Path) -> str:
    return f"a day of nginx at 20/s ({bytes_text(log.stat().st_size)})"


def _busy(shape: str, log: Path) -> str:
    return f"{bytes_text(log.stat().st_size)} of {SHAPES[shape].title} at 7,000/s"
