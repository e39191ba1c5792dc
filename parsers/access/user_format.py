"""A user's own format, declared in TOML. `docs/formats.md` describes the keys."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, get_args

from lagscope.model.errors import UsageError
from lagscope.parsers.access.declaration import UNIT_NS, Format, Role, Rule, expanded
from lagscope.parsers.access.fields import joined_pattern
from lagscope.parsers.access.template import (
    ANY_STAMP,
    NUMBER,
    TEXT,
    Field,
    Piece,
    stamp_pattern,
    templated,
)

_FIELDS = ("stamp", "kind", "result", "etime", "client", "user", "request", "target", "query")
_FIELDS_FOR_LDAP = ("filter", "queue", "conn")
_LAYOUTS = ("template", "keys", "json", "rules")
_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("title", "protocol", "unit", "stamp", "time_format", "ignore"), str),
    "buffer_s": (int, float),
    "template": str,
    "keys": dict,
    "json": dict,
    "rules": list,
}
_CHOICES = {"protocol": ("http", "ldap"), "unit": tuple(UNIT_NS), "stamp": ("end", "start")}


class _Fault(Exception):
    """What is wrong with a declaration, and how to mend it."""


def declared_format(text: str, path: str) -> Format:
    try:
        settings = tomllib.loads(text)
        _check(settings)
        declared = _format(settings, path)
        re.compile(expanded(declared.noise).encode())
        re.compile(joined_pattern(declared).encode())
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    except re.error as error:
        raise UsageError(f"{path}: a pattern is not a regular expression: {error.msg}") from None
    except ValueError as error:
        raise UsageError(f"{path}: time_format cannot use {error}") from None
    except _Fault as error:
        raise UsageError(f"{path}: {error}") from None
    return declared


def _check(settings: dict[str, Any]) -> None:
    for key, value in settings.items():
        if key not in _TYPES:
            raise _Fault(f"unknown key {key!r}: use {', '.join(_TYPES)}")
        if not isinstance(value, _TYPES[key]):
            raise _Fault(f"{key} cannot be {value!r}: see the example in docs/formats.md")
        if key in _CHOICES and value not in _CHOICES[key]:
            raise _Fault(f"{key} cannot be {value!r}: use one of {', '.join(_CHOICES[key])}")
    if sum(layout in settings for layout in _LAYOUTS) != 1:
        raise _Fault(f"give exactly one of {', '.join(_LAYOUTS)}")
    if "unit" not in settings and "etime" in str([settings.get(name) for name in _LAYOUTS]):
        raise _Fault(f"say what etime is measured in: unit = one of {', '.join(UNIT_NS)}")


def _format(settings: dict[str, Any], path: str) -> Format:
    layout = settings.get("time_format")
    stamp = stamp_pattern(layout) if layout else "{any_stamp}"
    base = Format(
        path,
        settings.get("title", "Declared format"),
        settings.get("protocol", "http"),
        (),
        noise=settings.get("ignore", ""),
        unit=settings.get("unit", "ms"),
        stamps_start=settings.get("stamp") == "start",
        stamp_layout=layout and re.sub(r"[.,]?%f", "", layout),
        buffer_s=settings.get("buffer_s", 0),
    )
    if "template" in settings:
        return templated(base, _template_pieces(settings["template"], layout), path)
    if "rules" in settings:
        return base._replace(rules=tuple(_rules(settings["rules"], stamp)))
    places = _places(settings.get("json") or settings.get("keys", {}))
    required = next(name for name in ("result", "etime", "stamp") if name in places)
    if "keys" in settings:
        return base._replace(
            rules=(Rule("result", _keys_pattern(places, required, stamp)),),
            words=frozenset(places.values()),
        )
    # A dot either leads into an object or is part of the key.
    keys = {name: (tuple(key.split(".")), (key,)) for name, key in places.items()}
    return base._replace(prefix=stamp, keys=keys, rules=(Rule("result", when={required: ()}),))


def _known(name: str) -> str:
    if name not in _FIELDS + _FIELDS_FOR_LDAP:
        raise _Fault(f"unknown field {name!r}: use {', '.join(_FIELDS + _FIELDS_FOR_LDAP)}")
    return name


def _places(table: dict[str, Any]) -> dict[str, str]:
    for name, key in table.items():
        if not (isinstance(key, str) and key.isascii() and key.isprintable() and key):
            raise _Fault(f"{_known(name)} must be the name of a key, in ASCII")
    if "stamp" not in table:
        raise _Fault('name the key of the time stamp, as in stamp = "time"')
    places = {_known(name): key for name, key in table.items()}
    return {"kind": places["request"], **places} if "request" in places else places


def _template_pieces(template: str, layout: str | None) -> Iterator[Piece]:
    for at, part in enumerate(re.split(r"\{(\w*)\}", template)):
        if at % 2 == 0:
            yield part
        elif part == "stamp":
            yield Field("stamp", layout=layout) if layout else ANY_STAMP
        elif part in ("etime", "queue"):
            yield Field(part, NUMBER)
        else:
            yield Field(_known(part)) if part else TEXT


def _keys_pattern(places: dict[str, str], required: str, stamp: str) -> str:
    """One look along the line for each key, so that their order does not matter."""
    pattern = ""
    for name, key in places.items():
        value = rf'(?P<{name}>(?<="){{quoted}}|[^ ]*+)' if name != "stamp" else stamp
        search = rf'(?=(?:[^ "]*+(?:"{{quoted}}")? )*?{re.escape(key)}="?{value})'
        pattern += search if name in ("stamp", required) else f"(?>{search}|)"
    return pattern


def _rules(tables: list[Any], stamp: str) -> Iterator[Rule]:
    for table in tables:
        if not isinstance(table, dict) or not isinstance(table.get("pattern"), str):
            raise _Fault("each of the rules needs a pattern")
        role, pattern = table.get("role", "result"), table["pattern"].replace("{stamp}", stamp)
        if role not in get_args(Role):
            raise _Fault(f"role cannot be {role!r}: use one of {', '.join(get_args(Role))}")
        if "(?P<stamp>" not in expanded(pattern):
            raise _Fault("each rule's pattern needs {stamp}")
        yield Rule(role, pattern)
    if not any(table.get("role", "result") == "result" for table in tables):
        raise _Fault('one of the rules needs role = "result"')
