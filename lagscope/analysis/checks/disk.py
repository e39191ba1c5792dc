"""Was the server waiting on storage?"""

from lagscope.analysis.checks.culprit import with_disk_culprit
from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.analysis.checks.finding import Finding, RuledOut
from lagscope.model.observations import HostSample
from lagscope.model.outliers import Confidence, Verdict
from lagscope.model.readings import busiest_disk
from lagscope.model.text import bytes_text, counted, duration_text

_NEXT_STEP = "Look for a backup, copy or snapshot at that time, and move it or slow it with ionice."


def check_disk(scene: EpisodeContext) -> Finding:
    counters = scene.counters
    unknown = counters.cannot_tell("Disk", "disk_util_pct")
    if unknown and not (counters.coarse and counters.has("disk_util_pct")):
        return unknown
    sample = max(counters.samples, key=_waiting)
    name = busiest_disk(sample.disks) or "the disk"
    wait_ms = sample.means.get("disk_await_ms", 0)
    usual_ms = counters.usual_of(lambda other: other.disks.get(name, {}).get("await_ms"))
    confidence = _confidence(scene, wait_ms, usual_ms)
    if unknown:  # a long average can only hint, and only where the log points the same way
        hinted = confidence and scene.only_writes and scene.episode.slow_ops >= 5
        return _verdict(scene, "low", sample, name, usual_ms) if hinted else unknown
    if confidence:
        return _verdict(scene, confidence, sample, name, usual_ms)
    busy = f"Disk: at most {min(100, counters.worst('disk_util_pct')):.0f}% busy"
    return RuledOut(f"{busy}, {duration_text(wait_ms)} per I/O." if wait_ms else f"{busy}.")


def _waiting(sample: HostSample) -> float:
    return sample.means.get("disk_util_pct", 0) * (1 + sample.means.get("disk_await_ms", 0))


def _confidence(scene: EpisodeContext, wait_ms: float, usual_ms: float | None) -> Confidence | None:
    """The device was busy for about as long as the episode, and its I/Os were slow."""
    counters, size_s = scene.counters, scene.size_s
    lost_s = max(counters.excess("disk_util_pct"), counters.excess("io_pressure_pct")) / 100
    always_busy = (counters.usual("disk_util_pct") or 0) >= 70
    blocked = counters.excess("server_blocked_ms") / 1000 >= 0.4 * size_s
    if lost_s < 0.4 * size_s and not always_busy and not blocked:
        return None
    slower = wait_ms / max(usual_ms or 1, 0.05)
    concerned = scene.only_writes or blocked
    if wait_ms >= 5 and slower >= 5:
        if concerned:
            return "high" if counters.peak("disk_util_pct") >= 60 else "medium"
        # The server's threads were watched, and none was waiting for I/O.
        return "low" if counters.has("server_blocked_ms") else "medium"
    hung = counters.worst("disk_util_pct") >= 95 and not wait_ms
    if blocked or hung:
        return "medium"
    return "low" if scene.only_writes and slower >= 2 else None


def _verdict(
    scene: EpisodeContext,
    confidence: Confidence,
    sample: HostSample,
    name: str,
    usual_ms: float | None,
) -> Verdict:
    counters, episode = scene.counters, scene.episode
    busy = f"{min(100, counters.peak('disk_util_pct')):.0f}% busy"
    victims = counted(episode.slow_ops, "write" if scene.only_writes else "operation")
    evidence = [f"{victims if episode.slow_ops else 'The server'} waited while {name} was {busy}."]
    headline = f"{name} {busy}"
    if wait_ms := sample.means.get("disk_await_ms"):
        usually = "" if usual_ms is None else f" (usually {duration_text(usual_ms)})"
        read, written = (sample.means.get(f"disk_{way}_bytes", 0) for way in ("read", "write"))
        moving = f"{'reading' if read > written else 'writing'} {bytes_text(max(read, written))}/s"
        evidence.append(f"{name} took {duration_text(wait_ms)} per I/O{usually}, {moving}.")
        headline += f", {duration_text(wait_ms)} per I/O"
    if blocked_ms := round(counters.excess("server_blocked_ms")):
        evidence.append(f"The server was blocked on I/O for {duration_text(blocked_ms)}.")
    if confidence == "low" and not counters.coarse:
        extra = duration_text(10 * counters.excess("disk_util_pct"))
        headline = f"{name} was busy for {extra} more than usual"
        evidence[0] = f"{victims if episode.slow_ops else 'The server'} waited, and {headline}."
    if counters.coarse:
        interval = duration_text(1000 * counters.interval_s)
        evidence.append(f"These are averages over {interval}, so they only hint at the disk.")
    verdict = Verdict("disk", confidence, headline, tuple(evidence), next_step=_NEXT_STEP)
    return with_disk_culprit(verdict, scene)
