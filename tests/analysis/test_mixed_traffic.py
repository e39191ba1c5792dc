"""What is an outlier among requests of many speeds, on quiet servers and on busy ones."""

import re

import pytest

from lagscope.analysis.silence import Silences
from lagscope.analysis.tracker import OutlierTracker
from lagscope.model.inputs import ALL_TIME
from lagscope.model.observations import Coverage, HostSample, Origin
from lagscope.model.waits import Wait
from lagscope.model.where import Where
from tests.in_process import rows
from tests.mixed_traffic import ACCESS, EXPORT, LOOKUP, START, Route, Service

LOOKUP_SHAPE = "GET /lookup/?"
HOST = Origin("", "host")


def signs(outliers):
    return [each.sign for each in outliers]


def sockets(second, *waits, wait_ms=0):
    means = {"socket_looks": 4, "server_connections": 10, "server_wait_ms": wait_ms}
    return HostSample(HOST, START + second, 1, means, waits=waits)


@pytest.mark.parametrize(
    ("rate", "seconds", "options"),
    [
        (1 / 60, 86_400, {}),
        (1, 7200, {}),
        (20, 900, {}),
        (20, 900, {"error_share": 0.03}),
        (20, 900, {"together": 12}),
        (300, 120, {}),
    ],
)
def test_healthy_traffic_has_at_most_one_outlier(rate, seconds, options):
    assert len(Service(101, seconds, rate, **options).outliers()) <= 1


@pytest.mark.parametrize(("rate", "seconds"), [(1 / 60, 20_000), (20, 400)])
def test_a_quick_request_is_slow_where_an_export_is_not(rate, seconds):
    service = Service(seconds=seconds, rate=rate)
    service.add(0.8 * seconds, 400)
    for share in (0.1, 0.2, 0.3, 0.8):
        service.add(share * seconds - 1.6, 2100, EXPORT)

    outlier = service.outliers()[-1]
    assert (outlier.sign, outlier.shape, outlier.peak_ms) == ("slow", LOOKUP_SHAPE, 400)
    assert outlier.usual_ms == pytest.approx(20, rel=0.1)


def test_an_archive_is_learnt_before_its_first_seconds_are_judged():
    service = Service(seconds=120)
    service.add(0.5, 600)

    assert [each.peak_ms for each in service.outliers()] == [600]


def test_a_new_heavy_request_is_listed_until_it_is_known_to_be_routine():
    def listed(times):
        service = Service(seconds=700, routes=[Route(LOOKUP, 1, 20, 0.25)])
        for number in range(times):
            service.add(300 + 12 * number, 3000, "report")
        return len(service.outliers())

    assert (listed(1), listed(2), listed(6)) == (1, 2, 0)


def test_many_requests_a_little_slower_at_once_are_one_outlier():
    service = Service(seconds=300)
    service.slow_down(200, 208, 2.7)

    [outlier] = service.outliers()
    assert outlier.sign == "slow"
    assert outlier.slow_ops >= 50


def test_repeated_incidents_do_not_become_the_baseline():
    service = Service(seconds=900)
    for start in range(10, 890, 20):
        service.hang(start, start + 0.6)

    assert len(service.outliers()) >= 42


def test_short_faults_are_still_found_after_many_of_them():
    service = Service(seconds=600, routes=[Route(LOOKUP, 1, 20, 0.25)])
    for number, start in enumerate(range(100, 550, 12)):
        service.hang(start, start + (0.08, 0.12, 1.5)[number % 3])
    service.add(580.2, 200)

    *_, (_, tracker, _) = service.follow(every_s=7)
    for outliers in (service.outliers(), tracker.outliers()):
        assert max(outliers, key=lambda each: each.start).peak_ms == 200


def test_a_few_requests_just_beyond_their_tail_are_an_outlier_only_together():
    def listed(*starts):
        service = Service(seconds=240, routes=[Route(LOOKUP, 1, 100, 0.25)])
        for start in starts:
            service.add(start, 350)
        return [each.slow_ops for each in service.outliers()]

    assert (listed(200.1, 200.2, 200.3), listed(200, 210, 220)) == ([3], [])


def test_two_requests_well_beyond_the_tail_of_a_young_shape_stay_listed():
    service = Service(seconds=400, rate=3, routes=[Route(LOOKUP, 1, 100, 0.25)])
    service.add(200.1, 470)
    service.add(200.2, 470)

    assert [each.slow_ops for each in service.outliers()] == [2]


def test_an_export_that_is_a_little_slow_does_not_give_an_incident_its_size():
    service = Service(
        seconds=240, routes=[Route(LOOKUP, 30, 20, 0.25), Route(EXPORT, 1, 2000, 0.2)]
    )
    service.slow_down(200, 203, 30, LOOKUP)
    service.add(196, 5000, EXPORT)

    [outlier] = service.outliers()
    assert (outlier.shape, outlier.peak_ms < 2000) == (LOOKUP_SHAPE, True)


