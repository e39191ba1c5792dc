"""Debian's nginx and HAProxy."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lab.folders import scratch
from lab.processes import LOOPBACK, Command, free_port, program
from lab.servers.server import Server
from lab.servers.service import Service

_COMBINED = (
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
    '"$http_referer" "$http_user_agent"'
)
_TIMERS = (
    'rt=$request_time ua="$upstream_addr" uct="$upstream_connect_time" '
    'uht="$upstream_header_time" urt="$upstream_response_time"'
)


@contextmanager
def nginx(logs: Path, upstream_port: int | None = None, log_options: str = "") -> Iterator[Server]:
    """Answers every path itself, or passes it on. It is one process, so one signal freezes it."""
    answer = f"proxy_pass http://{LOOPBACK}:{upstream_port}" if upstream_port else "return 200 ok"
    with _nginx(
        logs, "master_process off;", "$request_time", "", answer, (), log_options
    ) as server:
        yield server


@contextmanager
def balancing_nginx(logs: Path, ports: Sequence[int], wrapper: Command = ()) -> Iterator[Server]:
    """Two workers before several applications. It does not retry, so clients feel a dead one."""
    servers = " ".join(f"server {LOOPBACK}:{port} max_fails=0;" for port in ports)
    upstream = f"upstream apps {{ {servers} }} proxy_next_upstream off;"
    answer = "proxy_pass http://apps"
    with _nginx(logs, "worker_processes 2;", _TIMERS, upstream, answer, wrapper) as server:
        yield server


@contextmanager
def _nginx(
    logs: Path,
    processes: str,
    timers: str,
    upstream: str,
    answer: str,
    wrapper: Command = (),
    log_options: str = "",
) -> Iterator[Server]:
    logs.mkdir(parents=True, exist_ok=True)
    port, log, output = free_port(), logs / "access.log", logs / "error.log"
    with scratch() as folder:
        buffers = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config = folder / "nginx.conf"
        config.write_text(f"""\
daemon off;
{processes}
pid nginx.pid;
events {{ worker_connections 1000; }}
http {{
    {" ".join(f"{name}_temp_path {name};" for name in buffers)}
    log_format timed '{_COMBINED} {timers}';
    access_log "{log}" timed {log_options};
    keepalive_requests 1000000000;
    keepalive_time 24h;
    {upstream}
    server {{ listen {LOOPBACK}:{port}; location / {{ {answer}; }} }}
}}
""")
        command = [*wrapper, program("nginx", "nginx-light"), "-p", folder, "-c", config]
        with Service([*command, "-e", "stderr"], port, output) as service:
            yield Server("http", service, log)


@contextmanager
def haproxy(logs: Path, back_ends: Mapping[str, Server]) -> Iterator[Server]:
    """Sends each request to the back end with the fewest in progress."""
    logs.mkdir(parents=True, exist_ok=True)
    port, log, output = free_port(), logs / "haproxy.log", logs / "haproxy.out"
    servers = [f"    server {name} {LOOPBACK}:{back.port}" for name, back in back_ends.items()]
    with scratch() as folder:
        config = folder / "haproxy.cfg"
        config.write_text(
            f"""\
global
    maxconn 200
    nbthread 1
    log stdout format raw local0 info
defaults
    mode http
    log global
    option httplog
    timeout connect 60s
    timeout client 600s
    timeout server 60s
listen site
    bind {LOOPBACK}:{port}
    balance leastconn
"""
            + "".join(f"{line}\n" for line in servers)
        )
        command: Command = [program("haproxy", "haproxy"), "-db", "-f", config]
        with Service(command, port, log, errors=output) as service:
            yield Server("http", service, log)
