"""What it costs to watch a server: busy and idle, piped and on the screen."""

import os
import re
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import BinaryIO, NamedTuple

import psutil

from bench.logs import Traffic
from bench.measuring import LAGSCOPE, NEUTRAL, BenchFailed, Row, Setup, Timing, took
from bench.peers import own_seconds
from lab.processes import PATIENCE_S, Command, running, stop, words

ROWS, COLUMNS = 45, 140
_OPS_PER_S = 50_000
_WRITES_PER_S = 100
_WARM_UP_S = 5
_MEASURED_S = 15
_FIRST_FRAME = rb"(?i)peak"


class Shown(NamedTuple):
    pid: int
    timing: Timing  # until it was shown


class _Use(NamedTuple):
    percent: float  # of one core
    megabytes: float


def piped(setup: Setup) -> Iterator[Row]:
    with _log() as (path, log), _traffic(log):
        use, output = _piped_use(path, setup)
    counted = sorted(ops for ops, _ in own_seconds(output).values())
    if not counted or counted[len(counted) // 2] < 0.9 * _OPS_PER_S:
        raise BenchFailed(f"lagscope did not see {_OPS_PER_S:,} operations a second")
    work = f"Following {_OPS_PER_S:,} operations/s, piped"
    yield _cpu_row(work, use, 3)


def on_the_screen(setup: Setup) -> Iterator[Row]:
    with _log() as (path, log), _traffic(log), screen([LAGSCOPE, "watch", path]) as (pid, _):
        use = _use(pid, setup)
    yield _cpu_row(f"Following {_OPS_PER_S:,} operations/s, {COLUMNS}×{ROWS} screen", use, 6)


def idle(setup: Setup) -> Iterator[Row]:
    with _log() as (path, _):
        use, _ = _piped_use(path, setup)
    yield _cpu_row("An idle log, piped", use, 1)


def first_frame(_setup: Setup) -> Iterator[Row]:
    with _log() as (path, _):
        for name, paths in (("watch", [path]), ("demo", [])):
            waits = []
            for _ in range(3):
                with screen([LAGSCOPE, name, *paths]) as shown:
                    waits.append(shown.timing)
            yield took(f"First frame of `{name}`", min(waits), 1)


def _cpu_row(work: str, use: _Use, limit: float) -> Row:
    measured = f"{use.percent:.1f}% of a core"
    return Row(work, measured, use.megabytes, target=f"{limit:g}%", met=use.percent <= limit)


@contextmanager
def _log() -> Iterator[tuple[Path, BinaryIO]]:
    """Held open for writing, so that lagscope takes this process for the server and samples it."""
    with TemporaryDirectory(prefix="lagscope-bench-") as folder:
        path = Path(folder, "access")
        with path.open("wb", buffering=0) as log:
            log.write(Traffic("opendj", 100, variants=1).second(int(time.time()) - 120))
            yield path, log


@contextmanager
def _traffic(log: BinaryIO) -> Iterator[None]:
    traffic, over = Traffic("opendj", _OPS_PER_S, variants=2), Event()

    def write() -> None:
        for epoch in count(int(time.time()) + 1):
            lines = memoryview(traffic.second(epoch))
            piece = len(lines) // _WRITES_PER_S + 1  # cut anywhere, as a server's buffer does
            for number in range(_WRITES_PER_S):
                if over.wait(epoch + number / _WRITES_PER_S - time.time()):
                    return
                log.write(lines[number * piece : (number + 1) * piece])

    writer = Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        over.set()
        writer.join()


def _piped_use(log: Path, setup: Setup) -> tuple[_Use, str]:
    output, errors = log.with_name("seconds.csv"), log.with_name("errors")
    command: Command = [LAGSCOPE, "watch", log, "--output", "csv"]
    with running(command, output, errors=errors, env=NEUTRAL) as lagscope:
        use = _use(lagscope.pid, setup)
    return use, output.read_text()


def _use(pid: int, setup: Setup) -> _Use:
    process = psutil.Process(pid)
    time.sleep(_WARM_UP_S)
    began, spent_before = time.monotonic(), sum(process.cpu_times()[:4])
    time.sleep(max(3, _MEASURED_S * setup.scale))
    if process.status() == psutil.STATUS_ZOMBIE:
        raise BenchFailed("lagscope ended while it was being measured")
    spent = sum(process.cpu_times()[:4]) - spent_before
    percent = 100 * spent / (time.monotonic() - began)
    return _Use(percent, process.memory_info().rss / 1e6)


@contextmanager
def screen(command: Command, awaited: bytes = _FIRST_FRAME) -> Iterator[Shown]:
    """The process on a terminal that reads all it is sent, once it has shown that pattern."""
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, (ROWS, COLUMNS))
    drawn = Event()

    def read() -> None:
        with suppress(OSError):  # the end of a terminal is an error
            while shown := os.read(master, 1 << 16):
                if not drawn.is_set() and re.search(awaited, shown):
                    drawn.set()
        os.close(master)

    Thread(target=read, daemon=True).start()
    env = {**os.environ, **NEUTRAL, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    began = time.perf_counter()
    process = subprocess.Popen(
        words(command), stdin=slave, stdout=slave, stderr=slave, env=env, start_new_session=True
    )
    os.close(slave)
    try:
        if not drawn.wait(PATIENCE_S / 4):
            raise BenchFailed("the screen did not appear")
        waited_s, memory = time.perf_counter() - began, psutil.Process(process.pid).memory_info()
        yield Shown(process.pid, Timing(waited_s, memory.rss / 1e6, ""))
    finally:
        stop(process)
