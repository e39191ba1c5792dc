"""Finding the rule and the fields of one line, in Python.

A reader's `counted` gives, for each of many lines, the rule's number and the fields that an
executor reads. Its `fields` gives every field of one line.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from operator import methodcaller
from typing import Any

from lagscope.parsers.access.declaration import Format, Path, expanded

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
_NO_OPENERS = bytes(byte for byte in range(256) if byte not in b"{[")

Fields = dict[str, bytes]
Counted = tuple[Any, ...]  # bytes or None for each of COUNTED_FIELDS


@cache
def compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(expanded(pattern).encode())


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
        self._counted_groups: dict[int | None, tuple[int, methodcaller]] = {}
        for rule in range(len(declared.rules)):
            named = {
                name.removesuffix(f"__{rule}"): group
                for name, group in index.items()
                if name.endswith(f"__{rule}")
                or not ("__" in name or declared.rules[rule].is_short_cut)
            }
            last = named.pop("rule")
            self._groups[last] = rule, named
            counted = tuple(named.get(name, index["absent__"]) for name in COUNTED_FIELDS)
            self._counted_groups[last] = rule, methodcaller("group", *counted)

    def counted(self, lines: list[bytes]) -> Sequence[tuple[int, Counted] | None]:
        rules = self._counted_groups
        return [
            match and ((rule := rules[match.lastindex])[0], rule[1](match))
            for match in map(self._pattern.match, lines)
        ]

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


def json_record(line: bytes) -> dict[str, Any] | None:
    """The line's object with one character for each byte, and its escapes left unread.

    Servers write invalid UTF-8 and escapes of their own (`\\x22`), which must not lose the line.
    Backslashes and escaped quotes are kept as control characters; `json_text` undoes that.
    """
    if b"\\" in line:
        line = line.replace(b"\\\\", b"\1\1").replace(b'\\"', b"\1\2").replace(b"\\", b"\1")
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
    value = value.replace(b"\1", b"\\").replace(b"\2", b'"')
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
        self._counted_keys = {
            name: places
            for name, places in declared.keys.items()
            if name in COUNTED_FIELDS or name in tested
        }

    def counted(self, lines: list[bytes]) -> Sequence[tuple[int, Counted] | None]:
        every = (self._read(line, self._counted_keys, nested=False) for line in lines)
        return [found and (found[0], tuple(map(found[1].get, COUNTED_FIELDS))) for found in every]

    def fields(self, line: bytes) -> tuple[int, Fields] | None:
        found = self._read(line, self._keys, nested=True)
        return found and (found[0], {name: json_text(text) for name, text in found[1].items()})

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
    """Each field from the first of its places that exists. Null and containers read as empty."""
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
                    fields[name] = ascii(value).encode() if nested and value else b""
                break
    return fields


FieldReader = TextReader | JsonReader


def reader_for(declared: Format) -> FieldReader:
    return JsonReader(declared) if declared.keys else TextReader(declared)
