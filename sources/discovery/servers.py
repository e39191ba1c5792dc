"""Finding the running servers, and saying what could not be seen."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lagscope.model.inputs import Input, ReadOptions
from lagscope.sources.discovery.logs import Logs, is_common_log, reachable_path, sort_logs
from lagscope.sources.host.files import is_readable, is_regular, read_bytes, read_text, status_of
from lagscope.sources.host.jvm import gc_log_names
from lagscope.sources.host.processes import OpenFile, Process, all_processes, process_table
from lagscope.sources.host.programs import SYSLOGS, Product, is_jvm, product_of
from lagscope.sources.host.visibility import hides_processes, in_container
from lagscope.sources.host.writers import syslog_tags

_DELETED = " (deleted)"
_LOG_THROUGH_SYSLOG = ("haproxy", "openldap")
_USUAL_LOGS = {
    "nginx": ("var/log/nginx/access.log",),
    "apache": ("var/log/apache2/access.log", "var/log/httpd/access_log"),
    "haproxy": ("var/log/haproxy.log",),
}
_ADD_GC_LOG = (
    "start it with -Xlog:gc*,safepoint:file=gc.log:time,uptime "
    "(JDK 8: -Xloggc:gc.log -XX:+PrintGCDateStamps -XX:+PrintGCApplicationStoppedTime)"
)


class FoundServer(NamedTuple):
    name: str  # short, and unique among those found
    title: str
    pid: int
    access_logs: tuple[str, ...] = ()
    gc_logs: tuple[str, ...] = ()
    error_logs: tuple[str, ...] = ()
    format: str | None = None  # for the access logs, where their lines alone cannot settle it
    remarks: tuple[str, ...] = ()  # what is missing or cannot be seen, and what would help

    def inputs(self, server: str, options: ReadOptions) -> list[Input]:
        """Its logs under the given server name. A format that the user gave stands."""
        access = options._replace(format=options.format or self.format)
        return [
            *(Input(path, server, access) for path in self.access_logs),
            *(Input(path, server, options) for path in self.gc_logs + self.error_logs),
        ]


class Discovery(NamedTuple):
    servers: tuple[FoundServer, ...]  # oldest first; some may have no log that can be read
    blind_spots: tuple[str, ...] = ()  # where other servers could be running unseen

    @property
    def remarks(self) -> list[str]:
        return [*(remark for each in self.servers for remark in each.remarks), *self.blind_spots]


def find_servers(root: Path = Path("/")) -> Discovery:
    running = _RunningServers(root)
    servers = []
    seen: Counter[str] = Counter()
    for product, members in running.families():
        seen[product.name] += 1
        name = product.name if seen[product.name] == 1 else f"{product.name}-{seen[product.name]}"
        servers.append(running.describe(name, product, members))
    blind_spots = []
    if hides_processes(root):
        blind_spots.append(
            "Cannot see other users' processes, since /proc is mounted with hidepid: "
            "run as root or as the server's user, or name its log."
        )
    if in_container(root):
        blind_spots.append(
            "Cannot see servers outside this container: run lagscope on the host, or name a log."
        )
    return Discovery(tuple(servers), tuple(blind_spots))


class _RunningServers:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._table = process_table(root)
        self._processes = all_processes(self._table)

    def families(self) -> list[tuple[Product, list[Process]]]:
        """Each server's processes, its master first."""
        families: dict[int, tuple[Product, list[Process]]] = {}
        masters: dict[int, int] = {}
        for process in sorted(self._processes.values(), key=lambda each: (each.started, each.pid)):
            if not (product := product_of(process, self._table)):
                continue
            master = masters.get(process.parent)
            if master is None or families[master][0].name != product.name:
                master = process.pid
            masters[process.pid] = master
            families.setdefault(master, (product, []))[1].append(process)
        return list(families.values())

    def describe(self, name: str, product: Product, members: list[Process]) -> FoundServer:
        master = members[0]
        who = f"{product.title} (pid {master.pid})"
        # Workers have the same files open as their master, and may run as a user that we can
        # inspect.
        seen = [
            (each, self._table.open_files(each.pid))
            for each in dict.fromkeys((master, members[-1]))
        ]
        visible = [(process, files) for process, files in seen if files is not None]
        written = [
            (process, file)
            for process, files in visible
            for file in files
            if self._table.is_written(file)
        ]
        logs = self._logs_among(written, product, master)
        if not logs.access:
            logs = logs._replace(access=self._written_for(members))
        remarks = []
        if not logs.access:
            files = [file for _, file in written]
            why = _why_no_log(product, files) if visible else self._why_unseen(product)
            remarks.append(f"{who} {why}.")
        if visible and is_jvm(master) and not logs.gc:
            remarks.append(f"{who} writes no GC log: {_ADD_GC_LOG}.")
        closed = [path for kind in logs for path in kind if not is_readable(path)]
        remarks += [f"Cannot read {path} of {who}: join its group, or use sudo." for path in closed]
        access, gc, error = (tuple(path for path in kind if path not in closed) for kind in logs)
        hint = product.format or _tomcat_format([file for _, files in visible for file in files])
        hint = hint if all(map(is_common_log, access)) else None
        return FoundServer(name, product.title, master.pid, access, gc, error, hint, tuple(remarks))

    def _logs_among(
        self, written: list[tuple[Process, OpenFile]], product: Product, master: Process
    ) -> Logs:
        files = [
            (file.descriptor, path)
            for process, file in written
            if file.target.startswith("/")
            and is_regular(file.handle)
            and (
                path := reachable_path(file, self._root / f"proc/{master.pid}")
                or reachable_path(file, self._root / f"proc/{process.pid}")
            )
        ]
        gc_names = gc_log_names(self._table.arguments(master.pid)) if is_jvm(master) else None
        return sort_logs(files, product, gc_names)

    def _written_for(self, members: list[Process]) -> tuple[str, ...]:
        """The file in which Docker or a syslog daemon keeps this server's lines."""
        cgroup = read_text(self._root / f"proc/{members[0].pid}/cgroup")
        for container in re.findall(r"[0-9a-f]{64}", cgroup)[:1]:
            log = self._root / f"var/lib/docker/containers/{container}/{container}-json.log"
            if read_bytes(log, 1):
                return (str(log),)
        pids = {member.pid for member in members}
        shares = {}
        for daemon in self._processes.values():
            for file in (
                (self._table.open_files(daemon.pid) or ()) if daemon.name in SYSLOGS else ()
            ):
                if file.target.startswith("/") and is_regular(file.target):
                    tags = [pid for _, pid in syslog_tags(file.target)]
                    # A line or two at start-up does not make it the access log.
                    if (own := sum(pid in pids for pid in tags)) > 2:
                        shares[file.target] = own / len(tags)
        return (max(shares, key=shares.__getitem__),) if shares else ()

    def _why_unseen(self, product: Product) -> str:
        usual = [path for path in _USUAL_LOGS.get(product.name, ()) if status_of(self._root / path)]
        example = f", perhaps /{usual[0]}" if usual else ""
        return (
            "is running, but this user cannot see which logs it has open: "
            f"use sudo, or name its log{example}"
        )


