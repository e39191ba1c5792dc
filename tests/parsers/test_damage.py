"""No bytes crash the parsers of counters, CSV files, error logs and inferred layouts."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from lagscope.model.errors import UnusableInput
from lagscope.model.observations import Source
from lagscope.parsers.access import detect_access
from lagscope.parsers.events import detect_events
from lagscope.parsers.series import detect_series
from lagscope.parsers.sysstat import detect_sysstat
from tests.parsers.feeding import context
from tests.parsers.test_sysstat import export

SAMPLES = [
    (detect_sysstat, export("lines.csv")[:2000]),
    (detect_sysstat, export("horizontal.csv")),
    (detect_sysstat, export("samples.json")[:20_000]),
    (detect_series, b'Date;Time;a;max\n25/03/2026;12:00:00 PM;"1,5";1.000\n' * 9),
    (detect_series, b"t,a\n" + b"2026-03-25T12:00:00+01:00,1e3\n1774440000,-4\n" * 9),
    (detect_events, b"[25/Mar/2026:13:00:00 +0100] - INFO - task - Export\n" * 9),
    *(
        (detect_access, header + b"".join(line % (n, n, 3 + n) for n in range(9)))
        for header, line in [
            (b"", b"ts=2026-03-25T12:00:0%dZ method=GET path=/a/%d status=200 duration=%dms\n"),
            (b"", b'[GIN] 2026/03/25 - 12:00:0%d | 200 | GET "/a/%d" | %d.1ms\n'),
            (b"", b'{"t":"2026-03-25T12:00:0%dZ","path":"/%d","status":200,"duration_ms":%d}\n'),
            (b"time,path,status,duration_ms\n", b"2026-03-25T12:00:0%dZ,/a/%d,200,%d\n"),
        ]
    ),
]
junk = st.binary(max_size=6) | st.sampled_from(
    [b"\n", b"\r", b'"', b";", b",", b".", b"9" * 30, b"\0", b"[...]", b"{", b"e99", "²٣".encode()]
)


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    st.integers(0, len(SAMPLES) - 1),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), junk), max_size=12),
)
def test_damaged_input_is_read_as_far_as_it_goes(index, edits):
    detect, sound = SAMPLES[index]
    damaged = bytearray(sound)
    for share, length, text in edits:
        position = int(share * len(damaged))
        damaged[position : position + length] = text
    data = bytes(damaged) + b"\n"
    parsers = [detect(sound, context())]
    assert parsers[0]
    with suppress(UnusableInput):
        parsers.append(detect(data, context()))
    for parser in filter(None, parsers):
        parser.time_of(data.partition(b"\n")[0])
        parser.feed(data)
        assert isinstance((parser.drain() + parser.finish())[0], Source)
