import json
import zlib
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagscope.model import observations as model
from lagscope.model.etimes import table_of
from lagscope.model.inputs import Window
from lagscope.model.tallies import kinds_of
from lagscope.model.waits import Backend, PileUp, ThreadDump, Wait
from lagscope.recording import codec, frames
from lagscope.recording.schema import About, Contents
from tests.recording.made import ACCESS, GC, HOST, T0, tally

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=25)


def unlike_defaults(row_type, **fields):
    """Fails when the model has gained a field, until the format has been taught it too."""
    assert set(fields) == set(row_type._fields)
    assert all(fields[name] != default for name, default in row_type._field_defaults.items())
    return row_type(**fields)


OPERATION = unlike_defaults(
    model.Operation,
    end=T0 + 0.123456,
    etime_ns=12_345_678,
    kind="SEARCH",
    line='é \x1b " \udcff',
    result=32,
    request_line="asked",
    request="SEARCH base",
    client="192.0.2.7",
    connection="7",
    target="dc=example",
    shape="(uid=?)",
    queue_ns=5,
    unindexed=True,
    backend="10.0.0.2:80",
    failed_backend="10.0.0.1:80",
    upstream_ns=7,
    connect_ns=1,
    header_ns=6,
    sent_bytes=512,
    user="cn=app",
    host="shop.example",
    notes="unindexed",
    queue_outside=True,
    server_error=True,
)
PROCESS = model.ProcessUse._make(
    [1, "fio", "fio --rw", 0.25, None, 4096, 5, 3, True, 7, 8][: len(model.ProcessUse._fields)]
)
BACKEND = Backend("[::1]:5432", {"wait_ms": 2.5}, "127.0.0.1:8080", "postgres", 12)
WAIT = Wait(
    "backend", T0 - 1.5, T0 + 0.5, "[::1]:5432", "127.0.0.1:8080", 8, 2000, 25, 3, True, "x"
)
THREAD_DUMP = ThreadDump(
    T0, 7, "[::1]:1", 9, "Cart", 4, "exec-1", "Cart.add", (PileUp(4, "BLOCKED", "a", "b"),), "text"
)
ETIMES = table_of({0: 300, 5: 1, 10**13 + 7: 2})
EVERYTHING = [
    unlike_defaults(
        model.Source,
        origin=GC,
        kind="gc",
        format="hotspot",
        title="G1",
        path="gc.log",
        waiting="no file",
        assumptions=("a",),
        advice=("b", "c"),
        buffer_s=30,
        etime_step_ms=1e-6,
        stamp_step_s=0.2,
        stamps_start=True,
        stops="safepoint",
        anchor="by file time",
        anchor_is_guess=True,
        host="ldap1",
        declaration="name = 'own'",
        protocol="ldap",
        slow_only=True,
    ),
    unlike_defaults(model.Settings, origin=HOST, time=T0, values={"k": "v"}, warnings=("w",)),
    unlike_defaults(
        model.Tally,
        origin=ACCESS,
        epoch=T0,
        kinds={"BIND": model.KindTally(309, 2, 1, ETIMES)},
        slots=tuple(range(10)),
        slowest=(OPERATION, OPERATION._replace(etime_ns=None)),
        first=OPERATION,
        cells=(model.Cell("BIND", "BIND", 52, "b", "a", 309, 2, 1, ETIMES, 7, 1, 3),),
        examples=(OPERATION._replace(shape="BIND"), OPERATION),
        slot_edges=(0, 0, *(100 * slot + ms for slot in range(1, 10) for ms in (3, 99))),
    ),
    tally(T0 + 1)._replace(first=OPERATION),
    model.Renaming(ACCESS, {"GET /posts/a": "GET /posts/?"}),
    unlike_defaults(
        model.Stop,
        origin=GC,
        identity="s1",
        end=T0 + 0.5,
        duration_s=0.0123456,
        kind="safepoint",
        name="HeapDumper",
        trigger="jcmd",
        from_safepoint=True,
        replaces=("g1",),
        reaching_s=0.001,
        cpu_s=0.5,
        placed=False,
    ),
    unlike_defaults(
        model.HostSample,
        origin=HOST,
        epoch=T0,
        interval_s=600,
        means={"cpu_pct": 1 / 3, "blocked": 0},
        peaks={"cpu_pct": 100},
        disks={"vda": {"iops": 2.5}},
        links={"eth0": {"rx_bytes": 1e9}},
        cores=(1.5, 99),
        backends=(BACKEND, Backend("db:1", {})),
        waits=(WAIT,),
        dumps=(THREAD_DUMP,),
    ),
    model.HostSample(HOST, T0 + 600, 1, {"steal_pct": 2}),
    unlike_defaults(model.ProcessScan, origin=HOST, start=T0, end=T0 + 5, busiest=(PROCESS,)),
    unlike_defaults(model.SeriesSample, origin=HOST, epoch=T0, values={"rtt": 1.25}),
    unlike_defaults(
        model.Note, origin=ACCESS, kind="unread", text="x", time=T0, lines=3, wait=WAIT
    ),
    model.Coverage(ACCESS, T0, T0 + 2),
    model.Bookmark(ACCESS, {"files": "1:2:3", "clock": 1.5, "log": 7}),
]


