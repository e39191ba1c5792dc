"""Was the server starved of processor? A busy CPU is not enough: something has to have waited."""

from lagscope.analysis.checks.culprit import with_cpu_culprit
from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.analysis.checks.finding import Finding, RuledOut
from lagscope.model.outliers import Verdict
from lagscope.model.text import counted, duration_text


def check_cpu(scene: EpisodeContext) -> Finding:
    counters = scene.counters
    if unknown := counters.cannot_tell("CPU", "cpu_pct"):
        return unknown
    return _throttled(scene) or _crowded(scene) or _stolen(scene) or _calm(scene)


def _throttled(scene: EpisodeContext) -> Verdict | None:
    # A quota that bites all the time leaves no excess, so its whole time counts as well.
    counters = scene.counters
    throttled_s = sum(
        sample.means.get("server_throttled_ms", 0) * sample.interval_s / 1000
        for sample in counters.samples
    )
    if throttled_s < 0.4 * scene.size_s:
        return None
    unusual = counters.excess("server_throttled_ms") / 1000 >= 0.4 * scene.size_s
    return Verdict(
        "cpu",
        "high" if unusual else "medium",
        "throttled by its cgroup's CPU quota",
        (f"The server's cgroup was throttled for {duration_text(1000 * throttled_s)}.",),
        next_step="Raise or remove the CPU limit of its container or unit (cpu.max, CPUQuota=).",
    )


def _stolen(scene: EpisodeContext) -> Verdict | None:
    counters = scene.counters
    steal = counters.peak("steal_pct")
    if steal < 20 or counters.excess("steal_pct") / 100 < 0.25 * scene.size_s:
        return None
    return Verdict(
        "cpu",
        "high" if counters.worst("steal_pct") >= 40 and scene.size_s >= 0.25 else "medium",
        f"the hypervisor took {steal:.0f}% of the CPU",
        (f"Steal time reached {steal:.0f}%{counters.usually('steal_pct')}.",),
        next_step="Ask who else runs on the physical host, or check the instance's CPU credits.",
    )


def _crowded(scene: EpisodeContext) -> Verdict | None:
    counters, size_s = scene.counters, scene.size_s
    # A one-second mean dilutes a shorter episode.
    diluted = 1 if any(sample.peaks for sample in counters.samples) else min(1, max(size_s, 0.6))
    busy = max(counters.peak("cpu_pct"), counters.peak("core_max_pct") if _waited(scene) else 0)
    if busy < 90 * diluted or _waited(scene) is False:
        return None
    if _waited(scene) is None and counters.worst("nice_pct") >= 0.5 * counters.worst("cpu_pct"):
        return None
    queued = counters.peak("runnable") >= 3 * (counters.cores or 4)
    if counters.has("cpu_pressure_pct"):
        pressed = counters.peak("cpu_pressure_pct") >= 70 * diluted
        rose = counters.excess("cpu_pressure_pct") / 100 >= 0.4 * size_s
        # On a host that is always short of CPU, pressure has no room to rise. The queue has.
        longer = counters.worst("runnable") >= 2 * max(counters.usual("runnable") or 0, 1)
        if not pressed or not (rose or (longer and (queued or _waited(scene)))):
            return None
    elif not queued and not _waited(scene):
        return None
    # After a clean hole, the queue may be no more than the server catching up.
    slowed = scene.episode.peak_s >= 0.3 * size_s
    sure = slowed and (queued or bool(_waited(scene))) and counters.worst("cpu_pct") >= 75
    verdict = Verdict(
        "cpu",
        "high" if sure else "medium" if queued or size_s >= 0.25 else "low",
        _crowd_headline(scene),
        tuple(_crowd_evidence(scene)),
        next_step="Run batch work under nice or a CPU quota, or give the server more cores.",
    )
    return with_cpu_culprit(verdict, scene)


def _waited(scene: EpisodeContext) -> bool | None:
    """Whether the server's own threads stood in the run queue; None if that was not sampled."""
    if not scene.counters.has("server_runq_ms"):
        return None
    return scene.counters.excess("server_runq_ms") / 1000 >= 0.4 * scene.size_s


def _crowd_headline(scene: EpisodeContext) -> str:
    counters = scene.counters
    if counters.cores and counters.peak("runnable") > counters.cores:
        return f"{counters.peak('runnable'):.0f} runnable on {counted(counters.cores, 'core')}"
    return f"CPU {counters.peak('cpu_pct'):.0f}% busy"


def _crowd_evidence(scene: EpisodeContext) -> list[str]:
    counters = scene.counters
    text = f"CPU was {counters.peak('cpu_pct'):.0f}% busy{counters.usually('cpu_pct')}"
    if counters.has("runnable"):
        text += f", with up to {counters.peak('runnable'):.0f} tasks runnable"
    sentences = [text + "."]
    if counters.has("cpu_pressure_pct"):
        sentences.append(
            f"Tasks waited for a core {min(100, counters.peak('cpu_pressure_pct')):.0f}% of the "
            f"time{counters.usually('cpu_pressure_pct')}."
        )
    if _waited(scene):
        waited = duration_text(counters.excess("server_runq_ms"))
        sentences.append(f"The server's threads stood in the run queue for {waited} in all.")
    return sentences


def _calm(scene: EpisodeContext) -> RuledOut:
    counters = scene.counters
    busy = f"{counters.worst('cpu_pct'):.0f}% busy"
    if counters.worst("cpu_pct") < 75:
        return RuledOut(f"CPU: at most {busy}.")
    if _waited(scene) is False:
        return RuledOut(f"CPU: {busy}, but the server hardly waited for it.")
    if counters.worst("nice_pct") >= 0.5 * counters.worst("cpu_pct"):
        return RuledOut(f"CPU: {busy}, but with niced work, which gives way.")
    return RuledOut(f"CPU: {busy}, but with no unusual queue for it.")
