"""The servers that faults are injected into: one in front, and whatever stands behind it."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.folders import module_command, scratch
from lab.load.clients import warm_up
from lab.load.generator import Load
from lab.load.ldap import search_unindexed
from lab.load.mixes import mixed
from lab.processes import Command, LabError, free_port, run
from lab.servers import opendj, shop
from lab.servers.jvm import DEFAULT_JDK, gc_log_flags, java_home
from lab.servers.openldap import openldap
from lab.servers.postgresql import Database, postgresql
from lab.servers.server import Server
from lab.servers.service import Service
from lab.servers.web import balancing_nginx

OPENDJ = opendj.Options(heap="2g", fsync=True, cached_entries=100_000)
_TOMCAT_WORKERS = 16  # as in Shop.java
_JARS = ("tomcat10-embed-core", "tomcat10-annotations-api", "tomcat10-jdbc", "postgresql")


@dataclass(frozen=True)
class Stack:
    server: Server  # lagscope is given this one's logs, and no others
    rate: float
    workers: int
    back_ends: Sequence[Service] = ()
    database: Database | None = None
    order_pipes: Sequence[Path] = ()  # one for each application

    def load(self, seconds: float) -> Load:
        return Load(seconds, self.rate, mix=mixed(self.server.protocol), reconnects=True)

    def order(self, order: str, applications: int | None = None) -> None:
        """Tell the first few applications, or all of them, to misbehave."""
        for pipe in self.order_pipes[:applications]:
            pipe.write_text(f"{order}\n")


@dataclass(frozen=True)
class Setup:
    logs: Path
    warm_up_s: float
    as_server: Command = ()  # put before the front server's command
    on_host: Command = ()  # and before those of its back ends


@contextmanager
def _opendj(setup: Setup) -> Iterator[Stack]:
    with opendj.opendj(setup.logs, OPENDJ, setup.as_server) as server:
        search_unindexed(server.port, 1)  # fills the entry cache
        warm_up(server, setup.warm_up_s)
        yield Stack(server, rate=400, workers=16)


@contextmanager
def _openldap(setup: Setup) -> Iterator[Stack]:
    with openldap(setup.logs, wrapper=setup.as_server) as server:
        yield Stack(server, rate=400, workers=16)


@contextmanager
def _tomcat(setup: Setup) -> Iterator[Stack]:
    logs, port, java = setup.logs, free_port(), java_home(DEFAULT_JDK) / "bin"
    with scratch() as folder, postgresql(logs, setup.on_host) as database:
        path = os.pathsep.join(map(str, [folder, *map(_jar, _JARS)]))
        run([java / "javac", "-cp", path, "-d", folder, Path(__file__).with_name("Shop.java")])
        os.mkfifo(pipe := folder / "orders")
        command: Command = [
            *(*setup.as_server, java / "java", "-Xms512m", "-Xmx512m", "-XX:+UseG1GC"),
            *("-XX:+StartAttachListener", *gc_log_flags(DEFAULT_JDK, logs / "gc.log")),
            *(f"-Dcatalina.base={folder}", "-cp", path),
            *("Shop", port, database.service.port, logs, pipe),
        ]
        with Service(command, port, logs / "catalina.out") as service:
            server = Server("http", service, logs / "access.log", logs / "gc.log")
            warm_up(server, setup.warm_up_s)
            yield Stack(server, 60, _TOMCAT_WORKERS, [database.service], database, [pipe])


@contextmanager
def _nginx(setup: Setup) -> Iterator[Stack]:
    setup.logs.mkdir(parents=True, exist_ok=True)
    with scratch() as folder, ExitStack() as started:
        pipes, applications = [folder / "a", folder / "b"], []
        for pipe in pipes:
            os.mkfifo(pipe)
            port, output = free_port(), setup.logs / f"application-{pipe.name}.out"
            command = [*setup.on_host, *module_command(shop.__name__), port, pipe]
            applications.append(started.enter_context(Service(command, port, output)))
        ports = [application.port for application in applications]
        with balancing_nginx(setup.logs, ports, setup.as_server) as server:
            yield Stack(server, 25, 2 * shop.WORKERS, applications, order_pipes=pipes)


def _jar(name: str) -> Path:
    jar = Path(f"/usr/share/java/{name}.jar")
    if not jar.exists():
        packages = "libtomcat10-embed-java libtomcat10-java libpostgresql-jdbc-java"
        raise LabError(f"{jar} is missing: apt-get install {packages}")
    return jar


STACKS: Mapping[str, Callable[[Setup], AbstractContextManager[Stack]]] = {
    "opendj": _opendj,
    "openldap": _openldap,
    "tomcat": _tomcat,
    "nginx": _nginx,
}
