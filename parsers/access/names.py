"""From a field as it was logged to the name that people see, for both executors."""

import re
from collections import defaultdict
from typing import Literal

from lagscope.model.operations import OTHER_SHAPE
from lagscope.parsers.access.declaration import Format
from lagscope.parsers.access.fields import json_text, marked_escapes
from lagscope.parsers.access.numbers import duration_ns
from lagscope.parsers.access.shapes import filter_shape
from lagscope.parsers.access.vocabulary import LDAP_RESULT_NAMES

Table = Literal["shape", "backend", "group"]

MOST_NAMES: dict[Table, int] = {"shape": 1000, "backend": 1000, "group": 50_000}
LONGEST_TEXT_BYTES = 512

_ATTEMPTS = re.compile(rb", ?| : ")
_389DS_NOTES = {
    "A": "unindexed",
    "U": "partly unindexed",
    "P": "paged",
    "F": "unknown attribute",
    "M": "multi-factor",
}


def result_code(text: bytes | None) -> int | None:
    if text and text.isdigit() and len(text) < 10:
        return int(text)
    return LDAP_RESULT_NAMES.get(text or b"")


def group_name(value: object) -> str | None:
    """An empty base is the root of the directory, and not an unknown one."""
    return None if value is None else str(value)[:LONGEST_TEXT_BYTES] or '""'


def without_protocol(request: str) -> str:
    has_protocol = request[-9:-3] == " HTTP/" or request[-7:-1] == " HTTP/"
    return request.rpartition(" ")[0] if has_protocol else request


def bare_address(text: bytes, has_port: bool = False) -> bytes:
    """The first address, without its port. A bare IPv6 address cannot show whether it has one."""
    text = text.partition(b",")[0]
    if text.startswith(b"["):
        return text[1:].partition(b"]")[0]
    colons = text.count(b":")
    return text.rpartition(b":")[0] if colons == 1 or (has_port and colons not in (0, 7)) else text


def backends_of(addresses: bytes, times: bytes | None) -> tuple[bytes, bytes | None]:
    """Caps the size of each table of names. A name that finds no room becomes `other`."""
    attempts = _ATTEMPTS.split(addresses)
    if len(attempts) == 1:
        return addresses, None
    took = [duration_ns(each, 10**9) or 0 for each in _ATTEMPTS.split(times or b"")]
    if len(took) != len(attempts):
        return attempts[-1], attempts[0]
    return attempts[max(range(len(took)), key=lambda at: (took[at], at))], attempts[0]


def text_of(attribute: str, value: bytes | None) -> str | None:
    """For that attribute of an `Operation`. A dash is how logs say that there is none."""
    if not value or value == b"-":
        return None
    text = value[:LONGEST_TEXT_BYTES].decode(errors="replace")
    return _notes_in_words(text) if attribute == "notes" else text


def _notes_in_words(text: str) -> str:
    if re.fullmatch(r"[A-Z](?:,[A-Z])*", text):
        codes = text.split(",")
        return ", ".join(f"{_389DS_NOTES[c]} ({c})" if c in _389DS_NOTES else c for c in codes)
    return "unindexed" if text.startswith("isIndexed") else text


class Names:
    """Caps each table of names: one that finds no room is called `other`."""

    def __init__(self, declared: Format) -> None:
        self._protocol = declared.protocol
        self._is_json = bool(declared.keys)
        self._known: defaultdict[Table, set[str]] = defaultdict(set)

    def unescaped(self, value: bytes) -> bytes:
        return json_text(marked_escapes(value)) if self._is_json and b"\\" in value else value

    def capped(self, table: Table, name: str | None) -> str | None:
        known = self._known[table]
        if name is not None and name not in known:
            if len(known) >= MOST_NAMES[table]:
                return OTHER_SHAPE
            known.add(name)
        return name

    def value(self, attribute: str, logged: bytes) -> str | int | None:
        """What an `Operation` would have for a field that the native scanner found."""
        if attribute == "result":
            return int(logged)
        if attribute in ("kind", "shape"):
            return logged.decode()
        logged = self.unescaped(logged)
        if attribute != "target":
            return text_of(attribute, logged)
        target = logged.decode(errors="replace")
        return without_protocol(target) or None if self._protocol == "http" else target

    def backend(self, address: bytes) -> str | None:
        return self.capped("backend", text_of("backend", self.unescaped(address)))

    def subject(self, value: bytes) -> str | None:
        """A shape without its kind, from a filter, a statement or a route that has its own cap."""
        text = self.unescaped(value).decode(errors="replace")
        if self._protocol == "http":
            return text or None
        if self._protocol == "ldap":
            return self.capped("shape", filter_shape(text) or None)
        from lagscope.parsers.access.statements import statement_shape

        return self.capped("shape", statement_shape(text) or None)

    def shape(self, kind: str, subject: str | None) -> str:
        if subject is None:
            return kind
        return subject if subject == OTHER_SHAPE or self._protocol == "sql" else f"{kind} {subject}"
