"""The words that the users of each kind of server know."""

from collections.abc import Iterable
from typing import NamedTuple

from lagscope.model.text import counted
from lagscope.outputs.top import key_text


class Terms(NamedTuple):
    request: str
    response_time: str
    result: str


_BY_PROTOCOL = {
    "http": Terms("request", "response time", "status"),
    "ldap": Terms("operation", "etime", "result code"),
    "sql": Terms("statement", "duration", "result"),
}


def terms_for(protocol: str) -> Terms:
    """Old recordings do not name their protocol."""
    return _BY_PROTOCOL.get(protocol, Terms("operation", "response time", "result"))


def code_text(code: object, protocol: str) -> str:
    return str(code) if protocol == "sql" else key_text(str(code), "status")


def codes_text(counts: Iterable[tuple[object, int]], protocol: str) -> str:
    """`502 Bad Gateway (148 times), 503 Service Unavailable (1 time)`."""
    return ", ".join(f"{code_text(code, protocol)} ({counted(n, 'time')})" for code, n in counts)
