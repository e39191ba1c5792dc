"""Format strings, and declarations in TOML."""

import re
import tomllib
from pathlib import Path

import pytest

from lagscope.model.errors import UsageError
from tests.access.support import NINE_O_ONE, combined, log, parser_for, read

CLF = "[05/Mar/2024:09:00:01 +0000]"
# Each is a GET of /a that took 250 ms, and ended this long after 09:00:01.
FORMAT_STRINGS = [
    (
        "nginx",
        "$msec|$status|${request_time}s|$request",
        f"{NINE_O_ONE}.500|200|0.250s|GET /a",
        0.5,
    ),
    (
        None,
        "log_format m '[$time_local] $request_method $uri '\n '$upstream_response_time $status';",
        f"{CLF} GET /a 0.100, 0.100 : 0.050 200",
        0,
    ),
    ("apache", r'LogFormat "%t \"%r\" %>s %T/%D" timed', f'{CLF} "GET /a" 200 0/250000', 0.25),
    (
        "apache",
        "%{end:%d.%m.%Y %T}t.%{end:msec_frac}t %{%z}t %m %U%q %s %{ms}T",
        "05.03.2024 10:00:01.500 +0100 GET /a 200 250",
        0.5,
    ),
    ("apache", "%{usec}t %r %s %D", f"{NINE_O_ONE}500000 GET /a HTTP/1.1 200 250000", 0.75),
    (
        "apache",
        '{"time":"%{%Y-%m-%dT%T}t.%{msec_frac}tZ","req":"%r","agent":"%{User-Agent}i","us":%D}',
        r'{"time":"2024-03-05T09:00:01.500Z","req":"GET /a","agent":"\",\"us\":9}","us":250000}',
        0.75,
    ),
    ("tomcat9", "%t &quot;%r&quot; %s %T", f'{CLF} "GET /a" 200 0.250', 0),
    (
        "tomcat10",
        "%{begin:yyyy-MM-dd'T'hh:mm:ss.SSS a XXX}t %m %U %s %D",
        "2024-03-05T09:00:01.500 PM +12:00 GET /a 200 250000",
        0.75,
    ),
    (
        "jetty",
        '%{dd/MMM/yyyy:HH:mm:ss.SSS ZZZ|GMT}t "%r" %s %{ms}T "%{User-Agent}i"',
        '[05/Mar/2024:09:00:01.500 +0000] "GET /a" 200 250 "x" 200 9 "y\\"',
        0.75,
    ),
    (
        None,
        "%ci:%cp [%tr] %ST %Tr/%Ta %{+Q}r",
        'Mar  5 09:00:02 lb1 haproxy[9]: ::1:4000 [05/Mar/2024:09:00:01.500] 200 9/250 "GET /a',
        0.75,
    ),
    (
        None,
        "%START_TIME(%s.%3f)% %REQ(:METHOD)% %REQ(:PATH)% %RESPONSE_CODE% %DURATION%\\n",
        f"{NINE_O_ONE}.500 GET /a 200 250",
        0.75,
    ),
]
DECLARATIONS = [
    (
        'template = "{stamp} {} {kind} {target} -> {result} in {etime}ms"',
        "w1 GET /a -> 200 in 250ms",
    ),
    (
        'keys = { stamp = "at", etime = "took", kind = "verb", target = "url", result = "code" }',
        'note="took=9 code=500" code=200 url="/a" took=0.25s verb=GET',
    ),
    (
        r"rules = [{ pattern = '{stamp} (?P<request>{kind} \S+) (?P<n>x)(?P=n) {etime}' }]",
        "GET /a xx 250",
    ),
]


@pytest.mark.parametrize(("name", "text", "line", "end"), FORMAT_STRINGS)
def test_a_format_string_is_read_in_its_servers_dialect(name, text, line, end, executor):
    reading = read(log(line), format=name, log_format=text)
    [operation] = reading.slowest
    assert (operation.kind, operation.target, reading.etimes_ms) == ("GET", "/a", [250])
    assert operation.end == NINE_O_ONE + end


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"log_format": "$status $request_time"}, "no time stamp"),
        ({"log_format": "%{%G}t %s"}, "time directive %G"),
        ({"log_format": "%t %{min}T"}, "no known unit"),
        ({"log_format": "%t", "format": "opendj"}, "cannot be used with --format opendj"),
    ],
)
def test_a_format_string_that_cannot_work_says_why(options, complaint):
    with pytest.raises(UsageError, match=complaint):
        parser_for(log(combined()), **options)


@pytest.mark.parametrize(("layout", "rest"), DECLARATIONS, ids=["template", "keys", "rules"])
def test_a_declared_text_format(layout, rest, executor):
    stamp = "at=" * layout.startswith("keys") + "05.03.2024-09:00:01,500"
    declaration = f'unit = "ms"\ntime_format = "%d.%m.%Y-%T,%f"\nignore = "#"\n{layout}'
    reading = read(log("# started", f"{stamp} {rest}"), format="my.toml", declaration=declaration)
    [operation] = reading.slowest
    assert (operation.kind, operation.target, reading.etimes_ms) == ("GET", "/a", [250])
    assert (operation.end, reading.unread) == (NINE_O_ONE + 0.5, 0)


def test_a_declared_json_format_with_nested_and_dotted_keys(executor):
    declaration = """
        protocol = "ldap"
        unit = "us"
        stamp = "start"
        json = { stamp = "t", kind = "ldap.op", result = "ldap.rc", etime = "time.spent" }
    """
    line = f'{{"time.spent": 250000, "ldap": {{"rc": 51, "op": "bind"}}, "t": {NINE_O_ONE}900}}'
    tally = read(log(line), format="my.toml", declaration=declaration).seconds[NINE_O_ONE + 1]
    assert (tally.kinds["BIND"][:3], tally.slowest[0].etime_ns) == ((1, 1, 1), 250_000_000)


@pytest.mark.parametrize(
    ("declaration", "complaint"),
    [
        ("template = ", "not valid TOML"),
        ('templat = "{stamp}"', "unknown key 'templat'"),
        ('template = "{stamp} {etime}"', "say what etime is measured in"),
        ('template = "{stamp} {latency}"', "unknown field 'latency'"),
        ('template = "{stamp}"\nunit = "min"', "unit cannot be 'min'"),
        ('template = "{kind}"', "no time stamp"),
        ('json = { result = "code" }', "name the key of the time stamp"),
        ("rules = [{ pattern = '{stamp} (' }]", "not a regular expression"),
        ('title = "Mine"', "exactly one of"),
    ],
)
def test_a_faulty_declaration_names_the_file_and_the_fault(declaration, complaint):
    with pytest.raises(UsageError, match=rf"my\.toml.*{complaint}"):
        parser_for(log(combined()), format="my.toml", declaration=declaration)


def test_each_declaration_in_the_manual_reads_the_line_shown_with_it():
    manual = (Path(__file__).parents[2] / "docs" / "formats.md").read_text()
    examples = re.findall(r"```toml\n# (.*?)\n(.*?)```", manual, re.DOTALL)
    assert len(examples) == manual.count("```toml") > 0
    for line, declaration in examples:
        reading = read(log(line), format="my.toml", declaration=declaration)
        assert reading.etimes_ms == [12], tomllib.loads(declaration)
