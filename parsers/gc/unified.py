"""HotSpot's unified logging (-Xlog), from JDK 9 on, with any decorators or none."""

import re
from collections.abc import Iterator
from datetime import tzinfo

from lagscope.parsers.gc.records import (
    APPLICATION_TIME,
    DATE,
    NUMBER,
    PARENTHESES,
    STOPPED_TIME,
    UNSTAMPED,
    Banner,
    CpuTime,
    Dropped,
    Moment,
    Pause,
    Reader,
    Record,
    Running,
    Safepoint,
    Seen,
    number,
    wall_time,
)

_EPOCH_MS_DIGITS = 13
_CYCLES_KEPT = 64  # one old cycle of generational ZGC spans many young ones
_COLLECTORS = {
    "G1": "G1",
    "Serial": "Serial",
    "Parallel": "Parallel",
    "Concurrent Mark Sweep": "CMS",
    "Shenandoah": "Shenandoah",
    "The Z Garbage Collector": "ZGC",
    "Epsilon": "Epsilon",
}
# These name their own cause. The pauses of a concurrent cycle take the cycle's.
_COLLECTIONS = ("Young", "Full", "Mixed", "Initial Mark", "Remark", "Cleanup")
_CYCLE_PAUSES = (
    "Init Mark|Final Mark|Init Update Refs|Final Update Refs|Final Roots|Final Evac|Degenerated GC"
    "|Init Traversal|Final Traversal|Mark Start|Mark End|Relocate Start"
)
_YOUNG_KINDS = ("Normal", "Mixed", "Prepare Mixed", "Concurrent Start", "Concurrent End")
_SIZE = r"\d+[BKMG]"

_DECORATOR = rf"\[(?:({DATE})|({NUMBER})s|(\d{{1,13}})ms|(\d{{1,19}})ns) *\]"
# Each record is known by its text, since tags are optional, and must follow its decorators.
_RECORD = (
    r"(?:^|(?<=\] ))(?:"
    r"GC\((?P<id>\d{1,10})\) (?:"
    rf"(?:[yYO]: )?Pause (?P<pause>{'|'.join(_COLLECTIONS)}|{_CYCLE_PAUSES})"
    rf"(?P<notes>(?: {PARENTHESES}){{0,6}})"
    rf"(?: {_SIZE}->{_SIZE}\({_SIZE}\))?(?: (?P<ms>{NUMBER}) ?ms)?\s*$"
    rf"|User=(?P<user>{NUMBER})s Sys=(?P<system>{NUMBER})s"
    rf"|(?:Garbage|Minor|Major) Collection (?P<cycle>{PARENTHESES}))"
    r'|Safepoint "(?P<operation>\w{1,80})", (?P<fields>.{0,400}?)Total: (?P<total>\d{1,18}) ns'
    rf"|{STOPPED_TIME}|{APPLICATION_TIME}"
    r"|Entering safepoint region: (?P<entering>\w{1,80})"
    rf"|(?P<stall>(?:Allocation|Relocation) Stall) \((?P<thread>.{{0,200}})\) "
    rf"(?P<waited>{NUMBER})ms"
    rf"|Using (?P<collector>{'|'.join(_COLLECTORS)})(?: GC)?\s*$"
    r"|Initializing The Z Garbage Collector(?P<initializing>)"
    r"|Trigger(?: \(\w+\))?: (?P<trigger>.*)"
    r"| *(?P<dropped>\d{1,10}) messages dropped due to async logging)"
)


def recognises(text: str) -> bool:
    """Lines that an application might also write count only behind a JVM's decorators."""
    reader = UnifiedReader(None)
    for line in text.split("\n"):
        if line.startswith("[") and re.search(r"\]\[(?:gc|safepoint)(?:,\w+)* *\] ", line[:300]):
            return True
        if found := reader.record.search(line):
            if found["id"] or found["operation"] or found["entering"]:
                return True
            if not found["trigger"] and reader.stamp(line).known:
                return True
    return False


