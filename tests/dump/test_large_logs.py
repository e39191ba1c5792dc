"""The dump of a large log leaves its operations to its raw lines."""

import json
import time
import zipfile
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from lagscope.outputs.dump import cutting, writing
from tests.in_process import command, output, refusal, rows
from tests.logs.logs import http, write
from tests.mixed_traffic import Service


@pytest.fixture(autouse=True)
def every_log_is_large(monkeypatch):
    monkeypatch.setattr(writing, "LARGE_LOG_BYTES", 1)


def dumped(folder, lines):
    log, dump = folder / "access.log", folder / "dump.zip"
    log.write_bytes(lines)
    output("dump", log, "--out", dump)
    manifest = json.loads(zipfile.Path(dump, "manifest.json").read_text())
    return log, dump, manifest["counted_from_raw"]


def test_it_gives_what_the_log_does(tmp_path):
    service = Service(seconds=400, rate=5)
    service.add(350, 900)
    log, dump, counted_from_raw = dumped(tmp_path, service.log())

    assert counted_from_raw
    for name, *options in (["replay"], ["outliers"], ["top", "--by", "client"], ["summary"]):
        assert rows(name, dump, *options) == rows(name, log, *options) != []
    assert rows("top", dump, "--where", "etime>100") == rows("top", log, "--where", "etime>100")
    assert rows("summary", dump, log)[0]["ops"] == len(service.requests)


def test_it_is_refused_if_the_lines_of_one_of_its_logs_are_damaged(tmp_path):
    for name, rate in (("one.log", 2), ("other.log", 3)):
        (tmp_path / name).write_bytes(Service(seconds=60, rate=rate).log())
    output("dump", tmp_path, "--out", dump := tmp_path / "dump.zip")
    with zipfile.ZipFile(dump) as archive:
        member = archive.getinfo("raw/one.log")
    damaged = bytearray(dump.read_bytes())
    damaged[member.header_offset + member.compress_size // 2] ^= 0x55
    dump.write_bytes(damaged)

    assert "copy it again" in refusal("summary", dump)


def test_seconds_are_stored_after_all_if_the_raw_lines_give_another_count(tmp_path, monkeypatch):
    service = Service(seconds=300, rate=20)
    monkeypatch.setattr(cutting, "MAX_RAW_BYTES", len(service.log()) // 2)
    _, dump, counted_from_raw = dumped(tmp_path, service.log())

    assert not counted_from_raw
    assert rows("summary", dump)[0]["ops"] == len(service.requests)


def test_blank_seconds_are_left_out_of_more_than_a_week(tmp_path):
    service = Service(seconds=8 * 86_400, rate=1 / 300)
    log, dump, _ = dumped(tmp_path, service.log())

    seconds = zipfile.Path(dump, "seconds.csv").read_text().splitlines()[1:]
    assert len(seconds) == len({int(each.end) for each in service.requests})
    first_lines = output("replay", log, "--output", "csv", "--to", "2027-01-15T12:00Z").splitlines()
    assert seconds[:20] == [line for line in first_lines[1:] if line.split(",")[2] != "0"][:20]


def test_any_reader_of_zips_finds_the_lines_whole(tmp_path):
    lines = Service(seconds=100, rate=20).log()
    _, dump, _ = dumped(tmp_path, lines)

    with zipfile.ZipFile(dump) as archive:
        member = archive.getinfo("raw/access.log")
        assert archive.read(member) == lines
    assert member.compress_size < len(lines) / 4
    # One that streams goes by the header before each member, and not by the list at the end.
    assert dump.read_bytes()[member.header_offset :].startswith(member.FileHeader(zip64=True))


def test_a_set_whose_layout_changes_keeps_every_latency(tmp_path):
    write(tmp_path / "logs/access.log.1", http(0, 300))
    write(tmp_path / "logs/access.log", http(300, 300).replace(b'"curl" ', b'"curl" rt='))
    said = command("dump", tmp_path / "logs", "--out", dump := tmp_path / "dump.zip")[2]

    assert "The layout of access.log changes" in said
    assert rows("replay", dump) == rows("replay", tmp_path / "logs")
    assert rows("summary", dump)[0]["avg_ms"] == 299.5
    output("dump", tmp_path / "logs", "--to", "09:00:20", "--out", early := tmp_path / "early.zip")
    assert rows("summary", early, "--where", "etime>=100")[0]["ops"] == 100


@pytest.mark.parametrize("zone", ["Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3"])
@pytest.mark.parametrize("start", [1_774_738_800, 1_792_882_800], ids=["spring", "autumn"])
def test_stamps_without_a_zone_keep_their_time_when_the_clocks_change(
    tmp_path, monkeypatch, zone, start
):
    stamps = (datetime.fromtimestamp(start + 60 * n, ZoneInfo("Europe/Berlin")) for n in range(200))
    log, dump = tmp_path / "access.log", tmp_path / "dump.zip"
    log.write_text(
        "".join(f'10.0.0.1 - - [{at:%d/%b/%Y:%T}] "GET / HTTP/1.1" 200 5 rt=0.1\n' for at in stamps)
    )
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        status = command("dump", log, "--out", dump)[0]
    time.tzset()

    assert status == 0
    assert rows("summary", dump) == rows("summary", log, "--log-tz", "Europe/Berlin")
    if zone == "Europe/Berlin":
        assert rows("summary", dump, "--where", "client=10.0.0.1")[0]["ops"] == 200
