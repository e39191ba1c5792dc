"""The command line, with a shell on this machine in the place of a host."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from lagscope.cli.grammar import parse
from lagscope.cli.inputs import inputs_of
from lagscope.model.errors import UsageError
from lagscope.sources.remote.addresses import address_in
from tests.logs.logs import T0, http, ldap, wait_until, write
from tests.product import COMMAND, lagscope, records


def program(folder, name, script):
    (path := write(folder / name, f"#!/bin/sh\n{script}\n".encode())).chmod(0o755)
    return path


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def with_tools(folder):
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    ("argument", "words", "path"),
    [
        ("web1:/var/log/a b", ["--", "web1"], "/var/log/a b"),
        ("me@web1:logs/a", ["-l", "me", "--", "web1"], "/~/logs/a"),
        ("ssh://me@[::1]:2222/a", ["-l", "me", "-p", "2222", "--", "::1"], "/a"),
        ("ssh://web1/journal:nginx", ["--", "web1"], "journal:nginx"),
    ],
)
def test_an_address_gives_ssh_the_host_and_nothing_of_the_path(argument, words, path):
    address = address_in(argument)
    assert address.ssh_command()[-len(words) - 1 :] == [*words, "exec sh"]
    assert address.path == path


@pytest.mark.parametrize("host", ["-oProxyCommand=x", "-l@web1", "me@-v", "a;b", "$(a)", "a b"])
def test_a_host_cannot_be_an_option_or_a_command(host):
    assert address_in(f"{host}:/log") is None
    with pytest.raises(UsageError, match="write a remote log as"):
        address_in(f"ssh://{host}/log")


def test_a_local_file_of_that_name_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("web1:access", "journal:nginx"):
        write(tmp_path / name, ldap(0, 10))
        assert inputs_of(parse(["top", name]))[0].path == f"./{name}"


def test_a_command_that_gives_no_shell_is_quoted_in_one_line(tmp_path):
    failing = program(tmp_path, "enter", "echo 'Error: no such container' >&2; exit 1")
    for command, words in (
        (failing, "Error: no such container"),
        ("no-such", "cannot run no-such"),
    ):
        done = lagscope("top", "api:/log", "--shell", f"api={command}", start_new_session=True)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert done.stderr.startswith("lagscope: api: ")
        assert words in done.stderr


@pytest.mark.parametrize("nanoseconds", [True, False])
def test_a_clock_that_is_off_and_a_zone_are_corrected_for(tmp_path, nanoseconds):
    """The far side is 90 s ahead, and in India. BusyBox's date has no nanoseconds."""
    form = '"$1"' if nanoseconds else '"${1%.%N}"'
    program(tmp_path / "bin", "date", f"TZ=IST-5:30 exec /bin/date -d '+90 seconds' {form}")
    lines = (
        f'{{"time":"2024-03-05 14:31:{second}","method":"GET","path":"/a","status":200,'
        f'"duration_ms":4}}\n'
        for second in range(30, 50)
    )
    log = write(tmp_path / "access", "".join(lines).encode())
    arguments = ("replay", f"far:{log}", "--shell", "far=sh", "--output", "jsonl")
    done = lagscope(*arguments, env=with_tools(tmp_path / "bin"))
    assert json.loads(done.stdout.splitlines()[0])["epoch"] == T0
    assert "s ahead of this machine's; its times are corrected" in done.stderr


def test_a_part_of_a_second_moves_no_whole_second_stamp(tmp_path):
    log = write(tmp_path / "access", http(0, 20))
    assert records("replay", log, "--for", log, "shift=-0.2s")[0]["epoch"] == T0


@pytest.mark.skipif(sys.platform != "linux", reason="the far side needs /proc")
def test_following_brings_the_counters_and_the_process_and_leaves_nothing(tmp_path, shell):
    log, far = tmp_path / "access", tmp_path / "far"
    far.mkdir()
    enter = shlex.join(["env", "-C", str(far), f"HOME={far}", f"TMPDIR={far}", *shell])
    with log.open("w") as file:
        server = subprocess.Popen([sys.executable, "-c", "input()"], stdin=-1, stdout=file)
    arguments = [f"far:{log}", "--shell", f"far={enter}"]
    command = [*COMMAND, *arguments, "--output", "jsonl", "--duration", "60s"]
    with server, subprocess.Popen(command, stdout=-1) as watch:
        try:
            second = next(s for s in map(json.loads, watch.stdout) if s["cpu_pct"] is not None)
            started = psutil.Process(watch.pid).children(recursive=True)
            report = lagscope("doctor", *arguments).stdout
        finally:
            watch.terminate()
            server.kill()
    assert second["server"] == "far"
    assert f"pid {server.pid}" in report
    assert len(started) >= 3  # the shell, its timer and the timer's sleep
    wait_until(lambda: not any(map(is_alive, started)))
    assert not list(far.iterdir())


def test_a_log_piped_from_kubectl_gets_none_of_this_machines_counters(tmp_path):
    log = write(tmp_path / "access", http(0, 20))
    kubectl = program(tmp_path, "kubectl", f"cat {log}; read -r _")
    with (
        subprocess.Popen(kubectl, stdin=-1, stdout=-1) as feed,
        subprocess.Popen([*COMMAND, "-"], stdin=feed.stdout, stdout=-1, stderr=-1) as watch,
    ):
        said = watch.stderr.readline()
        feed.stdin.close()
        assert b"comes from kubectl, so this machine's counters are not used" in said
        assert b"standard input has ended" in watch.stderr.read()


@pytest.mark.parametrize(
    ("command", "prefix"),
    [
        ("watch", "[pod/{}/nginx] "),
        ("replay", "\x1b[36m{}  | \x1b[0m"),
        ("replay", "{} nginx "),
    ],
)
def test_pods_are_told_apart_by_their_prefix(command, prefix):
    pods = {"web-7d9f8-abcde": 30, "web-7d9f8-fghij": 50}
    stream = b"".join(
        prefix.format(pod).encode() + line
        for pod, count in pods.items()
        for line in http(0, count).splitlines(keepends=True)
    )
    totals = dict.fromkeys(pods, 0)
    for second in records(command, "-", "--pods", stdin=stream):
        totals[second["server"]] += (second["ops"] or 0) + (second["late"] or 0)
    assert totals == pods


def test_pods_without_a_prefix_are_refused():
    done = lagscope("top", "-", "--pods", stdin=http(0, 30))
    assert (done.returncode, done.stdout) == (2, "")
    assert "add --prefix to kubectl logs" in done.stderr


def test_a_host_that_is_down_holds_up_no_other(tmp_path):
    log = write(tmp_path / "access", http(0, 20))
    dead = program(tmp_path, "dead", "echo 'connect: Connection refused' >&2")
    arguments = [f"up:{log}", f"down:{log}", "--shell", "up=sh", "--shell", f"down={dead}"]
    command = [*COMMAND, *arguments, "--output", "jsonl", "--duration", "60s"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, start_new_session=True) as watch:
        try:
            known = next(s for s in map(json.loads, watch.stdout) if s["ops"] is not None)
        finally:
            watch.terminate()
        said = watch.communicate()[1].decode()
    assert known["server"] == "up"
    assert said.count("down: ") == 1
    assert "down: cannot be reached (connection refused); waiting" in said


def test_two_logs_of_one_host_are_two_runs(tmp_path):
    logs = [f"far:{write(tmp_path / name, http(0, 300))}" for name in ("before", "after")]
    assert lagscope("compare", *logs, "--shell", "far=sh").returncode == 0
