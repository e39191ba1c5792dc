"""An incident behind a real nginx is told while it lasts, and a quiet or buffered log is none."""

import json
import os
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from math import inf

import pytest

from lab.folders import module_command
from lab.load.clients import apply_load, clients
from lab.load.generator import Load
from lab.load.mixes import mixed
from lab.processes import free_port, wait_for
from lab.product import RECORDING, ask, recording
from lab.servers import shop
from lab.servers.service import Service
from lab.servers.web import nginx

LOAD = Load(seconds=200, rate=40, connections=200, mix=mixed("http"), reconnects=True)
LEARNING_S = 12
WATCHING = pytest.mark.parametrize("options", [(), ("--no-host",)], ids=["sockets", "log alone"])


class Site:
    def __init__(self, folder, application, server):
        self.folder, self.application, self.server = folder, application, server

    def told(self, hook, start=-inf, end=inf):
        """The hook's calls for outliers that touch that time, and when each came."""
        files = self.folder.glob(f"{hook}.*.json")
        calls = [json.loads(each.read_text()) | {"at": each.stat().st_mtime} for each in files]
        return [each for each in calls if span(each)[0] <= end and start <= span(each)[1]]

    def wait_until_told(self, began):
        """A slow spell just before the fault may join it, and then has the only call."""

        def is_told():
            unended = [each for each in self.told("start") if not self.told("outlier", *span(each))]
            return self.told("start", began + 2) or (unended and time.time() > began + 12)

        wait_for(is_told, "--on-start")

    def assert_told_once(self, began, sign):
        [ended] = wait_for(lambda: self.told("outlier", began + 2, began + 2), "its end")
        [call] = self.told("start", *span(ended))
        assert ended["sign"] == sign
        print(f"--on-start was called after {call['at'] - began:.1f} s")
        assert call["ongoing"]
        assert span(call)[1] <= call["at"] + 0.05  # a file's time is that coarse
        # A call for an earlier slow spell may have come before the fault could show.
        assert call["sign"] == sign or span(call)[0] < began - 2

    def stalls_started(self):
        return list(filter(is_long, self.told("start")))

    def long_rows(self):
        return list(filter(is_long, ask("outliers", self.folder / RECORDING)))


def is_long(row):
    """A loaded machine causes short incidents of its own."""
    return (row["stall_ms"] or 0) >= 3000 or row["errors"]


def span(row):
    return [datetime.fromisoformat(row[edge]).timestamp() for edge in ("start", "end")]


@contextmanager
def site(folder, options, log_options=""):
    os.mkfifo(orders := folder / "orders")
    port = free_port()
    hooks = [
        word
        for hook in ("start", "outlier")
        for word in (f"--on-{hook}", f"cd '{folder}'; cat > $$; mv $$ {hook}.$$.json")
    ]
    with ExitStack() as stack:
        command = [*module_command(shop.__name__), port, orders]
        application = stack.enter_context(Service(command, port, folder / "application.out"))
        server = stack.enter_context(nginx(folder / "logs", port, log_options))
        apply_load(server, Load(seconds=100, count=5), folder)
        stack.enter_context(recording([*server.logs, *hooks, *options], folder))
        yield Site(folder, application, server)


@contextmanager
def down(application):
    application.kill()
    yield
    application.start()


@WATCHING
@pytest.mark.parametrize(("fault", "sign"), [(Service.frozen, "stall"), (down, "errors")])
def test_an_incident_is_told_before_it_ends_and_only_once(tmp_path, options, fault, sign):
    with site(tmp_path, options) as shop, clients(shop.server, LOAD, tmp_path):
        time.sleep(LEARNING_S)
        with fault(shop.application):
            shop.wait_until_told(began := time.time())
        shop.assert_told_once(began, sign)

    assert [(row["sign"], row["ongoing"]) for row in shop.long_rows()] == [(sign, False)]


def test_a_condition_that_few_requests_meet_still_shows_the_hang(tmp_path):
    few = site(tmp_path, ("--no-host", "--where", "path=/api/orders/*"))
    with few as shop, clients(shop.server, LOAD, tmp_path):
        time.sleep(LEARNING_S)
        with shop.application.frozen():
            shop.wait_until_told(began := time.time())
        shop.assert_told_once(began, "stall")


def test_clients_that_leave_set_nothing_off(tmp_path):
    with site(tmp_path, ()) as shop:
        for _ in range(2):
            with clients(shop.server, LOAD, tmp_path):
                time.sleep(LEARNING_S / 1.5)
            time.sleep(10)

    assert (shop.stalls_started(), shop.long_rows()) == ([], [])


@WATCHING
def test_a_buffered_log_is_not_a_silent_one(tmp_path, options):
    buffered = site(tmp_path, options, "buffer=1m flush=8s")
    with buffered as shop, clients(shop.server, LOAD, tmp_path):
        time.sleep(28)
        started = shop.stalls_started()

    assert (started, shop.long_rows()) == ([], [])
