"""The shop as a Python application with a fixed pool of workers, to stand behind nginx.

Requests that find no free worker wait in the accept queue, as they do with gunicorn.
"""

import socket
import sys
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from random import lognormvariate
from threading import Thread

from lab.processes import LOOPBACK

WORKERS = 8
_USUAL_S = {"read": 0.012, "write": 0.02, "find-slowly": 0.06, "list": 0.08, "report": 1.5}
_RENDERING_S = 0.001
_PAGE = bytes(100_000)


class _Shop:
    def __init__(self, port: int) -> None:
        self._listener = socket.create_server((LOOPBACK, port), backlog=1000)
        self._drag_s = 0.0
        self._regressed = False

    def work(self) -> None:
        while True:
            connection, _ = self._listener.accept()
            with connection, suppress(ConnectionError):
                headers = connection.recv(65536).decode()
                self._answer(*headers.partition("Work: ")[2].partition("\r")[0].split())
                connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n")

    def take_orders(self, pipe: Path) -> None:
        with pipe.open("r+b", buffering=0) as orders:
            for line in orders:
                match line.split():
                    case [b"drag", seconds]:
                        self._drag_s = float(seconds)
                    case [b"regress"]:
                        self._regressed = True

    def _answer(self, kind: str = "health", runaway_s: str = "0") -> None:
        until = time.thread_time() + _RENDERING_S + float(runaway_s)
        while time.thread_time() < until:
            sha256(_PAGE)  # lets the other workers have the interpreter
        usual_s = _USUAL_S.get(kind, 0) * (5 if self._regressed and kind == "read" else 1)
        time.sleep(usual_s * lognormvariate(0, 0.25) + self._drag_s)


if __name__ == "__main__":
    shop = _Shop(int(sys.argv[1]))
    for _ in range(WORKERS):
        Thread(target=shop.work, daemon=True).start()
    shop.take_orders(Path(sys.argv[2]))
