"""Choosing the format that reads a sample best: a built-in one, or else one inferred from it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lagscope.model.errors import UsageError
from lagscope.model.inputs import ReadOptions
from lagscope.model.observations import Origin
from lagscope.parsers.access.declaration import Format
from lagscope.parsers.access.fields import reader_for
from lagscope.parsers.access.http_formats import CADDY, HTTP_FORMATS, SERVERS
from lagscope.parsers.access.ldap_formats import LDAP_FORMATS
from lagscope.parsers.access.notices import is_noise
from lagscope.parsers.access.parser import AccessParser
from lagscope.parsers.access.portable import split_lines
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.timestamps import StampReader

_BUILT_IN = (*LDAP_FORMATS, *HTTP_FORMATS)
_ALIASES = {"opends": "opendj", "oud": "opendj", "pingds": "opendj", "tomcat11": "tomcat10"}
_ALIASES |= {"iis": "w3c", "cloudfront": "w3c", "alb": "elb"}
_LINES_JUDGED = 120
_LEAST_SHARE_READ = 0.1  # start-up output may outnumber the first requests
# Without one of these, inference would find nothing, and is not even imported.
_SIGNS_OF_HTTP = (
    rb'GET|POST|PUT|DELETE|HEAD|PATCH|OPTIONS|HTTP/|[\s",;|=:]/\w|(?i:status|code|response)'
    rb"|,(?:true|false),"  # JMeter's rows, which may name no path
)
_READ_ELSEWHERE = ("postgresql", "mysql", "events")


def format_names() -> list[str]:
    """What `--format` takes, besides the path of a declaration."""
    return sorted({*(known.name for known in _BUILT_IN), *SERVERS, *_ALIASES, *_READ_ELSEWHERE})


def formats_named(name: str) -> list[Format]:
    """Those of a server whose lines are inferred have no rules."""
    name = _ALIASES.get(name, name)
    built_in = [known for known in _BUILT_IN if known.name == name]
    return built_in or [server for server in SERVERS.values() if server.name == name]


def formats_for(name: str, declaration: str, line: bytes) -> Iterator[Format]:
    """Those that may read a line of which only its source's format and declaration are known."""
    if declaration:
        from lagscope.parsers.access.user_format import declared_format

        yield declared_format(declaration)
        return
    yield from (known for known in formats_named(name) if known.rules)
    if name in SERVERS:
        yield from _inferred(line, name, LogContext(Origin("", "")))


class _Fit(NamedTuple):
    read: int
    timed: int
    unread: int


def detect_access(sample: bytes, context: LogContext) -> AccessParser | None:
    """A parser that has consumed nothing yet, or None if the sample is no access log."""
    lines = [line for line in split_lines(sample) if line]
    lines = lines[:: len(lines) // _LINES_JUDGED | 1]  # odd, as requests and results alternate
    options, name = context.options, _name_given(context.options)
    fits = [(_fit(each, lines, context), each) for each in _candidates(sample, name, options)]
    fit, best = max(fits, key=lambda each: each[0][:2], default=(_Fit(0, 0, 1), None))
    is_described = options.declaration is not None or options.log_format
    # A built-in format knows more than inference, even if it leaves a few odd lines unread.
    if not is_described and fit.read <= fit.unread and (not name or name in SERVERS):
        for inferred in _inferred(sample, name, context):
            if (other := _fit(inferred, lines, context)).read > 2 * fit.read:
                fit, best = other, inferred
    if best is None or not fit.read or fit.read < _LEAST_SHARE_READ * fit.unread:
        return None
    best = _with_lone_writes(_with_caddys_unit(best, lines), sample)
    return AccessParser(best, context, sample)


def _name_given(options: ReadOptions) -> str | None:
    if options.declaration is not None or not options.format:
        return None
    name = options.format.lower()
    if name not in format_names():
        raise UsageError(
            f"unknown format {options.format!r}: use one of {', '.join(format_names())}, "
            "or the path of a TOML declaration"
        )
    return _ALIASES.get(name, name)


def _candidates(sample: bytes, name: str | None, options: ReadOptions) -> list[Format]:
    if options.declaration is not None:
        from lagscope.parsers.access.user_format import declared_format

        path = None if options.format in format_names() else options.format
        return [declared_format(options.declaration, path)]
    if options.log_format:
        from lagscope.parsers.access.format_strings import format_from_string

        return [format_from_string(options.log_format, name)]
    if name:
        return [known for known in formats_named(name) if known.rules]
    sample += b"\n"
    return [known for known in _BUILT_IN if any(sign in sample for sign in known.signs)]


def _inferred(sample: bytes, name: str | None, context: LogContext) -> list[Format]:
    head, unit = context.head, context.options.etime_unit
    if not (re.search(_SIGNS_OF_HTTP, sample) or re.search(_SIGNS_OF_HTTP, head)):
        return []
    from lagscope.parsers.access.inference import inferred_format

    inferred = inferred_format(sample, head, name, unit, context.writer.stamps_end)
    return [inferred] if inferred else []


def _with_caddys_unit(declared: Format, lines: list[bytes]) -> Format:
    """Tell Caddy's unit by its decimals: up to nine for seconds, and six or none for ms.

    Nanoseconds are recognised later, by their size.
    """
    if declared is not CADDY:
        return declared
    read = filter(None, map(reader_for(declared).fields, lines))
    etimes = {fields.get("etime", b"0") for _, fields in read} - {b"0"}
    if not etimes or not all(re.fullmatch(rb"\d+(?:\.\d{1,6})?", each) for each in etimes):
        return declared
    is_ms = all(map(bytes.isdigit, etimes)) or 2 * sum(float(it) >= 2 for it in etimes) > len(
        etimes
    )
    return declared._replace(unit="ms") if is_ms else declared


def _with_lone_writes(declared: Format, sample: bytes) -> Format:
    """Count MongoDB's WRITE lines if the log lacks their commands' lines, as an excerpt may."""
    if declared.name != "mongodb" or not re.search(rb'"c": ?"WRITE"| I +WRITE ', sample):
        return declared
    has_commands = re.search(rb'command"?: ?(?:\{ ?")?(?:update|delete|findAnd[Mm]odify)\b', sample)
    return declared if has_commands else declared._replace(rules=declared.rules[1:])


def _fit(declared: Format, lines: list[bytes], context: LogContext) -> _Fit:
    reader = reader_for(declared)
    stamps = StampReader(None, context.options.year, context.modified, declared.stamp_layout)
    read = timed = unread = 0
    for line, found in zip(lines, map(reader.fields, lines), strict=True):
        fields = found[1] if found else {}
        if found and stamps.peek(fields.get("stamp", b"") + fields.get("zone", b"")) is not None:
            read += 1
            timed += bool(fields.get("etime"))
        elif not is_noise(declared, line):
            unread += 1
    return _Fit(read, timed, unread)
