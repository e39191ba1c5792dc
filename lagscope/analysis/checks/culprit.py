"""Which process took the CPU, the disk or the memory."""

from collections.abc import Callable

from lagscope.analysis.checks.episode_context import EpisodeContext
from lagscope.analysis.checks.finding import adding
from lagscope.model.observations import ProcessUse
from lagscope.model.outliers import Verdict
from lagscope.model.text import bytes_text, duration_text

_HARMLESS_NICE = 10
_LEAST_BYTES = 1_000_000
_BUSIEST_KEPT = 3


def moved_bytes(use: ProcessUse) -> int:
    return (use.read_bytes or 0) + (use.write_bytes or 0)


def busiest(scene: EpisodeContext) -> tuple[ProcessUse, ...]:
    by_cpu = sorted(scene.processes, key=lambda use: -use.cpu_s)[:_BUSIEST_KEPT]
    by_disk = sorted(filter(moved_bytes, scene.processes), key=moved_bytes, reverse=True)
    return tuple(dict.fromkeys(by_cpu + by_disk[:_BUSIEST_KEPT]))


def with_cpu_culprit(verdict: Verdict, scene: EpisodeContext) -> Verdict:
    def deed(use: ProcessUse) -> str:
        workers = f" in {use.processes} processes" if use.processes > 1 else ""
        nice = f" at nice {use.nice}" if use.nice else ""
        return f"used {duration_text(1000 * use.cpu_s)} of CPU{workers}{nice}"

    def weight(use: ProcessUse) -> float:
        return use.cpu_s if use.nice < _HARMLESS_NICE or use.is_server else 0

    return _blamed(verdict, scene, weight, 0.3 * scene.size_s, deed)


def with_disk_culprit(verdict: Verdict, scene: EpisodeContext) -> Verdict:
    def deed(use: ProcessUse) -> str:
        read, written = use.read_bytes or 0, use.write_bytes or 0
        return f"read {bytes_text(read)}" if read > written else f"wrote {bytes_text(written)}"

    moved = sum(map(scene.counters.excess, ("disk_read_bytes", "disk_write_bytes")))
    return _blamed(verdict, scene, moved_bytes, max(_LEAST_BYTES, 0.1 * moved), deed)


def with_memory_culprit(verdict: Verdict, scene: EpisodeContext) -> Verdict:
    def deed(use: ProcessUse) -> str:
        return f"grew by {bytes_text(use.grown_bytes)}"

    return _blamed(verdict, scene, lambda use: use.grown_bytes, 50 * _LEAST_BYTES, deed)


def _blamed(
    verdict: Verdict,
    scene: EpisodeContext,
    weight: Callable[[ProcessUse], float],
    least: float,
    deed: Callable[[ProcessUse], str],
) -> Verdict:
    top = max(scene.processes, key=lambda use: scene.beyond_usual(use, weight), default=None)
    if top is None:
        return _unnamed(verdict, "no process scan covers that moment; lagscope record keeps them")
    if weight(top) < least:
        return _unnamed(verdict, "none that lagscope could see used enough")
    if top.is_server:
        return adding(verdict, f"The server itself {deed(top)}, more than any other process.")
    named = f"{top.name} (pid {top.pid})"
    return adding(verdict, f"{named} {deed(top)}.")._replace(
        headline=f"{verdict.headline}; {named} {deed(top)}",
        next_step=f"Find out who runs {named}. {verdict.next_step}",
        culprit=top,
    )


def _unnamed(verdict: Verdict, reason: str) -> Verdict:
    return verdict._replace(not_checked=(*verdict.not_checked, f"Which process: {reason}."))
