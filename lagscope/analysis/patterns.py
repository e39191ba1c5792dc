"""What shows only across outliers: a steady period, and several servers at once."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from lagscope.analysis.tiers import followed
from lagscope.analysis.wording import sentences
from lagscope.model.findings import Fact
from lagscope.model.outliers import Outlier

_LEAST_REPEATS = 4
_LEAST_PERIOD_S = 2
_SAME_MOMENT_S = 1


def with_patterns(outliers: Sequence[Outlier]) -> list[Outlier]:
    outliers = followed(outliers)
    periods = dict(_periods(outliers))
    others = _other_servers(outliers)
    return [_marked(each, periods.get(id(each)), others.get(id(each), ())) for each in outliers]


def _marked(outlier: Outlier, period_s: float | None, also_on: tuple[str, ...]) -> Outlier:
    if period_s is None and not also_on:
        return outlier
    others = [each for each in also_on if each not in outlier.verdict.path]
    fact = Fact("patterns", period=period_s, servers=", ".join(others) or None)
    verdict = outlier.verdict._replace(evidence=(*outlier.verdict.evidence, *sentences([fact])))
    return outlier._replace(verdict=verdict, period_s=period_s, also_on=also_on)


def _periods(outliers: Sequence[Outlier]) -> Iterator[tuple[int, float]]:
    """Look for a period among outliers of one cause: first in all, then in the large ones only."""

    def family(outlier: Outlier) -> tuple[str, ...]:
        verdict = outlier.verdict
        return outlier.server, outlier.sign, verdict.cause, verdict.backend_cause or ""

    for _, members in groupby(
        sorted(outliers, key=lambda each: (family(each), each.start)), family
    ):
        alike = list(members)
        for least_ms in (0, 100, 250, 1000):
            yield from _steady_runs([each for each in alike if each.size_ms >= least_ms])


def _steady_runs(outliers: Sequence[Outlier]) -> Iterator[tuple[int, float]]:
    gaps = [later.start - earlier.start for earlier, later in pairwise(outliers)]
    first = 0
    while first < len(gaps):
        tolerance = min(max(0.04 * gaps[first], 1), 0.12 * gaps[first])
        beyond = first + 1
        while beyond < len(gaps) and abs(gaps[beyond] - gaps[first]) <= tolerance:
            beyond += 1
        # Short gaps agree by chance more often, so more of them have to.
        needed = _LEAST_REPEATS if gaps[first] >= 20 else _LEAST_REPEATS + 1
        if beyond - first + 1 >= needed and gaps[first] >= _LEAST_PERIOD_S:
            period_s = median(gaps[first:beyond])
            yield from ((id(each), period_s) for each in outliers[first : beyond + 1])
            first = beyond
        else:
            first += 1


def _other_servers(outliers: Sequence[Outlier]) -> dict[int, tuple[str, ...]]:
    by_server: dict[str, list[Outlier]] = {}
    for outlier in sorted(outliers, key=lambda each: each.end):
        by_server.setdefault(outlier.server, []).append(outlier)
    if len(by_server) < 2:
        return {}
    return {
        id(outlier): tuple(
            server
            for server, theirs in by_server.items()
            if server != outlier.server and _coincides(outlier, theirs)
        )
        for outlier in outliers
    }


def _coincides(outlier: Outlier, theirs: Sequence[Outlier]) -> bool:
    """Whether it overlaps an outlier of similar size. A long one always overlaps some small one."""
    first = bisect_left(theirs, outlier.start - _SAME_MOMENT_S, key=lambda each: each.end)
    for other in theirs[first : first + 100]:
        if other.start > outlier.end + _SAME_MOMENT_S:
            return False
        if min(other.size_ms, outlier.size_ms) >= max(other.size_ms, outlier.size_ms) / 5:
            return True
    return False
