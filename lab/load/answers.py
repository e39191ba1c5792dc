"""Waiting for one whole answer, in any of the lab's protocols."""

import socket
from collections.abc import Callable

Reader = Callable[[bytes], tuple[bool | None, bytes]]


def wait_for_answer(connection: socket.socket, read: Reader) -> bool:
    """Whether the request succeeded."""
    ok, kept = None, b""
    while ok is None:
        if not (more := connection.recv(65536)):
            raise ConnectionResetError("the server closed the connection")
        ok, kept = read(kept + more)
    return ok
