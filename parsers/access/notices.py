"""Lines that no rule matched: harmless ones, a log daemon's own remarks, and the unreadable."""

from lagscope.model.observations import Note, Origin
from lagscope.model.text import counted
from lagscope.parsers.access.declaration import Format
from lagscope.parsers.access.fields import compiled

MOST_REPEATS = 100_000
_QUOTED_BYTES = 200
_REPEATED = r"((?:{syslog_stamp} (?:[^ ]++ ){1,2}?)?)message repeated (\d{1,9}) times: \[ ?(.*)\]$"
_SUPPRESSED = (
    r"(?:{syslog_stamp} (?:[^ ]++ ){1,2}?)?(?:Suppressed (\d{1,12}) messages"
    r"|imuxsock[^ ]* lost (\d{1,12}) messages|imjournal[^ ]* (\d{1,12}) messages lost)"
)
_BANNER = r"\s*+$|-- (?:Logs begin|Journal begins|Boot |Reboot|No entries)|==> .* <==$"


def is_noise(declared: Format, line: bytes) -> bool:
    if compiled(_BANNER).match(line):
        return True
    return bool(declared.noise and compiled(declared.noise).match(line))


def repeated_line(line: bytes) -> tuple[bytes, int] | None:
    """The line that syslog folded into this one, and how often it was written."""
    match = b"message repeated " in line and compiled(_REPEATED).match(line)
    return (match[1] + match[3], min(int(match[2]), MOST_REPEATS)) if match else None


class Notices:
    def __init__(self, origin: Origin, declared: Format) -> None:
        self._origin = origin
        self._format = declared
        self._unread = 0
        self._example = b""
        self._suppressed = 0
        self._warnings: list[Note] = []
        self._warned: set[str] = set()

    def warn_once(self, text: str, time: float | None = None) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warnings.append(Note(self._origin, "warning", text, time))

    def unmatched(self, line: bytes) -> tuple[bytes, int] | None:
        if repeated := repeated_line(line):
            return repeated
        if b" messages" in line and (lost := compiled(_SUPPRESSED).match(line)):
            self._suppressed += int(lost[1] or lost[2] or lost[3])
        elif not is_noise(self._format, line):
            self._unread += 1
            self._example = self._example or line[:_QUOTED_BYTES]
        return None

    def drain(self, clock: float | None) -> list[Note]:
        notes, self._warnings = self._warnings, []
        if self._unread:
            text = self._example.decode(errors="replace")
            notes.append(Note(self._origin, "unread", text, lines=self._unread))
        if self._suppressed:
            text = (
                f"the system log dropped {counted(self._suppressed, 'message')}, so throughput "
                "reads too low; raise its rate limit (journald: RateLimitBurst)"
            )
            notes.append(Note(self._origin, "warning", text, clock))
        self._unread, self._example, self._suppressed = 0, b"", 0
        return notes
