"""The JVM stops of one server, each counted once."""

from collections.abc import Iterator
from math import floor
from typing import NamedTuple

from lagscope.model.observations import Stop
from lagscope.model.spans import time_within

# A corrupt duration must not fill memory with the seconds that it claims to cover.
_LONGEST_INDEXED_S = 86_400
_STAMP_ERROR_S = 0.003


class StopChange(NamedTuple):
    added: Stop
    removed: tuple[Stop, ...] = ()


def seconds_of(stop: Stop) -> range:
    return range(floor(max(stop.start, stop.end - _LONGEST_INDEXED_S)), floor(stop.end) + 1)


class StopIndex:
    """Stops by the seconds that they touch."""

    def __init__(self) -> None:
        self.by_second: dict[int, list[Stop]] = {}

    def add(self, stop: Stop) -> StopChange:
        """A safepoint record takes the place of the GC records inside it, from whichever file."""
        if not stop.placed:
            return StopChange(stop)
        near = self.between(stop.start - 1, stop.end + 1) if stop.replaces else self._rivals(stop)
        removed = [
            other
            for other in near
            if other.origin == stop.origin and other.identity in stop.replaces
        ]
        for other in near:
            if _holds(stop, other):
                removed.append(other)
                stop = _named_after(stop, other)
            elif _is_same(stop, other):
                removed.append(other)
            elif _holds(other, stop):
                removed.append(other)
                stop = _named_after(other, stop)
        for other in removed:
            for epoch in seconds_of(other):
                if other in self.by_second.get(epoch, ()):
                    self.by_second[epoch].remove(other)
        for epoch in seconds_of(stop):
            self.by_second.setdefault(epoch, []).append(stop)
        return StopChange(stop, tuple(removed))

    def between(self, start: float, end: float) -> list[Stop]:
        """Every stop that touches the span, allocation stalls too, in order of their ends."""
        found = {
            stop: None
            for epoch in range(floor(start), floor(end) + 1)
            for stop in self.by_second.get(epoch, ())
            if stop.end >= start and stop.start <= end
        }
        return sorted(found, key=lambda stop: stop.end)

    def whole_jvm(self, epoch: int) -> Iterator[Stop]:
        return (stop for stop in self.by_second.get(epoch, ()) if stop.kind != "allocation")

    def stopped_s(self, epoch: int) -> float:
        # Relative to the second, because a float as large as the epoch resolves only 0.2 µs.
        ends = ((stop.end - epoch, stop.duration_s) for stop in self.whole_jvm(epoch))
        return time_within(((end - duration, end) for end, duration in ends), 0, 1)

    def _rivals(self, stop: Stop) -> list[Stop]:
        found = {
            other: None
            for epoch in seconds_of(stop)
            for other in self.by_second.get(epoch, ())
            if other.origin != stop.origin
        }
        return list(found)


def _holds(outer: Stop, inner: Stop) -> bool:
    middle = inner.end - inner.duration_s / 2
    return (
        outer.from_safepoint
        and not inner.from_safepoint
        and inner.kind != "allocation"
        and outer.origin != inner.origin
        and outer.start - _STAMP_ERROR_S <= middle <= outer.end + _STAMP_ERROR_S
    )


def _is_same(one: Stop, other: Stop) -> bool:
    """Whether two records are one stop, as when a JVM logs to two places at once."""
    return (
        one.origin != other.origin
        and (one.kind, one.duration_s) == (other.kind, other.duration_s)
        and abs(one.end - other.end) <= _STAMP_ERROR_S
    )


def _named_after(safepoint: Stop, collection: Stop) -> Stop:
    return safepoint._replace(
        kind="gc", name=collection.name, trigger=collection.trigger, cpu_s=collection.cpu_s
    )
