"""Judges an episode: runs every check, shares the lost time out, and has the result worded."""

from collections.abc import Callable, Iterable, Sequence

from lagscope.analysis import circumstances, wording
from lagscope.analysis.attribution import Attribution, attribute, least_told_s
from lagscope.analysis.checks import (
    backend,
    cpu,
    disk,
    freeze,
    jvm,
    lasting,
    lock,
    memory,
    network,
    queue,
    request,
    restart,
)
from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.checks.culprit import busiest
from lagscope.analysis.episodes import Episode
from lagscope.model.findings import Finding, NotChecked, Result, RuledOut
from lagscope.model.outliers import Confidence, Outlier
from lagscope.model.timeline import Timeline

_CHECKS = [
    module.check
    for module in (jvm, memory, disk, cpu, network, freeze, request, backend, lock, queue, restart)
]
_CHECKS_OF_ERRORS = [backend.check_failures, restart.check]
_CHECKS_OF_SHIFTS = [backend.check, queue.check, lasting.check]
_KEPT = 5
_LEAST_PCT_TO_BE_SURE = 70


def judge(episode: Episode, timeline: Timeline) -> Outlier:
    context = EpisodeContext(episode, timeline)
    checks: Sequence[Callable[[EpisodeContext], Iterable[Result]]] = _CHECKS
    if episode.shift or context.failed_at_once:
        checks = _CHECKS_OF_SHIFTS if episode.shift else _CHECKS_OF_ERRORS
    results = [_unless_negligible(result, context) for check in checks for result in check(context)]
    found = attribute(context.delays, [each for each in results if isinstance(each, Finding)])
    confidence = _confidence(found, results, context)
    stops = timeline.stops.between(episode.start, context.episode.end)
    return Outlier(
        server=timeline.server,
        start=episode.start,
        end=episode.end,
        peak_ms=circumstances.peak_ms(context),
        stall_ms=1000 * episode.stall_s or None,
        slow_ops=episode.slow_ops,
        verdict=wording.verdict(found, confidence, results, list(circumstances.facts(context))),
        who=circumstances.who_was_hit(context),
        operations=tuple(each.operation for each in episode.operations[:_KEPT]),
        stops=tuple(sorted(stops, key=lambda stop: -stop.duration_s)[:_KEPT]),
        processes=busiest(context),
        in_common=tuple(wording.sentences(circumstances.in_common(context))),
        log_format=next((source.format for source in timeline.sources_of("access")), ""),
        during=circumstances.readings_during(context),
    )


def _unless_negligible(result: Result, context: EpisodeContext) -> Result:
    if isinstance(result, Finding) and result.seconds < least_told_s(context.size_s):
        subject = "CPU" if result.cause == "cpu" else result.cause.capitalize()
        return RuledOut("other.little", cause=result.cause, subject=subject, time=result.seconds)
    return result


def _confidence(found: Attribution, results: list[Result], context: EpisodeContext) -> Confidence:
    cause, pct = found.shares[0]
    if cause == "unknown":
        return "low"
    main = found.findings[0]
    # A JVM stop looks like any other silence, and fills the CPU, or the disk with a heap dump.
    may_be_a_stop = (
        context.stood_still
        and not (main.culprit or main.exclusive)
        and any(isinstance(each, NotChecked) and each.name.startswith("jvm.") for each in results)
    )
    doubtful = may_be_a_stop or pct < _LEAST_PCT_TO_BE_SURE
    return "medium" if doubtful and main.confidence == "high" else main.confidence
