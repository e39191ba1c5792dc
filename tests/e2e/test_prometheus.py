"""A real Prometheus scrapes the real command, and promtool judges the metrics and the rules."""

import json
import re
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import pytest

from lab.processes import LOOPBACK, free_port, program, run, running, wait_for, wait_until_ready
from tests.outputs.opendj_log import append

ROOT = Path(__file__).parents[2]
RULES = ROOT / "examples/alerts.yml"


def get(port, path):
    with suppress(ConnectionError), closing(HTTPConnection(LOOPBACK, port)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else None


def query(port, expression):
    answer = get(port, "/api/v1/query?" + urlencode({"query": expression}))
    results = json.loads(answer)["data"]["result"] if answer else []
    return [float(result["value"][1]) for result in results]


def promtool(*arguments, stdin=""):
    return run([program("promtool", "prometheus"), *arguments], stdin=stdin)


def gc_pause(uptime_s, ms):
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S.000+0000", time.gmtime())
    return (
        f"[{stamp}][{uptime_s:.3f}s][info][gc] GC({uptime_s}) "
        f"Pause Full (System.gc()) 90M->20M(256M) {ms:.3f}ms\n"
    )


@pytest.fixture
def metrics_port(tmp_path):
    port = free_port()
    (tmp_path / "access").touch()
    (tmp_path / "gc.log").touch()
    logs = [f"ds1={tmp_path / name}" for name in ("access", "gc.log")]
    command = [sys.executable, "-m", "lagscope", "watch", *logs, "--threshold", "500"]
    with running([*command, "--metrics", port], tmp_path / "lagscope.out") as lagscope:
        wait_until_ready(
            lagscope,
            lambda: "lagscope_lag_seconds" in (get(port, "/metrics") or ""),
            tmp_path / "lagscope.out",
        )
        yield port


@pytest.fixture
def prometheus_port(metrics_port, tmp_path):
    port = free_port()
    job = {"job_name": "lagscope", "static_configs": [{"targets": [f"{LOOPBACK}:{metrics_port}"]}]}
    settings = {
        "global": {"scrape_interval": "2s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [job],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    command = [
        program("prometheus", "prometheus"),
        f"--config.file={tmp_path / 'prometheus.yml'}",
        f"--storage.tsdb.path={tmp_path / 'tsdb'}",
        f"--web.listen-address={LOOPBACK}:{port}",
    ]
    with running(command, tmp_path / "prometheus.out") as prometheus:
        wait_until_ready(prometheus, lambda: get(port, "/-/ready"), tmp_path / "prometheus.out")
        yield port


def test_queries_return_the_logs_own_figures(metrics_port, prometheus_port, tmp_path):
    def becomes(expression, value):
        wait_for(lambda: query(prometheus_port, expression) == [value], f"{expression} = {value}")

    (tmp_path / "gc.log").write_text(gc_pause(100, 750))
    append(tmp_path / "access", [0] * 600 + [5] * 399 + [800])
    becomes('sum(lagscope_operations_total{server="ds1"})', 1000)
    becomes("lagscope_etime_seconds_count", 1000)
    becomes('lagscope_etime_seconds_bucket{le="0.0025"}', 600)
    becomes('lagscope_etime_seconds_bucket{le="0.005"}', 999)
    becomes("lagscope_etime_seconds_sum", 2.795)
    becomes("max_over_time(lagscope_recent_peak_etime_seconds[1h])", 0.8)
    becomes("lagscope_jvm_stopped_seconds_total", 0.75)
    becomes("sum(lagscope_outliers_total)", 1)

    exposed = get(metrics_port, "/metrics")
    promtool("check", "metrics", stdin=exposed)
    assert "confidential" not in exposed
    # Stalls are unknown for a server that was never busy.
    in_rules = set(re.findall(r"lagscope_\w+", RULES.read_text()))
    missing = {name for name in in_rules if f"\n{name}{{" not in exposed}
    assert missing <= {"lagscope_stalled_seconds_total"}


def test_each_example_rule_is_quiet_on_a_healthy_server_and_fires_on_a_sick_one():
    cases = ROOT / "tests/fixtures/prometheus/alerts_test.yml"
    promtool("check", "rules", RULES)
    assert "SUCCESS" in promtool("test", "rules", cases)
    rules = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    assert rules == set(re.findall(r"alertname: (\w+)", cases.read_text()))
