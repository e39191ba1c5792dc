"""The real recorder under rough treatment. Mounting a disk and giving files away need root."""

import os
import random
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import pytest

from lab.processes import wait_for
from lagscope.model.errors import UnusableInput
from lagscope.model.observations import Tally
from lagscope.model.tallies import ops_of
from tests.dump.incidents import opendj
from tests.product import COMMAND, lagscope, records
from tests.recording.made import read_back
from tests.simulation import stamp


class Server:
    """Writes results whose etimes are all different, so that sums show any lost or doubled."""

    def __init__(self, folder):
        self.logs = [folder / "access", folder / "gc.log"]
        self.results = self.pauses = self._rotations = 0
        self._began = time.time()
        self._lock = threading.Lock()
        self.write()

    def write(self):
        now = time.time()
        with self._lock, self.logs[0].open("a") as access, self.logs[1].open("a") as gc:
            for _ in range(10):
                self.results += 1
                name = f"conn=1 op={self.results} msgID=1"
                access.write(f"{stamp(now)} SEARCH RES {name} result=0 etime={self.results}\n")
            self.pauses += 1
            date = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds")[:-6]
            gc.write(
                f"[{date}+0000][{now - self._began + 1:.3f}s][info][gc] GC({self.pauses}) "
                "Pause Young (Normal) (G1 Evacuation Pause) 24M->4M(256M) 1.000ms\n"
            )

    def rotate(self):
        with self._lock:
            self._rotations += 1
            self.logs[0].rename(f"{self.logs[0]}.202401{self._rotations:02}000000Z")
        self.write()

    @contextmanager
    def busy(self):
        done = threading.Event()

        def serve():
            while not done.wait(0.05):
                self.write()

        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


@contextmanager
def recorder(server, directory, errors=None):
    command = [*COMMAND, "record", *server.logs, "--dir", directory, "--backfill", "1h"]
    with subprocess.Popen(command, stderr=errors) as process:
        try:
            yield process
        finally:
            process.kill()


def recorded(directory):
    """Operations, and the sum of their etimes in milliseconds."""
    tallies = []
    with suppress(UnusableInput):
        tallies = [seen for seen in read_back(directory) if isinstance(seen, Tally)]
    sum_ns = sum(kind.etimes.sum_ns for tally in tallies for kind in tally.kinds.values())
    return sum(map(ops_of, tallies)), sum_ns // 1_000_000


def each_once(results):
    return results, results * (results + 1) // 2


@pytest.mark.timeout(900)
def test_fifty_random_kills_lose_nothing_and_double_nothing(tmp_path):
    server, directory, chance = Server(tmp_path), tmp_path / "recording", random.Random(5)
    counts = [0]
    with server.busy():
        for kill in range(50):
            with recorder(server, directory) as process:
                if kill % 2 == 0:  # however slow the machine, half the kills hit a recorder at work
                    wait_for(lambda: recorded(directory)[0] > counts[-1], "more to be recorded")
                time.sleep(chance.uniform(0, 1.2))
                assert process.poll() is None
            count, sum_ms = recorded(directory)
            assert (count, sum_ms) == each_once(count)
            assert count >= counts[-1] + (kill % 2 == 0)
            counts.append(count)
            if kill % 10 == 5:
                server.rotate()
    with recorder(server, directory) as process:
        wait_for(lambda: recorded(directory)[0] >= server.results, "the last lines")
        process.terminate()
        assert process.wait() == 0
    assert recorded(directory) == each_once(server.results)
    assert records("summary", directory)[0]["gc_pauses"] == server.pauses


def test_a_disk_that_fills_and_clears_costs_nothing(tmp_path):
    server, disk, said = Server(tmp_path), tmp_path / "disk", tmp_path / "errors.txt"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], check=True)
    try:
        with said.open("w") as errors, recorder(server, disk / "recording", errors) as process:
            with server.busy():
                wait_for(lambda: recorded(disk / "recording")[0], "something to be recorded")
                with suppress(OSError):
                    (disk / "filler").write_bytes(bytes(2 << 20))
                wait_for(lambda: "No space left" in said.read_text(), "a warning")
                count, sum_ms = recorded(disk / "recording")
                assert (count, sum_ms) == each_once(count) != (0, 0)
                failed = lagscope("dump", *server.logs, "--out", disk)
                assert failed.returncode == 2
                assert "No space left on device; free some space" in failed.stderr
                assert {path.name for path in disk.iterdir()} == {"recording", "filler"}
                (disk / "filler").unlink()
                wait_for(lambda: "nothing was lost" in said.read_text(), "recovery")
            process.terminate()
            assert process.wait() == 0
        assert recorded(disk / "recording") == each_once(server.results)
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_dump_made_under_sudo_belongs_to_the_user(tmp_path):
    (tmp_path / "access").write_text(opendj())
    as_sudo_sets_it = {**os.environ, "SUDO_UID": "4321", "SUDO_GID": "8765"}
    lagscope("dump", "access", "--out", "dump.zip", cwd=tmp_path, env=as_sudo_sets_it)
    status = (tmp_path / "dump.zip").stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (4321, 8765, 0o600)
