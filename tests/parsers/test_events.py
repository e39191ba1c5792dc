import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagscope.model.observations import Note
from lagscope.parsers.detect import detect_log
from lagscope.parsers.events import MOST_PER_SECOND, detect_events, looks_like_requests
from tests.parsers.feeding import NOON, context, only, parsed

STAMP = "[25/Mar/2026:13:00:00 +0100]"


@pytest.mark.parametrize(
    ("line", "text"),
    [
        (
            f"{STAMP} category=BACKEND severity=NOTICE msgID=9 msg=Backup began",
            "NOTICE: Backup began",
        ),
        (
            f'{STAMP} instanceName="ds 1" category=CORE severity=MILD_ERROR msgID=1 msg=x',
            "MILD_ERROR: x",
        ),
        ("[25/Mar/2026:12:00:00.000000001 +0000] - INFO - task - Export", "INFO: task - Export"),
        (f"{STAMP} NSMMReplicationPlugin - agmt resumed", "NSMMReplicationPlugin - agmt resumed"),
        (f"{STAMP} - WARNING<20805> - Backend - conn=-1 op=-1", "WARNING: Backend - conn=-1 op=-1"),
        ("2026/03/25 12:00:00 [error] 7#7: *12 upstream timed out", "error: upstream timed out"),
        ("\x1b[31m2026/03/25 12:00:00 [error] 7#7: refused\x1b[0m", "error: refused"),
        ("[Wed Mar 25 12:00:00.000000 2026] [mpm_event:error] [pid 1:tid 2] full", "error: full"),
        ("25-Mar-2026 12:00:00.000 SEVERE [main] org.apache.Foo.start Failed", "SEVERE: Failed"),
        ("Mar 25, 2026 12:00:00 PM org.apache.Foo start\nINFO: Started", "INFO: Started"),
    ],
)
def test_each_servers_lines_become_marks(line, text):
    [note] = only(Note, parsed(detect_events, f"banner\n{line}\n\tat a.b.C(C.java:1)\n"))
    assert (note.kind, note.text, note.time) == ("event", text, pytest.approx(NOON, abs=1e-3))


def test_a_flood_is_capped_and_counted_and_debug_lines_are_left_out():
    log = "2026/03/25 12:00:00 [error] 7#7: no\n" * 100 + "2026/03/25 12:00:01 [debug] 7#7: x\n"
    notes = only(Note, parsed(detect_events, log, by_line=True))
    assert len(notes) == MOST_PER_SECOND + 1
    assert notes[-1].text == f"and {100 - MOST_PER_SECOND} more lines in this second"


@pytest.mark.parametrize(
    "line",
    [
        f"{STAMP} conn=1 op=0 RESULT err=0 tag=97 nentries=0 etime=0",
        f"{STAMP} conn=1 op=0 msgId=1 - RESULT err=0 tag=97 nentries=0 etime=0",
        f"{STAMP} - OPERATION  - INFO  - conn=1 op=0 BIND RESPONSE err=0 etime=0",
        f'{STAMP} SEARCH REQ conn=1 op=1 msgID=2 filter="( category=a severity=b msg=c)"',
        f'10.0.0.1 - - {STAMP} "GET / HTTP/1.1" 200 1',
    ],
)
def test_access_logs_are_not_claimed(line):
    assert detect_events(f"{line}\n".encode(), context()) is None


ANY_LOG = [
    ("2026-03-25 12:00:00,000 ERROR pool timeout", "ERROR pool timeout"),
    ("[2026-03-25 13:00:00 +0100] [7] [INFO] Booting", "[7] [INFO] Booting"),
    ("WARN  [main] 2026-03-25T12:00:00.000Z - slow", "WARN  [main]: slow"),
    ("2026/03/25 12:00:00 listening", "listening"),
    ("7:M 25 Mar 2026 12:00:00.000 * Saving", "7:M: * Saving"),
    ("Mar 25 12:00:00 web1 kernel: Out of memory", "web1 kernel: Out of memory"),
    ("Wed Mar 25 12:00:00 2026 starting", "starting"),
    ("E0325 12:00:00.000000 1 sync.go:9] failed", "E: 1 sync.go:9] failed"),
    ("03/25/2026 12:00:00 PM job began", "job began"),
    (f"{NOON}.000 deploy", "deploy"),
    ('time="2026-03-25T12:00:00Z" level=info msg=up', "level=info msg=up"),
    (f'{{"level":"warn","time":{NOON}000,"msg":"retrying"}}', "warn retrying"),
]


def marks(log, **options):
    seen = parsed(detect_events, log, format="events", modified=NOON + 60, **options)
    return [(note.time, note.text) for note in only(Note, seen)]


@pytest.mark.parametrize(("line", "text"), ANY_LOG)
def test_any_log_with_stamps_gives_marks_but_only_when_asked(line, text):
    assert marks(f"{line}\n") == [(NOON, text)]
    assert detect_events(f"{line}\n".encode(), context()) is None


@pytest.mark.parametrize(
    "traceback",
    [
        'Traceback (most recent call last):\n  File "a.py", line 1\n    x()\nPoolError: full\n',
        "a.WrappedException: no\n\tat a.B.c(B.java:1)\nCaused by: PoolError: full\n\t... 9\n",
    ],
)
def test_a_traceback_is_one_mark_with_the_line_before_it(traceback):
    log = f"2026-03-25 12:00:00 ERROR failed\n{traceback}2026-03-25 12:00:01 INFO next\n"
    assert marks(log, by_line=True) == [
        (NOON, "ERROR failed (then PoolError: full)"),
        (NOON + 1, "INFO next"),
    ]


def test_a_flood_of_chatter_does_not_crowd_out_an_error():
    log = "2026-03-25 12:00:00 INFO fine\n" * 50 + "2026-03-25 12:00:00 ERROR not fine\n"
    assert (NOON, "ERROR not fine") in marks(log)


def test_requests_are_told_from_an_applications_lines():
    assert looks_like_requests(b"2026-03-25 12:00:00 ~ /cart ~ GET ~ 12\n")
    assert looks_like_requests(b"2026-03-25 12:00:00 rpc Cart.Add took 12ms\n")
    assert not looks_like_requests(b"2026-03-25 12:00:00 ERROR pool timeout /api/users/7\n")


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.sampled_from(ANY_LOG), st.integers(0, 50), st.text('09:/-., {}"[]T\u0663\n', max_size=5))
def test_a_damaged_line_costs_no_other(known, place, noise):
    line, text = known
    damaged = line[:place] + noise + line[place + len(noise) :]
    assert marks(f"{line}\n{damaged}\n{line}\n").count((NOON, text)) >= 2


def test_a_line_pasted_with_no_break_spaces_is_still_a_mark():
    line = "2026/03/25 12:00:0%d [error] 12#12: upstream timed out\n"
    log = (line.replace(" ", "\N{NO-BREAK SPACE}") % 1 + line % 2 + line % 3).encode()
    parser = detect_log(log, context())
    parser.feed(log)
    assert [note.kind for note in only(Note, parser.finish())] == ["event"] * 3
