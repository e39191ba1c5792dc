"""Drops the details that no verdict would quote, to keep recordings small. No figure changes."""

from collections import Counter
from collections.abc import Sequence
from heapq import nlargest

from lagscope.model.etimes import NS_PER_MS
from lagscope.model.observations import Observation, Operation, ProcessScan, ProcessUse, Tally

KEPT_FROM_MS = 10
_SECONDS_TO_JUDGE_BY = 50
# A shape's slowest request in a second keeps its log lines if it is this much slower than usual.
_STANDS_OUT, _STANDS_OUT_BY_MS = 3, 50
# A process that used less than all of these in a second cannot be a culprit.
_NOTABLE_CPU_S = 0.1
_NOTABLE_BYTES = 1_000_000
_NOTABLE_FAULTS = 10
_LONGEST_ARGUMENTS = 120
# Under lasting strain there are too many process scans to keep them all in full.
_SCANS_OF_LASTING_STRAIN = 60
_LEADERS_BY_CPU = 2


def thinned(observations: Sequence[Observation]) -> list[Observation]:
    operations = _Operations([seen for seen in observations if isinstance(seen, Tally)])
    scans = Counter(seen.origin for seen in observations if isinstance(seen, ProcessScan))

    def thin(seen: Observation) -> Observation:
        if isinstance(seen, ProcessScan):
            return _scan(seen, leaders_only=scans[seen.origin] > _SCANS_OF_LASTING_STRAIN)
        return operations.thinned(seen) if isinstance(seen, Tally) else seen

    return list(map(thin, observations))


class _Operations:
    """Decides how much is kept of each single operation in one frame's tallies."""

    def __init__(self, tallies: Sequence[Tally]) -> None:
        # On a server that is always slow, operations below its usual peak are not worth keeping.
        peaks = sorted(tally.slowest[0].etime_ns or 0 for tally in tallies if tally.slowest)
        ordinary_ns = peaks[len(peaks) // 5] if len(peaks) >= _SECONDS_TO_JUDGE_BY else 0
        self._least_ns = max(KEPT_FROM_MS * NS_PER_MS, ordinary_ns)
        alike: dict[tuple[str | None, bool], list[Operation]] = {}
        for example in (example for tally in tallies for example in tally.examples):
            alike.setdefault((example.shape, example.server_error), []).append(example)
        self._whole: set[Operation] = set()
        for examples in alike.values():
            examples.sort(key=_response_ns)
            usual_ns = _response_ns(examples[len(examples) // 5])
            bar_ns = max(_STANDS_OUT * usual_ns, usual_ns + _STANDS_OUT_BY_MS * NS_PER_MS)
            self._whole.update(each for each in examples if _response_ns(each) >= bar_ns)
            self._whole.add(examples[-1])

    def thinned(self, tally: Tally) -> Tally:
        # An operation must be trimmed the same way everywhere, since verdicts compare them by
        # equality.
        kept = {each: _bare(each) for each in tally.examples if _may_be_an_outlier(each)}
        kept |= {each: _without_lines(each) for each in tally.examples if each.server_error}
        slow = [each for each in tally.slowest[1:] if (each.etime_ns or 0) >= self._least_ns]
        kept |= {each: _without_lines(each) for each in slow}
        kept |= {each: each for each in tally.examples if each in self._whole}
        kept |= {each: each for each in tally.slowest[:1]}
        first = tally.first
        if first and first in kept:
            kept[first] = _without_lines(first) if kept[first] == _bare(first) else kept[first]
            first = kept[first]
        elif first:
            first = _traits(first, tally.epoch)
        return tally._replace(
            slowest=tuple(kept[each] for each in (*tally.slowest[:1], *slow)),
            first=first,
            examples=tuple(kept[each] for each in tally.examples if each in kept),
        )


def _response_ns(operation: Operation) -> int:
    return operation.response_ns or 0


def _may_be_an_outlier(operation: Operation) -> bool:
    return _response_ns(operation) >= KEPT_FROM_MS * NS_PER_MS


def _without_lines(operation: Operation) -> Operation:
    return operation._replace(line="", request_line=None)


def _bare(operation: Operation) -> Operation:
    """The operation with its times, shape and back end, but no client and no request."""
    return _without_lines(operation)._replace(
        request=None, client=None, connection=None, target=None, user=None, sent_bytes=None
    )


def _traits(operation: Operation, epoch: int) -> Operation:
    """The operation with its client and target, but no times: a sample of ordinary traffic."""
    return _without_lines(operation)._replace(
        end=epoch,
        etime_ns=None,
        request=None,
        queue_ns=None,
        upstream_ns=None,
        connect_ns=None,
        header_ns=None,
        sent_bytes=None,
    )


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
