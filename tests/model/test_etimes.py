import statistics
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagscope.model.etimes import BUCKET_FLOORS_NS, Distribution, merge_tables, table_of

seeded = settings(derandomize=True, deadline=None, database=None)
etimes = st.lists(st.integers(0, 10**11), min_size=1, max_size=300)


def table(values):
    return table_of(Counter(values))


def test_whole_milliseconds_are_counts_not_lines():
    etimes = table_of({0: 6000, 1_000_000: 3999, 15_000_000: 1})

    assert list(etimes.counts) == [6000, 3999, 1]
    assert Distribution([etimes]).figures() == pytest.approx(
        {"avg_ms": 0.4014, "stddev_ms": 0.51116, "p50_ms": 0, "p99_ms": 1, "peak_ms": 15}, abs=1e-5
    )


def test_no_bucket_is_wider_than_one_percent():
    assert all(high - low <= max(1, low / 100) for low, high in pairwise(BUCKET_FLOORS_NS))


def test_nothing_timed_is_unknown_not_zero():
    assert Distribution([table([])]).figures() == {}


@seeded
@given(etimes, etimes)
def test_figures_match_those_of_the_values(some, others):
    values = sorted(value / 1e6 for value in some + others)
    found = Distribution([table(some), table(others)])

    assert found.peak_ms == values[-1]
    assert found.average_ms == pytest.approx(statistics.fmean(values))
    assert found.deviation_ms == pytest.approx(statistics.pstdev(values), abs=1e-5)
    for percent in (50, 99):
        nearest_rank = values[-(-percent * len(values) // 100) - 1]
        assert found.percentile_ms(percent) == pytest.approx(nearest_rank, rel=0.01)


@seeded
@given(etimes, etimes)
def test_tables_merge_by_addition(some, others):
    assert merge_tables([table(some), table(others)]) == table(some + others)