def decoded(payload):
    header = frames.read_frame_header(frames.frame(0, Window(0, 1), payload))
    return codec.decode(header, payload).observations


def unpacked(observations):
    inflater = frames.zstd.ZstdDecompressor()
    tables = inflater.decompress(codec.encode(Contents(About(), observations)))
    return json.loads(tables), zlib.decompress(inflater.unused_data)


def repacked(document, counts):
    return frames.zstd.compress(json.dumps(document).encode(), 1) + zlib.compress(counts)


def test_every_field_of_every_observation_comes_back():
    assert {type(each) for each in EVERYTHING} == set(model.Observation.__args__) - {model.Block}
    [scans] = [table for table in unpacked(EVERYTHING)[0]["tables"] if table["type"] == "scan"]
    assert set(PROCESS._fields) == set(scans["busiest"]) - {"rows", "each"}
    assert decoded(codec.encode(Contents(About(), EVERYTHING))) == EVERYTHING


@seeded
@given(
    st.lists(st.dictionaries(st.integers(0, 10**14), st.sampled_from([1, 2, 254, 255, 256, 10**6])))
)
def test_etime_tables_come_back_exactly(seconds):
    tallies = [
        model.Tally(
            ACCESS, T0 + n, {"GET": model.KindTally(1, 0, 0, table_of(Counter(each)))}, (), ()
        )
        for n, each in enumerate(seconds)
    ]
    assert decoded(codec.encode(Contents(About(), tallies))) == tallies
    cells = [
        model.Cell("GET", "GET /", 200, None, None, 1, 0, 0, table_of(Counter(each)))
        for each in seconds
    ]
    cells = [cell._replace(ops=cell.etimes.timed + 1) for cell in cells]
    tallies = [
        each._replace(kinds=kinds_of([cell]), cells=(cell,))
        for each, cell in zip(tallies, cells, strict=True)
    ]
    assert decoded(codec.encode(Contents(About(), tallies))) == tallies


def test_what_a_later_version_adds_is_passed_over():
    document, counts = unpacked(EVERYTHING)
    for table in document["tables"]:
        table["colour"] = ["red"] * table["rows"]
    document["tables"].insert(1, {"type": "weather", "anything": [1, 2]})
    document["about"]["mood"] = document["extra"] = "new"
    assert decoded(repacked(document, counts + b"more")) == EVERYTHING


def places_in(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from places_in(node[key], (*path, key))


def test_a_wrong_value_anywhere_is_damage_and_never_a_crash():
    document, counts = unpacked(EVERYTHING)
    refused = 0
    for *parents, key in list(places_in(document))[1:]:
        holder = document
        for parent in parents:
            holder = holder[parent]
        right = holder[key]
        for holder[key] in (None, -1, 10**400, "x", [[]], float("nan")):
            try:
                decoded(repacked(document, counts))
            except frames.Damaged:
                refused += 1
        holder[key] = right
    assert refused > 1000


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        (b" " * (frames.MAX_UNPACKED_BYTES + 1), "limit of 16 MiB"),
        (b"[" + b"{}," * codec.MAX_VALUES + b"{}]", "limit of 1,000,000 values"),
        (b"[" * 100_000, "malformed"),
    ],
    ids=["bytes", "values", "depth"],
)
def test_a_frame_cannot_unpack_to_more_than_its_limits(tables, complaint):
    with pytest.raises(frames.Damaged, match=complaint):
        decoded(frames.zstd.compress(tables) + zlib.compress(b""))
