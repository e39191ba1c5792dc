import json
import subprocess
import sys

import pytest

from lagscope.model.errors import UsageError
from lagscope.model.observations import Origin
from lagscope.parsers.access import format_names, kernel_name
from lagscope.parsers.detect import detect_log
from lagscope.parsers.protocol import LogContext
from tests.access.support import (
    NINE_O_ONE,
    combined,
    log,
    on_executor,
    opendj,
    parser_for,
    read,
    read_with,
    result,
    sample,
)

OTHER_LOGS = [
    "[2024-03-05T09:00:01.204+0000][1.2s][info][gc] GC(0) Pause Young (Normal) 24M->4M(256M) 3.1ms",
    "2024-03-05T09:00:01.204+0000: 1.2: Total time for which application threads were stopped: 0.1",
    "# hostname;interval;timestamp;CPU;%user",
    "[05/Mar/2024:09:00:01 +0000] category=CORE severity=NOTICE msgID=135 msg=The server started",
    "[05/Mar/2024:09:00:01.642039601 +0000] - INFO - main - 389-Directory/2.3.1 starting up",
    "Mar  5 09:00:01 web1 sshd[812]: Accepted publickey for root",
    '{"level":"info","ts":1709629202.5,"logger":"tls","msg":"some other event"}',
]
WRAPPERS = [
    lambda line: f"Mar  5 09:00:04 web1 server[917]: {line}",
    lambda line: f"<14>1 2024-03-05T09:00:04Z web1 server 917 - - {line}",
    lambda line: f"2024-03-05T09:00:04.123456789Z stdout F {line}",
    lambda line: f"web-1  | {line}",
    lambda line: json.dumps(
        {"log": f"{line}\n", "stream": "stdout", "time": "2024-03-05T09:00:04Z"}
    ),
]


@pytest.mark.parametrize("name", [None, *format_names()])
def test_other_kinds_of_log_are_not_taken_even_when_a_format_is_named(name):
    assert [line for line in OTHER_LOGS if parser_for(log(line), format=name)] == []


@pytest.mark.parametrize("name", ["opendj-text", "nginx-rt-kv", "envoy", "openldap-stats"])
def test_a_wrapper_is_taken_off_rather_than_read_as_more_fields(name):
    lines = sample(name)[0].decode().splitlines()[3:30]
    for wrap in WRAPPERS:
        wrapped = log(*map(wrap, lines))
        parser = detect_log(wrapped, LogContext(Origin("", "access")))
        assert parser.unwrapped(wrapped) == log(*lines)
        assert parser.source.format == parser_for(log(*lines)).source.format


def test_an_unknown_format_name_lists_the_valid_ones():
    with pytest.raises(UsageError, match=r"'ngnix'.*389ds.*nginx.*tomcat10"):
        parser_for(log(combined()), format="ngnix")


def test_banners_and_blank_lines_are_passed_over_and_the_rest_is_counted_as_unread(executor):
    lines = ["-- Logs begin at Tue 2024-03-05 --", "", "  ", "half a li", result(3), "\x1b[2J"]
    parser = parser_for(log(*lines))
    parser.feed(log(*lines))
    [note] = [note for note in parser.finish() if getattr(note, "lines", 0)]
    assert (note.kind, note.lines) == ("unread", 2)
    assert note.text == "half a li"


@pytest.mark.parametrize(
    ("tail", "options", "title", "etime_ms", "flag"),
    [
        (" 0.012", {}, "nginx", 12, "--log-format"),
        (' "-" rt=0.012 urt="0.011" 77', {}, "nginx", 12, None),
        (' "-" "0.012"', {}, "nginx", 12, "--log-format"),
        (" 12000", {}, "Apache httpd", 12, "--format tomcat9"),
        (" 12", {"format": "jetty"}, "Jetty", 12, "--etime-unit us"),
        (" 12", {"format": "tomcat9"}, "Tomcat 9", 12, None),
        (" 12", {"format": "tomcat10"}, "Tomcat 10 or later", 0.012, None),
        (" 12", {"etime_unit": "ms"}, "Common or combined log", 12, None),
        (" 12", {}, "Common or combined log", 12, "--format tomcat9"),
    ],
)
def test_look_alike_lines_state_what_was_assumed(tail, options, title, etime_ms, flag):
    reading = read(log(combined(tail)), **options)
    assert (reading.source.title, reading.etimes_ms) == (title, [etime_ms])
    assert [flag in text for text in reading.source.assumptions] == [True] * bool(flag)


def test_a_quoted_number_on_some_lines_only_is_a_clients_text():
    reading = read(log(combined(' "0.012"'), combined(' "192.0.2.7"')))
    assert (reading.ops, reading.etimes_ms) == (2, [])


