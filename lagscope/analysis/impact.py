"""What an episode did to each shape of request, set against what is usual for it."""

from collections.abc import Callable
from math import ceil, floor

from lagscope.analysis.baselines import Baseline
from lagscope.analysis.episodes import Episode
from lagscope.model.etimes import Distribution
from lagscope.model.outliers import Impact, ShapeImpact
from lagscope.model.timeline import Timeline
from lagscope.parsers.access.totals import Total, totals

_SHAPES_KEPT, _SPARED_KEPT = 5, 2
_FEWEST_TO_BE_SPARED = 5
_NEAR_USUAL = 1.5


def impact_of(
    episode: Episode, timeline: Timeline, baseline_of: Callable[[str, float], Baseline | None]
) -> Impact:
    start, end = floor(episode.start), max(ceil(episode.end), floor(episode.start) + 1)
    found = totals(timeline.blocks_between(start, end), start, end)
    by_shape = {shape: total for shape, total in found.items() if shape}
    whole_ns = sum(total.etimes.sum_ns for total in found.values())

    def usual_of(shape: str) -> Baseline | None:
        return episode.baselines.get(shape) or baseline_of(shape, start)

    def harm(shape: str) -> tuple[int, int]:
        total = by_shape[shape]
        return total.server_errors * (episode.sign == "errors"), total.etimes.sum_ns

    def figures(shape: str) -> ShapeImpact:
        total, usual = by_shape[shape], usual_of(shape)
        etimes = Distribution([total.etimes])
        times = etimes.percentile_ms(50), usual.usual_ms if usual else None, etimes.peak_ms
        share_pct = 100 * total.etimes.sum_ns / whole_ns if whole_ns else None
        return ShapeImpact(shape, total.ops, total.server_errors, *times, share_pct)

    # In a stall, the requests that were answered are only those from before and after it.
    others = sorted(by_shape.keys() - {episode.shape}, key=lambda each: (-by_shape[each].ops, each))
    spared = [
        shape
        for shape in (() if episode.silences or episode.stall_s else others[:_SHAPES_KEPT])
        if _is_as_usual(by_shape[shape], usual_of(shape))
    ]
    return Impact(
        protocol=next((each.protocol for each in timeline.sources_of("access")), ""),
        until=end,
        error_codes=tuple(episode.error_codes.most_common()),
        shapes=tuple(map(figures, sorted(by_shape, key=harm, reverse=True)[:_SHAPES_KEPT])),
        spared=tuple(spared[:_SPARED_KEPT]),
    )


def _is_as_usual(total: Total, usual: Baseline | None) -> bool:
    if total.server_errors or total.etimes.timed < _FEWEST_TO_BE_SPARED:
        return False
    if usual is None or usual.usual_ms is None:
        return False
    etimes = Distribution([total.etimes])
    median_ms, peak_ms = etimes.percentile_ms(50) or 0, etimes.peak_ms or 0
    return peak_ms < usual.slow_ms and median_ms <= _NEAR_USUAL * usual.usual_ms + 1
