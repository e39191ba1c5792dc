"""Debian's 389 Directory Server, with its default log buffering. Needs root."""

import configparser
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.people import MANAGER, PASSWORD, SUFFIX, write_ldif
from lab.processes import LOOPBACK, free_port, program, run
from lab.servers.server import Server
from lab.servers.service import Service

_DEFAULTS = "share/dirsrv/inf/defaults.inf"


@contextmanager
def ds389(logs: Path, entries: int = 2000) -> Iterator[Server]:
    """Its logs are copied to `logs` at the end: the service user may not be able to get there."""
    name, port = f"lab{secrets.token_hex(4)}", free_port()
    slapd = program("ns-slapd", "389-ds-base")
    with tempfile.TemporaryDirectory(prefix="lab-389ds-") as temporary:
        folder = Path(temporary)
        folder.chmod(0o755)
        try:
            config = _create(name, port, folder)
            people = write_ldif(folder / "people.ldif", entries)
            people.chmod(0o644)
            run([slapd, "ldif2db", "-D", config, "-n", "userroot", "-i", people])
            output = folder / "log/server.out"
            with Service([slapd, "-D", config, "-d", "0"], port, output) as service:
                yield Server("ldap", service, folder / "log/access", entries=entries)
            shutil.copytree(folder / "log", logs, dirs_exist_ok=True)
        finally:
            Path(f"/dev/shm/sem.slapd-{name}.stats").unlink(missing_ok=True)


def _create(name: str, port: int, folder: Path) -> Path:
    """Returns the instance's configuration folder."""
    _write_prefix(folder)
    answers = folder / "answers.inf"
    answers.write_text(f"""\
[general]
full_machine_name = localhost
strict_host_checking = False
selinux = False
start = False
[slapd]
instance_name = {name}
port = {port}
self_sign_cert = False
root_dn = {MANAGER}
root_password = {PASSWORD}
[backend-userroot]
suffix = {SUFFIX}
""")
    # The installer's trial start listens on every interface, so it gets a network of its own,
    # and a process namespace that takes the server along should the installer fail.
    apart = ["unshare", "--net", "--pid", "--fork", "--mount-proc"]
    script = f'{program("ip", "iproute2")} link set lo up && "$@"'
    dscreate = [program("dscreate", "389-ds-base"), "from-file", str(answers)]
    run([*apart, "sh", "-c", script, "sh", *dscreate], env={"PREFIX": str(folder)})
    config = folder / f"etc/dirsrv/slapd-{name}"
    settings, first = config / "dse.ldif", "dn: cn=config\n"
    loopback_only = f"{first}nsslapd-listenhost: {LOOPBACK}\n"
    settings.write_text(settings.read_text().replace(first, loopback_only, 1))
    return config


def _write_prefix(folder: Path) -> None:
    """Installer defaults that keep the whole instance in `folder`, and systemd out of it."""
    defaults = configparser.ConfigParser()
    defaults.read(Path("/usr", _DEFAULTS))
    paths = defaults["slapd"]
    for setting, value in paths.items():
        if value.startswith(("/etc", "/var", "/run", "/dev/shm")):
            paths[setting] = f"{folder}{value}"
    paths["with_systemd"] = "0"
    paths["prefix"] = str(folder)
    paths["log_dir"] = f"{folder}/log"
    shutil.copytree("/etc/dirsrv/config", folder / "etc/dirsrv/config")
    shutil.copytree("/etc/dirsrv/schema", folder / "etc/dirsrv/schema")
    # Left to the installer, these would be closed to the service user.
    for parent in ("run/lock/dirsrv", "var/lib/dirsrv", "dev/shm"):
        (folder / parent).mkdir(parents=True)
    (folder / _DEFAULTS).parent.mkdir(parents=True)
    with (folder / _DEFAULTS).open("w") as file:
        defaults.write(file)
