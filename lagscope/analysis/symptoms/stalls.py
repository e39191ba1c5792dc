"""Time in which clients waited, whether or not the time of any request shows it."""

from collections.abc import Iterator
from itertools import repeat
from math import floor, sqrt
from operator import add

from lagscope.analysis.silence import loss_in
from lagscope.analysis.symptoms.symptom import Evidence, Symptom
from lagscope.model.observations import Stop
from lagscope.model.timeline import Timeline, filled_seconds

# A stop this long is an outlier even if it caught no operation.
LONG_STOP_MS = 100


def silences(evidence: Evidence, since: float, until: float, rate: float) -> Iterator[Symptom]:
    """Within one block. `rate` is the busier of this block and the one before."""
    if evidence.silences and _may_have_silence(evidence, floor(since), floor(until), rate):
        for epoch, silence in evidence.silences.between(since, until):
            yield Symptom(silence.start, silence.end, epoch, silence=silence)


def _may_have_silence(evidence: Evidence, since: int, until: int, rate: float) -> bool:
    if rate < 2:
        return False
    if evidence.stamp_step_s < 1:
        return True
    counts = list(map(evidence.timeline.ops.get, range(since - 3, until), repeat(0)))
    rate = max(rate, sum(counts) / len(counts))
    least: int = min(map(add, counts, counts[1:]))
    return least == 0 or least <= 2 * rate - 0.8 * max(20, 4 * sqrt(rate))


def long_stops(
    evidence: Evidence, since: float, until: float, least_ms: float
) -> Iterator[Symptom]:
    timeline = evidence.timeline
    for epoch in filled_seconds(timeline.stops.by_second, since, until):
        for stop in timeline.stops.whole_jvm(epoch):
            is_long = 1000 * stop.duration_s >= least_ms
            if is_long and floor(stop.end) == epoch and _was_serving(timeline, stop):
                yield Symptom(stop.start, stop.end, epoch, stop=stop)


def _was_serving(timeline: Timeline, stop: Stop) -> bool:
    """A GC log often reaches back much further than the access log beside it."""
    if not timeline.sources_of("access"):
        return True
    return timeline.covered["access"].touch(stop.start - 2, stop.end)


def seen_by_the_kernel(
    evidence: Evidence, since: float, until: float, least_ms: float
) -> Iterator[Symptom]:
    """Lost packets, requests that were not read or answered, a stopped process, a restart."""
    timeline = evidence.timeline
    for epoch in filled_seconds(timeline.host, since, until):
        loss = loss_in(timeline, epoch) if evidence.silences else None
        if loss and 1000 * loss.lost_s >= least_ms:
            yield Symptom(epoch, epoch + 1, epoch, loss=loss)
        sample = timeline.host[epoch]
        for wait in sample.waits if sample.epoch == epoch else ():
            if wait.is_outlier and 1000 * wait.duration_s >= least_ms:
                yield Symptom(wait.start, wait.end, epoch, wait=wait)
