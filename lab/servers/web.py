"""Debian's nginx and HAProxy, each as one process, so that one signal freezes it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from lab.folders import scratch
from lab.processes import LOOPBACK, Command, free_port, program, running, wait_until_ready
from lab.servers.server import Server, listens

_COMBINED_WITH_TIME = (
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
    '"$http_referer" "$http_user_agent" $request_time'
)


@contextmanager
def nginx(logs: Path, upstream_port: int | None = None) -> Iterator[Server]:
    """Answers every path itself, or passes it on."""
    logs.mkdir(parents=True, exist_ok=True)
    port, log, output = free_port(), logs / "access.log", logs / "error.log"
    answer = f"proxy_pass http://{LOOPBACK}:{upstream_port}" if upstream_port else "return 200 ok"
    with scratch() as folder:
        buffers = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        config = folder / "nginx.conf"
        config.write_text(f"""\
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    {" ".join(f"{name}_temp_path {name};" for name in buffers)}
    log_format timed '{_COMBINED_WITH_TIME}';
    access_log "{log}" timed;
    keepalive_requests 1000000000;
    server {{ listen {LOOPBACK}:{port}; location / {{ {answer}; }} }}
}}
""")
        command: Command = [program("nginx", "nginx-light"), "-p", folder, "-c", config]
        with running([*command, "-e", "stderr"], output) as process:
            wait_until_ready(process, lambda: listens(process, port), output)
            yield Server("http", process.pid, port, log)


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
        with running(command, log, errors=output) as process:
            wait_until_ready(process, lambda: listens(process, port), output)
            yield Server("http", process.pid, port, log)
