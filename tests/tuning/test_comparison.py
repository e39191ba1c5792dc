from random import Random

import pytest

from lagscope.analysis import runs
from lagscope.analysis.comparison import compare
from lagscope.analysis.intervals import student_95
from lagscope.model.errors import UnusableInput
from tests.tuning.simulating import noise, run_of


def rows_of(before, after, warm_up_s=None):
    return {row.metric: row for row in compare([before, after], warm_up_s)[0].rows}


def throughputs(seed, trials, seconds, factor):
    random = Random(seed)
    for _ in range(trials):
        pair = (
            run_of(ops=[level * f for f in noise(random, seconds)]) for level in (1e3, 1e3 * factor)
        )
        yield rows_of(*pair)["ops"]


@pytest.mark.parametrize(("seconds", "trials"), [(300, 400), (60, 800)])
def test_identical_systems_are_called_different_in_at_most_7_percent_of_trials(seconds, trials):
    different = sum(row.verdict != "unclear" for row in throughputs(1, trials, seconds, 1))
    assert different <= 0.07 * trials


@pytest.mark.parametrize(("factor", "verdict"), [(1.1, "higher"), (0.9, "lower")])
def test_a_10_percent_change_is_found_in_90_percent_of_five_minute_runs(factor, verdict):
    rows = list(throughputs(2, 100, 300, factor))
    assert sum(row.verdict == verdict for row in rows) >= 90
    assert sum(row.change.low < 100 * (factor - 1) < row.change.high for row in rows) >= 90


@pytest.mark.parametrize(("freedom", "point"), [(3, 3.182), (5, 2.571), (10, 2.228), (30, 2.042)])
def test_students_t_agrees_with_the_tables(freedom, point):
    assert student_95(freedom) == pytest.approx(point, abs=0.005)


def test_a_fall_to_a_small_unsteady_value_is_clear_and_its_interval_stays_in_bounds():
    small = [abs(50 * factor) for factor in noise(Random(7), 30, 0.9)]
    row = rows_of(run_of(ops=[1000] * 30), run_of(ops=small), warm_up_s=0)["ops"]
    assert row.verdict == "lower"
    assert -100 <= row.change.low < row.change.percent < row.change.high < -70


def test_idle_ends_and_warm_up_are_left_out():
    steady = [1000 * factor for factor in noise(Random(3), 200, 0.01)]
    cold = [0] * 50 + [3] + [0] * 9 + list(range(200, 1000, 20)) + steady + [0] * 500
    rows = rows_of(run_of(ops=steady), run_of(ops=cold))
    assert rows["ops"].after == pytest.approx(rows["ops"].before, rel=0.002)
    assert (rows["elapsed_s"].before, rows["elapsed_s"].after) == (200, 240)
    assert rows_of(run_of(ops=steady), run_of(ops=cold), warm_up_s=0)["ops"].after < 950


def test_only_the_time_that_the_same_work_took_gets_an_interval():
    windows = rows_of(run_of(ops=[30] * 100), run_of(ops=[30] * 200))["elapsed_s"]
    job = rows_of(run_of(ops=[60] * 100), run_of(ops=[30] * 200))["elapsed_s"]

    assert (windows.change.low, windows.verdict) == (None, "unclear")
    assert (job.change.percent, job.verdict) == (100, "higher")


def test_latency_that_is_still_settling_is_warm_up_too():
    run = run_of(ops=400, avg_ms=[9.0] * 20 + [1.0] * 80)
    assert run.steady_rows(None).start in (19, 20)


def test_a_warm_up_longer_than_the_run_is_refused():
    with pytest.raises(UnusableInput, match="--warm-up leaves nothing of its 30 s"):
        rows_of(run_of(ops=[9] * 30), run_of(ops=[9] * 30), warm_up_s=60)


def timed_run(random, scale_ms, seconds=60):
    tables = [
        {round(random.expovariate(1) * scale_ms * factor * 1e6): 1 for _ in range(100)}
        for factor in noise(random, seconds)
    ]
    return run_of(ops=100, peak_ms=[max(table) / 1e6 for table in tables], etimes=tables)


