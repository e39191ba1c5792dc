"""Host readings during an episode, beside what they usually are."""

from collections.abc import Callable
from statistics import median

from lagscope.analysis.checks.finding import NotChecked
from lagscope.analysis.episodes import Episode
from lagscope.model.observations import HostSample
from lagscope.model.text import duration_text
from lagscope.model.timeline import Timeline

_USUAL_S = 60


class Counters:
    def __init__(self, episode: Episode, timeline: Timeline) -> None:
        live = any(source.title in ("host", "container") for source in timeline.sources_of("host"))
        # sysstat cuts its stamps to the second, so a sample may lie up to a second later.
        start, end = episode.start - (0.1 if live else 1), episode.end + 0.1
        self.samples = timeline.host_samples(start, end)
        self.interval_s = max((sample.interval_s for sample in self.samples), default=0)
        # A live sample is long only if lagscope was held up too, so it still fits the episode.
        self.coarse = not live and self.interval_s > max(2, 3 * episode.size_s)
        reach = _USUAL_S if live else max(_USUAL_S, min(4 * self.interval_s, 300))
        around = timeline.host_samples(start - reach, start)
        if len(around) < 5:
            around += timeline.host_samples(end, end + _USUAL_S)
        self._others = [sample for sample in around if sample not in self.samples]
        self.cores = max((len(sample.cores) for sample in self.samples), default=0)

    def has(self, name: str) -> bool:
        return any(name in sample.means for sample in self.samples)

    def worst(self, name: str) -> float:
        """The highest mean of one sample; 0 if there is none, so ask `has` before showing it."""
        return max((sample.means.get(name, 0) for sample in self.samples), default=0)

    def peak(self, name: str) -> float:
        """The same over 100 ms, where it was sampled so finely."""
        return max([self.worst(name), *(sample.peaks.get(name, 0) for sample in self.samples)])

    def usual(self, name: str) -> float | None:
        return self.usual_of(lambda sample: sample.means.get(name))

    def usual_of(self, read: Callable[[HostSample], float | None]) -> float | None:
        values = [value for sample in self._others if (value := read(sample)) is not None]
        return median(values) if values else None

    def excess(self, name: str) -> float:
        """The amount above the usual, summed over the seconds of the episode."""
        usual = self.usual(name) or 0
        return sum(
            max(0, sample.means.get(name, 0) - usual) * sample.interval_s for sample in self.samples
        )

    def usually(self, name: str, unit: str = "%") -> str:
        usual = self.usual(name)
        return "" if usual is None else f" (usually {usual:,.0f}{unit})"

    def cannot_tell(self, subject: str, *names: str) -> NotChecked | None:
        """Why none of these readings can speak for the episode, if so."""
        if not self.samples:
            return NotChecked(
                f"{subject}: no host counters for that moment; add a sysstat export, "
                "or run lagscope record."
            )
        if not any(map(self.has, names)):
            return NotChecked(f"{subject}: the counters do not include it.")
        if self.coarse:
            return NotChecked(
                f"{subject}: averages over {duration_text(1000 * self.interval_s)} "
                "prove nothing about this moment."
            )
        return None
