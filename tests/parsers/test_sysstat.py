import gzip
import re
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from lagscope.model.errors import UnusableInput
from lagscope.model.observations import HostSample, Note, Source
from lagscope.parsers.sysstat import detect_sysstat, table
from lagscope.parsers.sysstat.devices import counted_links, physical_disks
from tests.parsers.feeding import NOON, only, parsed

FIXTURES = Path(__file__).parent.parent / "fixtures" / "sysstat"


def export(name):
    return gzip.decompress((FIXTURES / f"{name}.gz").read_bytes())


def samples(text, **settings):
    return only(HostSample, parsed(detect_sysstat, text, **settings))


def section(columns, *rows, interval=600):
    lines = [f"db1;{interval};2026-03-25 12:10:00 UTC;{row}\n" for row in rows]
    return f"# hostname;interval;timestamp;{columns}\n" + "".join(lines)


CPU = "CPU;%user;%nice;%system;%iowait;%steal;%idle"


def test_a_real_export():
    observations = parsed(detect_sysstat, export("lines.csv"))
    first = only(HostSample, observations)[0]
    assert (first.epoch, first.interval_s, first.cores) == (1798182118, 1, (1.98, 8.91))
    wanted = {
        "cpu_pct": 5.45,
        "disk_iops": 530,
        "disk_read_bytes": 616 * 1024,
        "cpu_pressure_pct": 3.24,
    }
    assert wanted.items() <= first.means.items()
    assert [note.kind for note in only(Note, observations)] == ["restart"]


@pytest.mark.parametrize("name", ["samples.json", "horizontal.csv", "epoch.csv", "kolkata.csv"])
@pytest.mark.parametrize("by_line", [False, True])
def test_every_form_of_one_file_gives_the_same_samples(name, by_line):
    found = samples(export(name), by_line=by_line, log_tz=ZoneInfo("Asia/Kolkata"))
    assert found == samples(export("lines.csv"))


@pytest.mark.parametrize("name", ["lines.csv", "samples.json"])
def test_decimal_commas_and_crlf(name):
    foreign = re.sub(rb"(\d)\.(\d\d)\b", rb"\1,\2", export(name)).replace(b"\n", b"\r\n")
    assert samples(foreign) == samples(export(name))


def test_a_cut_off_json_export_loses_only_its_last_sample():
    data = export("samples.json")
    observations = parsed(detect_sysstat, data[: data.rindex(b'"timestamp"') + 500] + b"\n")
    assert only(HostSample, observations) == samples(data)[:-1]
    assert [note.kind for note in only(Note, observations)] == ["unread"]


@pytest.mark.parametrize("label", [b"ALL", b" all ", b"alle", b"-1"])
def test_all_processors_under_another_label_are_not_taken_for_a_core(label):
    data = export("samples.json")
    assert samples(data.replace(b'"cpu": "all"', b'"cpu": "%s"' % label)) == samples(data)


def test_a_label_that_is_no_processors_is_told_of():
    data = export("samples.json").replace(b'"cpu": "all"', b'"cpu": "all 2"', 1)
    assert sum(note.lines for note in only(Note, parsed(detect_sysstat, data))) == 1


def test_a_stamp_is_the_end_of_its_interval_and_offline_cores_are_left_out():
    text = section(CPU, "-1;20.00;0.00;5.00;15.00;0.00;60.00", "1;0.00;0.00;0.00;0.00;0.00;0.00")
    observations = parsed(detect_sysstat, text, shift_s=60)
    [sample] = only(HostSample, observations)
    assert (sample.epoch, sample.interval_s, sample.cores) == (NOON + 60, 600, ())
    assert sample.means["cpu_pct"] == 25
    source = only(Source, observations)[-1]
    assert (source.title, source.host, len(source.advice)) == ("sysstat, 600 s", "db1", 2)


def test_older_columns_and_each_io_counted_once():
    row = "100.00;8.00;16.00;1.00;2.00;3.00;1.00;50.00"
    columns = "DEV;tps;rd_sec/s;wr_sec/s;avgrq-sz;avgqu-sz;await;svctm;%util"
    [sample] = samples(section(columns, *(f"dev{n};{row}" for n in ("8-0", "8-1", "253-0", "9-0"))))
    wanted = {"disk_iops": 100, "disk_read_bytes": 4096, "disk_write_bytes": 8192, "disk_queue": 2}
    assert wanted.items() <= sample.means.items()
    assert "dev8-1" not in sample.disks


