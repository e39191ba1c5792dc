"""Time in which clients waited, whether or not the time of any request shows it."""

from collections.abc import Iterator
from math import floor
from statistics import median

from lagscope.analysis.silence import BASELINE_S, traffic_before
from lagscope.analysis.symptoms.symptom import Evidence, Loss, Symptom, is_our_own
from lagscope.model.observations import Stop
from lagscope.model.timeline import Timeline, filled_seconds

# A stop this long is an outlier even if it caught no operation.
LONG_STOP_MS = 100
_LEAST_RETRANSMITS = 20
_LEAST_SHARE_OF_RESULTS = 0.05
_TIMES_USUAL = 8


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


def seen_by_the_kernel(
    evidence: Evidence, since: float, until: float, least_ms: float
) -> Iterator[Symptom]:
    """Lost packets, requests that were not read or answered, a stopped process, a restart."""
    timeline = evidence.timeline
    for epoch in filled_seconds(timeline.host, since, until):
        loss = _loss_in(timeline, epoch) if evidence.silences else None
        if loss and 1000 * loss.lost_s >= least_ms:
            yield Symptom(epoch, epoch + 1, epoch, loss=loss)
        sample = timeline.host[epoch]
        for wait in sample.waits if sample.epoch == epoch else ():
            if wait.is_outlier and 1000 * wait.duration_s >= least_ms:
                yield Symptom(wait.start, wait.end, epoch, wait=wait)


def _loss_in(timeline: Timeline, epoch: int) -> Loss | None:
    """Retransmits are counted for the whole host, so they have to be of this server's size."""
    sample = timeline.host[epoch]
    retransmits = sample.means.get("tcp_retransmits", 0)
    if retransmits < _LEAST_RETRANSMITS or sample.interval_s > 1:
        return None
    traffic = traffic_before(timeline, epoch)
    before = timeline.host_samples(epoch - BASELINE_S, epoch)
    if traffic is None or not before or not timeline.knows("access", epoch):
        return None

    def usual(name: str) -> float:
        return median(each.means.get(name, 0) for each in before)

    least = max(_TIMES_USUAL * usual("tcp_retransmits"), _LEAST_SHARE_OF_RESULTS * traffic.rate)
    if retransmits < least or traffic.rate < _LEAST_RETRANSMITS:
        return None
    ops = timeline.ops.get(epoch, 0)
    if ops < traffic.low:
        return Loss(retransmits, 1 - ops / traffic.rate)
    another_transfer = sample.means.get("net_tx_bytes", 0) > 2 * usual("net_tx_bytes") + 100_000
    return None if another_transfer else Loss(retransmits, 0)


def told_by_the_log(
    evidence: Evidence, since: float, until: float, least_ms: float
) -> Iterator[Symptom]:
    """A database's lock waits and restarts."""
    for mark in evidence.timeline.marks:
        wait, epoch = mark.wait, floor(mark.time or 0)
        if wait and since <= epoch < until and 1000 * wait.duration_s >= least_ms:
            yield Symptom(wait.start, wait.end, epoch, wait=wait)
