from random import Random

import pytest

from lagscope.analysis.ceiling import Ceiling, ceiling_of
from tests.tuning.simulating import START, noise, run_of

CALM = {"cpu_pct": 30, "core_max_pct": 35, "disk_util_pct": 5, "gc_pct": 1}
CLIMB_THEN_FLAT = [0] * 20 + list(range(100, 5000, 100)) + [5000] * 60 + [0] * 20


def noisy(values, seed=1, spread=0.05):
    return [v * f for v, f in zip(values, noise(Random(seed), len(values), spread), strict=True)]


def test_it_finds_where_and_at_what_level_throughput_went_flat():
    found = [ceiling_of(run_of(ops=noisy(CLIMB_THEN_FLAT, seed))) for seed in range(40)]
    right = [
        each
        for each in found
        if isinstance(each, Ceiling)
        and abs(each.level - 5000) < 350
        and 58 <= each.window.start - START <= 100
    ]
    assert len(right) >= 38


def test_throughput_that_kept_climbing_has_no_ceiling():
    climbing = list(range(100, 9100, 100))
    found = [ceiling_of(run_of(ops=noisy(climbing, seed, 0.02), **CALM)) for seed in range(40)]
    assert found.count("No ceiling found: throughput never levelled off.") >= 38


@pytest.mark.parametrize(
    "ops",
    [
        [20_000] * 8 + [1000] * 90,  # a cache takes the first writes
        [1000] * 40 + [0] * 4 + [1000] * 40,  # a long pause
        [250] * 15 + [500] * 15 + [1000] * 45,  # clients added in steps
    ],
)
def test_bursts_pauses_and_steps_do_not_move_the_level(ops):
    assert ceiling_of(run_of(ops=noisy(ops, spread=0.02))).level == pytest.approx(1000, rel=0.03)


@pytest.mark.parametrize(
    ("counters", "limit", "words"),
    [
        ({"cpu_pct": 99, "core_max_pct": 100}, "cpu", "all cores were 99% busy"),
        ({"cpu_pct": 99, "server_cpu_pct": 100, "disk_util_pct": 100}, "cpu", "also, vda"),
        ({"cpu_pct": 80, "cpu_pressure_pct": 60}, "cpu", "80% busy"),
        ({"server_throttled_ms": 600}, "cpu", "quota"),
        ({"cpu_pct": 55, "core_max_pct": 99}, "core", "one core was 99%"),
        ({"cpu_pct": 90, "server_cpu_pct": 99}, "core", "99% of one core"),
        ({"disk_util_pct": 97, "disk_queue": 1}, "disk", "vda was 97% busy with 1.0 in flight"),
        ({"disk_util_pct": 65, "io_pressure_pct": 50}, "disk", "65%"),
        ({"disk_util_pct": 94, "cpu_pct": 99, "server_cpu_pct": 9}, "disk", "also, all cores"),
        ({"net_util_pct": 94}, "link", "94% full"),
        ({"gc_pct": 60, "cpu_pct": 99}, "gc", "stopped 60%"),
        ({}, "none", "may have asked for no more"),
        ({"cpu_pct": 100, "core_max_pct": 100, "nice_pct": 75}, "none", "75 percentage points"),
        ({"cpu_pct": 96, "server_cpu_pct": 12, "server_runq_ms": 30}, "none", "server used 12%"),
    ],
)
def test_it_names_what_was_saturated(counters, limit, words):
    found = ceiling_of(run_of(ops=noisy(CLIMB_THEN_FLAT), **CALM | counters))
    assert found.limit == limit
    assert words in " ".join(found.sentences)


def test_steady_demand_on_a_busy_host_is_blamed_on_nothing():
    busy = {"cpu_pct": 100, "server_cpu_pct": 5, "server_runq_ms": 10}
    said = ceiling_of(run_of(ops=[30] * 60, ops_in_progress=0.7, **CALM | busy)).sentences

    assert "lock" not in " ".join(said)
    assert "CPU" not in next(each for each in said if each.startswith("Not saturated"))
    assert any("CPU was 100% busy" in each for each in said)


def test_a_growing_queue_speaks_for_a_lock():
    found = ceiling_of(
        run_of(ops=[200] * 60, ops_in_progress=[2] * 20 + [4] * 20 + [8] * 20, **CALM)
    )
    assert "rose from 2.0 to 8.0" in found.sentences[1]


def test_without_fine_enough_counters_nothing_is_ruled_out():
    for run in (run_of(ops=[200] * 60), run_of(ops=[200] * 60, interval_s=600, **CALM)):
        found = ceiling_of(run)
        assert found.limit == "unknown"
        assert "could not be checked" in found.sentences[1]


def test_without_an_access_log_it_is_about_iops():
    found = ceiling_of(run_of(disk_iops=[3] * 9 + [65_000] * 30, **CALM | {"disk_util_pct": 100}))
    assert found[:2] == ("disk_iops", 65_000)
    assert found.limit == "disk"


def test_a_run_that_is_saturated_throughout_has_a_limit_even_while_it_warms_up():
    found = ceiling_of(run_of(ops=list(range(1000, 4000, 100)), **CALM | {"cpu_pct": 100}))
    assert found.limit == "cpu"
    assert "unsteady" in found.sentences[0]


@pytest.mark.parametrize("columns", [{"ops": [0] * 60}, {"ops": [900] * 3}, {"gc_pct": [1] * 60}])
def test_idle_short_and_unmeasured_runs_have_no_ceiling(columns):
    assert ceiling_of(run_of(**columns)).startswith("No ceiling")
