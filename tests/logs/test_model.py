import pytest

from tests.logs.model import check


@pytest.mark.parametrize("first", range(0, 100, 25))
def test_every_line_is_counted_once_or_said_not_to_be(first):
    for seed in range(first, first + 25):
        check(seed)
