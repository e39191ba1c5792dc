"""What the kernel shows: back ends, locks, queues and restarts, and hosts that mislead."""

import re

import pytest

from lagscope.model.observations import ProcessUse
from lagscope.model.waits import PileUp, ThreadDump
from lagscope.outputs.verdict import verdict_text
from tests.analysis.test_causes import BUSY_DISK, CPU_HOG, crowd, scan, verdict_of
from tests.analysis.watched import DATABASE, Watched
from tests.simulation import START


@pytest.fixture
def server():
    return Watched()


@pytest.fixture
def waiting(server):
    """Requests wait 2 s for the database, and more queue up behind them."""
    server.hold(30.2, 32.2)
    server.wait("unanswered", 30.2, 32.2)
    server.wait("unread", 30.8, 32.3)
    server.wait("backend", 30.2, 32.2, DATABASE)
    return server


def test_a_queue_behind_a_back_end_is_put_down_to_the_back_end(waiting):
    verdict = verdict_of(waiting)

    assert (verdict.cause, verdict.confidence) == ("backend", "high")
    assert (verdict.backend, verdict.backend_cause) == (DATABASE, None)
    assert verdict.chain == ("backend", "queue")


@pytest.mark.parametrize(
    ("kind", "cause", "inside", "words"),
    [
        ("lock", "backend", "lock", "8 sessions waited for a lock in postgres (:5432)"),
        ("stopped", "backend", "stall", "postgres (:5432) was stopped"),
        ("gc", "backend", "gc", "postgres (:5432) paused"),
        ("down", "restart", "restart", "postgres (:5432) was down for 2 s"),
        ("unread", "queue", "queue", "postgres (:5432) had no free worker"),
    ],
)
def test_what_held_the_back_end_up_is_named(waiting, kind, cause, inside, words):
    waiting.wait(kind, 30.2, 32.2, DATABASE)

    verdict = verdict_of(waiting)
    assert (verdict.cause, verdict.backend, verdict.backend_cause) == (cause, DATABASE, inside)
    assert verdict.headline == words


@pytest.mark.parametrize(
    ("host", "database", "cause"),
    [
        (CPU_HOG | {"server_runq_ms": 20}, {"server_runq_ms": 4000}, "cpu"),
        (BUSY_DISK, {"server_blocked_ms": 900}, "disk"),
    ],
)
def test_a_back_end_that_this_host_starved_is_not_the_root(waiting, host, database, cause):
    waiting.host(30, 33, **host)
    waiting.database = dict.fromkeys(range(30, 33), database)
    scan(waiting, ProcessUse(812, "backup", "", 5, 0, 900_000_000))

    verdict = verdict_of(waiting)
    assert (verdict.cause, verdict.chain[:2]) == (cause, (cause, "backend"))
    assert verdict.culprit.name == "backup"
    assert not any(each.lower().startswith(cause) for each in verdict.ruled_out)
    assert any(each.startswith("The back end") for each in verdict.evidence)


def test_a_busy_host_that_the_back_end_did_not_wait_for_is_not_blamed(waiting):
    waiting.host(30, 33, **CPU_HOG | {"server_runq_ms": 20})

    assert verdict_of(waiting).shares[0].cause == "backend"


def test_a_wait_is_followed_through_one_back_end_into_the_next(server):
    server.hold(30.2, 32.2)
    server.database_via = "127.0.0.1:8080"
    server.wait("backend", 30.2, 32.2, "127.0.0.1:8080")
    server.wait("backend", 30.2, 32.2, DATABASE, via="127.0.0.1:8080")
    server.wait("lock", 30.2, 32.2, DATABASE)

    outlier = server.outliers()[0]
    assert (outlier.verdict.backend, outlier.verdict.backend_cause) == (DATABASE, "lock")
    assert f"this server > 127.0.0.1:8080 > {DATABASE} (lock)" in verdict_text(outlier, None)


def test_a_thread_dump_names_the_lock_and_its_holder(server):
    server.hold(30.2, 32.2)
    server.wait("unanswered", 30.2, 32.2)
    piles = (PileUp(15, "BLOCKED", "shop.Cart.add", "shop.Cart.add"),)
    lock = {"lock": "shop.Cart", "blocked": 15, "holder": "job-1", "holder_frame": "shop.Job.run"}
    server.dumps.append(ThreadDump(START + 31, 1, pile_ups=piles, **lock))

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.confidence) == ("lock", "high")
    assert (
        "15 threads waiting for a shop.Cart, held by job-1 in shop.Job.run" in verdict.evidence[0]
    )
    assert "Thread dump: 15 threads BLOCKED in shop.Cart.add." in verdict.evidence


