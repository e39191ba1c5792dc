"""Real PostgreSQL and MariaDB, each on a Unix socket in a folder of its own."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.logs.logs import wait_until

_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Database:
    def __init__(self, folder, server, client):
        self.folder, self._server, self._client = folder, server, client

    def start(self):
        self._process = subprocess.Popen(self._server, **_QUIET)
        wait_until(lambda: self._process.poll() is not None or self.ask("select 1") == "1")
        assert self._process.poll() is None

    def stop(self):
        self._process.terminate()
        self._process.wait(120)

    def session(self, sql=""):
        """A client that stays connected until `communicate` gives it the rest of its input."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        client = subprocess.Popen(self._client, text=True, **pipes)
        client.stdin.write(sql + "\n")
        client.stdin.flush()
        return client

    def ask(self, sql):
        done = subprocess.run(self._client, input=sql + ";", text=True, capture_output=True)
        return done.stdout.strip()


@contextmanager
def _folder_of(user):
    with tempfile.TemporaryDirectory(prefix=f"lagscope-{user}-", dir="/var/tmp") as folder:
        shutil.chown(folder, user)
        as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        yield Path(folder), [*as_user, "env", "-C", folder]


@contextmanager
def _running(database):
    database.start()
    try:
        yield database
    finally:
        database.stop()


@contextmanager
def postgresql(**settings):
    """It writes the same messages to db.log, db.csv and db.json."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with _folder_of("postgres") as (folder, as_user):
        initdb = [programs / "initdb", "--no-sync", "--auth=trust", "--locale=C", "-D", "data"]
        subprocess.run([*as_user, *initdb], check=True, **_QUIET)
        settings = {
            "listen_addresses": "",
            "unix_socket_directories": folder,
            "logging_collector": "on",
            "log_destination": "stderr,csvlog,jsonlog",
            "log_directory": folder / "logs",
            "log_filename": "db.log",
            "log_lock_waits": "on",
            "deadlock_timeout": 100,
        } | settings
        options = [f"--{name}={value}" for name, value in settings.items()]
        server = [*as_user, programs / "postgres", "-D", "data", *options]
        client = [programs / "psql", "-XAtq", "-h", folder, "-U", "postgres"]
        with _running(Database(folder, server, client)) as database:
            database.pgbench = [programs / "pgbench", "-nh", folder, "-Upostgres", "postgres"]
            yield database


@contextmanager
def mariadb(*options):
    with _folder_of("mysql") as (folder, as_user):
        own = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
        subprocess.run([*as_user, "mariadb-install-db", *own], check=True, **_QUIET)
        socket = f"--socket={folder}/socket"
        slow_log = ["--slow-query-log", f"--slow-query-log-file={folder}/slow.log"]
        server = [*as_user, "mariadbd", *own, socket, "--skip-networking", *slow_log, *options]
        client = ["mariadb", "--no-defaults", socket, "-BNnc", "--force", "test"]
        with _running(Database(folder, server, client)) as database:
            yield database


def hold_up(database, lock, waiting, sleep, sessions=3):
    """Have sessions wait behind a table lock, for at least half a second."""
    holder = database.session(f"{lock}; select 'held';")
    assert holder.stdout.readline() == "held\n"
    # MariaDB logs a statement only if it is slow without its wait for the lock.
    asks = f"select {sleep}(0.1), count(*) from orders where id ="
    waiters = [database.session(f"{asks} {number};") for number in range(sessions)]
    wait_until(lambda: database.ask(waiting) == str(sessions))
    holder.communicate(f"select {sleep}(0.5);")
    for waiter in waiters:
        waiter.communicate()


def use_postgresql(database):
    database.ask("create table orders (id int, owner text)")
    for number in range(3):
        database.ask(
            f"select pg_sleep(0.1{number}), -- who's there\n"
            f'  \'alice{number}@example.com\', $$a "b",\nc$$ as "Note"\n'
            f"  where {number} in (0, 1, 2)"
        )
    waiting = "select count(*) from pg_locks where not granted"
    hold_up(database, "begin; lock table orders", waiting, "pg_sleep")
    database.ask("select 'alice@example.com'::int")
    database.ask("set statement_timeout = 200; select pg_sleep(5)")
    database.ask("checkpoint")
    database.stop()
    database.start()


def use_mariadb(database):
    database.ask("create table orders (id int, owner text)")
    for number in range(3):
        database.ask(
            f"select sleep(0.1{number}), # who's there\n"
            f"  \"alice{number}@example.com\", 'it\\'s;\nme' as `Note`\n"
            f"  from dual where {number} in (0, 1, 2)"
        )
    waiting = "select count(*) from information_schema.processlist where state like 'Waiting%lock'"
    hold_up(database, "lock table orders write", waiting, "sleep")
    database.stop()
    database.start()
    database.ask("select sleep(1.2)")
