"""How slow an operation has to be to stand out, learnt from the log's own recent past."""

from statistics import median
from typing import NamedTuple

from lagscope.model.etimes import NS_PER_MS
from lagscope.model.tallies import distribution_of
from lagscope.model.timeline import Timeline, filled_seconds

# 2 ms among 1 ms is nothing.
FLOOR_MS = 25
BASELINE_S = 300
BLOCK_S = 30
_ENOUGH_SECONDS = 20
_TOO_FEW = 5
_PLAINLY_SLOW_MS = 1000
_DISTURBING_STOP_S = 0.01


class Baseline(NamedTuple):
    threshold_ms: float
    in_a_stop_ms: float  # a lower bar, for an operation that a JVM stop accounts for
    usual_peak_ms: float | None
    learnt_until: int  # a change before this second may change it


def peak_ms(timeline: Timeline, epoch: int) -> float | None:
    kinds = timeline.tallies[epoch].kinds.values()
    peaks = [kind.etimes.peak_ns for kind in kinds if kind.etimes.timed]
    return max(peaks) / NS_PER_MS if peaks else None


def least_threshold_ms(timeline: Timeline) -> float:
    """In a log of whole seconds, etime=1 may only mean that the clock ticked meanwhile."""
    steps = [source.etime_step_ms or 0 for source in timeline.sources_of("access")]
    return max(FLOOR_MS, 2 * max(steps, default=0))


def baseline_of(timeline: Timeline, block: int) -> Baseline:
    """For the BLOCK_S seconds from `block`. Medians keep outliers from raising their own bar."""
    seconds = filled_seconds(timeline.tallies, block - BASELINE_S, block)
    until = block if len(seconds) >= _ENOUGH_SECONDS else block + 2 * BLOCK_S
    seconds += filled_seconds(timeline.tallies, block, until)
    calm = [epoch for epoch in seconds if not _was_stopped(timeline, epoch)]
    chosen = calm if len(calm) >= _TOO_FEW else seconds
    peaks = [peak for epoch in chosen if (peak := peak_ms(timeline, epoch)) is not None]
    least = least_threshold_ms(timeline)
    if len(peaks) < _TOO_FEW:
        etimes = distribution_of(timeline.tallies[epoch] for epoch in seconds)
        typical = etimes.percentile_ms(50) if etimes.timed >= _TOO_FEW else None
        threshold = max(least, _PLAINLY_SLOW_MS if typical is None else 20 * typical)
        return Baseline(threshold, threshold, None, until)
    usual = median(peaks)
    spread = median(abs(peak - usual) for peak in peaks)
    # However wide the ordinary spread is, a second or more at thrice the usual is worth a look.
    threshold = max(
        least, min(max(4 * usual, usual + 10 * spread), max(_PLAINLY_SLOW_MS, 3 * usual))
    )
    # Where nearly every second has a stop, the usual peak is itself a stop.
    in_a_stop = max(least, 1.5 * usual) if chosen is calm else least
    return Baseline(threshold, in_a_stop, usual, until)


def _was_stopped(timeline: Timeline, epoch: int) -> bool:
    stops = timeline.stops.by_second.get(epoch)
    return bool(stops and any(stop.duration_s >= _DISTURBING_STOP_S for stop in stops))
