"""A server with many threads and connections, and its clients in processes of their own."""

import os
import random
import resource
import selectors
import socket
import sys
import time
from threading import Event, Thread

THREADS = 200
_REQUESTS_PER_S = 100
_PER_PROCESS = 10_000  # within the usual limits on open files and on ports


def _serve(listener: socket.socket, count: int) -> None:
    selector = selectors.DefaultSelector()
    for _ in range(count):
        selector.register(listener.accept()[0], selectors.EVENT_READ)
    os.write(1, b"accepted\n")
    while True:
        for key, _ in selector.select():
            os.write(key.fd, os.read(key.fd, 100))


def _ask(port: int, source: str, count: int, rate: float) -> None:
    address = "127.0.0.1", port
    clients = [socket.create_connection(address, source_address=(source, 0)) for _ in range(count)]
    while True:
        time.sleep(random.expovariate(rate))
        client = random.choice(clients)
        client.sendall(b"hello\n")
        client.recv(100)


def shares_of(connections: int) -> list[int]:
    return [min(_PER_PROCESS, connections - at) for at in range(0, connections, _PER_PROCESS)]


if __name__ == "__main__":
    role, port, shares = sys.argv[1], int(sys.argv[2]), shares_of(int(sys.argv[3]))
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    listener = socket.create_server(("127.0.0.1", port), backlog=4096) if role == "serve" else None
    place = next((place for place in range(1, len(shares)) if not os.fork()), 0)
    if listener:
        for _ in range(0 if place else THREADS - 1):
            Thread(target=Event().wait, daemon=True).start()
        _serve(listener, shares[place])
    _ask(port, f"127.0.1.{place + 1}", shares[place], _REQUESTS_PER_S / len(shares))
