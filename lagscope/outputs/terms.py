"""The words that the users of each kind of server know."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import NamedTuple

from lagscope.model.inputs import GroupKey
from lagscope.model.observations import OTHER_SHAPE, Source
from lagscope.model.text import counted
from lagscope.parsers.access.vocabulary import LDAP_RESULT_NAMES

KEY_HEADINGS: Mapping[GroupKey, str] = {
    "shape": "shape",
    "op": "operation",
    "status": "status",
    "client": "client",
    "user": "user",
    "backend": "back end",
    "host": "virtual host",
    "base": "base or path",
    "notes": "notes",
}
_OWN_HEADINGS: Mapping[str, Mapping[GroupKey, str]] = {
    "http": {"shape": "request", "op": "method", "base": "path"},
    "ldap": {
        "shape": "operation and filter",
        "status": "result",
        "user": "bind DN",
        "base": "base",
    },
    "sql": {"shape": "statement", "op": "command", "status": "result"},
}
_LDAP_RESULTS = {str(code): name.decode().lower() for name, code in LDAP_RESULT_NAMES.items()}
_HTTP_RESULTS = {str(each.value): each.phrase for each in HTTPStatus} | {"499": "client left"}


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


def key_heading(by: GroupKey, protocol: str) -> str:
    return _OWN_HEADINGS.get(protocol, {}).get(by, KEY_HEADINGS[by])


def key_text(key: str | None, by: GroupKey, source: Source | None = None) -> str:
    """`502 Bad Gateway`, `49 invalid credentials`."""
    if key is None:
        return "(none)"
    if key == OTHER_SHAPE:
        return "(all others)"
    if by != "status" or (source and source.format in ("postgresql", "mysql")):
        return key
    return f"{key} {_LDAP_RESULTS.get(key) or _HTTP_RESULTS.get(key, '')}".rstrip()


def code_text(code: object, protocol: str) -> str:
    return str(code) if protocol == "sql" else key_text(str(code), "status")


def codes_text(counts: Iterable[tuple[object, int]], protocol: str) -> str:
    """`502 Bad Gateway (148 times), 503 Service Unavailable (1 time)`."""
    return ", ".join(f"{code_text(code, protocol)} ({counted(n, 'time')})" for code, n in counts)
