"""Operation kinds and result codes, the same for every server of a protocol."""

from collections.abc import Mapping
from typing import NamedTuple

ERROR = 1
SERVER_ERROR = 2
UNTIMED = 4

OTHER = "OTHER"


class Vocabulary(NamedTuple):
    kinds: tuple[str, ...]  # OTHER comes first
    spellings: Mapping[bytes, int]  # as logged, to the index in `kinds`
    outcomes: Mapping[bytes, int]  # a result as logged, to the flags above
    other_outcome: int


def _vocabulary(kinds: Mapping[str, str], outcomes: Mapping[bytes, int], other: int) -> Vocabulary:
    spellings = {
        spelling.encode(): index
        for index, (kind, aliases) in enumerate(kinds.items(), 1)
        for name in (kind, *aliases.split())
        for spelling in (name, name.lower(), name.title())
    }
    return Vocabulary((OTHER, *kinds), spellings, outcomes, other)


# OpenDS 1.0 writes these in place of the codes.
LDAP_RESULT_NAMES = {
    b"Success": 0,
    b"Operations Error": 1,
    b"Protocol Error": 2,
    b"Time Limit Exceeded": 3,
    b"Size Limit Exceeded": 4,
    b"Compare False": 5,
    b"Compare True": 6,
    b"Referral": 10,
    b"Administrative Limit Exceeded": 11,
    b"SASL Bind in Progress": 14,
    b"No Such Attribute": 16,
    b"Constraint Violation": 19,
    b"No Such Entry": 32,
    b"Invalid DN Syntax": 34,
    b"Invalid Credentials": 49,
    b"Insufficient Access Rights": 50,
    b"Busy": 51,
    b"Unavailable": 52,
    b"Unwilling to Perform": 53,
    b"Object Class Violation": 65,
    b"Entry Already Exists": 68,
    b"Other": 80,
    b"Canceled": 118,
}
_LDAP_CODES = dict.fromkeys((0, 5, 6, 10, 14), 0)
_LDAP_CODES |= dict.fromkeys((1, 51, 52, 80), ERROR | SERVER_ERROR)

_LDAP = _vocabulary(
    {  # the numbers are the tags of the responses
        "SEARCH": "SRCH 101",
        "BIND": "97",
        "MODIFY": "MOD 103",
        "ADD": "105",
        "DELETE": "DEL 107",
        "MODIFYDN": "MODDN MODRDN MODIFY_DN MODIFY-DN 109",
        "COMPARE": "CMP 111",
        "EXTENDED": "EXT OID 120",
        "ABANDON": "",
    },
    {b"%d" % code: flags for code, flags in _LDAP_CODES.items()}
    | {name: _LDAP_CODES.get(code, ERROR) for name, code in LDAP_RESULT_NAMES.items()},
    ERROR,
)
_HTTP = _vocabulary(
    dict.fromkeys(
        ("GET", "POST", "PUT", "DELETE", "HEAD", "PATCH", "OPTIONS", "CONNECT", "TRACE"), ""
    ),
    # A WebSocket is logged when it closes, with its lifetime as the latency.
    {b"101": UNTIMED} | {b"%d" % status: ERROR | SERVER_ERROR for status in range(500, 1000)},
    0,
)
_SQL = _vocabulary(
    {
        "SELECT": "WITH VALUES TABLE FETCH SHOW",
        "INSERT": "REPLACE COPY LOAD",
        "UPDATE": "MERGE",
        "DELETE": "TRUNCATE",
        "BEGIN": "START",
        "COMMIT": "END",
        "ROLLBACK": "ABORT",
        "CALL": "DO EXECUTE",
        "DDL": "CREATE ALTER DROP",
        "CONNECT": "",
    },
    {b"1": ERROR, b"2": ERROR | SERVER_ERROR},  # lagscope's own codes
    0,
)
VOCABULARIES = {"ldap": _LDAP, "http": _HTTP, "sql": _SQL}
