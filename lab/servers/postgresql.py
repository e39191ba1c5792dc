"""Debian's PostgreSQL, with the tables of the lab's shop."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.processes import LOOPBACK, Command, LabError, free_port, run
from lab.servers.service import Service

_AS_POSTGRES = ("setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups")
_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "dynamic_shared_memory_type": "mmap",  # in its folder, so that a kill leaves nothing behind
    "log_min_duration_statement": 100,
    "log_lock_waits": "on",
    "deadlock_timeout": 100,
    "log_line_prefix": "%m [%p] %q%u@%d ",
    "log_timezone": "UTC",
}
# Every query also sleeps for `drag.seconds`, which is how the database is made slow.
_TABLES = """
create table users as select n as id, md5(n::text) as name from generate_series(0, 999) n;
create unique index on users (id);
create table orders (id serial primary key, code text);
create table drag as select 0.0::float as seconds;
"""


@dataclass(frozen=True)
class Database:
    service: Service

    def execute(self, sql: str) -> None:
        run([*_client("psql", self.service.port), "-X", "-v", "ON_ERROR_STOP=1", "-c", sql])


@contextmanager
def postgresql(logs: Path, wrapper: Command = ()) -> Iterator[Database]:
    """Needs root, to become the `postgres` user."""
    logs.mkdir(parents=True, exist_ok=True)
    port = free_port()
    # Not under the checkout, which that user may be unable to enter.
    with tempfile.TemporaryDirectory(prefix="lab-postgresql-", dir="/var/tmp") as folder:
        shutil.chown(folder, "postgres")
        as_postgres = [*_AS_POSTGRES, "env", "-C", folder]
        run([*as_postgres, _program("initdb"), "--no-sync", "--auth=trust", "-D", "data"])
        settings = [f"--{name}={value}" for name, value in (_SETTINGS | {"port": port}).items()]
        command = [*wrapper, *as_postgres, _program("postgres"), "-D", "data", *settings]
        with Service(command, port, logs / "postgresql.log", ready=lambda: _accepts(port)) as one:
            database = Database(one)
            database.execute(_TABLES)
            try:
                yield database
            finally:
                one.kill()  # on SIGTERM it would wait for its clients to leave


def _accepts(port: int) -> bool:
    try:
        run(_client("pg_isready", port))
    except LabError:
        return False
    return True


def _client(name: str, port: int) -> Command:
    return [_program(name), "-h", LOOPBACK, "-p", port, "-U", "postgres"]


def _program(name: str) -> Path:
    for found in sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), reverse=True):
        return found
    raise LabError(f"{name} is not installed: apt-get install postgresql")