@pytest.mark.parametrize(
    ("names", "physical"),
    [
        ("sda sda1 sdaa dm-0 md127 vg-root loop0", "sda sdaa"),
        ("nvme0n1 nvme0n1p2 nvme0n10", "nvme0n1 nvme0n10"),
        ("dev252-0 dev252-16 dev253-0 dev253-1", "dev252-0 dev252-16"),
        ("dev253-0 dev252-0 dev252-1", "dev253-0"),
        ("dm-3", "dm-3"),
    ],
)
def test_physical_disks_are_told_by_name(names, physical):
    assert physical_disks(names.split()) == set(physical.split())


def test_loopback_counts_only_when_asked_for():
    text = section("IFACE;rxkB/s;txkB/s;%ifutil", "lo;5.00;5.00;0.00", "eth0;1.00;2.00;0.00")
    assert samples(text)[0].means == {"net_rx_bytes": 1024, "net_tx_bytes": 2048}
    assert samples(text, loopback=True)[0].means["net_rx_bytes"] == 6 * 1024
    assert counted_links(["bond0", "eth0", "eth0.7", "veth1", "lo"], False) == {"eth0"}


def test_another_host_and_broken_rows_are_told_of():
    text = section(CPU, "-1;20.00;0.00;5.00;15.00;0.00;60.00", "-1;nan;0", "")
    text += section(CPU, "-1;99.00;0.00;0.00;0.00;0.00;1.00").replace("db1", "db2")
    observations = parsed(detect_sysstat, text)
    assert only(HostSample, observations)[0].means["cpu_pct"] == 25
    assert [(n.kind, n.lines) for n in only(Note, observations)] == [("warning", 0), ("unread", 2)]


def test_past_the_limit_there_is_a_warning_and_the_samples_within_it_are_whole(monkeypatch):
    whole = samples(export("lines.csv"))
    monkeypatch.setattr(table, "MOST_SAMPLES", 2)
    observations = parsed(detect_sysstat, export("lines.csv"))
    assert only(HostSample, observations) == whole[:2]
    assert "sadf -s" in only(Note, observations)[0].text


def report(date, *times, busy="95.00", idle="5.00"):
    heading, *ends = times
    rows = "".join(f"{end} all {busy} {idle}\n" for end in ends)
    return f"Linux 6.1.0 (db1) \t{date} \t_x86_64_\t(4 CPU)\n\n{heading} CPU %user %idle\n{rows}"


@pytest.mark.parametrize(
    ("date", "clock"),
    [
        ("03/25/26", "12:00:0{}"),
        ("03/25/2026", "12:00:0{} PM"),
        ("25/03/26", "12:00:0{} PM IST"),
        ("25.03.2026", "12.00.0{}"),
        ("2026-03-25", "12:00:0{}"),
        ("2026年03月25日", "12時00分0{}秒"),
        ("2026년 03월 25일", "12시 00분 0{}초"),
    ],
)
def test_sars_text_is_read_in_each_locale(date, clock):
    [sample] = samples(report(date, clock.format(0), clock.format(2)))
    assert (sample.epoch, sample.interval_s, sample.means["cpu_pct"]) == (NOON, 2, 95)


def test_decimal_commas_show_that_the_day_comes_first():
    times = "12:00:00", "12:00:01"
    [french] = samples(report("04/03/2026", *times, busy="95,00", idle="5,00"))
    [american] = samples(report("03/04/2026", *times))
    assert french.epoch == american.epoch == NOON - 21 * 86_400


def test_the_units_of_sars_human_option_are_read():
    memory = "\n12:00:00 kbmemfree kbavail %memused\n12:00:01 512.0M 1.5G 80.0%\n"
    [sample] = samples(report("03/25/26", "12:00:00", "12:00:01", idle="5.0%") + memory)
    assert (sample.means["cpu_pct"], sample.means["memory_available_bytes"]) == (95, 1.5 * 2**30)


def test_sars_text_without_its_first_line_says_what_is_missing():
    with pytest.raises(UnusableInput, match="without its date"):
        samples(report("03/25/26", "12:00:00", "12:00:01").partition("\n\n")[2])
