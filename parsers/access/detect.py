"""Choosing the format that reads a sample best."""

from collections.abc import Iterator
from typing import NamedTuple

from lagscope.model.errors import UsageError
from lagscope.model.inputs import ReadOptions
from lagscope.parsers.access.declaration import Format
from lagscope.parsers.access.fields import reader_for
from lagscope.parsers.access.http_formats import COMBINED, HTTP_FORMATS, NAMED_ONLY
from lagscope.parsers.access.ldap_formats import LDAP_FORMATS
from lagscope.parsers.access.notices import is_noise
from lagscope.parsers.access.parser import AccessParser
from lagscope.parsers.access.portable import split_lines
from lagscope.parsers.access.unfold import Unfolder, is_folded
from lagscope.parsers.protocol import LogContext
from lagscope.parsers.timestamps import StampReader

_DETECTED = (*LDAP_FORMATS, *HTTP_FORMATS)
_ALIASES = {"opends": "opendj", "oud": "opendj", "pingds": "opendj", "tomcat11": "tomcat10"}
_FREE_JSON = ("json", "nginx", "envoy", "apache", "haproxy", "tomcat9", "tomcat10", "jetty")
_LINES_JUDGED = 120
_LEAST_SHARE_READ = 0.1  # start-up output may outnumber the first requests


def format_names() -> list[str]:
    """What `--format` takes, besides the path of a declaration."""
    return sorted({*(known.name for known in (*_DETECTED, *NAMED_ONLY)), *_ALIASES, "json"})


def formats_named(name: str) -> list[Format]:
    name = _ALIASES.get(name, name)
    return [known for known in (*_DETECTED, *NAMED_ONLY) if known.name == name]


class _Fit(NamedTuple):
    read: int
    timed: int
    unread: int


def detect_access(sample: bytes, context: LogContext) -> AccessParser | None:
    """A parser that has consumed nothing yet, or None if the sample is no access log."""
    if folded := is_folded(sample):
        sample = Unfolder().unfolded(sample)
    lines = [line for line in split_lines(sample) if line]
    lines = lines[:: len(lines) // _LINES_JUDGED | 1]  # odd, as requests and results alternate
    best, best_fit = None, _Fit(0, 0, 0)
    for declared in _candidates(sample, lines, context.options):
        fit = _fit(declared, lines, context)
        # Without a latency field, nothing tells nginx's lines from Apache's.
        is_neutral = declared is COMBINED and fit[:2] == best_fit[:2] and not fit.timed
        if fit[:2] > best_fit[:2] or is_neutral:
            best, best_fit = declared, fit
    if best is None or not best_fit.read or best_fit.read < _LEAST_SHARE_READ * best_fit.unread:
        return None
    return AccessParser(best, context, sample, folded)


def _candidates(sample: bytes, lines: list[bytes], options: ReadOptions) -> Iterator[Format]:
    if options.declaration is not None:
        from lagscope.parsers.access.user_format import declared_format

        yield declared_format(options.declaration, options.format or "the declaration")
        return
    name = options.format and options.format.lower()
    if name and name not in format_names():
        raise UsageError(
            f"unknown format {options.format!r}: use one of {', '.join(format_names())}, "
            "or the path of a TOML declaration"
        )
    name = _ALIASES.get(name or "", name)
    if options.log_format:
        from lagscope.parsers.access.format_strings import format_from_string

        yield format_from_string(options.log_format, name)
        return
    if name:
        yield from formats_named(name)
    else:
        sample += b"\n"
        yield from (known for known in _DETECTED if any(sign in sample for sign in known.signs))
    if (not name or name in _FREE_JSON) and any(line.startswith(b"{") for line in lines):
        from lagscope.parsers.access.free_json import guessed_format

        if guessed := guessed_format(lines, name):
            yield guessed


def _fit(declared: Format, lines: list[bytes], context: LogContext) -> _Fit:
    reader = reader_for(declared)
    stamps = StampReader(None, context.options.year, context.modified, declared.stamp_layout)
    read = timed = unread = 0
    for line, found in zip(lines, reader.counted(lines), strict=True):
        if found and stamps.peek((found[1][0] or b"") + (found[1][2] or b"")) is not None:
            read += 1
            timed += bool(found[1][5])
        elif not is_noise(declared, line):
            unread += 1
    return _Fit(read, timed, unread)
