import socket
import threading
from collections import Counter
from http.client import HTTPConnection

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from lab.processes import LOOPBACK, free_port
from lagscope.analysis.figures import Seconds, Stretch
from lagscope.model.errors import UsageError
from lagscope.model.etimes import NS_PER_MS, table_of
from lagscope.model.observations import KindTally, Note, Origin, Source, Stop, Tally
from lagscope.model.outliers import Outlier, Verdict
from lagscope.model.stops import StopChange
from lagscope.model.timeline import Timeline
from lagscope.outputs.metrics.exporter import Exporter, endpoint_of
from lagscope.outputs.metrics.totals import EDGES_MS

NOW = 1_700_000_000
ACCESS, GC = Origin("ds1", "access"), Origin("ds1", "gc.log")


def one_second(epoch, **columns):
    span = range(epoch, epoch + 1)
    return Seconds(Timeline("ds1"), span, span, columns, {}, [Stretch(span, ())])


class Scraped:
    def __init__(self):
        self.now = NOW
        self.port = free_port()
        self.exporter = Exporter(endpoint_of(str(self.port)), lambda: self.now)

    def text(self):
        connection = HTTPConnection(LOOPBACK, self.port)
        connection.request("GET", "/metrics")
        with connection.getresponse() as response:
            return response.read().decode()

    def values(self, name, by="server"):
        return {
            sample.labels[by]: sample.value
            for family in text_string_to_metric_families(self.text())
            for sample in family.samples
            if sample.name == f"lagscope_{name}"
        }


@pytest.fixture
def scraped():
    scraped = Scraped()
    yield scraped
    scraped.exporter.close()


