import pytest

from lagscope.model.observations import Origin, Stop
from lagscope.model.stops import StopIndex

GC, SAFEPOINTS = Origin("", "gc.log"), Origin("", "safepoint.log")
COLLECTION = Stop(GC, "1", 100.499, 0.298, "gc", "Pause Full", "System.gc()")
SAFEPOINT = Stop(SAFEPOINTS, "1", 100.5, 0.3, "safepoint", "G1CollectFull", from_safepoint=True)


def index_of(*stops):
    index = StopIndex()
    for stop in stops:
        index.add(stop)
    return index


def test_a_long_stop_is_spread_over_its_seconds():
    index = index_of(Stop(GC, "1", 102.25, 1.75, "gc", ""))

    assert [index.stopped_s(epoch) for epoch in range(99, 104)] == [0, 0.5, 1, 0.25, 0]


def test_overlapping_stops_never_exceed_the_second():
    index = index_of(Stop(GC, "1", 100.6, 0.7, "gc", ""), Stop(GC, "2", 101.1, 0.6, "gc", ""))

    assert index.stopped_s(100) == 1


def test_a_safepoint_record_replaces_its_gc_record():
    safepoint = SAFEPOINT._replace(origin=GC, identity="2", replaces=("1",))

    assert index_of(COLLECTION, safepoint).between(99, 102) == [safepoint]


@pytest.mark.parametrize("stops", [(COLLECTION, SAFEPOINT), (SAFEPOINT, COLLECTION)])
def test_safepoints_in_a_second_file_count_once_and_keep_the_name(stops):
    [stop] = index_of(*stops).between(99, 102)

    assert (stop.duration_s, stop.kind, stop.trigger) == (0.3, "gc", "System.gc()")


def test_an_allocation_stall_stops_one_thread_only():
    assert index_of(Stop(GC, "1", 100.9, 0.5, "allocation", "")).stopped_s(100) == 0


def test_a_stop_that_is_logged_in_two_places_counts_once():
    copy = COLLECTION._replace(origin=Origin("", "server.out"))

    assert len(index_of(COLLECTION, copy).between(99, 102)) == 1
