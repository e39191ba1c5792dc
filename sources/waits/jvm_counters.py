"""A JVM's pauses without a GC log, from the file of counters that HotSpot shares with jstat.

The file has each collector's last pause exactly, and totals of all stopped time. Reading it
touches nothing in the JVM.
"""

import os
import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from weakref import finalize

from lagscope.model.observations import StopKind
from lagscope.sources.host.files import read_bytes

_MAGIC = b"\xca\xfe\xc0\xc0"
_PROLOGUE = struct.Struct("=4s3x?i12xii")  # magic, ready, bytes used, first entry, entries
_ENTRY = struct.Struct("=iii4xi")  # its length, name at, length of a text, value at
_MOST_BYTES = 1 << 21
_WANTED = re.compile(
    r"sun\.gc\.(collector\.|lastCause)|sun\.rt\.(safepoint|applicationTime|createVmBegin|vmInitDone)"
    r"|sun\.os\.hrt\.frequency|java\.property\.java\.vm\.specification\.version"
)
_NEEDED = (
    "safepoints",
    "safepointTime",
    "safepointSyncTime",
    "applicationTime",
    "createVmBeginTime",
    "vmInitDoneTime",
)
_COLLECTORS = ("Pause Young", "Pause Full", "Pause in a concurrent cycle")
_LEAST_SAFEPOINT_S = 0.005
_MOST_PER_LOOK = 100


class Pause(NamedTuple):
    end: float
    duration_s: float
    kind: StopKind
    name: str = ""
    trigger: str = ""
    reaching_s: float | None = None


class Counters(NamedTuple):
    numbers: Mapping[str, int]
    texts: Mapping[str, str]


class CounterFile:
    def __init__(self, process: Path) -> None:
        """Raises OSError if there is none to read. The JVM's own map says where it is."""
        found = re.search(rb" (/.*/hsperfdata_[^/\n]+/\d+)\n", read_bytes(process / "maps"))
        if not found:
            raise FileNotFoundError("hsperfdata")
        # Without O_NOATIME a read can wait for the journal of a flooded disk.
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOATIME
        self._descriptor = os.open(os.fsencode(process / "root") + found[1], flags)
        finalize(self, os.close, self._descriptor)
        try:
            magic, ready, self._used, at, entries = _PROLOGUE.unpack(self._read(_PROLOGUE.size))
            if magic != _MAGIC or not ready:
                raise OSError("the JVM is still starting")
            self._places = dict(_places_in(self._read(self._used), at, entries))
        except (struct.error, ValueError) as error:
            raise OSError("not HotSpot's counters") from error

    def read(self) -> Counters:
        data = self._read(self._used).ljust(self._used + 8, b"\0")
        numbers, texts = {}, {}
        for name, (at, length) in self._places.items():
            if length:
                texts[name] = data[at : at + length].partition(b"\0")[0].decode(errors="replace")
            else:
                numbers[name] = struct.unpack_from("=q", data, at)[0]
        return Counters(numbers, texts)

    def has_moved(self, counters: Counters) -> bool:
        """Cheaper than `read`: whether a safepoint has begun or ended since."""
        return any(
            self._read(8, self._places[name][0]) != struct.pack("=q", counters.numbers[name])
            for name in ("sun.rt.safepoints", "sun.rt.safepointTime")
        )

    def _read(self, length: int, at: int = 0) -> bytes:
        return os.pread(self._descriptor, min(max(length, 0), _MOST_BYTES), at)


