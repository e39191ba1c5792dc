"""Other hosts to watch: each has its own network, processes and sshd, and keys of the lab's own.

This process plays the laptop, in a network that reaches only them.
"""

import ctypes
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from lab.faults.network import own_network
from lab.processes import Command, LabError, program, run, running, wait_for, wait_until_ready

# As the first process, a shell that waits also reaps orphans.
_BOOT = """\
hostname "$0"; ip link set lo up; mount --bind /dev/null /dev/kmsg
for folder in /run /var/log; do mount -t tmpfs -o mode=755 none "$folder"; done
mkdir /run/sshd /run/home  # a login reads none of this machine's own settings
sed 's|^root:.*|root:x:0:0::/run/home:/bin/sh|' /etc/passwd >/run/passwd
mount --bind /run/passwd /etc/passwd; echo booted
while :; do sleep 1000 & wait; done
"""


class Host:
    def __init__(self, name: str, number: int, folder: Path, started: ExitStack) -> None:
        self.name, self.folder, self._started = name, folder / name, started
        self.address = f"10.77.{number}.2"
        self.folder.mkdir()
        output = self.folder / "boot.out"
        spaces = ("--net", "--pid", "--uts", "--mount-proc", "--fork", "--kill-child")
        parent = started.enter_context(
            running(["unshare", *spaces, "sh", "-c", _BOOT, name], output)
        )
        started.callback(parent.kill)
        wait_until_ready(parent, lambda: "booted" in output.read_text(), output)
        self.pid = psutil.Process(parent.pid).children()[0].pid
        ip, near = program("ip", "iproute2"), f"10.77.{number}.1"
        run([ip, "link", "add", name, "type", "veth", "peer", "eth0", "netns", self.pid])
        for prefix, link, address in (((), name, near), (self.entering, "eth0", self.address)):
            run([*prefix, ip, "address", "add", f"{address}/24", "dev", link])
            run([*prefix, ip, "link", "set", link, "up"])

    @property
    def entering(self) -> Command:
        """Words to put before a command, so that it runs there."""
        return ["nsenter", "-t", self.pid, "--net", "--pid", "--uts", "--mount"]

    @contextmanager
    def inside(self) -> Iterator[None]:
        """What is started meanwhile has that host's network, and is among its processes."""
        with _joined(self.pid, "net"), _joined(self.pid, "pid"):
            yield

    def start_sshd(self, path: str) -> None:
        keys, config, output = self.folder.parent, self.folder / "sshd", self.folder / "sshd.out"
        config.write_text(
            f"ListenAddress {self.address}\nHostKey {keys}/host\nPidFile none\nUsePAM no\n"
            f"AuthorizedKeysFile {keys}/user.pub\nStrictModes no\nPermitUserRC no\n"
            f"AuthenticationMethods publickey\nDisableForwarding yes\nSetEnv PATH={path}\n"
        )
        command = [*self.entering, program("sshd", "openssh-server"), "-D", "-e", "-f", config]
        parent = self._started.enter_context(running(command, output))
        wait_until_ready(parent, lambda: "Server listening" in output.read_text(), output)
        self.sshd = psutil.Process(parent.pid).children()[0]

    def processes(self) -> dict[int, str]:
        """The names of those that live there, by our own process ids."""
        found, space = {}, Path(f"/proc/{self.pid}/ns/pid").readlink()
        for each in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if (
                    Path(f"/proc/{each.pid}/ns/pid").readlink() == space
                    and each.status() != "zombie"
                ):
                    found[each.pid] = each.name()
        return found

    def drop_connections(self) -> None:
        for session in self.sshd.children():
            session.kill()

    def ssh_cpu_s(self) -> float:
        """Of sshd and all that it has started, living or gone."""
        total = 0.0
        for each in (self.sshd, *self.sshd.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                total += sum(each.cpu_times()[:4])
        return total

    @contextmanager
    def cut_off(self) -> Iterator[None]:
        """Packets vanish both ways, and neither side is told."""
        nft = [*self.entering, program("nft", "nftables")]
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; {match} eth0 drop; }}"
            for hook, match in (("input", "iifname"), ("output", "oifname"))
        )
        run([*nft, "-f", "-"], stdin="table inet cut {\n" + "\n".join(chains) + "\n}\n")
        try:
            yield
        finally:
            run([*nft, "delete", "table", "inet", "cut"])


