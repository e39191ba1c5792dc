"""The fixtures are what real servers wrote for the scenes in tests/e2e/databases.py."""

import re
from collections import Counter
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagscope.model.observations import Note, Source, Tally
from lagscope.model.waits import latest_waits
from lagscope.parsers.access.statements import statement_shape
from lagscope.parsers.databases import detect_databases
from lagscope.parsers.databases.redact import redacted_log
from tests.parsers.feeding import NOON, context, only, parsed

FIXTURES = Path(__file__).parents[1] / "fixtures" / "databases"
LOGS = sorted(path.name for path in FIXTURES.iterdir())
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)
AT = "2026-03-25 12:00:00.250 UTC"


def saved(name):
    return (FIXTURES / name).read_bytes()


def read(log, **options):
    return parsed(detect_databases, log, **options)


def operations(log, **options):
    log = log.encode() if isinstance(log, str) else log
    return list(detect_databases(log, context(**options)).operations(log))


def numbers(log):
    return [(each.end, each.etime_ns, each.kind, each.result) for each in operations(log)]


def counts(seen):
    kinds = [kind for tally in only(Tally, seen) for kind in tally.kinds.values()]
    return tuple(sum(kind[index] for kind in kinds) for index in range(3))


def waits(seen, kind="lock"):
    found = latest_waits(note.wait for note in only(Note, seen) if note.wait)
    return [wait for wait in found if wait.kind == kind]


@pytest.mark.parametrize("by_line", [False, True])
@pytest.mark.parametrize("layout", ["log", "csv", "json"])
def test_postgresql_says_the_same_in_each_layout(layout, by_line):
    seen = read(saved(f"postgresql.{layout}"), by_line=by_line)
    assert counts(seen) == (10, 2, 1)
    assert numbers(saved(f"postgresql.{layout}")) == numbers(saved("postgresql.log"))
    assert only(Tally, seen)[0].epoch == 1798277734  # 10:35:34 CET
    assert only(Source, seen)[-1].slow_only
    [lock] = waits(seen)
    assert (lock.waiting, round(lock.longest_ms), lock.ongoing) == (3, 568, False)
    assert lock.detail == (
        "AccessShareLock on relation 16384, held by session 31673, which ran SELECT pg_sleep(?)"
    )
    assert round(waits(seen, "down")[-1].longest_ms) == 557
    assert any(note.text.startswith("checkpoint complete") for note in only(Note, seen))
    assert not any(note.lines for note in only(Note, seen))


def test_parsing_and_binding_count_with_their_execution_where_all_is_logged():
    log = saved("postgresql-everything.log")
    assert not only(Source, read(log))[-1].slow_only
    prepared = [each.etime_ns for each in operations(log) if "$1" in each.line]
    assert prepared == [2_686_000, 100_000, 99_000, 70_000, 55_000]


def test_a_slow_bind_counts_by_itself_where_only_slow_steps_are_logged():
    [operation] = operations(f"{AT} [7] LOG:  duration: 900.000 ms  bind S_1/C_2: select $1\n")
    assert operation.etime_ns == 900_000_000


@pytest.mark.parametrize(
    ("prefix", "fields"),
    [
        (f"{AT} [41] app@shop ", "conn=41 user=app db=shop client= "),
        (f"{AT}:10.0.0.7(5123):app@shop:[41]:", "conn=41 user=app db=shop client=10.0.0.7 "),
        (f"{AT} [41]: [3-1] user=app,db=shop,app=x,client=::1 ", "41 user=app db=shop client=::1 "),
        (f"{AT}-65e6de10.29-", "conn=41 "),
        (f"< {AT} >", "conn= "),
        (f"[41] {NOON}.250 ", "conn=41 "),
        (f"41 2026-03-25 17:30:00.250 +0530 {AT} ", "conn=41 "),
        ("2026-03-25 08:00:00.250 EDT [41-2] ", "conn=41 "),
        ("2026-03-25T12:00:00.250+00:00 db1 postgres[41]: [5-1] ", "conn=41 "),
    ],
)
def test_any_prefix_with_a_time_is_read(prefix, fields):
    [operation] = operations(f"{prefix}LOG:  duration: 12.500 ms  statement: select 1\n")
    assert (operation.end, operation.etime_ns) == (NOON + 0.25, 12_500_000)
    assert fields in operation.line


