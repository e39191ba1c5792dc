"""Did threads or database sessions wait for one another?"""

from collections.abc import Iterator
from math import inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.symptoms.kernel import LEAST_CROWD
from lagscope.model.findings import Fact, Finding, Result
from lagscope.model.outliers import Confidence
from lagscope.model.spans import overlap
from lagscope.model.waits import TROUBLES, Wait

# A starved holder keeps a lock for longer, but the lock spread the delay, so it keeps this share.
_OWN_SHARE = 0.6
_PILE_UPS_QUOTED = 2
_HELD = ("stopped", "throttled", "blocked")
_LEAST_IN_A_BACK_END_MS = 500  # with no log of its own, a shorter wait looks like slow work


def check(context: EpisodeContext) -> Iterator[Result]:
    episode = context.episode
    if waits := context.waits_of("lock"):
        worst = max(waits, key=lambda wait: wait.longest_ms)
        fact = Fact("lock.sessions", wait=worst, detail=worst.detail or None)
        spans = [context.span_of(wait) for wait in waits]
        yield Finding("lock", "high", inf, spans, [fact], own_share=_OWN_SHARE)
        return
    dumps = [
        dump
        for sample in context.counters.samples
        for dump in sample.dumps
        if dump.address == context.address and episode.start - 1 <= dump.time <= episode.end + 1
    ]
    dump = max(dumps, key=lambda each: each.blocked, default=None)
    piles = dump.pile_ups[:_PILE_UPS_QUOTED] if dump else ()
    pile_ups = [Fact("lock.pile_up", pile=pile) for pile in piles]
    at_work = context.waits_of("unanswered")
    spans = [context.span_of(wait) for wait in at_work] or [(episode.start, episode.end)]
    if dump and dump.blocked >= 3:
        facts = [Fact("lock.threads", dump=dump, frame=dump.holder_frame or None), *pile_ups]
        yield Finding("lock", "high", inf, spans, facts, own_share=_OWN_SHARE)
        return
    yield from pile_ups
    if not dump and (wait := _gathered(context)) and _was_idle(context, wait):
        confidence: Confidence = "medium" if wait.waiting >= LEAST_CROWD else "low"
        yield Finding(
            "lock", confidence, inf, [context.span_of(wait)], [Fact("lock.inferred", wait=wait)]
        )


def _gathered(context: EpisodeContext) -> Wait | None:
    """Look for requests that piled up and then all finished together, as they do behind a lock."""
    if at_work := [w for w in context.waits_of("unanswered") if w.waiting >= LEAST_CROWD]:
        wait = max(at_work, key=lambda each: each.longest_ms)
        # A request's age includes its time in a queue. If the queue came first, it was not a lock.
        queues = context.waits_of("accept", "unread")
        is_queue = any(abs(each.start - wait.start) < 0.03 for each in queues)
        is_clear = not context.path or (wait.longest_ms >= _LEAST_IN_A_BACK_END_MS and not is_queue)
        return wait if is_clear and wait.longest_ms >= 800 * wait.duration_s else None
    if context.path or (slowest := context.slowest) is None:
        return None
    span = slowest.start, slowest.end
    together = sum(overlap(*span, each.start, each.end) > 0 for each in context.operations)
    # A short wait can pass between two looks at the sockets.
    was_seen = context.counters.worst("socket_looks") * slowest.etime_s >= 2
    seen = context.counters.worst("server_unanswered") if was_seen else together
    if min(seen, together) < 2:
        return None
    return Wait("unanswered", *span, waiting=together, longest_ms=1000 * slowest.etime_s)


def _was_idle(context: EpisodeContext, gathered: Wait) -> bool:
    """It was free to run and used no extra CPU, and few of those requests were at a back end."""
    counters = context.counters
    if not (counters.has("server_cpu_pct") and counters.has("server_backend_wait_ms")):
        return False
    slowest = None if context.path else context.slowest
    if slowest and context.upstream_s(slowest) >= slowest.etime_s / 2:
        return False
    peers = context.peers
    if any(wait.kind in TROUBLES and wait.address in peers for wait in context.waits):
        return False
    calls = [w for w in context.waits if w.kind == "backend" and w.via == context.address]
    at_peers = max((wait.waiting for wait in calls + context.crowds_at_peers()), default=0)
    held_s = sum(counters.excess(f"server_{how}_ms") for how in _HELD) / 1000
    busy_s = held_s + counters.excess("server_cpu_pct") / 100
    return at_peers < min(LEAST_CROWD, gathered.waiting / 2) and busy_s < 0.5 * context.size_s
