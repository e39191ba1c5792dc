"""Real sshd processes on hosts of the tests' own. Needs root, openssh, busybox, nginx and nft."""

import os
import pty
import select
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import pytest

from lab import product
from lab.folders import module_command
from lab.load.clients import apply_load, clients
from lab.load.generator import Load
from lab.load.mixes import mixed
from lab.processes import PATIENCE_S, free_port, run, wait_for
from lab.servers import shop
from lab.servers.hosts import hosts
from lab.servers.service import Service
from lab.servers.web import nginx
from tests.e2e.incidents import worst_between
from tests.product import COMMAND, lagscope, records

PARTITION_S = 30
MOST_TRIES, MOST_STARVED_S = 4, 6  # summed over their threads, in about 16 s
NAMES = ("web1", "web2", "web3")


@pytest.fixture
def three(tmp_path):
    with hosts(tmp_path, NAMES, busybox=["web3"]) as found:
        yield found


def rotate(server, how):
    settings = server.access_log.with_name("rotate.conf")
    # What nginx writes to the old file after that is compressed would be lost.
    is_old = f"! ls -l /proc/{server.pid}/fd | grep -q '/{server.access_log.name}$'"
    reopen = f"postrotate\nkill -USR1 {server.pid}\nwhile {is_old}; do sleep 0.1; done\nendscript"
    settings.write_text(f"{server.access_log} {{\nrotate 9\n{how}\n{reopen}\n}}\n")
    run(["logrotate", "-f", "-s", settings.with_suffix(".state"), settings])


def count(seconds, name):
    return sum((s["ops"] or 0) + (s["late"] or 0) for s in seconds if s["server"] == name)


def wait_until_followed(watch):
    """Their lines and their counters both, from now on."""
    since = time.time()

    def followed():
        seconds = (each for each in watch.seconds() if each["epoch"] > since)
        return {each["server"] for each in seconds if each["ops"] and each["cpu_pct"] is not None}

    wait_for(lambda: followed() >= set(NAMES), "every host to be followed")


def ours(host):
    """What lagscope has started there."""
    sessions = {each.pid for each in host.sshd.children(recursive=True)}
    return {pid: name for pid, name in host.processes().items() if pid in sessions}


def test_totals_are_exact_through_rotations_a_killed_connection_and_a_partition(three, tmp_path):
    with ExitStack() as started:
        servers, loads = [], []
        for host in three:
            with host.inside():
                servers.append(started.enter_context(nginx(host.folder)))
        before = [host.processes() for host in three]
        logs = [f"{name}:{each.access_log}" for name, each in zip(NAMES, servers, strict=True)]
        with product.watching([*logs, "--record", tmp_path / "recording"], tmp_path) as watch:
            for host, server in zip(three, servers, strict=True):
                with host.inside():
                    load = Load(300, 100, connections=4, mix=mixed("http"))
                    loads.append(started.enter_context(clients(server, load, host.folder)))
            time.sleep(5)
            wait_until_followed(watch)
            for server, how in zip(servers, ("create", "compress", "compress"), strict=True):
                rotate(server, how)
            time.sleep(2)
            three[0].drop_connections()
            rotate(servers[0], "compress")
            wait_until_followed(watch)
            with three[1].cut_off():
                cut_at = time.time()
                time.sleep(PARTITION_S / 2)
                rotate(servers[1], "compress")
                rotate(servers[2], "create")
                time.sleep(PARTITION_S / 2)
                *printed, last = watch.seconds()  # whose second may not be there for every host
                during = [s for s in printed if cut_at + 2 < s["epoch"] < last["epoch"]]
            time.sleep(2)
            answered = [len(each.finish().answers) for each in loads]
            wait_for(lambda: watch.count() >= sum(answered), "every line")
            time.sleep(3)
        assert [count(watch.seconds(), name) for name in NAMES] == answered
        # The far shell that was cut off has to end by itself.
        wait_for(lambda: [host.processes() for host in three] == before, "nothing to be left", 45)
    cut_off = [each for each in during if each["server"] == "web2"]
    assert len(cut_off) > PARTITION_S / 2
    assert {(each["ops"], each["stall_ms"], each["cpu_pct"]) for each in cut_off} == {(None,) * 3}
    for name in ("web1", "web3"):
        others = [each for each in during if each["server"] == name]
        assert len(others) == len(cut_off)
        assert all(each["ops"] and each["cpu_pct"] is not None for each in others), others
    said = (tmp_path / "lagscope.err").read_text()
    assert said.count("web2: no answer") == said.count("web2: the link is back") == 1, said
    recorded = records("replay", tmp_path / "recording")
    assert [count(recorded, name) for name in NAMES] == answered
    long_stalls = [
        each for each in product.outliers(tmp_path) if (each.row["stall_ms"] or 0) > 2000
    ]
    assert long_stalls == []
    for host in three:
        assert not list(os.scandir(f"/proc/{host.pid}/root/run/home"))


