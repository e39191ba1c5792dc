"""The verbose GC XML of OpenJ9 and IBM J9. It is read by line: a live file is never well-formed."""

import re
from collections.abc import Iterator
from datetime import tzinfo

from lagscope.parsers.gc.records import (
    NUMBER,
    UNSTAMPED,
    Banner,
    Moment,
    Pause,
    Reader,
    Record,
    Seen,
    number,
    wall_time,
)
from lagscope.parsers.timestamps import month_of

_TRIGGERS = {
    "af": "Allocation Failure",
    "sys": "System.gc()",
    "con": "concurrent cycle",
    "af-start": "Allocation Failure",
    "concurrent-collection-start": "concurrent cycle",
    "concurrent-global-final": "concurrent cycle",
}


def recognises(text: str) -> bool:
    shape = (
        r'^\s*<(?:verbosegc |exclusive-(?:start|end) id="|(?:af type|sys id)="\w+" .*timestamp=)'
    )
    return any(re.match(shape, line[:300]) for line in text.split("\n"))


class OpenJ9Reader(Reader):
    keywords: tuple[str, ...] = (
        "<exclusive-",
        "<af",
        "<sys",
        "<con",
        "<gc-start",
        "<gc-end",
        "<gc type",
        "<time totalms",
    )
    machine = "OpenJ9"
    logs_every_pause = True
    has_zone = False

    def __init__(self, zone: tzinfo | None) -> None:
        super().__init__(zone)
        self._element = re.compile(r"\s*<([a-z-]{1,40}) ").match
        self._attributes = re.compile(r' (\w{1,30})="([^"]{0,80})"').findall
        self._last_id = 0
        self._begin(UNSTAMPED, "")

    def _begin(self, start: Moment, trigger: str) -> None:
        self._start = start
        self._trigger = trigger
        self._collection = ""
        self._cpu_s: float | None = None

    def stamp(self, line: str) -> Moment:
        text = dict(self._attributes(line[:400])).get("timestamp", "")
        old = re.fullmatch(r"(?:\w{3} )?([A-Z][a-z]{2}) +(\d\d?) (\d\d:\d\d:\d\d) (\d{4})", text)
        if old and (month := month_of(old[1])):
            text = f"{old[4]}-{month:02}-{old[2]:0>2}T{old[3]}"
        return Moment(wall_time(text, self._zone)) if text.startswith(("19", "20")) else UNSTAMPED

    def read(self, line: str) -> Iterator[Record]:
        if not (element := self._element(line)):
            return
        tag, values = element[1], dict(self._attributes(line[:400]))
        if tag == "exclusive-start":
            yield from self._exclusive_start(self.stamp(line), values.get("id", ""))
        elif tag in ("af", "sys") or (tag == "con" and values.get("event") == "collection"):
            if not line.startswith(" ") or not self._start.known:
                self._begin(self.stamp(line), _TRIGGERS[tag])
                yield Seen(self._start, pause_begins=True)
        elif tag == "exclusive-end" and (took := _seconds(values, "durationms")) is not None:
            yield self._pause(self.stamp(line), took)
        elif tag == "time" and (took := _seconds(values, "totalms")) is not None:
            yield self._pause(self._start.plus(took), took)
        else:
            self._describe(tag, values)

    def _exclusive_start(self, at: Moment, identifier: str) -> Iterator[Record]:
        # Every rotated file has the header, so only the count of records tells a restart.
        if identifier.isascii() and identifier.isdigit():
            if int(identifier) < self._last_id:
                yield Banner(at)
            self._last_id = int(identifier)
        self._begin(at, "")
        yield Seen(at, pause_begins=True)

    def _describe(self, tag: str, values: dict[str, str]) -> None:
        if tag in ("gc-start", "gc"):
            self._collection = values.get("type", "")
        elif tag == "gc-end":
            user, system = _seconds(values, "usertimems"), _seconds(values, "systemtimems")
            if user is not None and system is not None:
                self._cpu_s = (self._cpu_s or 0) + user + system
        elif tag == "sys-start":
            reason = values.get("reason", "explicit")
            self._trigger = "System.gc()" if reason == "explicit" else reason
        else:
            self._trigger = self._trigger or _TRIGGERS.get(tag, "")

    def _pause(self, end: Moment, duration_s: float) -> Pause:
        name = f"{self._collection} GC".lstrip()
        pause = Pause(end, duration_s, name, self._trigger, cpu_s=self._cpu_s)
        self._begin(UNSTAMPED, "")
        return pause


def _seconds(values: dict[str, str], name: str) -> float | None:
    text = values.get(name, "")
    return number(text) / 1000 if re.fullmatch(NUMBER, text, re.ASCII) else None
