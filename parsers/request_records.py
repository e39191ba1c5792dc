"""Requests that are logged in a form no declaration can read, rewritten as one line each.

These run in Python before the scanner, so such a log is read more slowly than the others.
"""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

_MOST_PENDING = 20_000

RAILS_PREFIX = (  # Heroku's, the logger's, and the tags
    rb"(?:app\[[\w.]+\]: )?(?:[A-Z], \[([\dT:.-]+) ?#(\d+)\] +\w+ -- [^:\n]*: )?"
    rb"((?:\[[^\]\n]*\] )*)"
)
_RAILS_STARTED = rb'Started ([A-Z]+) ("[^\n]*") for (\S+) at (\S+ \S+) (\S+?)\r?$'
_RAILS_LINE = rb"(?m)^%s(?:%s|Processing by (\S+)#(\S+)|Completed (\d{3}) [^\n(]*?in ([\d.]+ms))"
_RAILS_UNSEEN = [b"-", b'"-"', b"-", b"-", b"-", b"-"]  # it started before the lines being read
_RAILS_RECORD = b"%s%s status=%s duration=%s client=%s controller=%s action=%s method=%s path=%s\n"

_STAMP_VALUE = rb'":\s*"?([\d:.TZ+-]{10,40})'
START_KEY = rb'"(?:EdgeStartTimestamp|start(?:ed)?_?(?:[Tt]ime|[Aa]t)?)' + _STAMP_VALUE
END_KEY = rb'"(?:EdgeEndTimestamp|(?:end|ended|finished)_?(?:[Tt]ime|[Aa]t)?)' + _STAMP_VALUE
# The difference of two whole seconds would make a request of 20 ms one of 0 or 1,000.
FINE_STAMP = rb'[^:]*+:\s*"?(?:\d{13}|[\d:T-]{10,19}\.\d)'
SPLIT_TIME = (
    rb'"[Dd]ate": ?"(?P<day>\d{4}[-/]\d\d[-/]\d\d)", ?"[Tt]ime": ?"(?P<clock>\d\d:[\d:.]+)"'
    rb'|(?<=[: ])\{(?=")(?:"(?:secs|seconds|epochSecond)": ?"?(?P<seconds>\d{1,10})"?,? ?)?'
    rb'(?:"(?:nanos|nanoOfSecond)": ?(?P<nanos>\d{1,9}))?\}'
    rb'|"(?:PT(?=\d)(?P<iso>(?:\d+H)?(?:\d+M)?(?:[\d.]+S)?)|(?P<span>\d\d:\d\d:\d\d\.\d{7})'
    rb'|(?P<spaced>[\d.]+ [num]?s))"'
)

_SERVER_SPAN = (2, "2", "SPAN_KIND_SERVER")
# Today's attribute names first, then those from before OpenTelemetry made them stable.
_SPAN_ATTRIBUTES = {
    "method": ("http.request.method", "http.method"),
    "path": ("url.path", "http.target", "http.route", "http.url"),
    "status": ("http.response.status_code", "http.status_code"),
    "client": ("client.address", "http.client_ip", "net.sock.peer.addr", "net.peer.ip"),
    "host": ("server.address", "http.host", "net.host.name"),
}


def _remember(pending: dict[Any, Any], key: object, value: object) -> None:
    pending[key] = value
    if len(pending) > _MOST_PENDING:
        del pending[next(iter(pending))]


def rails_requests() -> Callable[[bytes], bytes]:
    """`Started`, `Processing` and `Completed`, paired by process and tags, as key=value."""
    each_line = re.compile(_RAILS_LINE % (RAILS_PREFIX, _RAILS_STARTED)).findall
    pending: dict[tuple[bytes, bytes], list[bytes]] = {}
    zone = b""

    def joined(lines: bytes) -> Iterator[bytes]:
        nonlocal zone
        found = each_line(lines)
        # The logger's stamp is local time, and only `Started` names the zone.
        zone = zone or next((line[7] for line in found if line[7]), b"")
        for stamp, pid, tags, *started, offset, controller, action, status, took in found:
            if offset:
                zone = offset
                _remember(pending, (pid, tags), [*started, b"-", b"-"])
            elif controller and (pid, tags) in pending:
                pending[pid, tags][-2:] = controller, action
            elif status and (stamp or (pid, tags) in pending):
                method, path, client, began, *code = pending.pop((pid, tags), _RAILS_UNSEEN)
                when = b"time=" + stamp if stamp else b"start=" + began.replace(b" ", b"T")
                yield _RAILS_RECORD % (when, zone, status, took, client, *code, method, path)

    return lambda lines: b"".join(joined(lines))