@contextmanager
def dragging(orders):
    orders.write_text("drag 1.2\n")
    yield
    orders.write_text("drag 0\n")


def wait_until_recorded(folder, seconds):
    """That many more seconds of lines and counters, in both places."""
    until = time.time() + seconds
    time.sleep(seconds + 3)  # to look costs CPU, which a verdict would notice

    def is_recorded(place):
        rows = product.ask("replay", folder / place / product.RECORDING)
        return any(s["ops"] and s["cpu_pct"] is not None for s in rows if s["epoch"] >= until)

    wait_for(lambda: all(map(is_recorded, ("here", "there"))), "both recordings to catch up")


def inject_alone(fault, pids, folder):
    """When it began and ended. It is repeated if the machine starved the servers around then,
    which is a second fault, with a cause of its own."""

    def starved_s():
        threads = (each for pid in pids for each in Path(f"/proc/{pid}/task").iterdir())
        return sum(int((each / "schedstat").read_text().split()[1]) for each in threads) / 1e9

    for _ in range(MOST_TRIES):
        before_s = starved_s()
        time.sleep(5)
        began = time.time()
        with fault():
            time.sleep(3)
        ended = time.time()
        wait_until_recorded(folder, 4)
        print(f"the servers waited {(waited_s := starved_s() - before_s):.2f} s for a core")
        if waited_s < MOST_STARVED_S:
            break
    return began, ended


@pytest.mark.timeout(600)
def test_a_frozen_server_and_a_slow_back_end_get_the_causes_that_they_get_there(three, tmp_path):
    host, spans = three[0], {}
    os.mkfifo(orders := tmp_path / "orders")
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
    with ExitStack() as started:
        with host.inside():
            command = [*module_command(shop.__name__), port := free_port(), orders]
            application = started.enter_context(Service(command, port, tmp_path / "shop.out"))
            # Its log has no upstream times, so only the sockets can show the back end.
            server = started.enter_context(nginx(host.folder, port))
            # With more clients than workers, a slow back end would be a full one as well.
            mix = {"read": 0.8, "write": 0.15, "health": 0.05}
            load = Load(600, 40, connections=shop.WORKERS - 1, mix=mix)
            started.enter_context(clients(server, load, tmp_path / "load"))
        log = server.access_log
        faults = {
            "frozen": server.service.frozen,
            "stopped back end": application.frozen,
            "slow back end": partial(dragging, orders),
        }
        recorder = [*host.entering, *product.record_command([log], tmp_path / "there")]
        with (
            product.recording([f"web1:{log}"], tmp_path / "here"),
            product.running(recorder, tmp_path / "there.err"),
        ):
            wait_for(lambda: list((tmp_path / "there").glob("*/*")), "the recorder there")
            wait_until_recorded(tmp_path, 26)
            for name, fault in faults.items():
                spans[name] = inject_alone(fault, (server.pid, application.pid), tmp_path)

    def verdicts(place):
        return {fault: worst_between(tmp_path / place, *span) for fault, span in spans.items()}

    here, there = verdicts("here"), verdicts("there")
    causes = {fault: each.cause for fault, each in here.items()}
    assert causes == {fault: each.cause for fault, each in there.items()}
    assert causes == {"frozen": "stall", "stopped back end": "backend", "slow back end": "backend"}
    assert here["frozen"].confidence == there["frozen"].confidence == "high"
    assert here["slow back end"].row["backend"] == f"127.0.0.1:{port}"
    assert here["stopped back end"].row["backend_cause"] == "stall"
    assert "those of web1" in lagscope("outliers", tmp_path / "here/recording", "--explain").stdout


def test_replays_and_dumps_are_those_of_the_files_themselves(three, tmp_path):
    host, load = three[2], Load(200, 300, count=600, mix=mixed("http"))
    with ExitStack() as started:
        with host.inside():
            server = started.enter_context(nginx(host.folder))
        for how in ("compress", "create", None):
            with host.inside():
                apply_load(server, load, tmp_path / "load")
            if how:
                rotate(server, how)
    here, there = f"web3={server.access_log}*", f"ssh://root@web3{server.access_log}*"
    for command in (["replay"], ["top"], ["outliers"], ["top", "--from", "-3s"]):
        assert records(*command, there) == records(*command, here)
    assert lagscope("dump", there, "--out", tmp_path / "dump.zip").returncode == 0
    kept = records("top", tmp_path / "dump.zip", "--by", "client")
    assert kept[0]["ops"] == records("top", here, "--by", "client")[0]["ops"] > 1000


