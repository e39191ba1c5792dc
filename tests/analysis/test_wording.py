"""Facts become sentences."""

import re
from pathlib import Path

import pytest

from lagscope.analysis import wording
from lagscope.analysis.checks.counters import Level
from lagscope.model.findings import Fact


def names_in_the_checks():
    analysis = Path(wording.__file__).parents[1]
    files = [*analysis.glob("checks/*.py"), analysis / "circumstances.py", analysis / "verdicts.py"]
    return {name for file in files for name in re.findall(r'"([a-z]+\.[a-z_]+)"', file.read_text())}


def test_every_fact_that_a_check_names_has_its_words():
    names = names_in_the_checks() - {"system.gc"}  # which is a word of a GC log

    assert len(names) > 60
    assert [name for name in names if not wording._phrase(name)] == []


@pytest.mark.parametrize(
    ("steal", "said"),
    [
        (Level(70, 2), ["Steal time reached 70% (usually 2%)."]),
        (Level(70, None), ["Steal time reached 70%."]),
        (None, []),
    ],
)
def test_what_is_unknown_is_left_out(steal, said):
    assert wording.sentences([Fact("cpu.stolen", steal=steal)]) == said


def test_log_text_is_never_taken_for_a_template():
    text = "[error] {time:s}\n{0.__class__}"
    fact = Fact("log.event", when=Fact("when.meanwhile"), log="error log", text=text)

    assert wording.sentences([fact]) == [f"Meanwhile, the error log said: {text}"]
