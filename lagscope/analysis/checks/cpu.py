"""Was the server starved of processor? A busy CPU is not enough: something has to have waited."""

from collections.abc import Iterator
from math import inf

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.checks.culprit import with_culprit
from lagscope.model.busy import BUSY
from lagscope.model.findings import Fact, Finding, Result, RuledOut
from lagscope.model.observations import ProcessUse
from lagscope.model.outliers import Confidence

_HARMLESS_NICE = 10
_NEARLY_BUSY_PCT = 75


def check(context: EpisodeContext) -> Iterator[Result]:
    counters = context.counters
    if unknown := counters.cannot_tell("CPU", "cpu_pct"):
        yield unknown
    else:
        found: list[Result] = [*_throttled(context), *_crowded(context), *_stolen(context)]
        calm = counters.unless_limited_unseen("CPU", counters.unless_diluted("CPU", _calm(context)))
        yield from found or [calm]


def _throttled(context: EpisodeContext) -> Iterator[Finding]:
    # A quota that throttles all the time shows no rise, so all its time counts, at lower
    # confidence.
    counters, name = context.counters, "server_throttled_ms"
    if seconds := counters.total(name) / 1000:
        unusual = counters.excess(name) >= 0.4 * counters.total(name)
        fact = Fact("cpu.throttled", time=seconds)
        confidence: Confidence = "high" if unusual else "medium"
        # The kernel counts that time only when a period ends, which may be in the next second.
        spans = [(start - min(seconds, 0.5), end) for start, end in counters.spans(name)]
        lost_s = 1.15 * seconds  # with the short turns that it got in between
        yield Finding("cpu", confidence, lost_s, spans, [fact], exclusive=unusual)


def _stolen(context: EpisodeContext) -> Iterator[Finding]:
    counters, name = context.counters, "steal_pct"
    # A busy virtual disk shows as steal too.
    if counters.peak(name) >= 20 and counters.worst("disk_util_pct") < BUSY["disk_util_pct"]:
        sure = counters.worst(name) >= 40 and context.size_s >= 0.25
        seconds = 2 * counters.excess(name) / 100  # the mean is over idle cores too
        fact = Fact("cpu.stolen", steal=counters.level(name))
        # A little steal delays only a program that is using the CPU.
        was_idle = counters.has("server_cpu_pct") and counters.worst("server_cpu_pct") < 25
        confidence: Confidence = "high" if sure else "low" if was_idle else "medium"
        yield Finding("cpu", confidence, seconds, counters.spans(name), [fact])


def _crowded(context: EpisodeContext) -> Iterator[Finding]:
    counters, size_s, waited_s = context.counters, context.size_s, _waited_s(context)
    # A one-second mean dilutes a shorter episode.
    diluted = 1 if any(sample.peaks for sample in counters.samples) else min(1, max(size_s, 0.6))
    busy = max(counters.peak("cpu_pct"), counters.peak("core_max_pct") if waited_s else 0)
    if busy < BUSY["cpu_pct"] * diluted or (waited_s is None and _is_niced(context)):
        return
    name = counters.own_or_hosts("cpu_pressure_pct")
    # Pinned to a few full cores, it waits although the host as a whole has room.
    pinned = (
        name == "cpu_pressure_pct"
        and counters.worst("cpu_pct") < 50
        and (waited_s or 0) >= 0.4 * size_s
    )
    pressure = max(counters.peak(name), counters.peak("cpu_pressure_pct"))
    if counters.has(name) and pressure < 70 * diluted and not pinned:
        return
    queued = counters.peak("runnable") >= 3 * (counters.cores or 4)
    seconds = inf if pinned else counters.excess(name) / 100
    # On a host that is always short of CPU, pressure cannot rise further, but the run queue can.
    longer = counters.rose("runnable", 2, 2) or (
        counters.rose("server_runq_ms", 2, 100) and counters.rose("timer_late_ms", 3, 30)
    )
    if (queued or waited_s) and (longer or not counters.has(name)) and not pinned:
        seconds = counters.total(name if counters.has(name) else "cpu_pct") / 100
    # The server's wait is summed over its threads, so it is only an upper limit.
    if not (seconds := seconds if waited_s is None else min(seconds, waited_s)):
        return
    # After a total silence, the run queue may just be the server catching up.
    slowed = context.episode.peak_s >= 0.3 * size_s or not context.stood_still
    full = max(counters.worst("cpu_pct"), counters.worst("server_cpu_pressure_pct"))
    is_new = longer or (counters.usual("cpu_pct") or 0) < _NEARLY_BUSY_PCT
    sure = slowed and is_new and (queued or waited_s) and full >= _NEARLY_BUSY_PCT
    confidence: Confidence = "high" if sure else "medium" if queued or size_s >= 0.25 else "low"
    # A shortage of CPU would slow reads too, so it is doubtful if only writes were slow.
    if context.reads_spared and ((waited_s or 0) < size_s or not longer):
        confidence = "low"
    fact = Fact(
        "cpu.crowded" if counters.peak("runnable") > counters.cores > 0 else "cpu.busy",
        cpu=counters.level("cpu_pct"),
        runnable=counters.level("runnable"),
        pressure=counters.level(name),
        cores=counters.cores,
        waited=waited_s,
    )
    spans = counters.spans("server_runq_ms") if waited_s else counters.spans(name, "runnable")
    finding = Finding("cpu", confidence, seconds, spans, [fact])
    yield with_culprit(finding, context, _competing_s, least=0.3 * size_s)


def _waited_s(context: EpisodeContext) -> float | None:
    """How long the server's own threads stood in the run queue; None if that was not sampled."""
    counters = context.counters
    return counters.excess("server_runq_ms") / 1000 if counters.has("server_runq_ms") else None


def _competing_s(use: ProcessUse) -> float:
    return use.cpu_s if use.nice < _HARMLESS_NICE or use.is_server else 0


def _is_niced(context: EpisodeContext) -> bool:
    return context.counters.worst("nice_pct") >= 0.5 * context.counters.worst("cpu_pct")


def _calm(context: EpisodeContext) -> RuledOut:
    busy, waited_s = context.counters.worst("cpu_pct"), _waited_s(context)
    if busy < _NEARLY_BUSY_PCT:
        return RuledOut("cpu.idle" if busy < 1 else "cpu.spare", busy=busy)
    if waited_s is not None and waited_s < 0.4 * context.size_s:
        return RuledOut("cpu.not_waited_for", busy=busy)
    return RuledOut("cpu.niced" if _is_niced(context) else "cpu.no_queue", busy=busy)
