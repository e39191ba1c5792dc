"""What is being read, what was assumed about it, and how the host is set up."""

from lagscope.collector.snapshot import SourceStatus
from lagscope.model.inputs import ALL_TIME
from lagscope.model.text import counted, duration_text
from lagscope.outputs.times import local_time
from lagscope.tui.drawing.boxes import Room, Section
from lagscope.tui.drawing.lines import Line, labelled, span
from lagscope.tui.drawing.palette import BAD, EVENT, KEY, WARNING
from lagscope.tui.parts.documents import document
from lagscope.tui.parts.status import KIND_NAMES, lag_s
from lagscope.tui.parts.timing import window_text
from lagscope.tui.state.screen_state import State

_MARKS_SHOWN = 50


def draw_sources(state: State, room: Room) -> list[Section]:
    view, server, width = state.view, state.server, room.width
    settings = view.settings(server)
    warnings = [note.text for note in view.warnings()] + list(settings.warnings if settings else ())
    events = (
        f"{EVENT} {local_time(mark.time or 0, state.zone):%b %d %T} {mark.text}"
        for mark in view.marks(server, ALL_TIME)[-_MARKS_SHOWN:]
    )
    values = (f"{name} = {value}" for name, value in (settings.values if settings else {}).items())
    blocks = [
        labelled("Warnings", dict.fromkeys(warnings), width, WARNING),
        labelled("Notes", state.options.remarks, width),
        *(_source(state, status, width) for status in view.sources(server)),
        labelled("Events", events, width),
        labelled("Settings", values, width),
    ]
    return document(state, [span("Sources and settings", "bold")], blocks, room)


def _source(state: State, status: SourceStatus, width: int) -> list[Line]:
    source = status.source
    name = " ".join(filter(None, (source.title, source.format and f"({source.format})")))
    covered = [window_text(status.covered, state.zone)] if status.covered else []
    if (lag := lag_s(state, status)) is not None:
        covered.append(f"{duration_text(1000 * round(lag))} behind" if lag >= 1 else "up to date")
    if source.buffer_s:
        covered.append(f"the server may hold lines back for {source.buffer_s:g} s")
    unread = f"{counted(status.unread_lines, 'line')} could not be read" * (status.unread_lines > 0)
    kind = KIND_NAMES.get(source.kind, source.kind)
    return [
        [span(kind.ljust(13), KEY), span(name * (name != kind), "bold")],
        *labelled("  path", [source.path], width),
        *labelled("  covers", [", ".join(covered)], width),
        *labelled("  waiting", [source.waiting], width, WARNING),
        *labelled("  unread", [unread], width, BAD),
        *labelled("  clock", [source.anchor], width, WARNING if source.anchor_is_guess else ""),
        *labelled("  assumed", source.assumptions, width),
        *labelled("  advice", source.advice, width),
    ]
