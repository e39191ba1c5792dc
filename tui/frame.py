"""One whole screen, as lines."""

from lagscope.tui.drawing.bars import meter
from lagscope.tui.drawing.boxes import Room, Section, boxed, margin_of, section_lines
from lagscope.tui.drawing.lines import Line, Span, fitted, padded, span, spread, width_of, wrapped
from lagscope.tui.drawing.palette import BAD, GOOD, KEY
from lagscope.tui.keys import TABS, key_names
from lagscope.tui.pages.catalogue import PAGES
from lagscope.tui.parts import status
from lagscope.tui.parts.charts import Gutters
from lagscope.tui.state.forms import Field, Form
from lagscope.tui.state.screen_state import Notice, State

LEAST_WIDTH, LEAST_HEIGHT = 40, 12
_FOOT_ROWS = 2  # the sources and the keys
_LABEL_WIDTH = 8


def plot_place(width: int) -> tuple[int, int]:
    """The first column of the time axis, and how many it has."""
    gutters = Gutters.of(width - 2 * margin_of(width))
    return margin_of(width) + gutters.left + 1, gutters.plot


def draw_frame(state: State, width: int, height: int) -> list[Line]:
    """Exactly `height` lines of `width` cells."""
    state.catch_up(plot_place(width)[1])
    if width < LEAST_WIDTH or height < LEAST_HEIGHT:
        plea = f"lagscope needs {LEAST_WIDTH} columns and {LEAST_HEIGHT} rows. q quits."
        lines = [[Span(row)] for row in wrapped(plea, width)]
    else:
        lines = _page(state, width, height)
        if state.form:
            cover = _form(state.form, width)
            lines[-len(cover) :] = cover
        elif cover := _notice(state.notice, width, height):
            lines[-len(cover) - _FOOT_ROWS : -_FOOT_ROWS] = cover
    return [fitted(line, width) for line in (lines + [[]] * height)[:height]]


def _page(state: State, width: int, height: int) -> list[Line]:
    room = Room(width - 2 * margin_of(width), height - 1 - _FOOT_ROWS)
    heading = status.heading(state)
    if not state.ready:
        return [heading, *boxed([_waiting(state, room)], [], [], width), _hints(["q quit"])]
    sections = PAGES[state.page].draw(state, room)
    if note := status.filter_note(state):
        sections[0] = sections[0]._replace(title=[*note, Span(" "), *sections[0].title])
    tabs = [each for each in TABS.items() if each[1] != "servers" or len(state.servers) > 1]
    remarks = status.remarks_note(state)
    sources = status.source_line(state, width - width_of(remarks) - 7)
    return [
        spread(heading, status.tabs(state.page, tabs, width - width_of(heading) - 1), width),
        *boxed(sections, sources, remarks, width),
        _foot(state, width),
    ]


def _waiting(state: State, room: Room) -> Section:
    if state.session.finished:
        texts = ["There is nothing to show in this window of time."]
        texts += [note.text for note in state.view.warnings()]
        lines = [[Span(row)] for text in texts for row in wrapped(text, room.width)]
    else:
        lines = [[span("Reading… "), *meter(state.session.progress or 0, room.width // 2, GOOD)]]
    return Section([], [[], *lines], room.rows)


def _hints(hints: list[str]) -> Line:
    parts = (hint.partition(" ") for hint in hints)
    return [each for key, _, does in parts for each in (span(f" {key}", KEY), span(f" {does} "))]


def _foot(state: State, width: int) -> Line:
    hints = PAGES[state.page].hints.split(", ")
    if state.page == "main" and len(state.servers) > 1:
        hints.insert(0, "0 servers")
    if not state.is_looking_up:
        if state.session.live and not state.viewport.following:
            hints.insert(0, "l live")
        elif state.playback.playing:
            hints[:0] = ["Space pause", "<> speed"]
        else:
            hints.insert(6, "Space pause" if state.session.live else "Space play")
    hints = [key_names(hint, state.options.ascii) for hint in hints]
    always = _hints(["? help", "q quit"])
    while hints and width_of(_hints(hints) + always) > width:
        hints.pop()
    return spread(_hints(hints), always, width)


def _notice(notice: Notice | None, width: int, height: int) -> list[Line]:
    if notice is None:
        return []
    style = f"reverse {BAD}" if notice.is_problem else "reverse"
    rows = wrapped(notice.text, width - 2)[: height // 3]
    return [[Span(padded(f" {row}", width), style)] for row in rows]


def _form(form: Form, width: int) -> list[Line]:
    inner = width - 2 * margin_of(width)
    lines = [_field(each, place == form.place, inner) for place, each in enumerate(form.fields)]
    remark = wrapped(form.problem or form.hint, inner)[:3]
    lines += [[Span(row, BAD if form.problem else "dim")] for row in remark]
    section = Section([span(form.title, KEY)], lines, len(lines) + 1)
    hints = ["Enter accept", "Esc cancel", *["Tab next field"] * (len(form.fields) > 1)]
    return [*section_lines(section, width), *boxed([], [], [], width), _hints(hints)]


def _field(field: Field, active: bool, width: int) -> Line:
    label = Span(padded(field.label, _LABEL_WIDTH), "bold" if active else "dim")
    text, caret = field.text, field.caret
    if not active or field.is_switch:
        return [label, span(text, "reverse" if active else "")]
    before = text[max(0, caret - (width - _LABEL_WIDTH - 2)) : caret]
    under = text[caret : caret + 1] or " "
    return [label, span(before), span(under, "reverse"), span(text[caret + 1 :])]
