"""Archives: speed against the peers, growth, seeking and start."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from bench import peers
from bench.logs import FIRST_SECOND
from bench.measuring import LAGSCOPE, BenchFailed, Row, Setup, Timing, faster, timed, under, within
from bench.peers import check_agreement, own_seconds, peer_seconds
from bench.shapes import SHAPES
from lagscope.model.text import bytes_text

_GB = 10**9
_TEXT_SHAPES = ("opendj", "389ds", "nginx")
_MINUTE_S = 60


def text_logs(setup: Setup) -> Iterator[Row]:
    for shape in _TEXT_SHAPES:
        log = setup.logs.plain(shape, _GB * setup.scale)
        floor = timed(["wc", "-l", log])  # which also brings the file into the page cache
        ours = _both_commands(log)
        rivals = {peer: _rival(peer, shape, log, ours["replay"]) for peer in ("mawk", "DuckDB")}
        best, other = sorted(rivals, key=rivals.__getitem__)
        for command, timing in ours.items():
            work = f"`{command}`, {_described(shape, log)}"
            row = faster(work, timing, best, rivals[best], 5)
            yield row._replace(measured=f"{row.measured}; {other} {rivals[other].seconds:.3g} s")
            yield within(work, timing, "`wc -l`", floor, 5)
            yield under(work, timing.megabytes, 100, "MB")


def json_logs(setup: Setup) -> Iterator[Row]:
    log = setup.logs.plain("json", _GB * setup.scale)
    ours = _both_commands(log)
    rival = _rival("DuckDB", "json", log, ours["replay"])
    for command, timing in ours.items():
        work = f"`{command}`, {_described('json', log)}"
        yield faster(work, timing, "DuckDB", rival, 2)
        yield under(work, timing.megabytes, 100, "MB")


def gzipped_logs(setup: Setup) -> Iterator[Row]:
    for shape in _TEXT_SHAPES:
        plain = setup.logs.plain(shape, _GB * setup.scale)
        log = setup.logs.gzipped(plain)
        rival = timed(["sh", "-c", 'zcat "$0" > /dev/null', log])
        ours = _both_commands(log)
        unpacked = own_seconds(_replay(plain).output)
        check_agreement(own_seconds(ours["replay"].output), unpacked, "the plain log")
        for command, timing in ours.items():
            work = f"`{command}`, {_described(shape, plain)}, gzipped"
            row = faster(work, timing, "`zcat`", rival, 1)
            yield row._replace(measured=f"{row.measured}; {timing.megabytes:.0f} MB")


def portable_executor(setup: Setup) -> Iterator[Row]:
    for shape in _TEXT_SHAPES:
        log = setup.logs.plain(shape, 0.2 * _GB * setup.scale)
        ours = timed([LAGSCOPE, "replay", log, "--output", "csv"], {"LAGSCOPE_PORTABLE": "1"})
        rival = _rival("mawk", shape, log, ours)
        yield within(f"Portable `replay`, {_described(shape, log)}", ours, "mawk", rival, 4)


def tenfold_input(setup: Setup) -> Iterator[Row]:
    for size in (_GB * setup.scale, 5 * _GB * setup.scale):
        small, large = (setup.logs.plain("opendj", each) for each in (size / 10, size))
        before, after = _replay(small), _replay(large)
        work = f"`replay`, {_described('opendj', large)}"
        yield within(work, after, "a tenth of it", before, 11)
        ratio = after.megabytes / before.megabytes
        both = f"({after.megabytes:.0f} MB against {before.megabytes:.0f} MB)"
        measured = f"{ratio:.2f}× the memory of a tenth of it {both}"
        yield Row(work, measured, "at most 1.2×", ratio <= 1.2)


def seeking(setup: Setup) -> Iterator[Row]:
    log = setup.logs.plain("opendj", 5 * _GB * setup.scale)
    whole = own_seconds(_replay(log).output)
    start = FIRST_SECOND + len(whole) * 2 // 3
    since, until = (
        datetime.fromtimestamp(at, UTC).isoformat() for at in (start, start + _MINUTE_S)
    )
    minute = _replay(log, "--from", since, "--to", until)
    wanted = {epoch: each for epoch, each in whole.items() if start <= epoch < start + _MINUTE_S}
    check_agreement(own_seconds(minute.output), wanted, "a full read")
    yield under(f"One minute of {_described('opendj', log)}", minute.seconds, 1, "s")

    # Shifted, so that the log ends now, and a minute is left in the window however slow the runs.
    shift = f"shift={round(time.time()) - max(whole) - 1}s"
    options = ("--backfill", "70s", "--duration", "0.001s", "--for", log, shift, "--output", "csv")
    backfill = timed([LAGSCOPE, "watch", log, *options])
    if len(own_seconds(backfill.output)) < min(_MINUTE_S, len(whole)):
        raise BenchFailed("the backfill did not load a minute")
    yield under(f"A minute's backfill from {_described('opendj', log)}", backfill.seconds, 1, "s")


def small_log(setup: Setup) -> Iterator[Row]:
    log = setup.logs.plain("opendj", 10**6, ops_per_s=100)
    yield under(f"Piped `replay`, {_described('opendj', log)}", _replay(log).seconds, 0.2, "s")


def _replay(log: Path, *options: str) -> Timing:
    return timed([LAGSCOPE, "replay", log, "--output", "csv", *options])


def _both_commands(log: Path) -> dict[str, Timing]:
    return {"replay": _replay(log), "outliers": timed([LAGSCOPE, "outliers", log])}


def _rival(peer: str, shape: str, log: Path, ours: Timing) -> Timing:
    theirs = timed({"mawk": peers.mawk, "DuckDB": peers.duckdb}[peer](shape, log))
    check_agreement(own_seconds(ours.output), peer_seconds(shape, theirs.output), peer)
    return theirs


def _described(shape: str, log: Path) -> str:
    return f"{bytes_text(log.stat().st_size)} of {SHAPES[shape].title}"
