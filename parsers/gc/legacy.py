"""HotSpot up to JDK 8: nested brackets, written in pieces by several threads at once."""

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
    FileCreated,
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
from lagscope.parsers.gc.unified import shenandoah_cause

_STAMP_CHARACTERS = "0123456789TZ:+-.,# "
_STAMP_ROOM = 160  # two threads' stamps, run together
_TEXT_KEPT = 2000
_COLLECTORS = {
    "GC pause": "G1",
    "ParNew": "CMS",
    "CMS": "CMS",
    "PSYoungGen": "Parallel",
    "DefNew": "Serial",
}
_FAILURES = ("concurrent mode failure", "promotion failed")

_BANNER = r"VM \(\S{1,40}\) for \S{1,40} JRE \("
_OPENING = r"\[(?:Full GC|GC)(?=[ \d\[(-]|\s*$|Before GC)(?! (?:ref-proc|Worker|concurrent|log))"
_TIMES = rf"\[Times: user=(?P<user>{NUMBER}) sys=(?P<system>{NUMBER})[^\]]{{0,40}}\]"
_SHENANDOAH = (
    r"\[(?P<pause>Pause (?:Init|Final|Full|Degenerated)[A-Za-z ]{0,30}?)"
    rf"(?: {PARENTHESES}){{0,4}}(?: \d+[BKMG]->[\dBKMG()]{{1,30}})?"
    rf", (?:start|(?P<ms>{NUMBER}) ms)\]"
)
_TOKEN = (
    r"(?P<concurrent>\[(?:CMS-|GC )concurrent-[^\[\]]{0,100}\](?: \[Times:[^\]]{0,80}\])?)"
    rf"|(?P<opening>{_OPENING})|{_TIMES}|{_SHENANDOAH}|{STOPPED_TIME}|{APPLICATION_TIME}"
    rf"|, (?P<seconds>{NUMBER}) secs\]|(?P<inner>\[(?!0x))|\]"
)


def recognises(text: str) -> bool:
    whole_record = rf"^[^\n\[]*{_OPENING}.{{0,2000}}?(?:\d[KMG]\)|\]|\)|remark), {NUMBER} secs\]"
    stamped = rf"\d: (?:{_OPENING}|\[CMS-concurrent-|\[GC concurrent-)"
    shapes = (STOPPED_TIME, APPLICATION_TIME, stamped, whole_record, _SHENANDOAH)
    header = rf"{_BANNER}[^\n]*\nMemory: \d+k page"
    return any(re.search(shape, text, re.ASCII | re.MULTILINE) for shape in (*shapes, header))


class _OpenRecord:
    """A pause whose outermost bracket has not closed yet."""

    def __init__(self, start: Moment) -> None:
        self.start = start
        self.depth = 1
        self.text = ""
        self.nested_at: int | None = None  # the depth of a collection inside this one


