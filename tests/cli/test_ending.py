"""Signals end every command, whatever it is waiting for, and what was read is written out.

Each thing waited for here lasts for ever, or far longer than `ended` waits.
"""

import fcntl
import json
import os
import signal
import subprocess
import termios
import time

import psutil
import pytest

from tests.product import COMMAND, lagscope, records
from tests.simulation import START, Simulation, result_line

_PATIENCE_S = 20


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments, **streams):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = [*COMMAND, *map(str, arguments)]
        started.append(subprocess.Popen(words, cwd=tmp_path, text=True, **pipes | streams))
        return started[-1]

    yield start
    for each in started:
        each.kill()


def until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def ended(process, number):
    process.send_signal(number)
    return process.wait(_PATIENCE_S)


def unread_bytes(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), "little")


def recent_log(path, seconds):
    now = int(time.time())
    path.write_text("".join(result_line(each) for each in range(now - seconds, now)))
    return path


@pytest.mark.parametrize(
    ("command", "number"),
    [
        ("replay", signal.SIGTERM),
        ("summary", signal.SIGHUP),
        ("outliers", signal.SIGINT),
        ("top", signal.SIGQUIT),
    ],
)
def test_a_replay_that_waits_for_its_pipe_gives_what_it_has(start, command, number):
    server = Simulation(seconds=100, rate=20)
    server.slow(60.5, 3000)
    process = start(command, "-", "--output", "jsonl")
    process.stdin.write(server.log().decode())
    process.stdin.flush()
    until(lambda: not unread_bytes(process.stdin))
    watched = psutil.Process(process.pid)
    until(lambda: all(watched.cpu_percent(0.2) == 0 for _ in range(3)))

    assert ended(process, number) == 128 + number
    rows = [json.loads(line) for line in process.stdout]
    assert max(row["peak_ms"] or 0 for row in rows) == 3000
    if command != "outliers":
        whole_seconds = sum(each["time"] < 99 for each in server.results)
        assert sum(row["ops"] for row in rows) >= whole_seconds
    assert "interrupted" in process.stderr.read()


@pytest.mark.parametrize(
    "command", [("dump", "--out", "cut.zip"), ("compare", "access"), ("doctor",), ("watch",)]
)
def test_a_command_that_waits_to_open_a_file_ends(start, tmp_path, command):
    os.mkfifo(tmp_path / "settings")
    (tmp_path / "access").write_text(result_line(START))
    process = start(*command, "access", "--config", "settings")

    with (tmp_path / "settings").open("w"):
        assert ended(process, signal.SIGTERM) == 128 + signal.SIGTERM

    assert process.stderr.read() == ""
    assert not list(tmp_path.glob("*.zip*"))


def test_a_stalled_pipe_holds_up_neither_the_recording_nor_the_end(start, tmp_path):
    log = recent_log(tmp_path / "access", 2000)
    process = start("watch", log, "--backfill", "1h", "--output", "jsonl", "--record", "kept")
    until(lambda: unread_bytes(process.stdout) > 50_000)
    until(lambda: '"ops":2000' in lagscope("summary", tmp_path / "kept", "--output=jsonl").stdout)

    assert ended(process, signal.SIGTERM) != 0
    assert "standard output is not being read" in process.stderr.read()


def test_a_hanging_hook_is_ended_too(start, tmp_path):
    now = int(time.time())
    lines = (result_line(each, 900 if each == now - 20 else 1) for each in range(now - 99, now))
    (tmp_path / "access").write_text("".join(lines))
    hook = "echo $$ > pid; mv pid started; exec sleep 300"
    process = start(
        *("record", "access", "--dir", "kept", "--backfill", "5m"),
        *("--threshold", "500", "--on-outlier", hook),
    )
    until((tmp_path / "started").exists)
    sleeper = psutil.Process(int((tmp_path / "started").read_text()))

    assert ended(process, signal.SIGINT) == 0
    assert "--on-outlier was still running" in process.stderr.read()
    assert not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE
    assert records("summary", tmp_path / "kept")[0]["ops"] == 99


@pytest.mark.parametrize(
    ("then", "number", "status"),
    [("exit 7", signal.SIGINT, 7), ("exec sleep 300", signal.SIGTERM, 128 + signal.SIGTERM)],
    ids=["settling", "running"],
)
def test_recording_a_program_ends_with_its_last_lines(start, tmp_path, then, number, status):
    log = recent_log(tmp_path / "access", 5)
    (tmp_path / "line").write_text(result_line(time.time()))
    program = f"cat line >> access; echo written; {then}"
    process = start("record", log, "--dir", "kept", "--settle", "300s", "--", "sh", "-c", program)
    assert process.stdout.readline() == "written\n"
    if status == 7:
        until(lambda: not psutil.Process(process.pid).children())

    assert ended(process, number) == status
    assert records("summary", tmp_path / "kept")[0]["ops"] == 1


@pytest.mark.timeout(60)
def test_the_host_is_sampled_while_a_log_cannot_be_opened(start, tmp_path, leased):
    log = recent_log(tmp_path / "access", 5)
    process = start("watch", log, "--output", "jsonl")
    process.stdout.readline()
    successor = recent_log(tmp_path / "next", 1)
    leased(successor)
    successor.rename(log)

    assert "is blocked" in process.stderr.readline()
    blocked_at = time.time()
    while (row := json.loads(process.stdout.readline()))["epoch"] < blocked_at:
        pass

    assert row["ops"] is None
    assert row["cpu_pct"] is not None
    assert ended(process, signal.SIGTERM) == 0


def test_a_long_backlog_is_recorded_whole_in_little_memory(start, tmp_path):
    log = recent_log(tmp_path / "access", 70_000)
    process = start("record", log, "--dir", "kept", "--backfill", "1d", "--duration", "1s")

    watched, most_bytes = psutil.Process(process.pid), 0
    while process.poll() is None:
        most_bytes = max(most_bytes, watched.memory_info().rss)
        time.sleep(0.05)

    assert (process.returncode, process.stderr.read()) == (0, "")
    assert most_bytes < 120e6
    assert records("summary", tmp_path / "kept")[0]["ops"] == 70_000


def test_a_signal_during_a_catch_up_says_so_and_the_next_run_reads_the_rest(start, tmp_path):
    log = recent_log(tmp_path / "access", 20_000)
    command = ("record", log, "--dir", "kept", "--backfill", "1d")
    process = start(*command)
    until(lambda: any(each.stat().st_size > 2000 for each in tmp_path.glob("kept/*")))

    ended(process, signal.SIGTERM)
    said = process.stderr.read()
    assert ("stopped while catching up" in said, "no input has anything" in said) == (True, False)
    assert start(*command, "--duration", "1s").wait(100) == 0
    assert records("summary", tmp_path / "kept")[0]["ops"] == 20_000
