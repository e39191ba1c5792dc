import os
import signal

from lab.load.clients import clients
from lab.load.generator import Load
from lab.processes import wait_for
from lab.product import watching
from lab.scenarios.counting import follow
from lab.servers.web import nginx


def test_following_nginx_counts_every_answer_once(tmp_path, bounded_load):
    with nginx(tmp_path / "logs") as server:
        watch, timings = follow(server, bounded_load, tmp_path)

    assert watch.count() == timings.count == bounded_load.count
    assert sum(second["errors"] or 0 for second in watch.seconds()) == 0
    assert any(second["peak_ms"] is not None for second in watch.seconds())


def test_no_answer_is_lost_or_doubled_when_nginx_reopens_its_log(tmp_path):
    with nginx(tmp_path / "logs") as server, watching(server.logs, tmp_path) as watch:
        log = server.access_log
        with clients(server, Load(seconds=200), tmp_path) as busy:
            for number in range(1, 4):
                wait_for(lambda: log.exists() and log.stat().st_size > 50_000, "the log to grow")
                log.rename(f"{log}.{number}")
                os.kill(server.pid, signal.SIGUSR1)
            timings = busy.finish()
        wait_for(lambda: watch.count() >= timings.count, "the last lines")

    assert watch.count() == timings.count
