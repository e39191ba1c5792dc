"""A format declared in TOML, by a user or by inference. `docs/formats.md` describes the keys."""

import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, get_args

from lagscope.model.errors import UsageError
from lagscope.parsers.access.declaration import UNIT_NS, Format, Path, Role, Rule, expanded
from lagscope.parsers.access.fields import joined_pattern
from lagscope.parsers.access.http_formats import SERVERS
from lagscope.parsers.access.separated import FIELD, TIMERS, TYPES, LinePattern
from lagscope.parsers.access.template import (
    ANY_STAMP,
    NUMBER,
    TEXT,
    Field,
    Piece,
    fixed_words,
    stamp_pattern,
    templated,
)

Settings = dict[str, Any]

_FIELDS = (
    *("stamp", "kind", "result", "client", "user", "request", "target", "query", "host"),
    *("bytes", "backend", *TIMERS, "unit", "filter", "conn"),
)
_LAYOUTS = ("template", "keys", "json", "rules")
_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("title", "server", "protocol", "unit", "stamp", "time_format"), str),
    **dict.fromkeys(("zone", "ignore", "separator", "template", "required"), str),
    **dict.fromkeys(("units", "untimed", "keys", "json"), dict),
    "buffer_s": (int, float),
    "rules": list,
}
_RULE_TYPES = {key: _TYPES[key] for key in ("template", "keys", "unit", "stamp", "title")}
_RULE_TYPES |= {"pattern": str, "role": str}
_CHOICES = {
    "protocol": ("http", "ldap"),
    "unit": tuple(UNIT_NS),
    "stamp": ("end", "start"),
    "zone": ("UTC",),
    "server": tuple(SERVERS),
    "separator": (" ", "\t", ",", ";", "|"),
    "role": get_args(Role),
}


class _Fault(Exception):
    """What is wrong with a declaration, and how to mend it."""


@lru_cache(maxsize=32)
def declared_format(text: str, path: str | None = None) -> Format:
    """Without the `path` of its file, it goes by the name of its `server`."""
    source = path or "the declaration"
    try:
        settings = tomllib.loads(text)
        _check(settings)
        declared = _format(settings, source)._replace(declaration=text)
        if path:  # what inference writes is sound, and compiling it twice takes time
            re.compile(expanded(declared.noise).encode())
            re.compile(joined_pattern(declared).encode())
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{source} is not valid TOML: {error}") from None
    except re.error as error:
        raise UsageError(f"{source}: a pattern is not a regular expression: {error.msg}") from None
    except ValueError as error:
        raise UsageError(f"{source}: time_format cannot use {error}") from None
    except _Fault as error:
        raise UsageError(f"{source}: {error}") from None
    return declared._replace(name=path) if path else declared


def declaration_text(settings: Settings) -> str:
    """As TOML. Templates are full of quotes, so those are written as literal strings."""
    lines = [f"{key} = {_written(value)}" for key, value in settings.items() if key != "rules"]
    for rule in settings.get("rules", ()):
        lines += ["[[rules]]", declaration_text(rule).rstrip("\n")]
    return "\n".join(lines) + "\n"


def _written(value: str | list[str] | Settings) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_written(item)}' for key, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if value.isprintable() and "'" not in value and ('"' in value or "\\" in value):
        return f"'{value}'"
    from json import dumps

    return dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def has_etime(rule: object) -> bool:
    """Whether its template, pattern or keys name the duration."""
    return bool(re.search(r"[{<]etime\b|'etime':", str(rule)))


def _check(settings: Settings) -> None:
    _check_keys(settings, _TYPES)
    layouts = [layout for layout in _LAYOUTS if layout in settings]
    if len(layouts) != 1 and not (layouts == ["template", "keys"] and "separator" in settings):
        raise _Fault(f"give exactly one of {', '.join(_LAYOUTS)}")
    timed = [rule for rule in settings.get("rules", [settings]) if has_etime(rule)]
    if "unit" not in settings and not all("unit" in rule for rule in timed):
        raise _Fault(f"say what etime is measured in: unit = one of {', '.join(UNIT_NS)}")
    for name, unit in settings.get("units", {}).items():
        if name not in TIMERS or unit not in _CHOICES["unit"]:
            raise _Fault('units gives a timer its own unit, as in units = { upstream = "s" }')


def _check_keys(table: Settings, types: dict[str, type | tuple[type, ...]]) -> None:
    for key, value in table.items():
        if key not in types:
            raise _Fault(f"unknown key {key!r}: use {', '.join(types)}")
        if not isinstance(value, types[key]):
            raise _Fault(f"{key} cannot be {value!r}: see the example in docs/formats.md")
        if key in _CHOICES and value not in _CHOICES[key]:
            choices = ", ".join(each if each.isalnum() else repr(each) for each in _CHOICES[key])
            raise _Fault(f"{key} cannot be {value!r}: use one of {choices}")


