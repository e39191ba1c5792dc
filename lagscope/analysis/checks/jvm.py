"""Did the JVM pause its threads?"""

from collections.abc import Iterator
from math import inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.model.findings import Fact, Finding, NotChecked, Result, RuledOut
from lagscope.model.observations import Stop
from lagscope.model.outliers import Cause
from lagscope.model.spans import time_within

# Formats that only servers on a JVM write. Any other counts as one if it comes with a GC log.
_JVM_FORMATS = ("opendj", "opends", "oud", "ping", "dps", "tomcat", "jetty")
# Why the JVM stopped, by the words in a stop's name or trigger. The first that fits is taken.
_REASONS = {
    "heap_dump": ("heapdump", "heap dump"),
    "histogram": ("heapinspection", "heap inspection"),
    "asked": ("system.gc", "diagnostic command", "jvmti", "explicit"),
    "threads": ("threaddump", "printthreads", "finddeadlocks", "getallstacktr", "threadsnapshot"),
    "metadata": ("metadata",),
    "full": ("full", "degenerated", "concurrent mode failure", "promotion failed"),
    "young": ("young", "parnew", "defnew", "scavenge", "collectforalloc", "allocation failure"),
}
_SHORT_BY_NATURE = ("young", "gc", "safepoint")


def check(context: EpisodeContext) -> Iterator[Result]:
    held = dict.fromkeys(
        stop
        for delay in context.delays
        for stop in (delay.placed.stops if delay.placed else context.stops_between(*delay[:2]))
        if stop.duration_s >= 0.01 * context.size_s
    )
    held |= dict.fromkeys(context.episode.long_stops)
    stops = sorted(held, key=lambda stop: -stop.duration_s)
    by_reason: dict[tuple[str, str], list[Stop]] = {}
    for stop in stops:
        by_reason.setdefault((stop.kind, _reason_for(stop)), []).append(stop)
    yield from (_stopped(context, alike) for alike in by_reason.values())
    yield from _allocation_stalls(context)
    if (stopped_s := sum(stop.duration_s for stop in stops)) < 0.5 * context.size_s:
        if unknown := _why_unknown(context):
            yield NotChecked(
                unknown, subject="Safepoints" if unknown == "jvm.gc_only" else "JVM stops"
            )
        elif context.timeline.sources_of("gc") and stopped_s < 0.05 * context.size_s:
            yield RuledOut("jvm.little" if stopped_s >= 0.005 else "jvm.calm", time=stopped_s)


def check_backend(context: EpisodeContext) -> Iterator[Finding]:
    """A back end's pauses come from its shared counters."""
    for wait in context.waits_of("gc", "safepoint"):
        fact = Fact("stop.backend", longest=wait.duration_s, detail=wait.detail or None)
        cause: Cause = "gc" if wait.kind == "gc" else "safepoint"
        spans = [(wait.start, wait.end)]
        yield Finding(cause, "high", inf, spans, [fact], exclusive=True, own_share=1)


def _reason_for(stop: Stop) -> str:
    text = f"{stop.name} {stop.trigger}".lower()
    fitting = (name for name, words in _REASONS.items() if any(word in text for word in words))
    return next(fitting, stop.kind)


def _stopped(context: EpisodeContext, stops: list[Stop]) -> Finding:
    stop, reason = stops[0], _reason_for(stops[0])
    stopped_s = sum(each.duration_s for each in stops)
    own = sum(_ran_s(context, each) for each in stops) / stopped_s
    slow_to_halt = (stop.reaching_s or 0) >= 0.5 * stop.duration_s
    starved = stop.cpu_s is not None and own < (0.5 if reason in _SHORT_BY_NATURE else 0.15)
    may_be_starved = own < 0.5 and context.counters.cannot_tell("", "cpu_pct")
    doubtful = slow_to_halt or starved or (may_be_starved and context.size_s >= 0.25)
    fact = Fact(
        "stop.asked_full"
        if reason == "asked" and "full" in stop.name.lower()
        else f"stop.{reason}",
        time=stopped_s,
        longest=stop.duration_s,
        others=len(stops) - 1 or None,
        trigger=stop.trigger or None,
        label=", ".join(filter(None, (stop.name, stop.trigger))) or None,
        reaching=stop.reaching_s if slow_to_halt else None,
        ran=stop.cpu_s if starved and not slow_to_halt else None,
    )
    cause: Cause = "gc" if stop.kind == "gc" else "safepoint"
    spans = [(each.start, each.end) for each in stops]
    return Finding(
        cause, "medium" if doubtful else "high", inf, spans, [fact], exclusive=True, own_share=own
    )


def _ran_s(context: EpisodeContext, stop: Stop) -> float:
    """How long the JVM worked during the stop. For the rest, the host may have held it up."""
    counters, ran_s = context.counters, stop.duration_s - (stop.reaching_s or 0)
    if stop.cpu_s is not None:
        ran_s = min(ran_s, stop.cpu_s + 0.02)  # the log rounds CPU time to 10 ms
    elif _reason_for(stop) in _SHORT_BY_NATURE:
        ran_s = 0
    elif counters.has("server_cpu_pct"):
        ran_s = min(ran_s, counters.total("server_cpu_pct") / 100)
    return max(0, ran_s)


def _allocation_stalls(context: EpisodeContext) -> Iterator[Finding]:
    near = context.timeline.stops.between(context.episode.start - 1, context.episode.end + 1)
    # An allocation stall much longer than any operation must have held some other thread.
    stalls = [s for s in near if s.kind == "allocation" and s.duration_s <= 2 * context.size_s]
    if stalls:
        longest_s = max(stop.duration_s for stop in stalls)
        fact = Fact("stop.allocation", count=len(stalls), longest=longest_s)
        spans = [
            (stop.start - 1, stop.end + 1) for stop in stalls
        ]  # operations' stamps are blurred
        seconds = time_within(((stop.start, stop.end) for stop in stalls), -inf, inf)
        yield Finding("gc", "high", seconds, spans, [fact], own_share=1)


def _why_unknown(context: EpisodeContext) -> str | None:
    timeline, episode = context.timeline, context.episode
    if not (logs := timeline.sources_of("gc")):
        formats = (source.format for source in timeline.sources_of("access"))
        return "jvm.no_log" if any(name.startswith(_JVM_FORMATS) for name in formats) else None
    if all(log.stops == "none" for log in logs):
        return "jvm.no_pauses"
    if not timeline.covered["gc"].contain(episode.start, episode.end):
        return "jvm.not_covered"
    if any(log.anchor_is_guess for log in logs):
        return "jvm.guessed"
    return "jvm.gc_only" if all(log.stops != "safepoint" for log in logs) else None
