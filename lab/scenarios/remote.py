"""What watching over ssh costs, in CPU time: on one far side, and on the laptop for many."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import psutil

from lab.load.clients import clients
from lab.load.generator import Load
from lab.load.mixes import mixed
from lab.processes import running
from lab.product import recording
from lab.report import Check, conclude
from lab.servers.hosts import hosts
from lab.servers.web import nginx

_RATE = 1000
_IDLE_PROCESSES = 150  # as on a small server
_START_S = 15
# Ten load generators would crowd a small machine. This appends one log's lines to the others.
_COPYING = 'tail -n 0 -s 0.2 ---disable-inotify -f "$0" | tee -a "$@" >/dev/null'


def remote(folder: Path, host_count: int, seconds: float) -> bool:
    names = [f"web{number + 1}" for number in range(host_count)]
    with hosts(folder, names) as found, ExitStack() as started:
        servers = []
        for host in found:
            with host.inside():
                idle = f"for each in $(seq {_IDLE_PROCESSES}); do sleep 1d & done; wait"
                started.enter_context(running(["sh", "-c", idle], host.folder / "idle.out"))
                servers.append(started.enter_context(nginx(host.folder)))
        with found[0].inside():
            load = Load(seconds + 10 * _START_S, _RATE, mix=mixed("http"))
            started.enter_context(clients(servers[0], load, folder / "load"))
        logs = [server.access_log for server in servers]
        started.enter_context(running(["sh", "-c", _COPYING, *logs], folder / "copying.out"))
        arguments = [f"{name}:{log}" for name, log in zip(names, logs, strict=True)]
        with recording(arguments, folder) as process:
            time.sleep(_START_S)
            laptop = psutil.Process(process.pid)
            far, near = _shares([found[0].ssh_cpu_s, lambda: _cpu_s(laptop)], seconds)
    return conclude(
        [
            _at_most(f"The far side, with sshd, at {_RATE:,} requests/s", far, 2),
            _at_most(f"The laptop, with ssh, recording {host_count} such hosts", near, 25),
        ]
    )


def _cpu_s(process: psutil.Process) -> float:
    return float(sum(sum(each.cpu_times()[:4]) for each in (process, *process.children())))


def _shares(meters: Sequence[Callable[[], float]], seconds: float) -> list[float]:
    before, began = [read() for read in meters], time.monotonic()
    time.sleep(seconds)
    spent = [read() - earlier for read, earlier in zip(meters, before, strict=True)]
    return [100 * each / (time.monotonic() - began) for each in spent]


def _at_most(what: str, percent: float, bar: float) -> Check:
    return Check(what, f"{percent:.2f}% of a core", f"at most {bar}%", percent <= bar)
