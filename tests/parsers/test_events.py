import pytest

from lagscope.model.observations import Note
from lagscope.parsers.events import MOST_PER_SECOND, detect_events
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