def _format(settings: Settings, source: str) -> Format:
    layout = settings.get("time_format")
    stamp = stamp_pattern(layout) if layout else None
    server = SERVERS.get(settings.get("server", "")) or Format(
        source, "Declared format", "http", ()
    )
    base = server._replace(
        title=settings.get("title", server.title),
        protocol=settings.get("protocol", "http"),
        prefix="",
        keys={},
        noise=settings.get("ignore", server.noise),
        unit=settings.get("unit", "ms"),
        units=settings.get("units", {}),
        stamps_start=settings.get("stamp") == "start",
        stamp_layout=layout and re.sub(r"[.,]?%f", "", layout),
        utc="zone" in settings,
        buffer_s=settings.get("buffer_s", server.buffer_s),
        assumption="",
    )
    if "json" in settings:
        return _json_format(base, settings, stamp or "{any_stamp}")
    if "template" in settings and "separator" not in settings:
        return templated(base, _template_pieces(settings["template"], layout), source)
    tables = settings.get("rules", [{key: settings[key] for key in _LAYOUTS if key in settings}])
    lines = LinePattern(
        settings.get("separator", " "), stamp, server.name not in ("jetty", "traefik")
    )
    rules = [
        rule for at, table in enumerate(tables) for rule in _rules(table, lines, stamp, not at)
    ]
    if not any(rule.role == "result" for rule in rules):
        raise _Fault('one of the rules needs role = "result"')
    fixed = [FIELD.sub(" ", table.get("template", "")) for table in tables]
    fixed += [key for table in tables for key in table.get("keys", {}).values()]
    return base._replace(rules=tuple(rules), words=server.words | fixed_words(" ".join(fixed)))


def _json_format(base: Format, settings: Settings, stamp: str) -> Format:
    places = _places(settings["json"], several=True)
    if "stamp" not in places:
        raise _Fault('name the key of the time stamp, as in stamp = "time"')
    usual = next(name for name in ("result", "etime", "stamp") if name in places)
    if (required := settings.get("required", usual)) not in places:
        raise _Fault(f"required must be one of the fields in json: {', '.join(places)}")
    rules = [Rule("result", when={required: ()})]
    if untimed := _places(settings.get("untimed", {}), several=True, may_be_empty=True):
        when = {name: tuple(value.lower() for value in values) for name, values in untimed.items()}
        rules.insert(0, Rule("result", when=when, untimed=True))
        if optional := [name for name, values in when.items() if "" in values]:  # or left out
            others = {name: values for name, values in when.items() if name not in optional}
            rules[1:1] = [
                Rule("result", when=dict.fromkeys((*optional, required), ())),
                Rule("result", when=others or {required: ()}, untimed=True),
            ]
    if "request" in places:
        places.setdefault("kind", places["request"])
    keys = {name: tuple(_paths(dotted)) for name, dotted in places.items()}
    # Tomcat's valve, like Apache's %t, puts brackets around the stamp.
    return base._replace(prefix=rf"\[?{stamp}\]?", keys=keys, rules=tuple(rules))


def _paths(keys: list[str]) -> Iterator[Path]:
    """A dot either leads into an object or is part of a key."""
    for key in keys:
        parts = key.split(".")
        yield tuple(parts)
        yield from ((*parts[:at], ".".join(parts[at:])) for at in range(len(parts) - 1))


def _known(name: str) -> str:
    if name not in _FIELDS:
        raise _Fault(f"unknown field {name!r}: use {', '.join(_FIELDS)}")
    return name


def _places(
    table: Settings, several: bool = False, may_be_empty: bool = False
) -> dict[str, list[str]]:
    places = {}
    for name, value in table.items():
        keys = places[_known(name)] = value if several and isinstance(value, list) else [value]
        for key in keys:
            if not (
                isinstance(key, str)
                and key.isascii()
                and key.isprintable()
                and (key or may_be_empty)
            ):
                raise _Fault(f"{name} must be the name of a key, in ASCII")
    return places


def _template_pieces(template: str, layout: str | None) -> Iterator[Piece]:
    for at, part in enumerate(re.split(r"\{(\w*)\}", template)):
        if at % 2 == 0:
            yield part
        elif part == "stamp":
            yield Field("stamp", layout=layout) if layout else ANY_STAMP
        elif part in TIMERS:
            yield Field(part, NUMBER)
        else:
            yield Field(_known(part)) if part else TEXT


def _rules(table: Any, lines: LinePattern, stamp: str | None, is_first: bool) -> Iterator[Rule]:
    if not isinstance(table, dict) or ("pattern" in table) == bool(
        {"template", "keys"} & set(table)
    ):
        raise _Fault("each of the rules needs a pattern, or else a template or keys")
    _check_keys(table, _RULE_TYPES)
    rule = Rule(
        table.get("role", "result"),
        unit=table.get("unit"),
        stamps_start=table["stamp"] == "start" if "stamp" in table else None,
        title=table.get("title", ""),
    )
    if "pattern" in table:
        pattern = table["pattern"].replace("{stamp}", stamp or "{any_stamp}")
        if "(?P<stamp>" not in expanded(pattern):
            raise _Fault("each rule's pattern needs {stamp}")
        yield rule._replace(pattern=pattern)
        return
    template = table.get("template", "{...}")
    keys = {name: key for name, [key] in _places(table.get("keys", {})).items()}
    for name, manner in FIELD.findall(template):
        if name and _known(name) and manner[1:] not in ("", "..", *TYPES):
            raise _Fault(f"{name} cannot be of type {manner[1:]!r}: use {' or '.join(TYPES)}")
    if "{stamp}" not in template and "stamp" not in keys:
        raise _Fault('name the time stamp: as {stamp} in a template, or as in stamp = "time"')
    if keys and not template.endswith("{...}"):
        raise _Fault("a template that goes with keys must end in {...}, where they are looked for")
    pattern, plain = lines.of(template, keys), lines.of(template, keys, plain=True)
    if is_first and not keys and plain != pattern:
        yield rule._replace(pattern=plain, is_short_cut=True)
    yield rule._replace(pattern=pattern)