def test_a_new_path_is_judged_by_the_new_paths_beside_it():
    service = Service(seconds=500, routes=[Route(LOOKUP, 1, 20, 0.25)])
    for number, name in enumerate(["ant", "bee", "cat", "dog", "elk", "fox"]):
        service.add(100 + 50 * number, 1500, f"reports/{name}?page=")
    service.add(420, 1400, "admin/rebuild")

    assert [each.peak_ms for each in service.outliers()] == [1400]


def test_a_burst_of_errors_does_not_swallow_the_next_incident():
    service = Service(seconds=230)
    service.fail(200, 202)
    service.hang(206, 207.5)

    assert [each.errors > 0 for each in service.outliers()] == [True, False]


def test_one_slow_upstream_of_two_is_no_stall():
    service = Service(seconds=300, rate=100)
    for each in service.during(200, 204):
        each.ms += 1900 * each.upstream

    [outlier] = service.outliers()
    assert (outlier.sign, outlier.stall_ms) == ("slow", None)


def test_a_hang_is_one_stall():
    service = Service(seconds=300)
    service.hang(200.3, 220.3)

    [outlier] = service.outliers()
    assert outlier.sign == "stall"
    assert outlier.stall_ms == pytest.approx(20_000, abs=1000)


@pytest.mark.parametrize(
    ("rate", "usual_share", "length_s", "share"),
    [(20, 0, 8, 0.4), (20, 0.03, 8, 0.5), (1 / 60, 0, 900, 1), (200, 0, 10, 0.02)],
)
def test_a_burst_of_errors_is_one_row(rate, usual_share, length_s, share):
    start = 100 if rate > 1 else 20_000
    service = Service(seconds=start + length_s + 60, rate=rate, error_share=usual_share)
    service.fail(start, start + length_s, share)

    [outlier] = [each for each in service.outliers() if each.end > START + start]
    assert outlier.sign == "errors"
    assert outlier.errors >= 0.8 * sum(each.status == 502 for each in service.requests)
    assert outlier.operations[0].result in (500, 502)


def test_a_long_outage_is_one_row():
    service = Service(seconds=1500, rate=5)
    service.fail(200, 1300)

    [outlier] = service.outliers()
    assert outlier.sign == "errors"
    assert outlier.errors == len(service.during(200, 1300))


@pytest.mark.parametrize("route", [None, "search"])
def test_quick_failures_in_a_young_log_do_not_make_healthy_requests_slow(route):
    routes = [Route(LOOKUP, 8, 20, 0.25), Route("search", 1, 80, 0.25)]
    service = Service(seconds=150, rate=40, routes=routes)
    for each in service.during(12, 120, route):
        each.status, each.ms = 502, 0.4

    *_, (_, tracker, _) = service.follow(every_s=5)
    for outliers in (service.outliers(), tracker.outliers()):
        assert not any(each.slow_ops for each in outliers)
        assert all(each.start >= START + 12 for each in outliers)
        assert route or signs(outliers) == ["errors"]


def test_an_incident_that_goes_on_tells_nothing_of_a_second_that_has_just_begun():
    service = Service(seconds=63.03, rate=100)
    service.fail(59, 64)
    service.leave(63.03)
    timeline, now = service.timeline(), START + 63.03
    timeline.add(Coverage(ACCESS, START, now))
    tracker = OutlierTracker(timeline, Silences(timeline), None, ALL_TIME)
    tracker.revise(START, now, written_until=now)

    [outlier] = tracker.ongoing()
    assert timeline.ops[START + 63]
    assert outlier.end == now
    assert "Throughput" not in str(outlier.verdict.evidence)


def test_requests_that_are_cut_off_at_one_length_are_pointed_out(tmp_path):
    service = Service(seconds=200)
    service.fail(150, 155, 0.3, status=504, ms=5002)
    (tmp_path / "access.log").write_bytes(service.log())

    [row] = rows("outliers", tmp_path / "access.log")
    assert row["sign"] == "errors"
    assert "timeout" in str(row)


@pytest.mark.parametrize(("rate", "times"), [(0.2, 4), (20, 2), (20, 20), (200, 2.5)])
def test_a_lasting_slowdown_is_listed_once_from_its_start(rate, times):
    start = max(130, 1000 / rate)
    service = Service(seconds=round(start + max(120, 600 / rate)), rate=rate)
    service.slow_down(start, service.seconds, times, LOOKUP)

    [shift] = [each for each in service.outliers() if each.end > START + start]
    assert (shift.sign, shift.shape) == ("shift", LOOKUP_SHAPE)
    assert shift.start == pytest.approx(START + start, abs=3 + 15 / rate)


def test_a_slowdown_of_every_route_is_one_row():
    service = Service(seconds=500)
    service.slow_down(200, 500, 3)

    assert signs(service.outliers()) == ["shift"]


