"""Outliers that only the kernel's evidence can raise, and look-alikes that must raise none."""

import pytest

from lagscope.model.observations import ProcessUse
from lagscope.outputs.verdict import harm_text
from tests.analysis.test_causes import BUSY_DISK, scan, verdict_of
from tests.analysis.watched import DATABASE, Watched


@pytest.fixture
def server():
    server = Watched(rate=25)
    server.host(0, 45, server_lossy_connections=0, server_throttled_ms=0, server_wait_ms=0)
    return server


def with_a_slow_tail(server):
    """So that 120 ms is no outlier by itself."""
    for each in server.results[5::40]:
        each["etime_ms"] = 60
    server.slow(30.32, 120)
    return server


def test_a_few_lost_packets_on_a_quiet_server_are_an_outlier(server):
    server.host(30, 31, server_lossy_connections=3, tcp_retransmits=4)

    [outlier] = server.outliers()
    assert (outlier.verdict.cause, outlier.verdict.headline) == (
        "network",
        "packet loss on 3 connections",
    )
    assert harm_text(outlier) == "Clients were held up for 200 ms."


def test_losses_that_always_happen_are_not(server):
    for second in range(45):
        server.host(second, second + 1, server_lossy_connections=(0, 2, 1, 0, 3)[second % 5])

    assert server.outliers() == []


def test_retransmits_of_other_programs_are_not(server):
    server.host(30, 32, tcp_retransmits=300)

    assert server.outliers() == []


def test_nor_are_they_in_a_second_between_two_looks_at_the_sockets():
    server = Watched(rate=25)
    server.host(0, 30, server_lossy_connections=0)
    server.host(30, 32, tcp_retransmits=300)
    server.host(32, 45, server_lossy_connections=0)

    assert server.outliers() == []


def test_a_request_that_is_a_little_slow_is_not(server):
    assert with_a_slow_tail(server).outliers() == []


def test_it_is_if_the_back_end_was_stopped_then(server):
    with_a_slow_tail(server).wait("stopped", 30.2, 30.3, DATABASE)

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.backend_cause) == ("backend", "stall")


def test_it_is_if_the_server_was_throttled_then(server):
    with_a_slow_tail(server).host(30, 31, server_throttled_ms=110)

    assert verdict_of(server).cause == "cpu"


@pytest.mark.parametrize(("unread", "causes"), [(40, ["queue"]), (0, [])])
def test_a_queue_that_the_log_does_not_time_is_told_from_messages_that_need_no_answer(
    server, unread, causes
):
    server.wait("unanswered", 30.1, 30.9, waiting=40, longest_ms=400)
    server.host(30, 31, server_unread=unread, server_cpu_pct=90)

    outliers = server.outliers()
    assert [each.verdict.cause for each in outliers] == causes
    assert not any("obody" in harm_text(each) for each in outliers)


def test_a_server_that_keeps_answering_is_not_down(server):
    server.wait("down", 25, 35)

    assert server.outliers() == []


def test_a_back_end_that_was_retired_is_not_blamed(server):
    server.hold(30.2, 32.2)
    server.wait("down", 3, 32.5, DATABASE)

    assert verdict_of(server).backend is None


def test_one_long_request_does_not_outweigh_a_freeze_beside_it(server):
    server.freeze(30.2, 0.8)
    server.wait("stopped", 30.2, 31)
    server.slow(32.7, 1500)

    assert verdict_of(server).cause == "stall"


def test_a_disk_flood_during_a_freeze_keeps_a_share(server):
    server.freeze(30.2, 1.5)
    server.wait("stopped", 30.2, 31.7)
    server.host(30, 32, **BUSY_DISK, server_blocked_ms=400)
    scan(server, ProcessUse(9, "fio", "", 0.1, 0, 900_000_000))

    assert [share.cause for share in verdict_of(server).shares] == ["stall", "disk"]


@pytest.mark.parametrize(("is_down", "causes"), [(True, ["restart"]), (False, [])])
def test_two_errors_are_an_outlier_if_a_back_end_was_down_then(server, is_down, causes):
    for end in (30.25, 30.35):
        server.slow(end, 1, result=80)
    if is_down:
        server.wait("down", 30.2, 30.4, DATABASE)

    assert [each.verdict.cause for each in server.outliers()] == causes
