"""Did requests wait for a free worker? If the workers were held up, attribution finds by what."""

from collections.abc import Iterator
from math import inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.model.findings import Fact, Finding, Span
from lagscope.model.outliers import Confidence
from lagscope.model.tallies import cells_of
from lagscope.model.timeline import filled_seconds

_USUAL_S = 60
_LEAST_BURST = 8
# Workers that a burst keeps busy also wait for the CPU and for back ends, but the burst came first.
_OWN_SHARE_IN_A_BURST = 0.75


def check(context: EpisodeContext) -> Iterator[Finding]:
    facts: list[Fact] = []
    spans: list[Span] = []
    confidence: Confidence = "medium"
    placed = [] if context.path else [each.placed for each in context.delays if each.placed]
    if queued := [each for each in placed if each.queued_s >= 0.05 * each.etime_s > 0]:
        spans += [(each.start, each.start + each.queued_s) for each in queued]
        facts.append(Fact("queue.timed", time=queued[0].queued_s, size=queued[0].etime_s))
        confidence = "high"
    if waits := context.waits_of("accept", "unread"):
        spans += [(wait.start, wait.end) for wait in waits]
        worst = max(waits, key=lambda wait: wait.longest_ms)
        facts.append(Fact(f"queue.{worst.kind}", wait=worst))
        if not queued:
            confidence = _confidence_of_unread(context)
    if not context.path and (burst := _burst(context)):
        spans.append((context.episode.start - 1, context.episode.end + 1))
        confidence = "high" if facts else "medium"
        yield Finding(
            "queue", confidence, inf, spans, [burst, *facts], own_share=_OWN_SHARE_IN_A_BURST
        )
    elif facts:
        yield Finding("queue", confidence, inf, spans, facts)


def _confidence_of_unread(context: EpisodeContext) -> Confidence:
    """Requests also go unread while a server stands still, with its workers free."""
    worked_s = context.counters.excess("server_cpu_pct") / 100
    at_work = context.waits_of("unanswered") or worked_s >= 0.5 * context.size_s
    return "low" if context.stood_still and not at_work else "medium"


def _burst(context: EpisodeContext) -> Fact | None:
    """Many more requests like the slowest than ever came, even counting those that were held up."""
    tallies, seconds = context.timeline.tallies, context.seconds
    before = filled_seconds(context.timeline.ops, seconds.start - _USUAL_S, seconds.start - 1)
    if context.slowest is None or context.episode.slow_ops < _LEAST_BURST / 2 or len(before) < 5:
        return None
    names = context.slowest.operation.shape, context.slowest.operation.kind
    came = sum(cell.ops for cell in context.cells if cell.shape in names)
    earlier = sum(c.ops for epoch in before for c in cells_of(tallies[epoch]) if c.shape in names)
    expected = earlier / (before[-1] + 1 - before[0]) * len(seconds)
    if came < max(_LEAST_BURST + expected + 5 * expected**0.5, 2 * expected):
        return None
    return Fact("queue.burst", count=came, shape=names[0] or names[1], usual=expected)
