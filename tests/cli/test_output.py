"""The lines, tables and errors that scripts rely on."""

import csv
import io
import os
import signal
import subprocess
import sys

import pytest

from tests.in_process import refusal
from tests.product import COMMAND, lagscope, records
from tests.simulation import START, Simulation, result_line, stamp

HOSTILE = "=cmd() [/x] \x1b[31m <script>"


@pytest.fixture
def log(tmp_path):
    """START is 2027-01-15T08:00:00Z."""
    path = tmp_path / "access"
    lines = [result_line(START + 0.1, 1), result_line(START + 0.2, 3, result=32)]
    lines += [result_line(START + 2.5, 10, "MODIFY", result=51), result_line(START + 600, 2)]
    path.write_text("".join(lines))
    return path


def test_every_second_is_printed_once_with_zero_apart_from_unknown(log):
    rows = records("replay", log)

    assert [row["epoch"] for row in rows] == list(range(START, START + 601))
    first, quiet, third = ({name: row[name] for name in list(row)[:10]} for row in rows[:3])
    assert list(first.values()) == ["2027-01-15T08:00:00+00:00", START, 2, 1, 0, 2, 1, 1, 3, 3]
    assert list(quiet.values())[2:] == [0, 0, 0, None, None, None, None, None]
    assert third["server_errors"] == 1
    assert rows[0]["gc_pct"] is rows[0]["cpu_pct"] is None


def test_text_csv_and_json_say_the_same(log):
    [wanted, *_] = records("replay", log)
    header, line, *_ = lagscope("replay", log).stdout.splitlines()
    row = next(csv.DictReader(io.StringIO(lagscope("replay", log, "--output", "csv").stdout)))

    assert row == {name: "" if value is None else str(value) for name, value in wanted.items()}
    assert dict(zip(header.split(), line.split(), strict=True)) == {
        name: row[name] or "-" for name in header.split()
    }
    assert len(header) == len(line)


def test_a_gap_of_over_an_hour_is_skipped_and_said(log):
    with log.open("a") as file:
        file.write(result_line(START + 9000) + result_line(START + 9001))

    done = lagscope("replay", log)

    assert len(done.stdout.splitlines()) == 1 + 601 + 2
    assert "skipped from 2027-01-15T08:10:01+00:00 to 2027-01-15T10:30:00+00:00" in done.stderr


@pytest.mark.parametrize(
    ("options", "first", "last"),
    [
        ("--from 2027-01-15T08:00:02Z --to 2027-01-15T08:00:05Z", 2, 4),
        ("--from [15/Jan/2027:08:00:02 --to 15/Jan/2027:08:00:05.000 --tz UTC", 2, 4),
        ("--from 08:01 --to 08:02", 60, 119),
        ("--from 13:31 --to 13:32 --tz Asia/Kolkata", 60, 119),
        ("--from -1m", 541, 600),
        ("--to -10m", 0, 0),
        ("--from 07:00 --to 08:00:02", 0, 1),
        ("--to 09:00", 0, 600),
    ],
)
def test_the_window(log, options, first, last):
    for source, stdin in ((log, b""), ("-", log.read_bytes())):
        rows = records("replay", source, *options.split(), stdin=stdin)
        assert (rows[0]["epoch"] - START, rows[-1]["epoch"] - START) == (first, last)


def test_summary(log):
    [whole], [writes] = records("summary", log), records("summary", log, "--where", "op=MODIFY")

    wanted = {"ops": 4, "errors": 2, "avg_ms": 4, "peak_ms": 10, "gc_total_ms": None}
    assert {name: whole[name] for name in wanted} == wanted
    assert (whole["start"], whole["end"]) == (
        "2027-01-15T08:00:00+00:00",
        "2027-01-15T08:10:01+00:00",
    )
    assert records("summary", log, "--where", "time>2ms time<0.01s")[0]["ops"] == 1
    assert (writes["ops"], writes["unread_lines"]) == (1, 0)


def test_unreadable_lines_are_counted_and_shown(log):
    log.write_text(log.read_text() * 5 + "not a log line\n" * 2)

    assert records("summary", log)[0]["unread_lines"] == 2
    assert "could not read 2 lines" in lagscope("replay", log).stderr


def test_named_servers_each_get_their_seconds(log, tmp_path):
    (tmp_path / "other").write_text(result_line(START + 1, 7))

    rows = records("replay", f"a={log}", f"b={tmp_path / 'other'}")

    assert [(row["server"], row["ops"]) for row in rows[:4]] == [
        ("a", 2),
        ("b", None),
        ("a", 0),
        ("b", 1),
    ]


@pytest.mark.parametrize(
    "options", ["--output csv", "--output text", "--explain", "--output jsonl"]
)
def test_log_text_stays_text(tmp_path, options):
    request = f'{stamp(START + 19)} SEARCH REQ conn=99 op=1 msgID=2 filter="({HOSTILE})"\n'
    server = Simulation(seconds=30, rate=20)
    server.slow(20, 900, conn=99)
    connect = f"{stamp(START)} CONNECT conn=99 from==cmd():1 to=127.0.0.1:389 protocol=LDAP\n"
    (tmp_path / "access").write_bytes((connect + request).encode() + server.log())

    output = lagscope("outliers", tmp_path / "access", *options.split()).stdout

    assert "cmd()" in output
    assert "\x1b" not in output
    if "csv" in options:
        assert not any(
            cell.startswith("=") for row in csv.reader(io.StringIO(output)) for cell in row
        )


