"""The dump of a large log leaves its operations to its raw lines."""

import json
import zipfile

import pytest

from lagscope.outputs.dump import cutting, writing
from tests.in_process import output, refusal, rows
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
    for command, *options in (["replay"], ["outliers"], ["top", "--by", "client"], ["summary"]):
        assert rows(command, dump, *options) == rows(command, log, *options) != []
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
