"""The load generator's process: a pool of connections, each with one request at a time.

Timings stay in memory until the end, so that a busy disk does not hold the clients up.
"""

import gc
import json
import os
import select
import signal
import socket
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from lab.load import http, ldap
from lab.load.timings import Answer, Timings
from lab.processes import LOOPBACK, PATIENCE_S, LabError

TIMINGS, SECONDS = "timings.csv", "client.csv"


@dataclass(frozen=True)
class Load:
    seconds: float
    rate: float | None = 400  # random arrivals per second; None: as fast as answers come
    connections: int = 32
    count: int = 5_000_000
    write_share: float = 0.1
    scan_share: float = 0


class _Pool:
    def __init__(self, protocol: str, port: int, entries: int, load: Load) -> None:
        self._wire = ldap if protocol == "ldap" else http
        self._entries, self._load, self._chance = entries, load, Random(port)
        self._idle: deque[socket.socket] = deque()
        self._open: dict[socket.socket, tuple[float, bytes]] = {}  # due, and received so far
        self._ending = False
        self.answers: list[Answer] = []
        for _ in range(load.connections):
            self._connect(port)

    def end(self, *_: object) -> None:
        self._ending = True

    def run(self) -> None:
        rate, due = self._load.rate, time.time()
        deadline = due + self._load.seconds
        while len(self.answers) + len(self._open) < self._load.count:
            now = time.time()
            if self._ending or now >= deadline:
                break
            if not self._idle:
                self._receive(0.1)
            elif rate is None:
                self._ask(now)
            elif due > now:
                self._receive(due - now)
            else:
                self._ask(due)
                due += self._chance.expovariate(rate)
        self._drain()

    def _connect(self, port: int) -> None:
        connection = socket.create_connection((LOOPBACK, port), PATIENCE_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._wire.GREETING:
            self._send(connection, time.time(), self._wire.GREETING)
            self._drain()
        else:
            self._idle.append(connection)

    def _ask(self, due: float) -> None:
        draw, load = self._chance.random(), self._load
        kind = "write" if draw < load.write_share else "read"
        if 1 - draw <= load.scan_share:
            kind = "scan"
        serial = len(self.answers) + len(self._open) + 1
        request = self._wire.request(kind, serial, self._entries, self._chance)
        self._send(self._idle.popleft(), due, request)

    def _send(self, connection: socket.socket, due: float, request: bytes) -> None:
        self._open[connection] = due, b""
        connection.sendall(request)

    def _receive(self, timeout_s: float) -> bool:
        readable, _, _ = select.select(self._open, [], [], timeout_s)
        for connection in readable:
            due, received = self._open.pop(connection)
            if not (more := connection.recv(65536)):
                raise LabError("the server closed a connection")
            received += more
            if (ok := self._wire.succeeded(received)) is None:
                self._open[connection] = due, received
            else:
                self.answers.append(Answer(due, time.time(), ok))
                self._idle.append(connection)
        return bool(readable)

    def _drain(self) -> None:
        while self._open:
            if not self._receive(PATIENCE_S):
                raise LabError(f"{len(self._open)} requests were never answered")


def _main(protocol: str, port: str, entries: str, plan: str, folder: str) -> None:
    load = Load(**json.loads(plan))
    gc.disable()  # its pauses would be taken for the server's
    if load.rate is not None:
        # Real clients have machines of their own, where nothing on this one can starve them.
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    pool = _Pool(protocol, int(port), int(entries), load)
    signal.signal(signal.SIGTERM, pool.end)
    print("connected", flush=True)
    try:
        pool.run()
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        timings = Timings(pool.answers)
        timings.write(Path(folder, TIMINGS))
        timings.write_seconds(Path(folder, SECONDS))


if __name__ == "__main__":
    _main(*sys.argv[1:])
