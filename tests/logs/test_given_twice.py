"""Directories as servers leave them, where the same thing is written in more than one place."""

from zoneinfo import ZoneInfo

import pytest

from lagscope.model.inputs import Input, ReadOptions
from lagscope.model.observations import Source
from lagscope.sources.logs.replay import open_archives
from tests.logs.logs import (
    T0,
    Watcher,
    append,
    gc,
    http,
    ldap,
    notes,
    of_type,
    ops,
    ops_by_source,
    read_all,
    replay,
    result,
    seconds,
    stop_ends,
    write,
)


def some_results(numbers):
    return b"".join(result(number, T0 + number // 10) for number in numbers)


@pytest.mark.parametrize(
    "part",
    [some_results(range(15, 1000, 50)), ldap(400, 100), some_results(range(-5000, 1000, 100))],
    ids=["failed operations", "cut out", "kept for longer"],
)
def test_a_part_of_the_log_beside_it_is_left_out(tmp_path, part):
    write(tmp_path / "access", ldap(0, 1000))
    write(tmp_path / "failed-ops", part)
    seen = replay(tmp_path)
    assert ops_by_source(seen) == {"access": 1000}
    assert "failed-ops: left out" in notes(seen)[0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (ldap(0, 1000), ldap(-500, 600)),
        (ldap(0, 1000), ldap(900, 500)),
        (ldap(0, 1000), ldap(400, 100).replace(b"conn=", b"conn=9")),
        (http(0, 1000), http(400, 100)),
    ],
    ids=["begins earlier", "ends later", "another server", "web servers"],
)
def test_a_log_with_operations_of_its_own_is_kept(tmp_path, one, other):
    write(tmp_path / "one", one)
    write(tmp_path / "other", other)
    assert set(ops_by_source(replay(tmp_path))) == {"one", "other"}


def test_a_log_of_failed_operations_that_appears_while_following_is_left_out(tmp_path):
    access = write(tmp_path / "access", ldap(-100, 100))
    with Watcher(tmp_path) as watcher:
        append(access, ldap(0, 100))
        write(tmp_path / "failed-ops", some_results([55]))
        assert ops_by_source(watcher.poll(3)) == {"access": 100}


@pytest.mark.parametrize("dated", [True, False])
def test_pauses_written_to_a_file_and_to_standard_output_count_once(tmp_path, dated):
    write(tmp_path / "gc.log", gc(0, 20))
    write(tmp_path / "server.out", b"Starting\n" + gc(10, 10, dated))
    seen = replay(tmp_path)
    assert len(stop_ends(seen)) == 20
    assert "server.out: left out" in notes(seen)[0]


def test_the_pauses_of_two_jvms_add_up(tmp_path):
    write(tmp_path / "a.log", gc(0, 20))
    write(tmp_path / "b.log", gc(0, 20).replace(b".000ms", b".250ms"))
    assert len(stop_ends(replay(tmp_path))) == 40


def test_a_file_named_beside_its_directory_is_read_once_with_its_own_settings(tmp_path):
    write(tmp_path / "access.1", ldap(0, 10))
    log = write(tmp_path / "access", ldap(10, 10))
    inputs = [Input(str(tmp_path)), Input(str(log), options=ReadOptions(shift_s=3600))]
    seen = read_all(open_archives(inputs))
    assert (ops(seen), sorted(seconds(seen)), notes(seen)) == (20, [T0 + 3600, T0 + 3601], [])


def test_hourly_files_without_a_zone_keep_both_autumn_hours_apart(tmp_path):
    line = (
        "192.0.2.7:598 [27/Oct/2024:{:02}:{:02}:00.100] www app/a1 0/0/1/7/8 200 512 - - ---- "
        '3/3/1/0/0 0/0 "GET /{} HTTP/1.1"\n'
    )
    for name, hour in [("lb.log.3", 1), ("lb.log.2", 2), ("lb.log.1", 2), ("lb.log", 3)]:
        write(tmp_path / name, "".join(line.format(hour, m, name) for m in range(60)).encode())
    given = Input(str(tmp_path), options=ReadOptions(log_tz=ZoneInfo("Europe/Berlin")))
    seen = read_all(open_archives([given]))
    first = min(seconds(seen))
    assert sorted(seconds(seen)) == list(range(first, first + 4 * 3600, 60))
    assert notes(seen) == []


def test_an_undated_run_before_a_restart_is_said_to_count_in_the_totals_only(tmp_path):
    seen = replay(write(tmp_path / "gc.log", gc(0, 100, dated=False) * 2))
    said = {text for source in of_type(seen, Source) for text in source.assumptions}
    assert any("before its last restart counts in the totals only" in text for text in said)
    assert not any("no times" in text for text in said)
