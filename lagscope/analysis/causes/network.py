"""Were packets lost, or a link full?"""

from lagscope.analysis.causes.finding import Finding, RuledOut
from lagscope.analysis.causes.scene import Scene
from lagscope.model.outliers import Verdict

_LEAST_EVENTS = 5
# Linux waits at least 200 ms before it sends a lost segment again.
_SHORTEST_DELAY_S = 0.15
_FULL_LINK_PCT = 90


def check_network(scene: Scene) -> Finding:
    counters = scene.counters
    if unknown := counters.cannot_tell("Network", "tcp_retransmits", "net_drops"):
        return unknown
    if (share := counters.peak("net_util_pct")) >= _FULL_LINK_PCT:
        return Verdict(
            "network",
            "medium",
            f"a link was {min(share, 100):.0f}% full",
            (
                f"The busiest link was {min(share, 100):.0f}% full{counters.usually('net_util_pct')}.",
            ),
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
    if not counts or scene.size_s < _SHORTEST_DELAY_S:
        return RuledOut("Network: no unusual retransmits or drops.")
    # A server that stands still lets its listen queue overflow, so that alone may be an effect.
    is_effect = scene.stood_still and counts.keys() == {"listen queue overflows"}
    listed = [f"{count:,.0f} {words}" for words, count in counts.items()]
    return Verdict(
        "network",
        "low" if is_effect else "medium",
        listed[0],
        (f"The host saw {' and '.join(listed)} more than usual.",),
        next_step="Check the path to the clients for loss (ss -ti, ethtool -S), and the backlog.",
    )


def _unusual(scene: Scene, name: str) -> float:
    counters = scene.counters
    stands_out = counters.worst(name) >= 4 * (counters.usual(name) or 0)
    excess = counters.excess(name)
    return excess if stands_out and excess >= _LEAST_EVENTS else 0
