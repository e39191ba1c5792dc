"""Observations with their private parts replaced. Every number stays as it was."""

import json
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import TypeVar

from lagscope.model.observations import (
    Bookmark,
    HostSample,
    Note,
    Observation,
    Operation,
    Origin,
    ProcessScan,
    Settings,
    Source,
    Stop,
    Tally,
)
from lagscope.outputs.redaction.settings import device_name, redacted_settings
from lagscope.outputs.redaction.standins import StandIns
from lagscope.parsers.access import redact_line

_Value = TypeVar("_Value")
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


class Redactor:
    """Give it each `Source` before what that source tells, as every feed does."""

    def __init__(self, key: bytes) -> None:
        self.stand_in = StandIns(key)
        self._formats: dict[Origin, str] = {}

    def origin(self, origin: Origin) -> Origin:
        return Origin(self.host(origin.server), self._file_name(origin.source))

    def host(self, name: str) -> str:
        return name if _STAND_IN.fullmatch(name) else self.stand_in("host", name)

    def observation(self, seen: Observation) -> Observation:
        return self._without_text(seen)._replace(origin=self.origin(seen.origin))

    def opened(self, bookmark: Bookmark) -> Bookmark | None:
        """A bookmark as it was before `observation` sealed it. None under another key."""
        if _SEALED not in bookmark.position:
            return bookmark
        data = self.stand_in.unseal(str(bookmark.position[_SEALED]))
        if data is None:
            return None
        origin, position = json.loads(data)
        return Bookmark(Origin(*origin), position)

    def _without_text(self, seen: Observation) -> Observation:
        stand_in = self.stand_in
        match seen:
            case Tally():
                return self._tally(seen)
            case Stop(kind="allocation"):  # these name the thread that they held
                return seen._replace(trigger=stand_in("text", seen.trigger))
            case HostSample():
                return seen._replace(
                    disks=self._devices(seen.disks), links=self._devices(seen.links)
                )
            case ProcessScan():
                busiest = (
                    u._replace(arguments=stand_in("text", u.arguments)) for u in seen.busiest
                )
                return seen._replace(busiest=tuple(busiest))
            case Settings():
                warnings = tuple(self.sentence(each) for each in seen.warnings)
                values = redacted_settings(seen.values, stand_in)
                return seen._replace(values=values, warnings=warnings)
            case Note():
                return seen._replace(text=_NOTES.get(seen.kind) or stand_in("text", seen.text))
            case Source():
                return self._source(seen)
            case Bookmark():
                sealed = stand_in.seal(json.dumps([seen.origin, dict(seen.position)]).encode())
                return seen._replace(position={_SEALED: sealed})
        return seen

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

    def _devices(self, devices: Mapping[str, _Value]) -> dict[str, _Value]:
        return {device_name(name, self.stand_in): each for name, each in devices.items()}

    def _source(self, source: Source) -> Source:
        self._formats[source.origin] = source.format
        return source._replace(
            format=self.sentence(source.format),
            title=self.sentence(source.title, source),
            path=source.path and self._file_name(source.origin.source),
            waiting=source.waiting and "waiting for the log",
            assumptions=tuple(self.sentence(each, source) for each in source.assumptions),
            advice=tuple(self.sentence(each, source) for each in source.advice),
            anchor=self.sentence(source.anchor, source),
            host=self.host(source.host),
        )

    def _tally(self, tally: Tally) -> Tally:
        log = self._formats.get(tally.origin, "")
        slowest = tuple(self._operation(each, log) for each in tally.slowest)
        return tally._replace(
            slowest=slowest, first=tally.first and self._operation(tally.first, log)
        )

    def _operation(self, operation: Operation, log: str) -> Operation:
        stand_in, asked = self.stand_in, operation.request_line
        connection = operation.connection
        operation = operation._replace(
            line=redact_line(log, operation.line, stand_in),
            request_line=asked and redact_line(log, asked, stand_in),
            client=operation.client and stand_in("address", operation.client),
            connection=connection
            and (connection if connection.isdecimal() else stand_in("text", connection)),
        )
        is_url = (operation.target or "").startswith(("/", "*", "http://", "https://"))
        is_http = is_url and not _LDAP_REQUEST.match(operation.request or "")
        return self._http(operation) if is_http else self._ldap(operation)

    def _http(self, operation: Operation) -> Operation:
        url = (operation.request or "").partition(" ")[2]
        return operation._replace(
            request=operation.request and f"{operation.kind} {self._url(url)}",
            target=operation.target and self._url(operation.target),
            # In a shape, ? stands for a variable part of the path.
            shape=operation.shape
            and self._url(operation.shape.replace("?", "\0")).replace("\0", "?"),
        )

    def _url(self, url: str) -> str:
        if not (match := _URL.fullmatch(url)):
            return self.stand_in("text", url)
        scheme, host, path, mark, query = match.groups("")
        return scheme + self.stand_in("host", host) + path + mark + self.stand_in("query", query)

    def _ldap(self, operation: Operation) -> Operation:
        """The request is put together anew, from parts that have been redacted."""
        target = operation.target and self.stand_in("dn", operation.target)
        shape = operation.shape
        if shape and not _FILTER_SHAPE.fullmatch(shape):
            shape = self.stand_in("text", shape)
        request = operation.kind if target is None else f'{operation.kind} dn="{target}"'
        if shape:
            search = _FILTER.search(operation.request_line or operation.line)
            request = (
                f'{operation.kind} base="{target or ""}" filter="{search[1] if search else shape}"'
            )
        return operation._replace(request=operation.request and request, target=target, shape=shape)
