"""What an operator would type instead: each prints `stamp,count,peak in ms` for every second."""

import calendar
import csv
import sys
import time
from pathlib import Path

from bench.measuring import BenchFailed
from bench.shapes import SHAPES
from lab.processes import Command, program

Seconds = dict[int, tuple[int, float]]

_AWK_FIELDS = {
    "opendj": '$4 == "RES" { s = substr($1, 2); e = substr($NF, 7) + 0',
    "389ds": '$5 == "RESULT" { s = substr($1, 2, 20); e = substr($11, 7) * 1000',
    "nginx": "{ s = substr($4, 2); e = $NF * 1000",
}
_AWK_TALLY = """; n[s]++; if (e > p[s]) p[s] = e }
END { for (s in n) printf "%s,%d,%.6f\\n", s, n[s], p[s] }"""
_LINES = """read_csv($log, columns = {line: 'VARCHAR'}, delim = '\x01', quote = '', escape = '',
    header = false, auto_detect = false)"""
_SQL_FIELDS = {
    "opendj": f"""line[2:21], split_part(line, ' etime=', 2)::INT
        FROM {_LINES} WHERE contains(line, ' RES ')""",
    "389ds": f"""line[2:21], split_part(line, ' etime=', 2)[1:11]::DOUBLE * 1000
        FROM {_LINES} WHERE contains(line, ' RESULT ')""",
    "nginx": f"""substr(line, instr(line, '[') + 1, 20), split_part(line, '" ', -1)::DOUBLE * 1000
        FROM {_LINES}""",
    "json": """timestamp[1:19], response.elapsedTime FROM read_ndjson($log,
        columns = {timestamp: 'VARCHAR', response: 'STRUCT(elapsedTime INT)'})""",
}
_RUN_SQL = """\
import sys, duckdb
duckdb.execute("SET enable_progress_bar = false")
for row in duckdb.execute(sys.argv[1], {"log": sys.argv[2]}).fetchall():
    print(*row, sep=",")
"""
_PRINTED_MS = 0.00051  # lagscope prints microseconds


def mawk(shape: str, log: Path) -> Command:
    return [program("mawk", "mawk"), _AWK_FIELDS[shape] + _AWK_TALLY, log]


def duckdb(shape: str, log: Path) -> Command:
    query = f"SELECT s, count(*), max(e) FROM (SELECT {_SQL_FIELDS[shape]}) t(s, e) GROUP BY s"
    return [sys.executable, "-c", _RUN_SQL, query, log]


def peer_seconds(shape: str, output: str) -> Seconds:
    return {
        calendar.timegm(time.strptime(stamp, SHAPES[shape].stamp)): (int(count), float(peak))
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
