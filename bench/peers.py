"""What an operator would type instead: `stamp,count,peak in ms` for every second, or `top`."""

import calendar
import csv
import sys
import time
from math import isclose
from pathlib import Path

from bench.measuring import BenchFailed
from bench.shapes import SHAPES
from lab.processes import Command, program

Seconds = dict[int, tuple[int, float]]

_AWK_FIELDS = {
    "opendj": '$4 == "RES" { s = substr($1, 2); e = substr($NF, 7) + 0',
    "389ds": '$5 == "RESULT" { s = substr($1, 2, 20); e = substr($11, 7) * 1000',
    "nginx": "{ s = substr($4, 2); e = $NF * 1000",
    "shop": "{ s = substr($4, 2); e = substr($(NF - 4), 4) * 1000",
}
_AWK_TALLY = """; n[s]++; if (e > p[s]) p[s] = e }
END { for (s in n) printf "%s,%d,%.6f\\n", s, n[s], p[s] }"""
_LINES = """read_csv($log, columns = {line: 'VARCHAR'}, delim = '\x01', quote = '', escape = '',
    header = false, auto_detect = false)"""
_RT = "split_part(split_part(line, ' rt=', 2), ' ', 1)::DOUBLE * 1000"
_SQL_FIELDS = {
    "opendj": f"""line[2:21], split_part(line, ' etime=', 2)::INT
        FROM {_LINES} WHERE contains(line, ' RES ')""",
    "389ds": f"""line[2:21], split_part(line, ' etime=', 2)[1:11]::DOUBLE * 1000
        FROM {_LINES} WHERE contains(line, ' RESULT ')""",
    "nginx": f"""substr(line, instr(line, '[') + 1, 20), split_part(line, '" ', -1)::DOUBLE * 1000
        FROM {_LINES}""",
    "shop": f"substr(line, instr(line, '[') + 1, 20), {_RT} FROM {_LINES}",
    "json": """timestamp[1:19], response.elapsedTime FROM read_ndjson($log,
        columns = {timestamp: 'VARCHAR', response: 'STRUCT(elapsedTime INT)'})""",
}
# Each gives a shape, whether it failed, the time and the request. Unlike lagscope, DuckDB is told
# what the values in these paths look like.
_SQL_REQUESTS = {
    "shop": rf"""SELECT if(status = '404', 'GET /*', regexp_replace(
            split_part(request[:-10], '?', 1), '/[^/]*(\d\d|-)[^/]*|/\d\b', '/?')),
            status >= '500', ms, request
        FROM (SELECT split_part(line, '"', 2) request, split_part(line, '"', 3)[2:4] status,
            {_RT} ms FROM {_LINES})""",
    "389ds": f"""SELECT CASE tag WHEN '97' THEN 'BIND' WHEN '103' THEN 'MODIFY' ELSE
            'SEARCH ' || regexp_replace(split_part(asked, '"', 4), '=[^()]+', '=?', 'g') END,
            err != 'err=0', ms, asked
        FROM (SELECT split_part(line, ' ', 3) conn, split_part(line, ' ', 4) op,
                split_part(line, ' ', 6) err, split_part(line, ' ', 7)[5:] tag,
                split_part(line, ' etime=', 2)[1:11]::DOUBLE * 1000 ms
            FROM {_LINES} WHERE contains(line, ' RESULT '))
        LEFT JOIN (SELECT split_part(line, ' ', 3) conn, split_part(line, ' ', 4) op, line asked
            FROM {_LINES} WHERE contains(line, ' SRCH ')) USING (conn, op)""",
}
_TOP_FIELDS = ("ops", "errors", "total_ms", "avg_ms", "peak_ms", "p50_ms", "p99_ms")
_TOP = """SELECT shape, count(*), count_if(failed), sum(ms), avg(ms), max(ms),
    quantile_disc(ms, [0.5, 0.99])[1], quantile_disc(ms, [0.5, 0.99])[2], arg_max(request, ms)"""
_RUN_SQL = """\
import sys, duckdb
duckdb.execute("SET enable_progress_bar = false")
for row in duckdb.execute(sys.argv[1], {"log": sys.argv[2]}).fetchall():
    print(*row, sep=",")
"""
_BUCKET_WIDTH = 0.011  # as a share: lagscope's percentiles are the lower edges of buckets
_PRINTED_MS = 0.00051  # lagscope prints microseconds


def mawk(shape: str, log: Path) -> Command:
    return [program("mawk", "mawk"), _AWK_FIELDS[shape] + _AWK_TALLY, log]


def duckdb(shape: str, log: Path) -> Command:
    query = f"SELECT s, count(*), max(e) FROM (SELECT {_SQL_FIELDS[shape]}) t(s, e) GROUP BY s"
    return [sys.executable, "-c", _RUN_SQL, query, log]


def duckdb_top(shape: str, log: Path) -> Command:
    query = f"{_TOP} FROM ({_SQL_REQUESTS[shape]}) t(shape, failed, ms, request) GROUP BY shape"
    return [sys.executable, "-c", _RUN_SQL, query, log]


def check_top(ours: str, theirs: str) -> None:
    rows = {row["key"]: row for row in csv.DictReader(ours.splitlines())}
    peer_rows = {key: values for key, *values in csv.reader(theirs.splitlines())}
    if not rows or rows.keys() != peer_rows.keys():
        raise BenchFailed(f"top: lagscope has {sorted(rows)}, DuckDB has {sorted(peer_rows)}")
    for key, values in peer_rows.items():
        for name, value in zip(_TOP_FIELDS, values, strict=False):
            share = _BUCKET_WIDTH if name in ("p50_ms", "p99_ms") else 1e-9
            if not isclose(
                float(rows[key][name]), float(value), rel_tol=share, abs_tol=_PRINTED_MS
            ):
                raise BenchFailed(
                    f"{name} of {key}: lagscope has {rows[key][name]}, DuckDB {value}"
                )


def peer_seconds(shape: str, output: str) -> Seconds:
    return {
        calendar.timegm(time.strptime(stamp, SHAPES.get(shape, SHAPES["nginx"]).stamp)): (
            int(count),
            float(peak),
        )
        for stamp, count, peak in csv.reader(output.splitlines())
    }


def own_seconds(output: str) -> Seconds:
    """From lagscope's CSV, without the seconds that had no operation."""
    return {
        int(row["epoch"]): (int(row["ops"]), float(row["peak_ms"]))
        for row in csv.DictReader(output.splitlines())
        if row["peak_ms"]
    }


def check_agreement(ours: Seconds, theirs: Seconds, peer: str) -> None:
    """A race means nothing unless both did the same work."""
    if not ours:
        raise BenchFailed("lagscope found no operation")
    for epoch in sorted(ours.keys() | theirs.keys()):
        one, other = ours.get(epoch, (0, 0)), theirs.get(epoch, (0, 0))
        if one[0] != other[0] or abs(one[1] - other[1]) > _PRINTED_MS:
            raise BenchFailed(f"count and peak at {epoch}: lagscope has {one}, {peer} has {other}")
