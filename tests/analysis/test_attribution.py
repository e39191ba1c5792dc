"""Lost time is shared out by what was measured, with no cliff and no order of precedence."""

from itertools import pairwise

import pytest

from lagscope.model.observations import ProcessUse
from lagscope.outputs.verdict import verdict_sections, verdict_text
from tests import simulation
from tests.analysis.test_causes import BUSY_DISK, CPU_HOG, caught_freeze, crowd, scan, verdict_of
from tests.simulation import Simulation

NEIGHBOURS = ProcessUse(8, "stress-ng", "", 5, 0, 0), ProcessUse(9, "fio", "", 0.1, 0, 900_000_000)


@pytest.fixture
def server():
    return Simulation(seconds=40)


def with_gc_in_a_slow_operation(gc_s):
    server = Simulation(seconds=36, rate=100)
    server.stop(30.05, gc_s, "Pause Full", cpu_s=gc_s)
    server.slow(32, 2000)
    return server


def test_the_share_of_a_gc_follows_its_length():
    lengths = [0.2, 0.5, 0.9, 1.16, 1.24, 1.6, 1.9]
    verdicts = [verdict_of(with_gc_in_a_slow_operation(each)) for each in lengths]

    shares = [dict(each.shares)["gc"] for each in verdicts]
    assert shares == pytest.approx([50 * each for each in lengths], abs=5)
    assert all(one < other for one, other in pairwise(shares))
    for gc_s, verdict in zip(lengths, verdicts, strict=True):
        assert sum(share.pct for share in verdict.shares) == 100
        assert (verdict.cause == "gc") == (gc_s > 1)
        assert (verdict.confidence == "high") == (gc_s > 1.5)
        assert "stall" not in dict(verdict.shares)
        assert not any("JVM" in each for each in verdict.ruled_out)
        assert any("full GC" in each for each in verdict.evidence)


@pytest.mark.parametrize(("cpu", "disk", "first"), [(1, 0.4, "cpu"), (0.4, 1, "disk")])
def test_of_a_cpu_hog_and_a_disk_flood_the_stronger_is_the_cause(server, cpu, disk, first):
    crowd(server)
    server.host(30, 33, **CPU_HOG | {"server_runq_ms": 900 * cpu})
    server.host(30, 33, **BUSY_DISK, server_blocked_ms=500 * disk)
    scan(server, *NEIGHBOURS)

    verdict = verdict_of(server)
    assert verdict.cause == first
    assert verdict.culprit.name == {"cpu": "stress-ng", "disk": "fio"}[first]
    assert all(dict(verdict.shares)[each] >= 20 for each in ("cpu", "disk"))
    assert {"fio (pid 9) wrote 900 MB.", "stress-ng (pid 8) used 5 s of CPU."} < {*verdict.evidence}


def test_a_chain_runs_from_the_root_to_the_effect(server):
    server.stop(30, 1.5, cpu_s=0.04)
    server.host(30, 32, **BUSY_DISK, server_blocked_ms=750)
    server.host(30, 32, memory_pressure_pct=80, swap_in_pages=5000, major_faults=5000)

    [outlier] = server.outliers()
    assert (outlier.verdict.cause, outlier.verdict.chain) == ("memory", ("memory", "disk", "gc"))
    assert "root to effect: memory > disk > gc" in verdict_text(outlier, None)


def test_the_unexplained_rest_is_shown():
    [outlier] = with_gc_in_a_slow_operation(1.2).outliers()

    assert dict(verdict_sections(outlier))["Time lost"] == ["60% gc, 40% unexplained"]
    assert "Time lost    60% gc (the JVM stopped to" in verdict_text(outlier, None)


def test_a_stall_is_not_sure_merely_because_all_else_is_ruled_out(server):
    caught_freeze(server)

    verdict = verdict_of(server)
    assert (verdict.cause, verdict.confidence, len(verdict.ruled_out)) == ("stall", "medium", 5)


@pytest.mark.parametrize(
    ("missing", "subject"), [("memory_pressure_pct", "Memory"), ("tcp_retransmits", "Network")]
)
def test_counters_that_could_not_have_shown_a_cause_do_not_rule_it_out(
    server, monkeypatch, missing, subject
):
    monkeypatch.delitem(simulation.CALM, missing)
    server.host(0, 40, swap_in_pages=0, net_drops=0)
    crowd(server)

    verdict = verdict_of(server)
    assert [each.split(":")[0] for each in verdict.not_checked] == [subject]
    assert not any(each.startswith(subject) for each in verdict.ruled_out)


def test_evidence_never_says_both_that_others_and_that_nobody_was_answered(server):
    server.slow(34, 4000, extra="nentries=0 unindexed ")
    server.freeze(31, 0.6)

    evidence = " ".join(verdict_of(server).evidence)
    assert "Nobody was answered for" in evidence
    assert "Others were answered" not in evidence


def test_a_freeze_inside_a_full_gc_has_a_share_of_it(server):
    server.stop(30, 3, "Pause Full", cpu_s=4)
    server.host(31, 32, server_stopped_ms=1000)

    assert [share.cause for share in verdict_of(server).shares] == ["gc", "stall"]


def test_packet_loss_beside_a_throttled_server_is_not_taken_for_its_effect(server):
    server.idle(30.2, 30.9)
    server.freeze(31, 1)
    server.host(30, 31, tcp_retransmits=100)
    server.host(31, 32, server_throttled_ms=1000)
    server.host(0, 30, server_throttled_ms=0)

    assert {"cpu", "network"} <= dict(verdict_of(server).shares).keys()
