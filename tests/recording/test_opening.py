import json
import socket
import subprocess
import sys
from zipfile import ZipFile

import pytest

from lagscope.model.inputs import Input
from lagscope.model.observations import HostSample
from tests.in_process import command, output, refusal, rows
from tests.logs.logs import ldap, write
from tests.recording.made import ACCESS, HOST, SOURCES, T0, Tape, read_back, tally


@pytest.fixture
def record_on(tmp_path, monkeypatch):
    def record(host, cpu_pct):
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        Tape(tmp_path / host).run(5, cpu_pct=cpu_pct).close()
        return tmp_path / host

    return record


def cpu_by_server(*arguments):
    return {(row["server"], row["cpu_pct"], row["ops"]) for row in rows("replay", *arguments)}


def test_recordings_of_several_hosts_are_servers_with_their_own_counters(record_on, tmp_path):
    one, other = record_on("ldap1.example.com", 10), record_on("ldap2.example.com", 90)
    assert cpu_by_server(one) == {(None, 10, 3)}
    assert cpu_by_server(one, other) == {("ldap1", 10, 3), ("ldap2", 90, 3)}
    assert cpu_by_server(tmp_path) == cpu_by_server(tmp_path / "ldap*") == cpu_by_server(one, other)
    assert cpu_by_server(f"east={one}", f"west={other}") == {("east", 10, 3), ("west", 90, 3)}


def test_a_recording_can_be_shifted_to_mend_its_clock(record_on):
    recording = record_on("ldap1", 10)
    assert rows("replay", recording, "--for", recording, "shift=-1h")[0]["epoch"] == T0 - 3600


def test_the_kind_of_operation_can_be_filtered_and_nothing_else(tmp_path):
    tape = Tape(tmp_path)
    tape.tick([tally(T0, [1, 2], "SEARCH"), tally(T0, [40], "MODIFY")])
    tape.close()
    assert [(r["ops"], r["peak_ms"]) for r in rows("replay", tmp_path, "--where", "op=search")] == [
        (2, 2)
    ]
    assert "raw lines are not available" in refusal(
        "replay", tmp_path, "--where", "client=10.0.0.7"
    )


def test_a_recording_finds_its_logs_again_but_only_on_its_own_host(tmp_path, monkeypatch):
    log = write(tmp_path / "logs/access", ldap(0, 50))
    tape = Tape(tmp_path / "recording", inputs=[Input(str(log))])
    tape.writer.add([SOURCES[0]._replace(origin=ACCESS, path=str(log))])
    tape.run(5).tick([HostSample(HOST, T0 + 20, 1, {})])  # the log is idle by then
    tape.close()
    log.rename(log.with_name("access.1"))
    filtered = ("summary", tmp_path / "recording", "--where", "conn=3")
    assert rows(*filtered)[0]["ops"] == 7
    assert (
        "gone"
        not in command("dump", tmp_path / "recording", "--out", tmp_path / "a.zip")[2].split(
            "gc.log"
        )[0]
    )
    assert rows("summary", tmp_path / "a.zip", "--where", "conn=3")[0]["ops"] == 7
    monkeypatch.setattr(socket, "gethostname", lambda: "elsewhere")
    assert "raw lines are not available" in refusal(*filtered)
    assert (
        "lines of access are gone" in command("dump", tmp_path / "recording", "--out", tmp_path)[2]
    )


def test_under_a_condition_the_seconds_whose_lines_are_gone_are_unknown(tmp_path):
    log = write(tmp_path / "logs/access", ldap(0, 600))
    told = read_back(log)
    tape = Tape(tmp_path / "recording", inputs=[Input(str(log))], sources=[])
    tape.tick(told)
    tape.close()
    whole = rows("replay", log, "--where", "etime>=0")
    write(log, ldap(300, 300))
    status, out, err = command(
        "replay", tmp_path / "recording", "--where", "etime>=0", "--output", "jsonl"
    )
    counted = {row["epoch"]: row["ops"] for row in map(json.loads, out.splitlines())}
    assert (status, "are gone" in err) == (0, True)
    half = len(whole) // 2
    assert {counted.get(row["epoch"]) for row in whole[:half]} == {None}
    assert [counted[row["epoch"]] for row in whole[half:]] == [row["ops"] for row in whole[half:]]


def test_a_damaged_raw_member_is_refused_and_never_counted_as_nothing(tmp_path):
    dump = tmp_path / "dump.zip"
    output("dump", write(tmp_path / "access", ldap(0, 3000)), "--out", dump)
    with ZipFile(dump) as archive:
        raw = archive.getinfo("raw/access")
    data = bytearray(dump.read_bytes())
    data[raw.header_offset + raw.compress_size // 2] ^= 0x55
    dump.write_bytes(data)
    assert "its raw lines are left unread" in refusal("summary", dump, "--where", "conn=3")
    assert rows("summary", dump)[0]["ops"] == 3000


def test_a_dump_among_its_own_logs_does_not_double_them(tmp_path):
    log = write(tmp_path / "access", ldap(0, 50))
    output("dump", log, "--out", tmp_path)
    assert rows("summary", tmp_path)[0]["ops"] == 50
    log.unlink()
    assert rows("summary", tmp_path)[0]["ops"] == 50


def test_an_ordinary_replay_loads_neither_zipfile_nor_the_codec(tmp_path):
    script = (
        "import sys; before = set(sys.modules); from lagscope.cli.main import main;"
        "assert main(['replay', sys.argv[1]]) == 0;"
        "assert not {'zipfile', 'msgspec'} & (set(sys.modules) - before)"
    )
    log = write(tmp_path / "access", ldap(0, 50))
    subprocess.run([sys.executable, "-c", script, log], check=True, capture_output=True)
