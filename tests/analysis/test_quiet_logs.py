"""Skipping the calm blocks of a quiet log loses nothing that examining each of them finds."""

import pytest

from lagscope.analysis import symptoms
from tests.mixed_traffic import LOOKUP, START, Service

DAY_S = 86_400


@pytest.mark.parametrize("seed", [1, 2])
def test_the_same_incidents_are_found_in_a_fraction_of_the_blocks(seed, monkeypatch):
    service = Service(seed, 4 * DAY_S, 1 / 60)
    service.add(1.2 * DAY_S, 900)
    service.fail(1.7 * DAY_S, 1.7 * DAY_S + 1500)
    for step in range(12):
        service.add(2.3 * DAY_S + step / 2, 60)
    service.slow_down(3.2 * DAY_S, 4 * DAY_S, 4, LOOKUP)
    examined, examine = [], symptoms.SymptomFinder._in_block
    monkeypatch.setattr(
        symptoms.SymptomFinder, "_in_block", lambda *given: examined.append(1) or examine(*given)
    )

    def found():
        examined.clear()
        return [(each.sign, each.start, each.errors) for each in service.outliers()], len(examined)

    quickly, few = found()
    monkeypatch.setattr(symptoms, "QUIET_RATE", 0)
    slowly, every = found()

    assert {sign for sign, _, _ in quickly} == {"slow", "errors", "shift"}
    assert quickly[:-1] == slowly[:-1]
    assert quickly[-1] == ("shift", pytest.approx(START + 3.2 * DAY_S, abs=1500), 0)
    assert slowly[-1] == ("shift", pytest.approx(START + 3.2 * DAY_S, abs=1500), 0)
    assert few < every / 3
