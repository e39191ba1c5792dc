import gzip
import os
import random
import shutil
import tarfile
import tracemalloc

import pytest

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input, Window
from lagscope.model.observations import Block, Origin, Source
from lagscope.sources.logs import archive as file_archive
from lagscope.sources.logs import seek
from lagscope.sources.logs.names import stem_of
from lagscope.sources.logs.replay import open_archives
from tests.logs.logs import (
    T0,
    archives_of,
    gc,
    http,
    is_covered,
    ldap,
    ldap_json,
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


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("access.log.12.gz", "access.log"),
        ("access.20240305090000Z", "access"),
        ("access.20240305-090000.gz", "access"),
        ("access_log-20240305", "access_log"),
        ("access_log.1709629200", "access_log"),
        ("localhost_access_log.2024-03-05.txt", "localhost_access_log.txt"),
        ("2024_03_05.request.log", "request.log"),
        ("access-2024-03-05T09-00-00.123.log.gz", "access.log"),
        ("gc.log.3.current", "gc.log"),
        ("gc-2024-03-05_09-00-00.log.0", "gc.log"),
        ("access.log.2.old.gz", "access.log"),
        ("access.log.old", "access.log"),
        ("web1.log", "web1.log"),
        ("access.8080.log", "access.8080.log"),
        ("access-10.0.0.7.log", "access-10.0.0.7.log"),
    ],
)
def test_rotation_is_taken_out_of_a_name(name, stem):
    assert stem_of(name) == stem


def rotated(directory, log, parts):
    """Cut between lines, even between a request and its result, as logrotate names them."""
    lines = log.splitlines(keepends=True)
    size = len(lines) // parts + 1
    paths = []
    for age in range(parts):
        content = b"".join(lines[(parts - 1 - age) * size :][:size])
        name = "access.log" + ("", ".1", f".{age}.gz")[min(age, 2)]
        paths.append(write(directory / name, gzip.compress(content) if age > 1 else content))
    return paths


def test_a_rotated_set_in_any_order_is_one_log(tmp_path):
    paths = rotated(tmp_path / "set", ldap(0, 600), 12)
    random.Random(1).shuffle(paths)
    whole = seconds(replay(write(tmp_path / "whole", ldap(0, 600))))
    for arguments in (paths, [tmp_path / "set"], [tmp_path / "set" / "access.log*"]):
        [archive] = archives_of(*arguments)
        assert archive.last_time() == T0 + 59
        observations = read_all([archive])
        assert seconds(observations) == whole
        assert {seen.origin for seen in observations} == {Origin("", "access.log")}
        assert not notes(observations)
        assert archive.progress[0] == archive.progress[1] > 0


def test_a_missing_file_of_a_set_is_unknown_time(tmp_path):
    paths = rotated(tmp_path, ldap(0, 1000), 5)
    paths[2].unlink()
    observations = replay(tmp_path)
    assert [is_covered(observations, T0 + at) for at in (10, 30, 50, 70)] == [1, 1, 0, 1]
    assert "missing between access.log.3.gz and access.log.1" in notes(observations)[0]


def test_a_quiet_spell_between_two_files_in_a_row_is_covered(tmp_path):
    write(tmp_path / "access.1", ldap(0, 100))
    write(tmp_path / "access", ldap(3000, 100))
    assert is_covered(replay(tmp_path), T0 + 100)


def test_a_format_may_change_from_one_file_to_the_next(tmp_path):
    write(tmp_path / "access.log.1", http(0, 50, latency=False))
    write(tmp_path / "access.log", http(50, 50))
    observations = replay(tmp_path)
    assert ops_by_source(observations) == {"access.log": 100}
    assert of_type(observations, Source)[-1].etime_step_ms == 1


def test_gc_files_are_ordered_by_stamps_not_numbers(tmp_path):
    for name, first in (("gc.log.2", 0), ("gc.log.0", 10), ("gc.log.1.current", 20)):
        write(tmp_path / name, gc(first, 10))
    assert stop_ends(replay(tmp_path)) == [number + 0.5 for number in range(30)]


