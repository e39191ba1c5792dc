"""What can be said of an episode whatever its cause."""

import re
from collections import Counter
from collections.abc import Iterator
from math import inf

from lagscope.analysis.baselines import FLOOR_MS
from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.symptoms.kernel import LOSSY
from lagscope.model.etimes import Distribution
from lagscope.model.findings import Fact
from lagscope.model.observations import Operation
from lagscope.model.outliers import EVERYONE, During
from lagscope.model.text import counted
from lagscope.model.timeline import filled_seconds

_EVENTS_BEFORE_S = 30
_EVENTS_QUOTED = 3
_ALIKE_CHARACTERS = 50
_LEFT_OUT = re.compile(r"and [\d,]+ more line")  # the reader's own count, not a line of the log
_SHAPES_NAMED = _CODES_NAMED = 4
_SAMPLED_S = 60
_SHARED = 0.8
_TRAITS = ("client", "connection", "target", "shape")


def facts(context: EpisodeContext) -> Iterator[Fact]:
    """What the logs show. The first fact is the headline if no cause is found."""
    episode, timeline, traffic = context.episode, context.timeline, context.traffic
    yield _sign(context)
    if episode.errors and episode.sign != "errors" and not episode.shift:
        yield _errors(context)
    if episode.timeout_ms:
        yield Fact("log.timeout", time=episode.timeout_ms)
    written = timeline.covered["access"]  # a second that is still being logged would look low
    inner = [timeline.ops.get(s, 0) for s in context.seconds[1:-1] if written.contain(s, s + 1)]
    is_partial = any(each.slow_only for each in timeline.sources_of("access"))
    if silence := episode.longest_silence:
        name = "log.about_silent" if silence.estimated else "log.silent"
        name = name if silence.proven else "log.dip"
        yield Fact(name, time=min(episode.stall_s, silence.duration_s), rate=silence.usual_rate)
    elif traffic and inner and not is_partial:
        low = traffic.rate - max(traffic.rate / 2, 4 * traffic.deviation)
        yield Fact("log.fewer", usual=traffic.rate, rate=min(inner) if min(inner) < low else None)
    yield from _quoted(context)
    if episode.ongoing and not episode.shift:
        yield Fact("log.ongoing")
    hosts = dict.fromkeys(each.host or each.origin.source for each in timeline.sources_of("host"))
    # It goes without saying if the only server's own process was among what was measured.
    is_plain = not timeline.server and len(hosts) == 1 and context.counters.has("server_cpu_pct")
    if context.counters.samples and not is_plain:
        yield Fact("counters.whose", hosts=" and ".join(hosts) or None)


def _quoted(context: EpisodeContext) -> Iterator[Fact]:
    """The nearest lines of its other logs, and lagscope's own notes, each kind of them once."""
    start, sources = context.episode.start, context.timeline.sources
    facts: dict[str, Fact] = {}
    # A lock or a time down is told by its own finding.
    marks = [mark for mark in context.marks(_EVENTS_BEFORE_S) if not mark.wait]
    marks = [mark for mark in marks if not _LEFT_OUT.match(mark.text)]
    for mark in sorted(marks, key=lambda mark: abs(start - (mark.time or 0))):
        before_s = start - (mark.time or 0)
        kind = sources[mark.origin].kind if mark.origin in sources else "events"
        is_line = mark.kind == "event" and kind != "host"
        when = Fact("when.before", time=before_s) if before_s >= 1 else Fact("when.meanwhile")
        log = "error log" if kind == "events" else "log"
        if is_line or before_s <= 2:
            fact = Fact("log.event" if is_line else "log.note", when=when, log=log, text=mark.text)
            facts.setdefault(re.sub(r"\d+", "", mark.text)[:_ALIKE_CHARACTERS], fact)
    yield from list(facts.values())[:_EVENTS_QUOTED]


