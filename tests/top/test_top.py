import csv
import shutil
import time
from collections import defaultdict
from math import ceil

import pytest

from lagscope.collector.replay import ReplaySession
from lagscope.collector.server import RunOptions
from lagscope.collector.top import top_of
from lagscope.model.errors import UnusableInput
from lagscope.model.inputs import Input, Window
from lagscope.model.where import Where
from tests.dump.incidents import members
from tests.in_process import command, output, refusal, rows
from tests.product import lagscope
from tests.recording.made import T0, Tape, read_back
from tests.recording.test_released import FIRST
from tests.top.shop import recorded, requests, written

REQUESTS = list(requests())
FIELDS = ("ops", "errors", "total_ms", "p50_ms", "p99_ms", "peak_ms")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("top")
    log = written(folder / "access.log", REQUESTS)
    output("dump", log, "--out", folder / "dump.zip")
    return {"log": log, "dump": folder / "dump.zip", "recording": recorded(folder / "kept", log)}


def expected(made, by):
    groups = defaultdict(list)
    for each in made:
        key = getattr(each, by)
        groups[key and str(key)].append(each)
    figures = {}
    for key, alike in groups.items():
        times = sorted(each.ms for each in alike)
        ranks = (times[ceil(len(times) * percent / 100) - 1] for percent in (50, 99, 100))
        figures[key] = (len(alike), sum(each.status >= 500 for each in alike), sum(times), *ranks)
    return figures


def found(*arguments):
    return {row["key"]: tuple(row[name] for name in FIELDS) for row in rows("top", *arguments)}


@pytest.mark.parametrize("by", ["shape", "op", "status", "backend", "client", "user"])
@pytest.mark.parametrize("name", ["log", "dump", "recording"])
def test_every_figure_is_that_of_the_requests(inputs, name, by):
    if name == "recording" and by in ("client", "user"):
        assert "only op, shape, status and backend" in refusal("top", inputs[name], "--by", by)
    else:
        assert found(inputs[name], "--by", by) == expected(REQUESTS, by)


@pytest.mark.parametrize("name", ["log", "dump", "recording"])
def test_a_window_and_a_condition_count_exactly_their_requests(inputs, name):
    chosen = [
        each
        for each in REQUESTS
        if T0 + 50 <= each.epoch < T0 + 170
        and each.backend == "10.0.0.1:8080"
        and each.status < 500
    ]
    window = ("--from", "2024-03-05T09:00:50Z", "--to", "2024-03-05T09:02:50Z")
    where = ("--where", "backend=10.0.0.1:8080 status!=5xx")
    assert found(inputs[name], *window, *where) == expected(chosen, "shape")


@pytest.mark.parametrize("name", ["log", "dump", "recording"])
def test_the_example_is_the_slowest_request_and_the_shares_add_up(inputs, name):
    table = rows("top", inputs[name])
    for row in table:
        slowest = (
            each for each in REQUESTS if (each.shape, each.ms) == (row["key"], row["peak_ms"])
        )
        assert row["example"] in [f"{each.op} {each.path}" for each in slowest]
    assert sum(row["share_pct"] for row in table) == pytest.approx(100, abs=0.01)


def test_most_time_comes_first_unless_another_order_is_asked_for(inputs):
    def keys(*options):
        return [row["key"] for row in rows("top", inputs["log"], *options)]

    assert keys("--limit", "2") == ["GET /export", "GET /api/users/?"]
    assert keys("--sort", "ops")[:2] == ["GET /api/users/?", "GET /products/?"]
    assert keys("--sort", "count") == keys("--sort", "ops")
    assert keys("--sort", "p50_ms")[:2] == ["GET /export", "POST /api/orders"]
    assert keys("--sort", "key") == sorted(keys())
    assert "not one of shape, op" in refusal("top", inputs["log"], "--by", "colour")


def test_each_form_has_its_columns(inputs):
    header = next(csv.reader(output("top", inputs["log"], "--output", "csv").splitlines()))
    assert ",".join(header).startswith(
        "key,ops,errors,total_ms,share_pct,avg_ms,p50_ms,p99_ms,peak_ms,example,server"
    )
    names, first, *_ = output("top", inputs["log"]).splitlines()
    assert (names.split()[0], names.split()[-1]) == ("ops", "key")
    assert first.split(None, len(names.split()) - 1)[-1] == "GET /export"


def test_the_table_for_people_fits_80_columns_and_cuts_no_key(tmp_path):
    path = "/".join(["/\x1b[2Jlong", *["segment" * 3] * 5])
    made = [*REQUESTS[:400], REQUESTS[400]._replace(shape="GET x", path=path, ms=90_000)]
    log = written(tmp_path / "access.log", made)
    text = output("top", log, "--by", "shape,status", "--limit", "3", "--output", "brief")
    assert max(map(len, text.splitlines())) <= 80
    assert "401 requests" in text
    assert path.replace("\x1b", "\\x1b") in text.replace("\n  ", "")
    assert "404 Not Found" in text
    assert "\nand " in text


def test_all_gives_each_key_that_the_input_has(inputs):
    def keys_in(name):
        return list(dict.fromkeys(row["by"] for row in rows("top", inputs[name], "--by", "all")))

    assert keys_in("log") == ["shape", "op", "status", "client", "user", "backend", "base"]
    assert keys_in("recording") == ["shape", "op", "status", "backend"]
    assert "no operation has a virtual host" in command("top", inputs["log"], "--by", "host")[2]


def test_a_pipe_can_be_read_by_several_keys(inputs):
    done = lagscope(
        "top", "-", "--by", "op,user", "--output", "csv", stdin=inputs["log"].read_bytes()
    )
    assert done.stdout == output("top", inputs["log"], "--by", "op,user", "--output", "csv")


