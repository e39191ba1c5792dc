"""From the lines of one operation to what people want to know about it."""

import re

from lagscope.model.observations import Operation
from lagscope.parsers.access.fields import FieldReader, Fields, json_text
from lagscope.parsers.access.numbers import NS_PER_S, duration_ns
from lagscope.parsers.access.plan import UNIT_WORDS, Pick, ScanPlan
from lagscope.parsers.access.vocabulary import LDAP_RESULT_NAMES

_LONGEST_SHAPE = 200

_LDAP_TARGET = re.compile(r' (?:base|dn)="(.*?)(?<!\\)"(?= \w+=|$)')
_LDAP_REQUEST = re.compile(r" (?:base|dn|name|oid|idToAbandon)=.*")
_LDAP_FILTER = re.compile(r' filter="(.*\))"')
_LDAP_QUEUE = re.compile(rb" [qw]time=([\d.]+)")
_LDAP_UNINDEXED = re.compile(rb' unindexed(?= |$)| notes=[A-Z,]*[AU]| isIndexed="?false')
_FILTER_VALUE = re.compile(r"=[^()]*[^()*][^()]*")
_REPEATED_TERM = re.compile(r"(\([^()]{1,80}\))\1+")
_VARIABLE_SEGMENT = re.compile(r"(?<=/)(?!v\d{1,2}(?:/|$))[^/\d@]*[\d@][^/]*")


def filter_shape(text: str) -> str:
    """`(|(uid=a)(uid=b*))` becomes `(|(uid=?)(uid=?*))`. Wildcards stay: they decide the index."""
    shape = _FILTER_VALUE.sub(_without_value, text[: 20 * _LONGEST_SHAPE])
    if ")(" in shape:
        shape = _REPEATED_TERM.sub(r"\1…", shape)
    return shape[:_LONGEST_SHAPE]


def _without_value(assertion: re.Match[str]) -> str:
    if "*" not in assertion[0]:
        return "=?"
    return "=" + "*".join(part and "?" for part in assertion[0][1:].split("*"))


def path_shape(path: str) -> str:
    """`/v1/users/42` becomes `/v1/users/?`."""
    return _VARIABLE_SEGMENT.sub("?", path[:_LONGEST_SHAPE])


def bare_address(text: str, has_port: bool = False) -> str | None:
    """The address without its port. A bare IPv6 address cannot show whether it has one."""
    if text.startswith("["):
        return text[1:].partition("]")[0]
    if ":" in text and (has_port or text.count(":") == 1):
        return text.rpartition(":")[0]
    return text if text not in ("", "-") else None


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode(errors="replace")


class Describer:
    def __init__(self, plan: ScanPlan, reader: FieldReader) -> None:
        self.actions = plan.actions
        self._fields = reader.fields
        self._kinds = plan.vocabulary.kinds
        self._is_ldap = plan.format.protocol == "ldap"
        self._is_json = bool(plan.format.keys)
        self._has_port = plan.format.client_has_port

    def operation(self, epoch: int, pick: Pick) -> Operation:
        offset_ns, etime_ns, kind_index, line, request_line, connect_line = pick
        kind = self._kinds[kind_index]
        rule, fields = self._fields(line) or (0, {})
        text, request_text = line.decode(errors="replace"), _text(request_line)
        queue_ns, unindexed = None, False
        if not self._is_ldap:
            request, target, shape = _http_request(fields)
        elif self._is_json or "target" in fields or "filter" in fields:
            asked = self._fields(request_line) if request_line else None
            request, target, shape = _ldap_fields(kind, asked[1] if asked else fields)
            unindexed = b"nindexed" in fields.get("notes", b"") or fields.get("indexed") == b"false"
        else:
            request, target, shape = _ldap_text(kind, request_text, text)
            unindexed = self._read_remarks(line, fields)
        if queue := fields.get("queue"):
            unit_ns = UNIT_WORDS.get(fields.get("unit", b""), self.actions[rule].unit_ns)
            queue_ns = duration_ns(queue, unit_ns)
        result = fields.get("result", b"")
        return Operation(
            epoch + offset_ns / NS_PER_S,
            etime_ns,
            kind,
            text,
            int(result) if result.isdigit() and len(result) < 10 else LDAP_RESULT_NAMES.get(result),
            request_text,
            request,
            self._client(fields, connect_line),
            _text(fields.get("conn")),
            target,
            shape,
            queue_ns,
            unindexed,
        )

    @staticmethod
    def _read_remarks(line: bytes, fields: Fields) -> bool:
        """Notes the queue time, and says whether the search was unindexed."""
        unquoted = line
        if b'"' in line:
            unquoted = line[: line.index(b'"')] + line[line.rindex(b'"') + 1 :]
            if b" resultCode=" in line:  # here the server's fields lie between quoted ones
                unquoted = line[line.rindex(b" resultCode=") :]
        if b"time=" in unquoted and (queue := _LDAP_QUEUE.search(unquoted)):
            fields.setdefault("queue", queue[1])
        return (b"ndexed" in unquoted or b"notes=" in unquoted) and bool(
            _LDAP_UNINDEXED.search(unquoted)
        )

    def _client(self, fields: Fields, connect_line: bytes | None) -> str | None:
        if "client" not in fields and connect_line and (connect := self._fields(connect_line)):
            fields = connect[1]
        address = fields.get("client", b"").partition(b",")[0].decode(errors="replace")
        return bare_address(address, self._has_port and address.count(":") != 7)


_Request = tuple[str | None, str | None, str | None]  # for people, target, shape


def _http_request(fields: Fields) -> _Request:
    if "request" in fields:
        request = json_text(fields["request"]).decode(errors="replace")
        if request[-9:-3] == " HTTP/" or request[-7:-1] == " HTTP/":
            request = request.rpartition(" ")[0]
        url = request.partition(" ")[2]
    else:
        url = fields.get("target", b"").decode(errors="replace")
        if (query := fields.get("query", b"-").lstrip(b"?")) not in (b"", b"-"):
            url += "?" + query.decode(errors="replace")
        request = f"{fields.get('kind', b'').decode(errors='replace')} {url}".strip()
    path = url.partition("?")[0]
    return request or None, path or None, path_shape(path) or None


def _ldap_fields(kind: str, fields: Fields) -> _Request:
    target, search = _text(fields.get("target")), _text(fields.get("filter"))
    if target is None and search is None:
        return None, None, None
    if search is None:
        return f'{kind} dn="{target}"', target, None
    return f'{kind} base="{target or ""}" filter="{search}"', target, filter_shape(search)


def _ldap_text(kind: str, request_line: str | None, line: str) -> _Request:
    if request_line is None:  # the result line may hold the request too
        cut = max(line.rfind('" result='), line.rfind('" resultCode='))
        if cut < 0:
            cut = max(line.rfind(" result="), line.rfind(" resultCode=")) - 1
        request_line = line[: max(cut + 1, 0)]
    request = _LDAP_REQUEST.search(request_line)
    if not request:
        return None, None, None
    asked = request[0]
    target = _LDAP_TARGET.match(asked)
    search = _LDAP_FILTER.search(asked) if kind == "SEARCH" else None
    return kind + asked, target and target[1], search and filter_shape(search[1])
