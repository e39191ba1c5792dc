"""Did threads or database sessions wait for one another?"""

from collections.abc import Iterator
from math import inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.model.findings import Fact, Finding, Result

# A lock is held for longer when its holder is starved, but the lock is what spread the delay.
_OWN_SHARE = 0.6
_PILE_UPS_QUOTED = 2


def check(context: EpisodeContext) -> Iterator[Result]:
    episode = context.episode
    if waits := context.waits_of("lock"):
        worst = max(waits, key=lambda wait: wait.longest_ms)
        fact = Fact("lock.sessions", wait=worst, detail=worst.detail or None)
        spans = [(wait.start, wait.end) for wait in waits]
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
    spans = [(wait.start, wait.end) for wait in at_work] or [(episode.start, episode.end)]
    if dump and dump.blocked >= 2:
        facts = [Fact("lock.threads", dump=dump, frame=dump.holder_frame or None), *pile_ups]
        yield Finding("lock", "high", inf, spans, facts, own_share=_OWN_SHARE)
        return
    yield from pile_ups
    # Behind a lock, requests gather and then all go on at once. Slow work ends one by one.
    gathered = [w for w in at_work if w.waiting >= 3 and w.longest_ms >= 800 * w.duration_s]
    if gathered and not dump and _was_idle(context):
        fact = Fact("lock.inferred", wait=max(gathered, key=lambda wait: wait.longest_ms))
        yield Finding("lock", "medium", inf, [(w.start, w.end) for w in gathered], [fact])


def _was_idle(context: EpisodeContext) -> bool:
    """It was seen to use no more CPU than usual, and to wait for no back end."""
    counters = context.counters
    if not (counters.has("server_cpu_pct") and counters.has("server_backend_wait_ms")):
        return False
    if any(wait.kind == "backend" and wait.via == context.address for wait in context.waits):
        return False
    worked_s = counters.excess("server_cpu_pct") / 100
    return max(worked_s, counters.worst("server_backend_wait_ms") / 1000) < 0.5 * context.size_s
