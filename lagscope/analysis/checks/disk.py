"""Was the server waiting on storage? A busy disk is not enough: its I/Os have to be slow."""

from collections.abc import Iterator

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.analysis.checks.culprit import moved_bytes, with_culprit
from lagscope.model.busy import BUSY
from lagscope.model.findings import Fact, Finding, Result, RuledOut
from lagscope.model.observations import HostSample
from lagscope.model.outliers import Confidence
from lagscope.model.readings import busiest_disk

_BUSY_PCT = BUSY["disk_util_pct"]


def check(context: EpisodeContext) -> Iterator[Result]:
    yield from _local_disks(context)
    counters, name = context.counters, "server_mount_blocked_ms"
    if seconds := counters.excess(name) / 1000:
        mount = next((wait.detail for wait in context.waits_of("blocked")), None)
        fact = Fact("disk.mount", mount=mount or "a network file system", time=seconds)
        yield Finding("disk", "high", seconds, counters.spans(name), [fact])


def _local_disks(context: EpisodeContext) -> Iterator[Result]:
    counters = context.counters
    unknown = counters.cannot_tell("Disk", "disk_util_pct")
    # A long average is only a hint, and counts only if the log agrees with it.
    may_hint = context.only_writes and context.episode.slow_ops >= 5
    if unknown and not (may_hint and counters.has("disk_util_pct")):
        yield unknown
        return
    sample = max(counters.samples, key=_waiting)
    name = busiest_disk(sample.disks) or "the disk"
    wait_ms = sample.means.get("disk_await_ms")
    usual_ms = counters.usual_of(lambda other: other.disks.get(name, {}).get("await_ms"))
    confidence, seconds = _explained(context, wait_ms or 0, usual_ms)
    if not seconds:
        busy = min(100, counters.worst("disk_util_pct"))
        calm = RuledOut("disk.idle" if busy < 1 else "disk.calm", busy=busy, wait=wait_ms or None)
        yield unknown or counters.unless_diluted("Disk", calm)
        return
    spans = counters.spans("disk_util_pct", "io_pressure_pct", "server_blocked_ms")
    if counters.total("disk_util_pct") / 100 < 0.25 * seconds:  # too idle to be what it waited for
        yield Finding("disk", "medium", seconds, spans, [Fact("disk.elsewhere", time=seconds)])
        return
    read, written = (sample.means.get(f"disk_{way}_bytes", 0) for way in ("read", "write"))
    fact = Fact(
        "disk.busy",
        disk=name,
        busy=counters.peak("disk_util_pct"),
        writes=context.episode.slow_ops if context.only_writes else None,
        wait=wait_ms or None,
        usual=usual_ms,
        read=read if read > written else None,
        written=written if written >= read else None,
        blocked=round(counters.excess("server_blocked_ms")) or None,
        interval=counters.interval_s if unknown else None,
    )
    finding = Finding("disk", "low" if unknown else confidence, seconds, spans, [fact])
    moved = sum(map(counters.excess, ("disk_read_bytes", "disk_write_bytes")))
    yield with_culprit(finding, context, moved_bytes, least=max(1e6, 0.1 * moved))


def _waiting(sample: HostSample) -> float:
    return sample.means.get("disk_util_pct", 0) * (1 + sample.means.get("disk_await_ms", 0))


def _explained(
    context: EpisodeContext, wait_ms: float, usual_ms: float | None
) -> tuple[Confidence, float]:
    counters = context.counters
    busy_s = max(counters.excess("disk_util_pct"), counters.excess("io_pressure_pct")) / 100
    if (counters.usual("disk_util_pct") or 0) >= _BUSY_PCT:  # which leaves no room for an excess
        busy_s = counters.total("disk_util_pct") / 100
    blocked_s = counters.excess("server_blocked_ms") / 1000
    slower = wait_ms / max(usual_ms or 1, 0.05)
    if wait_ms >= 5 and slower >= 5:
        if context.only_writes or blocked_s >= 0.1 * context.size_s:
            # Threads are sampled only now and then, so they were blocked for longer than was seen.
            seconds = max(blocked_s, busy_s if context.only_writes else min(busy_s, 2 * blocked_s))
            return "high" if counters.peak("disk_util_pct") >= _BUSY_PCT else "medium", seconds
        # If the server's threads were watched, none was waiting for I/O.
        return "low" if counters.has("server_blocked_ms") else "medium", busy_s
    if counters.worst("disk_util_pct") >= 95 and not wait_ms:  # no I/O completed at all
        return "medium", busy_s
    if blocked_s or not (context.only_writes and slower >= 2):
        return "medium", blocked_s
    return "low", busy_s