def _why_no_log(product: Product, written: list[OpenFile]) -> str:
    for file in written:
        if file.target.endswith(_DELETED) and re.search(r"access|\.log", file.target):
            deleted = file.target.removesuffix(_DELETED)
            return f"still writes to {deleted}, which was deleted: have it reopen its logs"
    if any(file.target.startswith("pipe:") and file.descriptor in (1, 2) for file in written):
        return (
            "has no access log file, and its standard output is a pipe: if it logs there, "
            "try docker logs -f CONTAINER | lagscope -"
        )
    if product.name in _LOG_THROUGH_SYSLOG:
        program = "slapd" if product.name == "openldap" else product.name
        return (
            "logs through syslog: name the file that syslog writes, "
            f"or try journalctl -f -t {program} | lagscope -"
        )
    return (
        "holds no access log open: switch one on, or pipe it in if it goes to syslog or a program"
    )


def _tomcat_format(files: list[OpenFile]) -> str | None:
    """Tomcat 10 changed the unit of %D, and only its own jar says which version this is."""
    for file in files:
        if re.search(r"catalina(-[\d.]+)?\.jar$", file.target):
            from zipfile import BadZipFile, ZipFile

            with suppress(OSError, BadZipFile, KeyError), ZipFile(file.handle) as jar:
                about = jar.read("org/apache/catalina/util/ServerInfo.properties")
                if major := re.search(rb"server\.number=(\d+)", about):
                    return "tomcat10" if int(major[1]) >= 10 else "tomcat9"
    return None
