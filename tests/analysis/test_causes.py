"""Each cause, and each coincidence that looks like one."""

import pytest

from lagscope.model.observations import Note, Origin, ProcessScan, ProcessUse
from tests.simulation import HOST, START, Simulation

CPU_HOG = {"cpu_pct": 100, "cpu_pressure_pct": 100, "runnable": 30, "server_runq_ms": 3000}
BUSY_DISK = {"disk_util_pct": 100, "disk_await_ms": 90, "disk_write_bytes": 4e8}


@pytest.fixture
def server():
    return Simulation()


def verdict_of(server, **options):
    return server.outliers(**options)[0].verdict


def crowd(server, kind="SEARCH"):
    for number in range(60):
        server.slow(31 + number / 30, 400 + 10 * number, kind=kind, conn=number % 7)


def scan(server, *uses):
    server.others.append(ProcessScan(HOST, START + 30, START + 33, uses))


def caught_freeze(server):
    server.freeze(30.2, 0.9)
    server.slow(31.101, 905)


@pytest.mark.parametrize(
    ("name", "kind", "trigger", "cause", "advice"),
    [
        ("Pause Full", "gc", "Allocation Failure", "gc", "enlarge the heap"),
        ("Pause Full", "gc", "System.gc()", "gc", "ExplicitGCInvokesConcurrent"),
        ("Pause Full", "gc", "Heap Dump Initiated GC", "gc", "jmap"),
        ("HeapDumper", "safepoint", "", "safepoint", "jmap"),
        ("Deoptimize", "safepoint", "", "safepoint", "-Xlog:safepoint"),
    ],
)
def test_the_remedy_for_a_stop_follows_its_trigger(server, name, kind, trigger, cause, advice):
    server.stop(30, 1.098, name, kind, trigger=trigger)
    server.slow(31.1, 1105)

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.confidence) == (cause, "high")
    assert verdict.evidence[0].startswith("The JVM stopped for 1,098 ms, for a ")
    assert advice in verdict.next_step


def test_a_full_gc_is_not_blamed_on_the_cpu_that_it_fills(server):
    server.stop(30, 1.5, "Pause Full", cpu_s=2.9)
    server.host(30, 32, **CPU_HOG)

    assert verdict_of(server).cause == "gc"


def test_a_busy_disk_is_blamed_for_the_pause_that_it_stretched(server):
    server.stop(30, 1.5, cpu_s=0.04)
    server.host(30, 32, **BUSY_DISK, server_blocked_ms=750)

    verdict = verdict_of(server)
    assert verdict.cause == "disk"
    assert verdict.chain == ("disk", "gc")
    assert "The JVM stopped for 1,500 ms, for a young GC (Pause Young)." in verdict.evidence


def test_an_unindexed_search_is_not_blamed_on_what_it_sets_off(server):
    server.slow(32.3, 2300, extra="nentries=0 unindexed ")
    server.stop(31, 0.065)
    server.host(30, 33, cpu_pct=100, cpu_pressure_pct=35, server_cpu_pct=130)

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.confidence) == ("request", "high")
    assert "JVM: stopped for only 65 ms of it." in verdict.ruled_out


def test_the_process_that_took_the_cpu_is_named_and_niced_ones_are_not(server):
    crowd(server)
    server.host(30, 33, **CPU_HOG)
    scan(
        server,
        ProcessUse(7, "backup", "", 9, 0, 0, nice=19),
        ProcessUse(812, "stress-ng", "", 5, 0, 0, processes=24),
    )

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.confidence, verdict.culprit.pid) == ("cpu", "high", 812)


def test_writes_that_wait_for_the_disk_name_the_writer(server):
    crowd(server, "MODIFY")
    server.host(30, 33, **BUSY_DISK)
    scan(server, ProcessUse(812, "fio", "", 0.1, 0, 900_000_000))

    [outlier] = server.outliers()
    assert (outlier.verdict.cause, outlier.verdict.confidence) == ("disk", "high")
    assert "60 writes waited while vda was 100% busy." in outlier.verdict.evidence
    assert "fio (pid 812) wrote 900 MB." in outlier.verdict.evidence
    assert outlier.in_common[0].startswith("All the slow requests were MODIFY, against ")


