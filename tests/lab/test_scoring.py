from lab.faults.scoring import checks_of, judge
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
