"""OpenDJ from Maven Central. It is set up once; each start works on a copy."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.folders import cached, scratch
from lab.people import MANAGER, PASSWORD, SUFFIX, write_ldif
from lab.processes import (
    LOOPBACK,
    Command,
    LabError,
    free_port,
    program,
    run,
)
from lab.servers.jvm import COLLECTORS, DEFAULT_JDK, gc_log_flags, java_home
from lab.servers.server import Server
from lab.servers.service import Service

VERSION = "4.10.1"
_ARTIFACT = f"org.openidentityplatform.opendj:opendj-server-legacy:{VERSION}:zip"


@dataclass(frozen=True)
class Options:
    entries: int = 50_000
    jdk: int = DEFAULT_JDK
    collector: str = "g1"
    heap: str = "1g"
    gc_flags: tuple[str, ...] = ()
    millisecond_stamps: bool = True
    fsync: bool = False  # on every write, so that a busy disk hurts
    cached_entries: int = 0  # the entry cache is the live heap that makes collections long
    rotate_kb: int = 100_000


class Instance:
    """One installation, which can be started and stopped repeatedly."""

    def __init__(self, root: Path, logs: Path, options: Options) -> None:
        self._root, self._logs, self._options = root, logs, options
        self._port = free_port()
        logs.mkdir(parents=True, exist_ok=True)
        shutil.copytree(prepare(options), root)
        _edit_config(root / "config/config.ldif", self._settings())

    @contextmanager
    def started(self, wrapper: Command = (), collector: str = "") -> Iterator[Server]:
        options, gc_log, output = self._options, self._logs / "gc.log", self._logs / "server.out"
        flags = [
            *(f"-Xms{options.heap}", f"-Xmx{options.heap}", "-XX:+AlwaysPreTouch"),
            *(
                "-XX:+StartAttachListener",
                COLLECTORS[collector or options.collector],
                *options.gc_flags,
            ),
            *gc_log_flags(options.jdk, gc_log),
        ]
        env = {
            "OPENDJ_JAVA_HOME": str(java_home(options.jdk)),
            "OPENDJ_JAVA_ARGS": " ".join(flags),
        }
        command = [*wrapper, self._root / "bin/start-ds", "--nodetach"]

        def ready() -> bool:
            # Emptied, so that the next start is not taken for this one.
            if started := b"started successfully" in output.read_bytes():
                output.write_bytes(b"")
            return started

        with Service(command, self._port, output, env=env, ready=ready) as jvm:
            yield Server("ldap", jvm, self._logs / "access", gc_log, options.entries)

    def _settings(self) -> dict[str, dict[str, object]]:
        options = self._options
        access: dict[str, object] = {"log-file": self._logs / "access", "log-file-permissions": 644}
        if options.millisecond_stamps:
            access["log-record-time-format"] = "dd/MMM/yyyy:HH:mm:ss.SSS Z"
        return {
            "cn=LDAP Connection Handler": {"listen-address": LOOPBACK, "listen-port": self._port},
            "cn=Administration Connector": {"listen-address": LOOPBACK, "listen-port": free_port()},
            "cn=File-Based Access Logger": access,
            "cn=File-Based Error Logger": {"log-file": self._logs / "errors"},
            "cn=Json File-Based Access Logger": {"enabled": False},
            "cn=Size Limit Rotation Policy": {"file-size-limit": f"{options.rotate_kb} kb"},
            "cn=File Count Retention Policy": {"number-of-files": 10_000},
            "cn=FIFO": {
                "enabled": options.cached_entries > 0,
                "max-entries": options.cached_entries,
            },
            "ds-cfg-backend-id=userRoot": {
                "db-txn-no-sync": False,
                "db-txn-write-no-sync": not options.fsync,
            },
        }


@contextmanager
def installed(logs: Path, options: Options) -> Iterator[Instance]:
    with scratch() as folder:
        yield Instance(folder / "opendj", logs, options)


@contextmanager
def opendj(logs: Path, options: Options, wrapper: Command = ()) -> Iterator[Server]:
    with installed(logs, options) as instance, instance.started(wrapper) as server:
        yield server


def prepare(options: Options) -> Path:
    """Fetch and set up whatever is missing. Only this step needs the network."""
    java_home(options.jdk)
    return cached(
        f"opendj-{VERSION}-{options.entries}", lambda root: _set_up(root, options.entries)
    )


def _set_up(root: Path, entries: int) -> None:
    work = root.parent
    fetch = [program("mvn", "maven"), "-B", "-q", "dependency:copy", f"-Dartifact={_ARTIFACT}"]
    run([*fetch, f"-DoutputDirectory={work}"])
    run([program("unzip", "unzip"), "-q", next(work.glob("*.zip")), "-d", work])
    (work / "opendj").rename(root)
    run(
        [
            *(root / "setup", "--cli", "--no-prompt", "--acceptLicense", "--doNotStart"),
            *("--hostname", "localhost", "--skipPortCheck", "--backendType", "je"),
            *("--rootUserDN", MANAGER, "--rootUserPassword", PASSWORD, "--baseDN", SUFFIX),
            *("--ldifFile", write_ldif(work / "people.ldif", entries)),
        ],
        env={"OPENDJ_JAVA_HOME": str(java_home(DEFAULT_JDK))},
    )


def _edit_config(path: Path, settings: Mapping[str, Mapping[str, object]]) -> None:
    """Set `ds-cfg-` attributes, in entries named by the first part of their DN."""
    entries = path.read_text().split("\n\n")
    places = {
        found[1]: place
        for place, entry in enumerate(entries)
        if (found := re.search(r"^dn: ([^,\n]+)", entry, re.MULTILINE))
    }
    for name, attributes in settings.items():
        if name not in places:
            raise LabError(f"{path} has no entry {name}")
        lines = entries[places[name]].splitlines()
        for attribute, value in attributes.items():
            prefix = f"ds-cfg-{attribute}: "
            lines = [line for line in lines if not line.startswith(prefix)]
            lines.append(prefix + (str(value).lower() if isinstance(value, bool) else str(value)))
        entries[places[name]] = "\n".join(lines)
    path.write_text("\n\n".join(entries) + "\n")