def test_a_zone_name_with_several_meanings_is_said_to_be_a_guess():
    log = "2026-03-25 20:00:00.250 CST [4] LOG:  duration: 9.000 ms  statement: select 1\n"
    assert "CST can mean several" in only(Source, read(log, log_tz=None))[-1].assumptions[0]
    assert operations(log, log_tz=ZoneInfo("Asia/Shanghai"))[0].end == NOON + 0.25


def test_a_duration_on_its_own_belongs_to_its_sessions_statement():
    log = (
        f"{AT} [1] LOG:  statement: select a\n{AT} [2] LOG:  statement: delete from b\n"
        f"{AT} [2] LOG:  duration: 2.000 ms\n{AT} [1] LOG:  duration: 7.000 ms\n"
    )
    assert [each[1:3] for each in numbers(log)] == [(2e6, "DELETE"), (7e6, "SELECT")]


def test_a_plan_counts_only_where_no_duration_is_logged():
    plan = (
        f"{AT} [1] LOG:  duration: 5.000 ms  plan:\n\tQuery Text: update t\n\tUpdate  (cost=0..1)\n"
    )
    assert [each.line[-16:] for each in operations(plan)] == ["UPDATE: update t"]
    assert len(operations(f"{plan}{AT} [1] LOG:  duration: 5.200 ms  statement: update t\n")) == 1


def test_a_statement_cannot_pass_for_a_line_of_the_log():
    forged = f"{AT} [9] LOG:  duration: 9999.000 ms  statement: x"
    log = f"{AT} [1] LOG:  duration: 5.000 ms  statement: select '{forged}\n\t{forged}'\n"
    assert [each[1] for each in numbers(log)] == [5e6]


def test_a_wait_is_ongoing_until_its_statement_gives_up():
    log = (
        f"{AT} [5] LOG:  process 5 still waiting for ShareLock on transaction 7 after 1000.0 ms\n"
        f"{AT} [5] DETAIL:  Process holding the lock: 4. Wait queue: 5.\n"
        f'{AT} [5] CONTEXT:  while updating tuple (0,1) in relation "orders"\n'
    )
    [ongoing] = waits(read(log))
    assert ongoing.ongoing
    assert 'a row of "orders"' in ongoing.detail
    log += "2026-03-25 12:00:04.250 UTC [5] ERROR:  canceling statement due to lock timeout\n"
    [over] = waits(read(log, by_line=True))
    assert (over.key, over.duration_s, over.ongoing) == (ongoing.key, 5, False)


@pytest.mark.parametrize("by_line", [False, True])
def test_mariadb_is_placed_in_time_though_it_names_no_zone(by_line):
    log = saved("mariadb-slow.log")
    seen = read(log, by_line=by_line)
    assert Counter(int(each.end) for each in operations(log)) == {1798278121: 7, 1798278123: 1}
    assert counts(seen) == (8, 0, 0)
    [lock] = waits(seen)
    assert (lock.waiting, round(lock.longest_ms)) == (3, 578)
    assert detect_databases(log, context()).time_of(b"# Time: 261226  4:42:01\n") == 1798278121


def test_mysql_gives_its_end_user_client_and_error():
    log = (
        "# Time: 2026-03-25T13:00:00.500000+01:00\n"
        "# User@Host: app[app] @ web1 [192.0.2.4]  Id:    12\n"
        "# Query_time: 50.000100  Lock_time: 50.000000 Rows_sent: 0  Rows_examined: 0 Errno: 1205\n"
        f"use shop;\nSET timestamp={NOON - 50};\nUPDATE t SET a = 1;\n"
    )
    [operation] = operations(log)
    assert operation.end == NOON + 0.5
    assert (
        "conn=12 user=app db=shop client=192.0.2.4 result=2 ms=50000.100 UPDATE" in operation.line
    )
    assert waits(read(log))[0].duration_s == 50


