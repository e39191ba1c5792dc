"""The observations of one frame as its payload, and back, within the limits of a reader."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from lagscope.model.observations import (
    HostSample,
    Observation,
    Origin,
    Stop,
)
from lagscope.recording.about import About, read_about, write_about
from lagscope.recording.columns import (
    MAX_ROWS,
    mapping,
    row_count,
    sequence,
    text,
    tuple_of,
)
from lagscope.recording.counts import LaneReader, LaneWriter
from lagscope.recording.frames import (
    MAX_UNPACKED_BYTES,
    Damaged,
    FrameHeader,
    pack_payload,
    unpack_payload,
)
from lagscope.recording.tables import LONGEST_SAMPLE_S, RECORDS, RECORDS_BY_NAME

# Every value in the tables becomes an object in memory, so their number has a limit of its own.
MAX_VALUES = 1_000_000
# A long sample or stop stands under each of its seconds in a timeline.
_MOST_SECONDS_SPANNED = 3_000_000


class TooLarge(Exception):
    """More than a reader would accept in one frame."""


class Contents(NamedTuple):
    about: About
    observations: list[Observation]


def encode(contents: Contents) -> bytes:
    """The payload of a frame. Raises `TooLarge`."""
    grouped: dict[type, dict[Origin, list[Observation]]] = {kind: {} for kind in RECORDS}
    for observation in contents.observations:
        grouped[type(observation)].setdefault(observation.origin, []).append(observation)
    lanes = LaneWriter()
    tables = [
        {"type": record.name, "origin": origin, **record.write(rows, lanes)}
        for kind, record in RECORDS.items()
        for origin, rows in grouped[kind].items()
    ]
    document = {"about": write_about(contents.about), "lanes": lanes.layout(), "tables": tables}
    written = json.dumps(document, separators=(",", ":"), default=dict).encode()
    too_many = len(contents.observations) > MAX_ROWS // 10 or _values_in(written) > MAX_VALUES
    too_many |= _seconds_spanned(contents.observations) > _MOST_SECONDS_SPANNED
    if too_many or max(len(written), lanes.cells) > MAX_UNPACKED_BYTES:
        raise TooLarge
    return pack_payload(written, lanes.packed())


def decode(header: FrameHeader, payload: bytes) -> Contents:
    """Raises `Damaged`."""
    written, counts = unpack_payload(header, payload)
    if _values_in(written) > MAX_VALUES:
        raise Damaged(f"it holds more than the limit of {MAX_VALUES:,} values")
    observations: list[Observation] = []
    try:
        document = mapping(json.loads(written))
        lanes = LaneReader(document.get("lanes", []), counts)
        for table in map(mapping, sequence(document["tables"])):
            if record := RECORDS_BY_NAME.get(text(table["type"])):
                server, source = tuple_of(text)(table["origin"])
                origins = [Origin(server, source)] * row_count(table)
                observations += record.read(table, origins, lanes)
        if _seconds_spanned(observations) > _MOST_SECONDS_SPANNED:
            raise Damaged(f"its samples last more than the limit of {_MOST_SECONDS_SPANNED:,} s")
        return Contents(read_about(document.get("about", {})), observations)
    except (ValueError, KeyError, RecursionError) as error:
        raise Damaged("its tables are malformed") from error


def _seconds_spanned(observations: Sequence[Observation]) -> float:
    samples = (seen.interval_s for seen in observations if isinstance(seen, HostSample))
    stops = (abs(seen.duration_s) for seen in observations if isinstance(seen, Stop))
    return sum(min(length_s, LONGEST_SAMPLE_S) for length_s in (*samples, *stops))


def _values_in(written: bytes) -> int:
    """At most this many."""
    return written.count(b",") + written.count(b"[") + written.count(b"{")
