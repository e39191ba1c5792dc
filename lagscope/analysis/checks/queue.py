"""Did requests wait for a free worker? If the workers were held up, attribution finds by what."""

from collections.abc import Iterator
from math import inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.symptoms.kernel import is_unlogged_queue
from lagscope.model.findings import Fact, Finding, Span
from lagscope.model.outliers import Confidence
from lagscope.model.timeline import filled_seconds
from lagscope.model.waits import Wait
from lagscope.parsers.access.totals import totals

_USUAL_S = 60
_LEAST_BURST = 8
# In a burst, busy workers also wait for the CPU and for back ends, but the burst is the root.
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
    # If the requests that a back end is working on are overdue too, it is slow, and its queue is an
    # effect.
    is_slow = context.path and context.waits_of("unanswered")
    if not is_slow and (waits := context.waits_of("accept", "unread")):
        spans += [context.span_of(wait) for wait in waits]
        worst = max(waits, key=lambda wait: wait.longest_ms)
        facts.append(Fact(f"queue.{worst.kind}", wait=worst))
        if not queued:
            confidence = _confidence_of_unread(context)
    elif not context.path and (waits := _unlogged(context)):
        spans += [context.span_of(wait) for wait in waits]
        facts.append(Fact("queue.unlogged", wait=max(waits, key=lambda wait: wait.longest_ms)))
    if not context.path and (burst := _burst(context)):
        spans.append(_span_of_burst(context, burst))
        confidence = "high" if facts else "medium"
        yield Finding(
            "queue", confidence, inf, spans, [*facts, burst], own_share=_OWN_SHARE_IN_A_BURST
        )
    elif facts:
        yield Finding("queue", confidence, inf, spans, facts)


def _unlogged(context: EpisodeContext) -> list[Wait]:
    return [w for w in context.waits_of("unanswered") if is_unlogged_queue(context.timeline, w)]


def _confidence_of_unread(context: EpisodeContext) -> Confidence:
    """Less sure if the server stood still, since requests then go unread with its workers free."""
    worked_s = context.counters.excess("server_cpu_pct") / 100
    at_work = context.waits_of("unanswered") or worked_s >= 0.5 * context.size_s
    return "low" if context.stood_still and not at_work else "medium"


def _span_of_burst(context: EpisodeContext, burst: Fact) -> Span:
    shape = burst.values["shape"]
    alike = [op for op in context.operations if shape in (op.operation.shape, op.operation.kind)]
    start = min((op.start for op in alike), default=context.episode.start)
    return start - 1, max((op.end for op in alike), default=context.episode.end) + 1


def _burst(context: EpisodeContext) -> Fact | None:
    """Look for a surge in the shape that took the most time, beyond just delayed requests."""
    timeline, start, stop = context.timeline, context.seconds.start, context.seconds.stop
    before = filled_seconds(timeline.ops, start - _USUAL_S, start - 1)
    if len(before) < 5 or (context.episode.slow_ops < 2 and not context.waits):
        return None
    blocks = timeline.blocks_between(before[0], stop)
    during, earlier = totals(blocks, start, stop), totals(blocks, before[0], before[-1] + 1)
    if (shape := max(during, key=lambda name: during[name].etimes.sum_ns, default=None)) is None:
        return None
    rate = earlier[shape].ops / (before[-1] + 1 - before[0]) if shape in earlier else 0
    came, expected = during[shape].ops, rate * (stop - start)
    if came < max(_LEAST_BURST + expected + 5 * expected**0.5, 2 * expected):
        return None
    return Fact("queue.burst", count=came, shape=shape, usual=expected)
