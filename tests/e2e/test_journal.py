"""A real systemd-journald, on a host of the test's own. Needs root, systemd and openssh."""

import re
import time
from contextlib import contextmanager

import pytest

from lab import product
from lab.processes import run, running, wait_for
from lab.servers.hosts import hosts, journald
from tests.product import COMMAND, lagscope, records

# It passes on what it is given, from within the unit, as a server's standard output would.
_SERVER = 'exec mawk -W interactive "{ print }" <>"$0"'


class Shop:
    def __init__(self, pipe):
        self._pipe = pipe

    def log(self, count):
        stamp = time.strftime("%d/%b/%Y:%H:%M:%S %z")
        line = f'10.0.0.1 - - [{stamp}] "GET /items/%d HTTP/1.1" 200 5 "-" "curl" rt=0.004\n'
        self._pipe.write_text("".join(line % number for number in range(count)))


@pytest.fixture
def host(tmp_path):
    with hosts(tmp_path, ["web1"]) as (found,):
        yield found


@contextmanager
def shop_on(host, burst):
    run(["mkfifo", pipe := host.folder / "lines"])
    with journald(host, "shop", burst) as in_unit:
        server = ["systemd-cat", "-t", "shop", "sh", "-c", _SERVER, pipe]
        with running([*host.entering, *in_unit, *server], host.folder / "shop.out"):
            yield Shop(pipe)


def stored(host):
    return run([*host.entering, "journalctl", "-u", "shop", "-o", "cat"]).count("GET")


def total(seconds):
    return sum((each["ops"] or 0) + (each["late"] or 0) for each in seconds)


def test_a_recorder_resumes_at_its_cursor_and_counts_each_line_once(host, tmp_path):
    with shop_on(host, burst=100_000) as shop:
        shop.log(50)
        wait_for(lambda: stored(host) == 50, "the first lines")
        time.sleep(1)
        for expected in (6100, 300 + 6100):
            arguments = ["web1:journal:shop", "--record", tmp_path / "recording"]
            (tmp_path / "seconds.jsonl").write_text("")
            with product.watching(arguments, tmp_path) as watch:
                shop.log(6000)  # more than a page
                host.drop_connections()
                run([*host.entering, "journalctl", "--rotate"])
                shop.log(100)
                wait_for(lambda: watch.count() >= expected, "every line")  # noqa: B023
            shop.log(300)  # while nothing is watching
        wait_for(lambda: stored(host) == 12_850, "the last lines")
        assert total(records("replay", tmp_path / "recording")) == 12_500
        assert total(records("replay", "web1:journal:shop")) == 12_850
        there = run([*host.entering, *COMMAND, "top", "journal:shop.service", "--output", "jsonl"])
        assert product._rows(there)[0]["ops"] == 12_850
        dump = tmp_path / "dump.zip"
        assert lagscope("dump", "ssh://web1/journal:shop", "--from", "-5m", "--out", dump).stderr
        assert records("top", dump, "--by", "client")[0]["ops"] == 12_850
        assert "server's process" not in lagscope("doctor", "web1:journal:shop").stdout
        missing = lagscope("replay", "web1:journal:none")
        assert (missing.returncode, missing.stderr.count("\n")) == (2, 1)
        assert "web1:journal:none: has no lines; check the unit's name" in missing.stderr


def test_lines_that_journald_suppressed_are_reported(host, tmp_path):
    output, errors = tmp_path / "seconds", tmp_path / "errors"
    with shop_on(host, burst=20) as shop:
        command = [*host.entering, *COMMAND, "journal:shop", "--output", "jsonl"]
        with running(command, output, errors=errors):
            wait_for(output.read_text, "the first second")
            shop.log(2000)
            wait_for(lambda: stored(host), "journald's interval to begin")
            time.sleep(6)
            shop.log(1)  # only now does journald say so
            said = wait_for(lambda: re.search(r".*journald.*", errors.read_text()), "the warning")
            kept = stored(host)
            wait_for(lambda: total(product._rows(output.read_text())) == kept, "the other lines")
    assert f"{2001 - kept:,}" in said[0]
    assert kept < 1000
