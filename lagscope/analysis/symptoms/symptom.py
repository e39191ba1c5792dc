"""What a symptom is, and the evidence in which each kind of them is looked for."""

from collections import Counter
from collections.abc import Container, Sequence
from math import floor
from typing import NamedTuple

from lagscope.analysis.baselines import BLOCK_S, Baseline, Baselines
from lagscope.analysis.periods import Period, periods_of
from lagscope.analysis.placing import Placed, place, search_span
from lagscope.analysis.silence import Silence, Silences, is_slow_only
from lagscope.model.observations import Operation, Stop, Tally
from lagscope.model.tallies import cells_of
from lagscope.model.timeline import Timeline
from lagscope.model.waits import Wait, is_own_stop
from lagscope.model.where import Where

LONGEST_EPISODE_S = 300
_DUMP_TOLD_WITHIN_S = 6


class Shift(NamedTuple):
    """A lasting slowdown of one shape."""

    shape: str
    usual_ms: float
    now_ms: float
    ops: int  # the requests that showed it


class Loss(NamedTuple):
    """One second of packet loss, which delays clients without showing in any etime."""

    retransmits: float
    lost_s: float  # how much of the second's usual traffic went missing


class Slow(NamedTuple):
    """The key under which slow requests are counted."""

    epoch: int
    kind: str
    shape: str


class Symptom(NamedTuple):
    """Slow or failed requests, a silence, a long stop, lost packets, a wait or a shift."""

    start: float
    end: float
    epoch: int  # the second in which the timeline holds it
    placed: tuple[Placed, ...] = ()  # the slow requests that the log's reader described
    slow: Counter[Slow] = Counter()
    baselines: tuple[tuple[str, Baseline], ...] = ()  # of the slow shapes
    errors: int = 0
    silence: Silence | None = None
    stop: Stop | None = None
    loss: Loss | None = None
    wait: Wait | None = None
    shift: Shift | None = None
    blur_s: float = 0  # how far off it may be, either way
    bridge_s: float = 0  # the next such symptom of the same incident may be this much later
    ongoing: bool = False

    @property
    def is_one_request(self) -> bool:
        return self.slow.total() == 1 and not any(each.stops for each in self.placed)


def block_of(time: float) -> int:
    return floor(time) // BLOCK_S * BLOCK_S


class Evidence:
    """One server's timeline as the searches for symptoms see it, during one revision."""

    def __init__(
        self,
        timeline: Timeline,
        silences: Silences | None,
        baselines: Baselines,
        expected: Sequence[Where],
    ) -> None:
        self.timeline = timeline
        self.silences = silences
        self.baselines = baselines
        self.expected = expected
        steps = [source.stamp_step_s for source in timeline.sources_of("access")]
        self.stamp_step_s = max(steps, default=1)
        self.slow_only = is_slow_only(timeline)
        self._described: dict[int, dict[str, list[Operation]]] = {}
        self._seconds: dict[int, dict[int, list[Period]]] = {}

    def seconds(self, start: float, end: float) -> dict[int, list[Period]]:
        """Each second's shapes. This is expensive, so it is used only for suspicious time."""
        found: dict[int, list[Period]] = {}
        for block in range(block_of(max(start, self.timeline.kept_from)), floor(end) + 1, BLOCK_S):
            if block not in self._seconds:
                self._seconds[block] = periods_of(self.timeline, block, block + BLOCK_S, 1)
            found |= {at: each for at, each in self._seconds[block].items() if start <= at < end}
        return found

    def examples(self, epoch: int, shape: str) -> list[Operation]:
        """The shape's requests that were described, slowest first."""
        if (tally := self.timeline.tallies.get(epoch)) is None:
            return []
        if epoch not in self._described:
            shapes = {cell.shape or "" for cell in cells_of(tally)}
            by_shape = self._described[epoch] = {}
            for each in described(tally):
                by_shape.setdefault(shape_of(each, shapes), []).append(each)
        return self._described[epoch].get(shape, [])

    def is_expected(self, operation: Operation) -> bool:
        return any(condition.matches(operation) for condition in self.expected)

    def is_excused(self, epoch: int, shape: str) -> bool:
        """Whether --expect covers all that is known of the shape's requests in that second."""
        examples = self.examples(epoch, shape) if self.expected else []
        return bool(examples) and all(map(self.is_expected, examples))

    def placed(self, operation: Operation, epoch: int) -> Placed:
        start, end = search_span(operation, self.stamp_step_s)
        start, end = max(start, epoch - LONGEST_EPISODE_S), min(end, epoch + LONGEST_EPISODE_S)
        stops = self.timeline.stops.between(start, end)
        stops = [stop for stop in stops if stop.kind != "allocation"]
        ended = self.silences.between(epoch, floor(end) + 2) if self.silences else ()
        return place(operation, self.stamp_step_s, stops, [silence for _, silence in ended])


def is_our_own(timeline: Timeline, stop: Stop) -> bool:
    """Whether the JVM stopped for a thread dump that lagscope asked for."""
    samples = timeline.host_samples(stop.start - 1, stop.end + _DUMP_TOLD_WITHIN_S)
    return is_own_stop(stop.name, stop.end, [dump for each in samples for dump in each.dumps])


def response_ms(operation: Operation) -> float:
    return (operation.response_ns or 0) / 1e6


def described(tally: Tally) -> list[Operation]:
    """The requests of a second that the log's reader described, slowest first."""
    return sorted(dict.fromkeys(tally.slowest + tally.examples), key=response_ms, reverse=True)


def shape_of(operation: Operation, shapes: Container[str]) -> str:
    """Recordings of format 1 count by the kind of operation, which then stands for its shape."""
    return operation.shape if operation.shape and operation.shape in shapes else operation.kind
