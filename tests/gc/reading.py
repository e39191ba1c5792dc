"""Runs logs through the GC parser, and writes small ones."""

import gzip
from datetime import UTC, datetime
from pathlib import Path

from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Coverage, Note, Origin, Source, Stop
from lagscope.model.spans import Spans
from lagscope.parsers.gc import detect_gc
from lagscope.parsers.protocol import LogContext, Writer

FIXTURES = Path(__file__).parent.parent / "fixtures" / "gc"
LAUNCH = datetime(2026, 3, 5, 12, tzinfo=UTC).timestamp()


def fixture(name):
    return gzip.decompress((FIXTURES / f"{name}.log.gz").read_bytes())


def context(
    data=b"", *, path="gc.log", modified=LAUNCH + 1000, following=False, pid_start=None, **options
):
    origin = Origin("", "gc.log")
    return LogContext(
        origin, ReadOptions(**options), path, modified, data[-4000:], following, Writer(pid_start)
    )


class Result:
    def __init__(self, observations):
        self.observations = observations
        kept = {}
        for stop in self.of(Stop):
            assert stop.identity not in kept
            for identity in stop.replaces:
                del kept[identity]
            kept[stop.identity] = stop
        self.stops = [stop for stop in kept.values() if stop.kind != "allocation"]
        self.stalls = [stop for stop in kept.values() if stop.kind == "allocation"]
        self.notes = self.of(Note)
        self.source = self.of(Source)[-1]
        spans = Spans()
        for each in self.of(Coverage):
            spans.add(each.start, each.end)
        self.covered = [(round(start - LAUNCH, 3), round(end - LAUNCH, 3)) for start, end in spans]

    def of(self, kind):
        return [each for each in self.observations if isinstance(each, kind)]

    @property
    def ends(self):
        """In seconds after LAUNCH."""
        return [round(stop.end - LAUNCH, 3) for stop in self.stops]

    @property
    def durations_ms(self):
        return [round(stop.duration_s * 1000, 3) for stop in self.stops]


def read(log, chunks=None, **settings):
    data = log.encode() if isinstance(log, str) else log
    parser = detect_gc(data, context(data, **settings))
    observations = []
    for chunk in chunks or [data]:
        parser.feed(chunk)
        observations += parser.drain()
    return Result(observations + parser.finish())


def read_set(*files):
    """Each file is its text and its modification time."""
    parser, observations = None, []
    for text, modified in files:
        data = text.encode()
        if parser:
            parser.next_file(context(data, modified=modified))
        else:
            parser = detect_gc(data, context(data, modified=modified))
        parser.feed(data)
        observations += parser.drain()
    return Result(observations + parser.finish())


def line(uptime, text, launched=None):
    """A line of a unified log; with dates if it is told when the JVM was launched."""
    date = ""
    if launched is not None:
        date = (
            f"[{datetime.fromtimestamp(launched + uptime, UTC).isoformat(timespec='milliseconds')}]"
        )
    return f"{date}[{uptime:.3f}s][info][gc] {text}\n"


def young(uptime, ms=10, launched=None, number=0):
    text = f"GC({number}) Pause Young (Normal) (G1 Evacuation Pause) 9M->3M(256M) {ms:.3f}ms"
    return line(uptime, text, launched)


def safepoint(uptime, ms, operation="G1CollectForAllocation", launched=None):
    fields = "Time since last: 1000000000 ns, Reaching safepoint: 500000 ns, At safepoint: 1 ns"
    return line(uptime, f'Safepoint "{operation}", {fields}, Total: {ms * 1e6:.0f} ns', launched)
