import os
import random
import resource
import shutil
import signal
import stat
import threading
from contextlib import contextmanager

import pytest

from lagscope.model.errors import CannotWrite
from lagscope.model.inputs import Input, ReadOptions
from lagscope.model.observations import Bookmark, Coverage, Stop, Tally
from lagscope.model.where import Where
from lagscope.outputs.recorder import Recorder
from lagscope.recording import writer
from lagscope.recording.store import Store
from lagscope.sources.opening import open_inputs
from tests.in_process import command, refusal, rows
from tests.recording.made import ACCESS, GC, SOURCES, T0, Tape, read_back, second, stop, tally


def epochs(*paths):
    return [row["epoch"] - T0 for row in rows("replay", *paths) if row["ops"]]


def size_of(directory):
    return sum(path.stat().st_size for path in directory.iterdir())


def segments(directory):
    return sorted(directory.glob("0*.lagrec"))


@contextmanager
def files_no_larger_than(size):
    """Writes then fail part of the way through, as they do on a full disk."""
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_recording_replays_to_what_was_recorded(tmp_path):
    Tape(tmp_path).run(130).close()
    seconds = rows("replay", tmp_path)
    assert [row["epoch"] for row in seconds] == list(range(T0, T0 + 130))
    assert {(r["ops"], r["avg_ms"], r["cpu_pct"], r["gc_pct"]) for r in seconds} == {
        (3, 2, 12.5, 0)
    }


def test_only_the_owner_can_read_it(tmp_path):
    Tape(tmp_path / "new").run(70).crash()
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new").iterdir()} == {0o600}


def test_it_opens_while_it_is_written_and_a_second_recorder_is_refused(tmp_path):
    tape = Tape(tmp_path).run(75)
    assert epochs(tmp_path) == list(range(75))
    with pytest.raises(CannotWrite, match="another lagscope is recording there"):
        Recorder(tmp_path)
    tape.close()


def test_a_crash_at_any_byte_of_the_journal_keeps_bookmark_and_seconds_in_step(tmp_path):
    tape = Tape(tmp_path / "whole")
    for number in range(64):
        tape.tick([*second(tape.now), Bookmark(ACCESS, {"seconds": number + 1})])
    tape.crash()
    reached = set()
    for size in range(0, (tmp_path / "whole/journal.lagrec").stat().st_size + 97, 97):
        torn = shutil.copytree(tmp_path / "whole", tmp_path / str(size))
        os.truncate(torn / "journal.lagrec", size)
        again = Tape(torn, now=T0 + 64)
        done = again.writer.bookmarks()[ACCESS].position["seconds"]
        again.tick([seen for epoch in range(done, 66) for seen in second(T0 + epoch)])
        again.close()
        tallies = [seen for seen in read_back(torn) if isinstance(seen, Tally)]
        assert tallies == [
            tally(T0 + n)._replace(slowest=tally(T0 + n).slowest[:1]) for n in range(66)
        ]
        reached.add(done)
    assert reached == {60, 61, 62, 63, 64}


def test_a_journal_that_outlived_its_packing_does_not_count_twice(tmp_path):
    tape = Tape(tmp_path).run(59)
    journal = (tmp_path / "journal.lagrec").read_bytes()
    tape.run(1).crash()
    (tmp_path / "journal.lagrec").write_bytes(journal)
    assert rows("summary", tmp_path)[0]["ops"] == 180
    Tape(tmp_path, now=T0 + 60).run(2).crash()
    assert rows("summary", tmp_path)[0]["ops"] == 186


def test_stops_that_are_read_again_after_a_restart_count_once(tmp_path):
    stops = [stop(T0 + number + 0.5) for number in range(10)]
    for known in (4, 4, 10):
        tape = Tape(tmp_path, now=T0 + 10)
        tape.tick([*stops[:known], Coverage(GC, T0, T0 + known)])
        tape.crash()
    assert [seen for seen in read_back(tmp_path) if isinstance(seen, Stop)] == stops


