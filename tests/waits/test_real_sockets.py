import os
import signal
import socket
import time
from pathlib import Path

import pytest

from lagscope.model.observations import Note
from lagscope.sources.waits.sockets import ProcSockets, address_text, socket_table
from tests.waits.live import Live


def watching(server):
    live = Live(pid=server.pid)
    live.skip(4)
    return live


@pytest.mark.parametrize(
    ("host", "family"), [("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)]
)
def test_the_kernels_dump_and_proc_agree(host, family):
    with (
        socket.create_server((host, 0), family=family) as listener,
        socket.create_connection(listener.getsockname()[:2]) as client,
    ):
        client.sendall(b"12345")
        port = listener.getsockname()[1]
        tables = socket_table(Path("/"), None), ProcSockets(Path("/proc/self/net"))
        dumped, listed = (
            [s for s in (*each.listeners(), *each.connections()) if s.port == port.to_bytes(2)]
            for each in tables
        )
        assert (dumped[0].inode, dumped[0].unread) == (os.fstat(listener.fileno()).st_ino, 1)
    assert (dumped[1].inode, dumped[1].unread, dumped[1].received_bytes) == (0, 5, 5)
    assert dumped[1][:10] == listed[1][:10]
    assert dumped[0][:7] == listed[0][:7]
    text = address_text(dumped[1].family, dumped[1].address, dumped[1].port)
    assert text == (f"[::1]:{port}" if ":" in host else f"127.0.0.1:{port}")


def test_a_hang_on_an_idle_server_shows_while_it_lasts(serve):
    server = serve()
    idle, client = server.client(), server.client()
    live = watching(server)
    assert live.means("server_wait_ms")["server_wait_ms"] == 0
    sent = live.now()
    client.sendall(b"hang\n")
    wait = live.until(lambda: [w for w in live.waits(kind="unanswered") if w.is_outlier])[0]
    assert (wait.ongoing, wait.waiting, wait.address) == (True, 1, "")
    assert sent - 0.02 <= wait.start < live.now() - 2.9
    means = live.samples[-1].means
    assert means["server_wait_ms"] == means["server_unanswered_ms"] > 2000
    assert (means["server_connections"], means["server_unread"]) == (2, 0)
    client.sendall(b"go on\n")
    assert live.wait(kind="unanswered", ongoing=False).start == wait.start
    assert idle.fileno() > 0


def test_a_stopped_server_leaves_requests_unread_and_connections_unaccepted(serve):
    server = serve()
    clients = [server.client() for _ in range(3)]
    live = watching(server)
    os.kill(server.pid, signal.SIGSTOP)
    live.wait(kind="stopped")
    for client in (*clients, server.connect(), server.connect()):
        client.sendall(b"hello\n")
    means = live.means("server_unread_ms", 200)
    counts = ("server_unread", "server_unread_bytes", "server_accept_queue")
    assert [means[name] for name in counts] == [5, 30, 2]
    os.kill(server.pid, signal.SIGCONT)
    waits = [live.wait(kind=kind, ongoing=False) for kind in ("stopped", "unread", "accept")]
    assert [(wait.waiting, wait.is_outlier) for wait in waits] == [(1, True), (3, True), (2, True)]


def test_clients_that_left_are_no_wait(serve):
    server = serve()
    client = server.client("deaf")
    client.sendall(b"hello\n")
    client.close()
    live = watching(server)
    means = live.means("server_abandoned", 1)
    assert (means["server_wait_ms"], live.waits()) == (0, [])


def test_a_wait_is_followed_through_a_back_end_into_its_own(serve):
    database = serve()
    application = serve(back_end=database)
    server = serve(back_end=application)
    client = server.client("ask ask hello")
    live = watching(server)
    found = live.back_end(database.address)
    assert (found.via, found.pid) == (application.address, database.pid)
    os.kill(database.pid, signal.SIGSTOP)
    live.wait(kind="stopped", address=database.address)
    client.sendall(b"ask ask hello\n")
    live.wait(kind="backend", address=application.address, via="")
    live.wait(kind="backend", address=database.address, via=application.address)
    assert not live.wait(kind="unread", address=database.address).is_outlier
    assert live.back_end(database.address, "wait_ms", 800).readings["server_stopped_ms"] > 500
    assert live.back_end(application.address).readings["server_stopped_ms"] == 0


def test_another_programs_calls_are_not_the_servers(serve):
    database = serve()
    server, other = serve(), serve(back_end=database)
    other.client("ask hello").sendall(b"ask hang\n")
    live = watching(server)
    live.means("server_connections")
    assert not [sample for sample in live.samples if sample.backends]


@pytest.mark.parametrize("is_back_end", [False, True])
def test_a_restart_is_seen_without_any_log(serve, is_back_end):
    first = serve()
    server = serve(back_end=first) if is_back_end else first
    server.client("ask hello" if is_back_end else "hello")
    live = watching(server)
    address = live.back_end(first.address).address if is_back_end else ""
    first.close()
    live.wait(kind="down", address=address, ongoing=True)
    second = serve(first.port)
    wait = live.wait(kind="down", address=address, ongoing=False)
    assert (wait.detail, wait.is_outlier) == (f"pid {first.pid} is now {second.pid}", not address)
    live.until(lambda: [note for note in live.all(Note) if f"is now {second.pid}" in note.text])


def test_a_restart_between_two_looks_is_seen_too(serve):
    first = serve()
    live = watching(first)
    first.close()
    second = serve(first.port)
    assert live.wait(kind="down").detail == f"pid {first.pid} is now {second.pid}"


def test_an_answer_that_came_between_two_looks_still_gives_the_wait(serve):
    server = serve()
    client = server.client()
    live = watching(server)
    client.sendall(b"sleep 0.9\n")
    client.recv(100)
    time.sleep(0.02)
    assert live.wait(kind="unanswered").longest_ms >= 890


def test_a_port_alone_finds_the_server(serve):
    server = serve()
    server.client()
    live = Live(ports=(server.port,))
    assert live.means("server_cpu_pct")["server_connections"] == 1
