"""Just enough HTTP/1.1 for kept-alive requests."""

import re
from random import Random
from uuid import UUID

GREETING = b""
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_WORDS = ("oak", "steel", "linen", "table", "lamp", "shelf", "round", "tall", "blue", "grey")


def request(kind: str, serial: int, entries: int, chance: Random) -> bytes:
    """The lab's applications do what the `Work` header says, which no log shows."""
    number, slug = chance.randrange(entries), "-".join(chance.sample(_WORDS, 3))
    line = {
        "health": "GET /health",
        "read": f"GET /api/users/{number}",
        "runaway": f"GET /api/users/{number}",
        "write": f"POST /api/orders/{UUID(int=chance.getrandbits(128))}",
        "find": f"GET /products/{slug}",
        "find-slowly": f"GET /products/{slug}",
        "list": f"GET /search?q={slug}&n={serial}",
        "report": f"GET /reports/{number}.csv",
    }[kind.split()[0]]
    headers = f"Host: localhost\r\nUser-Agent: lab\r\nWork: {kind}\r\nContent-Length: 0"
    return f"{line} HTTP/1.1\r\n{headers}\r\n\r\n".encode()


def read(received: bytes) -> tuple[bool | None, bytes]:
    """Whether the request succeeded, or None until the answer is whole; and the bytes to keep."""
    head, ended, body = received.partition(b"\r\n\r\n")
    length = _LENGTH.search(head)
    if not ended or (length and len(body) < int(length[1])):
        return None, received
    return int(head.split()[1]) < 400, b""
