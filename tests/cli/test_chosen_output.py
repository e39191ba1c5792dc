"""--interval, --fields and --output brief."""

import csv
import io
from collections import defaultdict
from math import ceil
from statistics import fmean, pstdev

import pytest

from lagscope.cli.fields import fields_of
from lagscope.outputs.brief.layout import short_duration, width_of
from tests.in_process import output, refusal, rows
from tests.simulation import START, Simulation, result_line, stamp
from tests.top.shop import requests

LONG_NAME = "a-server-with-a-very-long-name.example.com"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """With a minute in which nothing was logged."""
    made = [each for n, each in enumerate(requests(seconds=400, rate=8)) if not 700 < n < 1800]
    path = tmp_path_factory.mktemp("shop") / "access.log"
    path.write_text("".join(each.line for each in made))
    return path, made


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """One slow search, with a long filter of wide characters, and counters for half of the time."""
    server = Simulation(seconds=60, rate=20)
    server.slow(40, 900, conn=99, extra="unindexed ")
    search = f'SEARCH REQ conn=99 op=1 msgID=2 base="dc=example" filter="(cn={"名前" * 50})"'
    folder = tmp_path_factory.mktemp("directory")
    (folder / "access").write_bytes(f"{stamp(START + 39)} {search}\n".encode() + server.log())
    counters = [f"db;1;{START + n + 1};-1;{n}.00;0.00;{100 - n}.00\n" for n in range(30)]
    header = "# hostname;interval;timestamp;CPU;%user;%iowait;%idle\n"
    (folder / "sar.csv").write_text(header + "".join(counters))
    return folder


@pytest.mark.parametrize("interval_s", [7, 60, 7200])
def test_an_interval_has_the_figures_of_its_requests(shop, interval_s):
    path, made = shop
    by_interval = defaultdict(list)
    for each in made:
        by_interval[each.epoch - each.epoch % interval_s].append(each)

    printed = rows("replay", path, "--interval", f"{interval_s}s", "--tz", "UTC")

    assert [row["epoch"] for row in printed] == list(
        range(min(by_interval), max(by_interval) + 1, interval_s)
    )
    assert sum(row["seconds"] for row in printed) == 400
    for row in printed:
        inside = by_interval[row["epoch"]]
        times = sorted(each.ms for each in inside)
        assert (row["ops"], row["errors"]) == (len(times), sum(e.status >= 500 for e in inside))
        wanted = [None] * 5
        if times:
            p50, p99 = (times[ceil(share * len(times)) - 1] for share in (0.5, 0.99))
            wanted = [fmean(times), pstdev(times), p50, p99, times[-1]]
        names = ("avg_ms", "stddev_ms", "p50_ms", "p99_ms", "peak_ms")
        assert [row[name] for name in names] == pytest.approx(wanted, abs=0.001)


def test_unknown_seconds_are_left_out_of_an_interval(directory):
    printed = rows("replay", directory / "access", directory / "sar.csv", "--interval", "20s")

    assert [row["cpu_pct"] for row in printed] == [9.5, 24.5, None]
    assert {row["gc_pct"] for row in printed} == {None}


def test_days_run_from_midnight_to_midnight_when_the_clocks_change(tmp_path):
    first = 1_806_102_000  # 2027-03-27 00:00 in Paris
    lines = [result_line(first + half_hour * 1800) for half_hour in range(2 * (24 + 23 + 2))]
    (tmp_path / "access").write_text("".join(lines))

    days = rows("replay", tmp_path / "access", "--interval", "1d", "--tz", "Europe/Paris")

    assert [(day["time"], day["ops"]) for day in days] == [
        ("2027-03-27T00:00:00+01:00", 48),
        ("2027-03-28T00:00:00+01:00", 46),
        ("2027-03-29T00:00:00+02:00", 4),
    ]


