"""Finding a real nginx, and reading its processes. Needs root."""

import json
import os
import signal
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from lab.processes import LOOPBACK, free_port, program, run, running, wait_for
from lagscope.model.observations import HostSample, Note
from lagscope.sources.discovery import FoundServer, find_servers
from lagscope.sources.host.sampler import HostSampler, Watched

pytestmark = pytest.mark.alone

NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
CAPABILITIES = "+sys_ptrace,+dac_read_search"
# It gives up root only after the imports, since the checkout may be closed to others.
FIND = f"""
import json, os
from lagscope.sources.discovery import find_servers
if os.getuid() == 0:
    os.setgroups([]), os.setgid({NOBODY}), os.setuid({NOBODY})
print(json.dumps(find_servers().servers))
"""


@pytest.fixture
def home():
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        Path(folder).chmod(0o755)
        (Path(folder) / "logs").mkdir()
        os.chown(f"{folder}/logs", NOBODY, NOBODY)
        yield Path(folder)


@contextmanager
def nginx(home, wrapper=()):
    """A master with two workers, which has served one request."""
    port = free_port()
    buffers = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (home / "nginx.conf").write_text(f"""
daemon off; worker_processes 2; user daemon; pid logs/nginx.pid; events {{}}
http {{
    {" ".join(f"{name}_temp_path logs/{name};" for name in buffers)}
    access_log logs/shop.log;
    server {{ listen {LOOPBACK}:{port}; return 200 ok; }}
}}""")
    command = [program("nginx", "nginx-light"), "-p", home, "-c", "nginx.conf"]
    with running([*wrapper, *command, "-e", "logs/error.log"], home / "output") as master:
        wait_for(lambda: len(psutil.Process(master.pid).children()) == 2, "nginx's workers")
        build_opener(ProxyHandler({})).open(f"http://{LOOPBACK}:{port}/hello").close()
        yield master.pid


def among(servers, pid):
    (server,) = servers
    assert server.pid == pid
    return server


def found_by_nobody(pid, wrapper=()):
    servers = json.loads(run([*wrapper, sys.executable, "-c", FIND]))
    return among((FoundServer(*fields) for fields in servers), pid)


def test_root_finds_it_and_doctor_reads_its_log(home):
    with nginx(home) as pid:
        server = among(find_servers().servers, pid)
        wait_for((home / "logs/shop.log").read_text, "the request to be logged")
        report = " ".join(run([Path(sys.executable).with_name("lagscope"), "doctor"]).split())
    assert (server.title, server.format, server.remarks) == ("nginx", "nginx", ())
    assert server.access_logs == (f"{home}/logs/shop.log",)
    assert f"{home}/logs/error.log" in server.error_logs
    assert f"{home}/logs/shop.log format nginx" in report
    assert "$request_time" in report


def test_another_user_is_told_that_it_cannot_see(home):
    with nginx(home) as pid:
        server = found_by_nobody(pid)
    assert server.access_logs == []
    assert "cannot see which logs it has open: use sudo, or name its log" in server.remarks[0]


def test_the_servers_own_user_sees_it(home):
    with nginx(home, AS_NOBODY) as pid:
        assert found_by_nobody(pid).access_logs == [f"{home}/logs/shop.log"]


def test_two_capabilities_do_instead_of_root(home):
    (home / "logs/shop.log").touch(0o600)
    wrapper = [*AS_NOBODY, f"--inh-caps={CAPABILITIES}", f"--ambient-caps={CAPABILITIES}"]
    with nginx(home) as pid:
        assert found_by_nobody(pid, wrapper).access_logs == [f"{home}/logs/shop.log"]


def test_a_log_in_another_mount_namespace_is_reached_through_proc(home):
    script = 'mount -t tmpfs logs "$0" && exec "$@"'
    with nginx(home, ["unshare", "--mount", "sh", "-c", script, home / "logs"]) as pid:
        (log,) = among(find_servers().servers, pid).access_logs
        assert log == f"/proc/{pid}/root{home}/logs/shop.log"
        assert not (home / "logs/shop.log").exists()
        assert "GET /hello" in wait_for(Path(log).read_text, "the request to be logged")
        started = HostSampler({}).writer_of(log).started
        assert started == pytest.approx(psutil.Process(pid).create_time(), abs=2)


def test_a_stopped_worker_and_a_restart_are_seen(home):
    def until(kind, wanted):
        def look():
            return [s for s in sampler.sample(time.time()) if isinstance(s, kind) and wanted(s)]

        return wait_for(look, f"a matching {kind.__name__}")[0]

    with closing(HostSampler({"": Watched((f"{home}/logs/shop.log",))})) as sampler:
        with nginx(home) as first:
            until(HostSample, lambda sample: sample.means.get("server_stopped_ms") == 0)
            psutil.Process(first).children()[0].send_signal(signal.SIGSTOP)
            sample = until(HostSample, lambda s: s.means.get("server_stopped_ms") == 1000)
            assert sample.means["server_runq_ms"] >= 0
        with nginx(home) as second:
            note = until(Note, lambda note: "restarted" in note.text)
    assert note.text == f"nginx restarted: pid {first} is now {second}"
