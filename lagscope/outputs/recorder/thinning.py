"""Leaves out of a recording the samples that no verdict would quote. Every figure stays."""

from collections.abc import Sequence

from lagscope.model.etimes import NS_PER_MS
from lagscope.model.observations import Observation, Operation, ProcessScan, ProcessUse, Tally

KEPT_FROM_MS = 10
_SECONDS_TO_JUDGE_BY = 50
# Below all of these, each for one second, a process is to blame for nothing.
_NOTABLE_CPU_S = 0.1
_NOTABLE_BYTES = 1_000_000
_NOTABLE_FAULTS = 10
_LONGEST_ARGUMENTS = 120


def thinned(observations: Sequence[Observation]) -> list[Observation]:
    least_ns = max(KEPT_FROM_MS * NS_PER_MS, _ordinary_peak_ns(observations))
    return [
        _tally(seen, least_ns)
        if isinstance(seen, Tally)
        else _scan(seen)
        if isinstance(seen, ProcessScan)
        else seen
        for seen in observations
    ]


def _ordinary_peak_ns(observations: Sequence[Observation]) -> int:
    """On a server that is always slow, an operation below this tells nothing."""
    tallies = (seen for seen in observations if isinstance(seen, Tally) and seen.slowest)
    peaks = sorted(tally.slowest[0].etime_ns or 0 for tally in tallies)
    return peaks[len(peaks) // 5] if len(peaks) >= _SECONDS_TO_JUDGE_BY else 0


def _tally(tally: Tally, least_ns: int) -> Tally:
    """The slowest operation stays whole."""
    others = [_without_lines(op) for op in tally.slowest[1:] if (op.etime_ns or 0) >= least_ns]
    slowest, first = (*tally.slowest[:1], *others), tally.first
    if first in tally.slowest[: len(slowest)]:  # a verdict knows them for one by their equality
        first = slowest[tally.slowest.index(first)]
    elif first:
        first = _without_lines(first)._replace(
            end=tally.epoch, etime_ns=None, request=None, queue_ns=None
        )
    return tally._replace(slowest=slowest, first=first)


def _without_lines(operation: Operation) -> Operation:
    return operation._replace(line="", request_line=None)


def _scan(scan: ProcessScan) -> ProcessScan:
    seconds = min(scan.end - scan.start, 1)
    busiest = tuple(
        use._replace(arguments=use.arguments[:_LONGEST_ARGUMENTS])
        for use in scan.busiest
        if use.is_server or _is_notable(use, seconds)
    )
    return ProcessScan(scan.origin, round(scan.start, 3), round(scan.end, 3), busiest)


def _is_notable(use: ProcessUse, seconds: float) -> bool:
    moved = (use.read_bytes or 0) + (use.write_bytes or 0)
    return (
        use.cpu_s >= _NOTABLE_CPU_S * seconds
        or max(moved, use.grown_bytes / 10) >= _NOTABLE_BYTES * seconds
        or use.major_faults >= _NOTABLE_FAULTS * seconds
    )
