"""Real servers on loopback, and a sampler that is stepped until it has seen something."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from lagscope.model.observations import HostSample
from lagscope.model.waits import latest_waits
from lagscope.sources.host.sampler import HostSampler, Watched

PATIENCE_S = 60
ANSWERING = [sys.executable, "-S", Path(__file__).with_name("answering.py")]


class Answering:
    def __init__(self, port=0, back_end=None, user=0, command=None):
        command = command or [*ANSWERING, port]
        self.process = subprocess.Popen(
            list(map(str, command + ([back_end.port] if back_end else []))),
            stdout=subprocess.PIPE,
            env={**os.environ, "USER_ID": str(user)},
        )
        self.pid, self.port = self.process.pid, int(self.process.stdout.readline())
        self.address = f"127.0.0.1:{self.port}"
        self._clients = ExitStack()

    def connect(self):
        return self._clients.enter_context(socket.create_connection(("127.0.0.1", self.port)))

    def client(self, first="hello"):
        """One that has been answered, long enough ago for the ages not to tie."""
        client = self.connect()
        client.sendall(f"{first}\n".encode())
        client.recv(100)
        time.sleep(0.02)
        return client

    def close(self):
        self._clients.close()
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class Live:
    """Its clocks can be put forward, which spares waiting for seconds to end."""

    def __init__(self, *logs, pid=None, ports=(), **options):
        self.ahead_s = 0
        self.sampler = HostSampler(
            {"": Watched(tuple(map(str, logs)), pid, ports)},
            monotonic=lambda: time.monotonic() + self.ahead_s,
            **options,
        )
        self.seen = self.sampler.sample(self.now())

    def now(self):
        return time.time() + self.ahead_s

    def skip(self, seconds):
        for _ in range(seconds):
            self.ahead_s += 1
            self.seen += self.sampler.sample(self.now())

    def until(self, find):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := find()):
            assert time.monotonic() < deadline, (self.waits(), self.samples[-1:])
            time.sleep(0.1)
            self.seen += self.sampler.sample(self.now())
        return found

    def all(self, kind):
        return [each for each in self.seen if isinstance(each, kind)]

    @property
    def samples(self):
        return self.all(HostSample)

    def waits(self, **fields):
        waits = latest_waits(wait for sample in self.samples for wait in sample.waits)
        return [w for w in waits if all(getattr(w, key) == value for key, value in fields.items())]

    def wait(self, **fields):
        return self.until(lambda: self.waits(**fields))[-1]

    def means(self, name, least=0):
        """Of the first new second in which that reading is high enough."""
        known = len(self.samples)
        seconds = lambda: (sample.means for sample in self.samples[known:])  # noqa: E731
        return self.until(lambda: next((m for m in seconds() if m.get(name, -1) >= least), None))

    def back_end(self, address, reading="server_cpu_pct", least=0):
        known = len(self.samples)
        return self.until(
            lambda: [
                each
                for sample in self.samples[known:]
                for each in sample.backends
                if each.address == address and each.readings.get(reading, -1) >= least
            ]
        )[-1]
