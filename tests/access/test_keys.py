"""Back ends, timers, clients and users: as cells, as groups and in conditions."""

from collections import Counter

import pytest

from lagscope.model.inputs import Window
from lagscope.model.where import TEXT_FIELDS, Where
from lagscope.parsers.access.native import NativeExecutor
from tests.access.support import (
    NINE_O_ONE,
    SAMPLES,
    combined,
    log,
    needs_kernel,
    opendj,
    parser_for,
    read,
    read_with,
    sample,
)
from tests.access.test_shapes import counted

MS = 1_000_000
KEYS = ("op", "client", "user", "status", "backend", "host", "base", "notes")


def start_of(name, lines=150):
    data, options = sample(name)
    return b"".join(data.splitlines(keepends=True)[:lines]), options


def proxied(address, upstream, status=200):
    return combined(f' rt=3.500 ua="{address}" uct="0.001" urt="{upstream}"', status=status)


def test_cells_tell_back_ends_apart_and_add_up_their_timers(executor):
    lines = [proxied("10.0.0.1:80", "0.100"), proxied("10.0.0.1:80", "0.200")]
    lines += [proxied("10.0.0.1:80, 10.0.0.2:80", "3.000, 0.050"), proxied("-", "-", 502)]
    lines += [proxied("10.0.0.1:80, 10.0.0.2:80", "0.000, 0.050")]
    tally = read(log(*lines)).seconds[NINE_O_ONE]
    assert [(*cell[2:6], cell.upstream_ns) for cell in tally.cells] == [
        (200, "10.0.0.1:80", None, 2, 300 * MS),
        (200, "10.0.0.1:80", "10.0.0.1:80", 1, 3050 * MS),
        (502, None, None, 1, None),
        (200, "10.0.0.2:80", "10.0.0.1:80", 1, 50 * MS),
    ]
    for cell, operation in zip(tally.cells[1:], tally.slowest[2:], strict=True):
        assert cell[3:5] == (operation.backend, operation.failed_backend)
        assert (cell.upstream_ns, cell.connect_ns) == (operation.upstream_ns, operation.connect_ns)


@pytest.mark.parametrize(
    ("line", "response_ms"),
    [
        ("conn=5 op=1 RESULT err=0 tag=101 nentries=1 wtime=0.4 optime=0.1 etime=0.5", 500),
        ("SEARCH RESULT conn=9 op=1 msgID=2 resultCode=0 qtime=400 etime=500.0", 900),
    ],
    ids=["389ds", "pingdirectory"],
)
def test_the_queue_is_inside_or_outside_the_etime(line, response_ms, executor):
    tally = read(log(opendj(line))).seconds[NINE_O_ONE]
    assert (tally.cells[0].queue_ns, tally.first.etime_ns) == (400 * MS, 500 * MS)
    assert tally.first.response_ns == response_ms * MS


def test_openldaps_queue_and_a_proxys_data_source_are_read(executor):
    slapd = read(start_of("openldap-stats")[0]).seconds.values()
    assert all(cell.queue_ns is not None for tally in slapd for cell in tally.cells)
    proxy = read(start_of("dps")[0])
    backends = {cell.backend for tally in proxy.seconds.values() for cell in tally.cells}
    assert "ds-1" in backends
    assert None not in backends
    assert proxy.slowest[0].backend in backends


def test_a_quick_shapes_slow_operation_is_kept_among_slower_ones(executor):
    exports = [combined(" 2.000", "GET /export HTTP/1.1")] * 9
    lookups = [combined(f" 0.{ms}", "GET /users/7 HTTP/1.1") for ms in ("020", "400", "030")]
    failure = combined(" 0.001", "GET /users/7 HTTP/1.1", 502)
    examples = read(log(*exports, *lookups, failure)).seconds[NINE_O_ONE].examples
    assert [each.etime_ns // MS for each in examples] == [2000, 400, 1]


def bind(op, dn, code, named=""):
    return [
        opendj(f'conn=5 op={op} BIND dn="{dn}" method=128 version=3'),
        opendj(f'conn=5 op={op} RESULT err={code} tag=97 nentries=0 etime=0.001 dn="{named}"'),
    ]


def search(op):
    return opendj(f"conn=5 op={op} RESULT err=0 tag=101 nentries=1 etime=0.001")


CONNECT = opendj("conn=5 fd=64 slot=64 connection from 192.0.2.7 to 192.0.2.1")


def test_a_connections_user_is_that_of_its_last_bind(executor):
    lines = [CONNECT, search(0), *bind(1, "cn=a", 0), search(2), search(3), *bind(4, "cn=b", 49)]
    lines += [search(5), *bind(6, "", 0, named="cn=sasl"), search(7)]
    users = counted(read(log(*lines), group_by="user"))
    assert users == {"anonymous": 2, "cn=a": 3, "cn=b": 1, "cn=sasl": 2}


def test_lines_before_the_window_give_a_pooled_connection_its_client_and_user(executor):
    earlier, later = log(CONNECT, *bind(0, "cn=a", 0)), log(search(900))
    parser = parser_for(earlier, where=Where("client=192.0.2.7 user=cn=a"))
    assert parser.look_back_bytes
    assert not parser_for(earlier, where=Where("status=0")).look_back_bytes
    parser.remember(earlier)
    assert read_with(parser, later).ops == 1


def test_a_window_is_exact_within_the_second(executor):
    lines = [search(op).replace(":01 ", f":01.{op}00000000 ") for op in range(10)]
    reading = read(log(*lines), window=Window(NINE_O_ONE + 0.3, NINE_O_ONE + 0.7))
    assert reading.seconds[NINE_O_ONE].slots == (0, 0, 0, 1, 1, 1, 1, 0, 0, 0)


@needs_kernel
@pytest.mark.parametrize("name", SAMPLES)
def test_groups_and_conditions_agree_with_each_operation_described(name, monkeypatch):
    monkeypatch.setenv("LAGSCOPE_PORTABLE", "0")
    data, options = start_of(name, 60)
    parser = parser_for(data, **options)
    operations = list(parser.operations(data))

    def ops_by_key(**more):
        context = parser._context._replace(options=parser._context.options._replace(**more))
        again = type(parser)(parser.format, context, data)
        is_listed = parser.format.keys and more["group_by"] == "notes"
        assert isinstance(again._executor, NativeExecutor) or is_listed
        return counted(read_with(again, data))

    for key in KEYS:
        values = [getattr(each, TEXT_FIELDS[key]) for each in operations]
        wanted = Counter(None if each is None else str(each) or '""' for each in values)
        assert ops_by_key(group_by=key) == wanted
        where = Where(f"{key}!=1 etime>0.5")
        assert ops_by_key(group_by=key, where=where).total() == sum(map(where.matches, operations))
