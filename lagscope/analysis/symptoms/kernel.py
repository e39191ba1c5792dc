"""What the kernel saw: trouble that leaves nothing in the log, or too little to stand out there."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from math import floor, lgamma, log
from statistics import fmean, median
from typing import NamedTuple

from lagscope.analysis.baselines import Baseline
from lagscope.analysis.placing import Placed
from lagscope.analysis.silence import BASELINE_S, traffic_before
from lagscope.analysis.symptoms.symptom import (
    Evidence,
    Loss,
    Slow,
    Symptom,
    block_of,
    described,
    response_ms,
)
from lagscope.model.observations import HostSample
from lagscope.model.spans import overlap
from lagscope.model.timeline import Timeline, filled_seconds
from lagscope.model.waits import Wait

LEAST_CROWD = 3
LOSSY = "server_lossy_connections"
# Linux waits at least this long before it sends a lost segment again.
RESENT_AFTER_S = 0.2
_LOSSES_LEARNT_S = 300
_BY_CHANCE = 2e-4  # a second
_LEAST_RETRANSMITS = 20
_LEAST_SHARE_OF_RESULTS = 0.05
_TIMES_USUAL = 8
_LEAST_QUEUE = 8
_RETIRED_S = 30  # a back end that stays stopped or down for longer is no longer news
# A request that overlapped trouble counts as slow once it is this far over its shape's median.
_FELT_MS, _FELT_WITH_OTHERS_MS = 90, 50
_HELD_UP = ("server_throttled_ms", "server_blocked_ms", "server_runq_ms")


class Trouble(NamedTuple):
    start: float
    end: float
    seconds: float  # the most that it can have cost one request
    is_certain: bool  # whatever ran then was held up
    kind: str = ""  # of a wait

    def has_just_gone_down(self, epoch: int) -> bool:
        """Errors that go on for longer are a burst by themselves, or have another reason."""
        return self.kind == "down" and self.start > epoch - 3 and self.end > epoch - 0.2


Troubles = dict[int, list[Trouble]]  # by second


def seen_by_the_kernel(
    evidence: Evidence, since: float, until: float, least_ms: float
) -> Iterator[Symptom]:
    """`least_ms` is the user's own bar, or 0."""
    timeline = evidence.timeline
    for epoch in filled_seconds(timeline.host, since, until):
        sample = timeline.host[epoch]
        loss = _loss_in(timeline, sample) if evidence.silences else None
        if loss and 1000 * loss.lost_s >= least_ms:
            yield Symptom(epoch, epoch + 1, epoch, loss=loss)
        for wait in sample.waits if sample.epoch == epoch else ():
            if 1000 * wait.duration_s >= least_ms and _held_clients_up(timeline, wait, sample):
                yield Symptom(wait.start, wait.end, epoch, wait=wait)


def hit_by_trouble(
    evidence: Evidence, troubles: Troubles, since: float, until: float, given_ms: float | None
) -> Iterator[Symptom]:
    """Requests that failed or were slow while the kernel showed trouble."""
    for epoch in filled_seconds(troubles, since, until):
        kinds = evidence.timeline.tallies[epoch].kinds
        errors = sum(kind.server_errors for kind in kinds.values())
        if errors and any(each.has_just_gone_down(epoch) for each in troubles[epoch]):
            yield Symptom(epoch, epoch + 1, epoch, errors=errors)
        if not given_ms:
            yield from _caught(evidence, epoch, troubles[epoch])


def troubles_by_second(timeline: Timeline, since: float, until: float) -> Troubles:
    """For each second with results, what the kernel saw then or just before."""
    usual = lru_cache(maxsize=2)(partial(_usual_readings, timeline))
    found: Troubles = {}
    for epoch in filled_seconds(timeline.host, since - 2, until + 1):
        sample = timeline.host[epoch]
        if "server_cpu_pct" in sample.means or sample.waits:
            for trouble in _troubles(sample, usual(block_of(epoch))):
                for at in range(max(floor(trouble.start), epoch - 1), floor(trouble.end + 0.5) + 1):
                    if since <= at < until and at in timeline.ops:
                        found.setdefault(at, []).append(trouble)
    return found


