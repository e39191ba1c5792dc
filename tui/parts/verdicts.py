"""Beneath the table: the verdict on an outlier, or else what happened at the cursor."""

from collections.abc import Iterable
from datetime import tzinfo
from heapq import nlargest

from lagscope.model.etimes import NS_PER_MS
from lagscope.model.inputs import Window
from lagscope.model.observations import Operation, Stop
from lagscope.model.outliers import Outlier
from lagscope.model.text import duration_text
from lagscope.outputs.times import clock_text
from lagscope.outputs.verdict import verdict_sections
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import Line, beside, labelled, padded, shared_out, span
from lagscope.tui.drawing.palette import CAUSE_LOOKS, EVENT
from lagscope.tui.parts.timing import moment_text
from lagscope.tui.state.screen_state import State

_MINOR = ("Ruled out", "Not checked")
_TWO_COLUMNS_FROM = 190
_COLUMN_GAP = 4


def verdict_section(state: State, room: Room) -> Section:
    outlier = state.shown_outlier
    if outlier is None:
        return _moment_section(state, room)
    title = verdict_title(outlier, state.zone)
    if not state.table.has_selection:
        title = [span("Latest: "), *title]
    lines = _verdict_lines(outlier, Room(room.width, room.rows - 1))
    return Section(title, lines, room.rows, [span("Enter: details", "dim")])


def verdict_title(outlier: Outlier, zone: tzinfo | None) -> Line:
    verdict = outlier.verdict
    server = f" on {outlier.server}" if outlier.server else ""
    return [
        span(f"{clock_text(outlier.start, zone, tenths=True)}{server}  ", "bold"),
        span(verdict.headline, f"bold {CAUSE_LOOKS[verdict.cause].colour}"),
    ]


def _verdict_lines(outlier: Outlier, room: Room) -> list[Line]:
    """What it was not comes last, or in a column of its own on a wide screen."""
    two_columns = room.width >= _TWO_COLUMNS_FROM
    width = (room.width - _COLUMN_GAP) // 2 if two_columns else room.width
    sections = dict(verdict_sections(outlier))
    minor = [labelled(heading, sections.pop(heading, ()), width, "dim") for heading in _MINOR]
    major = [
        listed(heading, texts) if heading == "Slowest" else labelled(heading, texts, width)
        for heading, texts in sections.items()
    ]
    if two_columns:
        return beside((shared_out(each, room.rows) for each in (major, minor)), width, _COLUMN_GAP)
    return shared_out(major + minor, room.rows)


def operation_text(operation: Operation) -> str:
    etime_ns = operation.etime_ns
    took = "" if etime_ns is None else duration_text(etime_ns / NS_PER_MS)
    client = f"  from {operation.client}" if operation.client else ""
    return f"{took:>8}  {operation.request or operation.kind}{client}"


def stop_text(stop: Stop, zone: tzinfo | None) -> str:
    words = [f"{duration_text(stop.duration_s * 1000):>8} ", stop.name or stop.kind]
    words += [f"({stop.trigger})"] if stop.trigger else []
    words.append(f"at {clock_text(stop.start, zone, tenths=True)}")
    if stop.reaching_s and stop.reaching_s >= 0.001:
        words.append(f"after {duration_text(stop.reaching_s * 1000)} waiting for threads to halt")
    return " ".join(words)


def listed(label: str, texts: Iterable[str]) -> list[Line]:
    """One line each, however long."""
    return [
        [span(padded("" if number else label, 13), "bold"), span(text)]
        for number, text in enumerate(texts)
    ]


def _why_silent(state: State, cell: Window) -> str:
    logs = (each for each in state.view.sources(state.server) if each.source.kind == "access")
    ends = [each.covered.end for each in logs if each.covered]
    if state.session.live and ends and max(ends) < cell.end:
        return "The log has not been written this far yet."
    return "Nothing was logged."


def _moment_section(state: State, room: Room) -> Section:
    axis, moment = state.viewport.axis, state.viewport.moment
    cell = axis.cell_at(moment)
    events = [
        f"{EVENT} {clock_text(mark.time or 0, state.zone)} {mark.text}"
        for mark in state.view.marks(state.server, cell)[: room.rows]
    ]
    blocks = [listed("Events", events)]
    if detail := state.loader.detail(state.server, cell):
        tallies = detail.tallies(state.server, cell)
        operations = (each for tally in tallies for each in tally.slowest)
        slowest = nlargest(5, operations, key=lambda each: each.etime_ns or 0)
        samples = [] if slowest else [each.first for each in tallies[:5] if each.first]
        stops = nlargest(3, detail.stops(state.server, cell), key=lambda each: each.duration_s)
        blocks.append(listed("Slowest", map(operation_text, slowest)))
        blocks.append(listed("For example", (operation_text(each).strip() for each in samples)))
        blocks.append(listed("Pauses", (stop_text(stop, state.zone) for stop in stops)))
        empty = "No operation with an etime ended here." if tallies else _why_silent(state, cell)
    else:
        empty = "Reading…" if state.loader.busy else "Zoom in with + to see single operations."
    lines = shared_out(blocks, room.rows - 1) or [[span(empty, "dim")]]
    return Section([span(f"At {moment_text(moment, axis, state.zone)}", "bold")], lines, room.rows)
