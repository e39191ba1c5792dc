"""A web application whose requests all queue for one lock, and use almost no CPU or disk."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from lab.folders import module_command
from lab.processes import LOOPBACK, free_port
from lab.servers.service import Service

_HELD_S = 0.005
_LOCK = threading.Lock()


@contextmanager
def locked_application(logs: Path) -> Iterator[int]:
    """Yields its port."""
    port, output = free_port(), logs / "application.out"
    with Service([*module_command(__name__), port], port, output):
        yield port


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        with _LOCK:
            time.sleep(_HELD_S)
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    _Server((LOOPBACK, int(sys.argv[1])), _Handler).serve_forever()