@pytest.mark.parametrize(("cpu_pct", "cause"), [(20, "lock"), (120, "unknown")])
def test_requests_that_gather_in_an_idle_server_probably_wait_for_a_lock(server, cpu_pct, cause):
    server.hold(30.2, 32.2)
    server.wait("unanswered", 30.2, 32.2)
    server.host(30, 32, server_cpu_pct=cpu_pct)

    verdict = verdict_of(server)
    assert verdict.cause == cause
    assert verdict.confidence != "high"
    assert "Back ends: none took longer than usual." in verdict.ruled_out


def test_a_burst_is_the_cause_of_the_waits_that_it_sets_off(waiting):
    for number in range(300):
        waiting.slow(30.5 + number / 180, 300 + number * 6, kind="MODIFY")

    verdict = verdict_of(waiting)
    assert (verdict.cause, verdict.confidence) == ("queue", "high")
    assert re.match(r"a burst of 3\d\d MODIFY", verdict.headline)


def test_a_server_that_was_down_did_not_stall(server):
    server.idle(30, 33)
    server.wait("down", 30.1, 32.9, detail="pid 8 is now 9")

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.confidence) == ("restart", "high")
    assert "The server was down for 2.8 s (pid 8 is now 9)." in verdict.evidence


MANY_CORES = {"cpu_pct": 12, "core_max_pct": 100, "cpu_pressure_pct": 9, "server_runq_ms": 2500}
AT_MEMORY_HIGH = {
    "memory_pressure_pct": 6,
    "server_memory_limit_hits": 900,
    "server_blocked_ms": 800,
}


@pytest.mark.parametrize(
    ("readings", "cause", "words"),
    [
        (AT_MEMORY_HIGH | {"server_memory_pressure_pct": 90}, "memory", "memory limit"),
        (MANY_CORES | {"server_cpu_pressure_pct": 95}, "cpu", "CPU"),
        (MANY_CORES, "cpu", "CPU"),
        ({"server_mount_blocked_ms": 900}, "disk", "blocked on /data (nfs4)"),
        ({"server_blocked_ms": 900}, "disk", "not on a local disk"),
    ],
)
def test_a_shortage_that_the_hosts_totals_hide_is_found(server, readings, cause, words):
    crowd(server)
    server.host(0, 45, **dict.fromkeys(readings, 0))
    server.host(30, 33, **readings)
    server.wait("blocked", 30, 33, detail="/data (nfs4)")

    verdict = verdict_of(server)
    assert verdict.cause == cause
    assert words in verdict.headline
    assert "vda" not in verdict.headline


def test_limits_that_could_not_be_read_are_not_ruled_out(server):
    crowd(server)
    server.host(0, 45, server_cgroup_hidden=1)

    verdict = verdict_of(server)
    assert verdict.not_checked[0].startswith(
        "Memory, CPU: lagscope cannot open the server's cgroup"
    )
    assert not any(each.startswith(("CPU", "Memory")) for each in verdict.ruled_out)


def test_a_lock_too_short_to_make_any_query_overdue_is_still_found(server):
    server.hold(30.2, 30.7)
    server.wait("lock", 30.3, 30.6, DATABASE)

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.backend_cause) == ("backend", "lock")


def test_a_crowd_at_a_back_end_counts_before_any_of_it_is_overdue(server):
    server.hold(30.2, 30.7)
    server.database = {second: {"waiting": 1, "wait_ms": 900} for second in range(45)}
    server.database[30] = {"waiting": 8, "wait_ms": 900}
    server.host(30, 31, server_unanswered=10)

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.confidence, verdict.backend) == ("backend", "medium", DATABASE)


def test_one_commit_that_waited_for_a_flooded_disk_is_not_a_slow_request(server):
    server.slow(31.5, 900, kind="MODIFY")
    server.host(30, 32, **BUSY_DISK)
    server.database = {
        s: {"waiting": 1, "wait_ms": 500, "server_blocked_ms": 450} for s in (30, 31)
    }
    scan(server, ProcessUse(812, "fio", "", 0.1, 0, 900_000_000))

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.backend, verdict.culprit.name) == ("disk", DATABASE, "fio")


@pytest.mark.parametrize(
    ("ends", "cause"), [((31.6, 32.1, 32.9), "request"), ((32.1, 32.1, 32.1), "lock")]
)
def test_heavy_requests_that_overlap_by_chance_do_not_end_together(server, ends, cause):
    for number, end in enumerate(ends):
        server.slow(end, 1500 - 200 * number, kind=("SEARCH", "COMPARE", "BIND")[number])
    server.host(30, 33, server_unanswered=3)

    assert verdict_of(server).cause == cause


def test_the_rush_after_a_table_lock_on_a_busy_host_is_not_its_cause(waiting):
    waiting.wait("lock", 30.2, 32.2, DATABASE)
    waiting.host(30, 33, **CPU_HOG)
    scan(waiting, ProcessUse(812, "build", "", 5, 0, 0))

    verdict = verdict_of(waiting)
    assert (verdict.cause, verdict.backend_cause) == ("backend", "lock")