def test_percentiles_are_those_of_all_operations():
    random = Random(4)
    rows = rows_of(timed_run(random, 10), timed_run(random, 20))
    assert (rows["p50_ms"].before, rows["p99_ms"].before) == pytest.approx((6.93, 46.1), rel=0.1)
    assert {rows[name].verdict for name in ("avg_ms", "p50_ms", "p99_ms")} == {"higher"}


def test_equal_latencies_are_seldom_called_different():
    random = Random(5)
    trials = [rows_of(timed_run(random, 10, 40), timed_run(random, 10, 40)) for _ in range(25)]
    for name in ("avg_ms", "p50_ms", "p99_ms", "peak_ms"):
        assert sum(rows[name].verdict != "unclear" for rows in trials) <= 3


def test_one_freak_operation_is_no_clear_difference_but_a_steady_rise_is():
    usual = [5 * factor for factor in noise(Random(6), 120, 0.1, 0)]
    freak = [*usual[:70], 900, *usual[71:]]
    assert rows_of(run_of(peak_ms=usual), run_of(peak_ms=freak))["peak_ms"].verdict == "unclear"
    doubled = [2 * value for value in usual]
    assert rows_of(run_of(peak_ms=usual), run_of(peak_ms=doubled))["peak_ms"].verdict == "higher"


def test_cpu_per_operation_uses_the_same_meter_for_both_runs():
    ops = [1000] * 30
    own = run_of(ops=ops, cpu_pct=50, server_cpu_pct=20)
    assert rows_of(own, own)["cpu_ms_per_op"].before == pytest.approx(0.2)
    assert rows_of(own, run_of(ops=ops, cpu_pct=50))["cpu_ms_per_op"].before == pytest.approx(1)


def test_a_figure_that_was_zero_has_a_verdict_and_no_percentage():
    row = rows_of(run_of(ops=[9] * 30, errors=0), run_of(ops=[9] * 30, errors=2))["errors"]
    assert (row.change.percent, row.verdict) == (None, "higher")


def test_too_little_data_gives_no_interval_and_says_so():
    coarse = [run_of(ops=[9] * 600, cpu_pct=cpu, interval_s=600) for cpu in (20, 30)]
    assert rows_of(*coarse)["cpu_pct"].change == (50, None, None, 0)
    assert "600 s apart" in compare(coarse)[0].warnings[0]
    assert "too short" in compare([run_of(ops=[9] * 4), run_of(ops=[90] * 4)])[0].warnings[0]


def test_csv_columns_are_matched_whatever_the_files_are_called():
    before = run_of(ops=[9] * 30, csv={"old.tx": [5] * 30})
    after = run_of(ops=[9] * 30, csv={"new.tx": [6] * 30})
    assert rows_of(before, after)["old.tx"].change.percent == pytest.approx(20)


def test_more_than_one_changed_setting_is_a_warning():
    before, after = run_of(ops=[9] * 30), run_of(ops=[9] * 30)
    assert compare([before, after])[0].differences is None
    before.settings = {"server.command": "java", "jvm.collector": "G1", "cpu.count": "2"}
    after.settings = before.settings | {"jvm.collector": "Z"}
    [one] = compare([before, after])
    assert (one.differences, one.warnings) == ([("jvm.collector", "G1", "Z")], [])
    after.settings |= {"jvm.-Xmx": "4g"}
    assert "2 settings differ" in compare([before, after])[0].warnings[0]


def test_a_long_run_keeps_fewer_rows_and_the_same_figures(monkeypatch):
    monkeypatch.setattr(runs, "MOST_ROWS", 64)
    peaks = [1] * 1000
    peaks[501] = 77
    run = run_of(ops=[90, 110] * 500, peak_ms=peaks, etimes=[{10**6: 2}] * 1000)
    assert (len(run), run.step_s) == (63, 16)
    assert sum(table.timed for table in run.etimes) == 2000
    rows = rows_of(run, run)
    assert (rows["ops"].before, rows["peak_ms"].before) == pytest.approx((100, 77))
