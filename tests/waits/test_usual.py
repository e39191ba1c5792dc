from random import Random

import pytest

from lagscope.model.waits import latest_waits
from lagscope.sources.waits.connections import Connections, Span, sent_last
from lagscope.sources.waits.sockets import ESTABLISHED, SYN_SENT, Socket
from lagscope.sources.waits.usual import WaitJudge


def judged(requests, seconds, kind="unanswered"):
    """Looks five times a second. Returns the waits, and the oldest age at each look."""
    judge, waits, oldest = WaitJudge(kind, "", "", 0), [], []
    for second in range(seconds):
        near = [each for each in requests if each.start < second + 1 and each.end > second - 1]
        for now in (second + step / 5 for step in range(5)):
            waiting = [Span(start, now) for start, end in near if start <= now < end]
            answered = [each for each in near if now - 0.2 < each.end <= now]
            oldest.append(judge.look(now, waiting, answered))
        waits += judge.close_second()
    return latest_waits(waits), oldest


def traffic(seconds, stalls=()):
    """25 requests a second of about 4 ms, and a report of 700 ms every 7 s."""
    chance, requests = Random(1), [Span(at, at + 0.7) for at in range(1, seconds, 7)]
    for _ in range(25 * seconds):
        start = chance.uniform(0, seconds)
        free = next((end for begin, end in stalls if begin <= start < end), start)
        requests.append(Span(start, free + chance.expovariate(250)))
    return requests


def test_usual_reports_are_no_wait_and_a_shorter_stall_among_them_is():
    waits, _ = judged(traffic(120, stalls=[(80.5, 80.9), (103, 105)]), 120)
    short, long = (wait for wait in waits if wait.start > 20)
    assert short[1:3] == pytest.approx((80.5, 80.9), abs=0.1)
    assert long[1:3] == pytest.approx((103, 105), abs=0.1)
    assert (short.usual_ms, long.waiting > 30) == (800, True)


def test_frequent_faults_do_not_become_usual():
    stalls = [(at, at + 1) for at in range(30, 300, 10)]
    waits, _ = judged(traffic(300, stalls), 300)
    assert len([wait for wait in waits if wait.waiting > 10]) == len(stalls)


def test_long_polls_are_usual_and_a_hang_among_them_is_not():
    polls = [
        Span(at + n * 1.5, at + n * 1.5 + 29.9) for at in range(-60, 150, 30) for n in range(20)
    ]
    waits, oldest = judged(traffic(150, stalls=[(120, 124)]) + polls, 150)
    (wait,) = waits
    assert wait.start == pytest.approx(120, abs=1.5)
    assert max(oldest[100:550]) < 3000


def test_a_wait_that_lasts_while_others_are_answered_becomes_usual():
    waits, oldest = judged([*traffic(200), Span(30, 999)], 200)
    (wait,) = (wait for wait in waits if wait.start > 20)
    assert (wait.ongoing, round(wait.duration_s, -1), oldest[-1] < 1000) == (False, 60, True)
    assert not wait._replace(ongoing=True).is_outlier


def test_a_hang_in_which_no_one_is_answered_goes_on():
    (wait,), oldest = judged([Span(30, 999)], 200)
    assert (wait.start, wait.ongoing, wait.is_outlier) == (30, True, True)
    assert oldest[-1] == pytest.approx(169_800)


def test_unread_requests_are_overdue_from_the_first_look():
    (wait,), _ = judged([Span(-5, 2)] * 4, 4, kind="unread")
    assert (wait.start, wait.waiting) == (-5, 4)


def made(sent_ms, received_ms, acknowledged_ms=None, **fields):
    socket = Socket(2, ESTABLISHED, b"aa", b"bb", b"", b"", 0, 0, 0, 7, b"", sent_ms, received_ms)
    acknowledged_ms = min(sent_ms, received_ms) if acknowledged_ms is None else acknowledged_ms
    return socket._replace(
        **{"acknowledged_ms": acknowledged_ms, "sent_bytes": 90, "received_bytes": 90, **fields}
    )


@pytest.mark.parametrize(
    ("socket", "mirror", "expected"),
    [
        (made(500, 504), None, True),
        (made(504, 500), None, False),
        (made(500, 500, 456), None, True),
        (made(500, 500), None, None),
        (made(500, 500), made(500, 500, 456), False),
        (made(90_000, 90_000, 2000), None, None),  # the ACK is that of a keep-alive probe
        (made(500, 500, received_bytes=0), None, True),
        (made(500, 500, sent_bytes=0), None, False),
        (made(500, 500, sent_bytes=1, received_bytes=0), None, None),
    ],
)
def test_who_spoke_last_when_the_ages_tie(socket, mirror, expected):
    assert sent_last(socket, mirror) is expected


def test_a_one_way_stream_waits_for_nothing():
    peer = Connections()
    for now, sent in enumerate((100, 200, 200, 200)):
        found = peer.to_peer([made(300, 9000, sent_bytes=sent, received_bytes=0)], now)
    assert (found.connections, found.unanswered) == (1, [])


def test_a_connection_attempt_is_aged_from_its_first_sighting():
    peer = Connections()
    for now in (10, 11, 12):
        found = peer.to_peer([made(10**9, 10**9, state=SYN_SENT, received_bytes=0)], now)
    assert (found.connecting, found.unanswered) == (1, [Span(10, 12)])


def test_requests_behind_an_unread_one_do_not_make_it_younger():
    clients = Connections()
    clients.of_clients([made(900, 100, unread=50, received_bytes=150)], 10, {})
    found = clients.of_clients([made(1900, 4, unread=250, received_bytes=350)], 11, {})
    assert found.unread == [Span(9.9, 11)]


def test_a_push_long_after_a_request_is_no_slow_answer():
    clients = Connections()
    clients.of_clients([made(5000, 5004)], 10, {})
    assert clients.of_clients([made(8, 5204)], 10.2, {}).answered == []
