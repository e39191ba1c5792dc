"""Leaves out of a recording the samples that no verdict would quote. Every figure stays."""

from collections import Counter
from collections.abc import Sequence
from heapq import nlargest

from lagscope.model.etimes import NS_PER_MS
from lagscope.model.observations import Observation, Operation, ProcessScan, ProcessUse, Tally

KEPT_FROM_MS = 10
_SECONDS_TO_JUDGE_BY = 50
# Below all of these, each for one second, a process is to blame for nothing.
_NOTABLE_CPU_S = 0.1
_NOTABLE_BYTES = 1_000_000
_NOTABLE_FAULTS = 10
_LONGEST_ARGUMENTS = 120
# A host that is strained for most of a minute is scanned too often to keep all of it.
_SCANS_OF_LASTING_STRAIN = 60
_LEADERS_BY_CPU = 2


def thinned(observations: Sequence[Observation]) -> list[Observation]:
    least_ns = max(KEPT_FROM_MS * NS_PER_MS, _ordinary_peak_ns(observations))
    scans = Counter(seen.origin for seen in observations if isinstance(seen, ProcessScan))

    def thin(seen: Observation) -> Observation:
        if isinstance(seen, ProcessScan):
            return _scan(seen, leaders_only=scans[seen.origin] > _SCANS_OF_LASTING_STRAIN)
        return _tally(seen, least_ns) if isinstance(seen, Tally) else seen

    return list(map(thin, observations))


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


def _scan(scan: ProcessScan, leaders_only: bool) -> ProcessScan:
    seconds = min(scan.end - scan.start, 1)
    notable = [use for use in scan.busiest if _is_notable(use, seconds)]
    if leaders_only:
        notable = [
            *nlargest(_LEADERS_BY_CPU, notable, key=lambda use: use.cpu_s),
            *nlargest(1, notable, key=_moved_bytes),
            *(use for use in notable if use.grown_bytes >= 50 * _NOTABLE_BYTES),
        ]
    busiest = tuple(_rough(use) for use in scan.busiest if use.is_server or use in notable)
    return ProcessScan(scan.origin, round(scan.start, 3), round(scan.end, 3), busiest)


def _is_notable(use: ProcessUse, seconds: float) -> bool:
    return (
        use.cpu_s >= _NOTABLE_CPU_S * seconds
        or max(_moved_bytes(use), use.grown_bytes / 10) >= _NOTABLE_BYTES * seconds
        or use.major_faults >= _NOTABLE_FAULTS * seconds
    )


def _moved_bytes(use: ProcessUse) -> int:
    return (use.read_bytes or 0) + (use.write_bytes or 0)


def _rough(use: ProcessUse) -> ProcessUse:
    return use._replace(
        arguments=use.arguments[:_LONGEST_ARGUMENTS],
        read_bytes=use.read_bytes and round(use.read_bytes, -4),
        write_bytes=use.write_bytes and round(use.write_bytes, -4),
        grown_bytes=round(use.grown_bytes, -6),
    )
