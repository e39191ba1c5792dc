"""Turns the lines of one operation into its details: request, client, user and so on."""

import re

from lagscope.model.operations import Operation
from lagscope.parsers.access.fields import FieldReader, Fields, json_text
from lagscope.parsers.access.names import (
    backends_of,
    bare_address,
    result_code,
    text_of,
    without_protocol,
)
from lagscope.parsers.access.numbers import NS_PER_S, duration_ns
from lagscope.parsers.access.plan import ANONYMOUS, UNIT_WORDS, Pick, ScanPlan
from lagscope.parsers.access.vocabulary import SERVER_ERROR

_LDAP_REQUEST = re.compile(r" (?:base|dn|name|oid|idToAbandon)=.*")
_TIMERS = ("queue", "upstream", "connect", "header")


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode(errors="replace")


class Describer:
    def __init__(self, plan: ScanPlan, reader: FieldReader) -> None:
        self.actions = plan.actions
        self._plan = plan
        self._format = plan.format
        self._described = reader.described
        self._quotes_requests = any("target" in rule.details for rule in plan.format.rules)

    def operation(self, pick: Pick) -> Operation:
        kind = self._plan.vocabulary.kinds[pick.kind]
        rule, own = self._described(pick.line) or (0, {})
        asked = self._fields_of(pick.request_line)
        fields = asked | {name: value for name, value in own.items() if value or name not in asked}
        line, request_line = pick.line.decode(errors="replace"), _text(pick.request_line)
        request, target = self._request(kind, fields, request_line, line)
        unit_ns = UNIT_WORDS.get(own.get("unit", b""), self.actions[rule].unit_ns)
        units = self._plan.timer_units
        timers = {
            f"{name}_ns": duration_ns(own[name], units.get(name, unit_ns))
            for name in _TIMERS
            if own.get(name)
        }
        backend, failed = backends_of(own.get("backend") or pick.backend, own.get("upstream"))
        client = bare_address(fields.get("client", b""), self._format.client_has_port)
        user = self._bound_user(asked, own) if kind == "BIND" else fields.get("user") or pick.user
        if isinstance(user, tuple):
            user = self._bound_user(self._fields_of(user[1]), self._fields_of(user[0]))
        notes, sent = _notes(fields), own.get("bytes", b"")
        return Operation(
            pick.epoch + pick.offset_ns / NS_PER_S,
            pick.etime_ns,
            kind,
            line,
            result_code(own.get("result")),
            request_line,
            request,
            text_of("client", client or pick.client),
            _text(own.get("conn")),
            target,
            pick.shape,
            unindexed="unindexed" in (notes or ""),
            backend=text_of("backend", backend),
            failed_backend=text_of("backend", failed),
            sent_bytes=int(sent) if sent.isdigit() and len(sent) < 19 else None,
            user=text_of("user", user),
            host=text_of("host", fields.get("host")),
            notes=notes,
            queue_outside=self._format.queue_outside,
            server_error=bool(pick.outcome & SERVER_ERROR),
            **timers,
        )

    def client(self, connect_line: bytes) -> bytes:
        address = self._fields_of(connect_line).get("client", b"")
        return bare_address(address, self._format.client_has_port)

    def _bound_user(self, asked: Fields, answered: Fields) -> bytes:
        """A SASL bind names nobody until its result does. JSON may name only the bind's target."""
        names = ("user", "target") if self._format.keys else ("user",)
        found = (fields.get(name) for name in names for fields in (asked, answered))
        return next(filter(None, found), ANONYMOUS)

    def _fields_of(self, line: bytes | None) -> Fields:
        found = self._described(line) if line else None
        return found[1] if found else {}

    def _request(
        self, kind: str, fields: Fields, request_line: str | None, line: str
    ) -> tuple[str | None, str | None]:
        """What was asked, for people, and its target."""
        target = _text(fields.get("target"))
        if self._format.protocol == "http":
            return _http_request(fields)
        if self._format.protocol == "sql":
            return _text(fields.get("statement")), target
        if self._quotes_requests:
            return _quoted_request(kind, request_line, line), target
        if (search := _text(fields.get("filter"))) is not None:
            return f'{kind} base="{target or ""}" filter="{search}"', target
        return None if target is None else f'{kind} dn="{target}"', target


def _notes(fields: Fields) -> str | None:
    """JSON logs keep many things beside the notes, so only these are taken from them."""
    notes = fields.get("notes", b"")
    if notes.startswith((b"[", b"{", b" ")):
        codes = b",".join(re.findall(rb"'note': '([A-Z])'", notes))
        notes = codes or (b"unindexed" if b"nindexed" in notes else b"")
    return "unindexed" if fields.get("indexed") == b"false" else text_of("notes", notes)


def _http_request(fields: Fields) -> tuple[str | None, str | None]:
    if "request" in fields:
        request = without_protocol(json_text(fields["request"]).decode(errors="replace"))
        url = request.partition(" ")[2]
    else:
        url = fields.get("target", b"").decode(errors="replace")
        if (query := fields.get("query", b"-").lstrip(b"?")) not in (b"", b"-"):
            url += "?" + query.decode(errors="replace")
        request = f"{fields.get('kind', b'').decode(errors='replace')} {url}".strip()
    return request or None, url.partition("?")[0] or None


def _quoted_request(kind: str, request_line: str | None, line: str) -> str | None:
    if request_line is None:  # the result line may hold the request too
        cut = max(line.rfind('" result='), line.rfind('" resultCode='))
        if cut < 0:
            cut = max(line.rfind(" result="), line.rfind(" resultCode=")) - 1
        request_line = line[: max(cut + 1, 0)]
    request = _LDAP_REQUEST.search(request_line)
    return kind + request[0] if request else None