@pytest.mark.parametrize("command", ["replay", "watch"])
def test_a_closed_pipe_ends_it_quietly(log, command):
    with subprocess.Popen(
        [*COMMAND, command, log, "--output", "jsonl"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_watching_after_the_last_seconds(tmp_path, number):
    with subprocess.Popen(
        [*COMMAND, tmp_path / "access"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert b"access" in process.stderr.readline(), "a missing file is waited for, visibly"
        assert process.stdout.readline().startswith(b"time")
        process.send_signal(number)
        assert process.stdout.read().endswith(b"\n")
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("replay missing.log", "missing.log"),
        ("replay empty.log", "empty.log"),
        ("replay prose.txt", "prose.txt"),
        ("watch prose.txt", "prose.txt"),
        ("repaly access", "did you mean lagscope replay?"),
        ("replay access --treshold 5", "did you mean --threshold?"),
        ("replay access --since 09:00", "did you mean --from?"),
        ("outliers", "PATH is missing; for example: lagscope outliers"),
        ("replay access --backfill 5m", "an option of watch"),
        ("replay access --from yesterday", "write it like"),
        ("replay access --from -1m --to -2m", "must be before"),
        ("replay access --tz Mars/Olympus", "not a time zone"),
        ("replay access --format opendk", "opendj"),
        ("replay access --for gc.log shift=1s", "matches no argument"),
        ("replay access --for access colour=red", "cannot set"),
        ("replay access --config nowhere.toml", "nowhere.toml"),
        ("watch access --pid me", "process id"),
        ("record --dir recording -- no-such-program", "cannot run no-such-program"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(log, arguments, words):
    log.with_name("empty.log").touch()
    log.with_name("prose.txt").write_text("Call me in the morning.\n" * 50)

    done = lagscope(*arguments.split(), cwd=log.parent)

    assert (done.returncode, done.stdout) == (2, "")
    assert len(done.stderr.splitlines()) == 1
    assert words in done.stderr


def test_record_returns_the_status_of_its_program(tmp_path):
    program = [sys.executable, "-c", "import time; time.sleep(1.2); raise SystemExit(7)"]

    assert lagscope("record", "--dir", tmp_path / "run", "--", *program).returncode == 7
    assert any(row["cpu_pct"] is not None for row in records("replay", tmp_path / "run"))


def test_the_configuration_file_gives_defaults_and_flags_win(log, tmp_path):
    (tmp_path / "lagscope").mkdir()
    config = 'tz = "+02:00"\nbackfill = "5m"\n[replay]\noutput = "csv"\n'
    (tmp_path / "lagscope" / "config.toml").write_text(config)
    environment = {**os.environ, "XDG_CONFIG_HOME": str(tmp_path)}

    assert "\n2027-01-15T10:00:00+02:00," in lagscope("replay", log, env=environment).stdout
    assert records("replay", log, "--tz", "UTC", env=environment)[0]["time"].endswith("+00:00")


def test_piped_use_imports_nothing_heavy(log):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "replay", log],
        capture_output=True,
        text=True,
    )

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "lagscope.collector.replay" in imported
    assert not imported & {
        "textual",
        "rich",
        "psutil",
        "watchdog",
        "asyncio",
        "serial",
        "prometheus_client",
    }


def test_seconds_in_which_nothing_matches_are_zero(log):
    rows = records("replay", log, "--where", "op=BIND")

    assert [row["ops"] for row in rows] == [0] * 601


def test_a_stray_stamp_does_not_stretch_the_summary(tmp_path):
    lines = [result_line(START + tenth / 10) for tenth in range(100)]
    (tmp_path / "access").write_text("".join(lines) + result_line(START + 10**9))

    [summary] = records("summary", tmp_path / "access")

    assert (summary["ops"], summary["end"]) == (101, "2027-01-15T08:00:10+00:00")
    assert "stamped far from" in lagscope("summary", tmp_path / "access").stderr
    assert "such as 2058-09-23T09:46:40" in lagscope("summary", tmp_path / "access").stderr


@pytest.mark.parametrize(("closed", "lines"), [(">&-", 0), ("2>&-", 602), ("<&-", 602)])
def test_closed_standard_streams_do_no_harm(log, closed, lines):
    script = ["sh", "-c", f'exec "$@" {closed}', "sh", *COMMAND, "replay", log]

    done = subprocess.run(script, capture_output=True)

    assert (done.returncode, len(done.stdout.splitlines()), done.stderr) == (0, lines, b"")


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("tpo access --by client", "did you mean lagscope top?"),
        ("stats access", "did you mean lagscope summary?"),
        ("rec access", "did you mean lagscope record?"),
        ("--tz UTC sumary access", "did you mean lagscope summary?"),
        ("--tz UTC summary access", "the command comes before its options"),
        ("version", "did you mean lagscope --version?"),
    ],
)
def test_a_mistyped_command_is_not_waited_for_as_a_log(typed, advice):
    assert advice in refusal(*typed.split())
