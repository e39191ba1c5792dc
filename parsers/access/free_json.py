"""JSON logs whose keys the administrator chose, read by the names that people usually choose."""

import re
from collections.abc import Iterator
from typing import Any

from lagscope.parsers.access.declaration import Format, Path, Rule, Unit
from lagscope.parsers.access.fields import compiled, json_record
from lagscope.parsers.access.http_formats import ENVOY, HTTP_FORMATS, NAMED_ONLY

_RECORDS_STUDIED = 20
# Best first. Keys are compared in lower case without punctuation, and without a leading `http`.
_NAMES = {
    "stamp": "msec starttime timestamp time timeiso8601 timelocal ts datetime date eventtime",
    "result": "status statuscode responsecode responsestatus responsestatuscode code",
    "request": "request requestline req",
    "kind": "method requestmethod verb",
    "target": "requesturi uri path url requestpath requesturl urlpath urloriginal",
    "query": "args querystring query",
    "client": "remoteaddr clientip remoteip client clientaddr remotehost ip sourceip "
    "downstreamremoteaddress xforwardedfor",
    "etime": "requesttime duration requestduration responsetime latency elapsed elapsedtime "
    "timetaken reqtime rt took eventduration upstreamresponsetime",
}
_UNIT_ENDINGS: dict[str, Unit] = {"": "s", "s": "s", "sec": "s", "secs": "s", "seconds": "s"}
_UNIT_ENDINGS |= {"ms": "ms", "msec": "ms", "millis": "ms", "milliseconds": "ms"}
_UNIT_ENDINGS |= {"us": "us", "usec": "us", "micros": "us", "microseconds": "us"}
_UNIT_ENDINGS |= {"ns": "ns", "nanos": "ns", "nanoseconds": "ns"}
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}

_Leaves = dict[str, tuple[Path, str]]  # by plain name: where it is, and one of its values


def guessed_format(lines: list[bytes], name: str | None) -> Format | None:
    leaves: _Leaves = {}
    records = filter(None, map(json_record, lines))
    for record in list(records)[-_RECORDS_STUDIED:]:
        for path, value in _leaves(record, ()):
            for plain in (_plain("".join(path)), _plain(path[-1])):
                if plain not in leaves or leaves[plain][1] in ("", "-"):
                    leaves[plain] = path, value
    is_stamp = compiled("{any_stamp}").fullmatch
    stamps = {key: leaf for key, leaf in leaves.items() if is_stamp(leaf[1].encode("latin-1"))}
    found = {
        field: next((key for key in names.split() if key in leaves), None)
        for field, names in _NAMES.items()
    }
    found["stamp"] = next((key for key in _NAMES["stamp"].split() if key in stamps), None)
    found["kind"] = found["kind"] or found["request"]
    if not (found["stamp"] and found["result"] and (found["kind"] or found["target"])):
        return None
    is_envoy = name == "envoy" or (not name and "responseflags" in leaves)
    servers = (*HTTP_FORMATS, *NAMED_ONLY)
    server = ENVOY if is_envoy else next((known for known in servers if known.name == name), None)
    found["etime"], unit, assumption = _etime(leaves, server)
    return Format(
        server.name if server else "json",
        f"{server.title} JSON" if server else "JSON access log",
        "http",
        (Rule("result", when={"result": ()}, assumption=assumption),),
        "{any_stamp}",
        {field: (leaves[key][0],) for field, key in found.items() if key},
        unit=unit,
        stamps_start=found["stamp"] == "starttime" or bool(server and server.stamps_start),
        buffer_s=server.buffer_s if server else 0,
        buffer_advice=server.buffer_advice if server else "",
        latency_advice="add the request's duration, or name its key with --log-format",
    )


def _etime(leaves: _Leaves, server: Format | None) -> tuple[str | None, Unit, str]:
    """The key, its unit, and what was assumed about it."""
    for stem in _NAMES["etime"].split():
        for ending, unit in _UNIT_ENDINGS.items():
            if (key := stem + ending) not in leaves:
                continue
            path, value = leaves[key]
            if ending:
                return key, unit, ""
            if server:
                unit = server.unit
            elif "." not in value:
                unit = "ns" if key == "eventduration" else "ms"
            assumption = f"{'.'.join(path)} is read as {_UNIT_NAMES[unit]}"
            return key, unit, f"{assumption}; otherwise pass --etime-unit"
    return None, "ms", ""


def _plain(key: str) -> str:
    return re.sub(r"[^a-z0-9]", "", key.lower()).removeprefix("http")


def _leaves(record: dict[str, Any], above: Path) -> Iterator[tuple[Path, str]]:
    """Shallow keys first, so that they win over deeper ones of the same name."""
    for key, value in record.items():
        if isinstance(value, str) and key.isascii() and key.isprintable():
            yield (*above, key), value
    for key, value in record.items():
        if isinstance(value, dict) and key.isascii() and "header" not in key.lower():
            yield from _leaves(value, (*above, key))