class LegacyReader(Reader):
    keywords: tuple[str, ...] = (
        " secs]",
        "[GC",
        "[Full GC",
        "[ParNew",
        "[DefNew",
        "[CMS",
        "[Tenured",
        "[Class Histogram",
        "[Heap Dump",
        "[Pause ",
        "Trigger: ",
        "Total time for",
        "Application time",
        " JRE (",
        "GC log file created",
    )
    flags = (
        "-Xloggc:gc.log -XX:+PrintGCDetails -XX:+PrintGCDateStamps "
        "-XX:+PrintGCApplicationStoppedTime"
    )
    # They wait for the next collection, without limit, but a collection's own record is prompt.
    stopped_time_buffer_s = 2.0

    def __init__(self, zone: tzinfo | None) -> None:
        super().__init__(zone)
        self._tokens = re.compile(_TOKEN, re.ASCII).finditer
        self._date = re.compile(DATE, re.ASCII)
        self._uptimes = re.compile(r"\d{1,10}[.,]\d{3}(?=[\d.,]*:)", re.ASCII).findall
        self._open: _OpenRecord | None = None
        self._rotated = False
        self._cause = ""

    def stamp(self, line: str) -> Moment:
        rest = line.lstrip(_STAMP_CHARACTERS)
        if line.startswith(" ") or not rest.startswith(("[", "otal time", "Application time")):
            return UNSTAMPED
        return self._stamp_before(line, len(line) - len(rest))

    def _stamp_before(self, line: str, position: int) -> Moment:
        """The stamp nearest the text: two threads may have written theirs side by side."""
        before = line[max(position - _STAMP_ROOM, 0) : position]
        stamps = before[len(before.rstrip(_STAMP_CHARACTERS)) :]
        dates = self._date.findall(stamps)
        uptimes = self._uptimes(self._date.sub(":", stamps) if dates else stamps)
        return Moment(
            wall_time(dates[-1], self._zone) if dates else None,
            number(uptimes[-1]) if uptimes else None,
        )

    def read(self, line: str) -> Iterator[Record]:
        if "[" not in line and "secs]" not in line:
            yield from self._header(line)
        opened_here = False
        if self._open:
            self._open.text = (self._open.text + line)[:_TEXT_KEPT]
        for token in self._tokens(line):
            if token["opening"]:
                yield from self._opening(line, token, opened_here)
                opened_here = True
            elif token["stopped"] or token["running"] or token["pause"] or token["concurrent"]:
                yield self._single(token, self._stamp_before(line, token.start()))
            elif self._open:
                yield from self._inside(self._open, line, token)
            elif token["user"]:
                yield CpuTime(number(token["user"]) + number(token["system"]))

    def _header(self, line: str) -> Iterator[Record]:
        if line.startswith("Trigger: "):
            self._cause = shenandoah_cause(line)
        elif "GC log file created" in line:
            self._rotated = True
            if (wall := wall_time(line.lstrip("\0")[:19], self._zone)) is not None:
                yield FileCreated(wall)
        elif " JRE (" in line and re.search(_BANNER, line):
            self.logs_every_pause = True
            if not self._rotated:  # each rotated file repeats the banner
                self._open = None
                yield Banner(UNSTAMPED)
            self._rotated = False

    def _single(self, token: re.Match[str], at: Moment) -> Record:
        """A record that is written in one piece."""
        if token["stopped"]:
            self._open = None
            reaching = number(token["reaching"]) if token["reaching"] else None
            return Safepoint(at, number(token["stopped"]), reaching)
        if token["running"]:
            return Running(at, number(token["running"]))
        if token["ms"]:
            self.collector = "Shenandoah"
            return Pause(at, number(token["ms"]) / 1000, token["pause"], self._cause)
        return Seen(at, pause_begins=bool(token["pause"] or self._open))

    def _opening(self, line: str, token: re.Match[str], opened_here: bool) -> Iterator[Record]:
        record = self._open
        if record and opened_here and record.nested_at is None:
            record.depth += 1
            record.nested_at = record.depth
            return
        # Any record still open was cut short, and has no duration to give.
        self._open = _OpenRecord(self._stamp_before(line, token.start()))
        self._open.text = line[token.start() : token.start() + _TEXT_KEPT]
        yield Seen(self._open.start, pause_begins=True)

    def _inside(self, record: _OpenRecord, line: str, token: re.Match[str]) -> Iterator[Record]:
        if token["user"] or (token["seconds"] and _is_foreign(line, token.start())):
            return
        if token["inner"]:
            record.depth += 1
        elif token["seconds"] and _ends_record(record, line, token.end()):
            self._open = None
            duration = number(token["seconds"])
            if self.collector in ("", "Serial"):  # CMS once used Serial's young collector
                self.collector = _collector(record.text) or self.collector
            yield Pause(record.start.plus(duration), duration, *_name_and_trigger(record.text))
        else:
            if record.depth == record.nested_at:
                record.nested_at = None
            record.depth = max(record.depth - 1, 1)


def _is_foreign(line: str, position: int) -> bool:
    """Whether the application wrote these seconds: they follow a word outside any bracket."""
    before = line[max(position - _STAMP_ROOM, 0) : position]
    return before[-1:].islower() and before.rfind("[") <= before.rfind("]")


def _ends_record(record: _OpenRecord, line: str, position: int) -> bool:
    """The times come last, even if other output has left a bracket open."""
    return record.depth == 1 or (record.nested_at is None and line.startswith(" [Times", position))


def _collector(text: str) -> str:
    return next((name for mark, name in _COLLECTORS.items() if mark in text), "")


def _name_and_trigger(text: str) -> tuple[str, str]:
    head = re.match(rf"\[(Full GC|GC(?: pause| remark| cleanup)?)((?: {PARENTHESES})*)", text)
    name = head[1] if head else "GC"
    notes = [note[1:-1] for note in re.findall(PARENTHESES, head[2])] if head else []
    causes = [note for note in notes if note[0].isupper()]
    trigger = next((failure for failure in _FAILURES if failure in text), "")
    if causes and (not trigger or causes[0] != "Allocation Failure"):
        trigger = "System.gc()" if causes[0] == "System" else causes[0]
    if name == "GC pause":
        return " ".join([name, *(f"({note})" for note in notes if note not in causes)]), trigger
    if name != "GC":
        return name, trigger
    if "CMS-initial-mark" in text or trigger == "CMS Initial Mark":
        return "CMS Initial Mark", ""
    if "YG occupancy" in text or trigger == "CMS Final Remark":
        return "CMS Final Remark", ""
    # A young collection that fails goes on to collect the old generation within the same record.
    return "Full GC" if re.search(r"\[(?:Tenured|CMS(?!-))", text) else "Young GC", trigger