def test_a_log_without_latency_names_the_setting_and_notices_when_it_is_added(executor):
    before = log(combined())
    source = read(before).source
    assert source.etime_step_ms is None
    assert "$request_time" in source.advice[0]
    after = read_with(parser_for(before), before + log(combined(" 0.250")), [1])
    assert (after.ops, after.etimes_ms) == (2, [250])
    assert (after.source.title, after.source.etime_step_ms, after.source.advice) == ("nginx", 1, ())


def test_buffering_and_whole_second_etimes_come_with_their_remedies():
    source = read(sample("dsee-whole-seconds")[0]).source
    assert (source.buffer_s, source.etime_step_ms) == (30, 1000)
    assert "131072" in source.advice[0]
    assert "buffering-enabled:off" in source.advice[1]


@pytest.mark.parametrize("chunk_lines", [[1], [2], [1000]])
@pytest.mark.parametrize(
    ("etimes", "peak_ms"),
    [([507_111] * 300, 0.507111), ([507_111], 0.507111), ([31_000] * 40 + [0], 31_000)],
    ids=["nanoseconds", "one result", "milliseconds after a long pause"],
)
def test_the_unit_is_judged_when_the_first_results_come(etimes, peak_ms, chunk_lines, executor):
    opening = log(opendj("CONNECT conn=7 from=192.0.2.10:40007 to=192.0.2.1:1389 protocol=LDAP"))
    reading = read_with(parser_for(opening), opening + log(*map(result, etimes)), chunk_lines)
    assert (reading.ops, reading.etimes_ms[0]) == (len(etimes), peak_ms)
    assert any("nanoseconds" in text for text in reading.source.assumptions) == (peak_ms < 1)


def test_a_followed_log_does_not_sit_on_its_only_result(executor):
    parser = parser_for(log(result(507_111)), following=True)
    parser.feed(log(result(507_111)), arrived=NINE_O_ONE + 0.2)
    _, block, coverage = parser.drain()
    [tally] = block.tallies()
    assert tally.slowest[0].etime_ns == 507_111
    assert (coverage.start, coverage.end, parser.clock) == (NINE_O_ONE, NINE_O_ONE + 1, NINE_O_ONE)


def test_a_unit_changed_on_the_running_server_is_pointed_out(executor):
    later = [result(507_111, time="09:00:02")] * 9
    [warning] = read(log(result(1), *later)).warnings
    assert "--etime-unit" in warning


@pytest.mark.parametrize(
    ("duration", "etime_ms"), [("0.00631", 6.31), ('"6.31ms"', 6.31), ("6310000", 6.31)]
)
def test_caddy_durations_are_read_in_each_of_its_styles(duration, etime_ms, executor):
    line = (
        '{"level":"info","ts":"2024-03-05T09:00:01.5Z","logger":"http.log.access","msg":"handled '
        f'request","request":{{"method":"GET","uri":"/a"}},"duration":{duration},"status":200}}'
    )
    reading = read(log(line, OTHER_LOGS[-1]))
    assert (reading.etimes_ms, reading.unread) == ([etime_ms], 0)


@pytest.mark.parametrize(
    ("record", "title", "end"),
    [
        (
            {"start_time": "2024-03-05T09:00:00.900Z", "method": "GET", "path": "/a"}
            | {"response_code": 200, "response_flags": "-", "duration": 250},
            "Envoy JSON",
            0.15,
        ),
        (
            {
                "@timestamp": "2024-03-05T10:00:01+01:00",
                "url": {"path": "/a"},
                "duration_us": 250000,
            }
            | {"http": {"request": {"method": "GET"}, "response": {"status_code": 200}}},
            "JSON access log",
            0,
        ),
    ],
)
def test_freely_named_json_keys_are_recognised(record, title, end, executor):
    reading = read(log(json.dumps(record)))
    [operation] = reading.slowest
    assert (reading.source.title, operation.request, reading.etimes_ms) == (title, "GET /a", [250])
    assert operation.end == pytest.approx(NINE_O_ONE + end, abs=1e-4)


def test_the_kernel_can_be_switched_off():
    with on_executor("portable"):
        assert kernel_name() == "portable"


def test_without_the_kernel_logs_are_still_read():
    script = (
        "import sys; sys.modules['lagscope.parsers.access._kernel'] = None\n"
        "from lagscope.parsers.access import detect_access, kernel_name\n"
        "from lagscope.parsers.protocol import LogContext\n"
        f"line = {log(result(3))!r}\n"
        "parser = detect_access(line, LogContext(None)); parser.feed(line)\n"
        "print(kernel_name(), next(iter(parser.finish()[1].tallies())).slowest[0].etime_ns)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "portable 3000000\n"
