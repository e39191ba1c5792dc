"""Did the whole server stand still? That is sure only if it was seen stopped or frozen."""

from collections.abc import Iterator
from math import inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.model.findings import Fact, Finding

_LDAP_UPDATES_AND_BINDS = frozenset(("ADD", "MODIFY", "MODIFYDN", "DELETE", "BIND", "COMPARE"))


def stopped(context: EpisodeContext) -> Iterator[Finding]:
    seconds = context.counters.excess("server_stopped_ms") / 1000
    spans = context.counters.spans("server_stopped_ms")
    if waits := context.waits_of("stopped"):  # these have the times, and not only the seconds
        seconds, spans = (
            sum(w.duration_s for w in waits),
            [(w.start - 0.1, w.end + 0.1) for w in waits],
        )
    if seconds:
        fact = Fact("stall.stopped", time=seconds)
        yield Finding("stall", "high", seconds + 0.1 * len(waits), spans, [fact], exclusive=True)


def check(context: EpisodeContext) -> Iterator[Finding]:
    counters = context.counters
    yield from stopped(context)
    # A busy host also delays lagscope's timer, so any shortage that was found outranks this.
    if (late_s := counters.worst("timer_late_ms") / 1000) >= 0.1:
        spans = [(start - late_s, end) for start, end in counters.spans("timer_late_ms")]
        yield Finding(
            "stall", "high", late_s, spans, [Fact("stall.host", time=late_s)], symptom=True
        )
    yield from _silent_log(context) if context.episode.silences else _too_short_to_see(context)


def _silent_log(context: EpisodeContext) -> Iterator[Finding]:
    silence = max(context.episode.silences, key=lambda each: each.duration_s)
    peak_s, count = context.episode.peak_s, context.timeline.ops.get
    after = max(count(int(silence.end) + step, 0) for step in (0, 1))
    if peak_s >= 0.5 * silence.duration_s:
        name = "stall.silent"
    elif after >= silence.usual_rate * (1 + 0.1 * min(silence.duration_s, 2)):
        name = "stall.burst"
    else:
        name = "stall.idle"
    facts, doubtful = [Fact(name, peak=peak_s or None)], name == "stall.idle"
    spans = context.silent_spans
    yield Finding("stall", "low" if doubtful else "medium", inf, spans, facts, symptom=True)


def _too_short_to_see(context: EpisodeContext) -> Iterator[Finding]:
    """With whole-second stamps, a short freeze shows only as a cheap operation that was slow."""
    slowest, counters = context.slowest, context.counters
    if slowest is None or not 0.2 <= slowest.etime_s < 1.5 or context.episode.slow_ops > 3:
        return
    tally, kind = context.timeline.tallies.get(int(slowest.operation.end)), slowest.operation.kind
    if tally is None or tally.slots or kind not in _LDAP_UPDATES_AND_BINDS:
        return
    if not (counters.cannot_tell("", "cpu_pct") or counters.cannot_tell("", "disk_util_pct")):
        spans, fact = [(slowest.start, slowest.end)], Fact("stall.short", kind=kind)
        yield Finding("stall", "low", inf, spans, [fact], symptom=True)
