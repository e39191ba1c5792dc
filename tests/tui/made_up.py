"""Made-up sessions with fixed outliers, so that tuning the analysis changes no picture."""

from collections import Counter
from datetime import UTC

from lagscope.analysis.series import chart
from lagscope.collector.server import RunOptions
from lagscope.collector.session import Session
from lagscope.model.etimes import table_of
from lagscope.model.observations import (
    Coverage,
    HostSample,
    KindTally,
    Note,
    Operation,
    Origin,
    ProcessUse,
    Settings,
    Source,
    Stop,
    Tally,
)
from lagscope.model.outliers import During, Outlier, Verdict
from lagscope.tui.options import ScreenOptions
from lagscope.tui.state.screen_state import State

START = 1_772_701_200  # 2026-03-05 09:00:00 UTC
SECONDS = 150
END = START + SECONDS
# When each begins, how many milliseconds it takes, and why.
SPIKES = ((30, 900, "disk"), (70, 3200, "gc"), (110, 400, "request"))
HEADLINES = {"disk": "sda 100% busy", "gc": "full GC", "request": "unindexed search"}
STANDSTILL = range(START + 70, START + 73)


def wobble(epoch, most):
    return epoch * epoch * 7919 % 104_729 % (most + 1)


def operation(end, etime_ms, request='SEARCH base="dc=example" filter="(uid=ada)"'):
    return Operation(
        end,
        etime_ms * 10**6,
        "SEARCH",
        f"SEARCH RES conn=7 op=12 result=0 etime={etime_ms}",
        0,
        "SEARCH REQ conn=7 op=12",
        request,
        f"10.0.0.{etime_ms % 3 + 1}",
        "7",
        "dc=example",
        "(uid=?)" if etime_ms < 100 else "(description=*?*)",
    )


def outlier(second, etime_ms, cause, server=""):
    start, end = START + second, START + second + etime_ms / 1000
    verdict = Verdict(
        cause,
        "high",
        HEADLINES[cause],
        evidence=(f"{HEADLINES[cause]} for as long as the slow operations lasted.",),
        ruled_out=("Memory: no reclaim or swap.",),
        not_checked=("Network: no counters.",),
        next_step="Look at what started then.",
    )
    return Outlier(
        server,
        start,
        end,
        etime_ms,
        etime_ms if cause == "gc" else None,
        second // 10,
        verdict,
        who="everyone" if cause == "gc" else "conn 7",
        operations=(operation(end, etime_ms),),
        stops=(pause(server),) if cause == "gc" else (),
        processes=(ProcessUse(412, "java", "java -Xmx2g", 3.1, 0, 4_000_000, is_server=True),),
        in_common=("All came from one client.",),
        during=During(etime_ms if cause == "gc" else 0, 40, 100 if cause == "disk" else 5, 1.5),
    )


def pause(server):
    return Stop(Origin(server, "gc"), "1", START + 73.2, 3.2, "gc", "Pause Full", "System.gc()")


def tally(server, epoch):
    ended = [ms for second, ms, _ in SPIKES if START + second + ms // 1000 == epoch]
    peak = max([3 + wobble(epoch, 6), *ended])
    counts = Counter({0: 200 + wobble(epoch, 60), 1: 90, 2: 12, peak: 1})
    etimes = table_of({ms * 10**6: count for ms, count in counts.items()})
    kinds = {"SEARCH": KindTally(counts.total(), wobble(epoch, 4), 0, etimes)}
    return Tally(Origin(server, "access"), epoch, kinds, (), (operation(epoch + 0.5, peak),))


def host_sample(server, epoch, **more):
    busy = 100 if epoch - START in (29, 30) else 4 + wobble(epoch, 3)
    cpu = 95 if epoch in STANDSTILL else 20 + wobble(epoch, 15)
    disk = {"util_pct": busy, "await_ms": busy / 2, "iops": 40 * busy, "write_bytes": busy * 2e6}
    link = {"rx_bytes": 4e5 + 1000 * wobble(epoch, 90), "tx_bytes": 9e5}
    means = {
        "cpu_pct": cpu,
        "iowait_pct": busy / 4,
        "context_switches": 100 * cpu,
        **{f"disk_{name}": value for name, value in disk.items()},
        **{f"net_{name}": value for name, value in link.items()},
        **more,
    }
    cores = (cpu + 5, cpu - 5)
    return HostSample(
        Origin(server, "host"), epoch, 1, means, {}, {"sda": disk}, {"eth0": link}, cores
    )


def access_log(server="", start=START, end=END, **source):
    origin = Origin(server, "access")
    described = Source(origin, "access", "opendj", "OpenDJ", "logs/access", etime_step_ms=1)
    yield described._replace(**source)
    yield Coverage(origin, start, end)
    yield from (tally(server, epoch) for epoch in range(start, end) if epoch not in STANDSTILL)


def everything(server=""):
    gc, host = Origin(server, "gc"), Origin(server, "host")
    yield from access_log(server, advice=("Set etime-resolution to nanoseconds.",))
    yield Source(gc, "gc", "hotspot", "HotSpot G1", "logs/gc", stops="gc", anchor="its dates")
    yield Coverage(gc, START, END)
    yield pause(server)
    yield Source(host, "host", title="host", host="example")
    yield from (
        host_sample(server, epoch)
        for epoch in range(START, END)
        if epoch - START not in range(126, 138)
    )
    yield Settings(host, START, {"disk.sda.scheduler": "none", "cpu.count": "2"})
    yield Note(Origin(server, "access"), "rotation", "logs/access was rotated", START + 95)


class MadeUp(Session):
    live = False
    progress = None

    def __init__(self, observations=None, outliers=None, live=False):
        super().__init__(RunOptions(charts=True, filtered=True), ())
        self.live, self.finished = live, not live
        self.kept = list(everything() if observations is None else observations)
        self.engine.add(self.kept)
        self.engine.finish()
        self._draw_stalls()
        self.find([outlier(*each) for each in SPIKES] if outliers is None else outliers)

    @property
    def snapshot(self):
        snapshot = super().snapshot
        snapshot.outliers = lambda: self.found
        return snapshot

    def find(self, outliers):
        self.found = sorted(outliers, key=lambda each: -each.size_ms)

    def raw_logs(self):
        return []

    def observations(self, window, where=None):
        return iter(self.kept)

    def run(self):
        pass

    def _draw_stalls(self):
        for server in self.engine.servers.values():
            seconds = server.settle(range(START, END))
            if "ops" in seconds.columns:
                stalls = [1000 * (epoch in STANDSTILL) for epoch in seconds.epochs]
                seconds = seconds._replace(columns={**seconds.columns, "stall_ms": stalls})
            chart(seconds, server.history)


def two_servers():
    found = [outlier(*each, "ldap1") for each in SPIKES]
    found[1] = found[1]._replace(also_on=("proxy",))
    found.append(outlier(70, 3100, "request", "proxy")._replace(also_on=("ldap1",)))
    return MadeUp([*everything("ldap1"), *access_log("proxy", title="HAProxy")], found)


def state_of(session, clock=lambda: END + 0.5, **options):
    return State(session, ScreenOptions(**{"zone": UTC} | options), clock)