@pytest.mark.parametrize(
    ("statement", "shape"),
    [
        ("select * from t where id=42;", "SELECT * FROM t WHERE id = ?"),
        ("SELECT a FROM t WHERE b IN (1, -2,3.5e-3,'x')", "SELECT a FROM t WHERE b IN (?)"),
        ("insert into t values (1,'a',now()),(2,'b',now())", "INSERT INTO t VALUES (?, ?, now())"),
        (
            'select "T1"."c2" /* who */ from t1 where x >= $1',
            'SELECT "T1"."c2" FROM t1 WHERE x >= ?',
        ),
        ("select 'it''s', E'a\\'b', $q$ $$ ' $q$, x'ff', 0xAB, true", "SELECT ?, ?, ?, ?, ?, ?"),
        (
            "select j->>'a' from log_2026_03 where n = 'cut sho",
            "SELECT j->>? FROM log_? WHERE n = ?",
        ),
        ("select /* a /* b */ 'secret */ 1", "SELECT ?"),
    ],
)
def test_a_shape_has_no_values(statement, shape):
    assert statement_shape(statement) == shape


def test_long_statements_keep_the_part_that_tells_them_apart():
    columns = ", ".join(f"t.column{letter}" for letter in "abcdefghij" * 9)
    assert statement_shape(f"select {columns} from t where a = 1").endswith("… FROM t WHERE a = ?")


@pytest.mark.parametrize("name", LOGS)
def test_a_redacted_log_has_the_same_numbers_and_nothing_private(name):
    redacted = b"".join(redacted_log([saved(name)], context(), lambda kind, text: kind))
    assert not re.search(rb"alice|who's|it'|root|=postgres|/srv|0\.12\b", redacted)
    assert numbers(redacted) == numbers(saved(name))


@SEEDED
@given(st.text("'\"\\$#-/*\n; ab"), st.sampled_from(["postgresql", "'", '"']))
def test_no_string_survives_redaction(text, quoting):
    secret = f"SECRET{text}SECRET"
    if quoting == "postgresql":
        literal = secret.replace("'", "''").replace("\n", "\n\t")
        log = f"{AT} [1] LOG:  duration: 1.000 ms  statement: select '{literal}' from t\n"
    else:
        literal = quoting + secret.replace("\\", "\\\\").replace(quoting, "\\" + quoting) + quoting
        log = f"# Query_time: 1.0\nSET timestamp={NOON};\nselect {literal} from t;\n"
    redacted = b"".join(redacted_log([log.encode()], context(), lambda kind, text: kind))
    assert redacted.endswith(b"SELECT: SELECT ? FROM t\n")


NOISE = st.binary(max_size=8) | st.sampled_from(
    [b'"', b"\n", b"'", b"9" * 30, b"\n# ", b"\t", b"\r"]
)


@SEEDED
@given(st.sampled_from(LOGS), st.floats(0, 1), st.integers(0, 40), NOISE)
def test_damage_costs_only_the_records_that_it_touches(name, place, length, noise):
    log = saved(name)
    at = int(place * (len(log) - 1))
    damaged = log[:at] + noise + log[at + length : -1] + b"\n"
    parser = detect_databases(damaged, context())
    parser.feed(damaged)
    assert abs(counts(parser.finish())[0] - counts(read(log))[0]) <= 2
    for line in damaged.splitlines():
        parser.time_of(line)


@pytest.mark.parametrize("ending", [b";\n\n \n", b"; \n", b"\n"])
def test_the_last_slow_query_counts_however_the_file_ends(ending):
    log = saved("mariadb-slow.log")
    assert counts(read(log.removesuffix(b";\n") + ending)) == counts(read(log))


def test_a_duration_is_read_after_a_web_page_has_squeezed_the_spaces():
    [statement] = operations(f"{AT} [9] LOG: duration: 12.500 ms statement: SELECT 1\n")
    assert (statement.etime_ns, statement.request) == (12_500_000, "SELECT 1")


def test_a_csvlog_whose_records_end_in_cr_reads_the_same():
    log = saved("postgresql.csv")
    assert numbers(re.sub(rb"\n(?=\d{4}-)", b"\r", log)) == numbers(log) != []


def test_a_very_long_word_in_a_slow_logs_heading_is_passed_over():
    log = saved("mariadb-slow.log")
    assert numbers(log.replace(b"QC_hit: No", b"QC_hit: No " + b"9" * 50_000)) == numbers(log)
