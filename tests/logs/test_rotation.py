"""Every result is counted exactly once, whatever is done to the file meanwhile."""

import errno
import gzip
import os
import shutil
from pathlib import Path

import pytest

from lagscope.model.inputs import Window
from lagscope.model.observations import Bookmark
from tests.logs.logs import (
    T0,
    Watcher,
    append,
    gc,
    is_covered,
    ldap,
    notes,
    numbered,
    numbered_totals,
    of_type,
    ops,
    result,
    stop_ends,
    totals,
    write,
)
from tests.logs.server import KINDS, Server, check_50_rotations


@pytest.mark.parametrize("kind", KINDS)
def test_results_through_50_rotations(tmp_path, kind):
    check_50_rotations(Server(tmp_path, kind), 2500)


def test_a_renamed_file_is_drained_for_as_long_as_the_server_writes_to_it(tmp_path):
    path = write(tmp_path / "access", numbered(0, 10))
    with Watcher(path) as watcher, path.open("ab", buffering=0) as server:
        server.write(numbered(10, 10))
        path.rename(tmp_path / "elsewhere")
        path.touch()
        for first in (20, 30, 40):
            watcher.poll(100)
            watcher.poll(100)
            server.write(numbered(first, 10))
        append(path, numbered(50, 10))
        assert totals(watcher.poll()) == numbered_totals(range(10, 60))


@pytest.mark.parametrize("kind", ["rename", "copytruncate"])
def test_files_of_identical_lines_are_told_apart(tmp_path, kind):
    server, line = Server(tmp_path, kind), result(1, T0)
    with Watcher(server.followed) as watcher, server:
        for count in (1, 3, 80, 2):
            server.file.write(line * count)
            watcher.poll()
            server.rotate()
            watcher.poll()
    assert ops(watcher.seen) == 86


def test_a_copy_that_is_not_followed_by_truncation_counts_nothing(tmp_path):
    path = write(tmp_path / "access", numbered(0, 10))
    with Watcher(path) as watcher:
        append(path, numbered(10, 90))
        shutil.copyfile(path, tmp_path / "access.1")
        watcher.poll()
        append(path, numbered(100, 10))
        assert totals(watcher.poll(60)) == numbered_totals(range(10, 110))


def test_old_files_that_are_compressed_or_brought_back_count_nothing(tmp_path):
    old = write(tmp_path / "access.1", numbered(100, 100))
    with Watcher(write(tmp_path / "access", numbered(200, 100))) as watcher:
        write(tmp_path / "access.2.gz", gzip.compress(old.read_bytes()))
        old.unlink()
        os.utime(write(tmp_path / "access.3", numbered(0, 100)), (T0, T0))
        assert ops(watcher.poll(60)) == 0


