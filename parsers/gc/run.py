"""One JVM from its start to its exit: when its records happened, and what span they cover."""

from collections.abc import Iterable

from lagscope.model.observations import Coverage, Note, NoteKind, Observation
from lagscope.model.text import counted, duration_text
from lagscope.parsers.gc.anchor import (
    ARRIVAL_ALONE,
    DATED,
    NOWHERE,
    Anchor,
    Placement,
    StartEvidence,
)
from lagscope.parsers.gc.merger import PendingStop, StopMerger
from lagscope.parsers.gc.records import (
    UNSTAMPED,
    Banner,
    CpuTime,
    Dropped,
    FileCreated,
    Moment,
    Pause,
    Record,
    Running,
    Safepoint,
    Seen,
)
from lagscope.parsers.protocol import LogContext

# Without dates, stops are held until the JVM's run is over, since only then is it known which
# file's time dates them. Past this many stops, the current file's time is used.
MOST_HELD = 50_000
# An allocation stall is logged when it is over, after any pauses that fell within it.
STALL_ROOM_S = 60.0
_START_UP_S = 0.18  # of uptime, before application time begins to be counted
_YOUNG_JVM_S = 2.0
_SLOWEST_BANNER_S = 60.0  # later than this, the stamp is the host's monotonic clock
_OUT_OF_ORDER_S = 5.0
_OVERLAP_S = 0.1  # by which neighbouring stops may seem to overlap
_LONGEST_GRACE_S = 3600.0


