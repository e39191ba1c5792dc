"""Finding the rule and the fields of one line, in Python.

For each of many lines, a reader's `counted` gives the rule's number and the fields that decide the
counts, and `scanned` adds those that give the shape, the back end and the timers. For one line,
`fields` gives all that its rule captures, and `described` adds the format's details.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from operator import methodcaller
from typing import Any

from lagscope.parsers.access.declaration import Format, Path, Rule, expanded

COUNTED_FIELDS = (
    "stamp",
    "fraction",
    "zone",
    "kind",
    "result",
    "etime",
    "unit",
    "conn",
    "op",
    "untimed",
)
DEEPEST_JSON = 32
_FEW_LINES = 200  # not worth compiling another pattern for
_NO_OPENERS = bytes(byte for byte in range(256) if byte not in b"{[")

Fields = dict[str, bytes]
Counted = tuple[Any, ...]  # bytes or None for each field


def scanned_fields(declared: Format) -> tuple[str, ...]:
    asked = {"http": "target", "ldap": "filter", "sql": "statement"}[declared.protocol]
    return (*COUNTED_FIELDS, "request", asked, "backend", "upstream", "connect", "queue")


def details_of(declared: Format, rule: Rule) -> Mapping[str, str]:
    return {**declared.details, **rule.details} if rule.role == "result" else rule.details


@cache
def compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(expanded(pattern).encode())


@cache
def _label_in(detail: str) -> bytes:
    """What a pattern begins by skipping to, which `find` reaches sooner."""
    found = re.match(r'(?:\(\?>)?\.\*\??( \w+="?)(?:\(|\)(?![?*{]))', detail)
    return found[1].encode() if found and "|" not in detail else b""


def joined_pattern(declared: Format) -> str:
    """One expression for all rules. Groups are named `field__rule`, and `rule__N` ends each."""
    short_cuts: list[str] = []
    branches: list[str] = []
    for number, rule in enumerate(declared.rules):
        pattern = re.sub(r"\(\?P[<=]\w+", rf"\g<0>__{number}", expanded(rule.pattern))
        (short_cuts if rule.is_short_cut else branches).append(f"(?:{pattern})(?P<rule__{number}>)")
    return "|".join([*short_cuts, f"(?:{expanded(declared.prefix)})(?:{'|'.join(branches)})"])


class TextReader:
    def __init__(self, declared: Format) -> None:
        # The last branch never matches: its group stands in for the fields that a rule lacks.
        self._pattern = compiled(joined_pattern(declared) + "|(?!)(?P<absent__>)")
        index = self._pattern.groupindex
        self._groups: dict[int, tuple[int, Mapping[str, int]]] = {}  # by a match's last group
        self._scanned_groups: dict[int | None, tuple[int, methodcaller]] = {}
        self._details = [details_of(declared, rule) for rule in declared.rules]
        scanned = scanned_fields(declared)
        self._scanned_details = [
            [(scanned.index(name), name, details[name]) for name in details if name in scanned]
            for details in self._details
        ]
        for rule in range(len(declared.rules)):
            named = {
                name.removesuffix(f"__{rule}"): group
                for name, group in index.items()
                if name.endswith(f"__{rule}")
                or not ("__" in name or declared.rules[rule].is_short_cut)
            }
            last = named.pop("rule")
            self._groups[last] = rule, named
            groups = (named.get(name, index["absent__"]) for name in scanned)
            self._scanned_groups[last] = rule, methodcaller("group", *groups)

    def counted(self, lines: list[bytes]) -> Sequence[tuple[int, Counted] | None]:
        return [
            found and (found[0], found[1][: len(COUNTED_FIELDS)]) for found in self._matched(lines)
        ]

    def scanned(self, lines: list[bytes]) -> Sequence[tuple[int, Counted] | None]:
        every = self._matched(lines)
        rules = {found[0] for found in every if found} if any(self._scanned_details) else ()
        for rule in rules:
            for place, name, pattern in self._scanned_details[rule]:
                label, matches = _label_in(pattern), compiled(pattern).match
                for at, found in enumerate(every):
                    if not found or found[0] != rule or (start := lines[at].find(label)) < 0:
                        continue
                    if found[1][place] is None and (match := matches(lines[at], start)):
                        values = list(found[1])
                        values[place] = match[name]
                        every[at] = rule, tuple(values)
        return every

    def _matched(self, lines: list[bytes]) -> list[tuple[int, Counted] | None]:
        rules, pattern = self._scanned_groups, self._pattern
        if len(lines) > _FEW_LINES and b"\\" not in b"".join(lines):
            pattern = self._pattern_without_escapes
        return [
            match and ((rule := rules[match.lastindex])[0], rule[1](match))
            for match in map(pattern.match, lines)
        ]

    @cached_property
    def _pattern_without_escapes(self) -> re.Pattern[bytes]:
        """Python searches for one byte several times faster than for either of two."""
        return re.compile(self._pattern.pattern.replace(rb'[^"\\]', b'[^"]'))

    def described(self, line: bytes) -> tuple[int, Fields] | None:
        found = self.fields(line)
        for name, pattern in self._details[found[0]].items() if found else ():
            if found and name not in found[1]:
                match = compiled(pattern).match(line)
                if match and match[name] is not None:
                    found[1][name] = match[name]
        return found

    def fields(self, line: bytes) -> tuple[int, Fields] | None:
        match = self._pattern.match(line)
        if not match:
            return None
        rule, named = self._groups[match.lastindex or 0]
        return rule, {name: text for name, at in named.items() if (text := match[at]) is not None}

    def spans(self, line: bytes) -> dict[str, tuple[int, int]] | None:
        match = self._pattern.match(line)
        if not match:
            return None
        _, named = self._groups[match.lastindex or 0]
        return {name: match.span(at) for name, at in named.items() if match.start(at) >= 0}


@cache
def json_decoder() -> Callable[[str], Any]:
    """Numbers stay text, so that no digit is lost to a float."""
    from json import JSONDecoder

    def refuse(constant: str) -> None:
        raise ValueError(constant)

    return JSONDecoder(parse_float=str, parse_int=str, parse_constant=refuse, strict=False).decode


def marked_escapes(text: bytes) -> bytes:
    if b"\\" not in text:
        return text
    return text.replace(b"\\\\", b"\1\1").replace(b'\\"', b"\1\2").replace(b"\\", b"\1")


def _as_logged(value: bytes | None) -> bytes | None:
    return value.replace(b"\1", b"\\").replace(b"\2", b'"') if value and b"\1" in value else value


def json_record(line: bytes) -> dict[str, Any] | None:
    """The line's object with one character for each byte, and its escapes left unread.

    Servers write invalid UTF-8 and escapes of their own (`\\x22`), which must not lose the line.
    Backslashes and escaped quotes are kept as control characters; `json_text` undoes that.
    """
    line = marked_escapes(line)
    try:
        record = json_decoder()(line.decode("latin-1"))
    except (ValueError, RecursionError):
        return None
    if len(line.translate(None, _NO_OPENERS)) > DEEPEST_JSON and _depth(record) > DEEPEST_JSON:
        return None
    return record if isinstance(record, dict) else None


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            kid for item in level for kid in (item.values() if isinstance(item, dict) else item)
        ]
    return depth


def json_text(value: bytes) -> bytes:
    """A string from `json_record` with its escapes read."""
    if b"\1" not in value:
        return value
    value = _as_logged(value) or b""
    try:
        text: str = json_decoder()(f'"{value.decode(errors="replace")}"')
    except ValueError:
        return value
    return text.encode(errors="replace")


_SCALARS = {True: b"true", False: b"false"}


class JsonReader:
    def __init__(self, declared: Format) -> None:
        self._stamp = compiled(declared.prefix).fullmatch
        self._keys = declared.keys
        self._tests = [
            [(name, {value.encode() for value in values}) for name, values in rule.when.items()]
            for rule in declared.rules
        ]
        tested = {name for rule in declared.rules for name in rule.when}
        self._scanned_fields = scanned_fields(declared)
        self._scanned_keys = {
            name: places
            for name, places in declared.keys.items()
            if name in self._scanned_fields or name in tested
        }

    def counted(self, lines: list[bytes]) -> Sequence[tuple[int, Counted] | None]:
        return [
            found and (found[0], found[1][: len(COUNTED_FIELDS)]) for found in self.scanned(lines)
        ]

    def scanned(self, lines: list[bytes]) -> Sequence[tuple[int, Counted] | None]:
        return [self._scanned(line) for line in lines]

    def _scanned(self, line: bytes) -> tuple[int, Counted] | None:
        found = self._read(line, self._scanned_keys, nested=False)
        if not found:
            return None
        values = map(found[1].get, self._scanned_fields)
        return found[0], tuple(map(_as_logged, values) if b"\\" in line else values)

    def fields(self, line: bytes) -> tuple[int, Fields] | None:
        found = self._read(line, self._keys, nested=True)
        return found and (found[0], {name: json_text(text) for name, text in found[1].items()})

    described = fields

    def _read(
        self, line: bytes, keys: Mapping[str, tuple[Path, ...]], nested: bool
    ) -> tuple[int, Fields] | None:
        record = json_record(line)
        if record is None:
            return None
        fields = _values(record, keys, nested)
        stamp = self._stamp(fields.get("stamp", b""))
        if not stamp:
            return None
        for rule, tests in enumerate(self._tests):
            for name, values in tests:
                if name not in fields or (values and fields[name].lower() not in values):
                    break
            else:
                fields.update(item for item in stamp.groupdict().items() if item[1] is not None)
                return rule, fields
        return None


def _values(record: dict[str, Any], keys: Mapping[str, tuple[Path, ...]], nested: bool) -> Fields:
    """Each field from the first of its places that exists. Null and containers read as empty.

    An etime that is empty or a dash gives way to a later one.
    """
    fields = {}
    for name, places in keys.items():
        for path in places:
            value: Any = record
            for key in path:
                if type(value) is not dict or key not in value:
                    break
                value = value[key]
            else:
                if type(value) is str:
                    fields[name] = value.encode("latin-1")
                elif type(value) is bool:
                    fields[name] = _SCALARS[value]
                else:
                    is_shown = nested and value and name != "etime"
                    fields[name] = ascii(value).encode() if is_shown else b""
                if name != "etime" or fields[name] not in (b"", b"-"):
                    break
    return fields


FieldReader = TextReader | JsonReader


def reader_for(declared: Format) -> FieldReader:
    return JsonReader(declared) if declared.keys else TextReader(declared)
