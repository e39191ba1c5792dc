"""The few immutable things that every source yields.

Following, replaying and opening a dump differ only in where these come from. Times are seconds
since the epoch. Text that came from a log is kept as it was; whoever shows it makes it safe.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from lagscope.model.blocks import Block as Block
from lagscope.model.operations import OTHER_SHAPE as OTHER_SHAPE
from lagscope.model.operations import SLOTS_PER_SECOND as SLOTS_PER_SECOND
from lagscope.model.operations import SLOWEST_KEPT as SLOWEST_KEPT
from lagscope.model.operations import Cell as Cell
from lagscope.model.operations import KindTally as KindTally
from lagscope.model.operations import Operation as Operation
from lagscope.model.operations import Origin as Origin
from lagscope.model.operations import Renaming as Renaming
from lagscope.model.operations import Tally as Tally
from lagscope.model.waits import Backend, ThreadDump, Wait

UNNAMED_SERVER = ""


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


NoteKind = Literal["rotation", "restart", "device", "setting", "event", "lock", "unread", "warning"]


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
    wait: Wait | None = None  # from a database's log: a wait for a lock, or its time down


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
    declaration: str = ""  # access: the TOML text of a format that is not built in
    protocol: str = ""  # access: `ldap`, `http` or `sql`
    slow_only: bool = False  # access: its rate is no throughput, and its silence no stall


class Coverage(NamedTuple):
    """A span for which an access or GC log is complete, so an empty second is zero, not unknown.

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
    | Block
    | Renaming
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