def _places_in(data: bytes, at: int, entries: int) -> Iterator[tuple[str, tuple[int, int]]]:
    for _ in range(min(entries, len(data) // _ENTRY.size)):
        length, name_at, text_length, value_at = _ENTRY.unpack_from(data, at)
        name = data[at + name_at : data.index(b"\0", at + name_at)].decode()
        if _WANTED.match(name) and 0 <= at + value_at < len(data):
            yield name, (at + value_at, text_length)
        at += length


class _Origin:
    """The wall time at which one of the JVM's own clocks read zero."""

    def __init__(self, wall: float) -> None:
        self._wall = wall

    def place(self, seconds: float, earliest: float, latest: float) -> float:
        """A new event happened between two looks, and that is used to correct any drift of the
        clocks.
        """
        self._wall = min(max(self._wall + seconds, earliest), latest) - seconds
        return self._wall + seconds


class JvmPauses:
    def __init__(self, file: CounterFile, now: float) -> None:
        """Raises OSError if a counter that it needs is missing."""
        self._file = file
        self._before = numbers, texts = file.read()
        self._hertz = numbers.get("sun.os.hrt.frequency", 0)
        if self._hertz <= 0 or any(f"sun.rt.{name}" not in numbers for name in _NEEDED):
            raise OSError("not HotSpot's counters")
        self._ticks = _Origin(numbers["sun.rt.createVmBeginTime"] / 1000)
        self._totals = _Origin(numbers["sun.rt.vmInitDoneTime"] / 1000)
        version = texts.get("java.property.java.vm.specification.version", "").partition(".")[0]
        # Up to JDK 12 the time to reach a safepoint is part of the safepoint's own.
        self._adds_reaching = not version.isdigit() or int(version) >= 13
        self.known_from = self.known_to = now
        self.is_paused = False

    def take(self, now: float) -> list[Pause]:
        """Those that have ended since this was last asked."""
        before, since = self._before, self.known_to
        after = self._file.read() if self._file.has_moved(before) else before
        grown = {name: count - before.numbers[name] for name, count in after.numbers.items()}
        self.is_paused = grown["sun.rt.safepoints"] > 0 and not grown["sun.rt.safepointTime"]
        if self.is_paused:
            return []
        self._before, self.known_to = after, now
        if after is before:
            return []
        pauses = sorted(self._collections(after, grown, since, now))
        reaching_s = grown["sun.rt.safepointSyncTime"] / self._hertz
        rest_s = self._stopped_s(grown) - sum(pause.duration_s for pause in pauses)
        if rest_s < _LEAST_SAFEPOINT_S:
            return pauses
        if len(pauses) >= max(grown["sun.rt.safepoints"], 1):  # all of them were for collections
            longest = max(pauses, key=lambda pause: pause.duration_s)
            whole = longest._replace(duration_s=longest.duration_s + rest_s, reaching_s=reaching_s)
            return [whole if pause is longest else pause for pause in pauses]
        run_s = (
            self._stopped_s(after.numbers) + after.numbers["sun.rt.applicationTime"] / self._hertz
        )
        end = self._totals.place(run_s, since, now)
        # Shenandoah's own counters include its concurrent work, so its pauses are found here.
        collecting = (
            any(grown.get(f"sun.gc.collector.{n}.invocations") for n in (0, 1)) and not pauses
        )
        rest = Pause(end, rest_s, "gc" if collecting else "safepoint", reaching_s=reaching_s)
        return sorted([*pauses, rest])

    def _stopped_s(self, ticks: Mapping[str, int]) -> float:
        reaching = ticks["sun.rt.safepointSyncTime"] * self._adds_reaching
        return (ticks["sun.rt.safepointTime"] + reaching) / self._hertz

    def _collections(
        self, after: Counters, grown: Mapping[str, int], since: float, now: float
    ) -> Iterator[Pause]:
        trigger = after.texts.get("sun.gc.lastCause", "")
        for number, name in enumerate(_COLLECTORS):
            key = f"sun.gc.collector.{number}"
            title = after.texts.get(f"{key}.name", "")
            total_s = grown.get(f"{key}.time", 0) / self._hertz
            if total_s <= 0 or title.startswith("Shenandoah"):
                continue
            name = _COLLECTORS[-1] if title.startswith(("Z", "CMS")) else name
            began, ended = (
                after.numbers.get(f"{key}.last{edge}Time", 0) / self._hertz
                for edge in ("Entry", "Exit")
            )
            count = min(grown.get(f"{key}.invocations", 1), _MOST_PER_LOOK)
            last_s = min(ended - began, total_s) if count > 1 and ended > began else total_s
            end = self._ticks.place(ended, since, now)
            yield Pause(end, last_s, "gc", name, trigger)
            # Of earlier ones since the last look, only their number and their sum are known.
            room_s = max(end - last_s - since, total_s - last_s)
            for earlier in range(count - 1 if total_s > last_s else 0):
                each_s = (total_s - last_s) / (count - 1)
                yield Pause(end - last_s - room_s * earlier / (count - 1), each_s, "gc", name)
