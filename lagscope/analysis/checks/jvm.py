"""Did the JVM hold its threads?"""

from typing import NamedTuple

from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.analysis.checks.finding import Finding, NotChecked, RuledOut, adding, at_most
from lagscope.model.observations import Stop
from lagscope.model.outliers import Verdict
from lagscope.model.spans import overlap
from lagscope.model.text import counted, duration_text

# Formats that only servers on a JVM write. Any other counts as one if it comes with a GC log.
_JVM_FORMATS = ("opendj", "opends", "oud", "ping", "dps", "tomcat", "jetty")
_EXPLAINS = 0.6


class _Reason(NamedTuple):
    words: tuple[str, ...]  # any of which, in lower case, marks it in a stop's name or trigger
    title: str
    next_step: str
    long_by_nature: bool = True


_REASONS = (
    _Reason(
        ("heapdump", "heap dump"),
        "a heap dump",
        "Find who ran jmap or jcmd, and take dumps from a server that is out of rotation.",
    ),
    _Reason(
        ("heapinspection", "heap inspection"),
        "a class histogram",
        "Find who runs jmap -histo or GC.class_histogram; monitoring scripts often do.",
    ),
    _Reason(
        ("system.gc", "diagnostic command", "jvmti", "explicit"),
        "a GC that was asked for",
        "The heap was not full: find the caller (jcmd, RMI, a script), "
        "or set -XX:+ExplicitGCInvokesConcurrent.",
    ),
    _Reason(
        ("threaddump", "printthreads", "finddeadlocks", "getallstacktraces", "threadsnapshot"),
        "a thread dump",
        "Find the profiler or script that takes thread dumps, and have it do so less often.",
    ),
    _Reason(
        ("metadata",),
        "a GC for class metadata",
        "Raise -XX:MetaspaceSize, and check that classes are not being leaked.",
    ),
    _Reason(
        ("full", "degenerated", "concurrent mode failure", "promotion failed"),
        "a full GC",
        "The heap filled up: compare what survives with -Xmx, then enlarge the heap "
        "or shrink the caches in it.",
    ),
)
_YOUNG = _Reason(
    ("young", "parnew", "defnew", "scavenge", "collectforallocation", "allocation failure"),
    "a young GC",
    "For shorter pauses lower -XX:MaxGCPauseMillis, shrink the young generation, or use ZGC.",
    long_by_nature=False,
)
_OTHER_GC = _YOUNG._replace(title="a GC pause")
_OTHER_SAFEPOINT = _Reason(
    (), "a safepoint", "Log with -Xlog:safepoint* to see what asks for it.", long_by_nature=False
)


def stops_of(scene: EpisodeContext) -> tuple[list[Stop], float]:
    """The stops behind the size of the episode, longest first, and the share that they explain."""
    episode, slowest = scene.episode, scene.slowest
    if slowest and slowest.etime_s >= 0.8 * episode.stall_s:
        stops, share = list(slowest.stops), slowest.stopped_s / max(slowest.etime_s, 1e-9)
    else:
        stops = list(episode.long_stops)
        if hole := episode.longest_hole:
            blur = 1 if hole.estimated else 0.25
            near = scene.timeline.stops.between(hole.start - blur, hole.end + blur)
            stops = [stop for stop in near if stop.kind != "allocation"] or stops
        share = sum(stop.duration_s for stop in stops) / scene.size_s
        if hole and share < 1:  # a hole's length is known only roughly
            share *= scene.size_s / max(scene.size_s - (0.4 if hole.estimated else 0.1), 0.15)
    notable = [stop for stop in stops if stop.duration_s >= 0.01 * scene.size_s]
    return sorted(notable, key=lambda stop: -stop.duration_s), min(share, 1)


def was_kept_waiting(stop: Stop) -> bool:
    """Whether the stop may have been long only because the host held the JVM up."""
    if (stop.reaching_s or 0) >= 0.5 * stop.duration_s:
        return True
    if stop.cpu_s is not None:
        # A stop that would have hurt in any case is blamed unless it hardly ran at all.
        share = 0.15 if _reason_for(stop).long_by_nature else 0.5
        return stop.cpu_s + 0.02 < share * stop.duration_s  # the log rounds CPU time to 10 ms
    return not _reason_for(stop).long_by_nature


def check_jvm(scene: EpisodeContext) -> Finding:
    stops, share = stops_of(scene)
    if stops and share >= _EXPLAINS:
        return _verdict(scene, stops, share)
    return _allocation_stall(scene) or _not_the_jvm(scene, stops)


