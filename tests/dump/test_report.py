"""What the report tells someone who opens it."""

import re

import pytest

from lagscope.collector.replay import ReplaySession
from lagscope.collector.server import RunOptions
from lagscope.model.inputs import Input, Window
from lagscope.outputs.dump import write_dump
from tests.dump.incidents import members
from tests.dump.test_text_stays_text import Page
from tests.in_process import output
from tests.mixed_traffic import LOOKUP, START, Route, Service

ROUTES = [Route(LOOKUP, 3, 20, 0.25), Route("health", 1, 2, 0.2)]


def log_of(service, tmp_path):
    (tmp_path / "access.log").write_bytes(service.log())
    return tmp_path / "access.log"


def texts(dump):
    held = members(dump)
    return held["summary.md"].decode(), held["report.html"].decode()


def reported(service, tmp_path, start, end):
    window = "--from", START + start, "--to", START + end
    output("dump", log_of(service, tmp_path), *window, "--out", tmp_path / "dump.zip")
    return texts(tmp_path / "dump.zip")


def opening(markdown):
    return markdown.split("\n\n")[1]


def test_an_outage_comes_before_a_slow_request_and_is_charted_as_one(tmp_path):
    service = Service(seconds=200, routes=ROUTES)
    service.fail(150, 156)
    service.add(130, 2500)
    failed = sum(each.status == 502 for each in service.requests)

    markdown, page = reported(service, tmp_path, 120, 180)

    for text in (markdown, Page(page).text):
        assert text.index(f"{failed} requests failed") < text.index("1 request took 2.5 s")
        assert f"502 Bad Gateway ({failed} times)" in text
        assert "Where the time went" in text
    assert re.search(r"Path:\*\* this server &gt; 10\.1\.0\.", markdown)
    assert "100% backend" in markdown
    assert f"| 502 Bad Gateway | {failed} |" in markdown
    [(x, width)] = re.findall(r'class="outage" x="([\d.]+)%" y="\d+" width="([\d.]+)%', page)
    assert (float(x), float(width)) == (50, 10)


def test_an_outage_that_outlasts_the_whole_dump_is_still_its_first_sentence(tmp_path):
    service = Service(seconds=100, routes=ROUTES)
    service.fail(0, 100)

    markdown, _ = reported(service, tmp_path, 40, 60)

    assert "failed" in opening(markdown)


def test_a_window_inside_a_hang_says_that_nobody_was_answered(tmp_path):
    service = Service(seconds=200, routes=ROUTES)
    service.hang(130, 160)

    markdown, _ = reported(service, tmp_path, 140, 150)

    assert "Nobody was answered" in opening(markdown)


def test_a_calm_window_says_so(tmp_path):
    markdown, page = reported(Service(seconds=200, routes=ROUTES), tmp_path, 120, 180)

    assert opening(markdown) == "**No slowdowns, stalls or server errors were found.**"
    assert 'class="outage"' not in page


@pytest.mark.parametrize("redact", [False, True])
def test_it_lists_what_the_screen_found_with_a_longer_memory(tmp_path, redact):
    service = Service(seconds=900, rate=8, routes=ROUTES)
    service.slow_down(400, 900, 4, LOOKUP)
    log = Input(str(log_of(service, tmp_path)))
    session = ReplaySession([log], RunOptions(outliers=True, charts=True))
    session.run()

    window = Window(START + 850, START + 880)
    dump = write_dump(session, window, tmp_path, redact=redact, zone=None)

    assert "became slower" in opening(texts(dump.path)[0])
    assert "shift" not in output("outliers", dump.path, "--fields", "sign")


def test_a_verdict_has_the_errors_the_shapes_and_what_was_spared(tmp_path):
    service = Service(seconds=200, routes=ROUTES)
    for each in (hit := service.during(150, 156, LOOKUP)):
        each.status, each.ms = 503, 3000

    text = output("outliers", log_of(service, tmp_path), "--explain")

    assert f"503 Service Unavailable ({len(hit)} times)" in text
    assert re.search(r"Usually +GET /\w+/\? takes \d+ ms\. GET /health/\? was not affected", text)
    assert re.search(rf"GET /{LOOKUP}/\? +\d+ +{len(hit)}\b", text)
