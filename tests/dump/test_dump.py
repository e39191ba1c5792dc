import errno
import gzip
import json
import lzma
import os
import stat
import zipfile
from pathlib import Path

import pytest

import lagscope
from lagscope.recording import dumps
from tests.dump.incidents import members, opendj, rezip
from tests.in_process import command, output, refusal, rows
from tests.logs.logs import gc, write
from tests.product import INCIDENT
from tests.recording.made import Tape
from tests.recording.test_recorder import files_no_larger_than

DEMO = Path(lagscope.__file__).with_name("demo-ldap.zip")


def test_a_dump_of_a_real_incident_gives_the_numbers_and_verdicts_of_its_logs(tmp_path):
    packed = sorted(INCIDENT.glob("*.xz"))
    logs = [write(tmp_path / each.stem, lzma.decompress(each.read_bytes())) for each in packed]
    path = tmp_path / "dump.zip"
    window = ("--from", "2026-12-25T05:34:00Z", "--to", "2026-12-25T05:34:20Z")
    output("dump", *logs, *window, "--out", path)
    held = {name: data.decode(errors="replace") for name, data in members(path).items()}
    for name, table in (("replay", "seconds.csv"), ("outliers", "outliers.csv")):
        assert output(name, path, "--output", "csv") == held[table]
        assert output(name, *logs, *window, "--output", "csv") == held[table]
    assert [row["cause"] for row in rows("outliers", path)][:2] == ["disk", "stall"]
    assert held["raw/access.log"].count(" RES ") == rows("summary", path)[0]["ops"]
    assert "05:34:1" in held["raw/gc.log"]
    assert "05:34:3" not in held["raw/gc.log"]


def test_a_dump_of_a_dump_is_the_same(dump, tmp_path):
    output("dump", dump, "--out", tmp_path / "again.zip")
    first, again = members(dump), members(tmp_path / "again.zip")
    for name in ("seconds.csv", "outliers.csv", "raw/access"):
        assert first[name] == again[name]


@pytest.mark.parametrize("options", [("--threshold", "2"), ("--where", "etime>1")])
def test_it_is_judged_again_with_the_options_that_it_was_made_with(log, tmp_path, options):
    output("dump", log, *options, "--out", tmp_path / "dump.zip")
    assert rows("replay", tmp_path / "dump.zip") == rows("replay", log, *options)
    # A condition selects among the whole log's outliers, and a dump holds only what met it.
    name = "outliers" if "--threshold" in options else "replay"
    assert rows(name, tmp_path / "dump.zip") == rows(name, log, *options) != rows(name, log)


def test_whoever_opens_one_that_was_made_with_a_condition_is_told(log, dump, tmp_path):
    output("dump", log, "--where", "etime>1", "--out", part := tmp_path / "part.zip")
    assert "it was made with --where" in command("summary", part)[2]
    assert "--where" not in command("summary", dump)[2]
    assert not any(b".part" in data for data in members(part).values())


def test_any_condition_works_on_its_raw_lines(log, dump):
    where = ("--where", "etime>=2 client=192.0.2.7")
    assert rows("replay", dump, *where) == rows("replay", log, *where)


def test_raw_lines_without_a_zone_keep_the_one_that_they_were_read_in(tmp_path):
    log = tmp_path / "access"
    log.write_text(opendj().replace(" +0000]", "]"))
    output("dump", log, "--log-tz", "Asia/Tokyo", "--out", tmp_path / "dump.zip")
    assert rows("summary", tmp_path / "dump.zip", "--where", "conn=1")[0]["ops"] == 400


def test_overlapping_dumps_of_one_server_do_not_double(log, tmp_path):
    directory = tmp_path / "dumps"
    directory.mkdir()
    output("dump", log, "--to", "09:00:35", "--out", directory)
    output("dump", log, "--from", "09:00:20", "--out", directory)
    for name in ("replay", "outliers"):
        assert rows(name, directory) == rows(name, log)


@pytest.mark.parametrize("window", [("--to", "09:00:05"), ("--from", "09:00:20")])
def test_a_dump_named_with_its_own_logs_does_not_double_them(log, tmp_path, window):
    gc_log = write(log.with_name("gc.log"), gc(0, 40))
    output("dump", log, gc_log, *window, "--out", tmp_path / "dump.zip")
    for name in ("replay", "summary"):
        assert rows(name, tmp_path / "dump.zip", log, gc_log) == rows(name, log, gc_log)


def test_dumps_of_different_logs_add_up(dump, log, tmp_path):
    log.write_text(opendj().replace("etime=1", "etime=4"))
    output("dump", log, "--out", tmp_path / "other.zip")
    assert rows("summary", dump, tmp_path / "other.zip")[0]["ops"] == 800


