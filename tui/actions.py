"""What keys and clicks do. Each action changes the state and returns at once."""

from lagscope.model.errors import UsageError
from lagscope.model.inputs import Window
from lagscope.model.outliers import Outlier
from lagscope.outputs.times import window_text
from lagscope.tui.state.conditions import condition_words
from lagscope.tui.state.detail_loader import Filter
from lagscope.tui.state.forms import Field, Form
from lagscope.tui.state.screen_state import State, moment_of
from lagscope.tui.state.typed_times import EXAMPLES, typed_time

_VIEWS_OF_PANES = ("host", "disks", "net", "cores")


def move_cursor(state: State, cells: int) -> None:
    point_at(state, state.viewport.moment + cells * state.viewport.axis.step)


def scroll(state: State, screens: float) -> None:
    axis = state.viewport.axis
    _reach(state, state.viewport.moment + (screens * axis.cells + 1) * axis.step)
    state.viewport.scroll(screens)
    _select_at_cursor(state)


def point_at(state: State, time: float) -> None:
    _reach(state, time)
    state.viewport.chosen = None
    state.viewport.point_at(time)
    _select_at_cursor(state)


def choose_range(state: State, anchor: float, time: float) -> None:
    """From the cell where a drag began to the one where it is now."""
    point_at(state, time)
    if time != anchor:
        start, last = sorted((anchor, time))
        state.viewport.chosen = Window(start, last + state.viewport.axis.step)


def go_to_start(state: State) -> None:
    point_at(state, state.viewport.span.start)


def go_to_end(state: State) -> None:
    state.playback.reveal_all()
    state.table.release()
    state.top.forget()
    state.viewport.follow()


def zoom(state: State, direction: int) -> None:
    state.viewport.zoom(direction)
    state.top.forget()


def show_all(state: State) -> None:
    state.playback.reveal_all()
    state.viewport.show_all()
    state.top.forget()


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


def change_speed(state: State, direction: int) -> None:
    if not state.session.live:
        (state.playback.faster if direction > 0 else state.playback.slower)()
        if not state.playback.playing:
            state.tell(f"Space plays at {state.playback.speed:g}× from the cursor.")


def ask_time(state: State) -> None:
    def go(text: str) -> None:
        loaded = state.view.span or state.viewport.span
        time = typed_time(text, state.viewport.moment, loaded, state.zone)
        if not loaded.touches(time - 59, time + 59):
            raise UsageError(f"there is only {window_text(loaded, state.zone)}")
        if state.viewport.axis.step > 1:
            state.viewport.show_seconds()
        point_at(state, time)
        state.viewport.centre()

    state.form = Form("Go to", EXAMPLES, [Field("Time")], go)


def select(state: State, place: int) -> None:
    if state.table.rows:
        state.playback.playing = False
        state.viewport.chosen = None
        state.select(place)
        state.top.forget()


def step_selection(state: State, rows: int) -> None:
    """Up and down move through whatever list the view has."""
    if state.page == "top":
        state.top.step(rows)
    elif state.page in _VIEWS_OF_PANES:
        state.panes.pick_next(rows)
    else:
        select(state, 0 if state.table.place is None else state.table.place + rows)


def step_in_time(state: State, direction: int) -> None:
    """To the next outlier by the clock, whatever the table's order."""
    table, later = state.table, direction > 0

    def when(outlier: Outlier) -> tuple[float, str]:
        return moment_of(outlier), outlier.server

    here = when(table.selected) if table.selected else (state.viewport.moment + (not later), "")

    def find_ahead() -> list[Outlier]:
        return [each for each in table.found if when(each) != here and (when(each) > here) == later]

    ahead = find_ahead()
    if later and not ahead:
        _play_to_next_outlier(state)
        ahead = find_ahead()
    if not ahead:
        state.tell(f"No {'later' if later else 'earlier'} outlier.")
        return
    outlier = min(ahead, key=when) if later else max(ahead, key=when)
    _reach(state, outlier.end + 2)
    _select_outlier(state, outlier)


