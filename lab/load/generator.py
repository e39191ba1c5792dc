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
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import NamedTuple

from lab.load import http, ldap
from lab.load.answers import wait_for_answer
from lab.load.mixes import UNIFORM, Mix
from lab.load.timings import Answer, Timings
from lab.processes import LOOPBACK, PATIENCE_S, LabError

TIMINGS, SECONDS = "timings.csv", "client.csv"


@dataclass(frozen=True)
class Load:
    seconds: float
    rate: float | None = 400  # random arrivals per second; None: as fast as answers come
    connections: int = 32
    count: int = 5_000_000
    mix: Mix = field(default_factory=lambda: UNIFORM)
    reconnects: bool = False  # a lost connection is a failed request, not the end of the run


class _Request(NamedTuple):
    due: float
    kind: str
    received: bytes = b""


class _Pool:
    def __init__(self, protocol: str, port: int, entries: int, load: Load) -> None:
        self._wire = ldap if protocol == "ldap" else http
        self._port, self._entries, self._load, self._chance = port, entries, load, Random(port)
        self._open: dict[socket.socket, _Request] = {}
        self._ending = False
        self.answers: list[Answer] = []
        self._idle = deque[socket.socket | None](self._connect() for _ in range(load.connections))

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

    def _connect(self) -> socket.socket:
        connection = socket.create_connection((LOOPBACK, self._port), PATIENCE_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._wire.GREETING:
            due = time.time()
            connection.sendall(self._wire.GREETING)
            ok = wait_for_answer(connection, self._wire.read)
            self.answers.append(Answer(due, time.time(), ok, "greeting"))
        return connection

    def _ask(self, due: float) -> None:
        [kind] = self._chance.choices(list(self._load.mix), list(self._load.mix.values()))
        serial = len(self.answers) + len(self._open) + 1
        message = self._wire.request(kind, serial, self._entries, self._chance)
        connection = self._idle.popleft()
        try:
            if connection and self._load.reconnects and select.select([connection], [], [], 0)[0]:
                connection.close()  # the server closed it while it was idle
                connection = None
            connection = connection or self._connect()
            connection.sendall(message)
        except ConnectionError:
            self._lose(connection, _Request(due, kind))
        else:
            self._open[connection] = _Request(due, kind)

    def _receive(self, timeout_s: float) -> bool:
        readable, _, _ = select.select(self._open, [], [], timeout_s)
        for connection in readable:
            request, more = self._open.pop(connection), b""
            with suppress(ConnectionError):
                more = connection.recv(65536)
            if not more:
                self._lose(connection, request)
                continue
            ok, kept = self._wire.read(request.received + more)
            if ok is None:
                self._open[connection] = request._replace(received=kept)
            else:
                self.answers.append(Answer(request.due, time.time(), ok, request.kind))
                self._idle.append(connection)
        return bool(readable)

    def _lose(self, connection: socket.socket | None, request: _Request) -> None:
        if not self._load.reconnects:
            raise LabError("the server closed a connection")
        if connection:
            connection.close()
        self.answers.append(Answer(request.due, time.time(), False, request.kind))
        self._idle.append(None)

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