def test_each_server_has_its_own_rows(inputs, tmp_path):
    other = written(tmp_path / "access.log", requests(10, seed=2))
    table = rows("top", f"a={inputs['log']}", f"b={other}", "--by", "op")
    assert [sum(r["ops"] for r in table if r["server"] == name) for name in "ab"] == [4000, 200]


def test_a_log_without_times_is_ranked_by_count_and_its_times_are_unknown(tmp_path):
    log = tmp_path / "access.log"
    log.write_text("".join(each.line.partition(" rt=")[0] + "\n" for each in REQUESTS[:500]))
    first = rows("top", log)[0]
    assert (first["key"], first["total_ms"], first["share_pct"]) == ("GET /api/users/?", None, None)


def test_a_recording_reads_its_log_again_for_other_keys(inputs, tmp_path):
    recording = recorded(tmp_path / "kept", inputs["log"], keeps_log=True)
    assert found(recording, "--by", "client") == expected(REQUESTS, "client")


def test_a_dump_says_where_the_time_went(inputs):
    for name in ("summary.md", "report.html"):
        text = members(inputs["dump"])[name].decode().partition("Where the time went")[2]
        assert 0 < text.index("GET /export") < text.index("GET /api/users/?")


def test_a_redacted_dump_has_the_same_rows(inputs, tmp_path):
    output("dump", inputs["log"], "--redact", "--out", tmp_path / "dump.zip")
    assert found(tmp_path / "dump.zip") == expected(REQUESTS, "shape")
    for by in ("backend", "client", "user"):
        hidden = found(tmp_path / "dump.zip", "--by", by)
        assert sorted(hidden.values()) == sorted(expected(REQUESTS, by).values())
        assert hidden.keys() & expected(REQUESTS, by).keys() <= {None}


def test_a_recording_of_format_1_can_be_continued(tmp_path):
    recording = shutil.copytree(FIRST / "recording", tmp_path / "kept")
    [before] = rows("summary", recording)
    status, _, said = command("top", recording)
    assert (status, "known by operation only" in said) == (0, True)
    assert "only op can be used" in refusal("top", recording, "--by", "status")
    start = rows("replay", recording)[-1]["epoch"] + 100
    later = [each._replace(epoch=each.epoch - T0 + start) for each in REQUESTS[:1000]]
    tape = Tape(recording, now=start, sources=[])
    tape.tick(read_back(written(tmp_path / "later.log", later)))
    tape.close()
    assert sum(row["ops"] for row in rows("summary", recording)) == before["ops"] + 1000
    assert sum(row["ops"] for row in rows("top", recording)) == before["ops"] + 1000
    assert found(recording).items() >= expected(later, "shape").items()
    counted = rows("replay", recording, "--where", "status=200")
    assert {row["ops"] for row in counted if row["epoch"] < start - 100} == {None}


@pytest.mark.parametrize("name", ["log", "recording"])
def test_the_screen_gets_the_same_rows_with_their_steps(inputs, name):
    session = ReplaySession([Input(str(inputs[name]))], RunOptions(charts=True))
    session.run()
    window, where = Window(T0 + 20, T0 + 80), Where("op=GET")
    chosen = [each for each in REQUESTS if window.holds(each.epoch) and each.op == "GET"]
    for by in ("status", "client"):
        if (name, by) == ("recording", "client"):
            with pytest.raises(UnusableInput, match="raw lines"):
                top_of(session, "", window, by)
            continue
        top, caveat = top_of(session, "", window, by, where, step_s=20)
        table = {row.key: tuple(getattr(row, each) for each in FIELDS) for row in top.rows()}
        assert (table, caveat) == (expected(chosen, by), "")
        assert sum(row.steps_ms.get(T0 + 40, 0) for row in top.rows()) == sum(
            each.ms for each in chosen if T0 + 40 <= each.epoch < T0 + 60
        )


def test_every_key_selects_its_own_requests_in_a_condition(inputs):
    for row in rows("top", inputs["log"], "--by", "all", "--limit", "2"):
        if row["key"]:
            [total] = rows("summary", inputs["log"], "--where", f'{row["by"]}="{row["key"]}"')
            assert total["ops"] == row["ops"], row


def test_a_pooled_connection_keeps_its_client_and_user_in_a_window(tmp_path, monkeypatch):
    monkeypatch.setattr("lagscope.sources.logs.archive.READ_WHOLE_BYTES", 0)

    def line(second, text):
        return f"[{time.strftime('%d/%b/%Y:%H:%M:%S', time.gmtime(T0 + second))} +0000] {text}\n"

    def searches(seconds):
        for op in seconds:
            yield line(op, f'conn=1 op={op} SRCH base="dc=x" scope=2 filter="(uid={op})" attrs=ALL')
            yield line(op, f"conn=1 op={op} RESULT err=0 tag=101 nentries=1 etime=0.001")

    opening = (
        "conn=1 fd=64 slot=64 connection from 192.0.2.9 to 192.0.2.1",
        'conn=1 op=0 BIND dn="cn=app" method=128 version=3',
        'conn=1 op=0 RESULT err=0 tag=97 nentries=0 etime=0.001 dn="cn=app"',
    )
    earlier = [*(line(0, each) for each in opening), *searches(range(1, 2000))]
    (tmp_path / "access.1").write_text("".join(earlier))
    (tmp_path / "access").write_text("".join(searches(range(2000, 6000))))

    window = ("--from", "2024-03-05T10:30:00Z", "--to", "2024-03-05T10:31:00Z")
    table = rows("top", tmp_path, *window, "--by", "client,user")
    assert [(row["key"], row["ops"]) for row in table] == [("192.0.2.9", 60), ("cn=app", 60)]
