"""Every key, defined once: the help page is made from these tables."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from lagscope.tui import actions, saving
from lagscope.tui.state.screen_state import State

Action = Callable[[State], None]
Bindings = Mapping[str, Action]  # by the character typed, or else by Textual's name for the key

_VIEWS = (
    ("1", "main", "all panes, outliers, verdict"),
    ("2", "outliers", "the whole outlier table"),
    ("3", "latency", "heatmap, histogram, p50, p99"),
    ("4", "who", "by operation, client, shape"),
    ("5", "host", "every host counter"),
    ("6", "disks", "each disk"),
    ("7", "net", "each network interface"),
    ("8", "cores", "each core"),
    ("9", "gauges", "large gauges"),
    ("0", "servers", "all servers side by side"),
)
TABS = {key: name for key, name, _ in _VIEWS}


class Key(NamedTuple):
    label: str
    meaning: str
    bindings: Bindings


def key_names(text: str, ascii_only: bool) -> str:
    """Spelt out in ASCII, where these arrows would pass for the keys < and >."""
    return text.replace("← →", "←→").replace("←→", "Lt/Rt") if ascii_only else text


def _pair(action: Callable[..., None], amount: float, back: str, forth: str) -> Bindings:
    """Two sets of keys that do the same in opposite directions."""
    return {
        name: partial(_call, action, sign * amount)
        for names, sign in ((back, -1), (forth, 1))
        for name in names.split()
    }


def _call(action: Callable[..., None], argument: object, state: State) -> None:
    action(state, argument)


def _with(action: Callable[..., None], **arguments: object) -> Bindings:
    return {name: partial(_call, action, argument) for name, argument in arguments.items()}


_ENDLESS = 10**9

KEY_GROUPS: Mapping[str, Sequence[Key]] = {
    "Time": (
        Key("← →", "move the cursor, or click", _pair(actions.move_cursor, 1, "left", "right")),
        Key(
            ", .",
            "scroll by half a screen",
            _pair(actions.scroll, 0.5, ", shift+left ctrl+left", ". shift+right ctrl+right"),
        ),
        Key("+ -", "zoom in, out; or the wheel", _pair(actions.zoom, 1, "+ =", "- _")),
        Key("a", "all of it on one screen", {"a": actions.show_all}),
        Key("g", "go to a time", {"g": actions.ask_time}),
        Key("Home", "go to the start", {"home": actions.go_to_start}),
        Key("l End", "back to live, or the end", dict.fromkeys(("l", "end"), actions.go_to_end)),
        Key("Space", "pause, or play from here", {" ": actions.pause_or_play}),
        Key("< >", "replay slower, faster", _with(actions.change_speed, **{"<": False, ">": True})),
    ),
    "Outliers": (
        Key(
            "↑ ↓",
            "select one; also PgUp, PgDn",
            {
                **_pair(actions.step_selection, 1, "up k", "down j"),
                **_pair(actions.step_selection, 10, "pageup", "pagedown"),
            },
        ),
        Key("n p", "next, previous in time", _with(actions.step_in_time, n=True, p=False, N=False)),
        Key("Enter", "everything about it", {"enter": actions.open_details}),
        Key("s", "sort another way", {"s": actions.next_order}),
        Key("f", "find rows by a word", {"f": actions.ask_search}),
        Key("/", "filter operations, as --where", {"/": actions.ask_filter}),
        Key("c", "copy the verdict", {"c": saving.copy_verdict}),
        Key("d", "dump it, else the window", {"d": saving.dump}),
        Key("D", "dump: range, place, redaction", {"D": saving.ask_dump}),
    ),
    "Views": [
        Key(key, meaning, _with(actions.show_page, **{key: name})) for key, name, meaning in _VIEWS
    ],
    "Screen": (
        Key("[ ]", "previous, next server", _pair(actions.step_server, 1, "[", "]")),
        Key("i", "sources, advice, settings", _with(actions.toggle_page, i="sources")),
        Key("Tab", "pick a pane", _pair(actions.pick_pane, 1, "shift+tab", "tab")),
        Key("z", "enlarge it, and back", {"z": actions.enlarge_pane}),
        Key("x X", "hide it; bring all back", {"x": actions.hide_pane, "X": actions.restore_panes}),
        Key("Esc", "back; clear the filter", {"escape": actions.go_back}),
        Key(
            "?", "this help", _with(actions.toggle_page, **{"?": "help", "h": "help", "f1": "help"})
        ),
        Key("q", "quit; also Ctrl+C", {"q": actions.leave}),
    ),
}

EVERYWHERE: Bindings = {
    name: action
    for keys in KEY_GROUPS.values()
    for key in keys
    for name, action in key.bindings.items()
}

# What differs on some pages.
IN_PANES: Bindings = {
    **_pair(actions.pick_pane, 1, "up k", "down j"),
    **_pair(actions.pick_pane, 10, "pageup", "pagedown"),
}
IN_TEXT: Bindings = {
    **_pair(actions.scroll_text, 1, "up k", "down j"),
    **_pair(actions.scroll_text, _ENDLESS, "home", "end"),
    **_pair(actions.turn_text, 1, "pageup", "pagedown"),
    " ": partial(_call, actions.turn_text, 1),
    "enter": actions.go_back,
}
IN_DETAILS: Bindings = {**IN_TEXT, **_with(actions.step_in_time, left=False, right=True)}
IN_BREAKDOWN: Bindings = {
    **_pair(actions.step_share, 1, "up k", "down j"),
    **_pair(actions.step_share, 10, "pageup", "pagedown"),
    "enter": actions.filter_by_share,
}
IN_SERVERS: Bindings = _pair(actions.step_server, 1, "shift+tab", "tab")
