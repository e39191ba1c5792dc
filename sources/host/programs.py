"""Programs known by name: the servers, and those that merely start others or carry their logs."""

import re
from pathlib import Path
from typing import NamedTuple

from lagscope.sources.host.files import is_regular, read_bytes
from lagscope.sources.host.processes import Process, ProcessTable

# The kernel cuts a name to 15 characters.
SHELLS = frozenset({"sh", "ash", "bash", "csh", "dash", "fish", "ksh", "tcsh", "zsh", "busybox"})
LAUNCHERS = SHELLS | {
    *("init", "systemd", "launchd", "kthreadd", "tini", "dumb-init", "docker-init", "pause"),
    *("sshd", "sshd-session", "login", "su", "sudo", "runuser", "screen", "SCREEN", "tmux"),
    *("tmux: server", "cron", "crond", "CRON", "atd", "anacron", "supervisord", "runsv"),
    *("s6-supervise", "timeout", "nohup", "time", "xargs", "flock", "unshare", "watch"),
}
SYSLOGS = frozenset({"rsyslogd", "syslogd", "syslog-ng", "systemd-journal", "journalctl"})
CARRIERS = SYSLOGS | {
    *("rotatelogs", "rotatelogs2", "cronolog", "multilog", "svlogd", "s6-log", "logrotate"),
    *("tee", "cat", "ts", "logger", "tail", "less", "gzip", "rsync", "ssh", "kubectl", "docker"),
    *("dockerd", "containerd", "containerd-shim", "conmon", "crio", "k3s-server", "k3s-agent"),
    *("fluent-bit", "fluentd", "filebeat", "vector"),
}
_INTERPRETER = re.compile(r"(python|pypy|perl|ruby|node|java|php)[\d.]*")
_CONFIGURATION = re.compile(r"(?<![^\s=])/\S+\.(?:conf|cfg|ldif|ya?ml|toml|properties)\b")
_MOST_CONFIGURATION_BYTES = 1 << 18


class Product(NamedTuple):
    name: str
    title: str
    format: str | None = None  # for --format, where its lines look like another server's

    @property
    def protocol(self) -> str:
        return "ldap" if self.name in _DIRECTORIES else "http"


_TOMCAT = Product("tomcat", "Tomcat")
_JETTY = Product("jetty", "Jetty", "jetty")
_APACHE = Product("apache", "Apache", "apache")
_NGINX = Product("nginx", "nginx", "nginx")
_BY_NAME = {
    "nginx": _NGINX,
    "openresty": _NGINX,
    "apache2": _APACHE,
    "httpd": _APACHE,
    "httpd-prefork": _APACHE,
    "haproxy": Product("haproxy", "HAProxy"),
    "slapd": Product("openldap", "OpenLDAP"),
    "ns-slapd": Product("389ds", "389 Directory Server"),
    "caddy": Product("caddy", "Caddy"),
    "envoy": Product("envoy", "Envoy"),
    "traefik": Product("traefik", "Traefik"),
}
_BY_MAIN_CLASS = {
    "org.opends.server.core.DirectoryServer": Product("opendj", "OpenDJ"),
    "com.unboundid.directory.server.core.DirectoryServer": Product("ping", "PingDirectory"),
    "org.apache.catalina.startup.Bootstrap": _TOMCAT,
    "org.eclipse.jetty.xml.XmlConfiguration": _JETTY,
}
# Products that grew from one code base keep its names, and differ in where they are installed.
_RELATIVES = {
    "opendj": (
        (r"\boud\b|/oud[\d_]", Product("oud", "Oracle Unified Directory")),
        (r"/pingds|/forgerock", Product("pingds", "PingDS")),
        (r"/opends\b", Product("opends", "OpenDS")),
    ),
    "389ds": ((r"dsee", Product("dsee", "Directory Server Enterprise Edition")),),
}
_DIRECTORIES = ("openldap", "389ds", "dsee", "opendj", "opends", "oud", "ping", "pingds", "dps")
_JVMS = ("java", "jsvc")


def is_go_between(process: Process) -> bool:
    return process.name in LAUNCHERS or process.name in CARRIERS


def is_interpreter(process: Process) -> bool:
    """Whether the name says nothing about which program it runs."""
    return process.name in SHELLS or _INTERPRETER.fullmatch(process.name) is not None


def is_jvm(process: Process) -> bool:
    return process.name in _JVMS


def stamps_the_end(process: Process, table: ProcessTable) -> bool:
    """Tomcat does, embedded or not. Jetty stamps a request's start."""
    return is_jvm(process) and product_of(process, table) != _JETTY


def configuration_of(root: Path, arguments: list[str]) -> str:
    """The text of the readable configuration files that a command line names."""
    paths = [f"{root}{name}" for name in _CONFIGURATION.findall(" ".join(arguments))[:4]]
    texts = (read_bytes(path, _MOST_CONFIGURATION_BYTES) for path in paths if is_regular(path))
    return b"\n".join(texts).decode(errors="replace")


def product_of(process: Process, table: ProcessTable) -> Product | None:
    if process.name not in _BY_NAME and not is_jvm(process):
        return None
    arguments = table.arguments(process.pid)
    product = _BY_NAME.get(process.name) or _java_product(arguments)
    for pattern, relative in _RELATIVES.get(product.name, ()) if product else ():
        if any(re.search(pattern, each, re.IGNORECASE) for each in arguments if "/" in each):
            return relative
    return product


def _java_product(arguments: list[str]) -> Product | None:
    for argument in arguments:
        if argument in _BY_MAIN_CLASS:
            return _BY_MAIN_CLASS[argument]
    for argument in arguments:
        if argument.startswith("com.sun.directory.proxy.server."):
            return Product("dps", "Directory Proxy Server")
        if argument.startswith("-Dcatalina.base="):
            return _TOMCAT
        if "jetty.home=" in argument or re.search(
            r"jetty[^:]*(/start|runner[^/]*)\.jar$", argument
        ):
            return _JETTY
    return None
