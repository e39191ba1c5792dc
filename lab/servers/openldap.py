"""Debian's OpenLDAP, which syncs every write to disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.folders import scratch
from lab.people import MANAGER, PASSWORD, SUFFIX, write_ldif
from lab.processes import LOOPBACK, Command, free_port, program, run
from lab.servers.server import Server
from lab.servers.service import Service


@contextmanager
def openldap(logs: Path, entries: int = 50_000, wrapper: Command = ()) -> Iterator[Server]:
    logs.mkdir(parents=True, exist_ok=True)
    port, log = free_port(), logs / "slapd.log"
    with scratch() as folder:
        config = folder / "slapd.conf"
        config.write_text(_config(folder))
        people = write_ldif(folder / "people.ldif", entries)
        # Wrapped too, because cached pages belong to the cgroup that first touched them.
        run([*wrapper, program("slapadd", "slapd"), "-q", "-f", config, "-l", people])
        address = f"ldap://{LOOPBACK}:{port}"
        command = [*wrapper, program("slapd", "slapd"), "-f", config, "-h", address, "-d", "stats"]
        with Service(command, port, log) as slapd:
            yield Server("ldap", slapd, log, entries=entries)


def _config(folder: Path) -> str:
    return f"""\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
loglevel 0
index_substr_if_maxlen 10
database mdb
maxsize 1073741824
suffix {SUFFIX}
rootdn {MANAGER}
rootpw {PASSWORD}
directory "{folder}"
index objectClass eq
index uid,mail eq,subinitial
"""
