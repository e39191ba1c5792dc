"""What is an outlier, and what is not."""

import random

import pytest

from lagscope.analysis.patterns import with_patterns
from tests.simulation import START, Simulation

both_stamps = pytest.mark.parametrize("milliseconds", [True, False], ids=["ms", "whole-seconds"])


@both_stamps
@pytest.mark.parametrize("rate", [0.5, 8, 40, 300])
def test_calm_traffic_has_no_outlier(rate, milliseconds):
    assert Simulation(240, rate, milliseconds=milliseconds).outliers() == []


def test_a_few_milliseconds_more_are_nothing():
    server = Simulation()
    server.slow(30, 15)

    assert server.outliers() == []
    assert [each.peak_ms for each in server.outliers(threshold_ms=10)] == [15]


def test_the_bar_rises_with_what_is_usual():
    server = Simulation()
    for each in server.results:
        each["etime_ms"] = 100 + 10 * each["etime_ms"]
    server.slow(20, 300)
    server.slow(40, 1500)

    assert [each.peak_ms for each in server.outliers()] == [1500]


def test_one_slow_operation_in_a_quiet_night_is_found():
    server = Simulation(seconds=3000, rate=0.002)
    server.slow(1500, 4000)

    assert [each.peak_ms for each in server.outliers(host=False)] == [4000]


@both_stamps
def test_one_episode_is_one_row(milliseconds):
    server = Simulation(milliseconds=milliseconds)
    for number in range(200):
        server.slow(30 + number / 50, 100 + number)

    [outlier] = server.outliers()
    assert (outlier.peak_ms, outlier.slow_ops) == (299, 200)


@both_stamps
@pytest.mark.parametrize("start", [30.1, 30.3, 30.5, 30.7, 30.9])
def test_a_freeze_that_catches_no_operation_is_measured(start, milliseconds):
    server = Simulation(rate=400, milliseconds=milliseconds)
    server.freeze(start, 1.2)

    [outlier] = server.outliers()
    assert outlier.verdict.cause == "stall"
    assert outlier.slow_ops == 0
    assert outlier.stall_ms == pytest.approx(1200, abs=120 if milliseconds else 600)


def test_a_stall_is_shared_out_over_its_seconds():
    server = Simulation(rate=400)
    server.freeze(30.55, 2)
    view = server.view()

    stalls = [view.second("", START + second).figures["stall_ms"] for second in range(29, 34)]
    assert stalls == pytest.approx([0, 450, 1000, 550, 0], abs=1)


@both_stamps
def test_a_break_between_two_load_tests_is_no_stall(milliseconds):
    server = Simulation(seconds=90, milliseconds=milliseconds)
    server.idle(30.4, 50.2)
    view = server.view()

    assert view.outliers() == []
    assert view.second("", START + 40).figures["ops"] == 0
    assert view.second("", START + 40).figures["stall_ms"] == 0


@both_stamps
def test_the_end_of_a_load_test_is_no_stall(milliseconds):
    server = Simulation(milliseconds=milliseconds)
    server.idle(30.4, 60)
    server.slow(33, 1)  # a health check

    assert server.outliers() == []


def test_clients_that_come_in_bursts_are_no_stall():
    server = Simulation(rate=400)
    for second in range(60):
        server.freeze(second + 0.1, 0.8)

    assert server.outliers() == []


def test_a_long_freeze_is_believed_because_of_the_burst_after_it():
    server = Simulation(seconds=90)
    server.freeze(30.4, 20)

    assert [round(each.stall_ms, -3) for each in server.outliers()] == [20_000]


def test_a_long_stop_is_an_outlier_even_if_it_caught_nothing():
    server = Simulation(rate=1)
    server.stop(30, 0.4, "Pause Full")

    [outlier] = server.outliers()
    assert (outlier.verdict.cause, outlier.stall_ms) == ("gc", 400)


@both_stamps
def test_everyday_young_pauses_are_each_listed_as_gc(milliseconds):
    server, chance = Simulation(seconds=120, milliseconds=milliseconds), random.Random(2)
    for number in range(1, 39):
        start, length = 3 * number + chance.random(), chance.uniform(0.03, 0.1)
        server.stop(start, length)
        server.slow(start + length + 0.001, round(1000 * length) + 1)

    outliers = server.outliers()
    assert [each.verdict.cause for each in outliers] == ["gc"] * 38


def test_a_result_stamped_before_the_pause_that_delayed_it_is_matched():
    server = Simulation()
    server.stop(30.05, 0.35, "Pause Full")
    server.slow(30.0, 357)

    [outlier] = server.outliers()
    assert outlier.verdict.cause == "gc"
    assert outlier.end == pytest.approx(START + 30.4, abs=0.06)


def test_a_steady_period_is_pointed_out():
    server = Simulation(seconds=200, rate=50)
    for end in (20, 50.3, 80.1, 109.8, 140, 181):
        server.slow(end, 500)

    periods = [each.period_s for each in sorted(server.outliers(), key=lambda each: each.start)]
    assert periods[:5] == [pytest.approx(30, abs=0.3)] * 5
    assert periods[5] is None


def test_an_outlier_on_two_servers_at_once_is_marked():
    server = Simulation()
    server.slow(20, 900)
    server.slow(40, 800)
    first, second = server.outliers()

    marked = with_patterns(
        [first._replace(server=name) for name in "ab"] + [second._replace(server="a")]
    )
    assert [each.also_on for each in marked] == [("b",), ("a",), ()]
