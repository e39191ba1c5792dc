"""Was the operation expensive in itself, while others were served as usual?"""

from collections.abc import Iterator
from math import ceil, floor, inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.placing import Placed
from lagscope.model.findings import Fact, Finding
from lagscope.model.observations import SLOTS_PER_SECOND
from lagscope.model.outliers import Confidence

_LEAST_OTHERS = 3


def check(context: EpisodeContext) -> Iterator[Finding]:
    episode, slow = context.episode, context.slowest
    answered = sum(context.timeline.ops.get(epoch, 0) for epoch in context.seconds)
    few = not context.stood_still and episode.slow_ops <= max(3, 0.05 * answered)
    if marked := [each for each in episode.operations if each.operation.unindexed]:
        others = _others_served(context, marked[0])
        name = "request.unindexed_alone" if few and others else "request.unindexed"
        facts = [Fact(name, time=marked[0].etime_s), *filter(None, [others])]
        spans = [(each.start, each.end) for each in marked]
        yield Finding("request", "high" if few else "medium", inf, spans, facts)
    elif slow and few and (others := _others_served(context, slow)):
        worked_s = context.counters.excess("server_cpu_pct") / 100
        worked = worked_s >= 0.5 * slow.etime_s
        fact = Fact("request.alone", kind=slow.operation.kind, worked=worked_s if worked else None)
        spans = [(slow.start + (slow.operation.queue_ns or 0) / 1e9, slow.end)]
        # Unless the server was seen working on it, any shortage explains it better.
        confidence: Confidence = "high" if worked else "medium"
        yield Finding("request", confidence, inf, spans, [fact, others], symptom=not worked)


def _others_served(context: EpisodeContext, slow: Placed) -> Fact | None:
    """If the log proves that traffic flowed in the midst of the operation."""
    if context.traffic is None or context.episode.silences:
        return None
    answered, length_s = _answered_within(context, slow)
    if answered < max(_LEAST_OTHERS, 0.5 * context.traffic.rate * length_s):
        return None
    return Fact("log.others", rate=answered / length_s, usual=context.traffic.rate)


def _answered_within(context: EpisodeContext, slow: Placed) -> tuple[int, float]:
    """Completions in the part of the operation that is certain whatever the blur of the stamps."""
    timeline = context.timeline
    end = slow.operation.end
    tally = timeline.tallies.get(floor(end))
    if tally and tally.slots:
        first, beyond = (
            ceil((end - slow.etime_s + 0.2) * SLOTS_PER_SECOND),
            floor(end * SLOTS_PER_SECOND),
        )
        places = [
            divmod(slot, SLOTS_PER_SECOND) for slot in range(max(first, beyond - 600), beyond)
        ]
        tallies = ((timeline.tallies.get(epoch), slot) for epoch, slot in places)
        answered = sum(each.slots[slot] for each, slot in tallies if each and each.slots)
        return answered, len(places) / SLOTS_PER_SECOND
    seconds = range(max(ceil(end + 1 - slow.etime_s), floor(end) - 60), floor(end))
    return sum(timeline.ops.get(epoch, 0) for epoch in seconds), len(seconds)
