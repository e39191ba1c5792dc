"""The screen in a real terminal. Needs tmux."""

import re
import shlex
import signal
import time

import psutil
import pytest

from lab.processes import wait_for
from lab.tmux import terminal
from tests.e2e.busy_log import busy_log
from tests.e2e.stalling import output_stopped
from tests.product import COMMAND, records

LAGSCOPE = shlex.join(COMMAND)
A_RATE = re.compile(r"throughput.* [1-9]\d*/s")
COLOUR = re.compile(r"\x1b\[(?:\d+;)*[349][0-8](?:;\d+)*m")


@pytest.fixture
def log(tmp_path):
    with busy_log(tmp_path / "access") as written:
        yield written


def in_shell(script, **options):
    """The terminal outlives the command, so that what it left behind can be seen."""
    wrapped = f'before=$(stty -g); {script}; echo "status $?"'
    wrapped += '; [ "$before" = "$(stty -g)" ] && echo modes restored; sleep 200'
    return terminal(["sh", "-c", wrapped], **options)


def assert_left_sane(screen):
    screen.wait_for("status 0")
    screen.wait_for("modes restored")
    flags = [screen.ask(name) for name in ("alternate_on", "mouse_any_flag", "cursor_flag")]
    assert flags == ["0", "0", "1"]


def process_in(screen):
    return psutil.Process(int(screen.ask("pane_pid"))).children()[-1]


def test_a_spike_is_listed_and_dumped_and_the_path_outlives_the_screen(log, tmp_path):
    with in_shell(f"{LAGSCOPE} access", cwd=tmp_path, columns=200) as screen:
        screen.wait_for(A_RATE)
        log.write(time.time(), [4321])
        screen.wait_for(re.compile(r"4\.3 s .*SEARCH"))
        screen.press("Down", "d")
        screen.wait_for("Dumped to")
        screen.press("q")
        assert_left_sane(screen)
        named = re.search(r"dumped to (\S+)", screen.capture())[1]
    assert 4321 in [each["peak_ms"] for each in records("replay", tmp_path / named)]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_leaves_the_terminal_sane(log, number):
    with in_shell(f"{LAGSCOPE} {log.path}") as screen:
        screen.wait_for(A_RATE)
        assert screen.ask("alternate_on") == screen.ask("mouse_any_flag") == "1"
        process_in(screen).send_signal(number)
        assert_left_sane(screen)


def test_a_terminal_that_goes_away_ends_the_run_and_closes_the_recording(log, tmp_path):
    with terminal([*COMMAND, log.path, "--record", tmp_path / "kept"]) as screen:
        screen.wait_for(A_RATE)
        process = psutil.Process(int(screen.ask("pane_pid")))

    def gone():
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(gone, "lagscope to end")
    assert records("summary", tmp_path / "kept")[0]["ops"] > 0


def test_sigterm_ends_it_even_when_the_terminal_takes_no_output(log, tmp_path):
    with terminal([*COMMAND, log.path, "--record", tmp_path / "kept"]) as screen:
        screen.wait_for(A_RATE)
        with output_stopped(screen.ask("pane_tty")):
            screen.type("31" * 50)
            psutil.Process(int(screen.ask("pane_pid"))).terminate()
            assert screen.wait_for_exit() == 1
    assert records("summary", tmp_path / "kept")[0]["ops"] > 0


def test_q_works_and_the_host_is_charted_while_a_log_does_not_open(tmp_path, leased):
    (tmp_path / "access").write_text("a line\n")
    leased(tmp_path / "access")
    with in_shell(f"{LAGSCOPE} access", cwd=tmp_path) as screen:
        screen.wait_for("does not open")
        screen.wait_for(re.compile(r"CPU.*\d+%"))
        screen.press("q")
        assert_left_sane(screen)


def test_a_log_on_standard_input_is_not_taken_for_keys(log):
    with log.path.open("ab") as file:
        file.write(b"q q q \xff\xfe\n")
    with in_shell(f"cat {log.path} | {LAGSCOPE} replay -") as screen:
        screen.wait_for("OpenDJ 1 unread")
        screen.press("?")
        screen.wait_for("move the cursor")
        screen.press("C-c")
        assert_left_sane(screen)


def test_a_followed_pipe_and_redirected_errors(log):
    with terminal(["sh", "-c", f"tail -f {log.path} | {LAGSCOPE} - 2>/dev/null"]) as screen:
        screen.wait_for(A_RATE)
        screen.press("Space")
        screen.wait_for("PAUSED")


def test_a_file_that_does_not_exist_yet_is_waited_for_visibly(tmp_path):
    with terminal([*COMMAND, "access"], cwd=tmp_path) as screen:
        screen.wait_for(re.compile(r"NO LOG +waiting"))
        with busy_log(tmp_path / "access", past_s=0):
            screen.wait_for(A_RATE)


def test_the_demo_plays_and_follows_a_resize():
    with terminal([*COMMAND, "demo"], columns=80, rows=24) as screen:
        first = screen.wait_for(re.compile(r"(?s)RECORDED ▶.*\d+ outliers?"))
        screen.wait_until(lambda now: now.splitlines()[2] != first.splitlines()[2])
        screen.resize(250, 60)
        screen.wait_until(lambda now: re.search(r"(?m)^ \d{4}-.{242}─$", now) and "q quit" in now)
        screen.tmux("send-keys", "-H", "e9")  # é from a Latin-1 keyboard
        screen.press("1", "q")
        assert screen.wait_for_exit() == 0


def test_the_mouse_moves_the_cursor_and_zooms(log):
    with terminal([*COMMAND, log.path]) as screen:
        screen.wait_until(lambda now: A_RATE.search(now) and "loading" not in now)
        screen.type("\x1b[<0;100;6M\x1b[<0;100;6m")
        screen.wait_for(re.compile(r"(?m)^.{99}▲"))
        screen.type("\x1b[<65;100;6M")
        screen.wait_for("2 s a cell")


@pytest.mark.parametrize(
    ("environment", "options", "coloured", "plain"),
    [
        ({}, [], True, False),
        ({"NO_COLOR": "1"}, [], False, False),
        ({"TERM": "xterm", "COLORTERM": ""}, [], True, False),
        ({}, ["--ascii"], True, True),
        ({"LC_ALL": "C"}, [], True, True),
    ],
)
def test_colours_and_characters_suit_the_terminal(environment, options, coloured, plain):
    variables = [f"{name}={value}" for name, value in environment.items()]
    with terminal(["env", "-u", "NO_COLOR", *variables, *COMMAND, "demo", *options]) as screen:
        assert screen.wait_for(re.compile(r"(?s)throughput.*q quit")).isascii() is plain
        drawn = screen.capture(colours=True)
        assert bool(COLOUR.search(drawn)) is coloured
        assert not re.search(r"[34]8;[25];", drawn)
