import errno
import gzip
import os
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import ALL_TIME, Input
from lagscope.model.observations import Bookmark, Source, Tally
from lagscope.sources.logs import watcher as file_watcher
from lagscope.sources.logs.follow import follow_logs
from lagscope.sources.logs.pipe import Spool
from lagscope.sources.logs.streams import Chunk
from tests.logs.logs import (
    OPTIONS,
    T0,
    Watcher,
    append,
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
    seconds,
    stamp,
    stop_ends,
    wait_until,
    write,
)


@contextmanager
def standard_input():
    """Descriptor 0 as a pipe, and the end to write to."""
    reading, writing = os.pipe()
    saved = os.dup(0)
    os.dup2(reading, 0)
    os.close(reading)
    try:
        with os.fdopen(writing, "wb") as pipe:
            yield pipe
    finally:
        os.dup2(saved, 0)
        os.close(saved)


def send(pipe, content):
    def write_and_close():
        pipe.write(content)
        pipe.close()

    threading.Thread(target=write_and_close, daemon=True).start()


def poll_to_the_end(watcher):
    wait_until(lambda: watcher.poll(0) is not None and watcher.followers[0].ended)
    return watcher.seen


def test_one_log_followed_piped_and_replayed_gives_the_same_seconds(tmp_path):
    log, path = ldap(0, 3000, rate=100), tmp_path / "access"
    with Watcher(path) as watcher:
        for start in range(0, len(log), 70_001):
            append(path, log[start : start + 70_001])
            watcher.poll()
    replayed = seconds(replay(path))
    assert len(replayed) == 30
    assert seconds(watcher.seen) == replayed
    for content in (log, gzip.compress(log)):
        with standard_input() as pipe:
            send(pipe, content)
            assert seconds(replay("-")) == replayed
        with standard_input() as pipe, Watcher("-") as watcher:
            send(pipe, content)
            assert seconds(poll_to_the_end(watcher)) == replayed


def test_following_begins_at_the_end_but_knows_clients(tmp_path):
    connect = f"{stamp(T0)} CONNECT conn=2 from=192.0.2.9:4 to=192.0.2.1:389 protocol=LDAP\n"
    later = ldap(100, 1)
    path = write(tmp_path / "access", connect.encode() + ldap(0, 100) + later[:30])
    with Watcher(path, now=T0 + 10) as watcher:
        assert (ops(watcher.seen), watcher.source.format) == (0, "opendj")
        append(path, later[30:])
        [tally] = of_type(watcher.poll(), Tally)
    assert (tally.slowest[0].client, tally.slowest[0].shape) == ("192.0.2.9", "SEARCH (cn=?)")
    assert not is_covered(watcher.seen, T0 + 5)


def test_backfill_reaches_into_rotated_files(tmp_path):
    write(tmp_path / "access.3.gz", gzip.compress(ldap(0, 1000)))
    write(tmp_path / "access.2.gz", gzip.compress(ldap(1000, 1000)))
    write(tmp_path / "access.1", ldap(2000, 1000))
    write(tmp_path / "gc.log.0", gc(0, 200))
    paths = write(tmp_path / "access", ldap(3000, 1000)), write(tmp_path / "gc.log", gc(200, 200))
    with Watcher(*paths, since=T0 + 150, now=T0 + 420) as watcher:
        seen = watcher.poll(60)
    assert (min(seconds(seen)), ops(seen)) == (T0 + 150, 2500)
    assert stop_ends(seen) == [number + 0.5 for number in range(150, 400)]
    assert [is_covered(seen, T0 + at) for at in (140, 160, 410, 470)] == [0, 1, 1, 1]


def test_a_missing_or_empty_file_is_waited_for_visibly(tmp_path):
    path = tmp_path / "logs" / "access"
    with Watcher(path) as watcher:
        assert "does not exist" in watcher.source.waiting
        write(path, b"")
        watcher.poll(10)
        assert "is empty" in watcher.source.waiting
        append(path, ldap(100, 10))
        watcher.poll()
        assert (watcher.source.waiting, watcher.source.kind) == ("", "access")
        path.unlink()
        watcher.poll(10)
        watcher.poll(100)
        assert "does not exist" in watcher.source.waiting
    assert ops(watcher.seen) == 10
    assert not is_covered(watcher.seen, T0 + 5)
    assert not is_covered(watcher.seen, T0 + 60)


