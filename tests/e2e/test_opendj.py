import csv
import re
import time
import zipfile

from lab.load.clients import clients, warm_up
from lab.load.generator import Load
from lab.load.ldap import search_unindexed
from lab.processes import run
from lab.product import LAGSCOPE
from lab.servers.jvm import jcmd
from lab.servers.opendj import Options, opendj
from lab.tmux import terminal

BASELINE_S = 10
FULL_GC_ROW = re.compile(r"\d\d:\d\d:\d\d\.\d .* gc .*full GC", re.IGNORECASE)
THROUGHPUT = re.compile(r"throughput .* [1-9][\d.,]*k?/s *$", re.MULTILINE)


def gc_pane(screen):
    return re.search(r"^ GC .*?(?=^ CPU )", screen, re.MULTILINE | re.DOTALL)[0]


def force_full_gcs(server):
    """A second of them in all, so that one second on the chart is at least half full."""
    until = time.monotonic() + 1
    while time.monotonic() < until:
        jcmd(server.pid, "GC.run")
    pauses = re.findall(r"Pause Full \(Diagnostic.* ([\d.]+)ms", server.gc_log.read_text())
    return max(map(float, pauses))


def test_a_full_gc_shows_on_the_screen_and_its_dump_replays_to_the_same_seconds(tmp_path):
    with opendj(tmp_path / "logs", Options(cached_entries=100_000)) as server:
        search_unindexed(server.port, 1)  # fills the entry cache, which makes a full GC long
        warm_up(server, 5)
        command = [LAGSCOPE, *server.logs, "--backfill", "0s"]
        with (
            clients(server, Load(seconds=250), tmp_path),
            terminal(command, cwd=tmp_path, rows=60, env={"TZ": "UTC"}) as screen,
        ):
            screen.wait_for(THROUGHPUT)
            time.sleep(BASELINE_S)
            longest_ms = force_full_gcs(server)
            time.sleep(4)  # the row appears at the first pause, before the last one's second closes
            screen.wait_for(FULL_GC_ROW)
            screen.wait_until(lambda shown: "█" in gc_pane(shown))
            screen.press("d")
            screen.wait_for("Dumped to")
            screen.press("q")
            assert screen.wait_for_exit() == 0

    [dump] = tmp_path.glob("*.zip")
    with zipfile.ZipFile(dump) as archive:
        dumped = list(csv.DictReader(archive.read("seconds.csv").decode().splitlines()))
        assert "gc" in [
            row["cause"]
            for row in csv.DictReader(archive.read("outliers.csv").decode().splitlines())
        ]
    replay = run([LAGSCOPE, "replay", dump, "--output", "csv", "--tz", "UTC"])
    assert list(csv.DictReader(replay.splitlines())) == dumped
    assert max(float(second["gc_max_ms"] or 0) for second in dumped) >= longest_ms - 1
    assert any(second["ops"] not in ("", "0") and second["cpu_pct"] for second in dumped)