def open_selected(state: State) -> None:
    """Narrow to a row of top; open a row of repeats; or show an outlier in full."""
    outlier = state.table.selected
    if state.page == "top":
        _filter_by_top_row(state)
    elif outlier and state.table.repeats(outlier) and not state.table.is_open(outlier):
        toggle_repeats(state)
    else:
        _open_details(state)


def click_table(state: State, row: int | None, heading: str) -> None:
    """A click on a heading sorts, and a second click on the same row opens it."""
    table = state.top if state.page == "top" else state.table
    if row is None:
        table.sort_by(heading)
    elif row == table.place:
        open_selected(state)
    elif table is state.top:
        table.place = row
    else:
        select(state, row)


def toggle_repeats(state: State) -> None:
    if outlier := state.table.selected:
        state.table.toggle_repeats(outlier)


def _open_details(state: State) -> None:
    if outlier := state.shown_outlier:
        _select_outlier(state, outlier)
        state.show_page("details")
    else:
        state.tell("No outlier is selected: pick one with ↑ ↓, or n for the next in time.")


def next_order(state: State) -> None:
    (state.top if state.page == "top" else state.table).next_order()


def next_key(state: State) -> None:
    if state.page == "top":
        state.top.next_key()
    state.show_page("top")


def ask_search(state: State) -> None:
    hint = "words from the cause, the server, the headline or the request; empty for all"
    state.form = Form("Find outliers", hint, [Field("Words", state.table.search)], state.table.find)


def ask_filter(state: State) -> None:
    own = "path=/api/*" if state.in_users_words("operation") == "request" else "op=SEARCH"
    hint = state.in_users_words(f"status=5xx  {own}  client=10.0.0.0/8  etime>100; empty for all")
    field = Field("Only", state.loader.condition, words=condition_words(state))
    state.form = Form("Filter", hint, [field], lambda text: set_filter(state, text))


def set_filter(state: State, text: str) -> None:
    state.loader.filter(Filter(text) if text else None)
    state.table.release()
    state.top.forget()


def _filter_by_top_row(state: State) -> None:
    if condition := state.top.condition:
        try:
            set_filter(state, f"{state.loader.condition} {condition}")
        except UsageError as error:
            state.complain(str(error))
        else:
            state.show_page("main")


def pick_pane(state: State, by: int) -> None:
    if state.page == "servers":
        step_server(state, by)
    else:
        state.panes.pick_next(by)


def click_label(state: State, pane: str | None, server: str | None) -> None:
    """A second click on the same pane enlarges it."""
    if state.page == "servers" and server is not None:
        choose_server(state, server)
        state.show_page("main")
    elif pane and pane == state.panes.picked:
        enlarge_pane(state)
    elif pane:
        state.panes.picked = pane


def enlarge_pane(state: State) -> None:
    state.panes.toggle_size()


def hide_pane(state: State) -> None:
    name = state.panes.hide_picked()
    state.tell(f"{name} is hidden. X brings it back." if name else "Pick a pane with Tab first.")


def restore_panes(state: State) -> None:
    state.panes.hidden.clear()
    state.panes.let_go()


def step_server(state: State, by: int) -> None:
    servers = state.servers
    choose_server(state, servers[(servers.index(state.server) + by) % len(servers)])


def choose_server(state: State, server: str) -> None:
    if server != state.server:
        state.server = server
        state.table.select_episode(None)
        state.top.forget()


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
    elif state.viewport.chosen and state.page != "top":
        state.viewport.chosen = None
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


def _select_outlier(state: State, outlier: Outlier) -> None:
    state.table.select_episode(outlier)
    select(state, state.table.place or 0)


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
    state.top.forget()
    state.list_outliers()
    cell = state.viewport.axis.cell_at(state.viewport.moment)
    here = (
        each
        for each in state.table.found
        if cell.touches(each.start, each.start if each.sign == "shift" else each.end)
    )
    worst = max(here, key=lambda each: (each.server == state.server, each.size_ms), default=None)
    state.table.select_episode(worst)
    if worst:
        state.server, state.table.held = worst.server, True
