"""Was the server waiting on reclaim or swap?"""

from collections.abc import Iterator

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.checks.culprit import with_culprit
from lagscope.model.findings import Fact, Finding, NotChecked, Result, RuledOut

_RECLAIM = ("memory_pressure_pct", "direct_reclaim_pages")
_UNTIMED = ("direct_reclaim_pages", "server_memory_limit_hits")
# Reading one page back takes a fast disk about 0.1 ms, and a slow one 10.
_FAULT_S = 0.005
_LEAST_FAULTS = 10
_MANY_PAGES, _MANY_HITS = 25_000, 1000


def check(context: EpisodeContext) -> Iterator[Result]:
    counters = context.counters
    if unknown := counters.cannot_tell("Memory", *_RECLAIM, "swap_in_pages"):
        yield unknown
        return
    limit_hits, swapped, scanned = (
        round(counters.excess(name)) or None
        for name in ("server_memory_limit_hits", "swap_in_pages", "direct_reclaim_pages")
    )
    whose = counters.own_or_hosts("major_faults")
    faults = counters.excess(whose) if limit_hits or swapped or scanned else 0
    # Pressure is averaged over the cores that had work, so it understates one thread's wait.
    pressure = counters.own_or_hosts("memory_pressure_pct")
    pressed_s = 2 * counters.excess(pressure) / 100
    own = ("server_major_faults", "server_blocked_ms")
    is_spared = all(counters.has(name) and not counters.excess(name) for name in own)
    if is_spared and pressure == "memory_pressure_pct" and not (limit_hits or swapped or scanned):
        pressed_s = 0  # other programs waited
    faulted_s = _FAULT_S * faults if faults >= _LEAST_FAULTS else 0
    # Older kernels do not time reclaim, so every second with much of it counts.
    is_untimed = not counters.has(pressure) and (
        (scanned or 0) >= _MANY_PAGES or (limit_hits or 0) >= _MANY_HITS
    )
    if not (seconds := context.size_s if is_untimed else max(pressed_s, faulted_s)):
        if any(map(counters.has, _RECLAIM)):
            calm = RuledOut("memory.little" if limit_hits or swapped or scanned else "memory.calm")
            yield counters.unless_limited_unseen("Memory", calm)
        else:
            yield NotChecked("memory.swap_only", subject="Memory")
        return
    fact = Fact(
        "memory.limit" if limit_hits else "memory.short",
        pressure=counters.level(pressure) if pressed_s else None,
        limit_hits=limit_hits,
        swapped=swapped,
        scanned=scanned,
        **dict.fromkeys(("server_major_faults", "major_faults")) | {whose: round(faults) or None},
    )
    sure = pressed_s >= 0.25 * context.size_s and (faulted_s or limit_hits)
    spans = counters.spans(pressure, whose, *(_UNTIMED if is_untimed else ()))
    finding = Finding("memory", "high" if sure else "medium", seconds, spans, [fact])
    if limit_hits:  # no process outside its cgroup can have done that
        yield finding
    else:
        yield with_culprit(finding, context, lambda use: use.grown_bytes, least=50e6)