def test_copied_gc_files_without_dates_are_ordered_by_uptime(tmp_path):
    for name, first in (("gc.log", 20), ("gc.log.0", 10), ("gc.log.1", 0)):
        os.utime(write(tmp_path / name, gc(first, 10, dated=False)), (T0 + 29.5,) * 2)
    [archive] = archives_of(tmp_path)
    assert stop_ends(read_all([archive])) == [number + 0.5 for number in range(30)]


def test_a_set_that_rotates_while_it_is_read_is_still_read_once(tmp_path):
    write(tmp_path / "access.1", ldap(0, 100))
    live = write(tmp_path / "access", ldap(100, 100))
    archives = archives_of(tmp_path)
    write(tmp_path / "access.2.gz", gzip.compress(ldap(0, 100)))
    live.replace(tmp_path / "access.1")
    write(live, ldap(200, 7))
    assert sorted(seconds(read_all(archives))) == list(range(T0, T0 + 20))


def test_logs_that_overlap_in_time_stay_apart(tmp_path):
    paths = [write(tmp_path / f"web.{n}", http(0, 900, host=f"192.0.2.{n}")) for n in (1, 2)]
    paths += [write(tmp_path / place / "web", http(0, 90, host=place)) for place in "ab"]
    observations = replay(*paths)
    assert sorted(ops_by_source(observations).values()) == [90, 90, 900, 900]
    assert not notes(observations)


@pytest.mark.parametrize(
    "copy_of",
    [bytes, gzip.compress, lambda log: log[:9000], lambda log: log.replace(b"\n", b"\r\n")],
    ids=["whole", "compressed", "prefix", "crlf"],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_is_left_out(tmp_path, copy_of, order):
    log = ldap(0, 700)
    paths = [write(tmp_path / "access", log), write(tmp_path / "saved", copy_of(log))]
    observations = replay(*paths[::order])
    assert ops(observations) == 700
    assert "holds the same operations" in notes(observations)[0]


def test_logs_that_only_begin_alike_are_both_read(tmp_path):
    one = write(tmp_path / "one", ldap(0, 700) + result(700, T0 + 70, etime=1))
    other = write(tmp_path / "other", ldap(0, 700) + result(700, T0 + 70, etime=2))
    assert ops(replay(one, other)) == 1402


def test_the_same_file_may_stand_for_two_servers(tmp_path):
    path = str(write(tmp_path / "access", ldap(0, 50)))
    assert ops(read_all(open_archives([Input(path, "a"), Input(path, "b")]))) == 100


def test_text_and_json_of_one_server_count_once(tmp_path):
    write(tmp_path / "access", ldap(0, 2000))
    write(tmp_path / "ldap-access.audit.json", ldap_json(1200, 800))
    observations = replay(tmp_path)
    assert ops_by_source(observations) == {"access": 2000}
    assert "ldap-access.audit.json: left out" in notes(observations)[0]


def test_text_and_json_of_two_servers_are_both_read(tmp_path):
    write(tmp_path / "access", ldap(0, 500))
    write(tmp_path / "other.json", ldap_json(0, 500, etime=lambda number: number % 3))
    assert ops(replay(tmp_path)) == 1000


def test_neighbours_are_skipped(tmp_path):
    write(tmp_path / "access", ldap(0, 50))
    write(tmp_path / "access.1", b"")
    write(tmp_path / "access.rotationinfo", b"LOGINFO:Log file created at: 1709629200\n")
    by_the_shell = replay(*tmp_path.iterdir())
    write(tmp_path / "core", random.Random(1).randbytes(99_999))
    for observations in (by_the_shell, replay(tmp_path)):
        assert ops(observations) == 50
        assert "access.rotationinfo" in notes(observations)[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "no such file or directory; check the path"),
        (b"", "empty; "),
        (gzip.compress(b"", mtime=0), "empty; "),
        (b"Dear diary\n" * 9, "not recognised"),
        (gzip.compress(b"", mtime=0)[:10] + b"\xff" * 99, "damaged"),
        (b"PK\x03\x04" + bytes(99), "a zip archive; unpack it"),
    ],
)
def test_a_named_file_of_no_use_is_refused_even_among_good_ones(tmp_path, content, words):
    path = tmp_path / "named" if content is None else write(tmp_path / "named", content)
    with pytest.raises(UnusableInput, match=f"named: .*{words}"):
        archives_of(write(tmp_path / "access", ldap(0, 9)), path)


