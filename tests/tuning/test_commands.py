"""compare and summary, from real files."""

from random import Random

import pytest

from tests.in_process import output, refusal, rows
from tests.simulation import stamp
from tests.tuning.simulating import START, noise


def write_run(folder, rate, cpu_pct):
    folder.mkdir()
    log, counters = [], ["# hostname;interval;timestamp;CPU;%user;%iowait;%idle\n"]
    for second, factor in enumerate(noise(Random(rate), 60, 0.02)):
        when = stamp(START + second, milliseconds=False)
        log += [
            f"{when} SEARCH RES conn=1 op={n} msgID={n} result=0 nentries=1 etime={1 + n % 9}\n"
            for n in range(round(rate * factor))
        ]
        counters.append(f"db;1;{START + second + 1};-1;{cpu_pct}.00;0.00;{100 - cpu_pct}.00\n")
    (folder / "access").write_text("".join(log))
    (folder / "sar.csv").write_text("".join(counters))


@pytest.fixture(autouse=True)
def two_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_run(tmp_path / "old", 50, 99)
    write_run(tmp_path / "new", 75, 99)


def test_each_later_run_is_set_against_the_first():
    compared = rows("compare", "old", "new", "again=old/access", "again=old/sar.csv")
    found = {(row["after_run"], row["metric"]): row for row in compared}
    faster = found["new", "ops"]
    assert faster["low_pct"] < 50 < faster["high_pct"]
    assert faster["verdict"] == "higher"
    assert found["new", "p50_ms"]["verdict"] == found["again", "cpu_pct"]["verdict"] == "unclear"
    assert found["again", "ops"]["change_pct"] == 0


def test_text_has_charts_and_plain_verdicts():
    text = output("compare", "old", "new", "--warm-up", "10s")
    for part in ("after 10 s of warm-up", "███", "●", "higher", "no clear difference"):
        assert part in text


def test_one_run_is_not_enough():
    assert "two runs" in refusal("compare", "old")


def test_summary_tells_the_ceiling():
    [row] = rows("summary", "new")
    assert (row["ceiling_metric"], row["ceiling_limit"]) == ("ops", "cpu")
    assert row["ceiling_level"] == pytest.approx(75, rel=0.03)
