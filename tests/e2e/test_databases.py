"""What real PostgreSQL and MariaDB log is read with no option."""

import re
import time

import pytest

from lab.product import ask
from tests.e2e.databases import mariadb, postgresql, use_mariadb, use_postgresql
from tests.parsers.test_databases import counts, operations, read, waits

PREFIXES = {
    "default": "%m [%p] ",
    "Debian": "%m [%p] %q%u@%d ",
    "RDS": "%t:%r:%u@%d:[%p]:",
    "pgBadger": "%t [%p]: [%l-1] user=%u,db=%d,app=%a,client=%h ",
    "epoch and session": "%n %c %x %e ",
}


def check(path, began, ended):
    """The statements that were made slow, the sessions behind the lock, and the restart."""
    log = path.read_bytes()
    [summary] = ask("summary", path)
    seen, statements = read(log), operations(log)
    assert summary["ops"] == counts(seen)[0] == len(statements)
    assert all(int(began) <= each.end <= ended for each in statements)
    sleeps = [each for each in statements if re.search(r"sleep\(0\.1\d\)", each.request)]
    assert [each.etime_ns >= 100e6 for each in sleeps] == [True] * 3
    assert len({each.shape for each in sleeps}) == 1
    assert "alice" not in str(ask("top", path, "--fields", "key"))
    assert max(wait.waiting for wait in waits(seen)) == 3
    assert max(wait.longest_ms for wait in waits(seen)) >= 500
    return seen


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
def test_postgresql_in_each_layout(prefix):
    began = time.time()
    settings = {"log_min_duration_statement": 100, "log_timezone": "Europe/Berlin"}
    with postgresql(log_line_prefix=prefix, **settings) as database:
        use_postgresql(database)
        database.stop()
        logs = [database.folder / "logs" / f"db.{layout}" for layout in ("log", "csv", "json")]
        readings = [check(log, began, time.time()) for log in logs]
        text = logs[0].read_text()
    # A bad cast and a timeout fail, and so do connections while it starts.
    refused = text.count("FATAL:  the database system is")
    expected = text.count("duration: ") + 2 + refused, 2 + refused, 1 + refused
    assert [counts(seen) for seen in readings] == [expected] * 3
    assert all(waits(seen, "down") for seen in readings)


@pytest.mark.parametrize("verbosity", ["", "query_plan,explain"])
def test_mariadbs_slow_log(verbosity, monkeypatch):
    began = time.time()
    monkeypatch.setenv("TZ", "America/New_York")  # the server's, which its log does not name
    with mariadb("--long-query-time=0.09", f"--log-slow-verbosity={verbosity}") as database:
        use_mariadb(database)
        database.stop()
        monkeypatch.undo()
        log = database.folder / "slow.log"
        assert counts(check(log, began, time.time()))[0] == log.read_text().count("# Query_time")
