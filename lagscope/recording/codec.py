"""Observations as frames, and back, within the limits of a reader."""

import json
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

from msgspec import Struct, ValidationError, convert, to_builtins

from lagscope.model.inputs import Window
from lagscope.model.observations import (
    SLOTS_PER_SECOND,
    Cell,
    Coverage,
    HostSample,
    Observation,
    Origin,
    Source,
    Stop,
    Tally,
)
from lagscope.model.waits import ThreadDump
from lagscope.recording import frames
from lagscope.recording.columns import MAX_ROWS, Table
from lagscope.recording.counts import LaneReader, LaneWriter
from lagscope.recording.frames import MAX_UNPACKED_BYTES, Damaged
from lagscope.recording.schema import LONGEST_SAMPLE_S, MARKS, TABLES, About, Contents, times_of
from lagscope.recording.seconds import StoredSecond

# Every value in the tables becomes an object in memory, so their number has a limit of its own.
MAX_VALUES = 1_000_000
LONGEST_TEXT = 16_384
# A timeline stores a long sample or stop once for each of its seconds, so their length is limited.
_MOST_SECONDS_SPANNED = 3_000_000
# A stamp this far from its log's clock is ignored for ordering, or it would delay the whole replay.
_STRAY_S = 3600
_MAY_HOLD_TEXT = (str, tuple)


class _Document(Struct):
    tables: list[Table]
    about: Table = {}
    lanes: object = ()


def frames_of(contents: Contents, number: int, *, provisional: bool = False) -> list[bytes]:
    """Usually one frame. Several take successive numbers, unless they are provisional."""
    parts = _payloads(contents._replace(observations=list(map(_clipped, contents.observations))))
    return [
        frames.frame(number if provisional else number + index, span, payload, provisional)
        for index, (span, payload) in enumerate(parts)
    ]


def encode(contents: Contents) -> bytes | None:
    """The payload of a frame, or None if that would be more than a reader accepts."""
    grouped: dict[type, dict[Origin, list[Any]]] = {
        columns.row_type: {} for columns in TABLES.values()
    }
    for seen in contents.observations:
        row = StoredSecond.of(seen) if isinstance(seen, Tally) and seen.cells else seen
        grouped[type(row)].setdefault(row.origin, []).append(row)
    lanes = LaneWriter()
    tables = [
        {"type": name, "origin": origin, **columns.write(rows, lanes)}
        for name, columns in TABLES.items()
        for origin, rows in grouped[columns.row_type].items()
    ]
    about = {**to_builtins(contents.about), "reached": MARKS.write(contents.marks, lanes)}
    document = {"about": about, "lanes": lanes.layout(), "tables": tables}
    # msgspec's own JSON refuses the lone surrogates that stand for a log's undecodable bytes.
    written = json.dumps(document, separators=(",", ":"), default=dict).encode()
    too_many = len(contents.observations) > MAX_ROWS // 10 or _values_in(written) > MAX_VALUES
    too_many |= _seconds_spanned(contents.observations) > _MOST_SECONDS_SPANNED
    if too_many or max(len(written), lanes.cells) > MAX_UNPACKED_BYTES:
        return None
    return frames.pack_payload(written, lanes.packed())


def decode(header: frames.FrameHeader, payload: bytes) -> Contents:
    """Raises `Damaged`."""
    written, counts = frames.unpack_payload(header, payload)
    if _values_in(written) > MAX_VALUES:
        raise Damaged(f"it holds more than the limit of {MAX_VALUES:,} values")
    try:
        contents = _contents(convert(json.loads(written), _Document), counts)
    except (ValidationError, ValueError, LookupError, RecursionError) as error:
        raise Damaged("its tables are malformed") from error
    if _seconds_spanned(contents.observations) > _MOST_SECONDS_SPANNED:
        raise Damaged(f"its samples last more than the limit of {_MOST_SECONDS_SPANNED:,} s")
    tallies = (seen for seen in contents.observations if isinstance(seen, Tally))
    if any(len(tally.slots) not in (0, SLOTS_PER_SECOND) for tally in tallies):
        raise Damaged("a second has the wrong number of slots")
    return contents


def _contents(document: _Document, counts: bytes) -> Contents:
    lanes = LaneReader(document.lanes, counts)
    observations: list[Observation] = []
    for table in document.tables:
        if columns := TABLES.get(convert(table["type"], str)):
            rows = columns.read(table, lanes, origin=convert(table["origin"], Origin))
            observations += [row.tally() if isinstance(row, StoredSecond) else row for row in rows]
    reached = convert(document.about.get("reached", {}), Table)
    marks = MARKS.read(reached, lanes) if reached else []
    return Contents(convert(document.about, About), observations, tuple(marks))


def _payloads(contents: Contents) -> Iterator[tuple[Window, bytes]]:
    if payload := encode(contents):
        yield _span_of(contents), payload
        return
    sources = [seen for seen in contents.observations if isinstance(seen, Source)]
    rest = [seen for seen in contents.observations if not isinstance(seen, Source)]
    if len(rest) > 1:
        for half in (rest[: len(rest) // 2], rest[len(rest) // 2 :]):
            yield from _payloads(contents._replace(observations=[*sources, *half]))


def _clipped(row: Any) -> Any:
    """An observation without the end of any very long text in it.

    Cells, sources and thread dumps have limits of their own, and are of no use cut short.
    """
    if isinstance(row, tuple) and not isinstance(row, Cell | Source | ThreadDump):
        parts = [
            _clipped(each) if each and isinstance(each, _MAY_HOLD_TEXT) else each for each in row
        ]
        return getattr(row, "_make", tuple)(parts)
    return row[:LONGEST_TEXT] if isinstance(row, str) else row


def _span_of(contents: Contents) -> Window:
    clocks = {origin: Window(covered, covered) for origin, covered, _ in contents.marks if covered}
    for seen in contents.observations:
        if isinstance(seen, Coverage) and seen.origin in clocks:
            known = clocks[seen.origin]
            clocks[seen.origin] = Window(min(known.start, seen.start), max(known.end, seen.end))
    start, end = inf, -inf
    for seen in contents.observations:
        clock = clocks.get(seen.origin, Window()).widened(_STRAY_S, _STRAY_S)
        if (times := times_of(seen)) and clock.touches(*times):
            start, end = min(start, max(times.start, clock.start)), max(end, times.end)
    return Window(start, end)


def _seconds_spanned(observations: Sequence[Observation]) -> float:
    samples = (seen.interval_s for seen in observations if isinstance(seen, HostSample))
    stops = (abs(seen.duration_s) for seen in observations if isinstance(seen, Stop))
    return sum(min(length_s, LONGEST_SAMPLE_S) for length_s in (*samples, *stops))


def _values_in(written: bytes) -> int:
    """At most this many."""
    return written.count(b",") + written.count(b"[") + written.count(b"{")
