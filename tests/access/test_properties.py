"""What must hold for any chunking, any bytes and any client."""

import json
import re
from functools import cache

from hypothesis import given
from hypothesis import strategies as st

from lagscope.parsers.access.redact import redact_line
from tests.access.support import (
    HAS_KERNEL,
    SAMPLES,
    log,
    on_executor,
    opendj,
    parser_for,
    read,
    read_with,
    sample,
    seeded,
)

EXECUTORS = ["portable", "native"] if HAS_KERNEL else ["portable"]
names = st.sampled_from(list(SAMPLES))
chunkings = st.lists(st.integers(1, 40), min_size=1, max_size=5)
SPLINTERS = [
    *(b'"', b"\\", b" ", b"\r", b"\n", b"\0", b"\xff", b"{", b"}", b"[", b"]", b",", b":", b"."),
    *(b"-", b"0", b"9" * 30, b"e9", b"ms", b"null", b" etime=", b" result=", b"conn=7 op=1 "),
]
edits = st.lists(
    st.tuples(
        st.integers(0, 1 << 20),
        st.integers(0, 12),
        st.sampled_from(SPLINTERS) | st.binary(max_size=4),
    ),
    max_size=25,
)


@cache
def lines_of(name):
    return sample(name)[0].splitlines(keepends=True)


def excerpt(name, start, count):
    lines = lines_of(name)
    start %= max(len(lines) - count, 1)
    return b"".join(lines[start : start + count])


def damaged(data, edits):
    for place, length, splinter in edits:
        place = place * 7919 % (len(data) + 1)
        data = data[:place] + splinter + data[place + length :]
    return data + b"\n"


@seeded(80)
@given(names, st.integers(0, 5000), edits, chunkings)
def test_neither_chunking_nor_executor_changes_what_is_read(name, start, edits, chunk_lines):
    intact, options = excerpt(name, start, 60), sample(name)[1]
    data = damaged(intact, edits)
    readings = []
    for executor in EXECUTORS:
        with on_executor(executor):
            for chunking in (None, chunk_lines):
                readings.append(read_with(parser_for(intact, **options), data, chunking))
    assert all(reading == readings[0] for reading in readings)


@seeded(200)
@given(names, st.integers(0, 5000), edits, st.binary(max_size=60))
def test_no_bytes_crash_detection_parsing_seeking_or_redaction(name, start, edits, noise):
    intact, options = excerpt(name, start, 4), sample(name)[1]
    data = noise + b"\n" + damaged(intact, edits)
    parser = parser_for(data, **options) or parser_for(excerpt(name, 0, 20), **options)
    reading = read_with(parser, data)
    assert reading.ops + reading.unread <= data.count(b"\n")
    for line in data.split(b"\n"):
        assert isinstance(parser.time_of(line), float | None)
        assert b"\n" not in redact_line(parser, line, lambda kind, _: kind)


DECOYS = [
    *('"', "\\", " ", "'", "[", "] ", " 9.999", " 99999", " 99999ms", " rt=9.999", '" 500 1 "'),
    *(" etime=99999", " result=80", " resultCode=80", " err=80", " RESULT err=80 tag=101"),
    *(" options=persistent", " requestControls=2.16.840.1.113730.3.4.3", " conn=9 op=9 "),
    *('","duration":99999,"elapsedTime":99999,"x":"', "[01/Jan/2020:00:00:00 +0000] "),
    *("message repeated 9 times: [ ", "Suppressed 9 messages", " 9/9/9/9/99999 500 ", "é\r"),
]
client_texts = st.lists(st.sampled_from(DECOYS), max_size=7).map("".join)


def as_nginx(text):
    return re.sub(r'["\\\r]', lambda found: f"\\x{ord(found[0]):02X}", text)


def as_apache(text):
    return re.sub(r'["\\]', r"\\\g<0>", text)


def web(user, url, agent, tail):
    stamp = "[05/Mar/2024:09:00:01 +0000]"
    return [f'::1 - a{user} {stamp} "GET /{url} HTTP/1.1" 200 5 "{agent}" "{agent}"{tail}']


def search(text):
    return f'base="dc=example" scope=2 filter="(cn=a{text})" attrs="ALL"'


def dn(text):
    return f'"cn=a{as_apache(text)}"'


def json_line(name, marker, text):
    line = next(line for line in lines_of(name) if marker.encode() in line).decode()
    return [line.strip().replace(marker, marker + json.dumps(text)[1:-1])]