def test_an_archive_is_taken_up_again_as_it_is_written(tmp_path):
    path = write(tmp_path / "access", numbered(0, 10))
    with Watcher(path) as watcher:
        packed = gzip.compress(numbered(0, 3000))
        os.truncate(path, 0)
        for size in (5, 200, len(packed) // 2, len(packed)):
            write(tmp_path / "access.1.gz", packed[:size])
            watcher.poll(3)
    assert totals(watcher.seen) == numbered_totals(range(10, 3000))


def test_truncation_without_a_copy_is_told_even_if_the_file_has_outgrown_its_size(tmp_path):
    path = write(tmp_path / "access", numbered(0, 10))
    with Watcher(path) as watcher:
        write(path, numbered(10, 500))
        assert totals(watcher.poll()) == numbered_totals(range(10, 510))
        assert "no copy was found" in notes(watcher.poll(3))[-1]


def test_a_longer_copy_moved_over_the_file_carries_on(tmp_path):
    path = write(tmp_path / "access", numbered(0, 100))
    with Watcher(path) as watcher:
        write(tmp_path / ".part", numbered(0, 150)).replace(path)
        assert totals(watcher.poll()) == numbered_totals(range(100, 150))


def test_a_link_above_the_file_may_be_repointed(tmp_path):
    old = write(tmp_path / "one" / "access", numbered(0, 10))
    (tmp_path / "logs").symlink_to("one")
    with Watcher(tmp_path / "logs" / "access") as watcher:
        append(old, numbered(10, 10))
        write(tmp_path / "two" / "access", numbered(20, 10))
        (tmp_path / "logs").unlink()
        (tmp_path / "logs").symlink_to("two")
        assert totals(watcher.poll()) == numbered_totals(range(10, 30))


def test_a_stale_handle_is_reopened_where_it_was(tmp_path, monkeypatch):
    path = write(tmp_path / "access", numbered(0, 100))

    def stale_once(*arguments):
        monkeypatch.undo()
        raise OSError(errno.ESTALE, "Stale file handle")

    with Watcher(path) as watcher:
        append(path, numbered(100, 50))
        monkeypatch.setattr(os, "pread", stale_once)
        assert totals(watcher.poll()) == numbered_totals(range(100, 150))
    assert not notes(watcher.seen, "rotation")


def test_fresh_data_that_reads_as_nuls_is_read_again(tmp_path):
    path, late = write(tmp_path / "access", numbered(0, 10)), numbered(10, 10)
    with Watcher(path) as watcher, path.open("r+b", buffering=0) as file:
        at = file.seek(0, os.SEEK_END)
        file.write(bytes(len(late)) + numbered(20, 10))
        watcher.poll()
        os.pwrite(file.fileno(), late, at)
        watcher.poll()
        file.write(bytes(5000) + numbered(30, 10))  # and these stay
        watcher.poll()
        assert totals(watcher.poll(3)) == numbered_totals(range(10, 40))


def test_a_gc_log_is_followed_through_its_numbered_files(tmp_path):
    first = write(tmp_path / "gc.log.0.current", gc(0, 5))
    with Watcher(tmp_path / "gc.log") as watcher:
        append(first, gc(5, 5))
        first.rename(tmp_path / "gc.log.0")
        write(tmp_path / "gc.log.1.current", gc(10, 5))
        assert stop_ends(watcher.poll(15)) == [number + 0.5 for number in range(5, 15)]


def bookmarks(watcher):
    return {bookmark.origin: bookmark for bookmark in of_type(watcher.seen, Bookmark)}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rotations", [0, 1, 3])
def test_resuming_carries_on_at_the_same_byte(tmp_path, kind, rotations):
    server, seen, resume, written = Server(tmp_path, kind), [], {}, 0
    for _ in range(3):
        with Watcher(server.followed, resume=resume) as watcher:
            lines = numbered(written, 200)
            server.file.write(lines[:-500])
            seen += watcher.poll()
            resume = bookmarks(watcher)
        server.file.write(lines[-500:])
        written += 200
        for _ in range(rotations):
            server.rotate()
            server.file.write(numbered(written, 700))
            written += 700
    server.file.close()
    with Watcher(server.followed, resume=resume) as watcher:
        assert totals(seen + watcher.seen) == numbered_totals(range(written))
        assert not notes(seen + watcher.seen)


def test_resuming_says_when_the_file_is_gone(tmp_path):
    path = write(tmp_path / "access", numbered(0, 100))
    with Watcher(path) as watcher:
        resume = bookmarks(watcher)
    write(path, numbered(9000, 50))
    with Watcher(path, resume=resume) as watcher:
        assert ops(watcher.seen) == 50
        assert "older files are gone" in notes(watcher.seen)[0]


def test_a_ring_of_numbered_gc_files_is_followed(tmp_path):
    write(tmp_path / "gc.log.0", gc(0, 5))
    with Watcher(tmp_path / "gc.log") as watcher:
        write(tmp_path / "gc.log.1", gc(5, 5))
        watcher.poll(10)
        write(tmp_path / "gc.log.0", gc(10, 5))
        assert stop_ends(watcher.poll(5)) == [number + 0.5 for number in range(5, 15)]
        assert not watcher.source.waiting


def test_files_that_open_with_the_same_banner_are_told_apart(tmp_path):
    banner = b"\t389-Directory/2.3.1 B2025.016.1616\n\tlocalhost:389 (/etc/dirsrv/slapd-a)\n\n"
    os.utime(write(tmp_path / "access.20240305-080000", banner + numbered(0, 100)), (T0, T0))
    path = write(tmp_path / "access", banner)
    with Watcher(path) as watcher:
        append(path, numbered(100, 100))
        watcher.poll()
        path.rename(tmp_path / "access.20240305-090000")
        write(path, banner)
        seen, resume = watcher.poll(), bookmarks(watcher)
    append(path, numbered(200, 100))
    with Watcher(path, resume=resume) as watcher:
        assert totals(seen + watcher.seen) == numbered_totals(range(100, 300))


@pytest.mark.parametrize("move", [Path.rename, shutil.copyfile], ids=["create", "copytruncate"])
@pytest.mark.parametrize(("olddir", "is_found"), [("old", True), ("../../far/away", False)])
def test_files_moved_away_during_a_pause_are_found_or_unknown(tmp_path, move, olddir, is_found):
    path = write(tmp_path / "var" / "logs" / "access", ldap(0, 100))
    (path.parent / olddir).mkdir(parents=True)
    with Watcher(path, now=T0 + 10) as watcher:
        for number in (1, 2):
            append(path, ldap(100 * number, 100))
            move(path, path.parent / olddir / f"access.{number}")
            write(path, b"")
        append(path, ldap(300, 100))
        seen = watcher.poll(32)
    is_found |= move is Path.rename  # the file that was open shows where they went
    assert (ops(seen), is_covered(seen, T0 + 25)) == (300 if is_found else 100, is_found)
    assert ["lines may be lost" in each for each in notes(seen)] == [True] * (not is_found)


def test_a_link_that_is_repointed_while_its_target_is_rotated_loses_nothing(tmp_path):
    first, link = write(tmp_path / "a.log", numbered(0, 100)), tmp_path / "access"
    link.symlink_to(first)
    with Watcher(link) as watcher:
        append(first, numbered(100, 100))
        first.rename(tmp_path / "a.log.1")
        write(first, numbered(200, 100))
        link.unlink()
        link.symlink_to(write(tmp_path / "b.log", numbered(300, 100)))
        assert totals(watcher.poll()) == numbered_totals(range(100, 400))


def test_raw_lines_are_found_again_after_each_renaming(tmp_path):
    path = write(tmp_path / "access", b"")
    with Watcher(path) as watcher:
        append(path, ldap(0, 100))
        watcher.poll()
        [raw] = watcher.followers[0].raw_logs
        for name in ("access.1", "access.2"):
            path = path.rename(tmp_path / name)
            assert b"".join(raw.lines(Window(T0, T0 + 10))) == ldap(0, 100)
