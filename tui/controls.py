"""From a key or the mouse to its action."""

from lagscope.tui import actions
from lagscope.tui.drawing.lines import Target
from lagscope.tui.keys import EVERYWHERE
from lagscope.tui.pages.catalogue import PAGES
from lagscope.tui.state.screen_state import State


def press(state: State, key: str, character: str | None = None) -> None:
    state.notice = None
    name = character if character and character.isprintable() else key
    if form := state.form:
        if not form.press(key, character):
            state.form = None
    elif name == "q":
        actions.leave(state)
    elif state.ready and (action := PAGES[state.page].bindings.get(name, EVERYWHERE.get(name))):
        state.untouched = False
        action(state)


def paste(state: State, text: str) -> None:
    """Outside a form it is dropped: pasted text must not be taken for keys."""
    if form := state.form:
        form.fields[form.place].insert(" ".join(text.splitlines()))


def click(state: State, target: Target, plot_column: int) -> None:
    """A second click on the same thing opens it."""
    state.notice, state.untouched = None, False
    table, axis = state.table, state.viewport.axis
    match target:
        case Target("time") if 0 <= plot_column < axis.width:
            actions.point_at(state, axis.time_at(plot_column))
        case Target("outlier", _, place) if table.has_selection and table.place == place:
            actions.open_details(state)
        case Target("outlier", _, place):
            actions.select(state, place)
        case Target("page", name):
            actions.show_page(state, name)
        case Target("pane", name) if state.panes.picked == name:
            actions.enlarge_pane(state)
        case Target("pane", name):
            state.panes.picked = name
        case Target("server", name):
            actions.choose_server(state, name)
            actions.show_page(state, "main")
        case Target("share", _, place) if state.shares.place == place:
            actions.filter_by_share(state)
        case Target("share", _, place):
            state.shares.place = place


def turn_wheel(state: State, target: Target | None, down: bool) -> None:
    if target and target.kind == "time":
        press(state, "minus" if down else "plus", "-" if down else "+")
    else:
        press(state, "down" if down else "up")