def test_a_tar_archive_is_not_mistaken_for_the_log_inside(tmp_path):
    with tarfile.open(tmp_path / "logs.tar.gz", "w:gz") as tar:
        tar.add(write(tmp_path / "access", ldap(0, 900)), "access")
    with pytest.raises(UnusableInput, match="a tar archive; unpack it"):
        archives_of(tmp_path / "logs.tar.gz")


def test_a_directory_without_logs_is_refused(tmp_path):
    with pytest.raises(UnusableInput, match="no files there"):
        archives_of(tmp_path)
    write(tmp_path / "notes.txt", b"Dear diary\n")
    with pytest.raises(UnusableInput, match="no usable log there"):
        archives_of(tmp_path)


def test_a_binary_sysstat_file_without_sadf_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(UnusableInput, match="install sysstat"):
        archives_of(write(tmp_path / "sa05", b"\x96\xd5\x75\x21" + bytes(300)))


def test_a_cut_off_archive_gives_its_whole_lines_and_says_so(tmp_path):
    packed = gzip.compress(ldap(0, 2000))
    observations = replay(write(tmp_path / "access.gz", packed[: len(packed) // 2]))
    assert 800 < ops(observations) < 1200
    assert "ends early" in notes(observations)[0]


def inside(observations, window):
    return {at: tally for at, tally in seconds(observations).items() if window.holds(at)}


def disordered():
    lines = ldap(0, 6000, rate=10).splitlines(keepends=True)
    lines.insert(6500, result(1, T0 + 300))  # 25 s late
    lines.insert(6000, result(2, T0 + 10**9))
    return b"".join(lines)


LOGS = {
    "disordered": disordered,
    "utf-16": lambda: ldap(0, 5000).decode().encode("utf-16"),
    "joined backwards": lambda: ldap(2000, 1500) + ldap(0, 2000),
    "with a quiet spell": lambda: ldap(0, 2000) + ldap(5000, 3000),
}


@pytest.mark.parametrize("log", LOGS)
def test_seeking_gives_what_a_full_read_gives(tmp_path, monkeypatch, log):
    monkeypatch.setattr(seek, "CHEAP_BYTES", 0)
    monkeypatch.setattr(file_archive, "READ_WHOLE_BYTES", 0)
    path = write(tmp_path / "access", LOGS[log]())
    full = replay(path)
    for start in (-100, 0, 295, 440, 590, 9000):
        window = Window(T0 + start, T0 + start + 11)
        sought = replay(path, window=window)
        assert inside(sought, window) == inside(full, window)
        if log != "joined backwards":
            assert is_covered(sought, window.start + 1) == is_covered(full, window.start + 1)
            assert ops(sought) < ops(full) / 2


def test_seeking_skips_whole_files(tmp_path, monkeypatch):
    monkeypatch.setattr(file_archive, "READ_WHOLE_BYTES", 0)
    rotated(tmp_path, ldap(0, 3000, rate=1), 10)
    window = Window(T0 + 1495, T0 + 1510)
    sought = replay(tmp_path, window=window)
    assert inside(sought, window) == inside(replay(tmp_path), window)
    assert ops(sought) < 1000


def test_a_sparse_log_comes_in_small_batches(tmp_path):
    [archive] = archives_of(write(tmp_path / "access", ldap(0, 30_000, rate=1 / 60)))
    sizes = []
    while not archive.ended:
        sizes += [len(each.seconds.epoch) for each in archive.read() if isinstance(each, Block)]
    assert sum(sizes) == 30_000
    assert max(sizes) < 13_000


def test_a_huge_line_is_never_held_whole(tmp_path):
    huge = gzip.compress(b"x" * (1 << 20)) * 80
    path = write(tmp_path / "a.gz", gzip.compress(ldap(0, 900)) + huge + gzip.compress(b"\n"))
    tracemalloc.start()
    try:
        assert ops(replay(path)) == 900
        assert tracemalloc.get_traced_memory()[1] < 30 << 20
    finally:
        tracemalloc.stop()
