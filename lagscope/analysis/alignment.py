"""Notices when a GC log and an access log disagree about the time."""

from collections import deque
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

from lagscope.model.observations import Source, Stop
from lagscope.model.outliers import Outlier
from lagscope.model.text import duration_text
from lagscope.model.timeline import Timeline

_LONG_ENOUGH_S = 0.1
_PAUSES_KEPT = 300
_SAME_OFFSET_S = 0.75
_LEAST_MATCHES = 3
# A smaller offset could be due to stamps of whole seconds alone.
_LEAST_OFFSET_S = 1.5


class Pause(NamedTuple):
    end: float
    duration_s: float
    error_s: float = 0.02


class Alignment:
    """Remembers the long JVM stops, which outlast the timeline's own memory."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._stops: deque[Pause] = deque(maxlen=_PAUSES_KEPT)

    def add(self, stop: Stop) -> None:
        if stop.duration_s >= _LONG_ENOUGH_S and stop.kind != "allocation":
            self._stops.append(Pause(stop.end, stop.duration_s))

    def complaint(self, outliers: Iterable[Outlier]) -> str | None:
        timeline = self._timeline
        access, gc = (timeline.covered[kind].extent for kind in ("access", "gc"))
        if access is None or gc is None:
            return None
        log = timeline.sources_of("gc")[0]
        pauses, explained = [], 0
        for outlier in sorted(outliers, key=lambda each: -each.size_ms)[:_PAUSES_KEPT]:
            if outlier.verdict.cause in ("gc", "safepoint"):
                explained += bool(outlier.slow_ops)
            elif outlier.peak_ms and outlier.peak_ms >= 0.5 * outlier.size_ms:
                pauses.append(Pause(outlier.end, outlier.peak_ms / 1000))
            else:  # a silence gives the length only roughly
                pauses.append(Pause(outlier.end, outlier.size_ms / 1000, error_s=0.25))
        matches, offset_s = _steady_offset(pauses, self._stops)
        if matches >= max(_LEAST_MATCHES, 2 * explained) and abs(offset_s) >= _LEAST_OFFSET_S:
            return (
                f"{log.path}: {matches} of its JVM pauses match gaps in the access log, but "
                f"{duration_text(1000 * abs(offset_s))} too {'early' if offset_s > 0 else 'late'}: "
                f"add --for {log.path} shift={offset_s:+.1f}s"
            )
        if not access.touches(*gc):
            gap_s = max(access.start - gc.end, gc.start - access.end)
            side = "ends {} before" if gc.end <= access.start else "begins {} after"
            return (
                f"{log.path} does not overlap the access log: it "
                f"{side.format(duration_text(1000 * gap_s))} it; if they cover the same hours, "
                f"{_remedy(log)}"
            )
        return None


def _remedy(log: Source) -> str:
    if log.anchor_is_guess:
        return "say when the JVM started with --jvm-start"
    return f"set --log-tz, or move it with --for {log.path} shift=D"


def _steady_offset(pauses: list[Pause], stops: Iterable[Pause]) -> tuple[int, float]:
    """The clock offset that lines up the most JVM stops with pauses in the log, and their count."""
    offsets = sorted(
        (pause.end - stop.end, number)
        for stop in stops
        for number, pause in enumerate(pauses)
        if abs(pause.duration_s - stop.duration_s) <= pause.error_s + 0.05 * stop.duration_s
    )
    best, first = (0, 0.0), 0
    for last, (offset, _) in enumerate(offsets):
        while offset - offsets[first][0] > 2 * _SAME_OFFSET_S:
            first += 1
        close = offsets[first : last + 1]
        if len(close) > best[0] and (matches := len({number for _, number in close})) > best[0]:
            best = matches, median(each for each, _ in close)
    # Among many pauses a few agree by chance.
    return best if best[0] >= 0.25 * len({number for _, number in offsets}) else (0, 0)
