import re
from zlib import crc32

import pytest

from lagscope.parsers.access.redact import redact_line
from tests.access.support import SAMPLES, combined, log, opendj, parser_for, read, sample

PRIVATE = re.compile(
    rb"example|user\.\d|Manager|Zo\xc3|nob\xc3|zq0x|192\.0\.2|127\.0\.0|198\.51|203\.0|2001:db8"
    rb"|ldap1|lb1|curl|Mozilla|[?&]r=\d|test user"
)


def pseudonym(kind, text):
    return f"{kind}-{crc32(text.encode())}"


def kind_alone(kind, _):
    return kind.upper()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_redacted_log_has_the_same_numbers_and_nothing_private(name):
    data, options = sample(name)
    lines = data.splitlines(keepends=True)
    data = b"".join(lines[:: len(lines) // 300 | 1] + [line for line in lines if b"9999" in line])
    parser = parser_for(data, **options)
    redacted = b"".join(redact_line(parser, line, pseudonym) for line in data.splitlines(True))
    assert PRIVATE.search(data)
    assert PRIVATE.findall(redacted) == []
    assert read(redacted, **options).numbers == read(data, **options).numbers


@pytest.mark.parametrize(
    ("name", "line", "expected"),
    [
        (
            "opendj",
            'SEARCH REQ conn=7 op=1 base="o=x" filter="(&(cn=a" b=1 "c*)(sn=*))" attrs="cn"',
            'SEARCH REQ conn=7 op=1 base="DN" filter="(&(cn=VALUE*)(sn=*))" attrs="cn"',
        ),
        (
            "opendj",
            'ADD RES conn=7 op=1 result=32 message="no "ann" here" newField=ann etime=3',
            'ADD RES conn=7 op=1 result=32 message="TEXT" newField=TEXT etime=3',
        ),
        (
            "opendj",
            "CONNECT conn=7 from=[2001:db8::5]:40007 to=192.0.2.1:1389",
            "CONNECT conn=7 from=[ADDRESS]:40007 to=ADDRESS:1389",
        ),
    ],
)
def test_the_structure_of_an_ldap_line_stays(name, line, expected):
    assert redact_line(name, opendj(line) + "\r\n", kind_alone) == opendj(expected) + "\r\n"


def test_the_path_of_a_request_stays_and_its_user_host_and_query_go():
    line = combined(" 0.012", "GET http://intra/a/b?pin=1 HTTP/1.1").replace("- - ", "- 4711 ")
    assert redact_line("nginx", line, kind_alone) == (
        'ADDRESS - USER [05/Mar/2024:09:00:01 +0000] "GET http://HOST/a/b?QUERY HTTP/1.1" 200 512 '
        '"-" "HOST" 0.012'
    )


def test_a_line_that_cannot_be_read_is_replaced_whole():
    assert redact_line("opendj", b'password="secret"\n', kind_alone) == b"TEXT\n"


def test_a_replacement_cannot_break_the_line():
    redacted = redact_line("nginx", log(combined(" 0.012")), lambda *_: '" 9.999 "\n')
    assert read(redacted).etimes_ms == [12]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/api/v2/orders/4711/line-items.json", "/api/v2/orders/ID/line-items.json"),
        ("/users/alice/avatar.png", "/users/NAME/avatar.png"),
        ("/reset/kXbTqzLmWvRs", "/reset/NAME"),
        ("/mail/ann%40example.com/203.0.113.9", "/mail/ID/ID"),
        ("/orders/order-17", "/orders/NAME"),
    ],
)
def test_of_a_path_only_the_words_that_any_site_has_stay(path, expected):
    redacted = redact_line("nginx", combined(" 0.012", f"GET {path} HTTP/1.1"), kind_alone)
    assert f'"GET {expected} HTTP/1.1"' in redacted


def test_a_number_stays_only_if_it_is_known_to_measure_something():
    data = log(*[combined(' rt=0.012 uid=471 account="52" 4915177001122 bytes_sent=90000')] * 9)
    redacted = redact_line(parser_for(data), data.splitlines()[0], kind_alone)
    assert redacted.endswith(b' rt=0.012 uid=ID account="TEXT" ID bytes_sent=90000')


def test_a_json_value_is_known_by_its_whole_path_and_unusual_keys_go():
    known = '"time":"2024-03-05T09:00:01Z","method":"GET","uri":"/","status":200,"request_time":0.5'
    private = '"user":{"id":471},"msisdn":[4915,4916],"params":{"ann@example.com":1,"time":"ann"}'
    data = log(*[f"{{{known},{private}}}"] * 9)
    assert redact_line(parser_for(data), data.splitlines()[0], kind_alone).decode() == (
        f'{{{known},"user":{{"id":"ID"}},"NAME":["ID","ID"],"params":{{"NAME":"ID","time":"HOST"}}}}'
    )
