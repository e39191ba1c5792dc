"""Every key, defined once. The bindings, the help page and the command palette come from here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from textual.binding import Binding

from lagscope.tui import actions, saving
from lagscope.tui.state.screen_state import State

VIEWS = (
    ("1", "main", "all panes, outliers, verdict"),
    ("2", "outliers", "the whole outlier table"),
    ("3", "latency", "heatmap, histogram, p50, p99"),
    ("t,4", "top", "where the time went"),
    ("5", "host", "every host counter"),
    ("6", "disks", "each disk"),
    ("7", "net", "each network interface"),
    ("8", "cores", "each core"),
    ("9", "gauges", "large gauges"),
    ("0", "servers", "all servers side by side"),
)


class Key(NamedTuple):
    label: str
    meaning: str
    action: Callable[..., None]
    arguments: Mapping[str, tuple[Any, ...]]  # by Textual's names for the keys that pass them

    def run(self, state: State, keys: str) -> None:
        self.action(state, *self.arguments[keys])


def _one(label: str, meaning: str, action: Callable[..., None], keys: str, *given: Any) -> Key:
    return Key(label, meaning, action, {keys: given})


def _pair(label: str, meaning: str, action: Callable[..., None], *keys: str, by: float = 1) -> Key:
    """Two sets of keys that do the same in opposite directions."""
    return Key(label, meaning, action, {keys[0]: (-by,), keys[1]: (by,)})


KEY_GROUPS: Mapping[str, Sequence[Key]] = {
    "Time": (
        _pair("← →", "move the cursor; or click, drag", actions.move_cursor, "left", "right"),
        _pair(
            ", .",
            "scroll by half a screen",
            actions.scroll,
            "comma,shift+left,ctrl+left",
            "full_stop,shift+right,ctrl+right",
            by=0.5,
        ),
        _pair("+ -", "zoom; or the wheel", actions.zoom, "plus,equals_sign", "minus,underscore"),
        _one("a", "all of it on one screen", actions.show_all, "a"),
        _one("g", "go to a time", actions.ask_time, "g"),
        _one("Home", "go to the start", actions.go_to_start, "home"),
        _one("l End", "back to live, or the end", actions.go_to_end, "l,end"),
        _one("Space", "pause, or play from here", actions.pause_or_play, "space"),
        _pair(
            "< >",
            "replay slower, faster",
            actions.change_speed,
            "less_than_sign",
            "greater_than_sign",
        ),
    ),
    "Outliers and top": (
        _pair("↑ ↓", "select a row", actions.step_selection, "up,k", "down,j"),
        _pair("PgUp", "or PgDn: ten rows", actions.step_selection, "pageup", "pagedown", by=10),
        _pair("p n", "previous, next outlier in time", actions.step_in_time, "p,N", "n"),
        _one("Enter", "open the selected row", actions.open_selected, "enter"),
        _one("o", "open or fold its repeats", actions.toggle_repeats, "o"),
        _one("s", "sort another way", actions.next_order, "s"),
        _one("b", "top by another key", actions.next_key, "b"),
        _one("f", "find outliers by a word", actions.ask_search, "f"),
        _one("/", "filter requests, as --where", actions.ask_filter, "slash"),
        _one("c", "copy the verdict", saving.copy_verdict, "c"),
        _one("d", "dump the outlier or the window", saving.dump, "d"),
        _one("D", "dump: range, place, redaction", saving.ask_dump, "D"),
    ),
    "Views": [
        _one(keys.replace(",", " "), f"{name}: {meaning}", actions.show_page, keys, name)
        for keys, name, meaning in VIEWS
    ],
    "Screen": (
        _pair(
            "[ ]",
            "previous, next server",
            actions.step_server,
            "left_square_bracket",
            "right_square_bracket",
        ),
        _one("i", "sources, advice, settings", actions.toggle_page, "i", "sources"),
        _pair("Tab", "pick a pane", actions.pick_pane, "shift+tab", "tab"),
        _one("z", "enlarge the pane, and back", actions.enlarge_pane, "z"),
        _one("x", "hide the pane", actions.hide_pane, "x"),
        _one("X", "bring all panes back", actions.restore_panes, "X"),
        _one("Esc", "back; clear the filter", actions.go_back, "escape"),
        _one("?", "help", actions.toggle_page, "question_mark,h,f1", "help"),
    ),
}
KEYS = {keys: key for group in KEY_GROUPS.values() for key in group for keys in key.arguments}


def bindings(footer: Mapping[str, str]) -> Iterator[Binding]:
    """`footer` has the keys that it offers, in order, with a word for each.

    They have priority so that they act in the order typed, even when one opens a prompt.
    """
    for keys in (*footer, *(each for each in KEYS if each not in footer)):
        action = "app.quit" if keys == "q" else f"app.press({keys!r})"
        shown, *others = keys.split(",")
        yield Binding(shown, action, footer.get(keys, ""), keys in footer, priority=True)
        yield from (Binding(each, action, show=False, priority=True) for each in others)
