"""Files as each release wrote them. They are never made again.

Beside each is a CSV file of what the logs that it came from gave.
"""

import csv
from pathlib import Path

import pytest

from tests.in_process import output, rows

RELEASES = sorted((Path(__file__).parents[1] / "fixtures" / "released").glob("[0-9]*"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("name", ["dump.zip", "recording"])
def test_it_opens_to_the_same_numbers(release, name):
    path = release / name
    expected = list(csv.DictReader(path.with_suffix(".csv").read_text().splitlines()))
    replayed = csv.DictReader(output("replay", path, "--output", "csv").splitlines())
    assert [{field: row[field] for field in expected[0]} for row in replayed] == expected
    [pause] = [row for row in rows("outliers", path) if row["peak_ms"] == 1105]
    assert (pause["cause"], pause["operation"], pause["client"]) == ("gc", "MODIFY", "127.0.0.1")


def test_the_raw_lines_of_the_first_dump_can_still_be_filtered():
    [slow] = rows("summary", RELEASES[0] / "dump.zip", "--where", "etime>=1105")
    assert (slow["ops"], slow["peak_ms"]) == (1, 1105)
