"""Time in which clients waited, whether or not any request's response time shows it."""

from collections.abc import Iterator
from math import floor

from lagscope.analysis.symptoms.symptom import Evidence, Symptom, is_our_own
from lagscope.model.observations import Stop
from lagscope.model.timeline import Timeline, filled_seconds

# A stop this long is an outlier even if it caught no operation.
LONG_STOP_MS = 100


def silences(evidence: Evidence, since: float, until: float, least_ms: float) -> Iterator[Symptom]:
    for epoch, silence in evidence.silences.between(since, until) if evidence.silences else ():
        if 1000 * silence.duration_s >= least_ms:
            yield Symptom(silence.start, silence.end, epoch, silence=silence)


def long_stops(
    evidence: Evidence, since: float, until: float, least_ms: float
) -> Iterator[Symptom]:
    timeline = evidence.timeline
    for epoch in filled_seconds(timeline.stops.by_second, since, until):
        for stop in timeline.stops.whole_jvm(epoch):
            is_long = 1000 * stop.duration_s >= least_ms
            if (
                is_long
                and floor(stop.end) == epoch
                and _was_serving(timeline, stop)
                and not is_our_own(timeline, stop)
            ):
                yield Symptom(stop.start, stop.end, epoch, stop=stop)


def _was_serving(timeline: Timeline, stop: Stop) -> bool:
    """A GC log often reaches back much further than the access log beside it."""
    if not timeline.sources_of("access"):
        return True
    return timeline.covered["access"].touch(stop.start - 2, stop.end)


def told_by_the_log(
    evidence: Evidence, since: float, until: float, least_ms: float
) -> Iterator[Symptom]:
    """A database's lock waits and restarts."""
    for mark in evidence.timeline.marks:
        wait, epoch = mark.wait, floor(mark.time or 0)
        if (
            wait
            and since <= epoch < until
            and 1000 * wait.duration_s >= max(least_ms, LONG_STOP_MS)
        ):
            yield Symptom(wait.start, wait.end, epoch, wait=wait)