def test_quiet_time_is_covered_only_once_the_server_must_have_flushed(tmp_path):
    line = b"[05/Mar/2024:08:59:00.643250112 +0000] conn=5 op=1 RESULT err=0 tag=101 nentries=1 "
    line += b"wtime=0.000071200 optime=0.001215030 etime=0.001284410\n"
    with Watcher(write(tmp_path / "access", line * 3)) as watcher:
        seen = watcher.poll(100)
    assert watcher.source.buffer_s == 30
    assert [is_covered(seen, T0 + at) for at in (-5, 0, 65, 75)] == [0, 1, 1, 0]


def test_a_gc_log_is_covered_from_the_start_without_its_old_pauses(tmp_path):
    path = write(tmp_path / "gc.log", gc(0, 5))
    with Watcher(path, now=T0 + 10) as watcher:
        assert is_covered(watcher.poll(20), T0 + 15)
        append(path, gc(30, 1))
        assert stop_ends(watcher.poll(1)) == [30.5]


def test_a_gc_log_that_hides_its_pauses_covers_nothing(tmp_path):
    log = b"[2024-03-05T09:00:00.000+0000][0.005s][info][gc] Using The Z Garbage Collector\n"
    with Watcher(write(tmp_path / "gc.log", log)) as watcher:
        assert not is_covered(watcher.poll(100), T0 + 50)
    assert (watcher.source.kind, watcher.source.stops) == ("gc", "none")


def test_latency_is_picked_up_once_the_server_is_told_to_log_it(tmp_path):
    path = write(tmp_path / "access.log", http(0, 2000, latency=False))
    with Watcher(path) as watcher:
        append(path, http(2000, 10, latency=False))
        watcher.poll()
        append(path, http(2010, 10))
        watcher.poll(60)
    assert (ops(watcher.seen), watcher.source.etime_step_ms) == (20, 1)


@pytest.mark.parametrize("before", [{"latency": False}, {}], ids=["untimed", "timed"])
def test_a_new_layout_is_picked_up_from_lines_that_come_one_by_one(tmp_path, before):
    path = write(tmp_path / "access.log", http(0, 2000, **before))
    with Watcher(path) as watcher:
        for number in range(2000, 2200, 10):
            append(path, http(number, 1).replace(b'"curl" ', b'"curl" rt='))
            watcher.poll(5)
    last = seconds(watcher.seen)[T0 + 219]
    assert (ops(watcher.seen), last.slowest[0].etime_ns) == (20, 390_000_000)


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"Dear diary\n" * 9, "not recognised"), (gzip.compress(ldap(0, 9)), "lagscope replay")],
    ids=["prose", "gzip"],
)
def test_a_file_that_cannot_be_followed_is_refused(tmp_path, content, words):
    with pytest.raises(UnusableInput, match=words):
        Watcher(write(tmp_path / ("named" if b"diary" in content else "named.1.gz"), content))


def test_a_directory_gains_logs_and_skips_the_rest(tmp_path):
    with Watcher(tmp_path) as watcher:
        assert "no log yet" in watcher.source.waiting
        write(tmp_path / "notes.txt", b"Dear diary\n")
        one = write(tmp_path / "one.log", http(0, 10))
        watcher.poll(3)
        write(tmp_path / "two.log", http(0, 20, host="192.0.2.2"))
        (tmp_path / "alias.log").symlink_to(one)
        watcher.poll(3)
        assert len(watcher.followers) == 2
    assert sorted(ops_by_source(watcher.seen).values()) == [10, 20]
    assert not any({s.origin: s.waiting for s in of_type(watcher.seen, Source)}.values())


