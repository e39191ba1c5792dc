"""Decides which records are the stops, so that each counts once.

Where a log has safepoint records, they are the stops and the pause records only name them.
Otherwise the outermost pause records are. A pause record comes first, so it waits here to see
whether a safepoint record claims it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lagscope.model.observations import Origin, Stop
from lagscope.parsers.gc.records import Moment, Pause, Safepoint

# No safepoint holds this many collections, so past this no safepoint record is coming.
_MOST_WAITING = 8
_ROUNDING_S = 0.001
# A busy host can keep the JVM from logging a safepoint for a while after it has ended.
_LOGGING_DELAY_S = 2.0
_COLLECTING = r"Collect|^(?:G1|[XZ]Mark|[XZ]Relocate|Shenandoah|ParallelGC|CMS_|CGC_)"


class PendingStop(NamedTuple):
    """A stop that has yet to be put on the wall clock."""

    end: Moment
    stop: Stop


@dataclass
class _Waiting:
    pause: Pause
    identity: str
    placed: bool
    shown: bool = False
    replaces: tuple[str, ...] = ()

    @property
    def given(self) -> tuple[str, ...]:
        """The identities under which this time has been handed out."""
        return (self.identity,) if self.shown else self.replaces


class StopMerger:
    def __init__(self, origin: Origin, run: int) -> None:
        self.has_safepoints = False
        self._origin = origin
        self._run = run
        self._waiting: list[_Waiting] = []
        self._collecting = re.compile(_COLLECTING).search
        self._latest_stamp = ""
        self._repeats: dict[str, int] = {}

    @property
    def latest_pause(self) -> Pause | None:
        return self._waiting[-1].pause if self._waiting else None

    def stall(self, stall: Pause, placed: bool) -> PendingStop:
        return self._pending(_Waiting(stall, self._identity("a", stall), placed))

    def pause(self, pause: Pause, placed: bool) -> Iterator[PendingStop]:
        outer = _Waiting(pause, self._identity("g", pause), placed)
        while self._waiting and _contains(pause, self._waiting[-1].pause):
            inner = self._waiting.pop()
            outer.replaces += inner.given
            if inner.pause.name == "Pause Full":
                outer.pause = pause._replace(name=inner.pause.name)
        self._waiting.append(outer)
        if len(self._waiting) > _MOST_WAITING:
            self.has_safepoints = False
            if not (oldest := self._waiting.pop(0)).shown:
                yield self._pending(oldest)

    def cpu_time(self, seconds: float) -> None:
        if self._waiting:
            latest = self._waiting[-1]
            latest.pause = latest.pause._replace(cpu_s=seconds)

    def safepoint(self, safepoint: Safepoint, placed: bool) -> Iterator[PendingStop]:
        inside = self._take_inside(safepoint)
        if not self.has_safepoints and len(self._waiting) + len(inside) >= _MOST_WAITING:
            yield from self.show_waiting()  # safepoint logging was switched on just now
        self._waiting.clear()
        self.has_safepoints = True
        name, trigger = safepoint.operation, ""
        if inside:
            pauses = [held.pause for held in inside]
            chief = max(pauses, key=lambda pause: ("Full" in pause.name, pause.duration_s))
            name, trigger = chief.name, chief.trigger
        elif collecting := bool(self._collecting(name)):
            trigger = "System.gc()" if "SystemGC" in name else safepoint.trigger
        cpu = [held.pause.cpu_s for held in inside if held.pause.cpu_s is not None]
        stop = Stop(
            self._origin,
            self._identity("s", safepoint),
            0,
            safepoint.duration_s,
            "gc" if inside or collecting else "safepoint",
            name,
            trigger,
            from_safepoint=True,
            replaces=tuple(identity for held in inside for identity in held.given),
            reaching_s=safepoint.reaching_s,
            cpu_s=sum(cpu) if cpu else None,
            placed=placed,
        )
        yield PendingStop(safepoint.at, stop)

    def show_waiting(self) -> Iterator[PendingStop]:
        """Hand out the waiting pauses now. A safepoint record that claims one will replace it."""
        for held in self._waiting:
            if not held.shown:
                held.shown = True
                yield self._pending(held)

    def unclaimed(self) -> list[Pause]:
        return [held.pause for held in self._waiting if not held.shown]

    def _take_inside(self, safepoint: Safepoint) -> list[_Waiting]:
        """Take the latest pauses that fit inside the safepoint.

        File order is trusted over the stamps.
        """
        inside: list[_Waiting] = []
        room = safepoint.duration_s * 1.01 + _ROUNDING_S
        while self._waiting:
            pause = self._waiting[-1].pause
            room -= pause.duration_s
            ago = safepoint.at.since(pause.at) if self._waiting[-1].placed else None
            if room < 0 or (ago or 0) > safepoint.duration_s + _LOGGING_DELAY_S:
                break
            inside.insert(0, self._waiting.pop())
        return inside

    def _pending(self, held: _Waiting) -> PendingStop:
        end, duration_s, name, trigger, kind, _, cpu_s = held.pause
        stop = Stop(self._origin, held.identity, 0, duration_s, kind, name, trigger, cpu_s=cpu_s)
        return PendingStop(end, stop._replace(replaces=held.replaces, placed=held.placed))

    def _identity(self, letter: str, record: Pause | Safepoint) -> str:
        """From the record's own figures, so that it does not matter where reading began."""
        wall, uptime = record.at
        stamp = f"{wall:.3f}" if wall is not None else f"{self._run}+{uptime or 0:.3f}"
        if stamp != self._latest_stamp:
            self._latest_stamp = stamp
            self._repeats.clear()
        repeat = self._repeats[letter] = self._repeats.get(letter, 0) + 1
        return f"{letter}{stamp}/{record.duration_s * 1e9:.0f}/{repeat}"


def _contains(outer: Pause, inner: Pause) -> bool:
    """A collection that set off another ends after it, under the earlier number."""
    if outer.collection is None or inner.collection is None:
        return False
    if outer.collection >= inner.collection or outer.duration_s < inner.duration_s:
        return False
    if (outer.name, inner.name) == ("Pause Young", "Pause Full"):
        return True
    ago = outer.at.since(inner.at)
    return bool(ago is not None and ago + inner.duration_s / 2 + _ROUNDING_S < outer.duration_s)