def is_belied(timeline: Timeline, wait: Wait) -> bool:
    """Whether a "down" server kept answering, so the wrong process was watched."""
    first = max(floor(wait.start) + 2, floor(wait.end) - 10)
    is_down = wait.kind == "down" and not wait.address
    return is_down and len(filled_seconds(timeline.ops, first, floor(wait.end) - 1)) > 1


def _held_clients_up(timeline: Timeline, wait: Wait, sample: HostSample) -> bool:
    if wait.is_outlier:
        return not is_belied(timeline, wait)
    if wait.address or wait.ongoing:
        return False
    if wait.kind == "unread":  # it went on after the last look, for as long as it was throttled
        return sample.means.get("server_throttled_ms", 0) >= 100 and wait.longest_ms >= 50
    return is_unlogged_queue(timeline, wait)


def is_unlogged_queue(timeline: Timeline, wait: Wait) -> bool:
    """Whether many requests waited far longer than logged, since the log omits the queue."""
    if wait.kind != "unanswered" or wait.waiting < _LEAST_QUEUE or wait.longest_ms < 150:
        return False
    epochs = filled_seconds(timeline.ops, floor(wait.start), wait.end + 2)
    logged = [response_ms(op) for epoch in epochs for op in timeline.tallies[epoch].slowest]
    if not logged or sum(ms >= 0.7 * wait.longest_ms for ms in logged) >= LEAST_CROWD:
        return False
    # Messages that need no answer, such as a WebSocket's pongs, look the same but make no work.
    usual = _usual_readings(timeline, block_of(wait.start))
    return any(
        sample.means.get(name, 0) >= 2 * usual.get(("", name), 0) + least
        for sample in timeline.host_samples(wait.start, wait.end)
        for name, least in (("server_unread", _LEAST_QUEUE), ("server_runq_ms", wait.longest_ms))
    )


def _readings(sample: HostSample, names: Sequence[str]) -> Iterator[tuple[tuple[str, str], float]]:
    """Of the server and its back ends, by address and name."""
    for address, readings in (("", sample.means), *(each[:2] for each in sample.backends)):
        yield from (((address, name), readings[name]) for name in names if name in readings)


def _usual_readings(timeline: Timeline, before: int) -> dict[tuple[str, str], float]:
    samples = timeline.host_samples(before - BASELINE_S, before)
    if len(samples) < 5:
        samples = timeline.host_samples(before - BASELINE_S, before + BASELINE_S)
    values: dict[tuple[str, str], list[float]] = {}
    for sample in samples:
        for key, value in _readings(sample, (*_HELD_UP, "server_unread")):
            values.setdefault(key, []).append(value)
    return {key: median(each) for key, each in values.items()}


def _troubles(sample: HostSample, usual: dict[tuple[str, str], float]) -> Iterator[Trouble]:
    for wait in sample.waits:
        is_slowness = wait.kind in ("unanswered", "backend")
        is_retired = wait.address and wait.duration_s > _RETIRED_S and not is_slowness
        if (not is_slowness or wait.waiting >= LEAST_CROWD) and not is_retired:
            seconds = wait.longest_ms / 1000 + 0.05
            yield Trouble(wait.start, wait.end, seconds, not is_slowness, wait.kind)
    for key, ms in _readings(sample, _HELD_UP):
        if ms >= 3 * usual.get(key, ms) + _FELT_MS:
            is_certain = key[1] == "server_throttled_ms"
            yield Trouble(sample.epoch, sample.epoch + 1, (ms - usual[key]) / 1000, is_certain)


