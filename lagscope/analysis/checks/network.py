"""Were packets lost, or a link full?"""

from collections.abc import Iterator

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.symptoms.kernel import LOSSY, RESENT_AFTER_S
from lagscope.model.busy import BUSY
from lagscope.model.findings import Fact, Finding, Result, RuledOut

_EVENTS = ("tcp_retransmits", "net_drops", "listen_overflows")
_LEAST_EVENTS = 5
_SHORTEST_DELAY_S = 0.75 * RESENT_AFTER_S
# A lost packet delays only one client of several.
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
    elif not (counts or context.episode.losses):
        yield unknown or RuledOut("network.calm")
    elif context.size_s < _SHORTEST_DELAY_S and not context.episode.losses:
        yield RuledOut("network.too_short")
    elif _may_be_an_effect(context):
        yield Fact("network.effect", **{name: counts.get(name) for name in _EVENTS})
    else:
        yield _lost_packets(context, counts)


def _lost_packets(context: EpisodeContext, counts: dict[str, float]) -> Finding:
    counters, losses = context.counters, context.episode.losses
    facts = [Fact(f"network.{name}", count=count) for name, count in counts.items()]
    lost_s = sum(loss.lost_s for loss in losses)
    if is_own := bool(losses) and counters.has(LOSSY):
        facts.append(Fact("network.lossy", count=counters.worst(LOSSY)))
    # A lost packet is counted when it is sent again, so the wait for it came before.
    spans = [(start - 1, end) for start, end in counters.spans(*counts, LOSSY)]
    sure = lost_s >= 0.5 * context.size_s and (is_own or not context.episode.silences)
    seconds = max(_LOST_PER_EVENT_S * sum(counts.values()), lost_s)
    return Finding("network", "high" if sure else "medium", seconds, spans, facts)


def _unusual(context: EpisodeContext, name: str) -> float:
    excess = context.counters.excess(name)
    return excess if context.counters.rose(name, 4, 0) and excess >= _LEAST_EVENTS else 0


def _may_be_an_effect(context: EpisodeContext) -> bool:
    """Whether slowness may explain the signs: it causes needless retransmits and a full backlog."""
    counters = context.counters
    if _unusual(context, "net_drops"):
        return False
    overflowed = _unusual(context, "listen_overflows")
    if counters.has(LOSSY) and not overflowed:
        # Only the clients' connections are watched, and a back end's may be the lossy ones.
        waited = any(wait.kind == "backend" for wait in context.waits)
        is_local = all(map(context.inside, context.peers))
        if context.episode.losses or is_local or not waited:
            return not context.episode.losses
    if counters.excess("server_cpu_pct") / 100 >= 0.5 * context.size_s and not overflowed:
        return True
    retransmits = _unusual(context, "tcp_retransmits")
    was_watched = counters.has("server_stopped_ms")
    if context.episode.losses and (
        (was_watched and not overflowed) or not context.episode.silences
    ):
        return False
    if context.stood_still:
        # Packet loss does not lengthen a short answer's etime: writing it ends at the socket's
        # buffer.
        caught = context.slowest is not None and context.slowest.etime_s >= 0.5 * context.size_s
        return caught or not was_watched or not retransmits
    return (
        context.episode.slow_ops <= 3 and context.traffic is not None and context.traffic.rate >= 50
    )
