"""Waits on real nginx and PostgreSQL, in another network namespace, and as an ordinary user."""

import ctypes
import os
import pickle
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import pytest

from lab.faults.network import own_network
from lab.processes import program
from lab.servers.postgresql import postgresql
from lab.servers.web import balancing_nginx
from lagscope.model.observations import Note, Source
from lagscope.sources.checkup import check_host
from lagscope.sources.host.server import Watched
from tests.waits.live import ANSWERING, Answering, Live

SERVER_USER, BACK_END_USER, ORDINARY_USER = 64_001, 64_002, 64_003
_CLONE_NEWNET = 0x40000000

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="changing users needs root")


@pytest.fixture
def stack():
    """In a network of its own, where no other program of the same user can be mistaken for it."""
    with own_network() as network, ExitStack() as started:
        started.network = network
        yield started


@pytest.fixture
def serve(stack):
    return lambda *args, **options: stack.enter_context(closing(Answering(*args, **options)))


def as_user(user, look):
    """In a fork, so that the user need not be able to read the checkout."""
    "host".encode("idna")  # nor Python's library, from which this is loaded on first use
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.setuid(user)
            result = look()
        except BaseException as error:  # noqa: BLE001 (it is raised again in the parent)
            result = AssertionError(repr(error))
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(result, pipe)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        result = pickle.load(pipe)
    os.waitpid(child, 0)
    if isinstance(result, AssertionError):
        raise result
    return result


def missing(pid):
    signals = check_host({"": Watched((), pid)}).servers[0].signals
    return " ".join(signal.missing for signal in signals)


@pytest.mark.parametrize("user", [0, ORDINARY_USER])
def test_nginx_is_found_from_its_log_and_waits_for_a_stopped_upstream(serve, stack, user):
    upstream = serve(user=BACK_END_USER)
    logs = Path(stack.enter_context(TemporaryDirectory(prefix="nginx-")))
    logs.chmod(0o755)
    nginx = stack.enter_context(balancing_nginx(logs, [upstream.port], ()))
    os.kill(upstream.pid, signal.SIGSTOP)

    def look():
        live = Live(nginx.access_log)
        live.skip(4)
        with socket.create_connection(("127.0.0.1", nginx.port)) as client:
            client.sendall(b"GET / HTTP/1.1\r\nHost: shop\r\n\r\n")
            waits = [live.wait(kind=kind) for kind in ("backend", "stopped", "accept")]
            assumed = " ".join(live.all(Source)[0].assumptions)
            return (
                waits,
                live.wait(kind="unanswered", address=""),
                live.back_end(upstream.address),
                assumed,
            )

    waits, _, back_end, assumed = as_user(user, look)
    assert {wait.address for wait in waits} == {upstream.address}
    assert back_end.pid == upstream.pid
    assert (f"taken to be nginx (pid {nginx.pid})" in assumed) == bool(user)


def test_an_ordinary_user_follows_a_wait_by_the_sockets_users(serve):
    database = serve(user=BACK_END_USER)
    server = serve(back_end=database, user=SERVER_USER)
    client = server.client("ask hello")

    def look():
        live = Live(pid=server.pid)
        live.skip(4)
        client.sendall(b"ask hang\n")
        live.wait(kind="unanswered", address="")
        return live.wait(kind="backend"), live.back_end(database.address), missing(server.pid)

    wait, back_end, advice = as_user(ORDINARY_USER, look)
    assert (wait.address, back_end.pid) == (database.address, database.pid)
    assert "by user and cgroup only" in advice


def test_two_programs_of_one_user_are_not_guessed_between_but_a_port_settles_it(serve):
    server, _ = serve(user=SERVER_USER), serve(user=SERVER_USER)
    server.client()

    def look():
        unknown = Live(pid=server.pid).means("server_cpu_pct")
        known = Live(pid=server.pid, ports=(server.port,)).means("server_connections")
        return unknown, known, missing(server.pid)

    unknown, known, advice = as_user(ORDINARY_USER, look)
    assert ("server_connections" in unknown, known["server_connections"]) == (False, 1)
    assert "--port" in advice


