"""The mouse, the prompts, the palette, quitting, and what reaches the terminal."""

import re

import pytest
from rich.cells import cell_len
from rich.color import ColorType
from rich.console import Console
from rich.segment import Segments
from textual import events

from lagscope.model.errors import UsageError
from lagscope.model.observations import Note, Origin, SeriesSample
from lagscope.tui.app import LagscopeApp
from tests.tui.made_up import END, START, MadeUp, access_log, operation, outlier, state_of
from tests.tui.user import User

HOSTILE = "[/x] q[id]=1 \x1b]0;owned\x07\x1b[2J <script> =cmd() 日本\u202e"


def written(user):
    console = Console(color_system="truecolor", force_terminal=True, width=1000)
    with console.capture() as captured:
        console.print(*map(Segments, user.frame))
    return captured.get()


def sent_by(user, change):
    """The bytes that go to the terminal for the next frame."""
    sent, console = [], Console(color_system="truecolor", force_terminal=True)
    user.app._display = lambda _, update: update and sent.append(update.render_segments(console))
    change()
    user.do(user.app.redraw())
    user.do(user.pilot.pause(0.1))
    return "".join(sent)


def test_clicks_move_the_cursor_select_and_open():
    user = User()
    user.click((user.place_of("┤")[0] + 1 + 15, 5))
    assert user.state.viewport.cursor == START + 30
    assert user.state.table.selected.verdict.cause == "disk"
    user.click("R request")
    assert "one expensive request" in user.click("R request")
    user.click("Esc back")
    assert "Histogram at 09:01:50" in user.click("3 latency")
    assert "Top by shape" in user.click("t top")


@pytest.mark.parametrize("keys", [["q"], ["ctrl+c"], ["slash", "q", "ctrl+c"], ["i", "q"]])
async def test_quitting(keys):
    app = LagscopeApp(state_of(MadeUp()))
    async with app.run_test() as pilot:
        await pilot.press(*keys[:-1])
        assert app.return_code is None
        await pilot.press(keys[-1])
    assert app.return_code == 0


def test_keys_that_arrive_together_go_to_the_prompt_that_the_first_one_opens():
    user = User()
    for key in ("f", "s", "d", "a", "enter"):
        user.app.post_message(events.Key(key, key if len(key) == 1 else None))
    user.do(user.pilot.pause(0.2))
    assert "1 outlier with 'sda'" in user.look()


def test_a_prompt_completes_conditions_and_recalls_earlier_answers():
    user = User()
    user.press("slash", "o", "tab")
    assert user.app.focused.value == "op="
    assert "only op=SEARCH" in user.press("S", "tab", "enter")
    user.press("escape", "slash", "up")
    assert user.app.focused.value == "op=SEARCH"


def test_the_palette_runs_a_command_that_is_found_by_its_words():
    user = User()
    user.press("ctrl+p", *"gauges")
    user.do(user.app.workers.wait_for_complete())
    user.press("enter")
    user.do(user.pilot.pause(0.1))
    assert "Gauges at" in user.look()


def test_a_theme_paints_the_whole_screen_and_a_wrong_name_lists_the_right_ones():
    user = User(theme="nord")
    backgrounds = {each.style.bgcolor for row in user.frame for each in row}
    assert {each.type for each in backgrounds} == {ColorType.TRUECOLOR}
    with pytest.raises(UsageError, match=r"no theme 'pink'.*nord"):
        LagscopeApp(state_of(MadeUp(), theme="pink"))


def test_a_verdict_goes_to_the_clipboard_and_to_a_private_file(tmp_path):
    user = User(dump_dir=tmp_path)
    user.press("c", "c")
    assert "full GC" in user.app.clipboard
    files = list(tmp_path.iterdir())
    assert [each.read_text() for each in files] == [user.app.clipboard] * 2
    assert {each.stat().st_mode & 0o777 for each in files} == {0o600}


def test_log_text_stays_text_on_every_page():
    spike = outlier(70, 3200, "gc")
    verdict = spike.verdict._replace(headline=HOSTILE, evidence=(HOSTILE,))
    slow = operation(spike.end, 3200, HOSTILE)._replace(line=HOSTILE * 5000)
    observations = [
        *access_log(title=HOSTILE, path=HOSTILE),
        Note(Origin("", "access"), "warning", HOSTILE, START + 1),
        SeriesSample(Origin("", "load.csv"), START, {"\x1b[2J": 1}),
    ]
    user = User(MadeUp(observations, [spike._replace(verdict=verdict, operations=(slow,))]))
    for key in ("1", "enter", "i", "2"):
        screen = user.press(key)
        assert r"[/x] q[id]=1 \x1b]0;owned\x07\x1b[2J <script> =cmd()" in screen
        assert not any(each in written(user) for each in ("\x1b]", "\x07", "\x1b[2J", "\u202e"))
        assert set(map(cell_len, screen.splitlines())) == {120}


@pytest.mark.parametrize("key", ["1", "t", "enter", "D", "ctrl+p"])
def test_only_the_terminals_own_colours_are_used(key):
    user = User()
    user.press(key)
    assert re.search(r"\x1b\[(\d+;)*3[1-6]m", written(user))
    assert not re.search(r"[34]8;[25];", written(user))


def test_a_second_of_the_fullest_charts_fits_the_bandwidth():
    session = MadeUp(live=True)
    history = session.engine.server("").history
    span = range(START, END + 1)
    values = [1000 if epoch % 20 else 1 for epoch in span]
    history.put(span, dict.fromkeys(history.series, values))
    sent = sent_by(User(session), lambda: session.engine.extend_charts(START, END + 1))
    assert len(re.findall("[▁-█]", sent)) > 1200
    assert len(sent.encode()) <= 8000


def test_only_rows_that_changed_are_painted_again():
    user = User(MadeUp(live=True))
    sent = sent_by(user, lambda: setattr(user, "now", user.now + 2))
    assert "lag 2 s" in sent
    assert "throughput" not in sent
    assert "full GC" not in sent


async def test_a_crash_is_kept_for_the_caller_and_prints_no_variables(capsys):
    app = LagscopeApp(state_of(MadeUp()))
    with pytest.raises(TypeError):
        async with app.run_test() as pilot:
            app.state.session.found = None
            await pilot.press("left")
    with pytest.raises(TypeError):
        app.raise_crash()
    assert "locals" not in capsys.readouterr().err
