"""Were packets lost, or a link full?"""

from collections.abc import Iterator

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.model.busy import BUSY
from lagscope.model.findings import Fact, Finding, Result, RuledOut

_EVENTS = ("tcp_retransmits", "net_drops", "listen_overflows")
_LEAST_EVENTS = 5
# Linux waits at least 200 ms before it sends a lost segment again.
_SHORTEST_DELAY_S = 0.15
# Each holds up one client of several.
_LOST_PER_EVENT_S = 0.05


def check(context: EpisodeContext) -> Iterator[Result]:
    counters = context.counters
    counts = {name: count for name in _EVENTS if (count := _unusual(context, name))}
    unknown = counters.cannot_tell("Network", "tcp_retransmits")
    if counters.coarse and unknown:
        yield unknown
    elif counters.peak("net_util_pct") >= BUSY["net_util_pct"]:
        fact = Fact("network.full", link=counters.level("net_util_pct"))
        seconds = counters.total("net_util_pct") / 100
        yield Finding("network", "medium", seconds, counters.spans("net_util_pct"), [fact])
    elif not counts:
        yield unknown or RuledOut("network.calm")
    elif context.size_s < _SHORTEST_DELAY_S and not context.episode.losses:
        yield RuledOut("network.too_short")
    elif _may_be_an_effect(context):
        yield Fact("network.effect", **{name: counts.get(name) for name in _EVENTS})
    else:
        facts = [Fact(f"network.{name}", count=count) for name, count in counts.items()]
        # A lost packet is counted when it is sent again, so the wait for it came before.
        spans = [(start - 1, end) for start, end in counters.spans(*counts)]
        lost_s = sum(loss.lost_s for loss in context.episode.losses)
        sure = lost_s >= 0.5 * context.size_s and not context.episode.silences
        seconds = _LOST_PER_EVENT_S * sum(counts.values())
        yield Finding("network", "high" if sure else "medium", seconds, spans, facts)


def _unusual(context: EpisodeContext, name: str) -> float:
    counters = context.counters
    stands_out = counters.worst(name) >= 4 * (counters.usual(name) or 0)
    excess = counters.excess(name)
    return excess if stands_out and excess >= _LEAST_EVENTS else 0


def _may_be_an_effect(context: EpisodeContext) -> bool:
    """A server that stands still draws a retransmit from each client, and its backlog overflows."""
    if _unusual(context, "net_drops"):
        return False
    retransmits = _unusual(context, "tcp_retransmits")
    was_watched = context.counters.has("server_stopped_ms")
    if context.episode.losses:
        is_own = was_watched and not _unusual(context, "listen_overflows")
        if is_own or not context.episode.silences:
            return False
    if context.stood_still:
        # Loss does not lengthen a short answer, which goes no further than the socket's buffer.
        caught = context.slowest is not None and context.slowest.etime_s >= 0.5 * context.size_s
        return caught or not was_watched or not retransmits
    return (
        context.episode.slow_ops <= 3 and context.traffic is not None and context.traffic.rate >= 50
    )