def test_nothing_is_late_however_long_after_its_second_it_was_recorded(tmp_path):
    tape = Tape(tmp_path).run(400)
    tape.tick([stop(T0 + 400, duration_s=300), tally(T0 + 5)])
    tape.run(100).close()
    seconds = rows("replay", tmp_path, "--settle", "0s")
    assert sum(row["gc_pct"] for row in seconds) == 100 * 300
    assert seconds[5]["ops"] == 6
    assert not any(row["late"] or row["late_gc_ms"] for row in seconds)


def test_a_stray_stamp_neither_holds_the_clock_back_nor_moves_the_end(tmp_path):
    tape = Tape(tmp_path).run(200)
    tape.tick([tally(1000), tally(T0 + 10**8)])
    tape.close()
    [archive] = open_inputs([Input(str(tmp_path))])
    archive.read()
    assert (archive.clock, archive.last_time()) == (T0 + 60, T0 + 199)


def test_a_window_is_read_from_its_own_frames(tmp_path):
    Tape(tmp_path).run(600).close()
    assert epochs(tmp_path, "--from", "-3s") == [597, 598, 599]
    [archive] = open_inputs([Input(str(tmp_path))])
    archive.seek(type(archive.extent)(T0 + 310, T0 + 320))
    assert [seen.epoch - T0 for seen in archive.read() if isinstance(seen, Tally)] == list(
        range(300, 360)
    )
    assert archive.ended


def test_the_oldest_goes_at_the_size_cap_and_each_segment_opens_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    tape = Tape(tmp_path, max_bytes=20_000)
    for _ in range(300):
        assert size_of(tape.run(1).store.directory) <= 20_000
    tape.close()
    kept = epochs(tmp_path)
    assert kept == list(range(kept[0], 300))
    assert 0 < kept[0] < 280
    assert [epoch for path in segments(tmp_path) for epoch in epochs(path)] == kept
    assert epochs(tmp_path / "*.lagrec", *segments(tmp_path)) == kept
    assert (tmp_path / "notes.txt").exists()


def test_the_oldest_goes_at_the_age_cap(tmp_path):
    tape = Tape(tmp_path, max_age_s=600)
    for _ in range(13):
        tape.run(60)
        os.utime(segments(tmp_path)[-1], (tape.now, tape.now))
    tape.close()
    assert epochs(tmp_path) == list(range(120, 780))


def test_a_full_disk_is_told_once_and_nothing_is_lost_if_it_clears(tmp_path):
    tape = Tape(tmp_path).run(10)
    with files_no_larger_than((tmp_path / "journal.lagrec").stat().st_size + 50):
        tape.run(5)
    assert epochs(tmp_path) == list(range(10))
    with files_no_larger_than(60):
        tape.run(150)
    assert epochs(tmp_path) == list(range(10))
    tape.run(1).crash()
    assert epochs(tmp_path) == list(range(166))
    failed, recovered = tape.warnings
    assert "cannot write the recording: File too large" in failed
    assert recovered.endswith("recording again; nothing was lost")


def test_lower_caps_make_room_before_anything_has_to_be_written(tmp_path):
    Tape(tmp_path, max_bytes=200_000).run(900).close()
    assert size_of(tmp_path) > 10_000
    for number in range(5):
        Tape(tmp_path, now=T0 + 900 + 60 * number).run(60).close()
    with files_no_larger_than(60):
        tape = Tape(tmp_path, now=T0 + 1200, max_bytes=12_500).run(2)  # two blocks and a journal
    assert size_of(tmp_path) < 10_000
    tape.close()
    assert epochs(tmp_path)[-62:] == list(range(1140, 1202))


@pytest.mark.parametrize("lost", [0, 1], ids=["the oldest", "one in the middle"])
def test_the_time_of_a_deleted_segment_is_unknown_and_not_zero(tmp_path, lost):
    """A buffered log's coverage is recorded long after its lines, so in the next segment."""
    tape = Tape(tmp_path, max_age_s=600)
    for epoch in range(T0, T0 + 180):
        tape.tick([tally(epoch), Coverage(ACCESS, T0 - 30, epoch - 29)])
    tape.close()
    segments(tmp_path)[lost].unlink()
    seconds = {row["epoch"] - T0: row for row in rows("replay", tmp_path) if row["epoch"] >= T0}
    assert {seconds[n]["ops"] for n in range(60 * lost, 60 * lost + 60) if n in seconds} <= {None}
    assert sum(row["ops"] == 3 for row in seconds.values()) == 120
    assert rows("outliers", tmp_path) == []
    assert ("a part is missing" in command("replay", tmp_path)[2]) == bool(lost)


