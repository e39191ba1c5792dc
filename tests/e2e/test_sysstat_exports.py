"""What the installed sysstat writes today is read the same in each of its forms."""

import subprocess

from lagscope.model.observations import HostSample, Note
from lagscope.parsers.sysstat import detect_sysstat
from tests.parsers.feeding import only, parsed


def test_each_form_of_export_gives_the_same_samples(tmp_path):
    binary = tmp_path / "sa"
    subprocess.run(["sar", "-o", binary, "1", "2"], check=True, capture_output=True)
    read = []
    for form in ("-d", "-dh", "-dU", "-j"):
        text = subprocess.check_output(["sadf", form, binary, "--", "-A", "-p"])
        observations = parsed(detect_sysstat, text)
        assert only(Note, observations) == []
        read.append(only(HostSample, observations))
    assert {"cpu_pct", "core_max_pct", "context_switches"} <= read[0][0].means.keys()
    assert all(samples == read[0] for samples in read)
