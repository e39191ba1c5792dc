"""What counts as an operation, and what is known about it."""

import pytest

from lagscope.model.where import Where
from lagscope.parsers.access.plan import MOST_PENDING_REQUESTS
from tests.access.support import (
    NINE_O_ONE,
    combined,
    log,
    opendj,
    parser_for,
    read,
    read_with,
    result,
    sample,
    slapd,
)

PSEARCH = "2.16.840.1.113730.3.4.3"
CONNECT = opendj("CONNECT conn=7 from=192.0.2.10:40007 to=192.0.2.1:1389 protocol=LDAP")
ASKED = 'base="dc=example" scope=sub filter="(uid=user.4)" attrs="ALL"'


def request(op=1, conn=7, tail=""):
    return opendj(f"SEARCH REQ conn={conn} op={op} msgID={op + 1} {ASKED}{tail}")


def test_a_slow_result_finds_its_request_and_client_across_chunks(executor):
    gone = opendj('DISCONNECT conn=7 reason="Client Disconnect"')
    data = log(CONNECT, request(), request(conn=8), result(1, conn=8), gone, result(900))
    slow, fast = read_with(parser_for(data), data, [1]).slowest
    assert (slow.request, slow.request_line) == (f"SEARCH {ASKED}", request())
    assert (slow.client, slow.connection, slow.result) == ("192.0.2.10", "7", 0)
    assert (slow.target, slow.shape, slow.line) == ("dc=example", "SEARCH (uid=?)", result(900))
    assert fast.client is None


def test_the_five_slowest_are_kept_with_ties_in_file_order(executor):
    etimes = [0, 5, 9, 5, 5, 2, 5, 5]
    tally = read(log(*(result(ms, op) for op, ms in enumerate(etimes)))).seconds[NINE_O_ONE]
    assert [kept.line for kept in tally.slowest] == [
        result(etimes[op], op) for op in (2, 1, 3, 4, 6)
    ]
    assert tally.first.line == result(0, 0)


def test_everyday_errors_are_told_from_the_servers(executor):
    codes = [0, 5, 6, 10, 14, 32, 49, 4711, 1, 51, 52, 80]
    kinds = read(log(*(result(1, code=code) for code in codes))).seconds[NINE_O_ONE].kinds
    assert kinds["SEARCH"][:3] == (12, 7, 4)


@pytest.mark.parametrize("name", ["opendj-text", "opendj-json", "389ds", "openldap-stats"])
def test_kinds_have_the_same_names_on_every_directory_server(name):
    kinds = {kind for tally in read(sample(name)[0]).seconds.values() for kind in tally.kinds}
    expected = {"SEARCH", "BIND", "MODIFY", "ADD", "DELETE", "MODIFYDN", "COMPARE", "EXTENDED"}
    assert kinds - {"ABANDON"} == expected


def test_made_up_methods_share_one_kind(executor):
    requests = ["GET / HTTP/1.1", "GETX / HTTP/1.1", r"\x16\x03\x01", "", "PROPFIND / HTTP/1.1"]
    kinds = read(log(*(combined(request=text) for text in requests))).seconds[NINE_O_ONE].kinds
    assert {name: kind.ops for name, kind in kinds.items()} == {"GET": 1, "OTHER": 4}


LASTING = {
    "opendj": [
        result(1),
        request(2, tail=f" requestControls=1.2.3,{PSEARCH}"),
        result(9_000_000, 2),
    ],
    "opendj combined": [
        result(1),
        opendj(f"SEARCH conn=7 op=2 msgID=3 {ASKED} requestControls={PSEARCH} result=0 etime=9000"),
    ],
    "389ds": [
        opendj("conn=5 op=1 RESULT err=0 tag=101 nentries=1 etime=0.001000000"),
        opendj(f"conn=5 op=2 SRCH {ASKED} options=persistent"),
        opendj("conn=5 op=2 RESULT err=0 tag=101 nentries=1 etime=9000.000000000"),
    ],
    "pingdirectory": [
        opendj(f"SEARCH RESULT conn=9 op=1 msgID=2 {ASKED} resultCode=0 etime=1.0"),
        opendj(f'SEARCH RESULT conn=9 op=2 requestControls="{PSEARCH}" resultCode=0 etime=9000.0'),
    ],
    "websocket": [combined(" 0.001"), combined(" 9000.000", status=101)],
}


