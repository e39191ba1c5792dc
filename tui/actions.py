"""What keys and clicks do. Each action changes the state and returns at once."""

from lagscope.model.errors import UsageError
from lagscope.model.outliers import Outlier
from lagscope.tui.parts.timing import window_text
from lagscope.tui.state.detail_loader import Filter
from lagscope.tui.state.forms import Field, Form
from lagscope.tui.state.screen_state import State, moment_of
from lagscope.tui.state.typed_times import EXAMPLES, typed_time


def move_cursor(state: State, cells: int) -> None:
    point_at(state, state.viewport.moment + cells * state.viewport.axis.step)


def scroll(state: State, screens: float) -> None:
    axis = state.viewport.axis
    _reach(state, state.viewport.moment + (screens * axis.cells + 1) * axis.step)
    state.viewport.scroll(screens)
    _select_at_cursor(state)


def point_at(state: State, time: float) -> None:
    _reach(state, time)
    state.viewport.point_at(time)
    _select_at_cursor(state)


def go_to_start(state: State) -> None:
    point_at(state, state.viewport.span.start)


def go_to_end(state: State) -> None:
    state.playback.reveal_all()
    state.table.release()
    state.shares.forget()
    state.viewport.follow()


def zoom(state: State, direction: int) -> None:
    state.viewport.zoom(direction)
    state.shares.forget()


def show_all(state: State) -> None:
    state.playback.reveal_all()
    state.viewport.show_all()
    state.shares.forget()


def pause_or_play(state: State) -> None:
    viewport, playback = state.viewport, state.playback
    if viewport.following and (state.session.live or playback.playing):
        point_at(state, viewport.moment)
        state.table.held = True
    elif state.session.live:
        go_to_end(state)
    else:
        at_end = playback.now is None and viewport.moment >= viewport.span.end - 1
        start = viewport.span.start if at_end else viewport.moment
        if playback.now is None:
            viewport.show_seconds()
        go_to_end(state)
        playback.play_from(start + 1)


def change_speed(state: State, faster: bool) -> None:
    if not state.session.live:
        (state.playback.faster if faster else state.playback.slower)()
        if not state.playback.playing:
            state.tell(f"Space plays at {state.playback.speed:g}× from the cursor.")


def ask_time(state: State) -> None:
    def go(text: str) -> None:
        loaded = state.view.span or state.viewport.span
        time = typed_time(text, state.viewport.moment, loaded, state.zone)
        if not loaded.touches(time - 59, time + 59):
            raise UsageError(f"there is only {window_text(loaded, state.zone)}")
        point_at(state, time)

    state.form = Form("Go to", EXAMPLES, [Field("Time")], go)


def select(state: State, place: int) -> None:
    if state.table.rows:
        state.playback.playing = False
        state.select(place)
        state.shares.forget()


def step_selection(state: State, rows: int) -> None:
    table = state.table
    select(state, table.place + rows if table.has_selection else table.place)


def step_in_time(state: State, later: bool) -> None:
    """To the next outlier by the clock, whatever the table's order."""
    table = state.table

    def when(outlier: Outlier) -> tuple[float, str]:
        return moment_of(outlier), outlier.server

    here = when(table.selected) if table.selected else (state.viewport.moment + (not later), "")

    def find_ahead() -> list[Outlier]:
        return [each for each in table.rows if when(each) != here and (when(each) > here) == later]

    ahead = find_ahead()
    if later and not ahead:
        _play_to_next_outlier(state)
        ahead = find_ahead()
    if not ahead:
        state.tell(f"No {'later' if later else 'earlier'} outlier.")
        return
    outlier = min(ahead, key=when) if later else max(ahead, key=when)
    _reach(state, outlier.end + 2)
    state.text.top = 0
    select(state, table.rows.index(outlier))


def open_details(state: State) -> None:
    if outlier := state.shown_outlier:
        select(state, state.table.rows.index(outlier))
        state.show_page("details")
    else:
        state.tell("No outlier is selected: pick one with ↑ ↓, or n for the next in time.")


