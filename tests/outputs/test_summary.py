from lagscope.model.inputs import ALL_TIME
from lagscope.model.observations import Origin, Stop
from lagscope.model.stops import StopIndex
from lagscope.outputs.summary import Summary


def test_stops_that_a_jvm_logs_to_two_places_count_once():
    index, summary = StopIndex(), Summary(ALL_TIME)
    for origin in (Origin("", "gc.log"), Origin("", "server.out")):
        summary.stops_changed(index.add(Stop(origin, "1", 100.5, 0.2, "gc", "Pause Young")))
        summary.stops_changed(index.add(Stop(origin, "2", 101.5, 0.3, "allocation", "")))
    [row] = summary.rows(None)
    assert (row["gc_pauses"], row["gc_total_ms"], row["allocation_stalls"]) == (1, 200, 1)