def _sign(context: EpisodeContext) -> Fact:
    episode = context.episode
    if shift := episode.shift:
        others = ", ".join(each.shape for each in episode.shifts[1 : 1 + _SHAPES_NAMED]) or None
        times = round(shift.now_ms / shift.usual_ms, 1) if shift.usual_ms else None
        tense = "is" if episode.ongoing else "was"
        return Fact("sign.shift", shift=shift, times=times, others=others, tense=tense)
    if episode.sign == "errors":
        return _errors(context)
    name = "log.writes" if context.only_writes and episode.slow_ops > 2 else "log.slow"
    if name == "log.slow" and context.counters.has("server_wait_ms"):
        name = "log.slow_watched"
    size_s = context.slowest.etime_s if context.slowest else None
    return Fact(name, size=size_s, usual=episode.usual_ms or None)


def _errors(context: EpisodeContext) -> Fact:
    codes = context.episode.error_codes.most_common(_CODES_NAMED)
    return Fact(
        "sign.errors",
        count=context.episode.errors,
        total=sum(cell.ops for cell in context.cells),
        codes=", ".join(str(code) for code, _ in codes) or None,
        each=", ".join(f"{count:,} with {code}" for code, count in codes) or None,
    )


def peak_ms(context: EpisodeContext) -> float | None:
    """The largest etime, even if it was not slow. Beside a stall, it shows what etime missed."""
    if context.slowest:
        return 1000 * context.slowest.etime_s
    peaks = [Distribution([cell.etimes]).peak_ms for cell in context.cells]
    # One that is longer than the whole incident is an ordinary slow request, and no part of it.
    most_ms = 1100 * context.size_s + FLOOR_MS if context.episode.stall_s else inf
    return max((ms for ms in peaks if ms is not None and ms <= most_ms), default=None)


def who_was_hit(context: EpisodeContext) -> str:
    episode = context.episode
    if context.stood_still:
        return EVERYONE
    if not episode.operations:
        waiting = [*(wait.waiting for wait in episode.waits), round(context.counters.worst(LOSSY))]
        return counted(max(waiting), "connection") if any(waiting) else ""
    connections = {each.operation.connection for each in episode.operations}
    if len(connections) == 1 and None not in connections:
        return f"conn {connections.pop()}"
    return counted(episode.slow_ops, "write" if context.only_writes else "op")


def readings_during(context: EpisodeContext) -> During:
    counters, episode, timeline = context.counters, context.episode, context.timeline

    def worst(name: str) -> float | None:
        return counters.worst(name) if counters.has(name) else None

    stops = context.stops_between(episode.start, episode.end)
    known = stops or timeline.covered["gc"].touch(episode.start, episode.end)
    gc_ms = 1000 * max((stop.duration_s for stop in stops), default=0) if known else None
    return During(gc_ms, worst("cpu_pct"), worst("disk_util_pct"), worst("disk_await_ms"))


def in_common(context: EpisodeContext) -> Iterator[Fact]:
    """Traits that most slow operations share, and that ordinary ones mostly lack."""
    episode, timeline = context.episode, context.timeline
    if episode.slow_ops < 2 or (context.stood_still and episode.slow_ops < 20):
        return
    slow_kinds = Counter(episode.slow_by_kind)
    yield from _standing_out(slow_kinds, context.kinds - slow_kinds, "kind")
    # The first operation of each second is a fair sample of the rest.
    seconds = filled_seconds(timeline.tallies, episode.start - _SAMPLED_S, episode.end)
    slow = [each.operation for each in episode.operations]
    firsts = map(timeline.tallies.first, seconds)
    ordinary = [each for each in firsts if each and each not in slow]
    for trait in _TRAITS:
        yield from _standing_out(_values(slow, trait), _values(ordinary, trait), trait)


def _values(operations: list[Operation], trait: str) -> Counter[str]:
    return Counter(getattr(operation, trait) or "" for operation in operations)


def _standing_out(slow: Counter[str], rest: Counter[str], trait: str) -> Iterator[Fact]:
    if slow.total() < 2 or rest.total() < 10:
        return
    value, count = slow.most_common(1)[0]
    share, rest_share = count / slow.total(), rest[value] / rest.total()
    # By chance alone, this would be seen in fewer than one episode in fifty.
    if value and share >= _SHARED and rest_share <= share / 2 and rest_share**count <= 0.02:
        many = Fact("many.all" if share == 1 else "many.most", share=100 * share)
        yield Fact(f"common.{trait}", many=many, value=value, rest=100 * rest_share)
