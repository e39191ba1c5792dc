"""Just enough of LDAP's wire format (RFC 4511) to bind, search and modify, at little CPU cost."""

import socket
from random import Random

from lab.load.answers import wait_for_answer
from lab.people import MANAGER, PASSWORD, PEOPLE, person_dn
from lab.processes import LOOPBACK, PATIENCE_S, LabError

_SEARCH_ENTRY = 0x64


def _element(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    size = bytes([len(body)]) if len(body) < 0x80 else b"\x83" + len(body).to_bytes(3)
    return bytes([tag]) + size + body


def _text(text: str, tag: int = 0x04) -> bytes:
    return _element(tag, text.encode())


def _number(value: int, tag: int = 0x02) -> bytes:
    return _element(tag, value.to_bytes(value.bit_length() // 8 + 1))


def _message(serial: int, operation: bytes) -> bytes:
    return _element(0x30, _number(serial), operation)


def _search(condition: bytes) -> bytes:
    subtree, no_aliases, no_limit = _number(2, 0x0A), _number(0, 0x0A), _number(0)
    with_values, attributes = _number(0, 0x01), _element(0x30, _text("cn"), _text("mail"))
    return _element(
        0x63,
        *(_text(PEOPLE), subtree, no_aliases, no_limit, no_limit),
        *(with_values, condition, attributes),
    )


def _scan(terms: int) -> bytes:
    """A search that no index helps and nobody matches. Its cost grows with `terms`."""
    contains = (
        _element(0xA4, _text("postalAddress"), _element(0x30, _text(f"zq{term}x", 0x81)))
        for term in range(terms)
    )
    return _search(_element(0xA1, *contains))


def _starting_with(number: int, *attributes: str) -> bytes:
    start = _element(0x30, _text(f"user.{number}", 0x80))
    terms = [_element(0xA4, _text(attribute), start) for attribute in attributes]
    return _search(_element(0xA1, *terms) if terms[1:] else terms[0])


def _modify(person: int, description: str) -> bytes:
    attribute = _element(0x30, _text("description"), _element(0x31, _text(description)))
    replace = _element(0x30, _number(2, 0x0A), attribute)
    return _element(0x66, _text(person_dn(person)), _element(0x30, replace))


GREETING = _message(1, _element(0x60, _number(3), _text(MANAGER), _text(PASSWORD, 0x80)))


def request(kind: str, serial: int, entries: int, chance: Random) -> bytes:
    return _message(serial, _operation(kind, serial, chance.randrange(entries)))


def _operation(kind: str, serial: int, person: int) -> bytes:
    """Each digit cut from a person's number makes a search find ten times as many."""
    long_number = 10_000 + person % 40_000
    match kind:
        case "write":
            return _modify(person, f"Change {serial}.")
        case "find":
            return _starting_with(long_number, "uid")
        case "find-slowly":
            return _starting_with(long_number // 100, "uid")
        case "list":
            return _starting_with(long_number // 100, "mail")
        case "report":
            return _starting_with(long_number // 1000, "uid", "mail")
        case "scan":
            return _scan(1)
    return _search(_element(0xA3, _text("uid"), _text(f"user.{person}")))


def _body(data: bytes, start: int) -> tuple[int, int]:
    """Where the body of the element at `start` begins and ends. May lie beyond the data."""
    size, begin = data[start + 1], start + 2
    if size < 0x80:
        return begin, begin + size
    after_size = begin + size - 0x80
    return after_size, after_size + int.from_bytes(data[begin:after_size])


def read(received: bytes) -> tuple[bool | None, bytes]:
    """Whether the request succeeded, or None until the answer is whole; and the bytes to keep."""
    start = 0
    while start + 2 <= len(received):
        message, end = _body(received, start)
        if end > len(received):
            break
        _, operation = _body(received, message)
        if received[operation] != _SEARCH_ENTRY:
            code, _ = _body(received, _body(received, operation)[0])
            return received[code] == 0, b""
        start = end
    return None, received[start:]


def search_unindexed(port: int, terms: int) -> None:
    with socket.create_connection((LOOPBACK, port), PATIENCE_S) as connection:
        for message in (GREETING, _message(2, _scan(terms))):
            connection.sendall(message)
            if not wait_for_answer(connection, read):
                raise LabError(f"the server on port {port} refused an unindexed search")