@pytest.mark.parametrize(("end", "tense"), [(310, "was"), (400, "is")])
def test_a_shift_goes_on_until_the_old_speed_is_back(end, tense):
    service = Service(seconds=400)
    service.slow_down(200, end, 4, LOOKUP)

    [shift] = service.outliers()
    assert (shift.ongoing, f" {tense} " in shift.verdict.headline) == (end == 400, True)
    assert shift.end == pytest.approx(START + end, abs=3)


def test_a_shift_hides_no_later_incident():
    service = Service(seconds=700)
    service.slow_down(200, 400, 4, LOOKUP)
    service.hang(300, 305)
    service.add(350, 900)
    service.add(500, 200)  # slow again by the old speed, which is back
    service.slow_down(600, 700, 4, LOOKUP)

    assert signs(service.outliers()) == ["shift", "stall", "slow", "slow", "shift"]


def test_expected_requests_are_never_outliers():
    service = Service(seconds=400)
    service.add(200, 900)
    service.add(220, 30_000, "cart")
    service.slow_down(300, 400, 4, LOOKUP)

    assert len(service.outliers()) == 3
    assert [each.peak_ms for each in service.outliers(expected=[Where("path=/lookup/*")])] == [
        30_000
    ]


def test_a_threshold_is_one_bar_for_every_shape():
    service = Service(seconds=200, routes=[Route(LOOKUP, 1, 20, 0.25)])
    for start in range(10, 190, 20):
        service.add(start, 2000, EXPORT)
    service.add(100, 900)

    assert [each.peak_ms for each in service.outliers(threshold_ms=1000)] == [2000] * 9


def test_a_condition_selects_rows_and_changes_none(tmp_path):
    service = Service(seconds=300)
    service.add(100, 9000, "cart")
    service.add(150, 900)
    service.hang(200, 205)
    (log := tmp_path / "access.log").write_bytes(service.log())

    every, selected = rows("outliers", log), rows("outliers", log, "--where", "path=/lookup/*")
    assert len(every) == 3
    assert selected == [each for each in every if each["peak_ms"] != 9000]


def test_a_condition_finds_its_client_among_many_slower_requests(tmp_path):
    service = Service(seconds=230, rate=100)
    service.hang(200, 200.4)
    log = service.log().decode().splitlines(keepends=True)
    [rare] = [each for each in log if re.search("08:03:20 .*/lookup/", each) and " rt=0.2" in each][
        -1:
    ]
    (path := tmp_path / "access.log").write_text("".join(log).replace(rare, f"2{rare[1:]}"))

    assert rows("outliers", path, "--where", "client=20.*") == rows("outliers", path) != []


def test_requests_that_only_the_kernel_saw_waiting_are_an_outlier():
    service = Service(seconds=200, rate=1)
    wait = Wait("unread", START + 100.1, START + 100.5, waiting=2, longest_ms=400)
    service.others.append(sockets(100, wait))

    assert [(each.sign, each.stall_ms) for each in service.outliers()] == [("stall", 400)]


@pytest.mark.parametrize("seed", range(101, 106))
def test_a_followed_log_raises_no_alarm_while_it_is_young(seed):
    assert not any(tracker.outliers() for _, tracker, _ in Service(seed, 20).follow())


def test_a_followed_log_is_judged_at_once_by_what_its_tail_taught():
    service = Service(seconds=6)
    service.add(1, 400)
    *_, (_, tracker, _) = service.follow(tail=Service(seconds=300).timeline())

    assert [each.peak_ms for each in tracker.outliers()] == [400]


@pytest.mark.parametrize(("fault", "sign"), [(Service.hang, "stall"), (Service.fail, "errors")])
def test_an_incident_is_a_row_while_it_lasts_and_is_announced_once(fault, sign):
    service = Service(seconds=110)
    fault(service, 60.5, 90.5)

    announced = []
    for now, tracker, concluded in service.follow():
        announced += concluded
        if 66 <= now <= 90:
            assert signs(tracker.ongoing()) == [sign]
        elif now > 90:
            assert len(tracker.outliers()) == 1
    assert [(each.sign, each.ongoing) for each in announced] == [(sign, False)]


def test_a_silence_is_withdrawn_when_the_clients_had_only_left():
    service = Service(seconds=110)
    service.leave(60, 80)

    seen = {
        now: (len(tracker.outliers()), concluded) for now, tracker, concluded in service.follow()
    }
    assert (seen[70][0], seen[100][0]) == (1, 0)
    assert not any(concluded for _, concluded in seen.values())


def test_a_silence_with_no_request_waiting_in_the_kernel_is_no_row():
    service = Service(seconds=80)
    service.leave(60)
    service.others += map(sockets, range(80))

    assert not any(tracker.outliers() for _, tracker, _ in service.follow())


@pytest.mark.parametrize("start", [125, 137, 149])
def test_a_shift_is_announced_within_30_s_and_in_place_of_its_slow_requests(start):
    service = Service(seconds=220)
    service.slow_down(start, 220, 8, LOOKUP)

    announced = [(now, each) for now, _, concluded in service.follow() for each in concluded]
    [(now, shift)] = announced
    assert shift.sign == "shift"
    assert now <= start + 30