def test_what_a_long_full_disk_cost_is_unknown_and_not_zero(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_BACKLOG_BYTES", 1)
    tape = Tape(tmp_path).run(60)
    with files_no_larger_than(60):
        tape.run(130)
    tape.run(2).close()
    assert [row["ops"] for row in rows("replay", tmp_path)] == [3] * 60 + [None] * 60 + [3] * 72
    assert "has a gap" in command("replay", tmp_path)[2]


def test_collection_does_not_wait_for_a_disk_that_hangs(tmp_path, monkeypatch):
    hanging, released = threading.Event(), threading.Event()
    add = Store.add_to_journal

    def hang(store, frames):
        hanging.set()
        released.wait(200)
        add(store, frames)

    monkeypatch.setattr(Store, "add_to_journal", hang)
    recorder = Recorder(tmp_path)
    recorder.observed([*SOURCES, *second(T0)])
    recorder.ticked(T0)
    assert hanging.wait(100)
    for epoch in range(T0 + 1, T0 + 50):
        recorder.observed(second(epoch))
        recorder.ticked(epoch)
    released.set()
    recorder.close()
    assert epochs(tmp_path) == list(range(50))


def test_what_was_dropped_for_a_disk_that_hung_is_unknown_and_not_zero(tmp_path):
    tape = Tape(tmp_path).run(10)
    tape.writer.leave_gap()
    tape.now += 20
    tape.run(10).crash()
    assert [row["ops"] for row in rows("replay", tmp_path)] == [3] * 10 + [None] * 20 + [3] * 10
    assert "a part is missing" in command("replay", tmp_path)[2]


def test_damage_costs_only_the_frame_that_it_hit(tmp_path):
    Tape(tmp_path).run(180).close()
    [segment] = segments(tmp_path)
    whole, chance = segment.read_bytes(), random.Random(1)
    for place in [48, 60, *chance.sample(range(48, len(whole)), 10)]:
        segment.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        status, out, err = command("summary", segment, "--output", "jsonl")
        assert status == 0
        assert '"ops":360,' in out
        assert f"{segment}: skipped" in err
    segment.write_bytes(whole[:-1])
    assert epochs(segment) == list(range(120))
    assert "cut short" in command("replay", segment)[2]


def test_a_newer_format_is_refused_by_name(tmp_path):
    Tape(tmp_path).run(5).close()
    [segment] = segments(tmp_path)
    whole = segment.read_bytes()
    segment.write_bytes(whole[:8] + b"\3\0" + b"9.1.0".ljust(22, b"\0") + whole[32:])
    assert "lagscope 9.1.0 wrote this recording in format 3" in refusal("replay", tmp_path)
    with pytest.raises(CannotWrite, match="format 3"):
        Recorder(tmp_path)


@pytest.mark.parametrize("order", [1, -1])
def test_part_of_the_traffic_and_all_of_it_never_share_a_recording(tmp_path, order):
    inputs = [Input("access"), Input("access", options=ReadOptions(where=Where("op=BIND")))]
    first, then = inputs[::order]
    Tape(tmp_path, inputs=[first]).run(3).close()
    with pytest.raises(CannotWrite, match=r"begun with(out)? --where"):
        Tape(tmp_path, inputs=[then])
    Tape(tmp_path, inputs=[first]).close()


def test_a_recording_with_nothing_in_it_says_so(tmp_path):
    (tmp_path / "journal.lagrec").touch()
    assert "nothing is recorded there yet" in refusal("replay", tmp_path)


def test_a_batch_too_large_for_one_frame_is_kept_whole(tmp_path):
    tape = Tape(tmp_path)
    tape.tick([stop(T0 + number / 1000, 0.0001) for number in range(12_000)])
    tape.close()
    assert sum(isinstance(seen, Stop) for seen in read_back(tmp_path)) == 12_000