def test_what_a_shell_glob_names_is_one_log(tmp_path):
    write(tmp_path / "access.2.gz", gzip.compress(ldap(0, 10)))
    write(tmp_path / "access.1", ldap(10, 10))
    write(tmp_path / "access.rotationinfo", b"LOGINFO:Log file created at: 1709629200\n")
    path = write(tmp_path / "access", ldap(20, 10))
    with Watcher(*sorted(tmp_path.iterdir(), reverse=True)) as watcher:
        append(path, ldap(30, 10))
        assert ops_by_source(watcher.poll()) == {"access": 10}
    assert "access.rotationinfo" in notes(watcher.seen)[0]


def test_a_numbered_name_does_not_bring_in_its_neighbours(tmp_path):
    paths = [write(tmp_path / f"web.{n}.log", http(0, 10, host=f"192.0.2.{n}")) for n in (1, 2)]
    with Watcher(paths[0]) as watcher:
        for path in paths:
            append(path, http(10, 10))
        assert ops(watcher.poll(60)) == 10


def test_a_write_to_an_idle_log_wakes_the_collector(tmp_path):
    path, woken = write(tmp_path / "access", ldap(0, 10)), threading.Event()
    with Watcher(path, wake=woken.set):
        append(path, ldap(10, 10))
        assert woken.wait(120)


def test_following_needs_no_inotify(tmp_path, monkeypatch):
    def refused():
        raise OSError(errno.EMFILE, "inotify instance limit reached")

    monkeypatch.setattr(file_watcher, "Observer", refused)
    path = write(tmp_path / "access", ldap(0, 10))
    with Watcher(path) as watcher:
        path.rename(tmp_path / "access.1")
        write(path, ldap(10, 10))
        assert ops(watcher.poll()) == 10


def test_standard_input_is_taken_at_once_and_never_waited_for():
    with standard_input() as pipe, Watcher("-") as watcher, open(os.devnull) as other:  # noqa: PTH123
        os.dup2(other.fileno(), 0)
        assert watcher.source.waiting
        pipe.write(ldap(0, 10))
        pipe.flush()
        wait_until(lambda: ops(watcher.poll(0)) == 10)
        assert not watcher.followers[0].ended


def test_a_named_pipe_is_replayed_as_its_lines_come(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    pipe = os.open(tmp_path / "fifo", os.O_RDWR)
    os.write(pipe, ldap(0, 100))
    [archive] = archives_of(tmp_path / "fifo")
    seen = []
    wait_until(lambda: seen.extend(archive.read()) or ops(seen))
    os.close(pipe)
    assert ops(seen + read_all([archive])) == 100


@pytest.mark.parametrize(
    ("content", "words"), [(b"", "empty"), (b"Dear diary\n", "not recognised")]
)
def test_standard_input_of_no_use_is_refused(content, words):
    for read in (lambda: replay("-"), lambda: poll_to_the_end(Watcher("-"))):
        with standard_input() as pipe:
            send(pipe, content)
            with pytest.raises(UnusableInput, match=f"standard input: {words}"):
                read()


@pytest.mark.parametrize("keep", [True, False])
def test_the_lines_of_standard_input_come_back_only_if_kept(keep):
    with standard_input() as pipe, Watcher("-", keep_stdin=keep) as watcher:
        send(pipe, ldap(0, 500))
        poll_to_the_end(watcher)
        [raw] = watcher.followers[0].raw_logs
    assert b"".join(raw.lines(ALL_TIME)) == (ldap(0, 500) if keep else b"")
    assert (raw.missing(ALL_TIME) is None) == keep


def test_the_spool_keeps_the_latest_lines_within_its_cap(tmp_path):
    [archive] = archives_of(write(tmp_path / "access", ldap(0, 9)))
    spool = Spool(limit=100_000)
    list(spool.keep(Chunk([ldap(first, 50)]) for first in range(0, 2000, 50)))
    files = spool.files(archive._files[0].context)
    kept = b"".join(block for file in files for block in file.blocks())
    assert 50_000 < len(kept) <= 100_000
    assert ldap(0, 2000).endswith(kept)


def test_an_empty_log_in_a_directory_is_taken_up_with_its_first_line(tmp_path):
    write(tmp_path / "access.log.1", http(0, 500))
    write(tmp_path / "notes.txt", b"Dear diary\n")
    path = write(tmp_path / "access.log", b"")
    with Watcher(tmp_path, now=T0 + 60) as watcher:
        append(path, http(600, 1))
        assert ops(watcher.poll(3)) == 1


def test_numbered_logs_of_several_servers_in_a_directory_stay_apart(tmp_path):
    paths = [write(tmp_path / f"web.{n}.log", http(0, 10, host=f"192.0.2.{n}")) for n in (1, 2)]
    with Watcher(tmp_path) as watcher:
        for path in paths:
            append(path, http(10, 10))
        assert list(ops_by_source(watcher.poll()).values()) == [10, 10]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["text first", "json first"])
