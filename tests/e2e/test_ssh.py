"""The screen through a real sshd on loopback, with keys and settings of its own.

Needs openssh-server and openssh-client.
"""

import fcntl
import getpass
import os
import pty
import select
import shlex
import struct
import subprocess
import termios
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from lab.processes import LOOPBACK, PATIENCE_S, free_port, program, run, running, wait_until_ready
from tests.e2e.busy_log import busy_log
from tests.e2e.stalling import output_stopped
from tests.product import COMMAND, records

COLUMNS, ROWS = 120, 40
MOST_BYTES_A_SECOND = 8000
STALL_S = 30


@contextmanager
def jail_for_root():
    """Run as root, sshd insists on this empty folder, which only its service would make."""
    jail = Path("/run/sshd")
    if os.geteuid() != 0 or jail.exists():
        yield
        return
    jail.mkdir(0o755)
    try:
        yield
    finally:
        jail.rmdir()


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    """The client's command, up to the remote one."""
    folder, port = tmp_path_factory.mktemp("sshd"), free_port()
    for name in ("host", "user"):
        keygen = program("ssh-keygen", "openssh-client")
        run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", folder / name])
    (folder / "known").write_text(f"[{LOOPBACK}]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress {LOOPBACK}:{port}\nHostKey {folder}/host\nPidFile none\nUsePAM no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nPermitUserRC no\n"
        "AuthenticationMethods publickey\nDisableForwarding yes\n"
    )
    output = folder / "sshd.log"
    server = [program("sshd", "openssh-server"), "-D", "-e", "-f", folder / "config"]
    with jail_for_root(), running(server, output) as process:
        wait_until_ready(process, lambda: "Server listening" in output.read_text(), output)
        yield [
            *(program("ssh", "openssh-client"), "-tt", "-F", "none", "-p", str(port)),
            *("-i", str(folder / "user"), "-oIdentitiesOnly=yes", "-oIdentityAgent=none"),
            *(f"-oUserKnownHostsFile={folder}/known", "-oBatchMode=yes"),
            f"{getpass.getuser()}@{LOOPBACK}",
        ]


class Remote:
    def __init__(self, client, terminal):
        self.client, self.terminal = client, terminal

    def read(self, seconds):
        received, deadline = b"", time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([self.terminal], [], [], left)[0]:
                received += os.read(self.terminal, 65_536)
        return received

    def wait_for(self, text):
        received, deadline = b"", time.monotonic() + PATIENCE_S
        while text.encode() not in received:
            assert time.monotonic() < deadline, received[-2000:]
            assert self.client.poll() is None, received[-2000:] + self.read(0.2)
            received += self.read(0.2)

    def quit(self):
        os.write(self.terminal, b"q")
        deadline = time.monotonic() + PATIENCE_S
        while self.client.poll() is None and time.monotonic() < deadline:
            self.read(0.2)
        assert self.client.returncode == 0


@contextmanager
def watching(ssh, *arguments):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    kept = [
        f"{name}={os.environ[name]}"
        for name in ("XDG_CONFIG_HOME", "LAGSCOPE_PORTABLE")
        if name in os.environ
    ]
    command = shlex.join(["exec", "env", "LC_ALL=C.UTF-8", *kept, *COMMAND, *map(str, arguments)])
    client = subprocess.Popen(
        [*ssh, command],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env={**os.environ, "TERM": "xterm-256color"},
    )
    try:
        yield Remote(client, ours)
    finally:
        client.kill()
        client.wait()
        os.close(ours)
        os.close(theirs)


def test_following_stays_within_its_bandwidth(ssh, tmp_path, record_property):
    with busy_log(tmp_path / "access") as log, watching(ssh, log.path) as remote:
        remote.wait_for("throughput")
        remote.read(5)
        began = time.monotonic()
        received = remote.read(20)
        rate = len(received) / (time.monotonic() - began)
        remote.quit()
    record_property("bytes_per_second", round(rate))
    print(f"{rate:.0f} bytes a second")
    assert received.count(b"peak etime") >= 2
    assert rate <= MOST_BYTES_A_SECOND


def test_a_terminal_stalled_for_thirty_seconds_loses_nothing(ssh, tmp_path):
    recording = tmp_path / "kept"
    log_path = tmp_path / "access"
    log_path.touch()
    with watching(ssh, log_path, "--record", recording) as remote:
        remote.wait_for("NO LOG")
        with busy_log(log_path, past_s=0) as log:
            remote.wait_for("throughput")
            remote.read(3)
            with output_stopped(far_terminal(recording)):
                began = time.time()
                # Each key asks for a frame, which soon fills Textual's queue and blocks its loop.
                os.write(remote.terminal, b"31" * 50)
                time.sleep(STALL_S / 2)
                log.write(time.time(), [7654])
                time.sleep(STALL_S / 2)
                ended = time.time()
                assert b"7.7 s" not in remote.read(0.2)
            remote.wait_for("7.7 s")
        remote.quit()
    seconds = records("replay", recording)
    assert sum((each["ops"] or 0) + (each["late"] or 0) for each in seconds) == log.results
    # The second in which the stall ended may be the one that quitting cut short.
    stalled = [each for each in seconds if began - 1 <= each["epoch"] < ended - 1]
    assert len(stalled) >= STALL_S
    assert [each["time"] for each in stalled if each["cpu_pct"] is None] == []


def far_terminal(recording):
    ours = psutil.Process().children(recursive=True)
    return next(each for each in ours if str(recording) in each.cmdline()).terminal()
