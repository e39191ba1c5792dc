"""Files as each format was written. They are never made again.

The CSV files beside each hold what the logs that it came from gave.
"""

import csv
from pathlib import Path

import pytest

from lagscope.model.observations import HostSample, ProcessScan, Settings
from tests.in_process import command, rows
from tests.recording.made import read_back

RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
FIRST, SECOND = RELEASED / "1.0.0", RELEASED / "format-2"
NAMES = ["dump.zip", "recording"]


def assert_prints(table, *arguments):
    expected = list(csv.DictReader(table.read_text().splitlines()))
    status, out, said = command(*arguments, "--output", "csv")
    printed = csv.DictReader(out.splitlines())
    assert [{field: row[field] for field in expected[0]} for row in printed] == expected
    assert (status, "skipped" in said, "missing" in said) == (0, False, False)


@pytest.mark.parametrize("folder", [FIRST, SECOND], ids=lambda path: path.name)
@pytest.mark.parametrize("name", NAMES)
def test_it_opens_to_the_same_seconds(folder, name):
    assert_prints((folder / name).with_suffix(".csv"), "replay", folder / name)


@pytest.mark.parametrize("name", NAMES)
def test_the_first_release_keeps_its_verdict(name):
    [pause] = [row for row in rows("outliers", FIRST / name) if row["peak_ms"] == 1105]
    assert (pause["cause"], pause["operation"], pause["client"]) == ("gc", "MODIFY", "127.0.0.1")


@pytest.mark.parametrize(("folder", "etime_ms"), [(FIRST, 1105), (SECOND, 223)])
def test_the_raw_lines_of_a_dump_can_still_be_filtered(folder, etime_ms):
    [slow] = rows("summary", folder / "dump.zip", "--where", f"etime>={etime_ms}")
    assert (slow["ops"], slow["peak_ms"]) == (1, etime_ms)


@pytest.mark.parametrize("name", NAMES)
def test_format_2_keeps_its_shapes_and_its_errors(name):
    assert_prints(SECOND / f"{Path(name).stem}-top.csv", "top", SECOND / name)
    assert "errors" in [row["sign"] for row in rows("outliers", SECOND / name)]


def test_a_dump_that_is_counted_from_its_raw_lines_gives_the_same():
    assert_prints(SECOND / "recording.csv", "replay", SECOND / "counted-from-raw.zip")
    assert_prints(SECOND / "recording-top.csv", "top", SECOND / "counted-from-raw.zip")


def test_format_2_keeps_what_was_seen_on_the_host():
    seen = read_back(SECOND / "recording")
    [sample] = [each for each in seen if isinstance(each, HostSample) and each.waits]
    [backend], [wait], [threads] = sample.backends, sample.waits, sample.dumps
    assert (backend.process, backend.readings) == ("java", {"waiting": 3})
    assert (wait.kind, wait.address, wait.duration_s) == ("down", "127.0.0.1:21081", 1.5)
    assert (threads.pile_ups[0].frame, threads.text) == ("Cart.add", '"worker-1" BLOCKED\n')
    assert [each.busiest[0].name for each in seen if isinstance(each, ProcessScan)] == ["tar"]
    assert [each.values for each in seen if isinstance(each, Settings)] == [{"cpu.count": "2"}]
