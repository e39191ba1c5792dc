"""Conditions on operations, as typed after --where or `/`: `op=SEARCH client=10.0.0.0/8`."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import translate
from typing import Any, NamedTuple

from lagscope.model.errors import UsageError
from lagscope.model.etimes import NS_PER_MS
from lagscope.model.operations import Operation

# Each field's attribute of `Operation`.
TEXT_FIELDS = {
    "op": "kind",
    "method": "kind",
    "client": "client",
    "conn": "connection",
    "base": "target",
    "path": "target",
    "shape": "shape",
    "request": "request",
    "result": "result",
    "status": "result",
    "user": "user",
    "backend": "backend",
    "host": "host",
    "notes": "notes",
}
_NUMBER_FIELDS = {
    "etime": ("etime_ns", NS_PER_MS),
    "time": ("etime_ns", NS_PER_MS),
    "result": ("result", 1),
    "status": ("result", 1),
}
_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
# Other spellings that match: a shape without its kind, an address without its port, a single note.
_PARTS: Mapping[str, Callable[[str], Iterable[str]]] = {
    "shape": lambda shape: shape.split(" ", 1)[1:],
    "backend": lambda address: [re.sub(r":\d+$", "", address).strip("[]")],
    "notes": lambda notes: re.findall(r"\w+", notes),
}
_TERM = re.compile(r"""\s*(?:and\s+)?(\w+)\s*(!=|!~|>=|<=|[=~<>])\s*("[^"]*"|'[^']*'|\S+)""")


class _Term(NamedTuple):
    attribute: str
    accepts: Callable[[object], bool]
    bound: int | None = None  # what a number is compared with


class Where:
    """Terms that must all hold. A term never holds for a field that the log did not give."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self._terms: list[_Term] = []
        position = 0
        while position < len(self.text) or not self._terms:
            match = _TERM.match(self.text, position)
            if not match:
                raise UsageError(
                    f"cannot read the condition {self.text[position:].strip()!r}: "
                    "write it like status=5xx, op=SEARCH, client=10.0.0.7 or 'time>100ms'"
                )
            field, comparison, value = match.groups()
            if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
                value = value[1:-1]
            self._terms.append(_term(field.lower(), comparison, value))
            position = match.end()

    @property
    def attributes(self) -> frozenset[str]:
        """The fields of `Operation` that it tests."""
        return frozenset(term.attribute for term in self._terms)

    @property
    def only_kinds(self) -> bool:
        """Whether tallies are enough to apply it, without the raw lines."""
        return self.attributes == {"kind"}

    def matches(self, operation: Operation) -> bool:
        for attribute, accepts, _ in self._terms:
            value = getattr(operation, attribute)
            if value is None or not accepts(value):
                return False
        return True

    def accepts(self, attribute: str, value: object) -> bool:
        """Whether the terms on this one attribute hold."""
        terms = (term for term in self._terms if term.attribute == attribute)
        return all(value is not None and term.accepts(value) for term in terms)

    def matches_kind(self, kind: str) -> bool:
        return self.accepts("kind", kind)

    def etime_steps(self) -> list[tuple[int, bool]]:
        """Ascending etimes in nanoseconds, each with whether it and those up to the next pass."""
        bounds = [term.bound or 0 for term in self._terms if term.attribute == "etime_ns"]
        edges = {0, *(max(bound + more, 0) for bound in bounds for more in (0, 1))}
        return [(edge, self.accepts("etime_ns", edge)) for edge in sorted(edges)] if bounds else []


def condition_for(field: str, value: str) -> str:
    """The condition that selects this value. Empty if it cannot be written."""
    quote = "'" if '"' in value else '"'
    if not value or quote in value:
        return ""
    return f"{field}={value}" if value.split() == [value] else f"{field}={quote}{value}{quote}"


def _term(field: str, comparison: str, value: str) -> _Term:
    if field not in TEXT_FIELDS and field not in _NUMBER_FIELDS:
        fields = ", ".join(sorted({*TEXT_FIELDS, *_NUMBER_FIELDS}))
        raise UsageError(f"a condition cannot test {field!r}: use one of {fields}")
    if comparison in _ORDERINGS or field not in TEXT_FIELDS:
        return _number_term(field, comparison, value)
    matchers = [_text_matcher(field, comparison, each) for each in _listed(field, value)]
    parts = _PARTS.get(field, lambda _: ())
    wanted = not comparison.startswith("!")

    def accepts(found: object) -> bool:
        texts = (str(found), *parts(str(found)))
        return any(matches(text) for matches in matchers for text in texts) is wanted

    return _Term(TEXT_FIELDS[field], accepts)


def _listed(field: str, value: str) -> list[str]:
    """Commas make a list, except in a DN. A path or a statement may have commas of its own."""
    items = [item.strip() for item in value.split(",") if item.strip()]
    if TEXT_FIELDS[field] in ("kind", "client", "connection", "result", "backend", "host"):
        return items or [value]
    return [value] if "=" in value or " " in value else [value, *items]


def _number_term(field: str, comparison: str, value: str) -> _Term:
    compare = {**_ORDERINGS, "=": operator.eq, "!=": operator.ne}.get(comparison)
    if field not in _NUMBER_FIELDS or compare is None:
        raise UsageError(f"{field} cannot be compared with {comparison}: use = or !=")
    attribute, scale = _NUMBER_FIELDS[field]
    number = value
    if attribute == "etime_ns" and value.endswith("s"):
        number = value.removesuffix("s").removesuffix("m")
        scale *= 1 if value.endswith("ms") else 1000
    try:
        bound = round(float(number) * scale)
    except (ValueError, OverflowError):
        raise UsageError(f"{field}{comparison} needs a number, not {value!r}") from None
    return _Term(attribute, lambda found: bool(compare(found, bound)), bound)


def _text_matcher(field: str, comparison: str, value: str) -> Callable[[str], bool]:
    if comparison.endswith("~"):
        return lambda found: value.casefold() in found.casefold()
    if (field == "client" and "/" in value) or re.fullmatch(
        r"backend [\d.]+/\d+", f"{field} {value}"
    ):
        return _network_matcher(field, value)
    # Only * is a wildcard: ? and [ are ordinary characters in filter shapes and URLs.
    literal = re.sub(r"[?\[]", r"[\g<0>]", value)
    if TEXT_FIELDS[field] == "result":
        if not re.fullmatch(r"[\dxX*]+", value):
            raise UsageError(f"{field}={value} is no code: write it like 502, 5xx or 502,503")
        literal = value.lower().replace("x", "?")
    pattern = re.compile(translate(literal), re.IGNORECASE)
    return lambda found: pattern.match(found) is not None


def _network_matcher(field: str, value: str) -> Callable[[str], bool]:
    from ipaddress import ip_address, ip_network

    try:
        network = ip_network(value, strict=False)
    except ValueError:
        raise UsageError(f"{field}={value} is not a network: write it like 10.0.0.0/8") from None

    def contains(found: str) -> bool:
        try:
            return ip_address(found) in network
        except ValueError:
            return False

    return contains
