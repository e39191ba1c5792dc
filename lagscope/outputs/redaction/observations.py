"""Observations with their private parts replaced.

`_KEPT` names the fields that pass as they are, and `Redactor` makes safe versions of some others.
Any other field takes its default, and a type that is not listed is left out, so nothing new gets
through before someone has decided that it may.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any, TypeVar

from lagscope.model import observations as model
from lagscope.model.observations import Bookmark, Observation, Operation, Origin, Source
from lagscope.outputs.redaction.settings import device_name, redacted_settings
from lagscope.outputs.redaction.standins import StandIns
from lagscope.parsers.access.redact import redact_line

_KEPT: Mapping[type, str] = {
    model.Source: "kind buffer_s etime_step_ms stamp_step_s stamps_start stops anchor_is_guess",
    model.Settings: "time",
    model.Tally: "epoch kinds slots",
    model.Operation: "end etime_ns kind result queue_ns unindexed",
    model.Stop: "identity end duration_s kind name from_safepoint replaces reaching_s cpu_s placed",
    model.HostSample: "epoch interval_s means peaks cores",
    model.ProcessScan: "start end",
    model.ProcessUse: (
        "pid name cpu_s read_bytes write_bytes nice processes is_server grown_bytes major_faults"
    ),
    model.SeriesSample: "epoch values",
    model.Note: "kind time lines",
    model.Coverage: "start end",
    model.Bookmark: "",
}

_Row = TypeVar("_Row")
_Fields = dict[str, Any]
_SEALED = "sealed"
_PLAIN_NAME = re.compile(r"(?:access|gc|errors?|host|sar|stdin|lagscope)(?:[._]log|\.csv|\.json)?")
_STAND_IN = re.compile(r"[a-z]+-[\da-f]{10}")
_PATH_OR_ADDRESS = re.compile(r"(?<![\w%>$})])/(?!proc\b|sys\b)[\w.-]+/\S*|\d+(?:\.\d+){3}")
_LDAP_REQUEST = re.compile(r"\S+ \w+=")
_FILTER = re.compile(r' filter="(\(.*\))"')
_URL = re.compile(r"(?:(\w+://)([^/?]*))?([/*][^?;#]*)?(?:([?;#])(.*))?", re.DOTALL)
_FILTER_SHAPE = re.compile(r"(?:\((?:[&|!]|[\w;.:-]*[~<>]?=[?*]*)|[)…])+")
# These may quote a log, a path or a setting, in any wording.
_NOTES: Mapping[str, str] = {
    "rotation": "the log was rotated",
    "restart": "a restart",
    "device": "a device came or went",
    "setting": "a setting changed",
    "warning": "a warning, left out by --redact",
}


def _rebuilt(row: _Row, **replaced: object) -> _Row:
    kept = {name: getattr(row, name) for name in _KEPT[type(row)].split()}
    return type(row)(**kept, **replaced)


class Redactor:
    """Give it each `Source` before what that source tells, as every feed does."""

    def __init__(self, key: bytes) -> None:
        self.stand_in = StandIns(key)
        self._formats: dict[Origin, str] = {}

    def origin(self, origin: Origin) -> Origin:
        return Origin(self.host(origin.server), self._file_name(origin.source))

    def host(self, name: str) -> str:
        return name if _STAND_IN.fullmatch(name) else self.stand_in("host", name)

    def observations(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        for seen in observations:
            if type(seen) in _KEPT:
                yield _rebuilt(seen, origin=self.origin(seen.origin), **self._replaced(seen))

    def opened(self, bookmark: Bookmark) -> Bookmark | None:
        """A bookmark as it was before `observations` sealed it. None under another key."""
        if _SEALED not in bookmark.position:
            return bookmark
        data = self.stand_in.unseal(str(bookmark.position[_SEALED]))
        if data is None:
            return None
        origin, position = json.loads(data)
        return Bookmark(Origin(*origin), position)

    def _replaced(self, seen: Observation) -> _Fields:
        """Safe versions of the fields that cannot be kept as they are."""
        stand_in = self.stand_in
        match seen:
            case model.Tally():
                log = self._formats.get(seen.origin, "")
                slowest = tuple(self._operation(each, log) for each in seen.slowest)
                return {
                    "slowest": slowest,
                    "first": seen.first and self._operation(seen.first, log),
                }
            case model.Stop():
                names_thread = seen.kind == "allocation"
                return {"trigger": stand_in("text", seen.trigger) if names_thread else seen.trigger}
            case model.HostSample():
                return {"disks": self._devices(seen.disks), "links": self._devices(seen.links)}
            case model.ProcessScan():
                uses = (_rebuilt(u, arguments=stand_in("text", u.arguments)) for u in seen.busiest)
                return {"busiest": tuple(uses)}
            case model.Settings():
                warnings = tuple(self.sentence(each) for each in seen.warnings)
                return {"values": redacted_settings(seen.values, stand_in), "warnings": warnings}
            case model.Note():
                return {"text": _NOTES.get(seen.kind) or stand_in("text", seen.text)}
            case Source():
                return self._source(seen)
            case Bookmark():
                sealed = stand_in.seal(json.dumps([seen.origin, dict(seen.position)]).encode())
                return {"position": {_SEALED: sealed}}
        return {}

    def sentence(self, text: str, about: Source | None = None) -> str:
        """One of lagscope's own, which may name the file that it is about."""
        text = _PATH_OR_ADDRESS.sub(lambda found: self.stand_in("path", found[0]), text)
        names = (about.path, PurePath(about.path).name, about.origin.source) if about else ()
        for name in filter(None, names):
            text = text.replace(name, self._file_name(about.origin.source if about else name))
        return text

    def _file_name(self, name: str) -> str:
        is_plain = _PLAIN_NAME.fullmatch(name) or _STAND_IN.fullmatch(name)
        return name if is_plain else self.stand_in("file", name)

    def _devices(self, devices: Mapping[str, _Row]) -> dict[str, _Row]:
        return {device_name(name, self.stand_in): each for name, each in devices.items()}

    def _source(self, source: Source) -> _Fields:
        self._formats[source.origin] = source.format
        return {
            "format": self.sentence(source.format),
            "title": self.sentence(source.title, source),
            "path": source.path and self._file_name(source.origin.source),
            "waiting": source.waiting and "waiting for the log",
            "assumptions": tuple(self.sentence(each, source) for each in source.assumptions),
            "advice": tuple(self.sentence(each, source) for each in source.advice),
            "anchor": self.sentence(source.anchor, source),
            "host": self.host(source.host),
        }

    def _operation(self, operation: Operation, log: str) -> Operation:
        stand_in, asked, connection = self.stand_in, operation.request_line, operation.connection
        line = redact_line(log, operation.line, stand_in)
        asked = asked and redact_line(log, asked, stand_in)
        is_url = (operation.target or "").startswith(("/", "*", "http://", "https://"))
        is_http = is_url and not _LDAP_REQUEST.match(operation.request or "")
        return _rebuilt(
            operation,
            line=line,
            request_line=asked,
            client=operation.client and stand_in("address", operation.client),
            connection=connection
            and (connection if connection.isdecimal() else stand_in("text", connection)),
            **(self._http(operation) if is_http else self._ldap(operation, asked or line)),
        )

    def _http(self, operation: Operation) -> _Fields:
        url = (operation.request or "").partition(" ")[2]
        return {
            "request": operation.request and f"{operation.kind} {self._url(url)}",
            "target": operation.target and self._url(operation.target),
            # In a shape, ? stands for a variable part of the path.
            "shape": operation.shape
            and self._url(operation.shape.replace("?", "\0")).replace("\0", "?"),
        }

    def _url(self, url: str) -> str:
        if not (match := _URL.fullmatch(url)):
            return self.stand_in("text", url)
        scheme, host, path, mark, query = match.groups("")
        return scheme + self.stand_in("host", host) + path + mark + self.stand_in("query", query)

    def _ldap(self, operation: Operation, redacted_line: str) -> _Fields:
        """The request is put together anew, from parts that have been redacted."""
        target = operation.target and self.stand_in("dn", operation.target)
        shape = operation.shape
        if shape and not _FILTER_SHAPE.fullmatch(shape):
            shape = self.stand_in("text", shape)
        request = operation.kind if target is None else f'{operation.kind} dn="{target}"'
        if shape:
            search = _FILTER.search(redacted_line)
            request = (
                f'{operation.kind} base="{target or ""}" filter="{search[1] if search else shape}"'
            )
        return {"request": operation.request and request, "target": target, "shape": shape}