def fastify_requests() -> Callable[[bytes], bytes]:
    """`request completed` is given the `req` of the `incoming request` with its id."""
    record = re.compile(
        rb'(?m)^(\{.*?("pid":.*?|)("reqId":[^,]+),)(?:("req":\{.*\}),"msg":"incoming request"\}'
        rb'\r?\n|(?="res":))'
    )
    pending: dict[bytes, bytes] = {}

    def joined(found: re.Match[bytes]) -> bytes:
        if found[4]:
            _remember(pending, found[2] + found[3], found[4] + b",")
            return b""
        return found[1] + pending.pop(found[2] + found[3], b"")

    return lambda lines: record.sub(joined, lines)


def with_duration() -> Callable[[bytes], bytes]:
    """JSON records that hold a start and an end, such as Cloudflare's, are given the difference."""
    start_of, end_of = re.compile(START_KEY).search, re.compile(END_KEY).search

    def timed(line: bytes) -> bytes:
        if not (line.startswith(b"{") and (start := start_of(line)) and (end := end_of(line))):
            return line
        try:
            took = _seconds(end[1].decode()) - _seconds(start[1].decode())
        except (ValueError, ArithmeticError):
            return line
        return b'{"duration_s":%s,%s' % (f"{took:f}".encode(), line[1:]) if took >= 0 else line

    return lambda lines: b"\n".join(map(timed, lines.split(b"\n")))


def with_times_joined() -> Callable[[bytes], bytes]:
    """Times in JSON that are in several parts, such as seconds and nanoseconds, become one."""
    parts = re.compile(SPLIT_TIME)

    def joined(found: re.Match[bytes]) -> bytes:
        if found["day"]:
            return b'"datetime":"%s %s"' % (found["day"], found["clock"])
        if found["span"]:  # .NET's TimeSpan
            return b'"%sh%sm%ss"' % tuple(found["span"].split(b":"))
        if written := found["iso"] or found["spaced"]:
            return b'"%s"' % written.lower().replace(b" ", b"")
        seconds, nanos = found["seconds"] or b"0", int(found["nanos"] or 0)
        return b'"%s.%09d%s"' % (seconds, nanos, b"s" * (len(seconds) < len(b"1000000000")))

    return lambda lines: parts.sub(joined, lines)


def _seconds(stamp: str) -> Decimal:
    """Exact, and with as many decimals as the stamp has."""
    if "T" not in stamp:
        return Decimal(stamp if "." in stamp else f"{stamp[:10]}.{stamp[10:]}")
    fraction = re.search(r"\.\d+", stamp)
    whole = datetime.fromisoformat(stamp).replace(microsecond=0).timestamp()
    return Decimal(f"{whole:.0f}{fraction[0] if fraction else ''}")


def server_spans(export: dict[str, Any]) -> bytes:
    """One record for each server span of an OTLP JSON export."""
    from json import dumps

    spans = (
        span
        for resource in export["resourceSpans"]
        for scope in resource.get("scopeSpans") or resource.get("instrumentationLibrarySpans", ())
        for span in scope.get("spans", ())
    )
    requests = (_request_of(span) for span in spans if span.get("kind") in _SERVER_SPAN)
    return "".join(f"{dumps(request)}\n" for request in requests).encode()


def _request_of(span: dict[str, Any]) -> dict[str, object]:
    values = {
        attribute["key"]: next(iter(attribute.get("value", {}).values()), None)
        for attribute in span.get("attributes", ())
    }
    request = {
        field: next((values[name] for name in names if name in values), None)
        for field, names in _SPAN_ATTRIBUTES.items()
    }
    request["path"] = request["path"] or "/" + span.get("name", "").lstrip("/")  # as gRPC's is
    end = int(span["endTimeUnixNano"])
    return {"end_time": end, "span_duration_ns": end - int(span["startTimeUnixNano"]), **request}
