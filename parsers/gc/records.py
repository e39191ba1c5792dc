"""What the lines of a GC log say, in terms that are the same for every dialect."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime, tzinfo
from typing import NamedTuple

from lagscope.model.observations import StopKind

# The decimal mark follows the JVM's locale.
NUMBER = r"\d{1,10}[.,]\d{1,9}"
DATE = r"(?:19[7-9]|2[01]\d)\d-\d\d-\d\dT\d\d:\d\d:\d\d[.,]\d{3}(?:[+-]\d\d:?\d\d|Z)?"
STOPPED_TIME = (
    rf"Total time for which application threads were stopped: (?P<stopped>{NUMBER}) seconds"
    rf"(?:, Stopping threads took: (?P<reaching>{NUMBER}) seconds)?"
)
APPLICATION_TIME = rf"Application time: (?P<running>{NUMBER}) seconds"
# A cause may itself end in a pair of parentheses: (System.gc())
PARENTHESES = r"\((?:[^()\[\]]|\(\)){1,80}\)"


class Moment(NamedTuple):
    """A time as a log gives it: by the wall clock, by the JVM's uptime, by both or by neither."""

    wall: float | None = None
    uptime: float | None = None

    @property
    def known(self) -> bool:
        return self.wall is not None or self.uptime is not None

    def plus(self, seconds: float) -> "Moment":
        wall, uptime = self
        return Moment(
            None if wall is None else wall + seconds, None if uptime is None else uptime + seconds
        )

    def since(self, earlier: "Moment") -> float | None:
        if self.uptime is not None and earlier.uptime is not None:
            return self.uptime - earlier.uptime
        if self.wall is not None and earlier.wall is not None:
            return self.wall - earlier.wall
        return None


UNSTAMPED = Moment()


class Pause(NamedTuple):
    """A collector's own record of a pause, or of one thread's wait for memory."""

    at: Moment  # its end
    duration_s: float
    name: str
    trigger: str = ""
    kind: StopKind = "gc"
    collection: int | None = None  # the n of GC(n)
    cpu_s: float | None = None


class Safepoint(NamedTuple):
    at: Moment  # its end
    duration_s: float
    reaching_s: float | None = None
    operation: str = ""
    trigger: str = ""  # of the concurrent cycle under way, should this be one of its pauses


class Running(NamedTuple):
    """The application ran for this long since the last stop."""

    at: Moment
    duration_s: float


class Seen(NamedTuple):
    """The JVM was alive."""

    at: Moment
    pause_begins: bool = False


class Banner(NamedTuple):
    """The JVM started."""

    at: Moment


class Dropped(NamedTuple):
    at: Moment
    messages: int


class CpuTime(NamedTuple):
    """Of the pause just before."""

    seconds: float


class FileCreated(NamedTuple):
    """When the next record was written, to the second."""

    wall: float


Record = Pause | Safepoint | Running | Seen | Banner | Dropped | CpuTime | FileCreated


class Reader(ABC):
    """One dialect. It remembers what earlier lines said, so it takes them in order."""

    keywords: tuple[str, ...]  # a line with none of these holds no record
    machine = "HotSpot"
    collector = ""
    logs_every_pause = False  # whether a log without pause records means that there were none
    flags = ""  # those that make this JVM log all its stops, with dates
    stopped_time_buffer_s = 0.0
    has_zone = True

    def __init__(self, zone: tzinfo | None) -> None:
        self._zone = zone

    @abstractmethod
    def read(self, line: str) -> Iterator[Record]: ...

    @abstractmethod
    def stamp(self, line: str) -> Moment:
        """The stamp at the head of any line. Changes no state."""


def number(text: str) -> float:
    return float(text.replace(",", "."))


def wall_time(text: str, zone: tzinfo | None, pattern: str | None = None) -> float | None:
    """A date in ISO 8601 or in the given pattern. `zone` is for one that names none."""
    try:
        date = datetime.strptime(text, pattern) if pattern else datetime.fromisoformat(text)
        return (date if date.tzinfo else date.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError, OSError):
        return None


def lines_with(text: str, keywords: tuple[str, ...]) -> list[str]:
    """The lines that hold a keyword. Most hold none, and never become an object."""
    spans: dict[int, int] = {}
    for keyword in keywords:
        found = text.find(keyword)
        while found >= 0:
            end = text.find("\n", found)
            if end < 0:
                end = len(text)
            spans[text.rfind("\n", 0, found) + 1] = end
            found = text.find(keyword, end)
    return [text[start : spans[start]] for start in sorted(spans)]
