"""Which process took the CPU, the disk or the memory."""

from collections.abc import Callable
from dataclasses import replace

from lagscope.analysis.checks.context import EpisodeContext
from lagscope.model.findings import Fact, Finding, NotChecked
from lagscope.model.observations import ProcessScan, ProcessUse

_USUAL_S = 20
_BUSIEST_KEPT = 3


def moved_bytes(use: ProcessUse) -> int:
    return (use.read_bytes or 0) + (use.write_bytes or 0)


def busiest(context: EpisodeContext) -> tuple[ProcessUse, ...]:
    used = _totals(_scans(context, context.episode.start, context.episode.end)).values()
    by_cpu = sorted(used, key=lambda use: -use.cpu_s)[:_BUSIEST_KEPT]
    by_disk = sorted(filter(moved_bytes, used), key=moved_bytes, reverse=True)
    return tuple(dict.fromkeys(by_cpu + by_disk[:_BUSIEST_KEPT]))


def with_culprit(
    finding: Finding, context: EpisodeContext, amount: Callable[[ProcessUse], float], least: float
) -> Finding:
    """Name the process whose use rose most. One that was just as busy before is not the cause."""
    during = _scans(context, context.episode.start, context.episode.end)
    before = _scans(context, during[0].start - _USUAL_S, during[0].start) if during else []
    scale = (during[-1].end - during[0].start) / (before[-1].end - before[0].start) if before else 0
    usual = {key: scale * amount(use) for key, use in _totals(before).items()}
    used = _totals(during).values()
    risen = {use: amount(use) - usual.get((use.pid, use.name), 0) for use in used}
    top = max(risen, key=risen.__getitem__, default=None)
    if top is None or amount(top) < least or risen[top] < least / 2:
        unknown = NotChecked("culprit.none" if top else "culprit.no_scan", subject="Which process")
        return replace(finding, facts=(*finding.facts, unknown))
    name = "culprit.server" if top.is_server else "culprit.other"
    fact = Fact(name, deed=_deed(finding, top), took=Fact(f"took.{finding.cause}"), use=top)
    return replace(finding, facts=(*finding.facts, fact), culprit=None if top.is_server else top)


def _deed(finding: Finding, use: ProcessUse) -> Fact:
    read, written = use.read_bytes or 0, use.write_bytes or 0
    if finding.cause == "disk":
        return Fact("deed.read" if read > written else "deed.wrote", amount=max(read, written))
    workers = use.processes if use.processes > 1 else None
    return Fact(f"deed.{finding.cause}", use=use, workers=workers, nice=use.nice or None)


def _scans(context: EpisodeContext, start: float, end: float) -> list[ProcessScan]:
    return [scan for scan in context.timeline.scans if scan.start < end and scan.end > start]


def _totals(scans: list[ProcessScan]) -> dict[tuple[int, str], ProcessUse]:
    # The entry for a parent's short-lived children has the parent's pid, under another name.
    used: dict[tuple[int, str], ProcessUse] = {}
    for use in (use for scan in scans for use in scan.busiest):
        key = use.pid, use.name
        used[key] = _added(used[key], use) if key in used else use
    return used


def _added(one: ProcessUse, other: ProcessUse) -> ProcessUse:
    def total(first: int | None, second: int | None) -> int | None:
        return None if first is None and second is None else (first or 0) + (second or 0)

    return other._replace(
        cpu_s=one.cpu_s + other.cpu_s,
        read_bytes=total(one.read_bytes, other.read_bytes),
        write_bytes=total(one.write_bytes, other.write_bytes),
        processes=max(one.processes, other.processes),
        grown_bytes=one.grown_bytes + other.grown_bytes,
        major_faults=one.major_faults + other.major_faults,
    )
