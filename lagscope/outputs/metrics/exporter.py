"""Serves the totals over HTTP, from a thread that the collector never waits for."""

import errno
import os
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from threading import Lock
from typing import NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from lagscope.analysis.figures import Seconds
from lagscope.collector.sink import Sink
from lagscope.model.blocks import Block
from lagscope.model.errors import UsageError
from lagscope.model.observations import Note, Observation, Source, Tally
from lagscope.model.outliers import Outlier
from lagscope.model.stops import StopChange
from lagscope.outputs.metrics.families import families_of
from lagscope.outputs.metrics.server import HttpServer
from lagscope.outputs.metrics.totals import ServerTotals

_LOOPBACK = "127.0.0.1"
_REMEDIES: Mapping[int, str] = {
    errno.EADDRINUSE: "choose another port",
    errno.EACCES: "choose a port from 1024 up",
}


class Endpoint(NamedTuple):
    address: str
    port: int


def endpoint_of(text: str) -> Endpoint:
    address, _, port = text.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 65_536):
        raise UsageError(
            f"--metrics {text!r} has no port from 1 to 65535: write 9464 or 10.0.0.5:9464"
        )
    return Endpoint(address.strip("[]") or _LOOPBACK, int(port))


class Exporter(Sink, Collector):
    """Counts lines as they are read, not as their seconds settle, so late ones are included."""

    name = "the metrics server"
    wants_seconds = True
    wants_outliers = True

    def __init__(self, endpoint: Endpoint, now: Callable[[], float] = time.time) -> None:
        self._now = now
        self._started = now()
        self._servers: dict[str, ServerTotals] = {}
        self._lock = Lock()
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            self._http = HttpServer(*endpoint, make_wsgi_app(registry))
        except (OSError, UnicodeError) as error:
            raise _cannot_listen(endpoint, error) from None

    def observed(self, observations: Sequence[Observation]) -> None:
        now = self._now()
        with self._lock:
            for observation in observations:
                totals = self._totals(observation.origin.server)
                match observation:
                    case Tally():
                        totals.add_tally(observation, now)
                    case Block():
                        for tally in observation.tallies():
                            totals.add_tally(tally, now)
                    case Source():
                        totals.sources[observation.origin] = observation
                    case Note(kind="unread"):
                        totals.unread_lines += observation.lines

    def stops_changed(self, change: StopChange) -> None:
        with self._lock:
            self._totals(change.added.origin.server).add_stop(change, self._now())

    def settled(self, servers: Sequence[Seconds]) -> None:
        with self._lock:
            for seconds in servers:
                self._totals(seconds.server).add_seconds(seconds)

    def concluded(self, outlier: Outlier) -> None:
        with self._lock:
            self._totals(outlier.server).outliers[outlier.verdict.cause] += 1
            self._totals(outlier.server).signs[outlier.sign] += 1

    def lasting(self, outliers: Sequence[Outlier]) -> None:
        with self._lock:
            for server, totals in self._servers.items():
                totals.ongoing = Counter(each.sign for each in outliers if each.server == server)

    def collect(self) -> list[Metric]:
        with self._lock:
            return families_of(self._servers, self._now())

    def close(self) -> None:
        self._http.close()

    def _totals(self, server: str) -> ServerTotals:
        if server not in self._servers:
            self._servers[server] = ServerTotals(self._started)
        return self._servers[server]


def _cannot_listen(endpoint: Endpoint, error: Exception) -> UsageError:
    number = getattr(error, "errno", None) or 0
    reason = os.strerror(number) if number > 0 else getattr(error, "strerror", "Not an address")
    remedy = _REMEDIES.get(number, "name an address of this host")
    return UsageError(
        f"--metrics cannot listen on {endpoint.address}:{endpoint.port}: {reason}: {remedy}"
    )