def test_each_mistake_gives_one_clear_line(three, tmp_path):
    for name in ("stranger", "other"):
        run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name])
    (tmp_path / "changed").write_text(f"10.77.* {(tmp_path / 'other.pub').read_text()}")
    config, to = tmp_path / "config", f"HostName {three[0].address}"
    config.write_text(
        f"Host unknown\n {to}\n UserKnownHostsFile /dev/null\n"
        f"Host changed\n {to}\n UserKnownHostsFile {tmp_path}/changed\n"
        f"Host stranger\n {to}\n User nobody\n PubkeyAuthentication no\n" + config.read_text()
    )
    mistakes = {
        "nowhere.invalid:/log": "nowhere.invalid: no such host",
        "ssh://web1:2/log": "web1:2: cannot be reached (connection refused)",
        "unknown:/log": "unknown: its host key is not known",
        "changed:/log": "changed: its host key has changed",
        "stranger:/log": "stranger: the login was refused",
    }
    for command in ("watch", "replay"):
        for argument, words in mistakes.items():
            done = lagscope(command, argument, start_new_session=True)
            assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), (
                done.stderr
            )
            assert done.stderr.startswith(f"lagscope: {words}; ")
    done = lagscope("replay", "web3:/var/log/none.log")
    assert (
        done.stderr
        == "lagscope: web3:/var/log/none.log: no such file or directory; check the path\n"
    )
    said = (tmp_path / "lagscope.err").read_text
    with product.watching(["web1:/var/log/none.log", "ssh://web2:2/log"], tmp_path):
        for words in ("web1:/var/log/none.log does not exist; waiting", "web2:2: cannot be"):
            wait_for(lambda: words in said(), words)  # noqa: B023
        time.sleep(6)  # for it to try again
    assert said().count("web2:2: cannot be reached") == 1


def test_a_prompt_comes_before_the_screen_and_quitting_leaves_nothing(three, tmp_path):
    (tmp_path / "known").write_text("")
    before, log = three[0].processes(), tmp_path / "access.log"
    log.touch()
    terminal, theirs = pty.openpty()
    command = ["setsid", "--ctty", "--wait", *COMMAND, f"web1:{log}"]
    environment = {**os.environ, "TERM": "xterm-256color", "COLUMNS": "100", "LINES": "30"}
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)

    def read_until(is_done):
        shown, deadline = b"", time.monotonic() + PATIENCE_S
        while not is_done(shown):
            assert time.monotonic() < deadline, shown[-2000:]
            if select.select([terminal], [], [], 0.2)[0]:
                shown += os.read(terminal, 65_536)
        return shown

    try:
        assert b"\x1b[?1049h" not in read_until(lambda shown: b"continue connecting" in shown)
        os.write(terminal, b"yes\n")
        read_until(
            lambda shown: (
                (b"\x1b[?1049h" in shown and b"on web1" in shown) or b"web1: web1" in shown
            )
        )
        os.write(terminal, b"q")
        read_until(lambda _: process.poll() is not None)
    finally:
        process.kill()
        os.close(terminal)
        os.close(theirs)
    assert process.wait() == 0
    wait_for(lambda: three[0].processes() == before, "nothing to be left", 10)


def test_nothing_stays_after_a_link_is_cut_for_good(three, tmp_path):
    (log := tmp_path / "access.log").touch()
    with product.running([*COMMAND, f"web1:{log}", f"web3:{log}"], tmp_path / "out") as process:
        wait_for(lambda: (tmp_path / "out").read_text().count("web3\n") > 1, "the first seconds")
        shells = [set(ours(host)) for host in three]
        with three[0].cut_off(), three[2].cut_off():
            process.send_signal(signal.SIGKILL)

            def left():
                now = [host.processes() for host in three]
                return {n[pid] for n, old in zip(now, shells, strict=True) for pid in old & set(n)}

            assert "sh" in left()
            wait_for(lambda: left() <= {"sshd"}, "the far shells to end", 60)


def test_a_log_piped_from_ssh_is_not_judged_by_this_machine(three, tmp_path):
    with three[0].inside(), nginx(three[0].folder) as server:
        answered = len(apply_load(server, Load(1, 100), tmp_path / "load").answers)
    pipeline = f"ssh web1 'cat {server.access_log} -' | grep --line-buffered -v none | \"$@\""
    command = ["sh", "-c", pipeline, "sh", *COMMAND, "-", "--output", "jsonl"]
    output, errors = tmp_path / "seconds", tmp_path / "errors"
    with (
        output.open("w") as stdout,
        errors.open("w") as stderr,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr) as pipe,
    ):  # ssh lasts until its input is closed, at the end of this block
        notice = "comes from ssh, so this machine's counters are not used"
        wait_for(lambda: notice in errors.read_text(), "the notice")
    assert pipe.returncode == 0
    seconds = product._rows(output.read_text())
    assert count(seconds, None) == answered
    assert {each["cpu_pct"] for each in seconds} == {None}
    assert "standard input has ended" in errors.read_text()