class UnifiedReader(Reader):
    keywords: tuple[str, ...] = (
        "Pause ",
        'Safepoint "',
        "Total time for",
        "Application time",
        "Entering safepoint",
        " User=",
        " Collection (",
        " Stall (",
        "Using ",
        "Initializing The Z",
        "Trigger",
        "messages dropped",
    )
    flags = "-Xlog:gc*,safepoint:file=gc.log:time,uptime,level,tags"

    def __init__(self, zone: tzinfo | None) -> None:
        super().__init__(zone)
        self.record = re.compile(_RECORD, re.ASCII)
        self._decorators = re.compile(_DECORATOR, re.ASCII).findall
        self._parentheses = re.compile(PARENTHESES).findall
        self._safepoint_fields = re.compile(r"(\w[\w ]*): (\d{1,18}) ns", re.ASCII).findall
        self._cycle_causes: dict[int, str] = {}
        self._latest_cause = ""
        self._operation = ""
        self._zgc_phases = False

    def stamp(self, line: str) -> Moment:
        return self._moment(line.partition("] ")[0] + "]") if line.startswith("[") else UNSTAMPED

    def _moment(self, decorators: str) -> Moment:
        wall = uptime = nanos = None
        for date, seconds, ms, ns in self._decorators(decorators[-400:]):
            if date:
                wall = wall or wall_time(date, self._zone)
            elif seconds:
                uptime = number(seconds)
            elif ns:
                nanos = int(ns) / 1e9  # of two, the later is the uptime
            elif len(ms) == _EPOCH_MS_DIGITS:
                wall = int(ms) / 1000
            else:
                uptime = int(ms) / 1000
        return Moment(wall, nanos if uptime is None else uptime)

    def read(self, line: str) -> Iterator[Record]:
        found = self.record.search(line)
        if not found:
            return
        if found["user"]:
            yield CpuTime(number(found["user"]) + number(found["system"]))
            return
        at = self._moment(line[: found.start()])
        if found["pause"]:
            yield self._pause(found, at) if found["ms"] else Seen(at, pause_begins=True)
        elif found["operation"]:
            yield from self._safepoint(found, at)
        elif found["stopped"]:
            reaching = number(found["reaching"]) if found["reaching"] else None
            operation, self._operation = self._operation, ""
            yield Safepoint(at, number(found["stopped"]), reaching, operation, self._latest_cause)
        elif found["running"]:
            yield Running(at, number(found["running"]))
        elif found["stall"]:
            waited = number(found["waited"]) / 1000
            yield Pause(at, waited, found["stall"], found["thread"], "allocation")
        elif found["dropped"]:
            yield Dropped(at, int(found["dropped"]))
        else:
            yield from self._context(found, at)

    def _context(self, found: re.Match[str], at: Moment) -> Iterator[Record]:
        """Lines that explain the records after them."""
        if found["initializing"] is not None:
            self._zgc_phases = True  # this line needs gc*, which brings the pauses too
        elif found["collector"]:
            self.collector = _COLLECTORS[found["collector"]]
            self.logs_every_pause = self.collector != "ZGC" or self._zgc_phases
            self._zgc_phases = False
            self._cycle_causes.clear()
            yield Banner(at)
        elif found["entering"]:
            self._operation = found["entering"]
        elif found["cycle"]:
            self.collector = "ZGC"
            self._latest_cause = self._cycle_causes[int(found["id"])] = found["cycle"][1:-1]
            if len(self._cycle_causes) > _CYCLES_KEPT:
                del self._cycle_causes[next(iter(self._cycle_causes))]
            yield Seen(at)
        else:
            self._latest_cause = shenandoah_cause(found["trigger"])

    def _pause(self, found: re.Match[str], at: Moment) -> Pause:
        name, collection = f"Pause {found['pause']}", int(found["id"])
        notes = [note[1:-1] for note in self._parentheses(found["notes"])]
        if notes and notes[0] in _YOUNG_KINDS and (kind := notes.pop(0)) != "Normal":
            name += f" ({kind})"
        if found["pause"] in _COLLECTIONS and notes:
            trigger = notes[0]
        else:
            trigger = self._cycle_causes.get(collection, self._latest_cause)
        return Pause(at, number(found["ms"]) / 1000, name, trigger, collection=collection)

    def _safepoint(self, found: re.Match[str], at: Moment) -> Iterator[Record]:
        fields = {name: int(ns) / 1e9 for name, ns in self._safepoint_fields(found["fields"])}
        if not at.known and "Time since last" in fields:
            yield Running(at, fields["Time since last"])
        total, reaching = int(found["total"]) / 1e9, fields.get("Reaching safepoint")
        yield Safepoint(at, total, reaching, found["operation"], self._latest_cause)


def shenandoah_cause(trigger: str) -> str:
    """A request or a failure. The heuristics' own reasons are sentences full of figures."""
    if request := re.search(rf"GC [Rr]equest ({PARENTHESES})", trigger):
        return request[1][1:-1]
    return "Allocation Failure" if "Allocation Failure" in trigger else ""


def pause_texts(lines: bytes) -> list[bytes]:
    """Each pause record without its decorators: the same in every log that one JVM writes."""
    return re.findall(rb"GC\(\d+\) (?:[yYO]: )?Pause .*\dms", lines)
