"""Was the server or its back end down, or starting?"""

import re
from collections.abc import Iterator
from math import inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.model.findings import Fact, Finding

_STARTING_S = 10
_FEW = 3
_REFUSED = re.compile(
    r"connection refused|econnrefused|no live upstreams|no server available", re.I
)


def check(context: EpisodeContext) -> Iterator[Finding]:
    episode = context.episode
    whole = [(episode.start - 1, episode.end + 1)]
    if downs := context.waits_of("down"):
        worst = max(downs, key=lambda wait: wait.duration_s)
        facts = [Fact("restart.down", time=worst.duration_s, detail=worst.detail or None)]
        yield Finding("restart", "high", inf, [w[1:3] for w in downs], facts, exclusive=True)
        # A server stops answering before it closes its port, and is slow at first after it opens
        # it.
        unread = context.waits_of("unread", "accept", "unanswered")
        start = min([worst.start - 1, *(w.start for w in unread if abs(w.end - worst.start) < 1)])
        yield Finding("restart", "medium", inf, [(start, worst.end + _STARTING_S)], facts)
    elif not context.path:
        yield from _of_a_back_end(context) if context.has_failures else ()
        if marks := [mark for mark in context.marks(_STARTING_S) if mark.kind == "restart"]:
            if (marks[-1].time or 0) >= episode.start - 1:
                fact = Fact("restart.noted", text=marks[-1].text)
                yield Finding("restart", "medium", inf, whole, [fact])
            elif episode.slow_ops > _FEW:  # cold caches slow down more than one request
                fact = Fact("restart.starting", text=marks[-1].text)
                yield Finding("restart", "low", inf, whole, [fact], symptom=True)


def _of_a_back_end(context: EpisodeContext) -> Iterator[Finding]:
    """Look for a back end that was down. Requests then fail at once, so no timer shows it."""
    whole = [(context.episode.start - 1, context.episode.end + 1)]
    if downs := [wait for wait in context.waits if wait.kind == "down"]:
        worst = max(downs, key=lambda wait: wait.duration_s)
        values = {"who": "back end", "name": context.name_of(worst.address)}
        fact = Fact("restart.down", time=worst.duration_s, detail=worst.detail or None, **values)
        yield Finding(
            "restart", "high", inf, whole, [fact], path=(worst.address,), backend_cause="restart"
        )
    elif any(mark.kind == "event" and _REFUSED.search(mark.text) for mark in context.marks(1)):
        backend = context.failing_backend
        fact = Fact("restart.refused", backend=backend or "a back end")
        yield Finding(
            "restart",
            "high",
            inf,
            whole,
            [fact],
            path=(backend,) if backend else (),
            backend_cause="restart",
        )
