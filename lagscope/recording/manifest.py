"""The table of contents of a dump."""

import json
from typing import NamedTuple

from lagscope import __version__
from lagscope.model.inputs import Window
from lagscope.recording.about import LogPlace, read_place, write_place
from lagscope.recording.columns import (
    count,
    mapping,
    moment,
    number,
    optional,
    text,
    tuple_of,
)
from lagscope.recording.frames import Damaged, too_new

FORMAT = "lagscope dump"
VERSION = 1
MANIFEST_MEMBER = "manifest.json"
RECORDING_MEMBER = "recording.lagrec"


class Manifest(NamedTuple):
    window: Window
    threshold_ms: float | None = None
    raw: tuple[LogPlace, ...] = ()
    notes: tuple[str, ...] = ()


def write_manifest(manifest: Manifest) -> bytes:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "lagscope": __version__,
        "start": manifest.window.start,
        "end": manifest.window.end,
        "threshold_ms": manifest.threshold_ms,
        "raw": [write_place(place) for place in manifest.raw],
        "notes": manifest.notes,
    }
    return json.dumps(document, indent=2).encode() + b"\n"


def read_manifest(data: bytes, name: str) -> Manifest | None:
    """None if it is some other program's. Raises `Damaged`, and `UnusableInput` if too new."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        return None
    try:
        if (version := count(mapping(document)["version"])) > VERSION:
            raise too_new(name, "dump", version, VERSION, text(document.get("lagscope", "?")))
        return Manifest(
            Window(moment(document["start"]), moment(document["end"])),
            optional(number)(document.get("threshold_ms")),
            tuple_of(read_place)(document.get("raw", [])),
            tuple_of(text)(document.get("notes", [])),
        )
    except (KeyError, ValueError) as error:
        raise Damaged("its manifest is malformed") from error
