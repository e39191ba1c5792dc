"""Names the cause of an episode, by rules that a person can check.

Each check looks at one resource and finds it guilty, rules it out, or says why it could not look.
Coincidence is not cause, so a check compares lengths: the resource has to have been short for
about as long as the server was slow. `_decide` then weighs the findings against each other.
"""

from lagscope.analysis.checks import context, culprit, freeze, request
from lagscope.analysis.checks.cpu import check_cpu
from lagscope.analysis.checks.disk import check_disk
from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.analysis.checks.finding import Finding, NotChecked, RuledOut, adding, at_most
from lagscope.analysis.checks.jvm import check_jvm, stops_of, was_kept_waiting
from lagscope.analysis.checks.memory import check_memory
from lagscope.analysis.checks.network import check_network
from lagscope.analysis.episodes import Episode
from lagscope.model.outliers import Outlier, Verdict
from lagscope.model.tallies import distribution_of
from lagscope.model.text import duration_text
from lagscope.model.timeline import Timeline

_KEPT = 5


def judge(episode: Episode, timeline: Timeline) -> Outlier:
    scene = EpisodeContext(episode, timeline)
    jvm = check_jvm(scene)
    # Reclaim keeps the disk busy, and a busy virtual disk shows as steal, so they come first.
    host = [check(scene) for check in (check_memory, check_disk, check_cpu, check_network)]
    verdict = _completed(_decide(scene, jvm, host), scene, [jvm, *host])
    stops = timeline.stops.between(episode.start, episode.end)
    return Outlier(
        server=timeline.server,
        start=episode.start,
        end=episode.end,
        peak_ms=_peak_ms(scene),
        stall_ms=1000 * episode.stall_s or None,
        slow_ops=episode.slow_ops,
        verdict=verdict,
        who=context.who_was_hit(scene),
        operations=tuple(each.operation for each in episode.operations[:_KEPT]),
        stops=tuple(sorted(stops, key=lambda stop: -stop.duration_s)[:_KEPT]),
        processes=culprit.busiest(scene),
        in_common=tuple(context.in_common(scene)),
        during=context.readings_during(scene),
    )


def _decide(scene: EpisodeContext, jvm: Finding, host: list[Finding]) -> Verdict:
    if stopped := freeze.stopped_process(scene):
        return stopped
    found = [each for each in host if isinstance(each, Verdict)]
    sure = [each for each in found if each.confidence == "high"]
    likely = sure or [each for each in found if each.confidence == "medium"]
    if isinstance(jvm, Verdict):
        return _jvm_or_what_held_it(scene, jvm, sure)
    network = next((each for each in found if each.cause == "network"), None)
    if network and network.confidence != "low" and scene.episode.peak_s < 0.3 * scene.size_s:
        # Any other shortage would have slowed the operations that were running.
        return network if not scene.episode.holes or not sure else sure[0]
    expensive = request.marked_expensive(scene)
    # An expensive request loads the CPU and the disk itself; a neighbour's load has a culprit.
    if expensive and (expensive.confidence == "high" or not sure):
        return at_most(expensive, "medium") if sure else expensive
    alone = request.slow_alone(scene)
    if alone and not any(each.culprit or scene.only_writes for each in likely) and not sure:
        return alone if not found or not scene.only_writes else found[0]
    if likely:
        return likely[0]
    return (
        freeze.frozen_host(scene)
        or freeze.silent_log(scene)
        or next((each for each in found if each.cause != "network"), None)
        or freeze.too_short_to_see(scene)
        or next(iter(found), None)
        or _unknown(scene)
    )


def _jvm_or_what_held_it(scene: EpisodeContext, jvm: Verdict, sure: list[Verdict]) -> Verdict:
    stops, _ = stops_of(scene)
    if not stops or not was_kept_waiting(stops[0]):
        return jvm
    if sure:
        length = duration_text(1000 * stops[0].duration_s)
        return adding(sure[0], f"That stretched a JVM stop to {length}.")
    unchecked = scene.counters.cannot_tell("", "cpu_pct")
    return at_most(jvm, "medium") if unchecked and scene.size_s >= 0.25 else jvm


def _unknown(scene: EpisodeContext) -> Verdict:
    episode = scene.episode
    usual_ms = episode.baseline.usual_peak_ms
    usually = f"; a second's peak is usually {duration_text(usual_ms)}" if usual_ms else ""
    return Verdict(
        "unknown",
        "low",
        "only writes were slow" if scene.only_writes and episode.slow_ops > 2 else "no cause found",
        (f"The slowest took {duration_text(1000 * scene.size_s)}{usually}.",),
        next_step="Supply what was not checked, or suspect a lock or a back end of the server.",
    )


def _completed(verdict: Verdict, scene: EpisodeContext, findings: list[Finding]) -> Verdict:
    unchecked = [each.sentence for each in findings if isinstance(each, NotChecked)]
    if unchecked and verdict.cause == "stall":
        verdict = at_most(verdict, "medium")
    # A JVM stop looks like any other silence, and fills the CPU, or the disk with a heap dump.
    if isinstance(findings[0], NotChecked) and scene.stood_still and not verdict.culprit:
        verdict = at_most(verdict, "medium")
    evidence = list(context.log_evidence(scene))
    ruled_out = [each.sentence for each in findings if isinstance(each, RuledOut)]
    for each in findings:
        if isinstance(each, Verdict) and each.cause != verdict.cause:
            if each.confidence == "low":
                subject = "CPU" if each.cause == "cpu" else each.cause.capitalize()
                ruled_out.append(f"{subject}: {each.headline}, too little to explain it.")
            else:
                evidence.append(f"Also seen, but a worse fit: {each.headline}.")
    return adding(verdict, *evidence)._replace(
        ruled_out=tuple(ruled_out), not_checked=(*_folded(unchecked), *verdict.not_checked)
    )


def _folded(sentences: list[str]) -> list[str]:
    """`CPU: no counters.` and `Disk: no counters.` become `CPU, disk: no counters.`"""
    subjects: dict[str, list[str]] = {}
    for sentence in sentences:
        subject, _, reason = sentence.partition(": ")
        later = reason in subjects and not subject.isupper()
        subjects.setdefault(reason, []).append(subject.lower() if later else subject)
    return [f"{', '.join(names)}: {reason}" for reason, names in subjects.items()]


def _peak_ms(scene: EpisodeContext) -> float | None:
    """The largest etime, even if it was not slow: that shows what etime missed."""
    if scene.slowest:
        return 1000 * scene.slowest.etime_s
    tallies = scene.timeline.tallies
    return distribution_of(tallies[epoch] for epoch in scene.seconds if epoch in tallies).peak_ms
