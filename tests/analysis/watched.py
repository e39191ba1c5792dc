"""Made-up servers whose waits are known: from the kernel, and from a proxy's timers."""

import random
from datetime import UTC, datetime

from lagscope.model.waits import Backend, Wait
from tests.simulation import START, Simulation

DATABASE = "127.0.0.1:5432"
APPS = ("10.0.0.1:80", "10.0.0.2:80", "10.0.0.3:80")
IDLE = {"server_cpu_pct": 5, "server_runq_ms": 5, "server_stopped_ms": 0, "server_blocked_ms": 0}


class Watched(Simulation):
    """Its sockets are seen, and it has a database on the same host."""

    def __init__(self, **options):
        super().__init__(**{"seconds": 45, "rate": 100} | options)
        self.waits, self.dumps, self.database = [], [], {}
        self.database_via = ""
        self.host(0, self.seconds, socket_looks=5, server_backend_wait_ms=0)

    def wait(self, kind, start, end, address="", **fields):
        fields = {"waiting": 8, "longest_ms": 1000 * (end - start)} | fields
        self.waits.append(Wait(kind, START + start, START + end, address, **fields))

    def hold(self, start, end):
        """One request in five that arrives meanwhile is answered at the end."""
        for each in self.results[::5]:
            if start <= each["time"] < end:
                each.update(time=end, etime_ms=round(1000 * (end - each["time"])))

    def _sample(self, second):
        def now(time):
            return int(time) == START + second

        return (
            super()
            ._sample(second)
            ._replace(
                waits=tuple(wait for wait in self.waits if now(wait.end)),
                dumps=tuple(dump for dump in self.dumps if now(dump.time)),
                backends=(
                    Backend(
                        DATABASE,
                        IDLE | self.database.get(second, {}),
                        self.database_via,
                        "postgres",
                        7,
                    ),
                ),
            )
        )


class Proxy(Watched):
    """nginx, with stamps in whole seconds. The upstream time is the etime, unless it is given."""

    def __init__(self, backends=APPS, rate=25, seconds=150, **options):
        super().__init__(rate=rate, seconds=seconds, **options)
        chance = random.Random(1)
        for each in self.results:
            each.update(backend=chance.choice(backends), etime_ms=chance.randrange(15, 25))

    def drag(self, start, end, ms, backend=None):
        for each in self.results:
            if start <= each["time"] < end and backend in (None, each["backend"]):
                each.update(time=each["time"] + ms / 1000, etime_ms=each["etime_ms"] + ms)

    def log(self):
        return "".join(
            _line(**each) for each in sorted(self.results, key=lambda e: e["time"])
        ).encode()


def _line(
    time, etime_ms, backend, upstream_ms=None, status=200, path="/users/7", client="10.9.9.9", **_
):
    stamp = datetime.fromtimestamp(START + time, UTC).strftime("%d/%b/%Y:%H:%M:%S +0000")
    upstream_s = (etime_ms if upstream_ms is None else upstream_ms) / 1000
    return (
        f'{client} - - [{stamp}] "GET {path} HTTP/1.1" {status} 900 "-" "app" '
        f'rt={etime_ms / 1000:.3f} urt="{upstream_s:.3f}" ua="{backend}"\n'
    )
