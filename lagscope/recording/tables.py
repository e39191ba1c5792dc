"""Each type of observation as a table of columns, and back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, get_args

from lagscope.model import observations as model
from lagscope.model.observations import (
    SLOTS_PER_SECOND,
    HostSample,
    KindTally,
    Observation,
    Operation,
    Origin,
    ProcessScan,
    SeriesSample,
    Tally,
)
from lagscope.recording.columns import (
    Columns,
    Table,
    count,
    flag,
    integer,
    mapping,
    mapping_of,
    moment,
    number,
    one_of,
    optional,
    read_readings,
    second,
    sequence,
    text,
    tuple_of,
    within,
    write_readings,
)
from lagscope.recording.counts import LaneReader, LaneWriter, read_etimes, write_etimes
from lagscope.recording.frames import (
    Damaged,
)

LONGEST_SAMPLE_S = 86_400


def _scalar(value: object) -> object:
    return value if type(value) in (str, bool) else number(value)


_texts = tuple_of(text)
_OPERATION = Columns(
    Operation,
    end=moment,
    etime_ns=optional(count),
    kind=text,
    result=optional(integer),
    queue_ns=optional(integer),
    unindexed=flag,
    line=text,
    connection=optional(text),
    request_line=optional(text),
    request=optional(text),
    target=optional(text),
    shape=optional(text),
    client=optional(text),
)
_PROCESS = Columns(
    model.ProcessUse,
    pid=integer,
    name=text,
    arguments=text,
    cpu_s=number,
    read_bytes=optional(number),
    write_bytes=optional(number),
    nice=integer,
    processes=count,
    is_server=flag,
    grown_bytes=number,
    major_faults=number,
)
_SOURCE = Columns(
    model.Source,
    kind=one_of(get_args(model.SourceKind), "unknown"),
    format=text,
    title=text,
    path=text,
    waiting=text,
    assumptions=_texts,
    advice=_texts,
    buffer_s=number,
    etime_step_ms=optional(number),
    stamp_step_s=number,
    stamps_start=flag,
    stops=one_of(("safepoint", "gc", "none"), "gc"),
    anchor=text,
    anchor_is_guess=flag,
    host=text,
)
_STOP = Columns(
    model.Stop,
    identity=text,
    end=moment,
    duration_s=number,
    kind=one_of(get_args(model.StopKind), "safepoint"),
    name=text,
    trigger=text,
    from_safepoint=flag,
    replaces=_texts,
    reaching_s=optional(number),
    cpu_s=optional(number),
    placed=flag,
)
_NOTE = Columns(
    model.Note,
    kind=one_of(get_args(model.NoteKind), "event"),
    text=text,
    time=optional(moment),
    lines=count,
)
_SETTINGS = Columns(model.Settings, time=moment, values=mapping_of(text), warnings=_texts)
_COVERAGE = Columns(model.Coverage, start=moment, end=moment)
_BOOKMARK = Columns(model.Bookmark, position=mapping_of(_scalar))
_TALLY = Columns(Tally, epoch=second, slots=tuple_of(count))
_KIND = Columns(KindTally, ops=count, errors=count, server_errors=count)
_HOST = Columns(
    HostSample, epoch=second, interval_s=within(1, LONGEST_SAMPLE_S, int), cores=tuple_of(number)
)
_SCAN = Columns(ProcessScan, start=moment, end=moment)
_SERIES = Columns(SeriesSample, epoch=second)


def _write_children(columns: Columns[Any], families: Iterable[Sequence[Any]]) -> Table:
    """Rows that belong to the rows of another table, which `each` shares out."""
    families = list(families)
    children = [child for family in families for child in family]
    return {**columns.write(children), "each": [len(family) for family in families]}


def _read_children(columns: Columns[Any], table: Table) -> list[tuple[Any, ...]]:
    children, sizes = columns.read(table), tuple_of(count)(table.get("each"))
    if sum(sizes) != len(children):
        raise Damaged("its tables do not fit each other")
    remaining = iter(children)
    return [tuple(next(remaining) for _ in range(size)) for size in sizes]


def _write_tallies(tallies: Sequence[Tally], lanes: LaneWriter) -> Table:
    kinds = {}
    for name in dict.fromkeys(name for tally in tallies for name in tally.kinds):
        having = [tally.kinds[name] for tally in tallies if name in tally.kinds]
        kinds[name] = {
            "present": [int(name in tally.kinds) for tally in tallies],
            **_KIND.write(having),
            **write_etimes([kind.etimes for kind in having], lanes),
        }
    return {
        **_TALLY.write(tallies),
        "kinds": kinds,
        "slowest": _write_children(_OPERATION, (tally.slowest for tally in tallies)),
        "first": _write_children(_OPERATION, ([t.first] if t.first else [] for t in tallies)),
    }


def _read_tallies(table: Table, origins: list[Origin], lanes: LaneReader) -> list[Tally]:
    kinds: list[dict[str, KindTally]] = [{} for _ in origins]
    for name, part in mapping(table.get("kinds")).items():
        present = zip(kinds, sequence(mapping(part).get("present")), strict=True)
        having = [each for each, has in present if has]
        for each, kind in zip(
            having, _KIND.read(part, etimes=read_etimes(part, lanes)), strict=True
        ):
            each[name] = kind
    tallies = _TALLY.read(
        table,
        origin=origins,
        kinds=kinds,
        slowest=_read_children(_OPERATION, table["slowest"]),
        first=[each[0] if each else None for each in _read_children(_OPERATION, table["first"])],
    )
    if any(len(tally.slots) not in (0, SLOTS_PER_SECOND) for tally in tallies):
        raise Damaged("a second has the wrong number of slots")
    return tallies


def _write_devices(rows: Sequence[Mapping[str, model.Readings]]) -> Table:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: write_readings([row.get(name, {}) for row in rows]) for name in names}


def _read_devices(table: object, rows: int) -> list[dict[str, model.Readings]]:
    devices: list[dict[str, model.Readings]] = [{} for _ in range(rows)]
    for name, columns in mapping(table).items():
        for row, readings in enumerate(read_readings(columns, rows) if columns else ()):
            if readings:
                devices[row][name] = readings
    return devices


def _write_host(samples: Sequence[HostSample], _: LaneWriter) -> Table:
    return {
        **_HOST.write(samples),
        "means": write_readings([sample.means for sample in samples]),
        "peaks": write_readings([sample.peaks for sample in samples]),
        "disks": _write_devices([sample.disks for sample in samples]),
        "links": _write_devices([sample.links for sample in samples]),
    }


def _read_host(table: Table, origins: list[Origin], _: LaneReader) -> list[HostSample]:
    rows = len(origins)
    return _HOST.read(
        table,
        origin=origins,
        means=read_readings(table.get("means", {}), rows),
        peaks=read_readings(table.get("peaks", {}), rows),
        disks=_read_devices(table.get("disks", {}), rows),
        links=_read_devices(table.get("links", {}), rows),
    )


def _write_scans(scans: Sequence[ProcessScan], _: LaneWriter) -> Table:
    busiest = _write_children(_PROCESS, (scan.busiest for scan in scans))
    return {**_SCAN.write(scans), "busiest": busiest}


def _read_scans(table: Table, origins: list[Origin], _: LaneReader) -> list[ProcessScan]:
    return _SCAN.read(table, origin=origins, busiest=_read_children(_PROCESS, table["busiest"]))


def _write_series(samples: Sequence[SeriesSample], _: LaneWriter) -> Table:
    return {**_SERIES.write(samples), "values": write_readings([each.values for each in samples])}


def _read_series(table: Table, origins: list[Origin], _: LaneReader) -> list[SeriesSample]:
    return _SERIES.read(table, origin=origins, values=read_readings(table["values"], len(origins)))


class _Record(NamedTuple):
    name: str
    write: Callable[[Sequence[Any], LaneWriter], Table]
    read: Callable[[Table, list[Origin], LaneReader], Sequence[Observation]]


def _plain(name: str, columns: Columns[Any]) -> _Record:
    return _Record(
        name,
        lambda rows, _: columns.write(rows),
        lambda table, origins, _: columns.read(table, origin=origins),
    )


# In the order of a frame: what describes a source comes before what it tells.
RECORDS: Mapping[type, _Record] = {
    model.Source: _plain("source", _SOURCE),
    model.Settings: _plain("settings", _SETTINGS),
    Tally: _Record("tally", _write_tallies, _read_tallies),
    model.Stop: _plain("stop", _STOP),
    HostSample: _Record("host", _write_host, _read_host),
    ProcessScan: _Record("scan", _write_scans, _read_scans),
    SeriesSample: _Record("series", _write_series, _read_series),
    model.Note: _plain("note", _NOTE),
    model.Coverage: _plain("coverage", _COVERAGE),
    model.Bookmark: _plain("bookmark", _BOOKMARK),
}
RECORDS_BY_NAME = {record.name: record for record in RECORDS.values()}
