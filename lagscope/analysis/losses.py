"""Packet loss, which delays clients without showing in any etime."""

from statistics import median
from typing import NamedTuple

from lagscope.analysis.silence import BASELINE_S, traffic_before
from lagscope.model.timeline import Timeline

_LEAST_RETRANSMITS = 20
_LEAST_SHARE_OF_RESULTS = 0.05
_TIMES_USUAL = 8


class Loss(NamedTuple):
    """One second of it."""

    retransmits: float
    lost_s: float  # how much of the second's usual traffic went missing


def loss_in(timeline: Timeline, epoch: int) -> Loss | None:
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
