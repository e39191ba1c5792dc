"""200,000 results through 50 rotations of each kind. Needs logrotate and sysstat."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lagscope.model.observations import HostSample
from tests.logs.logs import (
    T0,
    Watcher,
    append,
    is_covered,
    ldap,
    notes,
    numbered,
    of_type,
    ops,
    replay,
    seconds,
    totals,
    write,
)
from tests.logs.server import KINDS, Server, check_50_rotations

RESULTS = 200_000


def logrotate(directory, directives):
    """Returns the function that rotates `access.log` once."""
    program = shutil.which("logrotate") or "/usr/sbin/logrotate"
    rules = "\n".join(["rotate 100", *directives.split(",")])
    configuration = directory.parent / "logrotate.conf"
    configuration.write_text(f"{directory / 'access.log'} {{\n{rules}\n}}\n")
    configuration.chmod(0o644)
    command = [program, "--force", "--state", directory.parent / "state", configuration]
    return lambda: subprocess.run(command, check=True)


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "logs").mkdir(mode=0o755)
    return tmp_path / "logs"


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rotation(directory, kind):
    check_50_rotations(Server(directory, kind), RESULTS)


@pytest.mark.parametrize(
    "directives",
    [
        "create",
        "create,compress",
        "nocreate,compress,delaycompress",
        "copytruncate,compress",
        "copytruncate,addextension .old",
        "create,olddir old,createolddir",
        "copytruncate,olddir old,createolddir",
        "copytruncate,compress,olddir ../archive,createolddir",
    ],
)
def test_real_logrotate(directory, directives):
    server, rotate = Server(directory, "rename"), logrotate(directory, directives)

    def rotate_and_reopen():
        rotate()
        server.reopen(server.path)

    server.rotate_by = rotate_and_reopen
    check_50_rotations(server, RESULTS)
    assert ops(replay(f"{directory.parent}/**/access.log*")) == RESULTS


@pytest.mark.parametrize("directives", ["create,rotate 1", "copytruncate,rotate 1"])
def test_what_logrotate_deleted_during_a_pause_is_unknown(directory, directives):
    path, rotate = write(directory / "access.log", ldap(0, 100)), logrotate(directory, directives)
    with Watcher(path, now=T0 + 10) as watcher:
        for first in (100, 200, 300):
            append(path, ldap(first, 100))
            rotate()
        append(path, ldap(400, 100))
        seen = watcher.poll(45)
    assert {*range(30, 50)} <= {epoch - T0 for epoch in seconds(seen)}
    assert [is_covered(seen, T0 + at) for at in (25, 45)] == [False, True]
    assert "lines may be lost" in notes(seen)[0]


WRITER = """
import sys, time
lines = open(sys.argv[1], "rb").readlines()
with open(sys.argv[2], "ab", buffering=0) as log:
    for start in range(0, len(lines), 40):
        log.write(b"".join(lines[start : start + 40]))
        time.sleep(0.001)
"""


def test_copytruncate_under_a_running_writer_counts_all_that_reached_a_file(directory):
    """A line written between the copy and the truncation is in neither, though it may be seen."""
    lines = write(directory.parent / "lines", numbered(0, RESULTS))
    path, rotate = write(directory / "access.log", b""), logrotate(directory, "copytruncate")
    with (
        Watcher(path) as watcher,
        subprocess.Popen([sys.executable, "-c", WRITER, lines, path]) as writer,
    ):
        for _ in range(50):
            watcher.poll()
            rotate()
        writer.wait()
        watcher.poll(3)
        watcher.poll(60)
    # Polls and rotations take turns here, so nothing was seen that is not in a file.
    assert totals(watcher.seen) == totals(replay(directory))
    assert ops(watcher.seen) > RESULTS / 2


def test_a_binary_sysstat_file_is_read_through_sadf(tmp_path):
    collector = next(Path("/usr").glob("lib*/s*/sadc"))
    subprocess.run([collector, "-S", "DISK", "1", "3", tmp_path / "sa01"], check=True)
    subprocess.run(["gzip", tmp_path / "sa01"], check=True)
    samples = of_type(replay(tmp_path / "sa01.gz"), HostSample)
    assert len(samples) == 2
    assert all(0 <= sample.means["cpu_pct"] <= 100 for sample in samples)
