from array import array
from datetime import datetime
from math import nan
from random import Random
from zoneinfo import ZoneInfo

import pytest

from lagscope.outputs.number_rows import Numbers, rows_text
from lagscope.outputs.times import iso_second, iso_seconds
from tests.access.support import needs_kernel, on_executor


@needs_kernel
def test_both_executors_write_the_same_rows():
    random = Random(1)
    values = [0, -0.0001, nan, 10, 2.5, 0.0005, 1.0005, 1e15, -7.25]
    values += [random.randrange(10**7) / 10**4 for _ in range(3000)]
    counts = array("Q", [random.randrange(10 ** random.randrange(12)) for _ in values])
    parts = ["é", Numbers(array("d", values), 7, "-"), " ", ",", Numbers(counts, 0, "")]
    written = []
    for name in ("portable", "native"):
        with on_executor(name):
            written.append(rows_text([*parts, list(map(str, counts))], len(values)))
    assert written[0] == written[1]
    assert [row[:8] for row in written[0][:5]] == [f"é{n:>7}" for n in (0, 0, "-", 10, 2.5)]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "Asia/Kolkata"])
@pytest.mark.parametrize("day", ["2024-03-30", "2024-04-06", "2024-10-05", "2024-10-26"])
def test_times_follow_the_clocks_when_they_change(zone, day):
    start = round(datetime.fromisoformat(f"{day}T12:00Z").timestamp())
    epochs = range(start, start + 16 * 3600, 97)
    assert iso_seconds(epochs, ZoneInfo(zone)) == [iso_second(at, ZoneInfo(zone)) for at in epochs]
