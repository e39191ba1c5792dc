"""The few immutable things that every source yields.

Following, replaying and opening a dump differ only in where these come from. Times are seconds
since the epoch. Text that came from a log is kept as it was; whoever shows it makes it safe.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from lagscope.model.etimes import EtimeTable
from lagscope.model.waits import Backend, ThreadDump, Wait

SLOTS_PER_SECOND = 10
SLOWEST_KEPT = 5
UNNAMED_SERVER = ""


class Origin(NamedTuple):
    server: str
    source: str  # one name for a log and all its rotated files, unique within the server


class Operation(NamedTuple):
    """One completed client operation. None means that the log did not say."""

    end: float
    etime_ns: int | None
    kind: str  # SEARCH, BIND, MODIFY, ... or the HTTP method
    line: str  # the result line
    result: int | None = None  # LDAP result code or HTTP status
    request_line: str | None = None  # where the request has a line of its own
    request: str | None = None  # what was asked, for people: `SEARCH base="..." filter="..."`
    client: str | None = None  # address without port
    connection: str | None = None
    target: str | None = None  # base or entry DN; URL path without the query
    shape: str | None = None  # filter or path with the values taken out: `(uid=?)`, `/users/?`
    queue_ns: int | None = None
    unindexed: bool = False


class KindTally(NamedTuple):
    ops: int
    errors: int
    server_errors: int
    etimes: EtimeTable  # without persistent searches and WebSockets


class Tally(NamedTuple):
    """Operations that completed in one second. Tallies of the same second add up."""

    origin: Origin
    epoch: int
    kinds: Mapping[str, KindTally]
    slots: tuple[int, ...]  # completions per 100 ms; empty when stamps are whole seconds
    slowest: tuple[Operation, ...]  # up to SLOWEST_KEPT, slowest first, ties in file order
    first: Operation | None = None  # the first in the file: a fair sample of ordinary traffic


StopKind = Literal["gc", "safepoint", "allocation"]


class Stop(NamedTuple):
    """The JVM held its threads: to collect, or for something else.

    An `allocation` stall held one thread only, so it counts in no share and no total.
    """

    origin: Origin
    identity: str  # unique within the origin, and the same each time the log is read
    end: float
    duration_s: float
    kind: StopKind
    name: str  # `Pause Full`, `HeapDumper`; empty when the log gives none
    trigger: str = ""  # `System.gc()`, `Allocation Failure`
    from_safepoint: bool = False  # a safepoint record, which outranks the GC records inside it
    replaces: tuple[str, ...] = ()  # identities of stops given earlier that this one contains
    reaching_s: float | None = None  # spent waiting for threads to halt
    cpu_s: float | None = None  # user plus system time of the collector
    placed: bool = True  # False: the log cannot say when, so it counts in totals only

    @property
    def start(self) -> float:
        return self.end - self.duration_s


Readings = Mapping[str, float]


class HostSample(NamedTuple):
    """Counters over whole seconds from `epoch`, named in `readings.py`. Unknown is absent."""

    origin: Origin
    epoch: int
    interval_s: int
    means: Readings
    peaks: Readings = {}  # of the worst 100 ms, where sampled that finely
    disks: Mapping[str, Readings] = {}
    links: Mapping[str, Readings] = {}
    cores: tuple[float, ...] = ()  # percent busy
    backends: tuple[Backend, ...] = ()
    waits: tuple[Wait, ...] = ()  # that were seen in this time; they may have begun before it
    dumps: tuple[ThreadDump, ...] = ()


class ProcessUse(NamedTuple):
    pid: int
    name: str
    arguments: str  # secrets masked
    cpu_s: float
    read_bytes: int | None
    write_bytes: int | None
    nice: int = 0
    processes: int = 1  # workers are added up under the process that started them
    is_server: bool = False
    grown_bytes: int = 0  # resident memory gained
    major_faults: int = 0


class ProcessScan(NamedTuple):
    """The busiest processes between two scans."""

    origin: Origin
    start: float
    end: float
    busiest: tuple[ProcessUse, ...]


class SeriesSample(NamedTuple):
    """One row of a CSV file with a time column."""

    origin: Origin
    epoch: int
    values: Readings


def series_name(origin: Origin, column: str) -> str:
    """`client.peak_ms` for that column of client.csv. It has no spaces, so that awk can read it."""
    stem = origin.source.rpartition("/")[2].partition(".")[0].strip("-") or "csv"
    return "_".join(f"{stem}.{column}".split())


class Settings(NamedTuple):
    """How the host and the server are set up, as of `time`: `disk.vda.scheduler` is `none`."""

    origin: Origin
    time: float
    values: Mapping[str, str]
    warnings: tuple[str, ...] = ()


NoteKind = Literal["rotation", "restart", "device", "setting", "event", "unread", "warning"]


class Note(NamedTuple):
    """Something to tell the user. With a time, it is also a mark on the timeline.

    An `event` is a line of the server's error log. An `unread` note counts `lines` that could not
    be read since the last such note, and quotes one.
    """

    origin: Origin
    kind: NoteKind
    text: str
    time: float | None = None
    lines: int = 0


SourceKind = Literal["access", "gc", "host", "series", "events", "unknown"]


class Source(NamedTuple):
    """What a source is and what it can tell. A later one with the same origin replaces it."""

    origin: Origin
    kind: SourceKind
    format: str = ""  # the name that --format takes
    title: str = ""  # `OpenDJ`, `HotSpot G1`, `sysstat, 600 s`, `host`, `container`
    path: str = ""
    waiting: str = ""  # why nothing can be read just now
    assumptions: tuple[str, ...] = ()  # each names the option that changes it
    advice: tuple[str, ...] = ()  # what is missing, and the setting that would supply it
    buffer_s: float = 0  # how long this server may hold a line back
    etime_step_ms: float | None = None  # access: the finest etime it can write; None: no etime
    stamp_step_s: float = 1  # access: the resolution of its stamps
    stamps_start: bool = False  # access: the stamp marks the start of the operation
    stops: Literal["safepoint", "gc", "none"] = "none"  # gc: which records the stops come from
    anchor: str = ""  # gc: how stops were put on the wall clock, in words
    anchor_is_guess: bool = False  # gc: by file time or the like, which a copy spoils
    host: str = ""  # the host's name, where the source knows it


class Coverage(NamedTuple):
    """An access or GC log has told all that happened in this span: the rest is zero, not unknown.

    Spans of one origin may overlap, and add up.
    """

    origin: Origin
    start: float
    end: float


class Bookmark(NamedTuple):
    """Everything before this point in a followed file has been handed out. For resuming."""

    origin: Origin
    position: Mapping[str, int | float | str]  # means something to the follower alone


Observation = (
    Tally
    | Stop
    | HostSample
    | ProcessScan
    | SeriesSample
    | Settings
    | Note
    | Source
    | Coverage
    | Bookmark
)
