"""Old host samples, kept compressed."""

import tracemalloc

from lagscope.collector import host_cache
from lagscope.model.inputs import ALL_TIME, Window
from lagscope.model.observations import HostSample, Origin
from lagscope.model.outliers import Outlier, Verdict

BLOCK_S = 120


def filled(blocks, outliers=()):
    kept = host_cache.HostSampleCache()
    for start in range(0, blocks * BLOCK_S, BLOCK_S):
        epochs = range(start, start + BLOCK_S)
        samples = [
            HostSample(Origin("", "host"), each, 1, {"cpu_pct": each}, {}) for each in epochs
        ]
        kept.put(Window(start, start + BLOCK_S), samples, outliers)
    return kept


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_window_is_never_unpacked_all_at_once():
    kept = filled(100)

    streamed = peak_bytes(lambda: sum(1 for _ in kept.take(ALL_TIME)))

    assert streamed < peak_bytes(lambda: list(kept.take(ALL_TIME))) / 10


def test_what_was_taken_is_not_changed_by_later_blocks():
    kept = filled(3)
    taken = kept.take(ALL_TIME)
    kept.put(Window(1000, 1001), [HostSample(Origin("", "host"), 1000, 1, {}, {})], ())

    assert [each.epoch for each in taken] == list(range(3 * BLOCK_S))


def test_a_full_cache_keeps_the_newest_and_those_near_an_outlier(monkeypatch):
    monkeypatch.setattr(host_cache, "MOST_BYTES", 10_000)
    outlier = Outlier("", 180, 181, 900, None, 1, Verdict("unknown", "low", ""))

    epochs = {each.epoch for each in filled(100, [outlier]).take(ALL_TIME)}

    assert {180, 100 * BLOCK_S - 1} <= epochs
    assert not {0, 50 * BLOCK_S} & epochs
