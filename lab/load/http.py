"""Just enough HTTP/1.1 for kept-alive GET requests."""

import re
from random import Random

GREETING = b""
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def request(kind: str, serial: int, entries: int, chance: Random) -> bytes:
    path = f"/{kind}/{chance.randrange(entries)}?n={serial}"
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\nUser-Agent: lab\r\n\r\n".encode()


def succeeded(received: bytes) -> bool | None:
    """None until the whole answer is there."""
    head, ended, body = received.partition(b"\r\n\r\n")
    length = _LENGTH.search(head)
    if not ended or (length and len(body) < int(length[1])):
        return None
    return int(head.split()[1]) < 400
