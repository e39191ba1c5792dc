"""Observations with their private parts replaced. `kept` names what passes as it is."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import PurePath
from typing import Any, TypeVar

from lagscope.model import observations as model
from lagscope.model.observations import Bookmark, Observation, Origin, Source
from lagscope.model.waits import Wait
from lagscope.outputs.redaction.kept import KEPT, rebuilt
from lagscope.outputs.redaction.operations import OperationRedactor
from lagscope.outputs.redaction.programs import program_name
from lagscope.outputs.redaction.settings import device_name, redacted_settings, redacted_warning
from lagscope.outputs.redaction.stacks import redacted_dump
from lagscope.outputs.redaction.standins import StandIns
from lagscope.recording.buffer import without_blocks

_Row = TypeVar("_Row")
_Fields = dict[str, Any]
_SEALED = "sealed"
_PLAIN_NAME = re.compile(r"(?:access|gc|errors?|host|sar|stdin|lagscope)(?:[._]log|\.csv|\.json)?")
_STAND_IN = re.compile(r"[a-z]+-[\da-f]{10}")
_PATH_OR_ADDRESS = re.compile(r"(?<![\w%>$})])/(?!proc\b|sys\b)[\w.-]+/\S*|\d+(?:\.\d+){3}")
# These may quote a log, a path or a setting, in any wording.
_NOTES: Mapping[str, str] = {
    "rotation": "the log was rotated",
    "restart": "a restart",
    "device": "a device came or went",
    "setting": "a setting changed",
    "lock": "sessions waited for a lock",
    "warning": "a warning, left out by --redact",
}


class Redactor:
    """Give it each `Source` before what that source tells, as every feed does."""

    def __init__(self, key: bytes) -> None:
        self.stand_in = StandIns(key)
        self.operations = OperationRedactor(self.stand_in)
        self.origin = lru_cache(256)(self._origin)
        self._sources: dict[Origin, Source] = {}

    def _origin(self, origin: Origin) -> Origin:
        return Origin(self.host(origin.server), self._file_name(origin.source))

    def host(self, name: str) -> str:
        return name if _STAND_IN.fullmatch(name) else self.stand_in("host", name)

    def observations(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        for seen in without_blocks(observations):
            if type(seen) in KEPT:
                yield rebuilt(seen, origin=self.origin(seen.origin), **self._replaced(seen))

    def opened(self, bookmark: Bookmark) -> Bookmark | None:
        """Decrypt a bookmark that `observations` sealed. None if it was sealed with another key."""
        if _SEALED not in bookmark.position:
            return bookmark
        data = self.stand_in.unseal(str(bookmark.position[_SEALED]))
        if data is None:
            return None
        origin, position = json.loads(data)
        return Bookmark(Origin(*origin), position)

    def _replaced(self, seen: Observation) -> _Fields:
        """Safe versions of the fields that cannot be kept as they are."""
        stand_in, operations = self.stand_in, self.operations
        match seen:
            case model.Tally():
                source = self._sources.get(seen.origin) or Source(seen.origin, "access")
                return operations.tally(seen, source)
            case model.Renaming():
                shape = operations.shape
                return {"shapes": {shape(old): shape(new) for old, new in seen.shapes.items()}}
            case model.Stop():
                names_thread = seen.kind == "allocation"
                return {"trigger": stand_in("text", seen.trigger) if names_thread else seen.trigger}
            case model.HostSample():
                return self._host(seen)
            case model.ProcessScan():
                return {"busiest": tuple(map(self._process, seen.busiest))}
            case model.SeriesSample():
                return {"values": {operations.names(k): value for k, value in seen.values.items()}}
            case model.Settings():
                warnings = tuple(redacted_warning(each, stand_in) for each in seen.warnings)
                return {"values": redacted_settings(seen.values, stand_in), "warnings": warnings}
            case model.Note():
                text = _NOTES.get(seen.kind) or stand_in("text", seen.text)
                return {"text": text, "wait": seen.wait and self._wait(seen.wait)}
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

    def _host(self, sample: model.HostSample) -> _Fields:
        address = self.operations.address
        return {
            "disks": self._devices(sample.disks),
            "links": self._devices(sample.links),
            "backends": tuple(
                rebuilt(
                    each,
                    address=address(each.address),
                    via=address(each.via),
                    process=program_name(each.process, self.stand_in),
                )
                for each in sample.backends
            ),
            "waits": tuple(map(self._wait, sample.waits)),
            "dumps": tuple(
                redacted_dump(each, address(each.address), self.stand_in) for each in sample.dumps
            ),
        }

    def _process(self, use: model.ProcessUse) -> model.ProcessUse:
        name, arguments = (
            program_name(use.name, self.stand_in),
            self.stand_in("text", use.arguments),
        )
        return rebuilt(use, name=name, arguments=arguments)

    def _wait(self, wait: Wait) -> Wait:
        address = self.operations.address
        return rebuilt(wait, address=address(wait.address), via=address(wait.via))

    def _devices(self, devices: Mapping[str, _Row]) -> dict[str, _Row]:
        return {device_name(name, self.stand_in): each for name, each in devices.items()}

    def _source(self, source: Source) -> _Fields:
        self._sources[source.origin] = source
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
