import pytest

from tests.logs.model import check


@pytest.mark.parametrize("first", range(0, 100, 25))
def test_every_line_is_counted_once_or_said_not_to_be(first):
    for seed in range(first, first + 25):
        check(seed)


@pytest.mark.parametrize("seed", [77, 242, 444, 594, 749, 1055, 2172, 3777, 3841, 4215, 4262])
def test_the_rare_cases_that_once_went_wrong(seed):
    check(seed)