class Run:
    def __init__(self, context: LogContext, number: int) -> None:
        given = context.options.jvm_start if number == 0 else None
        self.evidence = StartEvidence(context, given)
        self.merger = StopMerger(context.origin, number)
        self.number = number
        self.placement: Placement | None = None
        self.by_file_time: float | None = None  # the anchor, if this run is the file's last
        self.stamped = UNSTAMPED  # the latest stamp that the log itself gave
        self.cursor = UNSTAMPED  # the same, carried on by durations
        self.has_stops = False
        self.tiled = False
        self.clock: float | None = None
        self._context = context
        self._has_banner = False
        self._start = UNSTAMPED
        self._announced = number == 0
        self._created: float | None = None
        self._paused_since: Moment | None = None
        self._longest_silence = 0.0
        self._fixed: Anchor | None = None
        self._held: list[PendingStop] = []
        self._notes: list[tuple[Moment, NoteKind, str]] = []
        self._last_ends: list[float] = []
        self._covered_to: float | None = None

    def is_over(self, record: Record) -> bool:
        """Whether this record comes from a later start of the JVM."""
        if isinstance(record, Banner):
            return self._has_banner or self.has_stops or self._fell_back(record.at)
        return not isinstance(record, CpuTime | FileCreated) and self._fell_back(record.at)

    def _fell_back(self, at: Moment) -> bool:
        before, now = self.stamped.uptime, at.uptime
        if before is None or now is None:
            return False
        return before - now > (_OUT_OF_ORDER_S if now > _YOUNG_JVM_S else _YOUNG_JVM_S)

    def take(self, record: Record, arrived: float | None) -> None:
        match record:
            case CpuTime(seconds):
                self.merger.cpu_time(seconds)
            case FileCreated(wall):
                self._created = wall
            case Banner(at):
                self._has_banner = True
                self._start = UNSTAMPED
                self.see(at)
            case Seen(at, pause_begins):
                self.see(at)
                if pause_begins and not self._paused_since:
                    self._paused_since = self.cursor
            case Running(at, duration_s):
                self._running(at, duration_s)
            case Dropped(at, messages):
                self.see(at)
                self._notes.append((self.cursor, "warning", _dropped(messages)))
            case _:
                self._stop(record, arrived)

    def see(self, at: Moment) -> None:
        if not at.known:
            return
        if self.tiled and not self.stamped.known:  # the sums so far began at an unknown time
            self._held = [PendingStop(at, held.stop._replace(placed=False)) for held in self._held]
            self._start = self.cursor = UNSTAMPED
        if at.wall is not None and at.uptime is not None:
            self.evidence.dated = at.wall - at.uptime
        if self._created is not None and at.uptime is not None:
            self.evidence.created(self._created, at.uptime)
            self._created = None
        self.stamped = at
        self._advance(at)

    def _advance(self, at: Moment) -> None:
        if not self._start.known:
            self._begin(at)
        self._longest_silence = max(self._longest_silence, at.since(self.cursor) or 0)
        self.cursor = at

    def _begin(self, at: Moment) -> None:
        uptime = at.uptime
        from_launch = uptime is not None and (self._has_banner or uptime < _YOUNG_JVM_S)
        self._start = at.plus(-(uptime or 0)) if from_launch else at

    def count_from(self, banner: Moment) -> None:
        """The timenanos decorator looks like uptime, but counts from the host's boot."""
        if banner.uptime is not None and banner.uptime > _SLOWEST_BANNER_S:
            self._start = banner
            if self.evidence.given is not None:
                self.evidence.given -= banner.uptime

    def _running(self, at: Moment, duration_s: float) -> None:
        if at.known:
            self.see(at)
            return
        self.tiled = True
        since = self.cursor if self.cursor.known else Moment(uptime=_START_UP_S)
        if not self._start.known:
            self._begin(since)
        self._advance(since.plus(duration_s))

    def _stop(self, record: Pause | Safepoint, arrived: float | None) -> None:
        placed = True
        if record.at.known:
            self.see(record.at)
        else:
            end, placed = self._infer_end(record, arrived)
            record = record._replace(at=end)
        if isinstance(record, Pause) and record.kind == "allocation":
            self._hold([self.merger.stall(record, placed)])
            return
        if not self.has_stops:
            self._reach_back_to(record.at.plus(-record.duration_s))
        self.has_stops = True
        self._paused_since = None
        if isinstance(record, Pause):
            self._hold(self.merger.pause(record, placed))
        else:
            self._hold(self.merger.safepoint(record, placed))

    def _reach_back_to(self, start: Moment) -> None:
        if (start.since(self._start) or 0) < 0:
            self._start = start

    def _infer_end(self, record: Pause | Safepoint, arrived: float | None) -> tuple[Moment, bool]:
        pause = self.merger.latest_pause
        if isinstance(record, Safepoint) and pause and self.stamped.known:
            return pause.at, True
        if self.tiled and self.cursor.known:
            end = self.cursor.plus(record.duration_s)
            if isinstance(record, Safepoint):
                self._advance(end)
            return end, True
        if arrived is None:
            return self.cursor, False
        if not self.stamped.known:
            self.placement = ARRIVAL_ALONE
            self._advance(Moment(arrived))
        return Moment(arrived), True

    def _hold(self, entries: Iterable[PendingStop]) -> None:
        for end, stop in entries:
            if end.wall is None and end.uptime is not None and self.evidence.dated is not None:
                end = Moment(self.evidence.dated + end.uptime, end.uptime)
            self._held.append(PendingStop(end, stop))
        if len(self._held) >= MOST_HELD and not self._fixed and not self._is_settled:
            self._fixed = self.anchor or Anchor(0, NOWHERE)

    @property
    def _is_settled(self) -> bool:
        if self._fixed or self._context.following or self.stamped.wall is not None:
            return True
        return self.evidence.dated is not None or (
            self.evidence.given is not None and self.stamped.known
        )

    @property
    def anchor(self) -> Anchor | None:
        return self._fixed or self.evidence.best(self.by_file_time)

    def drain(self, covers: bool) -> list[Observation]:
        """What can be put on the wall clock by now. `covers`: the log would show every pause."""
        if self._context.following:
            self._hold(self.merger.show_waiting())
        if not self._is_settled:
            return []
        observations = self._place()
        if self._context.following or not covers:
            reached = self._wall(self._paused_since or self.cursor)
        else:  # the earlier of two, so that one stray stamp claims nothing
            reached = min(self._last_ends) if len(self._last_ends) > 1 else None
        if not covers and not self._context.following:
            self.clock = None if reached is None else reached - STALL_ROOM_S
        return observations + (self._coverage(reached) if covers else [])

    def close(self, covers: bool, with_grace: bool) -> list[Observation]:
        """Hand out the rest.

        The log is taken to cover a final silence as long as its earlier ones.
        """
        end = self._paused_since or self.cursor
        if self.merger.has_safepoints and not self._context.following:
            if unclaimed := self.merger.unclaimed():
                end, with_grace = unclaimed[0].at.plus(-unclaimed[0].duration_s), False
                self._notes.append((end, "warning", _uncounted(unclaimed)))
        else:
            self._hold(self.merger.show_waiting())
        if with_grace and not self._paused_since:
            end = end.plus(min(self._longest_silence, _LONGEST_GRACE_S))
        observations = self._place()
        self.clock = self._wall(end) or self.clock
        return observations + (self._coverage(self._wall(end)) if covers else [])

    def _wall(self, at: Moment, found: Anchor | None = None) -> float | None:
        shift = self._context.options.shift_s
        if at.wall is not None:
            return at.wall + shift
        found = found or self.anchor
        if at.uptime is None or found is None or found.placement is NOWHERE:
            return None
        return found.wall + at.uptime + shift

    def _place(self) -> list[Observation]:
        found, origin = self.anchor, self._context.origin
        if self.stamped.wall is not None:
            self.placement = DATED
        elif found and self.cursor.uptime is not None:
            self.placement = found.placement
        elif self._held and not self.placement:
            self.placement = NOWHERE
        if not self._announced and self._start.known:
            self._announced = True
            self._notes.insert(0, (self._start, "restart", "the JVM was restarted"))
        observations: list[Observation] = [
            Note(origin, kind, text, self._wall(at, found)) for at, kind, text in self._notes
        ]
        for at, stop in self._held:
            end = self._wall(at, found)
            if end is None:
                end = self._wall(self._start, found) or self._context.modified
                stop = stop._replace(placed=False)
            observations.append(stop._replace(end=end))
            if stop.placed and stop.kind != "allocation":
                self._last_ends = [*self._last_ends[-1:], end]
        if len(self._last_ends) > 1:
            self.clock = min(self._last_ends) - _OVERLAP_S
        self._held, self._notes = [], []
        return observations

    def _coverage(self, end: float | None) -> list[Observation]:
        start = self._wall(self._start)
        if start is None or end is None or end <= start or end == self._covered_to:
            return []
        self._covered_to = end
        return [Coverage(self._context.origin, start, end)]


def _dropped(messages: int) -> str:
    return (
        f"the JVM dropped {counted(messages, 'log message')}, so stops may be missing: "
        "raise -XX:AsyncLogBufferSize"
    )


def _uncounted(pauses: list[Pause]) -> str:
    total = duration_text(sum(pause.duration_s for pause in pauses) * 1000)
    return (
        f"the log ends before the safepoint record of its last {counted(len(pauses), 'collection')}"
        f" ({pauses[-1].name}, {total}): that time is not counted"
    )
