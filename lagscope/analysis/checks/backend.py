"""Did the server wait for another service, and what held that up in turn?

The wait shows in the log's upstream timers, or in the kernel's sockets. A back end on this host
is then put through the same checks as the server.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import inf

from lagscope.analysis.attribution import attribute
from lagscope.analysis.checks import cpu, disk, freeze, jvm, lock, memory, queue, restart
from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.checks.request import served_meanwhile
from lagscope.model.findings import Fact, Finding, Result, RuledOut, Span
from lagscope.model.outliers import Cause, Confidence
from lagscope.model.spans import time_within
from lagscope.model.waits import TROUBLES, Wait

# When one of these held a back end up, it is the cause. Anything else is its `backend_cause`.
_ROOTS: tuple[Cause, ...] = ("cpu", "disk", "memory", "queue", "restart")
_HALTS: tuple[Cause, ...] = ("stall", "lock", "restart", "gc", "safepoint")
_MOST_TIERS = 4
_MOSTLY = 0.7


def check(context: EpisodeContext) -> Iterator[Result]:
    timed, seen = None if context.path else _by_timers(context), _by_sockets(context)
    if found := timed or seen:
        waited, address = found
        if seen and not any(wait.address == address for wait in context.waits):
            address = seen[1]  # the log may know it by a name, and the kernel only by its address
        inner = _inside(context, address, waited) if len(context.path) < _MOST_TIERS else []
        if not context.path and served_meanwhile(context):
            # If one request was slow among quick ones, the cause is `request`, wherever it spent
            # the time.
            yield from (each for each in inner if each.confidence == "high" and _is_trouble(each))
        else:
            rest_s = waited.seconds - sum(each.seconds for each in inner)
            yield from [*inner, replace(waited, seconds=rest_s)] if rest_s > 0.001 else inner
    elif starved := list(_starved_peers(context)):
        yield from starved
    elif _was_watched(context):
        yield RuledOut("backend.calm")


def _starved_peers(context: EpisodeContext) -> Iterator[Finding]:
    """A wait of ordinary length counts too, if another process clearly starved that back end."""
    waits = [] if context.path else context.seen_at_peers()
    for address in {wait.address: None for wait in waits}:
        own = [wait for wait in waits if wait.address == address]
        waited = _waited_for(context, address, [(w.start, w.end) for w in own], own, "high")
        inner = _inside(context, address, waited)
        yield from (each for each in inner if each.confidence == "high" and each.culprit)


def check_failures(context: EpisodeContext) -> Iterator[Finding]:
    """Errors that a proxy passed on, or made because it got no answer."""
    failed = [cell for cell in context.cells if cell.server_errors]
    relayed = sum(c.server_errors for c in failed if c.backend or c.upstream_ns is not None)
    if relayed > sum(cell.server_errors for cell in failed) / 2:
        name, span = context.failing_backend, (context.episode.start, context.episode.end)
        fact = Fact("backend.failed", backend=context.name_of(name) if name else "its back ends")
        yield Finding("backend", "medium", inf, [span], [fact], path=(name,) if name else ())


def _is_trouble(finding: Finding) -> bool:
    return finding.culprit is not None or finding.backend_cause in _HALTS


def _was_watched(context: EpisodeContext) -> bool:
    """Whether the sockets were sampled often enough: a short wait can fall between two samples."""
    counters = context.counters
    is_seen = counters.worst("socket_looks") * context.size_s >= 2
    return is_seen and counters.has("server_backend_wait_ms") and bool(context.peers)


def _by_timers(context: EpisodeContext) -> tuple[Finding, str] | None:
    lost_s: dict[str, float] = defaultdict(float)
    for each in context.operations:
        lost_s[each.operation.backend or ""] += context.upstream_s(each)
    timed = [d for d in context.delays if d.placed and context.upstream_s(d.placed)]
    if not timed or not (slowest := timed[0].placed):
        return None
    address = max(lost_s, key=lost_s.__getitem__)
    # With several equally slow, to name one would mislead.
    named = address if address and lost_s[address] >= _MOSTLY * sum(lost_s.values()) else None
    operation = slowest.operation
    connect_s = (operation.connect_ns or 0) / 1e9
    facts = [
        Fact(
            "backend.timed" if named or len(lost_s) == 1 else "backend.all",
            backend=context.name_of(named) if named else "its back end",
            count=len(lost_s),
            time=min((operation.upstream_ns or 0) / 1e9, slowest.etime_s),
            size=slowest.etime_s,
            connect=connect_s if connect_s >= 0.25 * slowest.etime_s else None,
            first=operation.failed_backend,
        ),
        *(_beside_the_others(context, named) if named else ()),
    ]
    seconds = sum(context.upstream_s(each.placed) for each in timed if each.placed)
    spans = [(each.start, each.end) for each in timed]
    # A proxy that is itself held up reads the answer late, and counts that as upstream time.
    sure = len(context.operations) > 1 or any(wait.kind == "backend" for wait in context.waits)
    return Finding(
        "backend",
        "high" if sure else "medium",
        seconds,
        spans,
        facts,
        path=(named,) if named else (),
    ), address


def _beside_the_others(context: EpisodeContext, address: str) -> Iterator[Fact]:
    cells = [cell for cell in context.cells if cell.backend and cell.upstream_ns is not None]
    groups = [[cell for cell in cells if (cell.backend == address) == own] for own in (True, False)]
    if all(groups):
        own_s, others_s = (
            sum(cell.upstream_ns or 0 for cell in group) / sum(cell.ops for cell in group) / 1e9
            for group in groups
        )
        count = len({cell.backend for cell in groups[1]})
        yield Fact(
            "backend.compared",
            backend=context.name_of(address),
            own=own_s,
            count=count,
            others=others_s,
        )


def _by_sockets(context: EpisodeContext) -> tuple[Finding, str] | None:
    """Find the back end from the sockets.

    It has overdue answers, or is in trouble, or has a crowd waiting for it before any is overdue.
    """
    peers = context.peers
    overdue = [w for w in context.waits if w.kind == "backend" and w.via == context.address]
    overdue = [wait for wait in overdue if wait.address not in context.path]
    troubles = [wait for wait in context.waits if wait.kind in TROUBLES and wait.address in peers]
    crowds = context.crowds_at_peers()
    # Prefer clearer signs to a single overdue answer, which may be an ordinary slow query.
    waits = [wait for wait in overdue if wait.waiting > 1] + troubles or crowds or overdue
    if not waits:
        return None
    address = max(waits, key=lambda wait: wait.longest_ms * wait.waiting**0.5).address
    own = [wait for wait in waits if wait.address == address]
    spans = [context.span_of(wait) for wait in own]
    # Requests that wait for one of its connections go on waiting a little after it has recovered.
    spans += [
        context.span_of(wait)
        for wait in context.waits_of("unanswered")
        if time_within(spans, wait.start, wait.end) >= wait.duration_s / 2
    ]
    is_lone = waits is overdue and context.episode.slow_ops > 1
    confidence: Confidence = "medium" if is_lone or waits is crowds else "high"
    seen = [wait for wait in overdue + crowds if wait.address == address]
    return _waited_for(context, address, spans, seen, confidence), address


def _waited_for(
    context: EpisodeContext, address: str, spans: list[Span], seen: list[Wait], sure: Confidence
) -> Finding:
    worst = max(seen, key=lambda wait: wait.longest_ms, default=None)
    worst = worst and worst._replace(waiting=max(wait.waiting for wait in seen))
    fact = Fact("backend.sockets", backend=context.name_of(address), wait=worst)
    seconds = sum(time_within(spans, d.start, d.end) * d.density for d in context.delays)
    return Finding("backend", sure, seconds, spans, [fact], path=(address,))


def _inside(context: EpisodeContext, address: str, waited: Finding) -> list[Finding]:
    """Run the checks inside the back end, to see how much of the wait each one explains."""
    if not (inner := context.inside(address)):
        return []
    checks = [module.check for module in (memory, disk, cpu, restart, lock, queue)]
    checks += [freeze.stopped, jvm.check_backend, check]
    results = [result for each in checks for result in each(inner)]
    findings = [each for each in results if isinstance(each, Finding) and each.confidence != "low"]
    delays = [each for each in context.delays if time_within(waited.spans, each.start, each.end)]
    found = attribute(delays, findings)
    first = {each.cause: each for each in reversed(found.findings)}
    return [
        _seen_from_outside(first[cause], waited, inner, pct / 100)
        for cause, pct in found.shares
        if cause in first
    ]


def _seen_from_outside(
    inner: Finding, waited: Finding, inside: EpisodeContext, share: float
) -> Finding:
    address = inside.address
    names = {"who": "back end", "name": inside.name_of(address)}
    facts = [type(fact)(fact.name, **names | fact.values) for fact in inner.facts]
    is_root = inner.cause in _ROOTS
    return replace(
        waited,
        cause=inner.cause if is_root else "backend",
        confidence=inner.confidence if is_root else waited.confidence,
        seconds=share * waited.seconds,
        facts=[*waited.facts, *facts],
        culprit=inner.culprit,
        # Whoever waited for a halted back end could not have gone on, whatever else was short.
        exclusive=inner.cause in _HALTS and inner.confidence == "high",
        path=(address, *inner.path),
        backend_cause=inner.backend_cause or (None if inner.cause == "backend" else inner.cause),
    )
