"""Finds the wall-clock time of uptime 0, for a GC log without dates.

A line cannot be seen before it is written. So the file's modification time and each line's arrival
give an upper bound, and the earliest is the best. The process's start time and a date in the file's
name are coarser, but survive a copy. They confirm that bound, or overrule it.
"""

import re
from collections import deque
from typing import NamedTuple

from lagscope.parsers.gc.records import wall_time
from lagscope.parsers.protocol import LogContext

_LAUNCH_S = 0.03  # from the start of the process to uptime 0
_AGREEMENT_S = 2.0
_ZONE_STEP_S = 900
_WIDEST_ZONES_S = 26 * 3600
_ARRIVALS_KEPT = 256  # older ones are forgotten, in case the wall clock has been stepped
# On a busy host, a line can be written between the reader's look at the clock and its read.
_EARLY_ARRIVALS = 4


class Placement(NamedTuple):
    """How stops were put on the wall clock."""

    words: str
    is_guess: bool = False


DATED = Placement("the dates in the log")
GIVEN = Placement("uptime, from the start given with --jvm-start")
ARRIVAL = Placement("uptime, from when its lines arrive")
ARRIVAL_ALONE = Placement("when its lines arrive, as they have no stamps")
NOWHERE = Placement("none: its stops count in the totals only", is_guess=True)
_PROCESS = Placement("uptime, from the start of the JVM's process")
_FILE_TIME = Placement("uptime, from the file's modification time", is_guess=True)
_CONFIRMED = Placement(
    "uptime, from the file's modification time, which its creation date confirms"
)
_CREATION = Placement("uptime, from the file's creation date in its name or header", is_guess=True)


class Anchor(NamedTuple):
    wall: float
    placement: Placement


class StartEvidence:
    """What is known about when one run of the JVM began."""

    def __init__(self, context: LogContext, given: float | None) -> None:
        self.given = given
        self.dated: float | None = None  # date minus uptime, on the newest line with both
        self._zone_is_known = context.options.log_tz is not None
        self._process_start = context.writer.started
        self._created: float | None = None
        self._by_file_time: float | None = None
        self._arrivals: deque[float] = deque(maxlen=_ARRIVALS_KEPT)

    def named(self, context: LogContext) -> None:
        """%t in -Xlog or -Xloggc stands for the JVM's start, in local time."""
        name = context.path.rpartition("/")[2]
        if found := re.search(r"20\d\d-\d\d-\d\d_\d\d-\d\d-\d\d", name, re.ASCII):
            wall = wall_time(found[0], context.options.log_tz, "%Y-%m-%d_%H-%M-%S")
            if wall is not None:
                self.created(wall, 0)

    def created(self, wall: float, uptime: float) -> None:
        if self._created is None:
            self._created = wall + 0.5 - uptime  # the date was cut to the second

    def modified(self, wall: float, uptime: float) -> None:
        if self._by_file_time is None or wall - uptime < self._by_file_time:
            self._by_file_time = wall - uptime

    def arrived(self, wall: float, uptime: float) -> None:
        self._arrivals.append(wall - uptime)
        if len(self._arrivals) == _ARRIVALS_KEPT:
            self._by_file_time = self._process_start = self._created = None

    def best(self, by_file_time: float | None = None) -> Anchor | None:
        """`by_file_time` is the bound from a file that has not been read to its end."""
        if self.dated is not None:
            return Anchor(self.dated, DATED)
        if self.given is not None:
            return Anchor(self.given, GIVEN)
        bound = self._latest_possible(by_file_time)
        if self._process_start is not None:
            late = bound.wall - self._process_start if bound else _AGREEMENT_S
            if late >= _AGREEMENT_S:
                return Anchor(self._process_start + _LAUNCH_S, _PROCESS)
            if bound and late > -_AGREEMENT_S:  # any earlier, and this run was another process
                return Anchor(bound.wall, bound.placement._replace(is_guess=False))
        if self._created is None or (bound and bound.placement is ARRIVAL):
            return bound
        if bound and self._agrees(bound.wall - self._created):
            return Anchor(bound.wall, _CONFIRMED)
        return Anchor(self._created, _CREATION._replace(is_guess=not self._zone_is_known))

    def _latest_possible(self, by_file_time: float | None) -> Anchor | None:
        walls = (self._by_file_time, by_file_time)
        bounds = [Anchor(wall, _FILE_TIME) for wall in walls if wall is not None]
        if not self._arrivals:
            return min(bounds, default=None)
        arrival = sorted(self._arrivals)[min(len(self._arrivals) // 16, _EARLY_ARRIVALS)]
        best = min([*bounds, Anchor(arrival, ARRIVAL)])
        return Anchor(best.wall, ARRIVAL) if arrival - best.wall < _AGREEMENT_S else best

    def _agrees(self, difference: float) -> bool:
        if not self._zone_is_known and abs(difference) < _WIDEST_ZONES_S:
            difference -= round(difference / _ZONE_STEP_S) * _ZONE_STEP_S
        return abs(difference) < _AGREEMENT_S