@pytest.mark.parametrize(
    ("readings", "cause", "words"),
    [
        ({"server_throttled_ms": 900}, "cpu", "quota"),
        ({"steal_pct": 70, "cpu_pct": 95}, "cpu", "hypervisor"),
        ({"memory_pressure_pct": 80, "swap_in_pages": 5000, **BUSY_DISK}, "memory", "swap"),
        ({"tcp_retransmits": 200}, "network", "retransmits"),
        ({"net_util_pct": 99}, "network", "link"),
    ],
)
def test_each_shortage_has_its_cause(server, readings, cause, words):
    crowd(server)
    server.host(30, 33, **readings)

    verdict = verdict_of(server)
    assert verdict.cause == cause
    assert words in verdict.headline


@pytest.mark.parametrize(
    "decoy",
    [
        {"cpu_pct": 100, "nice_pct": 80, "cpu_pressure_pct": 90, "runnable": 9},
        {"disk_util_pct": 95, "disk_await_ms": 0.3, "io_pressure_pct": 40},
        {"tcp_retransmits": 8},
    ],
)
def test_harmless_load_is_not_blamed_for_a_freeze(server, decoy):
    caught_freeze(server)
    server.host(28, 34, **decoy)

    assert verdict_of(server).cause == "stall"


@pytest.mark.parametrize(
    ("witness", "words"),
    [({"server_stopped_ms": 800}, "process was stopped"), ({"timer_late_ms": 850}, "host froze")],
)
def test_a_freeze_is_told_by_its_witness(server, witness, words):
    caught_freeze(server)
    server.host(30, 31, **witness)

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.confidence) == ("stall", "high")
    assert words in verdict.headline


@pytest.mark.parametrize(("withheld", "named"), [("gc", "no GC log"), ("host", "no host counters")])
def test_what_could_not_be_checked_lowers_confidence_and_is_named(server, withheld, named):
    caught_freeze(server)

    verdict = verdict_of(server, **{withheld: False})
    assert (verdict.cause, verdict.confidence) == ("stall", "medium")
    assert named in verdict.not_checked[0]


def test_without_evidence_the_cause_is_unknown(server):
    crowd(server)

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.confidence) == ("unknown", "low")
    assert len(verdict.ruled_out) == 5


def test_the_error_log_is_quoted(server):
    caught_freeze(server)
    server.others.append(Note(Origin("", "errors"), "event", "Starting backup", START + 25))

    assert "5 s before, the error log said: Starting backup" in verdict_of(server).evidence


def test_packet_loss_is_an_outlier_although_no_etime_shows_it(server):
    server.results = [
        each
        for number, each in enumerate(server.results)
        if not 30 <= each["time"] < 32 or number % 5 == 0
    ]
    server.host(30, 32, tcp_retransmits=150)

    [outlier] = server.outliers()
    assert (outlier.verdict.cause, outlier.slow_ops) == ("network", 0)
    assert outlier.stall_ms == pytest.approx(1600, abs=150)


def test_retransmits_of_another_transfer_are_no_outlier(server):
    server.host(30, 33, tcp_retransmits=150, net_tx_bytes=90_000_000)

    assert server.outliers() == []


def test_on_a_host_that_is_always_busy_the_newcomer_is_the_culprit(server):
    crowd(server)
    server.host(0, 60, cpu_pct=100, cpu_pressure_pct=97, runnable=8, server_runq_ms=500)
    server.host(30, 33, **CPU_HOG)
    steady = ProcessUse(7, "build", "", 18, 0, 0)
    server.others.append(ProcessScan(HOST, START + 10, START + 30, (steady,)))
    scan(server, steady._replace(cpu_s=2.5), ProcessUse(812, "stress-ng", "", 2, 0, 0))

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.culprit.name) == ("cpu", "stress-ng")


def test_the_rush_after_an_outage_is_not_taken_for_its_cause(server):
    server.freeze(30.3, 0.9)
    server.host(30, 32, tcp_retransmits=60)
    server.host(31, 32, **CPU_HOG)

    assert verdict_of(server).cause == "network"
