"""What can be said of an episode whatever its cause."""

from collections import Counter
from collections.abc import Iterator

from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.model.observations import Operation
from lagscope.model.outliers import During
from lagscope.model.text import counted, duration_text
from lagscope.model.timeline import filled_seconds

_EVENTS_BEFORE_S = 30
_EVENTS_QUOTED = 3
_SAMPLED_S = 60
_SHARED = 0.8
_TRAITS = {
    "client": "came from",
    "connection": "were on connection",
    "target": "were under",
    "shape": "looked like",
}


def log_evidence(scene: EpisodeContext) -> Iterator[str]:
    episode = scene.episode
    if hole := episode.longest_hole:
        about = "about " if hole.estimated else ""
        yield (
            f"Nobody was answered for {about}{duration_text(1000 * episode.stall_s)}, "
            f"in a log that usually has {hole.usual_rate:,.0f} results a second."
        )
    elif scene.traffic and (
        inner := [each for each in scene.seconds[1:-1] if scene.timeline.knows("access", each)]
    ):
        least = min(scene.timeline.ops.get(epoch, 0) for epoch in inner)
        if least < min(0.5 * scene.traffic.rate, scene.traffic.rate - 4 * scene.traffic.deviation):
            yield f"Throughput fell from about {scene.traffic.rate:,.0f}/s to {least:,}/s."
    if scene.slowest:
        queued_s = (scene.slowest.operation.queue_ns or 0) / 1e9
        if queued_s >= 0.5 * scene.slowest.etime_s > 0:
            yield f"The slowest spent {duration_text(1000 * queued_s)} waiting for a worker thread."
    yield from _events(scene)


def _events(scene: EpisodeContext) -> Iterator[str]:
    start, end = scene.episode.start, scene.episode.end
    near = []
    for mark in reversed(scene.timeline.marks):
        reach = _EVENTS_BEFORE_S if mark.kind == "event" else 2
        if mark.time is not None and start - reach <= mark.time <= end + 1:
            near.append((start - mark.time, mark))
    for before_s, mark in sorted(near, key=lambda pair: abs(pair[0]))[:_EVENTS_QUOTED]:
        when = f"{before_s:.0f} s before" if before_s >= 1 else "Meanwhile"
        teller = "the error log said" if mark.kind == "event" else "lagscope noted"
        yield f"{when}, {teller}: {mark.text}"


def who_was_hit(scene: EpisodeContext) -> str:
    episode = scene.episode
    if scene.stood_still or not episode.operations:
        return "everyone"
    connections = {each.operation.connection for each in episode.operations}
    if len(connections) == 1 and None not in connections:
        return f"conn {connections.pop()}"
    return counted(episode.slow_ops, "write" if scene.only_writes else "op")


def readings_during(scene: EpisodeContext) -> During:
    counters, episode, timeline = scene.counters, scene.episode, scene.timeline

    def worst(name: str) -> float | None:
        return counters.worst(name) if counters.has(name) else None

    stops = [
        stop
        for stop in timeline.stops.between(episode.start, episode.end)
        if stop.kind != "allocation"
    ]
    known = stops or timeline.covered["gc"].touch(episode.start, episode.end)
    gc_ms = 1000 * max((stop.duration_s for stop in stops), default=0) if known else None
    return During(gc_ms, worst("cpu_pct"), worst("disk_util_pct"), worst("disk_await_ms"))


def in_common(scene: EpisodeContext) -> Iterator[str]:
    """Traits that most slow operations share, and that ordinary ones mostly lack."""
    episode, timeline = scene.episode, scene.timeline
    if episode.slow_ops < 2 or (scene.stood_still and episode.slow_ops < 20):
        return
    every: Counter[str] = Counter()
    for epoch in filled_seconds(timeline.tallies, scene.seconds.start - 1, scene.seconds.stop + 1):
        every.update({name: kind.ops for name, kind in timeline.tallies[epoch].kinds.items()})
    slow_kinds = Counter(episode.slow_by_kind)
    yield from _standing_out(slow_kinds, every - slow_kinds, "were")
    # The first operation of each second is a fair sample of the rest.
    seconds = filled_seconds(timeline.tallies, episode.start - _SAMPLED_S, episode.end)
    slow = [each.operation for each in episode.operations]
    firsts = (timeline.tallies[epoch].first for epoch in seconds)
    ordinary = [each for each in firsts if each and each not in slow]
    for trait, words in _TRAITS.items():
        yield from _standing_out(_values(slow, trait), _values(ordinary, trait), words)


def _values(operations: list[Operation], trait: str) -> Counter[str]:
    return Counter(getattr(operation, trait) or "" for operation in operations)


def _standing_out(slow: Counter[str], rest: Counter[str], words: str) -> Iterator[str]:
    if slow.total() < 2 or rest.total() < 10:
        return
    value, count = slow.most_common(1)[0]
    share, rest_share = count / slow.total(), rest[value] / rest.total()
    # By chance alone, this would be seen in fewer than one episode in fifty.
    if value and share >= _SHARED and rest_share <= share / 2 and rest_share**count <= 0.02:
        many = "All" if share == 1 else f"{share:.0%} of"
        yield f"{many} the slow operations {words} {value}, against {rest_share:.0%} of the rest."