def _reason_for(stop: Stop) -> _Reason:
    text = f"{stop.name} {stop.trigger}".lower()
    for reason in (*_REASONS, _YOUNG):
        if any(word in text for word in reason.words):
            return reason
    return _OTHER_GC if stop.kind == "gc" else _OTHER_SAFEPOINT


def _verdict(scene: EpisodeContext, stops: list[Stop], share: float) -> Verdict:
    stop, reason = stops[0], _reason_for(stops[0])
    title = reason.title
    if "asked for" in title and "full" in stop.name.lower():
        title = "a full GC that was asked for"
    names = ", ".join(filter(None, (stop.name, stop.trigger)))
    stopped = duration_text(1000 * min(sum(each.duration_s for each in stops), scene.size_s))
    size = duration_text(1000 * scene.size_s)
    others = f" and {counted(len(stops) - 1, 'shorter stop')}" if len(stops) > 1 else ""
    verdict = Verdict(
        "gc" if stop.kind == "gc" else "safepoint",
        "high" if share >= 0.75 else "medium",
        title.removeprefix("a ")
        + (f" ({stop.trigger or stop.name})" if _says_more(stop, reason) else ""),
        (
            f"{size}: {'all' if stopped == size else stopped} of it inside {title}"
            f"{f' ({names})' if names else ''}{others}.",
        ),
        next_step=reason.next_step,
    )
    if (stop.reaching_s or 0) >= 0.5 * stop.duration_s:
        reaching = duration_text(1000 * (stop.reaching_s or 0))
        return adding(
            at_most(verdict, "medium"), f"{reaching} went on waiting for threads to halt."
        )
    if stop.cpu_s is not None and was_kept_waiting(stop):
        used = duration_text(1000 * stop.cpu_s)
        return adding(
            at_most(verdict, "medium"),
            f"The collector used only {used} of CPU in that time, so it was itself kept waiting.",
        )
    return verdict


def _says_more(stop: Stop, reason: _Reason) -> bool:
    if reason is _OTHER_SAFEPOINT:
        return bool(stop.name)
    return bool(stop.trigger) and "GC" in reason.title and reason is not _YOUNG


def _allocation_stall(scene: EpisodeContext) -> Verdict | None:
    episode = scene.episode
    near = scene.timeline.stops.between(episode.start - 1, episode.end + 1)
    stalls = [stop for stop in near if stop.kind == "allocation"]
    longest = max(stalls, key=lambda stop: stop.duration_s, default=None)
    if longest is None or not 0.5 <= longest.duration_s / scene.size_s <= 2:
        return None
    inside = overlap(episode.start, episode.end, longest.start, longest.end)
    return Verdict(
        "gc",
        "high" if inside >= 0.75 * scene.size_s else "medium",
        "threads waited for the collector to free memory",
        (
            f"{counted(len(stalls), 'allocation stall')}, the longest "
            f"{duration_text(1000 * longest.duration_s)}.",
        ),
        next_step="The collector cannot keep up: enlarge the heap, or raise -XX:ConcGCThreads.",
    )


def _not_the_jvm(scene: EpisodeContext, stops: list[Stop]) -> Finding:
    timeline, episode = scene.timeline, scene.episode
    logs = timeline.sources_of("gc")
    if not logs:
        formats = [source.format for source in timeline.sources_of("access")]
        if any(name.startswith(_JVM_FORMATS) for name in formats):
            return NotChecked("JVM stops: no GC log was given.")
        return None
    if all(log.stops == "none" for log in logs):
        return NotChecked(
            "JVM stops: this GC log leaves out pauses; lagscope doctor has the flags."
        )
    if not timeline.covered["gc"].contain(episode.start, episode.end):
        return NotChecked("JVM stops: the GC log does not cover that moment.")
    if any(log.anchor_is_guess for log in logs):
        return NotChecked(
            "JVM stops: none matches, but the GC log's times are a guess (--jvm-start)."
        )
    if all(log.stops != "safepoint" for log in logs):
        return NotChecked("Safepoints: no collection matches, but the GC log has no other stops.")
    stopped_s = sum(stop.duration_s for stop in stops)
    if stopped_s >= 0.005:
        return RuledOut(f"JVM: stopped for only {duration_text(1000 * stopped_s)} of it.")
    return RuledOut("JVM: no stop of that length.")
