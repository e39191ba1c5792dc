"""Through Textual itself: the mouse, the clipboard, quitting, and what reaches the terminal."""

import re

import pytest
from rich.console import Console

from lagscope.model.observations import Note, Origin, SeriesSample
from lagscope.tui.app import LagscopeApp
from lagscope.tui.frame import plot_place
from tests.tui.made_up import END, START, MadeUp, access_log, operation, outlier, state_of

SIZE = (120, 40)
HOSTILE = "[/x] q[id]=1 \x1b]0;owned\x07\x1b[2J <script> =cmd() 日本\u202e"


def text_of(app):
    return "\n".join(app.canvas.render_line(row).text for row in range(SIZE[1]))


def written(app):
    console = Console(color_system="truecolor", force_terminal=True)
    return app.screen._compositor.render_full_update().render_segments(console)


def place_of(app, text):
    rows = enumerate(text_of(app).splitlines())
    return next((row.index(text), number) for number, row in rows if text in row)


async def test_clicks_move_the_cursor_select_and_open():
    app = LagscopeApp(state_of(MadeUp()))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.click(offset=(plot_place(SIZE[0])[0] + 15, 5))
        assert app.state.viewport.cursor == START + 30
        assert app.state.table.selected.verdict.cause == "disk"
        for _ in range(2):
            await pilot.click(offset=place_of(app, "R request"))
        assert "one expensive operation" in text_of(app)
        await pilot.click(offset=place_of(app, "latency"))
        assert "Histogram at 09:01:50" in text_of(app)


@pytest.mark.parametrize("keys", [["q"], ["ctrl+c"], ["slash", "q", "ctrl+c"]])
async def test_quitting(keys):
    app = LagscopeApp(state_of(MadeUp()))
    async with app.run_test() as pilot:
        await pilot.press(*keys[:-1])
        assert app.return_code is None
        await pilot.press(keys[-1])
    assert app.return_code == 0


async def test_a_verdict_goes_to_the_clipboard_and_to_a_private_file(tmp_path):
    app = LagscopeApp(state_of(MadeUp(), dump_dir=tmp_path))
    async with app.run_test() as pilot:
        for _ in range(2):
            await pilot.press("c")
            app.state.jobs.wait()
            app.redraw()
    assert "full GC" in app.clipboard
    files = list(tmp_path.iterdir())
    assert [each.read_text() for each in files] == [app.clipboard] * 2
    assert {each.stat().st_mode & 0o777 for each in files} == {0o600}


async def test_log_text_stays_text_on_every_page():
    spike = outlier(70, 3200, "gc")
    verdict = spike.verdict._replace(headline=HOSTILE, evidence=(HOSTILE,))
    slow = operation(spike.end, 3200, HOSTILE)._replace(line=HOSTILE * 5000)
    observations = [
        *access_log(title=HOSTILE, path=HOSTILE),
        Note(Origin("", "access"), "warning", HOSTILE, START + 1),
        SeriesSample(Origin("", "load.csv"), START, {"\x1b[2J": 1}),
    ]
    session = MadeUp(observations, [spike._replace(verdict=verdict, operations=(slow,))])
    app = LagscopeApp(state_of(session))
    async with app.run_test(size=SIZE) as pilot:
        for key in ("1", "enter", "i", "2"):
            await pilot.press(key)
            output = written(app)
            assert r"[/x] q[id]=1 \x1b]0;owned\x07\x1b[2J <script> =cmd()" in output
            assert not any(each in output for each in ("\x1b]", "\x07", "\x1b[2J", "\u202e"))
            assert {app.canvas.render_line(row).cell_length for row in range(40)} == {120}


async def test_only_the_terminals_own_colours_are_used(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    app = LagscopeApp(state_of(MadeUp()))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause()
        output = written(app)
    assert "\x1b[32m" in output
    assert not re.search(r"[34]8;[25];", output)


async def test_a_second_of_the_fullest_charts_fits_the_bandwidth(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    session = MadeUp(live=True)
    history = session.engine.server("").history
    for epoch in range(START, END + 1):
        history.put(epoch, dict.fromkeys(history.series, 1000 if epoch % 20 else 1))
    app = LagscopeApp(state_of(session))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause()
        before = list(app.canvas.lines)
        session.engine.extend_charts(START, END + 1)
        app.redraw()
        rows = zip(written(app).splitlines(), before, app.canvas.lines, strict=True)
        sent = "\n".join(row for row, old, new in rows if old != new)
    assert sent.count("█") > 800
    assert len(sent.encode()) <= 8000


async def test_a_crash_is_kept_for_the_caller_and_prints_no_variables(capsys):
    app = LagscopeApp(state_of(MadeUp()))
    with pytest.raises(TypeError):
        async with app.run_test() as pilot:
            app.state.session.found = None
            await pilot.press("left")
    with pytest.raises(TypeError):
        app.raise_crash()
    assert "locals" not in capsys.readouterr().err
