"""Logs that were joined, or written by a wrong clock, read through the real command."""

from datetime import UTC, datetime

import pytest

from lagscope.sources.logs import archive, seek
from tests.in_process import command, rows
from tests.logs.logs import T0, result, write

SLOW_AT = 1000


def span(start, end):
    return b"".join(
        result(second, T0 + second, etime=900 if second == SLOW_AT and not part else 1)
        for second in range(start, end)
        for part in range(2)
    )


def window(start, end):
    since, until = (datetime.fromtimestamp(T0 + each, UTC).isoformat() for each in (start, end))
    return "--from", since, "--to", until


@pytest.fixture(autouse=True)
def searched_like_a_large_log(monkeypatch):
    monkeypatch.setattr(archive, "READ_WHOLE_BYTES", 0)
    monkeypatch.setattr(seek, "CHEAP_BYTES", 0)


@pytest.mark.parametrize(
    ("spans", "hosts"),
    [
        ([(0, 1500), (0, 1500)], 2),
        ([(1500, 3000), (0, 1500)], 1),
        ([(0, 450), (86_400, 86_402), (450, 1500)], 1),
        ([(0, 600), (86_400, 86_520), (720, 1500)], 1),
    ],
    ids=["two hosts", "the wrong order", "stray stamps", "a wrong clock"],
)
def test_a_window_and_its_outlier_are_found_wherever_the_lines_stand(tmp_path, spans, hosts):
    log = write(tmp_path / "access", b"".join(span(*each) for each in spans))
    assert rows("summary", log, *window(900, 1200))[0]["ops"] == 600 * hosts
    slow = [row["slow_ops"] for row in rows("outliers", log) if row["peak_ms"] == 900]
    assert slow == [hosts]


def test_a_file_of_a_set_may_hold_lines_from_before_the_others(tmp_path):
    write(tmp_path / "access.2", span(5000, 5500))
    write(tmp_path / "access.1", span(5500, 6000))
    write(tmp_path / "access", span(6000, 6500) + span(800, 1300) + span(6500, 7000))
    assert rows("summary", tmp_path, *window(900, 1200))[0]["ops"] == 600
    assert rows("summary", tmp_path)[0]["start"] == window(800, 0)[1]


def test_a_summary_begins_with_the_first_line_or_says_that_it_does_not(tmp_path):
    years = 10**8
    log = write(tmp_path / "access", span(0, 5) + span(years, years + 5))
    assert rows("summary", log)[0]["start"] == window(0, 0)[1]
    write(log, span(0, 1) + span(years, years + 5))
    assert f"such as {window(0, 0)[1]}" in command("summary", log)[2]
