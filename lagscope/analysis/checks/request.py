"""Was the operation expensive in itself, while others were served as usual?"""

from math import ceil, floor

from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.analysis.placing import Placed
from lagscope.model.observations import SLOTS_PER_SECOND
from lagscope.model.outliers import Verdict
from lagscope.model.text import duration_text

_LEAST_OTHERS = 3


def marked_expensive(scene: EpisodeContext) -> Verdict | None:
    """The server itself says that the slowest operation had no index to use."""
    slowest = scene.slowest
    if slowest is None or slowest.etime_s < 0.5 * scene.size_s:
        return None
    marked = next((each for each in scene.episode.operations if each.operation.unindexed), None)
    if marked is None or marked.etime_s < 0.5 * slowest.etime_s:
        return None
    others = _others_served(scene, marked)
    unharmed = not scene.stood_still and _few_were_slow(scene)
    return Verdict(
        "request",
        "high" if unharmed else "medium",
        "unindexed search" + ("; others unharmed" if unharmed and others else ""),
        (
            f"The server marked this {duration_text(1000 * marked.etime_s)} search as unindexed.",
            *filter(None, [others]),
        ),
        next_step="Index the attributes in its filter, or have the client narrow the search.",
    )


def slow_alone(scene: EpisodeContext) -> Verdict | None:
    slowest = scene.slowest
    if slowest is None or scene.stood_still or not _few_were_slow(scene):
        return None
    if (slowest.operation.queue_ns or 0) / 1e9 >= 0.5 * slowest.etime_s:
        return None
    if not (others := _others_served(scene, slowest)):
        return None
    worked_s = scene.counters.excess("server_cpu_pct") / 100
    worked = worked_s >= 0.5 * slowest.etime_s
    evidence = [others]
    if worked:
        evidence.append(f"The server used {duration_text(1000 * worked_s)} more CPU than usual.")
    return Verdict(
        "request",
        "high" if worked else "medium",
        f"slow {slowest.operation.kind}; others unharmed",
        tuple(evidence),
        next_step="Look at what it asks for: its filter, the size of its answer, or its back end.",
    )


def _few_were_slow(scene: EpisodeContext) -> bool:
    answered = sum(scene.timeline.ops.get(epoch, 0) for epoch in scene.seconds)
    return scene.episode.slow_ops <= max(3, 0.05 * answered)


def _others_served(scene: EpisodeContext, slow: Placed) -> str | None:
    """A sentence, if the log proves that traffic flowed in the midst of the operation."""
    if scene.traffic is None:
        return None
    answered, length_s = _answered_within(scene, slow)
    expected = scene.traffic.rate * length_s
    if answered < max(_LEAST_OTHERS, 0.5 * expected):
        return None
    return (
        f"Others were answered meanwhile, at {answered / length_s:,.0f}/s "
        f"(usually {scene.traffic.rate:,.0f}/s)."
    )


def _answered_within(scene: EpisodeContext, slow: Placed) -> tuple[int, float]:
    """Completions in the part of the operation that is certain whatever the blur of the stamps."""
    timeline = scene.timeline
    end = slow.operation.end
    tally = timeline.tallies.get(floor(end))
    if tally and tally.slots:
        first, beyond = (
            ceil((end - slow.etime_s + 0.2) * SLOTS_PER_SECOND),
            floor(end * SLOTS_PER_SECOND),
        )
        places = [
            divmod(slot, SLOTS_PER_SECOND) for slot in range(max(first, beyond - 600), beyond)
        ]
        tallies = ((timeline.tallies.get(epoch), slot) for epoch, slot in places)
        answered = sum(each.slots[slot] for each, slot in tallies if each and each.slots)
        return answered, len(places) / SLOTS_PER_SECOND
    seconds = range(max(ceil(end + 1 - slow.etime_s), floor(end) - 60), floor(end))
    return sum(timeline.ops.get(epoch, 0) for epoch in seconds), len(seconds)
