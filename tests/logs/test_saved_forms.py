"""However a log was encoded, wrapped or compressed, it gives what the plain file gives."""

import bz2
import gzip
import json
import lzma
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagscope.model.observations import Origin, Source
from lagscope.parsers import encodings
from lagscope.parsers.detect import detect_log
from lagscope.parsers.encodings import Encoding, LineDecoder
from lagscope.parsers.protocol import MAX_LINE_BYTES, LogContext
from lagscope.parsers.request_records import rails_requests
from lagscope.parsers.wrappers import _WRAPPERS
from tests.logs.logs import (
    HOLE,
    T0,
    Watcher,
    gc,
    http,
    ldap,
    notes,
    of_type,
    ops,
    replay,
    seconds,
    stop_ends,
    unread,
    write,
)

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SEEDED = settings(derandomize=True, deadline=None, database=None)
ISO = b"2024-03-05T09:00:00.123456789Z"
SYSLOG = b"Mar  5 09:00:00 host1 server[812]: "


def each_line(wrap):
    return lambda log: b"".join(map(wrap, log.splitlines(keepends=True)))


def prefixed(prefix):
    return each_line(lambda line: prefix + line)


def docker(text, stream="stdout"):
    return json.dumps({"log": text, "stream": stream, "time": ISO.decode()}).encode() + b"\n"


def journal(message, tag="server", micros=T0 * 10**6):
    fields = {"__REALTIME_TIMESTAMP": str(micros), "SYSLOG_IDENTIFIER": tag, "MESSAGE": message}
    return json.dumps(fields).encode() + b"\n"


def halves(compress):
    return lambda log: compress(log[:1001]) + compress(log[1001:])


ENCODED = {
    "crlf": lambda log: log.replace(b"\n", b"\r\n"),
    "cr": lambda log: log.replace(b"\n", b"\r"),
    "bom": lambda log: b"\xef\xbb\xbf" + log,
    "utf-16 from powershell": lambda log: log.replace(b"\n", b"\r\n").decode().encode("utf-16"),
    "utf-16 big-endian": lambda log: ("\ufeff" + log.decode()).encode("utf-16-be"),
    "utf-16 unmarked": lambda log: log.decode().encode("utf-16-le"),
    "hole first": lambda log: HOLE + log,
    "hole within": lambda log: log.replace(b"\n", b"\n" + HOLE, 1),
    "blank lines": lambda log: log.replace(b"\n", b"\n\n"),
}
WRAPPED = {
    "docker": each_line(lambda line: docker(line.decode())),
    "docker pieces": each_line(
        lambda line: docker(line.decode()[:40]) + docker(line.decode()[40:])
    ),
    "cri": prefixed(ISO + b" stdout F "),
    "cri pieces": each_line(
        lambda line: b"%s stdout P %s\n%s stdout F %s" % (ISO, line[:40], ISO, line[40:])
    ),
    "compose": prefixed(b"ldap-1  | "),
    "compose in colour": prefixed(b"\x1b[36mldap_1  |\x1b[0m "),
    "compose with times": prefixed(b"ldap-1  | " + ISO + b" "),
    "kubectl prefix": prefixed(b"[pod/ldap-0/server] "),
    "journal json": each_line(lambda line: journal(line.decode().rstrip("\n"))),
    "journal json as bytes": each_line(lambda line: journal(list(line.rstrip(b"\n")))),
    "journal short-iso": prefixed(b"2024-03-05T09:00:00+0000 host1 server[812]: "),
    "journal short-full": prefixed(b"Tue 2024-03-05 09:00:00 UTC host1 server[812]: "),
    "syslog": prefixed(SYSLOG),
    "syslog without pid": prefixed(b"<134>Mar  5 09:00:00 host1 nginx: "),
    "rfc 5424": prefixed(b'<134>1 2024-03-05T09:00:00.1Z host1 server 812 - [a b="\\]"] '),
}
SAVED = {
    "gzip": gzip.compress,
    "gzip members": halves(gzip.compress),
    "gzip padded": lambda log: gzip.compress(log) + bytes(512),
    "zstd frames": halves(zstd.compress),
    "bzip2 streams": halves(bz2.compress),
    "xz streams": halves(lzma.compress),
    "gzipped utf-16": lambda log: gzip.compress(log.decode().encode("utf-16")),
    "no last newline": lambda log: log[:-1],
}
FORMS = ENCODED | WRAPPED | SAVED


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("log", [ldap(0, 60), http(0, 60)], ids=["ldap", "http"])
def test_an_access_log_gives_the_same_tallies(tmp_path, form, log):
    plain = replay(write(tmp_path / "plain", log))
    changed = replay(write(tmp_path / "changed", FORMS[form](log)))
    assert ops(plain) == 60
    assert seconds(changed) == seconds(plain)
    assert unread(changed) == 0


@pytest.mark.parametrize("form", FORMS)
def test_a_gc_log_gives_the_same_stops(tmp_path, form):
    observations = replay(write(tmp_path / "gc.log", FORMS[form](gc(0, 30))))
    assert stop_ends(observations) == [number + 0.5 for number in range(30)]


@pytest.mark.parametrize("form", ["crlf", "bom", "utf-16 from powershell", "cri pieces", "docker"])
def test_following_a_trickle_gives_the_same_tallies(tmp_path, form):
    saved, path = FORMS[form](ldap(0, 40)), tmp_path / "access"
    with path.open("wb", buffering=0) as file, Watcher(path) as watcher:
        for start in range(0, len(saved), 333):
            file.write(saved[start : start + 333])
            watcher.poll()
    assert seconds(watcher.seen) == seconds(replay(write(tmp_path / "plain", ldap(0, 40))))