@contextmanager
def hosts(folder: Path, names: Sequence[str], busybox: Sequence[str] = ()) -> Iterator[list[Host]]:
    """Meanwhile, `ssh` reads only `folder/config`. The hosts in `busybox` have no other tools."""
    for key in ("host", "user"):
        run(
            [
                program("ssh-keygen", "openssh-client"),
                "-qt",
                "ed25519",
                "-N",
                "",
                "-f",
                folder / key,
            ]
        )
    (folder / "known").write_text(f"10.77.* {(folder / 'host.pub').read_text()}")
    for name in ("bin", "busybox"):
        (folder / name).mkdir()
    ssh = shlex.join([program("ssh", "openssh-client"), "-F", str(folder / "config")])
    (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec {ssh} "$@"\n')
    (folder / "bin/ssh").chmod(0o755)
    run([program("busybox", "busybox"), "--install", "-s", folder / "busybox"])
    with own_network(), ExitStack() as started:
        found = [Host(name, number, folder, started) for number, name in enumerate(names)]
        for host in found:
            host.start_sshd(str(folder / "busybox") if host.name in busybox else "/usr/bin:/bin")
        (folder / "config").write_text(
            "".join(f"Host {host.name}\n  HostName {host.address}\n" for host in found)
            + f"Host *\n  IdentityFile {folder}/user\n  IdentitiesOnly yes\n  IdentityAgent none\n"
            f"  UserKnownHostsFile {folder}/known\n  GlobalKnownHostsFile /dev/null\n"
        )
        started.callback(os.environ.update, PATH=os.environ["PATH"])
        os.environ["PATH"] = f"{folder / 'bin'}:{os.environ['PATH']}"
        yield found


@contextmanager
def journald(host: Host, unit: str, burst: int) -> Iterator[Command]:
    """It takes `burst` lines or a few times that in 5 s. Yields the words that join the unit."""
    (settings := Path(f"/proc/{host.pid}/root/run/systemd/journald.conf.d")).mkdir(parents=True)
    (settings / "lab.conf").write_text(
        "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nForwardToWall=no\nForwardToSyslog=no\n"
        f"RuntimeMaxUse=64M\nRateLimitIntervalSec=5s\nRateLimitBurst={burst}\n"
    )
    daemon, output = Path("/lib/systemd/systemd-journald"), host.folder / "journald.out"
    if not daemon.exists():
        raise LabError(f"{daemon} is missing: apt-get install systemd")
    command = [*host.entering, "env", "SYSTEMD_LOG_TARGET=console", daemon]
    with _unit_groups(host, unit) as group, running(command, output) as process:
        wait_until_ready(process, lambda: list(settings.glob("../../log/journal/*/*")), output)
        yield ["sh", "-c", 'echo 0 > "$0/cgroup.procs" && exec "$@"', group]


@contextmanager
def _unit_groups(host: Host, unit: str) -> Iterator[Path]:
    """journald tells a process's unit by its cgroup, taken from that of the first process."""
    mount = next(filter(Path.exists, map(Path, ("/sys/fs/cgroup/unified", "/sys/fs/cgroup"))))
    own = mount / Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    top = own / f"lagscope-lab-{os.getpid()}-{host.name}"
    groups = [top, top / "init.scope", top / "system.slice", top / f"system.slice/{unit}.service"]
    with ExitStack() as made:
        for group in groups:
            group.mkdir()
            made.callback(_dissolve, group, own)
        (groups[1] / "cgroup.procs").write_text(str(host.pid))
        yield groups[-1]


def _dissolve(group: Path, into: Path) -> None:
    def is_gone() -> bool:
        with suppress(OSError):
            for pid in (group / "cgroup.procs").read_text().split():
                (into / "cgroup.procs").write_text(pid)
            group.rmdir()
        return not group.exists()

    wait_for(is_gone, f"the last process to leave {group}")


@contextmanager
def _joined(pid: int, space: str) -> Iterator[None]:
    libc = ctypes.CDLL(None, use_errno=True)
    with (
        Path(f"/proc/self/ns/{space}").open() as ours,
        Path(f"/proc/{pid}/ns/{space}").open() as to,
    ):
        if libc.setns(to.fileno(), 0):
            raise LabError(f"cannot enter a host: {os.strerror(ctypes.get_errno())}")
        try:
            yield
        finally:
            libc.setns(ours.fileno(), 0)
