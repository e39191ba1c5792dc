"""Did the whole server stand still?"""

from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.model.outliers import Verdict
from lagscope.model.text import duration_text

_LOOK_AROUND = (
    "Look for what can freeze a process or a machine: a debugger, a snapshot, "
    "a live migration, or a lock that every thread needs."
)
_LDAP_UPDATES_AND_BINDS = frozenset(("ADD", "MODIFY", "MODIFYDN", "DELETE", "BIND", "COMPARE"))


def stopped_process(scene: EpisodeContext) -> Verdict | None:
    stopped_ms = scene.counters.excess("server_stopped_ms")
    if stopped_ms / 1000 < 0.5 * scene.size_s:
        return None
    return Verdict(
        "stall",
        "high",
        "the process was stopped",
        (
            f"The server's process was stopped for about {duration_text(stopped_ms)}, "
            "by a signal, a debugger or a cgroup freezer.",
        ),
        next_step="Find what sent SIGSTOP or attached to it: gdb, strace, a checkpoint, a script.",
    )


def frozen_host(scene: EpisodeContext) -> Verdict | None:
    late_ms = scene.counters.worst("timer_late_ms")
    if late_ms < 100 or late_ms / 1000 < 0.5 * scene.size_s:
        return None
    return Verdict(
        "stall",
        "high",
        "the whole host froze",
        (f"lagscope's own timer fired {duration_text(late_ms)} late, so it stood still too.",),
        next_step="Ask the hypervisor's operators about a snapshot or a live migration then.",
    )


def silent_log(scene: EpisodeContext) -> Verdict | None:
    hole, slowest = scene.episode.longest_hole, scene.slowest
    if hole is None or not scene.stood_still:
        return None
    if slowest and slowest.etime_s >= 0.5 * hole.duration_s:
        crowded = scene.counters.worst("cpu_pressure_pct") >= 70
        return Verdict(
            "stall", "medium" if crowded else "high", "nobody was answered", next_step=_LOOK_AROUND
        )
    seen = f"; etime shows only {duration_text(1000 * slowest.etime_s)}" if slowest else ""
    count = scene.timeline.ops.get
    after = max(count(int(hole.end) + step, 0) for step in (0, 1))
    caught_up = after >= hole.usual_rate * (1 + 0.1 * min(hole.duration_s, 2))
    return Verdict(
        "stall",
        "medium" if caught_up else "low",
        f"the log fell silent{seen}",
        (
            "A burst followed, as clients that had been waiting were answered."
            if caught_up
            else "No operation was caught in it, so the clients may simply have paused.",
        ),
        next_step=_LOOK_AROUND,
    )


def too_short_to_see(scene: EpisodeContext) -> Verdict | None:
    """Whole-second stamps hide a short freeze, except for the cheap operation that it caught."""
    slowest, counters = scene.slowest, scene.counters
    if slowest is None or not 0.2 <= slowest.etime_s < 1.5 or scene.episode.slow_ops > 3:
        return None
    tally = scene.timeline.tallies.get(int(slowest.operation.end))
    if tally is None or tally.slots or slowest.operation.kind not in _LDAP_UPDATES_AND_BINDS:
        return None
    if counters.cannot_tell("", "cpu_pct") or counters.cannot_tell("", "disk_util_pct"):
        return None
    return Verdict(
        "stall",
        "low",
        "probably a short freeze",
        (
            f"A {slowest.operation.kind} needs little work, and waited for neither CPU nor disk.",
            "With stamps in whole seconds, a silence this short leaves no hole to measure.",
        ),
        next_step="Log milliseconds, or run lagscope record, to tell a freeze from a lock.",
    )
