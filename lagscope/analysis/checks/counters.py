"""Host readings during an episode, beside what they usually are."""

from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from lagscope.analysis.episodes import Episode
from lagscope.model.findings import Fact, NotChecked, RuledOut, Span
from lagscope.model.observations import HostSample
from lagscope.model.timeline import Timeline

_USUAL_S = 60


class Level(NamedTuple):
    peak: float
    usual: float | None


class Counters:
    def __init__(self, episode: Episode, timeline: Timeline, backend: str = "") -> None:
        """With a back end's address, the `server_` readings are that back end's."""
        live = any(source.title in ("host", "container") for source in timeline.sources_of("host"))
        # sysstat cuts its stamps to the second, so a sample may lie up to a second later.
        self._lag_s = 0.1 if live else 1
        start, end = episode.start - self._lag_s, episode.end + 0.1
        self.samples = timeline.host_samples(start, end)
        self.interval_s = max((sample.interval_s for sample in self.samples), default=0)
        # A live sample is long only if lagscope was held up too, so it still fits the episode.
        self._diluted = not live and self.interval_s > 3 * episode.size_s
        self.coarse = self._diluted and self.interval_s > 2
        reach = _USUAL_S if live else max(_USUAL_S, min(4 * self.interval_s, 300))
        around = timeline.host_samples(start - reach, start)
        if len(around) < 5:
            around += timeline.host_samples(end, end + _USUAL_S)
        self._others = [sample for sample in around if sample not in self.samples]
        if backend:
            self.samples = [_of_backend(sample, backend) for sample in self.samples]
            self._others = [_of_backend(sample, backend) for sample in self._others]
        self.cores = max((len(sample.cores) for sample in self.samples), default=0)

    def has(self, name: str) -> bool:
        return any(name in sample.means for sample in self.samples)

    def worst(self, name: str) -> float:
        """The highest mean of any one sample. It is 0 without samples, so check `has` first."""
        return max((sample.means.get(name, 0) for sample in self.samples), default=0)

    def peak(self, name: str) -> float:
        """The same over 100 ms, where it was sampled so finely."""
        return max([self.worst(name), *(sample.peaks.get(name, 0) for sample in self.samples)])

    def usual(self, name: str) -> float | None:
        return self.usual_of(lambda sample: sample.means.get(name))

    def usual_of(self, read: Callable[[HostSample], float | None]) -> float | None:
        values = [value for sample in self._others if (value := read(sample)) is not None]
        return median(values) if values else None

    def rose(self, name: str, times: float, least: float) -> bool:
        return self.worst(name) >= max(times * (self.usual(name) or 0), least)

    def excess(self, name: str) -> float:
        """The amount above the usual, summed over the seconds of the episode."""
        return self.total(name, above=self.usual(name) or 0)

    def total(self, name: str, above: float = 0) -> float:
        return sum(max(0, s.means.get(name, 0) - above) * s.interval_s for s in self.samples)

    def spans(self, *names: str) -> list[Span]:
        """When one of these readings was well above its usual; if none was, all the time."""
        usual = {name: self.usual(name) or 0 for name in names}
        bars = {name: low + 0.1 * (self.worst(name) - low) for name, low in usual.items()}
        high = [s for s in self.samples if any(s.means.get(n, 0) > bar for n, bar in bars.items())]
        return [(s.epoch, s.epoch + s.interval_s + self._lag_s) for s in high or self.samples]

    def own_or_hosts(self, name: str) -> str:
        """Prefer the reading of the server's own cgroup, which idle cores do not dilute."""
        return f"server_{name}" if self.has(f"server_{name}") else name

    def level(self, name: str) -> Level | None:
        return Level(self.peak(name), self.usual(name)) if self.has(name) else None

    def cannot_tell(self, subject: str, *names: str) -> NotChecked | None:
        """Why these readings cannot be used for this episode, if they cannot."""
        if not self.samples:
            return NotChecked("counters.none", subject=subject)
        if not any(map(self.has, names)):
            return NotChecked("counters.without", subject=subject)
        return self._too_coarse(subject) if self.coarse else None

    def unless_diluted(self, subject: str, result: RuledOut) -> RuledOut | NotChecked:
        """A long average cannot rule out a short shortage, so that is "not checked"."""
        return self._too_coarse(subject) if self._diluted else result

    def unless_limited_unseen(self, subject: str, result: Fact) -> Fact:
        """If the server's cgroup is hidden, a calm host does not rule out its limits."""
        hidden = self.worst("server_cgroup_hidden")
        return NotChecked("counters.cgroup_hidden", subject=subject) if hidden else result

    def _too_coarse(self, subject: str) -> NotChecked:
        return NotChecked("counters.coarse", subject=subject, interval=self.interval_s)


def _of_backend(sample: HostSample, address: str) -> HostSample:
    means = {name: value for name, value in sample.means.items() if not name.startswith("server_")}
    for backend in sample.backends:
        if backend.address == address:
            means |= backend.readings
    return sample._replace(means=means)
