"""What programs may rely on in every later release. Add to these lists; never take away."""

import re
from pathlib import Path

import pytest

from lagscope.cli.fields import fields_of
from lagscope.cli.grammar import COMMANDS, command_parser
from lagscope.model.metrics import OPTIONAL_FIELDS
from lagscope.model.outliers import CAUSES
from lagscope.outputs.lines import SECOND_COLUMNS
from lagscope.parsers.access import format_names
from tests.product import lagscope, records
from tests.simulation import Simulation

DOCS = Path(__file__).parents[2] / "docs"
OPTIONS = {
    "watch": """
        --tz --config --output --ascii --no-ascii --threshold --dump-dir --redact
        --no-redact --record --where --settle --loopback --no-loopback --format --log-format
        --etime-unit --stamp --year --log-tz --jvm-start --for --pid --backfill --duration
        --max-size --max-age --dump-over --on-outlier --metrics --station --station-map
    """,
    "replay": """
        --tz --config --output --ascii --no-ascii --speed --threshold --dump-dir --redact
        --no-redact --from --to --where --settle --loopback --no-loopback --format
        --log-format --etime-unit --stamp --year --log-tz --jvm-start --for
    """,
    "outliers": """
        --tz --config --output --explain --threshold --from --to --where --settle --loopback
        --no-loopback --format --log-format --etime-unit --stamp --year --log-tz --jvm-start
        --for
    """,
    "summary": """
        --tz --config --output --warm-up --from --to --where --settle --loopback
        --no-loopback --format --log-format --etime-unit --stamp --year --log-tz --jvm-start
        --for
    """,
    "dump": """
        --tz --config --out --redact --no-redact --threshold --from --to --where --settle
        --loopback --no-loopback --format --log-format --etime-unit --stamp --year --log-tz
        --jvm-start --for
    """,
    "record": """
        --tz --config --dir --threshold --dump-dir --redact --no-redact --where --settle
        --loopback --no-loopback --format --log-format --etime-unit --stamp --year --log-tz
        --jvm-start --for --pid --backfill --duration --max-size --max-age --dump-over
        --on-outlier --metrics --station --station-map
    """,
    "compare": """
        --tz --config --output --warm-up --where --settle --loopback --no-loopback --format
        --log-format --etime-unit --stamp --year --log-tz --jvm-start --for
    """,
    "doctor": """
        --tz --config --where --settle --loopback --no-loopback --format --log-format
        --etime-unit --stamp --year --log-tz --jvm-start --for --pid
    """,
    "demo": """
        --tz --config --output --ascii --no-ascii --speed --threshold --dump-dir --redact
        --no-redact
    """,
    "completion": """
        --tz --config
    """,
}
FIELDS = {
    "replay": """
        time epoch ops errors server_errors avg_ms stddev_ms p50_ms p99_ms peak_ms stall_ms
        gc_pct gc_max_ms cpu_pct iowait_pct steal_pct disk_util_pct disk_await_ms disk_iops
        disk_read_bytes disk_write_bytes net_rx_bytes net_tx_bytes late late_peak_ms
        late_gc_ms server ops_in_progress ops_per_cpu_s context_switches disk_request_bytes
        allocation_stall_ms
    """,
    "outliers": """
        start end peak_ms stall_ms slow_ops operation request client cause confidence
        evidence ruled_out not_checked server why next_step in_common culprit culprit_pid
        period_s also_on sign shape usual_ms errors ongoing shares chain backend backend_cause
    """,
    "summary": """
        start end ops errors avg_ms stddev_ms p50_ms p99_ms peak_ms gc_pauses gc_total_ms
        gc_max_ms unread_lines server server_errors allocation_stalls allocation_stall_ms
        ceiling_metric ceiling_level ceiling_start ceiling_end ceiling_limit ceiling
    """,
    "compare": """
        metric before after change_pct low_pct high_pct verdict before_run after_run
        settings_changed
    """,
}
NAMES = {
    "formats": """
        389ds apache caddy combined dps dsee envoy haproxy jetty json nginx opendj opends
        openldap oud pingdirectory pingds tomcat10 tomcat11 tomcat9 traefik
    """,
    "causes": "gc safepoint cpu disk memory network stall request unknown",
}


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    server = Simulation(seconds=30, rate=50)
    server.slow(20, 900)
    path = tmp_path_factory.mktemp("promises") / "access"
    path.write_bytes(server.log())
    return path


@pytest.mark.parametrize("command", OPTIONS)
def test_commands_keep_their_options(command):
    assert set(OPTIONS[command].split()) <= set(command_parser(command)._option_string_actions)


@pytest.mark.parametrize("command", FIELDS)
def test_fields_keep_their_names_and_places(log, command):
    promised, paths = FIELDS[command].split(), [log] * (2 if command == "compare" else 1)

    header = lagscope(command, *paths, "--output", "csv").stdout.splitlines()[0]

    assert header.split(",")[: len(promised)] == promised
    assert set(promised) <= records(command, *paths)[0].keys()


def test_text_keeps_its_columns_for_awk(log):
    seconds, outliers = (lagscope(each, log).stdout.split() for each in ("replay", "outliers"))

    assert seconds[:26] == FIELDS["replay"].split()[:26]
    assert " ".join(outliers[:10]) == (
        "start end peak_ms stall_ms slow_ops operation client cause confidence why"
    )


def test_formats_and_causes_keep_their_names():
    assert set(NAMES["formats"].split()) <= set(format_names())
    assert set(NAMES["causes"].split()) <= set(CAUSES)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_names_every_option(command):
    named = set(re.findall(r"--[a-z-]+", (DOCS / "options.md").read_text()))
    options = {
        flag for each in command_parser(command)._actions for flag in each.option_strings[:1]
    }
    assert options - {"-h"} <= named


@pytest.mark.parametrize("command", ["outliers", "summary", "top", "compare", "compare --by"])
def test_the_manual_names_every_field(command):
    named = set(re.findall(r"`(\w+)`", (DOCS / "output.md").read_text()))
    assert {*fields_of(command), *SECOND_COLUMNS, *OPTIONAL_FIELDS} <= named