@pytest.mark.parametrize("form", ["text", "csv"])
def test_an_interval_keeps_the_columns(shop, form):
    usual, merged = (
        output("replay", shop[0], "--output", form, *more).splitlines()[0]
        for more in ((), ("--interval", "1m"))
    )
    assert merged == usual


@pytest.mark.parametrize(
    ("command", "fields"),
    [
        ("replay", "peak_ms,time,ops"),
        ("replay --interval 10s", "ops,epoch"),
        ("outliers", "request,peak_ms"),
        ("summary", "p99_ms,ops"),
        ("top", "ops,key"),
        ("compare --split -30s", "verdict,metric"),
        ("compare --split -30s --by op", "after_ops,key"),
    ],
)
def test_chosen_fields_are_those_of_the_whole_output(directory, command, fields):
    line, names = [*command.split(), directory / "access"], fields.split(",")
    wanted = [[(name, row[name]) for name in names] for row in rows(*line)]
    line += ["--fields", fields]

    assert wanted
    assert [list(row.items()) for row in rows(*line)] == wanted
    as_text = [[(name, "" if it is None else str(it)) for name, it in row] for row in wanted]
    table = csv.DictReader(io.StringIO(output(*line, "--output", "csv")))
    assert [list(row.items()) for row in table] == as_text
    header, *lines = output(*line).splitlines()
    assert (header.split(), len(lines)) == (names, len(wanted))


@pytest.mark.parametrize("command", ["replay", "outliers", "summary", "top"])
def test_every_field_can_be_chosen(directory, command):
    assert rows(command, directory / "access")[0].keys() <= set(fields_of(command))


@pytest.mark.parametrize(
    "command",
    [
        "replay",
        "replay --interval 1m",
        "outliers",
        "outliers --explain",
        "outliers --fields start,end,peak_ms,request",
        "summary",
        "top --by all",
        "compare --split -30s",
        "compare --split -30s --by shape",
    ],
)
def test_brief_lines_fit_80_columns(directory, command):
    paths = [f"{LONG_NAME}={directory / name}" for name in ("access", "sar.csv")]

    lines = output(*command.split(), *paths, "--output", "brief").splitlines()

    assert len(lines) > 1
    assert max(map(width_of, lines)) <= 80


def test_a_brief_outlier_is_one_line_that_names_its_request(directory):
    _, line = output("outliers", directory / "access", "--output", "brief").splitlines()

    assert "900ms" in line
    assert "SEARCH (cn=名前名前" in line


def test_brief_seconds_have_columns_only_for_what_is_known(directory):
    def header(*names):
        text = output("replay", *(directory / name for name in names), "--output", "brief")
        return text.splitlines()[0].split()[1:]

    assert header("access") == ["ops/s", "errors", "median", "p99", "peak", "stall"]
    assert header("sar.csv") == ["cpu"]


def test_a_brief_summary_speaks_of_requests_and_names_the_errors(shop):
    path, made = shop
    failed = [each.status for each in made if each.status >= 500]

    text = " ".join(output("summary", path, "--output", "brief").split())

    assert f"Requests {len(made):,} " in text
    assert "Response time median" in text
    assert f"502 Bad Gateway ({failed.count(502)} times)" in text


def test_short_durations_fit_their_column():
    assert max(len(short_duration(1.07**power / 1000)) for power in range(420)) == 6
    examples = [short_duration(ms) for ms in (0, 0.21, 999.6, 20_702)]
    assert examples == [
        "0ms",
        "0.21ms",
        "1s",
        "20.7s",
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("replay --fields ops,p99", "did you mean p99_ms?"),
        ("top --fields colour", "it has key, ops,"),
        ("replay --fields ,", "at least one field"),
        ("replay --interval 500ms", "whole number of seconds"),
        ("replay --interval 1m --output tui", "leave out --output tui"),
        ("summary --interval 1m", "an option of watch, replay"),
    ],
)
def test_a_wrong_choice_is_explained(directory, options, words):
    assert words in refusal(*options.split(), directory / "access")
