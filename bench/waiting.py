"""What it costs to sample waits, as the CPU time spent in the wait sampler."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from bench import crowd
from bench.measuring import BenchFailed, Row, Setup
from lab.folders import module_command
from lab.processes import free_port, running, wait_until_ready
from lab.servers.service import Service
from lagscope.model.observations import HostSample
from lagscope.sources.host.sampler import HostSampler, Watched
from lagscope.sources.waits.sampler import WaitSampler

_STEP_S = 0.1
_WARM_UP_S = 5


class _Cost(NamedTuple):
    percent: float  # of one core
    looks_per_s: float


def wait_sampling(setup: Setup) -> Iterator[Row]:
    for connections, seconds in ((1000, 30), (50_000, 120)):
        with _crowd(connections) as server:
            cost = _cost(server.pid, connections, max(seconds * setup.scale, 2))
        work = f"Sampling waits, {connections:,} connections and {crowd.THREADS} threads"
        measured = f"{cost.percent:.2f}% of a core, at {cost.looks_per_s:.2g} looks a second"
        yield Row(work, measured, None, target="1%", met=cost.percent < 1)


@contextmanager
def _crowd(connections: int) -> Iterator[Service]:
    """Both ends are on this host, so the kernel's table has two sockets for each connection."""
    port, command = free_port(), module_command(crowd.__name__)
    with TemporaryDirectory() as folder:
        said, asked = Path(folder, "server"), Path(folder, "clients")
        with (
            Service([*command, "serve", port, connections], port, said) as server,
            running([*command, "ask", port, connections], asked) as clients,
        ):
            processes = len(crowd.shares_of(connections))
            wait_until_ready(
                clients, lambda: said.read_text().count("accepted") == processes, asked
            )
            yield server


def _cost(pid: int, connections: int, seconds: float) -> _Cost:
    spent_s: list[float] = []

    def timed(method: Callable[..., object]) -> Callable[..., object]:
        def call(*arguments: object, **options: object) -> object:
            began = time.thread_time()
            result = method(*arguments, **options)
            spent_s.append(time.thread_time() - began)
            return result

        return call

    sampler = HostSampler({"": Watched(pid=pid)})
    methods = {name: timed(getattr(WaitSampler, name)) for name in ("step", "close_second")}
    with patch.multiple(WaitSampler, **methods):  # type: ignore[call-overload]
        first = list(_samples(sampler, _WARM_UP_S))
        spent_s.clear()
        samples = list(_samples(sampler, seconds))
    sampler.close()
    seen = max(each.means.get("server_connections", 0) for each in first + samples)
    if seen != connections:
        raise BenchFailed(f"lagscope saw {seen:,.0f} of {connections:,} connections")
    looks = sum(each.means.get("socket_looks", 0) for each in samples)
    return _Cost(100 * sum(spent_s) / seconds, looks / seconds)


def _samples(sampler: HostSampler, seconds: float) -> Iterator[HostSample]:
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        time.sleep(_STEP_S - time.time() % _STEP_S)
        yield from (each for each in sampler.sample(time.time()) if isinstance(each, HostSample))
