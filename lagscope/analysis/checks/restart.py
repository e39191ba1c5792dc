"""Was the server or its back end down, or starting?"""

import re
from collections.abc import Iterator
from math import inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.model.findings import Fact, Finding

_STARTING_S = 10
_REFUSED = re.compile(
    r"connection refused|econnrefused|no live upstreams|no server available", re.I
)


def check(context: EpisodeContext) -> Iterator[Finding]:
    episode = context.episode
    whole = [(episode.start - 1, episode.end + 1)]
    if downs := context.waits_of("down"):
        worst = max(downs, key=lambda wait: wait.duration_s)
        # It stops answering before it closes its port, and is slow to begin with once that is open.
        facts = [Fact("restart.down", time=worst.duration_s, detail=worst.detail or None)]
        yield Finding(
            "restart", "high", inf, [(w.start, w.end) for w in downs], facts, exclusive=True
        )
        yield Finding("restart", "medium", inf, [(worst.start - 1, worst.end + _STARTING_S)], facts)
    elif not context.path:
        yield from _of_a_back_end(context) if context.has_failures else ()
        for mark in context.marks(_STARTING_S):
            if mark.kind == "restart":
                during = (mark.time or 0) >= episode.start - 1
                fact = Fact("restart.noted" if during else "restart.starting", text=mark.text)
                yield Finding("restart", "medium" if during else "low", inf, whole, [fact])


def _of_a_back_end(context: EpisodeContext) -> Iterator[Finding]:
    """Requests fail at once while it is down, so no timer shows it."""
    whole = [(context.episode.start - 1, context.episode.end + 1)]
    if downs := [wait for wait in context.waits if wait.kind == "down"]:
        worst = max(downs, key=lambda wait: wait.duration_s)
        fact = Fact(
            "restart.backend", wait=worst, time=worst.duration_s, detail=worst.detail or None
        )
        yield Finding(
            "restart", "high", inf, whole, [fact], path=(worst.address,), backend_cause="restart"
        )
    elif refusals := [m for m in context.marks(1) if m.kind == "event" and _REFUSED.search(m.text)]:
        backend = context.failing_backend
        fact = Fact("restart.refused", backend=backend or "a back end", count=len(refusals))
        yield Finding(
            "restart",
            "high",
            inf,
            whole,
            [fact],
            path=(backend,) if backend else (),
            backend_cause="restart",
        )
