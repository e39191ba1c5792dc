from lab.faults.scoring import borne_out, checks_of, judge, pair_checks
from lab.faults.truth import Fault, read_truth, write_truth
from lab.load.timings import Answer, Timings
from lab.product import Outlier

HOG = Fault(100, 102, "hog", 1, "cpu", "stress-ng", 42)
DECOY = Fault(200, 202, "niced-hog", 1, "none", "stress-ng", 43)
TIMINGS = Timings([Answer(50, 50.001, True), Answer(101, 102.5, True), Answer(201, 201.002, True)])


def outlier(start, size_ms, cause, confidence="high", pid=None):
    return Outlier(start, start + size_ms / 1000, size_ms, cause, confidence, {"culprit_pid": pid})


def bars_met(found):
    """Enough faults, right cause, not confidently wrong, right culprit."""
    cases = judge("run", [HOG, DECOY], found, TIMINGS).cases
    return [check.passed for check in checks_of(cases * 60)]


def test_the_right_cause_and_culprit_meet_every_bar():
    assert bars_met([outlier(100.2, 1500, "cpu", pid=42)]) == [True, True, True, True]


def test_another_process_is_the_wrong_culprit():
    assert bars_met([outlier(100.2, 1500, "cpu", pid=7)]) == [True, True, True, False]


def test_a_missed_fault_is_wrong_but_not_confidently():
    assert bars_met([]) == [True, False, True, False]


def test_the_largest_outlier_of_a_fault_is_its_verdict():
    found = [outlier(100, 90, "cpu", pid=42), outlier(100.5, 1500, "disk")]
    assert bars_met(found) == [True, False, False, False]


def test_a_fault_that_hurt_nobody_is_not_scored():
    [case] = judge("run", [HOG._replace(start=49, end=51)], [], TIMINGS).cases
    assert not case.hurt


def test_an_outlier_is_a_false_alarm_unless_a_client_felt_it():
    felt, imagined = outlier(101, 1400, "stall"), outlier(201, 300, "cpu")
    assert judge("run", [DECOY], [felt, imagined], TIMINGS).false_alarms == [imagined]


def test_a_request_counts_for_as_long_as_it_is_open():
    assert TIMINGS.worst_ms(101.2, 101.3) == 1500
    assert TIMINGS.worst_ms(99.9, 100.9) == TIMINGS.worst_ms(102.6, 110) == 0


def test_truth_reads_back_as_written(tmp_path):
    write_truth(tmp_path, [HOG, DECOY])
    assert read_truth(tmp_path) == [HOG, DECOY]


def test_a_request_that_is_always_slow_bears_nothing_out():
    reports = Timings([Answer(at, at + 2, True, "report") for at in range(0, 100, 10)])
    assert not borne_out(outlier(50, 2000, "request"), reports)


def test_a_failed_request_is_felt_however_quick():
    failed = Timings([Answer(101, 101.001, False)])
    [case] = judge("run", [HOG], [], failed).cases
    assert case.hurt
    assert borne_out(outlier(101, 1, "restart"), failed)


def test_a_shift_is_borne_out_only_by_a_lasting_slowdown():
    slower = Timings([Answer(at, at + (0.08 if at >= 100 else 0.02), True) for at in range(200)])
    real, imagined = (
        Outlier(at, at + 30, 80, "unknown", "low", {"sign": "shift"}) for at in (100, 60)
    )
    assert judge("run", [], [real, imagined], slower).false_alarms == [imagined]


def test_a_pair_needs_both_causes_in_its_shares():
    pair = Fault(100, 102, "hog+disk", 2, "cpu+disk")

    def met(*causes):
        shares = [{"cause": cause, "pct": 100 // len(causes)} for cause in causes]
        found = Outlier(100, 102, 1500, "cpu", "high", {"shares": shares})
        return pair_checks(judge("run", [pair], [found], TIMINGS).cases)[1].passed

    assert met("cpu", "disk")
    assert not met("cpu", "unknown")
