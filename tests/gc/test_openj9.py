"""Made-up records in the two generations of J9's verbose GC XML."""

import pytest

from lagscope.model.observations import Stop
from lagscope.parsers.gc import detect_gc
from tests.parsers.feeding import NOON, only, parsed

OLD = """<af type="nursery" id="1" timestamp="{stamp}" intervalms="0.000">
  <gc type="scavenger" id="1" totalid="1" intervalms="0.000">
  </gc>
  <time totalms="250.000" />
</af>
"""
NEW = """<exclusive-start id="2" timestamp="2026-03-25T12:00:00.000" intervalms="9.000">
</exclusive-start>
<af-start id="3" totalBytesRequested="24" timestamp="2026-03-25T12:00:00.001" />
<gc-start id="4" type="scavenge" timestamp="2026-03-25T12:00:00.001">
</gc-start>
<exclusive-end id="5" timestamp="2026-03-25T12:00:00.250" durationms="250.000" />
"""


@pytest.mark.parametrize(
    ("log", "name"),
    [
        (OLD.format(stamp="Mar 25 12:00:00 2026"), "scavenger GC"),
        (OLD.format(stamp="Wed Mar 25 12:00:00 2026"), "scavenger GC"),
        (NEW, "scavenge GC"),
    ],
    ids=["old", "old with a weekday", "new"],
)
def test_a_collection_is_one_dated_stop(log, name):
    [stop] = only(Stop, parsed(detect_gc, log))
    assert (stop.end - NOON, stop.duration_s) == (0.25, 0.25)
    assert (stop.name, stop.trigger) == (name, "Allocation Failure")