def _caught(evidence: Evidence, epoch: int, troubles: list[Trouble]) -> Iterator[Symptom]:
    """Find requests that are too quick to be outliers alone, but that the trouble explains."""
    caught: dict[Placed, tuple[str, Baseline]] = {}
    is_proven, blur_s = False, evidence.stamp_step_s / 2
    for operation in described(evidence.timeline.tallies[epoch]):
        shape, ms = operation.shape or operation.kind, response_ms(operation)
        baseline = evidence.baselines.known(shape, epoch)
        if not baseline or ms < baseline.in_a_stop_ms or evidence.is_expected(operation):
            continue
        late_ms, placed = ms - (baseline.usual_ms or 0), evidence.placed(operation, epoch)
        met = [
            each
            for each in troubles
            if overlap(placed.start - blur_s, placed.end + blur_s, each.start, each.end) > 0
            and 1000 * each.seconds >= late_ms / 2
        ]
        if met and late_ms >= _FELT_WITH_OTHERS_MS:
            caught[placed] = shape, baseline
            # A third of the bar is about the slowest that the shape ordinarily gets.
            is_rare = ms >= baseline.slow_ms / 3 or any(each.is_certain for each in met)
            is_proven |= late_ms >= _FELT_MS and is_rare
    if is_proven:
        start, end = min(each.start for each in caught), max(each.end for each in caught)
        slow = Counter(Slow(epoch, op.operation.kind, shape) for op, (shape, _) in caught.items())
        baselines = tuple(dict(caught.values()).items())
        yield Symptom(start, end, epoch, tuple(caught), slow, baselines, blur_s=blur_s)
        yield Symptom(start, end, epoch)  # the trouble itself, which no later baseline excuses


def _loss_in(timeline: Timeline, sample: HostSample) -> Loss | None:
    epoch, retransmits = sample.epoch, sample.means.get("tcp_retransmits", 0)
    is_own = LOSSY in sample.means
    if sample.means.get(LOSSY, 2) < 2 or retransmits < (1 if is_own else _LEAST_RETRANSMITS):
        return None
    traffic = traffic_before(timeline, epoch)
    if not (_is_unusually_lossy if is_own else _has_unusual_retransmits)(timeline, sample):
        return None
    ops = timeline.ops.get(epoch, 0)
    is_low = traffic and timeline.knows("access", epoch) and ops < traffic.low
    missing_s = 1 - ops / traffic.rate if traffic and is_low else 0
    return Loss(retransmits, max(missing_s, RESENT_AFTER_S))


def _is_unusually_lossy(timeline: Timeline, sample: HostSample) -> bool:
    """Clients on the internet lose packets all the time, each by chance."""
    before = timeline.host_samples(sample.epoch - _LOSSES_LEARNT_S, sample.epoch - 3)
    counts = [each.means[LOSSY] for each in before if LOSSY in each.means]
    if len(counts) < 10:
        return False
    most = 2 * median(counts) + 1  # so that an earlier incident does not hide this one
    rate, count = fmean(min(each, most) for each in counts) + 0.2 / len(counts), sample.means[LOSSY]
    return count >= 4 * rate and count * log(rate) - rate - lgamma(count + 1) < log(_BY_CHANCE)


def _has_unusual_retransmits(timeline: Timeline, sample: HostSample) -> bool:
    """Retransmits are counted for the whole host, so they must be many for this traffic."""
    epoch = sample.epoch
    traffic = traffic_before(timeline, epoch)
    before = timeline.host_samples(epoch - BASELINE_S, epoch)
    if not (traffic and before and timeline.knows("access", epoch)) or sample.interval_s > 1:
        return False

    def usual(name: str) -> float:
        return median(each.means.get(name, 0) for each in before)

    least = max(_TIMES_USUAL * usual("tcp_retransmits"), _LEAST_SHARE_OF_RESULTS * traffic.rate)
    if sample.means["tcp_retransmits"] < least or traffic.rate < _LEAST_RETRANSMITS:
        return False
    another_transfer = sample.means.get("net_tx_bytes", 0) > 2 * usual("net_tx_bytes") + 100_000
    # Where the server's own sockets are watched, the next look shows a loss that was its own.
    may_be_anothers = another_transfer or any(LOSSY in each.means for each in before)
    return timeline.ops.get(epoch, 0) < traffic.low or not may_be_anothers
