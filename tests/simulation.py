"""A made-up OpenDJ under random load, written out as the log lines that it would give."""

import random
from datetime import UTC, datetime

from lagscope.collector.server import RunOptions
from lagscope.collector.session import examine
from lagscope.model.observations import Coverage, HostSample, Origin, Source, Stop
from lagscope.parsers.access import detect_access
from lagscope.parsers.protocol import LogContext

START = 1_800_000_000
ACCESS, GC, HOST = (Origin("", name) for name in ("access", "gc", "host"))
CALM = {
    "cpu_pct": 20,
    "nice_pct": 0,
    "steal_pct": 0,
    "runnable": 1,
    "cpu_pressure_pct": 5,
    "io_pressure_pct": 1,
    "memory_pressure_pct": 0,
    "disk_util_pct": 4,
    "disk_await_ms": 0.2,
    "disk_write_bytes": 600_000,
    "tcp_retransmits": 0,
    "timer_late_ms": 1,
    "server_cpu_pct": 20,
    "server_runq_ms": 20,
    "server_stopped_ms": 0,
    "server_blocked_ms": 0,
}


def stamp(time, milliseconds=True):
    text = datetime.fromtimestamp(time, UTC).strftime("%d/%b/%Y:%H:%M:%S.%f")
    return f"[{text[:24] if milliseconds else text[:20]} +0000]"


def result_line(time, etime_ms=1, kind="SEARCH", result=0, conn=1, op=1, extra="", **options):
    head = f"{stamp(time, **options)} {kind} RES conn={conn} op={op} msgID={op + 1}"
    return f"{head} result={result} {extra}etime={etime_ms}\n"


class Simulation:
    """Times are seconds from START."""

    def __init__(self, seconds=60, rate=200, seed=1, milliseconds=True):
        self.seconds, self.milliseconds = seconds, milliseconds
        chance, time = random.Random(seed), 0
        self.results = []
        while (time := time + chance.expovariate(rate)) < seconds:
            kind = "MODIFY" if chance.random() < 0.2 else "SEARCH"
            etime_ms, conn = round(chance.expovariate(1.5)), chance.randrange(10)
            self.results.append({"time": time, "etime_ms": etime_ms, "kind": kind, "conn": conn})
        self.stops, self.readings, self.others = [], {}, []

    def slow(self, end, etime_ms, **fields):
        self.results.append({"time": end, "etime_ms": etime_ms, **fields})

    def freeze(self, start, length):
        """Requests that arrive meanwhile are answered at once afterwards, with a small etime."""
        for each in self.results:
            if start <= each["time"] < start + length:
                each["time"] = start + length + (each["time"] - start) / 100

    def idle(self, start, end):
        self.results = [each for each in self.results if not start <= each["time"] < end]

    def stop(self, start, length, name="Pause Young", kind="gc", **fields):
        self.freeze(start, length)
        end = START + start + length
        self.stops.append(
            Stop(GC, str(start), end, length, kind, name, from_safepoint=True, **fields)
        )

    def host(self, start, end, **readings):
        for second in range(start, end):
            self.readings.setdefault(second, {}).update(readings)

    def log(self):
        return "".join(
            result_line(**{**each, "time": START + each["time"]}, milliseconds=self.milliseconds)
            for each in sorted(self.results, key=lambda each: each["time"])
        ).encode()

    def view(self, gc=True, host=True, **plan):
        log = self.log()
        parser = detect_access(log[:20_000].rpartition(b"\n")[0] + b"\n", LogContext(ACCESS))
        parser.feed(log)
        observations = [*parser.finish(), *self.others]
        if gc:
            observations += [Source(GC, "gc", stops="safepoint"), *self.stops]
            observations.append(Coverage(GC, START, START + self.seconds + 1))
        if host:
            observations += [
                Source(HOST, "host", title="host"),
                *map(self._sample, range(self.seconds)),
            ]
        return examine(observations, RunOptions(**plan))

    def outliers(self, **options):
        return self.view(**options).outliers()

    def _sample(self, second):
        means = CALM | self.readings.get(second, {})
        disk = {name[5:]: value for name, value in means.items() if name.startswith("disk_")}
        return HostSample(HOST, START + second, 1, means, means, {"vda": disk}, cores=(20, 20))