@pytest.mark.parametrize("name", LASTING)
def test_what_stays_open_by_design_is_counted_but_not_timed(name, executor):
    reading = read(log(*LASTING[name]))
    assert (reading.ops, reading.etimes_ms, reading.unread) == (2, [1], 0)


@pytest.mark.parametrize(
    "lines",
    [
        [result(1), request(conn=-1), result(50, conn=-1)],
        [
            opendj("conn=5 op=1 RESULT err=0 tag=101 nentries=1 etime=0.001"),
            opendj("conn=5 (Internal) op=2(1)(1) RESULT err=0 tag=48 nentries=1 etime=0.05"),
            opendj("conn=Internal(0) op=0(1)(1) RESULT err=0 tag=48 nentries=1 etime=0.05"),
            opendj("conn=5 op=2 ABANDON targetop=1 msgid=2 nentries=0 etime=0.05"),
        ],
        [
            opendj("ADD RESULT conn=9 op=1 msgID=2 resultCode=0 etime=1.0"),
            opendj('ADD RESULT conn=-4 op=1 msgID=2 origin="replication" resultCode=0 etime=50.0'),
            opendj("ADD ASSURANCE-COMPLETE conn=9 op=1 msgID=2 resultCode=0 etime=50.0"),
        ],
    ],
    ids=["opendj", "389ds", "pingdirectory"],
)
def test_the_servers_own_work_is_left_out(lines, executor):
    reading = read(log(*lines))
    assert (reading.ops, reading.etimes_ms, reading.unread) == (1, [1], 0)


def test_fields_may_follow_etime(executor):
    [operation] = read(log(result(3) + ' qtime=1 bindDN="cn=a etime=9"')).slowest
    assert (operation.etime_ns, operation.queue_ns) == (3_000_000, 1_000_000)


def test_queue_time_and_unindexed_searches_are_noted():
    slowest = read(sample("389ds")[0]).slowest[0]
    assert (slowest.queue_ns, slowest.unindexed) == (628_990, True)
    assert read(sample("opendj-combined")[0]).slowest[0].unindexed
    claim = opendj('SEARCH conn=7 op=1 msgID=2 filter="(cn=a unindexed b)" result=0 etime=1')
    assert not read(log(claim)).slowest[0].unindexed


@pytest.mark.parametrize("condition", ["op=BIND", "op=SEARCH shape~uid conn=74", "etime>20"])
def test_a_condition_tallies_just_the_operations_that_meet_it(condition, executor):
    data, where = sample("opendj-text")[0], Where(condition)
    wanted = list(filter(where.matches, parser_for(data).operations(data)))
    reading = read(data, where=where)
    assert 0 < len(wanted) == reading.ops < read(data).ops
    assert reading.slowest[0] == max(wanted, key=lambda operation: operation.etime_ns)
    assert list(parser_for(data, where=where).operations(data)) == wanted


def test_syslogs_own_remarks_are_honoured(executor):
    repeated = slapd("Mar  5 09:00:01").replace("]: ", "]: message repeated 3 times: [ ") + "]"
    reading = read(
        log(
            slapd("Mar  5 09:00:01"),
            repeated,
            "Mar  5 09:00:01 ldap1 cron[5]: (root) CMD (run-parts)",
            "Mar  5 09:00:02 ldap1 systemd-journald[3]: Suppressed 1200 messages from slapd",
        ),
        year=2024,
    )
    assert (reading.ops, reading.unread) == (4, 0)
    assert "1,200 messages" in reading.warnings[0]


def test_past_the_cap_on_pending_requests_results_still_count(executor):
    last = MOST_PENDING_REQUESTS
    reading = read(log(*map(request, range(last + 1)), result(2, op=0), result(1, op=last)))
    assert [operation.shape for operation in reading.slowest] == ["SEARCH", "SEARCH (uid=?)"]
    assert f"{MOST_PENDING_REQUESTS:,} unanswered requests" in reading.warnings[0]


def test_a_line_of_nearly_a_megabyte_is_read(executor):
    data = log(combined(" 0.001"), combined(" 0.250", request=f"GET /{'a' * 1_000_000} HTTP/1.1"))
    assert read(data).etimes_ms == [250, 1]