def test_a_recording_gives_a_dump_with_its_counters(tmp_path):
    Tape(tmp_path / "recording").run(100).close()
    output("dump", tmp_path / "recording", "--from", "-10s", "--out", tmp_path / "dump.zip")
    assert rows("replay", tmp_path / "dump.zip") == rows("replay", tmp_path / "recording")[-10:]
    assert b"The lines of access are gone" in members(tmp_path / "dump.zip")["summary.md"]


def test_it_is_private_and_never_replaces_a_file(log, dump):
    before = dump.read_bytes()
    assert stat.S_IMODE(dump.stat().st_mode) == 0o600
    assert "never replaces a file" in refusal("dump", log, "--out", dump)
    assert dump.read_bytes() == before
    for _ in range(2):
        output("dump", log, "--out", dump.parent)
    assert {path.name for path in dump.parent.glob("lagscope-*")} == {
        "lagscope-20240305-090000.zip",
        "lagscope-20240305-090000-2.zip",
    }


def test_it_is_written_where_there_are_no_hard_links(log, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "link", refuse)
    output("dump", log, "--out", tmp_path / "dump.zip")
    assert {path.name for path in tmp_path.iterdir()} == {"logs", "dump.zip"}
    assert rows("summary", tmp_path / "dump.zip")[0]["ops"] == 400


def test_a_failure_says_why_and_leaves_nothing(log, dump, tmp_path):
    size, directory = dump.stat().st_size, tmp_path / "empty"
    assert "create the directory" in refusal("dump", log, "--out", directory / "a.zip")
    directory.mkdir()
    for limit in (100, size // 3, size - 50):
        with files_no_larger_than(limit):
            assert "no dump written: File too large" in refusal("dump", log, "--out", directory)
    assert "nothing in that window" in refusal(
        "dump", log, "--from", "2030-01-01", "--out", directory
    )
    assert not list(directory.iterdir())


def test_a_newer_dump_is_refused_by_name(dump):
    manifest = json.loads(members(dump)["manifest.json"]) | {"version": 3, "lagscope": "9.1.0"}
    rezip(dump, {"manifest.json": json.dumps(manifest)})
    assert "lagscope 9.1.0 wrote this dump in format 3" in refusal("replay", dump)


def test_a_torn_or_damaged_dump_is_refused_in_one_line(dump):
    whole = dump.read_bytes()
    dump.write_bytes(whole[:-100])
    assert "cut short or damaged" in refusal("replay", dump)
    dump.write_bytes(whole[:200] + bytes(50) + whole[250:])
    assert str(dump) in refusal("replay", dump)


def test_some_other_zip_is_told_apart(dump):
    rezip(dump, {"manifest.json": b'{"name": "something else"}'}, compression=zipfile.ZIP_DEFLATED)
    assert "unpack it" in refusal("replay", dump)


def test_members_past_their_limits_are_not_unpacked(dump, monkeypatch):
    manifest = members(dump)["manifest.json"]
    rezip(dump, {"manifest.json": manifest + b" " * 2_000_000}, compression=zipfile.ZIP_DEFLATED)
    assert "unpacks to 2.0 MB, and the limit is 1.0 MB" in refusal("replay", dump)
    rezip(dump, {"manifest.json": manifest}, compression=zipfile.ZIP_BZIP2)
    assert "a method that dumps do not use" in refusal("replay", dump)
    rezip(dump, {})
    monkeypatch.setattr(dumps, "MAX_RECORDING_BYTES", 1000)
    assert "recording.lagrec unpacks to" in refusal("replay", dump)


def test_a_bomb_within_a_member_is_left_unread(dump):
    rezip(dump, {"raw/access": gzip.compress(bytes(10_000_000)) * 1000})
    assert "more than the limit of 100 MB" in refusal("summary", dump, "--where", "conn=1")
    assert rows("summary", dump)[0]["ops"] == 400


def test_without_its_raw_lines_the_rest_still_opens(dump):
    rezip(dump, {"raw/access": None})
    assert rows("summary", dump)[0]["ops"] == 400
    assert command("summary", dump, "--where", "conn=1")[0] == 2


def test_the_demo_has_its_raw_lines():
    assert rows("summary", DEMO, "--where", "conn=50", "--from", "05:35:10")[0]["peak_ms"] == 2305


def test_the_demo_is_small_and_shows_six_causes():
    assert DEMO.stat().st_size < 500_000
    causes = {row["cause"] for row in rows("outliers", DEMO) if row["peak_ms"] > 500}
    assert causes == {"gc", "disk", "stall", "cpu", "safepoint", "request"}