def test_gzip_is_read_without_isal(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "isal.isal_zlib", None)
    assert ops(replay(write(tmp_path / "access.gz", halves(gzip.compress)(ldap(0, 900))))) == 900


def test_a_banner_longer_than_the_sample_is_passed(tmp_path):
    banner = b"loading a module, which takes a while\n" * 6000
    assert ops(replay(write(tmp_path / "out.gz", gzip.compress(banner + http(0, 500))))) == 500


def test_a_line_over_the_limit_is_counted_and_the_rest_is_read(tmp_path):
    log = ldap(0, 50) + b"x" * (5 * MAX_LINE_BYTES) + b"\n" + ldap(50, 50)
    observations = replay(write(tmp_path / "access", log))
    assert (ops(observations), unread(observations)) == (100, 1)
    assert "over the limit of 1 MiB" in notes(observations, "unread")[0]


def test_openldap_takes_its_time_from_the_journal(tmp_path):
    message = "conn=1 op={} SEARCH RESULT tag=101 err=0 qtime=0.000015 etime=0.000391 text="
    log = b"".join(journal(message.format(n), "slapd", (T0 + n) * 10**6) for n in range(5))
    observations = replay(write(tmp_path / "journal.json", log))
    assert sorted(seconds(observations)) == list(range(T0, T0 + 5))
    assert of_type(observations, Source)[-1].format == "openldap"


def test_syslog_repeats_are_unfolded_and_dropped_messages_are_told(tmp_path):
    log = (
        prefixed(SYSLOG)(http(0, 10))
        + SYSLOG
        + b"message repeated 4 times: [ %s]\n" % http(9, 1).rstrip()
        + b"Mar  5 09:00:01 host1 systemd-journald[3]: Suppressed 1200 messages from web.service\n"
    )
    observations = replay(write(tmp_path / "syslog", log))
    assert ops(observations) == 14
    assert any("dropped 1,200 messages" in text for text in notes(observations))


def test_pieces_of_two_streams_are_kept_apart(tmp_path):
    def wrap(line):
        return docker(line.decode()[:30]) + docker("oops\n", "stderr") + docker(line.decode()[30:])

    assert ops(replay(write(tmp_path / "json.log", each_line(wrap)(http(0, 20))))) == 20


FRAGMENTS = [b"\n", b"\r\n", b"\0", bytes(20), b"\xef\xbb\xbf", b"\xff", b"word", b"w" * 30]


@SEEDED
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=40).map(b"".join),
    st.lists(st.integers(0, 400), max_size=8),
    st.sampled_from([Encoding(), Encoding("utf-16-le")]),
)
def test_no_cutting_of_the_bytes_changes_the_lines(data, cuts, encoding):
    def decoded(edges):
        decoder = LineDecoder(encoding)
        blocks = [data[start:end] for start, end in zip([0, *edges], [*edges, None], strict=True)]
        pieces = [piece for block in blocks for piece in decoder.push(block)] + decoder.flush()
        lines = b"".join(pieces).replace(b"\xef\xbb\xbf", b"")
        return [line for line in lines.split(b"\n") if line], decoder.take_too_long()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(encodings, "MAX_LINE_BYTES", 64)
        assert decoded(sorted(cuts)) == decoded([])


@SEEDED
@given(st.sampled_from(sorted(WRAPPED)), st.binary(max_size=12), st.integers(0, 200))
def test_damage_to_one_wrapped_line_costs_few_others(form, noise, place):
    good, damaged = WRAPPED[form](http(0, 12)), WRAPPED[form](http(12, 1))
    damaged = damaged[:place] + noise + damaged[place + 3 :] + b"\n"
    parser = detect_log(good, LogContext(Origin("", "log")))
    parser.feed(good + damaged + good)
    assert 23 <= ops(parser.finish()) <= 25


@pytest.mark.parametrize(
    "record", [b"[]", b"1", b'{"log":1,"stream":2,"MESSAGE":null}', b"[" * 9999]
)
def test_json_of_another_shape_is_left_as_it_is(record):
    # Rails's log is mostly the application's own lines, so it keeps only the requests.
    unwrappers = [each.unwrapper() for each in _WRAPPERS if each.unwrapper is not rails_requests]
    assert all(unwrap(record + b"\n") == record + b"\n" for unwrap in unwrappers)


def test_a_gc_log_pasted_with_no_break_spaces_keeps_its_stops(tmp_path):
    pasted = gc(10, 10).decode().replace(" ", "\N{NO-BREAK SPACE}").encode()
    assert len(stop_ends(replay(write(tmp_path / "gc.log", gc(0, 10) + pasted)))) == 20


def test_requests_and_pauses_on_one_standard_output_are_both_read(tmp_path):
    log = WRAPPED["docker"](b"".join(ldap(n * 10, 10) + gc(n, 1) for n in range(20)))
    path = tmp_path / "json.log"
    with Watcher(path) as watcher:
        write(path, log)
        followed = watcher.poll(20)
    for observations in (followed, replay(path)):
        assert (ops(observations), unread(observations)) == (200, 0)
        assert stop_ends(observations) == [number + 0.5 for number in range(20)]
        assert {source.kind for source in of_type(observations, Source)} >= {"access", "gc"}
