"""Were packets lost, or a link full?"""

from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.analysis.checks.finding import Finding, RuledOut
from lagscope.model.outliers import Verdict

_LEAST_EVENTS = 5
# Linux waits at least 200 ms before it sends a lost segment again.
_SHORTEST_DELAY_S = 0.15
_FULL_LINK_PCT = 90


def check_network(scene: EpisodeContext) -> Finding:
    counters = scene.counters
    if unknown := counters.cannot_tell("Network", "tcp_retransmits", "net_drops"):
        return unknown
    if (share := min(100, counters.peak("net_util_pct"))) >= _FULL_LINK_PCT:
        return Verdict(
            "network",
            "medium",
            f"a link was {share:.0f}% full",
            (f"The busiest link was {share:.0f}% full{counters.usually('net_util_pct')}.",),
            next_step="Find the transfer that filled the link, and limit its rate.",
        )
    counts = {
        words: count
        for name, words in (
            ("tcp_retransmits", "TCP retransmits"),
            ("net_drops", "dropped packets"),
            ("listen_overflows", "listen queue overflows"),
        )
        if (count := _unusual(scene, name))
    }
    if not counts or (scene.size_s < _SHORTEST_DELAY_S and not scene.episode.losses):
        return RuledOut("Network: no unusual retransmits or drops.")
    listed = [f"{count:,.0f} {words}" for words, count in counts.items()]
    return Verdict(
        "network",
        "low" if _may_be_an_effect(scene) else "medium",
        listed[0],
        (f"The host saw {' and '.join(listed)} more than usual.",),
        next_step="Check the path to the clients for loss (ss -ti, ethtool -S), and the backlog.",
    )


def _unusual(scene: EpisodeContext, name: str) -> float:
    counters = scene.counters
    stands_out = counters.worst(name) >= 4 * (counters.usual(name) or 0)
    excess = counters.excess(name)
    return excess if stands_out and excess >= _LEAST_EVENTS else 0


def _may_be_an_effect(scene: EpisodeContext) -> bool:
    """A server that stands still draws a retransmit from each client, and its backlog overflows."""
    if _unusual(scene, "net_drops"):
        return False
    retransmits = _unusual(scene, "tcp_retransmits")
    if scene.episode.losses and not scene.episode.holes:
        return False
    if scene.stood_still:
        was_watched = scene.counters.has("server_stopped_ms")
        # Loss does not lengthen a short answer, which goes no further than the socket's buffer.
        caught = scene.slowest is not None and scene.slowest.etime_s >= 0.5 * scene.size_s
        return caught or not was_watched or not retransmits
    return scene.episode.slow_ops <= 3 and scene.traffic is not None and scene.traffic.rate >= 50
