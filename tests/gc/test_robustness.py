from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagscope.model.observations import Stop
from lagscope.parsers.gc import detect_gc
from tests.gc.reading import FIXTURES, context, fixture, read
from tests.gc.test_counting import j9_stop

NAMES = sorted(path.name.removesuffix(".log.gz") for path in FIXTURES.glob("*.log.gz"))
LOGS = {name: fixture(name).splitlines(keepends=True)[:400] for name in NAMES}
LOGS["openj9"] = (j9_stop(1, 1, "<af-start />") + j9_stop(20, 2, "")).encode().splitlines(True)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


@seeded
@given(st.sampled_from(list(LOGS)), st.lists(st.integers(0, 400), max_size=12))
def test_no_chunking_changes_the_result(name, cuts):
    lines = LOGS[name]
    chunks = [b"".join(lines[a:b]) for a, b in pairwise([0, *sorted(cuts), len(lines)])]
    whole, pieces = read(b"".join(lines)), read(b"".join(lines), map(memoryview, chunks))
    for part in ("stops", "stalls", "notes", "covered", "source"):
        assert getattr(pieces, part) == getattr(whole, part)


damage = st.binary(max_size=8) | st.sampled_from(
    [b"\n", b"[", b"]", b"9" * 400, b"\0" * 9, b"[GC ", b", 0.0 secs]", "٣".encode(), b"-99"]
)


@settings(seeded, max_examples=300)
@given(
    st.sampled_from(list(LOGS)),
    st.lists(st.tuples(st.integers(0, 6000), st.integers(0, 40), damage), max_size=30),
    st.booleans(),
)
def test_no_bytes_crash_the_parser(name, edits, following):
    data = bytearray(b"".join(LOGS[name])[:6000])
    parser = detect_gc(b"".join(LOGS[name]), context(following=following))
    for position, length, junk in edits:
        data[position : position + length] = junk
    data = bytes(data) + b"\n"
    detect_gc(data, context(data))
    parser.next_file(context(data, following=following))
    for line in data.splitlines(keepends=True):
        parser.time_of(line)
    parser.feed(data, 1.8e9 if following else None)
    stops = [each for each in parser.drain() + parser.finish() if isinstance(each, Stop)]
    assert all(stop.duration_s >= 0 for stop in stops)


@pytest.mark.parametrize("name", NAMES)
def test_the_clock_never_passes_a_stop_that_is_still_to_come(name):
    data = fixture(name)
    parser, clocks = detect_gc(data, context(data, jvm_start=1.7e9)), []
    for line in [*data.splitlines(keepends=True), None]:
        clock = parser.clock
        clocks.append(clock)
        if line:
            parser.feed(line)
        for each in parser.drain() if line else parser.finish():
            assert not isinstance(each, Stop) or clock is None or each.start >= clock
    assert any(clocks) or "no-stamps" in name


def test_a_stop_keeps_its_identity_wherever_reading_begins():
    lines = fixture("jdk8-g1-datestamps").splitlines(keepends=True)
    later = {stop.identity for stop in read(b"".join(lines[len(lines) // 2 :])).stops}
    assert later
    assert later < {stop.identity for stop in read(b"".join(lines)).stops}
