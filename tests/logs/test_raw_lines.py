import gzip
import json
from io import BytesIO

import pytest

from lagscope.model.inputs import Window
from lagscope.model.where import Where
from lagscope.sources.logs.raw import raw_log_from
from tests.logs.logs import (
    OPTIONS,
    T0,
    Watcher,
    append,
    archives_of,
    gc,
    ldap,
    ops,
    replay,
    request,
    result,
    seconds,
    stop_ends,
    write,
)

WINDOW = Window(T0 + 100, T0 + 160)


def raw_log(*paths):
    [archive] = archives_of(*paths)
    [raw] = archive.raw_logs
    return raw


def as_docker(log):
    records = ({"log": line, "stream": "stdout"} for line in log.decode().splitlines(keepends=True))
    return "".join(json.dumps(record) + "\n" for record in records).encode()


@pytest.mark.parametrize("save", [bytes, gzip.compress, as_docker])
def test_a_window_gives_exactly_its_lines(tmp_path, save):
    raw = raw_log(write(tmp_path / "access", save(ldap(0, 9000, rate=40))))
    assert b"".join(raw.lines(WINDOW)) == ldap(4000, 2400, rate=40)
    assert raw.missing(WINDOW) is None


def test_lines_come_back_after_rotation_and_compression(tmp_path):
    path = tmp_path / "access"
    with Watcher(path) as watcher:
        append(path, ldap(0, 1300))
        watcher.poll()
        oldest = write(tmp_path / "access.1.gz", gzip.compress(ldap(0, 1300)))
        write(path, ldap(1300, 700))
        watcher.poll()
        [raw] = watcher.followers[0].raw_logs
        assert b"".join(raw.lines(WINDOW)) == ldap(1000, 600)
        assert raw.missing(WINDOW) is None
        oldest.unlink()
        assert b"".join(raw.lines(WINDOW)) == ldap(1300, 300)
        assert "from 2024-03-05 09:01:40 UTC to 2024-03-05 09:02:10 UTC" in raw.missing(WINDOW)
        assert raw.missing(Window(T0 + 140, T0 + 150)) is None


def test_a_replayed_file_that_was_removed_is_missed(tmp_path):
    path = write(tmp_path / "access", ldap(0, 2000))
    raw = raw_log(path)
    path.unlink()
    assert "gone" in raw.missing(WINDOW)
    assert not list(raw.lines(WINDOW))


def test_a_slow_operation_keeps_its_request_from_before_the_window(tmp_path):
    asked, answered = request(7777, T0 + 80), result(7777, T0 + 101, etime=21_000)
    log = ldap(0, 800) + asked + ldap(800, 210) + answered + ldap(1010, 990)
    lines = b"".join(raw_log(write(tmp_path / "access", log)).lines(WINDOW))
    assert lines == asked + ldap(1000, 10) + answered + ldap(1010, 590)


def test_lines_without_a_time_stay_with_the_line_before(tmp_path):
    def with_details(first, count):
        return gc(first, count).replace(b"\n", b"\n   [Eden: 24.0M->0.0B]\n")

    raw = raw_log(write(tmp_path / "gc.log", with_details(0, 300)))
    assert b"".join(raw.lines(WINDOW)) == with_details(100, 60)
    assert {number + 0.5 for number in range(100, 160)} <= set(stop_ends(raw.observations(WINDOW)))


def test_a_window_is_parsed_again_with_or_without_a_condition(tmp_path):
    path = write(tmp_path / "access", ldap(0, 3000))
    raw, full, epochs = raw_log(path), seconds(replay(path)), range(T0 + 100, T0 + 160)
    again = seconds(raw.observations(WINDOW))
    assert [again[epoch] for epoch in epochs] == [full[epoch] for epoch in epochs]
    filtered = seconds(raw.observations(WINDOW, Where("conn=3")))
    assert ops([filtered[epoch] for epoch in epochs]) == len(range(1004, 1600, 7))
    operations = list(raw.operations(WINDOW))
    assert len(operations) == 600
    assert all(operation.shape == "SEARCH (cn=?)" for operation in operations)


def test_saved_lines_serve_as_a_raw_log_again(tmp_path):
    raw = raw_log(write(tmp_path / "access", ldap(0, 3000)))
    saved = b"".join(raw.lines(WINDOW))
    again = raw_log_from(raw.source, lambda: BytesIO(saved), OPTIONS)
    part = Window(T0 + 110, T0 + 120)
    assert b"".join(again.lines(part)) == ldap(1100, 100)
    assert list(again.operations(part)) == list(raw.operations(part))
