"""Made-up observations, and recordings of them made without a thread or a real clock."""

from collections import Counter

from lagscope.collector.merging import merged
from lagscope.model.etimes import table_of
from lagscope.model.inputs import Input
from lagscope.model.observations import (
    Coverage,
    HostSample,
    KindTally,
    Operation,
    Origin,
    Source,
    Stop,
    Tally,
)
from lagscope.recording.store import Caps
from lagscope.recording.writer import Writer
from lagscope.sources.opening import open_inputs

T0 = 1_709_629_200
ACCESS, GC, HOST = Origin("", "access"), Origin("", "gc.log"), Origin("", "host")
SOURCES = [
    Source(ACCESS, "access", "opendj", "OpenDJ", etime_step_ms=1, stamp_step_s=0.001),
    Source(GC, "gc", stops="safepoint"),
    Source(HOST, "host"),
]


def tally(epoch, etimes_ms=(1, 2, 3), kind="SEARCH"):
    etimes = [round(each * 1e6) for each in etimes_ms]
    slowest = tuple(
        Operation(epoch + 0.5, etime, kind, f"{kind} RES etime={etime}")
        for etime in sorted(etimes, reverse=True)[:5]
    )
    kinds = {kind: KindTally(len(etimes), 0, 0, table_of(Counter(etimes)))}
    return Tally(ACCESS, epoch, kinds, (), slowest)


def stop(end, duration_s=0.01):
    return Stop(GC, f"s{end}", end, duration_s, "gc", "Pause Young", from_safepoint=True)


def second(epoch, cpu_pct=12.5):
    return [
        tally(epoch),
        HostSample(HOST, epoch, 1, {"cpu_pct": cpu_pct}),
        Coverage(ACCESS, T0, epoch + 1),
        Coverage(GC, T0, epoch + 1),
    ]


class Tape:
    """A recorder that is told when each second is over."""

    def __init__(self, directory, now=T0, inputs=(), sources=SOURCES, **caps):
        self.now = now
        self.warnings = []
        self.writer = Writer(
            directory, inputs, Caps(**caps), now=lambda: self.now, warn=self.warnings.append
        )
        self.store = self.writer.store
        self.writer.add(sources)

    def tick(self, observations):
        self.writer.add(observations)
        self.now += 1
        self.writer.write()

    def run(self, seconds, **options):
        for _ in range(seconds):
            self.tick(second(self.now, **options))
        return self

    def close(self):
        self.writer.close()

    def crash(self):
        self.store.close()


def read_back(*paths):
    archives = open_inputs([Input(str(path)) for path in paths])
    return [seen for batch, _ in merged(archives, float("inf")) for seen in batch]