@pytest.mark.parametrize("exist", [True, False], ids=["empty", "missing"])
def test_named_text_and_json_logs_with_no_line_yet_count_once(tmp_path, order, exist):
    paths = [tmp_path / "access", tmp_path / "ldap-access.audit.json"]
    for path in paths if exist else ():
        write(path, b"")
    with Watcher(*paths) as watcher:
        for first in (0, 50):
            for index in order:
                append(paths[index], (ldap, ldap_json)[index](first, 50))
                watcher.poll()
        assert ops_by_source(watcher.poll(3)) == {paths[order[0]].name: 100}
    (warning,) = notes(watcher.seen)
    assert f"{paths[order[1]].name}: left out" in warning
    latest = {source.origin: source for source in of_type(watcher.seen, Source)}
    assert not any(source.waiting for source in latest.values())


def test_named_text_and_json_logs_of_different_operations_add_up(tmp_path):
    text, audit = write(tmp_path / "access", b""), write(tmp_path / "audit.json", b"")
    with Watcher(text, audit) as watcher:
        append(text, ldap(0, 50))
        append(audit, ldap_json(0, 30, etime=lambda number: 500 + number))
        assert ops_by_source(watcher.poll(3)) == {"access": 50, "audit.json": 30}


def test_text_and_json_of_a_server_that_has_just_started_count_once(tmp_path):
    connect = f"{stamp(T0)} CONNECT conn=2 from=192.0.2.9:4 to=192.0.2.1:389 protocol=LDAP\n"
    text = write(tmp_path / "access", connect.encode())
    audit = write(tmp_path / "audit.json", ldap_json(0, 1).replace(b"SEARCH", b"CONNECT"))
    with Watcher(tmp_path) as watcher:
        append(text, ldap(0, 50))
        append(audit, ldap_json(0, 50))
        watcher.poll(3)
        assert ops_by_source(watcher.poll(3)) == {"access": 50}
    assert "audit.json: left out" in notes(watcher.seen)[0]


def test_a_long_backlog_comes_in_short_batches_each_with_its_bookmark(tmp_path):
    given = Input(str(write(tmp_path / "access", ldap(0, 3000, rate=1 / 10))), options=OPTIONS)
    following = follow_logs([given], since=T0, wake=lambda: None)
    [follower], batches = following.followers(T0 + 30_000), []
    while follower.behind:
        batches.append(follower.poll(T0 + 30_000))
    follower.close()
    following.close()
    assert sum(map(ops, batches)) == 3000
    for batch in filter(ops, batches):
        assert max(seconds(batch)) - min(seconds(batch)) < 2000
        assert isinstance(batch[-1], Bookmark)


def test_a_log_that_hangs_in_open_holds_up_no_other(tmp_path, monkeypatch):
    hung, other = write(tmp_path / "hung", ldap(0, 10)), write(tmp_path / "other", http(0, 10))
    answers, real_open = threading.Event(), Path.open

    def slow_open(path, *arguments, **keywords):
        assert path != hung or answers.wait(120)
        return real_open(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", slow_open)
    with Watcher(hung, other, now=T0 + 1) as watcher:
        assert any("hung does not open" in each.waiting for each in of_type(watcher.seen, Source))
        append(other, http(10, 10))
        wait_until(lambda: ops_by_source(watcher.poll(0)) == {"other": 10})
        answers.set()
        append(hung, ldap(10, 20))
        wait_until(lambda: ops_by_source(watcher.poll(0)) == {"other": 10, "hung": 20})
