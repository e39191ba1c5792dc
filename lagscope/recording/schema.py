"""What a frame holds: a table for each type of observation, and what it says of the recording.

The names of tables and of the model's fields are part of the format. A new type of observation
needs one line in `TABLES`, and a new field with a default needs none.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Annotated, Any, Literal, NamedTuple, Self

from msgspec import Meta, Struct
from msgspec.structs import asdict

from lagscope.model import observations as model
from lagscope.model.inputs import ReadOptions, Window
from lagscope.model.observations import Observation, Origin
from lagscope.model.waits import Wait
from lagscope.recording.columns import (
    TIME_FIELDS,
    Children,
    Choice,
    Columns,
    Count,
    Integer,
    Keyed,
    Moment,
    Number,
    OneChild,
    Plain,
)
from lagscope.recording.seconds import CellTables, StoredSecond

LONGEST_SAMPLE_S = 86_400
KINDS_WITH_LINES = ("access", "gc", "events")  # the sources that have a `LogPlace`

_COUNT, _AMOUNT = Plain(Count), Plain(Integer | Number | None)
_OPERATION = Columns(model.Operation, etime_ns=Plain(Count | None))
_KIND = Columns(model.KindTally, ops=_COUNT, errors=_COUNT, server_errors=_COUNT)
_PROCESS = Columns(
    model.ProcessUse,
    read_bytes=_AMOUNT,
    write_bytes=_AMOUNT,
    grown_bytes=Plain(Integer | Number),
    major_faults=Plain(Integer | Number),
)

# In the order of a frame: what describes a source comes before what it tells.
TABLES: Mapping[str, Columns] = {
    "source": Columns(
        model.Source,
        kind=Choice(model.SourceKind, "unknown"),
        stops=Choice(Literal["safepoint", "gc", "none"], "gc"),
    ),
    "settings": Columns(model.Settings),
    "second": Columns(
        StoredSecond,
        cells=CellTables(),
        operations=Children(_OPERATION),
        examples=_COUNT,
        slots=Plain(tuple[Count, ...]),
    ),
    # Without cells, as in format 1.
    "tally": Columns(
        model.Tally,
        kinds=Keyed(_KIND),
        cells=None,
        examples=None,
        slot_edges=None,
        slots=Plain(tuple[Count, ...]),
        slowest=Children(_OPERATION),
        first=OneChild(_OPERATION),
    ),
    "renaming": Columns(model.Renaming),
    "stop": Columns(model.Stop, kind=Choice(model.StopKind, "safepoint")),
    "host": Columns(
        model.HostSample, interval_s=Plain(Annotated[int, Meta(ge=1, le=LONGEST_SAMPLE_S)])
    ),
    "scan": Columns(model.ProcessScan, busiest=Children(_PROCESS)),
    "series": Columns(model.SeriesSample),
    "note": Columns(
        model.Note,
        kind=Choice(model.NoteKind, "event"),
        lines=_COUNT,
        wait=OneChild(Columns(Wait)),
    ),
    "coverage": Columns(model.Coverage),
    "bookmark": Columns(model.Bookmark, position=Plain(dict[str, int | Number | str | bool])),
}


def times_of(seen: Observation) -> Window | None:
    """The observation's times. None for sources and settings, and for stops without a time."""
    row: Any = seen
    if isinstance(seen, model.Settings) or not getattr(seen, "placed", True):
        return None
    if hasattr(row, "epoch"):
        return Window(row.epoch, row.epoch + getattr(row, "interval_s", 1))
    if hasattr(row, "end"):
        return Window(row.start, row.end)
    return None if (time := getattr(row, "time", None)) is None else Window(time, time)


def shifted(row: Any, seconds: int) -> Any:
    """An observation with every time in it moved, for a host whose clock was wrong."""
    if not hasattr(row, "_fields"):
        return tuple(shifted(each, seconds) for each in row) if type(row) is tuple else row
    return row._make(
        value + seconds if name in TIME_FIELDS and value is not None else shifted(value, seconds)
        for name, value in zip(row._fields, row, strict=True)
    )


class StoredOptions(Struct, frozen=True, omit_defaults=True):
    """The `ReadOptions` that it takes to read a log's lines again."""

    format: str | None = None
    declaration: str | None = None
    log_format: str | None = None
    etime_unit: Literal["s", "ms", "us", "ns"] | None = None
    stamp: Literal["start", "end"] | None = None
    year: Annotated[int, Meta(ge=1, le=9999)] | None = None
    shift_s: Annotated[float, Meta(ge=-1e10, le=1e10)] = 0
    jvm_start: Moment | None = None
    shapes: tuple[str, ...] = ()
    log_tz: str | Annotated[float, Meta(gt=-86_400, lt=86_400)] | None = None  # or seconds east

    @classmethod
    def of(cls, options: ReadOptions) -> Self:
        given = {name: getattr(options, name) for name in cls.__struct_fields__}
        if zone := options.log_tz:
            offset = datetime.now(zone).utcoffset() or timedelta()
            given["log_tz"] = getattr(zone, "key", None) or offset.total_seconds()
        return cls(**given)

    def for_reading(self) -> ReadOptions:
        return ReadOptions(**asdict(self))._replace(log_tz=self._zone())

    def _zone(self) -> tzinfo | None:
        if not isinstance(self.log_tz, str):
            return None if self.log_tz is None else timezone(timedelta(seconds=self.log_tz))
        from zoneinfo import ZoneInfo

        try:
            return ZoneInfo(self.log_tz)
        except (KeyError, ValueError, OSError):
            return None  # this host does not know that zone, which matters to raw lines only


class LogPlace(Struct, frozen=True):
    """Where the lines of a source are: a path on the recording host, or a member of a dump."""

    origin: Origin
    path: str
    options: StoredOptions = StoredOptions()


class HighWaterMark(NamedTuple):
    """How far a log has been recorded, so that a restart repeats none of it."""

    origin: Origin
    covered: float | None = None
    last_stop: float | None = None


class About(Struct, frozen=True):
    host: str = ""
    redacted: bool = False
    filtered: bool = False  # only some operations were counted
    logs: tuple[LogPlace, ...] = ()


MARKS = Columns(HighWaterMark, origin=Plain(Origin))


class Contents(NamedTuple):
    """Of one frame."""

    about: About
    observations: list[Observation]
    marks: tuple[HighWaterMark, ...] = ()
