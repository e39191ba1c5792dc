"""The words that the users of each kind of server know."""

from collections.abc import Iterable
from typing import NamedTuple

from lagscope.model.observations import Source
from lagscope.outputs.top import key_text


class Terms(NamedTuple):
    request: str
    response_time: str
    result: str


_BY_PROTOCOL = {
    "ldap": Terms("operation", "etime", "result code"),
    "sql": Terms("statement", "duration", "result"),
}
_OF_THE_WEB = Terms("request", "response time", "status")


def terms_for(source: Source | None) -> Terms:
    return _BY_PROTOCOL.get(source.protocol if source else "", _OF_THE_WEB)


def codes_text(counts: Iterable[tuple[object, int]], source: Source | None = None) -> str:
    """`148 with 502 Bad Gateway, 49 with 503 Service Unavailable`."""
    return ", ".join(f"{n:,} with {key_text(str(code), 'status', source)}" for code, n in counts)