# How each server writes what a client sent. Filters keep their quotes; DNs have them escaped.
SERVERS = {
    "opendj": lambda text: [
        opendj(f"SEARCH REQ conn=7 op=1 msgID=2 {search(text)}"),
        opendj(f'SEARCH RES conn=7 op=1 msgID=2 result=0 message="{text}" nentries=1 etime=3'),
    ],
    "opendj combined": lambda text: [
        opendj(f"SEARCH conn=7 op=1 msgID=2 {search(text)} result=0 nentries=1 etime=3"),
        opendj(f"BIND conn=7 op=2 msgID=3 dn={dn(text)} result=49 authDN={dn(text)} etime=3"),
    ],
    "opends 1.0": lambda text: [
        opendj(f"SEARCH conn=7 op=1 msgID=2 {search(text)}"),
        opendj('SEARCH conn=7 op=1 msgID=2 result="Success" nentries=1 etime=3'),
    ],
    "pingdirectory": lambda text: [
        opendj(f"SEARCH RESULT conn=9 op=1 msgID=2 {search(text)} resultCode=0 etime=1.7"),
        opendj(f"BIND RESULT conn=9 op=2 dn={dn(text)} resultCode=0 etime=1.7 authDN={dn(text)}"),
    ],
    "389ds": lambda text: [
        opendj(f"conn=5 op=1 SRCH {search(text)}"),
        opendj(f"conn=5 op=1 RESULT err=0 tag=101 nentries=1 etime=0.003000000 dn={dn(text)}"),
    ],
    "dps": lambda text: [
        opendj(f"- OPERATION  - INFO  - conn=8 op=1 msgid=2 SEARCH {search(text)}"),
        opendj(f'- OPERATION  - INFO  - conn=8 op=1 SEARCH RESPONSE err=0 msg="{text}" etime=4'),
    ],
    "openldap": lambda text: [
        f"Mar  5 09:00:01 ldap1 slapd[8]: conn=1 op=1 SRCH {search(text)}",
        f"Mar  5 09:00:01 ldap1 slapd[8]: conn=1 op=1 SRCH attr={text}",
        f"Mar  5 09:00:01 ldap1 slapd[8]: conn=1 op=1 RESULT tag=97 err=0 text={text}",
    ],
    "nginx": lambda text: web(*[as_nginx(text)] * 3, " 0.012"),
    "nginx rt=": lambda text: web(*[as_nginx(text)] * 3, ' rt=0.012 urt="0.011"'),
    "no latency": lambda text: web(*[as_nginx(text)] * 3, ""),
    "apache": lambda text: web(*[as_apache(text)] * 3, " 12000"),
    "jetty": lambda text: web("", text.replace(" ", "%20"), text, " 12"),
    "jetty taken for apache": lambda text: web("", "", text, " 12"),
    "traefik": lambda text: web("", text.replace(" ", "%20"), text, ' 5 "web" "-" 12ms'),
    "haproxy": lambda text: [
        "::1:4000 [05/Mar/2024:09:00:01.104] www app/a 0/0/1/7/8 200 5 - - ---- 3/3/1/0/0 0/0 "
        + '{{{0}}} "GET /{0} HTTP/1.1"'.format(text.replace('"', "#22"))
    ],
    "envoy": lambda text: [
        f'[2024-02-13T09:30:10.924Z] "GET /{text.replace(" ", "%20")} HTTP/1.1" 200 - 0 5 46 45 '
        f'"{text}" "{text}" "id" "host" "192.0.2.20:8080"'
    ],
    "caddy": lambda text: json_line("caddy-json", "curl/", text),
    "pingds": lambda text: json_line("pingds-json", "(uid=", text),
}


@seeded(60)
@given(client_texts)
def test_no_client_text_changes_a_count_or_an_etime(text):
    for name, write in SERVERS.items():
        options = {"format": "jetty"} if name == "jetty" else {}
        # Unescaped headers could mislead detection, if no honest line were in the sample.
        reading = read_with(parser_for(log(*write(text), *write("")), **options), log(*write(text)))
        assert (name, reading.numbers, reading.unread) == (name, honest(name), 0)
        assert reading.warnings == []


@cache
def honest(name):
    reading = read(log(*SERVERS[name]("")), **({"format": "jetty"} if name == "jetty" else {}))
    assert reading.ops > 0
    return reading.numbers
