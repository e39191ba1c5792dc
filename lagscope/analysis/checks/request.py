"""Was the operation expensive in itself, while others were served as usual?"""

from collections.abc import Iterator
from itertools import pairwise
from math import ceil, floor, inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.placing import Placed
from lagscope.model.findings import Fact, Finding
from lagscope.model.observations import SLOTS_PER_SECOND
from lagscope.model.outliers import Confidence

_LEAST_OTHERS = 3
_MOST_BY_CHANCE = 4
_LEVELS: tuple[Confidence, ...] = ("low", "medium", "high")


def check(context: EpisodeContext) -> Iterator[Finding]:
    slow = context.slowest
    if marked := [each for each in context.operations if each.operation.unindexed]:
        answered = sum(cell.ops for cell in context.cells)
        few = not context.stood_still and context.episode.slow_ops <= max(3, 0.05 * answered)
        others = _others_served(context, marked[0])
        name = "request.unindexed_alone" if few and others else "request.unindexed"
        facts = [Fact(name, time=marked[0].etime_s), *filter(None, [others])]
        spans = [(each.start, each.end) for each in marked]
        yield Finding("request", "high" if few else "medium", inf, spans, facts)
    elif slow and _is_slow_client(context, slow):
        operation = slow.operation
        upstream_s = (operation.upstream_ns or 0) / 1e9
        fact = Fact("network.client", operation=operation, upstream=upstream_s, size=slow.etime_s)
        spans = [
            (each.start, each.end) for each in context.operations if _is_slow_client(context, each)
        ]
        yield Finding("network", "medium", inf, spans, [fact], symptom=True)
    elif slow and (others := served_meanwhile(context) or _nobody_to_compare(context, slow)):
        backend = slow.operation.backend if context.upstream_s(slow) else None
        worker = (backend and context.inside(backend)) or context
        worked_s = worker.counters.excess("server_cpu_pct") / 100
        upstream_s = min((slow.operation.upstream_ns or 0) / 1e9, slow.etime_s)
        worked = worked_s >= 0.5 * slow.etime_s
        fact = Fact(
            "request.only" if others.name == "log.quiet" else "request.alone",
            kind=slow.operation.kind,
            worked=worked_s if worked else None,
            who="back end" if worker.path else "server",
            upstream=upstream_s if context.upstream_s(slow) else None,
            backend=context.name_of(backend) if backend else "its back end",
        )
        level = _LEVELS[(others.name != "log.quiet") + worked]
        spans = [(each.start + each.queued_s, each.end) for each in _comparable(context, slow)]
        path = (backend,) if backend else ()
        # Unless the server was seen working on the request, any shortage that was found outranks
        # this.
        yield Finding("request", level, inf, spans, [fact, others], symptom=not worked, path=path)


def served_meanwhile(context: EpisodeContext) -> Fact | None:
    """The proof that one request was slow while others were served as usual, if there is any."""
    slow = context.slowest
    if slow is None or not _is_alone(context, slow):
        return None
    return _others_served(context, slow) or _others_would_have_shown(context, slow)


def _comparable(context: EpisodeContext, slow: Placed) -> list[Placed]:
    return [each for each in context.operations if each.etime_s >= slow.etime_s / 3]


def _is_alone(context: EpisodeContext, slow: Placed) -> bool:
    """Heavy requests may repeat or overlap, but those held up by one thing end together."""
    alike = sorted(_comparable(context, slow), key=lambda each: each.end)
    same = all(each.operation.shape == slow.operation.shape for each in alike)
    in_turn = all(one.end <= other.start + other.etime_s / 4 for one, other in pairwise(alike))
    blur_s = 0.1 if context.waits else max(context.stamp_step_s, 0.1)
    arrived = (context.traffic.rate if context.traffic else 0) * slow.etime_s
    by_chance = len(alike) <= min(_MOST_BY_CHANCE, 0.15 * arrived) and all(
        other.end - one.end > blur_s for one, other in pairwise(alike)
    )
    answered = sum(cell.ops for cell in context.cells)
    few = context.episode.slow_ops <= max(3, 0.2 * answered)
    return ((same and in_turn) or by_chance) and few and not context.stood_still


def _is_slow_client(context: EpisodeContext, slow: Placed) -> bool:
    """The back end was quick, and so were other clients: the time went on sending or receiving."""
    upstream_ns, client = slow.operation.upstream_ns, slow.operation.client
    if upstream_ns is None or upstream_ns / 1e9 + slow.queued_s > slow.etime_s / 2:
        return False
    clients = {each.operation.client for each in _comparable(context, slow)}
    return clients == {client} and not context.stood_still


def _others_served(context: EpisodeContext, slow: Placed) -> Fact | None:
    """Evidence from the log that other requests were answered while this one ran."""
    if context.traffic is None or context.episode.silences:
        return None
    answered, length_s = _answered_within(context, slow)
    if answered < max(_LEAST_OTHERS, 0.5 * context.traffic.rate * length_s):
        return None
    return Fact("log.others", rate=answered / length_s, usual=context.traffic.rate)


def _others_would_have_shown(context: EpisodeContext, slow: Placed) -> Fact | None:
    """Evidence from the absence of other slow requests, where they would have been seen.

    A proxy times every request that its back end delays, the kernel shows unread ones, and a
    slow-query log has every slow statement.
    """
    if any(each.slow_only for each in context.timeline.sources_of("access")):
        return Fact("log.only_slow_one")
    is_watched = context.counters.has("server_stopped_ms")
    is_watched &= not context.waits_of("accept", "unread", "stopped")
    if context.episode.silences or not (is_watched or context.upstream_s(slow)):
        return None
    others = sum(cell.ops for cell in context.cells if cell.backend == slow.operation.backend) - 1
    # At least one would have arrived while it ran.
    if others * slow.etime_s / len(context.seconds) < 1:
        return None
    return Fact("log.others_around", count=others)


def _nobody_to_compare(context: EpisodeContext, slow: Placed) -> Fact | None:
    is_quiet = context.traffic is None or context.traffic.rate * slow.etime_s < 2 * _LEAST_OTHERS
    return Fact("log.quiet") if is_quiet and context.episode.slow_ops == 1 else None


def _answered_within(context: EpisodeContext, slow: Placed) -> tuple[int, float]:
    """How many were answered, and over how long, while the operation was surely running."""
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
