"""Was the server waiting on reclaim or swap?"""

from lagscope.analysis.checks.culprit import with_memory_culprit
from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.analysis.checks.finding import Finding, RuledOut
from lagscope.model.outliers import Verdict

_READINGS = ("memory_pressure_pct", "swap_in_pages", "direct_reclaim_pages")
# Reading one page back takes a fast disk about 0.1 ms, and a slow one 10.
_FAULTS_PER_SECOND_LOST = 100


def check_memory(scene: EpisodeContext) -> Finding:
    counters, size_s = scene.counters, scene.size_s
    if unknown := counters.cannot_tell("Memory", *_READINGS):
        return unknown
    pressed = counters.excess("memory_pressure_pct") / 100 >= 0.25 * size_s
    at_limit = counters.excess("server_memory_limit_hits") > 0
    short = (
        at_limit or counters.excess("swap_in_pages") + counters.excess("direct_reclaim_pages") > 0
    )
    own_faults = counters.has("server_major_faults")
    faults = counters.excess("server_major_faults" if own_faults else "major_faults")
    faulting = short and faults >= max(10, _FAULTS_PER_SECOND_LOST * size_s)
    if not pressed and not faulting:
        return RuledOut("Memory: little or no reclaim." if short else "Memory: no reclaim or swap.")
    verdict = Verdict(
        "memory",
        "high" if pressed and (faulting or at_limit) else "medium",
        "at its cgroup's memory limit" if at_limit else "waiting on reclaim or swap",
        tuple(_evidence(scene, faults, own_faults)),
        next_step="Raise the memory limit of its container or unit (memory.max, MemoryMax=)."
        if at_limit
        else "Free memory or add some; a server's heap and caches must never be swapped out.",
    )
    return with_memory_culprit(verdict, scene)


def _evidence(scene: EpisodeContext, faults: float, own_faults: bool) -> list[str]:
    counters = scene.counters
    sentences = []
    if (pressure := counters.peak("memory_pressure_pct")) >= 1:
        usually = counters.usually("memory_pressure_pct")
        sentences.append(f"Tasks waited for memory {pressure:.0f}% of the time{usually}.")
    amounts = {
        "The server's cgroup hit its memory limit {} times.": "server_memory_limit_hits",
        "{} pages were swapped in.": "swap_in_pages",
        "{} pages were scanned in direct reclaim.": "direct_reclaim_pages",
    }
    for sentence, name in amounts.items():
        if (amount := counters.excess(name)) >= 1:
            sentences.append(sentence.format(f"{amount:,.0f}"))
    if faults >= 1:
        who = "The server" if own_faults else "The host"
        sentences.append(f"{who} took {faults:,.0f} major page faults more than usual.")
    return sentences