def next_order(state: State) -> None:
    state.table.next_order()


def ask_search(state: State) -> None:
    hint = "words from the cause, the server, the headline or the request; empty for all"
    state.form = Form("Find outliers", hint, [Field("Words", state.table.search)], state.table.find)


def ask_filter(state: State) -> None:
    current = state.loader.where.text if state.loader.where else ""
    hint = "op=SEARCH  client=10.0.0.0/8  etime>100  request~text  result!=0; empty for all"
    state.form = Form(
        "Filter", hint, [Field("Only", current)], lambda text: set_filter(state, text)
    )


def set_filter(state: State, text: str) -> None:
    state.loader.filter(Filter(text) if text else None)
    state.table.release()
    state.shares.forget()


def filter_by_share(state: State) -> None:
    shares = state.shares
    if shares.place < len(shares.conditions) and (condition := shares.conditions[shares.place]):
        before = f"{state.loader.where.text} " if state.loader.where else ""
        try:
            set_filter(state, before + condition)
        except UsageError as error:
            state.complain(str(error))
        else:
            state.show_page("main")


def step_share(state: State, rows: int) -> None:
    state.shares.place = max(0, min(state.shares.place + rows, len(state.shares.conditions) - 1))


def scroll_text(state: State, rows: int) -> None:
    state.text.top += rows


def turn_text(state: State, screens: int) -> None:
    state.text.top += screens * state.text.rows


def pick_pane(state: State, by: int) -> None:
    state.panes.pick_next(by)


def enlarge_pane(state: State) -> None:
    state.panes.toggle_size()


def hide_pane(state: State) -> None:
    name = state.panes.hide_picked()
    state.tell(f"{name} is hidden. X brings it back." if name else "Pick a pane with Tab first.")


def restore_panes(state: State) -> None:
    state.panes.hidden.clear()
    state.panes.let_go()


def step_server(state: State, by: int) -> None:
    choose_server(
        state, state.servers[(state.servers.index(state.server) + by) % len(state.servers)]
    )


def choose_server(state: State, server: str) -> None:
    if server != state.server:
        state.server = server
        state.table.select_episode(None)
        state.shares.forget()


def show_page(state: State, name: str) -> None:
    if name == "servers" and len(state.servers) < 2:
        state.tell("There is one server. Name several as NAME=PATH.")
    else:
        state.show_page(name)


def toggle_page(state: State, name: str) -> None:
    state.show_page(state.page_before if state.page == name else name)


def go_back(state: State) -> None:
    """Undo the last narrowing, one at a time."""
    if state.loader.awaits_filter:
        set_filter(state, "")
    elif state.panes.picked:
        state.panes.let_go()
    elif state.page not in ("main", "servers"):
        state.show_page(state.page_before if state.is_looking_up else "main")
    elif state.table.search:
        state.table.find("")
    elif state.loader.where:
        set_filter(state, "")
    elif state.page == "main" and len(state.servers) > 1:
        state.show_page("servers")
    else:
        state.table.select_episode(None)


def leave(state: State) -> None:
    state.quitting = True


def _reach(state: State, time: float) -> None:
    """Stop a replay that is playing, and let it show as far as that time."""
    state.playback.playing = False
    state.playback.reveal(time + 1)
    state.viewport.span = state.playback.shown(state.view.span or state.viewport.span)


def _play_to_next_outlier(state: State) -> None:
    """A replay holds back those that it has not reached."""
    held_back = [
        each.start
        for each in state.loader.outliers()
        if each.start >= state.viewport.span.end and state.table_server in (None, each.server)
    ]
    if held_back:
        _reach(state, min(held_back) + 1)
        state.list_outliers()


def _select_at_cursor(state: State) -> None:
    state.shares.forget()
    state.list_outliers()
    cell = state.viewport.axis.cell_at(state.viewport.moment)
    here = (each for each in state.table.rows if cell.touches(each.start, each.end))
    worst = max(here, key=lambda each: (each.server == state.server, each.size_ms), default=None)
    state.table.select_episode(worst)
    if worst:
        state.server, state.table.held = worst.server, True