def tally(etimes_ns, kind="SEARCH", epoch=NOW, errors=0):
    counted = KindTally(len(etimes_ns), errors, errors // 2, table_of(Counter(etimes_ns)))
    return Tally(ACCESS, epoch, {kind: counted}, (), ())


@pytest.mark.parametrize(
    ("step_ms", "etimes_ns"),
    [
        (1, [ms * NS_PER_MS for ms in (0, 1, 1, 2, 5, 6, 100, 101, 250, 5000, 5001, 99_000)]),
        (1e-6, [round(ms * NS_PER_MS) + off for ms in EDGES_MS for off in (-1, 1)]),
    ],
)
def test_buckets_count_exactly_what_a_pass_over_the_lines_would(scraped, step_ms, etimes_ns):
    source = Source(ACCESS, "access", etime_step_ms=step_ms)
    scraped.exporter.observed([source, tally(etimes_ns[::2]), tally(etimes_ns[1::2])])
    buckets = scraped.values("etime_seconds_bucket", by="le")
    assert len(buckets) == len(EDGES_MS) + 1
    assert buckets == {le: sum(ns / 1e9 <= float(le) for ns in etimes_ns) for le in buckets}
    assert scraped.values("etime_seconds_sum") == {"ds1": sum(etimes_ns) / 1e9}


def test_late_lines_are_counted_and_their_peak_is_seen_for_a_minute(scraped):
    scraped.exporter.observed([tally([NS_PER_MS] * 9, errors=4)])
    scraped.now += 100
    scraped.exporter.settled([one_second(NOW + 97, late=[1])])
    scraped.exporter.observed([tally([900 * NS_PER_MS])])
    assert scraped.values("operations_total") == {"ds1": 10}
    assert scraped.values("errors_total") == {"ds1": 4}
    assert scraped.values("server_errors_total") == {"ds1": 2}
    assert scraped.values("late_operations_total") == {"ds1": 1}
    assert scraped.values("lag_seconds") == {"ds1": 2}
    assert scraped.values("recent_peak_etime_seconds") == {"ds1": 0.9}
    scraped.now += 61
    assert scraped.values("recent_peak_etime_seconds") == {}
    assert scraped.values("lag_seconds") == {"ds1": 63}


def test_backfilled_history_is_not_a_recent_peak(scraped):
    scraped.exporter.observed([tally([900 * NS_PER_MS], epoch=NOW - 600), tally([NS_PER_MS])])
    assert scraped.values("recent_peak_etime_seconds") == {"ds1": 0.001}


def test_what_no_log_can_tell_is_absent_rather_than_zero(scraped):
    untimed = Tally(ACCESS, NOW, {"GET": KindTally(3, 0, 0, table_of({}))}, (), ())
    scraped.exporter.observed([Source(ACCESS, "access"), untimed])
    for word in ("etime", "stop", "stalled"):
        assert f"_{word}" not in scraped.text()
    scraped.exporter.observed([Source(GC, "gc", stops="safepoint")])
    assert scraped.values("jvm_stopped_seconds_total") == {"ds1": 0}


def test_a_stop_is_counted_once_and_the_total_never_falls(scraped):
    pause = Stop(GC, "1", NOW, 0.5, "gc", "Pause Full")
    safepoint = pause._replace(identity="2", duration_s=0.75)
    changes = [
        (StopChange(pause), 0.5),
        (StopChange(safepoint, (pause,)), 0.75),
        (StopChange(pause._replace(kind="allocation", duration_s=9)), 0.75),
        (StopChange(pause, (safepoint,)), 0.75),
    ]
    for change, total in changes:
        scraped.exporter.stops_changed(change)
        assert scraped.values("jvm_stopped_seconds_total") == {"ds1": total}
    assert scraped.values("recent_longest_stop_seconds") == {"ds1": 0.75}


def test_outliers_stalls_and_trouble_with_logs_are_counted(scraped):
    scraped.exporter.observed(
        [
            Source(ACCESS, "access"),
            Source(GC, "unknown", waiting="it does not exist"),
            Note(ACCESS, "unread", "secret", lines=7),
        ]
    )
    scraped.exporter.settled([one_second(NOW, stall_ms=[750])] * 2)
    scraped.exporter.concluded(Outlier("ds1", NOW, NOW, 9, None, 1, Verdict("gc", "high", "")))
    by_cause = scraped.values("outliers_total", by="cause")
    assert (by_cause["gc"], by_cause["disk"]) == (1, 0)
    assert scraped.values("stalled_seconds_total") == {"ds1": 1.5}
    assert scraped.values("unread_lines_total") == {"ds1": 7}
    assert scraped.values("waiting_logs") == {"ds1": 1}
    assert "secret" not in scraped.text()


def test_a_method_that_a_client_made_up_never_becomes_a_label(scraped):
    scraped.exporter.observed([tally([1], kind) for kind in ("GET", "SECRET1", "SECRET2")])
    assert scraped.values("operations_total", by="operation") == {"GET": 1, "other": 2}
    assert "SECRET" not in scraped.text()


def test_it_listens_on_loopback_unless_told_otherwise(scraped):
    sockets = psutil.Process().net_connections()
    assert [each.laddr.ip for each in sockets if each.laddr.port == scraped.port] == [LOOPBACK]
    assert endpoint_of("[::1]:9464") == ("::1", 9464)


@pytest.mark.parametrize("text", ["", "http", "localhost:", "0", "65536"])
def test_an_endpoint_needs_a_port(text):
    with pytest.raises(UsageError, match="write 9464"):
        endpoint_of(text)


def test_a_busy_port_is_explained():
    with socket.create_server((LOOPBACK, 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UsageError, match=f":{port}: Address already in use: choose another"):
            Exporter(endpoint_of(str(port)))


def test_an_outlier_is_a_gauge_while_it_lasts_and_a_count_when_it_is_over(scraped):
    outlier = Outlier(
        "ds1", NOW, NOW + 9, None, 9000, 0, Verdict("backend", "high", ""), sign="stall"
    )
    scraped.exporter.observed([Source(ACCESS, "access")])
    scraped.exporter.lasting([outlier])
    assert scraped.values("ongoing_outliers", "sign") == {
        "slow": 0,
        "stall": 1,
        "errors": 0,
        "shift": 0,
    }

    scraped.exporter.concluded(outlier)
    scraped.exporter.lasting([])

    assert scraped.values("ongoing_outliers", "sign")["stall"] == 0
    assert scraped.values("outliers_by_sign_total", "sign")["stall"] == 1
    assert scraped.values("outliers_total", "cause")["backend"] == 1


def test_idle_clients_hold_no_threads_and_keep_no_scraper_out(scraped):
    threads = threading.active_count()
    idle = [socket.create_connection((LOOPBACK, scraped.port)) for _ in range(200)]
    idle[-1].sendall(b"no request\r\n\r\n")
    try:
        assert "process_cpu_seconds_total" in scraped.text()
        assert threading.active_count() <= threads
        assert idle[0].recv(1) == b""
    finally:
        for each in idle:
            each.close()


def test_time_without_a_readable_log_is_counted_as_unknown(scraped):
    scraped.exporter.observed([Source(ACCESS, "access")])
    for seconds in (one_second(NOW, ops=[3]), one_second(NOW + 1), one_second(NOW + 2)):
        scraped.exporter.settled([seconds])
    assert scraped.values("unknown_seconds_total") == {"ds1": 2}