def test_a_client_that_names_the_port_is_not_taken_for_the_restarted_server(serve):
    first = serve(user=SERVER_USER)
    serve(back_end=first, user=SERVER_USER)
    asking, asked = socket.socketpair()
    started = []

    def restart():
        asked.recv(1)
        first.close()
        asked.recv(1)
        unrecognisable = f"0{first.port}"
        started.append(serve(unrecognisable, user=SERVER_USER))

    def look():
        live = Live(pid=first.pid, ports=(first.port,))
        live.means("server_connections")
        asking.sendall(b"1")
        live.until(lambda: [note for note in live.all(Note) if "has ended" in note.text])
        asking.sendall(b"2")
        return live.until(lambda: [note.text for note in live.all(Note) if "is now" in note.text])

    with asking, asked:
        (restarting := Thread(target=restart, daemon=True)).start()
        [told] = as_user(ORDINARY_USER, look)
        restarting.join()
    assert told.endswith(f"pid {first.pid} is now {started[0].pid}")


@pytest.mark.parametrize("user", [0, ORDINARY_USER])
def test_postgresql_sessions_that_wait_for_a_lock(stack, tmp_path, user):
    database = stack.enter_context(postgresql(tmp_path))
    psql = [program("psql", "postgresql"), "-X", "-h", "127.0.0.1", "-U", "postgres"]

    def session(sql):
        command = [*psql, "-p", str(database.service.port), "-c", sql]
        started = stack.enter_context(subprocess.Popen(command))
        stack.callback(started.kill)

    session("begin; lock users; select pg_sleep(600)")
    database.execute(
        "do $$ begin while not exists (select from pg_locks where mode = 'AccessExclusiveLock') "
        "loop perform pg_sleep(0.01); end loop; end $$"
    )
    for _ in range(3):
        session("select * from users")

    def look():
        live = Live(pid=database.service.pid)
        return live.means("server_lock_waiters", 3), live.wait(kind="lock", waiting=3)

    means, wait = as_user(user, look)
    assert (means["server_lock_waiters"], means["server_unanswered"], wait.ongoing) == (3, 4, True)


@pytest.mark.parametrize("user", [0, ORDINARY_USER])
def test_a_server_in_another_network_namespace(serve, stack, user):
    alone = [
        program("unshare", "util-linux"),
        "--net",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
    ]
    server = serve(command=[*alone, "sh", *ANSWERING, 0], user=SERVER_USER)

    def connect_inside():
        with Path(f"/proc/{server.pid}/ns/net").open() as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET) == 0
        server.client("deaf").sendall(b"hello\n")

    with ThreadPoolExecutor(1) as apart:
        apart.submit(connect_inside).result()

    def look():
        live = Live(pid=server.pid)
        live.wait(kind="unread")
        return live.means("server_unread_ms", 100), missing(server.pid)

    means, advice = as_user(user, look)
    assert means["server_unread_bytes"] == 6
    assert ("server_unanswered_ms" in means, "only queues" in advice) == (not user, bool(user))


def test_connections_that_lose_packets_are_counted_for_the_server_alone(serve, stack):
    server, bystander = serve(), serve()
    clients = [server.client() for _ in range(3)]
    live = Live(pid=server.pid)
    live.means("server_lossy_connections")
    for port, hit in ((bystander.port, [bystander.client()]), (server.port, clients)):
        with stack.network.losing(port, 99):
            for client in hit:
                client.sendall(b"hello\n")
            live.means("tcp_retransmits", 1)
            live.means("server_lossy_connections", 2 if hit is clients else 0)
        most = max(each.means.get("server_lossy_connections", 0) for each in live.samples)
        assert most in ((2, 3) if hit is clients else (0,))
