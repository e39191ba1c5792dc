from lagscope.model.observations import Coverage, ProcessScan, ProcessUse, Source
from lagscope.recording import writer
from lagscope.recording.schema import times_of
from lagscope.recording.thinning import thinned
from tests.in_process import rows
from tests.product import INCIDENT
from tests.recording.made import HOST, T0, Tape, read_back, tally


def kept_ms(observations):
    return [operation.etime_ns / 1e6 for operation in thinned(observations)[-1].slowest]


def test_the_slowest_is_always_kept_and_others_when_they_stand_out():
    assert kept_ms([tally(T0, [1, 2, 3])]) == [3]
    assert kept_ms([tally(T0, [9, 10, 70, 900])]) == [900, 70, 10]
    always_slow = [tally(T0 + number, [50]) for number in range(59)]
    assert kept_ms([*always_slow, tally(T0 + 59, [9, 10, 70, 900])]) == [900, 70]


def test_a_process_is_kept_if_it_did_anything_that_could_be_blamed():
    idle = ProcessUse(1, "idle", "", 0.01, 0, 10_000)
    others = (
        idle._replace(is_server=True),
        idle._replace(cpu_s=0.5),
        idle._replace(write_bytes=5_000_000),
        idle._replace(grown_bytes=50_000_000),
    )
    assert thinned([ProcessScan(HOST, T0, T0 + 3, (idle, *others))])[0].busiest == others


def test_under_lasting_strain_the_leaders_are_kept():
    uses = tuple(ProcessUse(pid, "busy", "", pid / 10, 0, (5 - pid) * 10**7) for pid in range(5))
    scans = [ProcessScan(HOST, T0 + n / 2, T0 + (n + 1) / 2, uses) for n in range(120)]
    assert [use.pid for use in thinned(scans)[0].busiest] == [0, 3, 4]


def recorded_outliers(directory, observations):
    tape = Tape(directory, sources=[seen for seen in observations if isinstance(seen, Source)])
    tape.tick([seen for seen in observations if isinstance(seen, Coverage)])
    by_second = {}
    for seen in observations:
        if (times := times_of(seen)) and not isinstance(seen, Coverage):
            by_second.setdefault(int(times.end), []).append(seen)
    for epoch in sorted(by_second):
        tape.tick(by_second[epoch])
    tape.close()
    return rows("outliers", directory)


def test_a_recording_of_a_real_incident_gives_the_verdicts_of_its_logs(tmp_path, monkeypatch):
    logs = sorted(INCIDENT.glob("*.xz"))
    observations = read_back(*logs)
    found = recorded_outliers(tmp_path / "thinned", observations)
    monkeypatch.setattr(writer, "thinned", list)
    assert found == recorded_outliers(tmp_path / "whole", observations)
    assert found == rows("outliers", *logs)
