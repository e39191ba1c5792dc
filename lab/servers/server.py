"""What every running server offers to a scenario."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil

from lab.processes import Process


@dataclass(frozen=True)
class Server:
    protocol: Literal["ldap", "http"]
    pid: int
    port: int
    access_log: Path
    gc_log: Path | None = None
    entries: int = 1000  # people in the directory, or pages on the site

    @property
    def logs(self) -> list[Path]:
        return [log for log in (self.access_log, self.gc_log) if log]


def listens(process: Process, port: int) -> bool:
    """Asks the kernel, because a trial connection would show in the server's log."""
    try:
        sockets = psutil.Process(process.pid).net_connections("tcp")
    except psutil.NoSuchProcess:
        return False
    return any(
        found.status == psutil.CONN_LISTEN and found.laddr and found.laddr[1] == port
        for found in sockets
        if found.type == socket.SOCK_STREAM
    )
