from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from lagscope.model.errors import UsageError
from lagscope.model.inputs import Window
from lagscope.model.observations import Coverage, Origin
from lagscope.tui.state.typed_times import typed_time
from tests.tui.made_up import END, START, MadeUp, access_log, everything, tally
from tests.tui.user import User

DAY = 86_400


def test_a_replay_opens_on_all_of_it_with_the_worst_outlier_under_the_cursor():
    user = User()
    assert "09:00:00–09:02:30 UTC" in user.look()
    assert "full GC" in user.row("▸")
    assert user.value("peak etime") == "3.2 s"


def test_a_gc_log_that_begins_earlier_is_left_out_until_asked_for():
    gc = Origin("", "gc")
    session = MadeUp([*everything(), Coverage(gc, START - 3000, START)])
    session.engine.extend_charts(START - 3000, END)
    user = User(session)
    assert "09:00:00–09:02:30" in user.look()
    user.press("a")
    assert user.state.viewport.visible == Window(START - 3000, END)


def test_one_cursor_gives_every_panes_value():
    user = User()
    user.press("+")
    user.answer("g", "09:01:11")
    values = [user.value(pane) for pane in ("throughput", "peak etime", "GC", "CPU")]
    assert values == ["0/s", "-", "100%", "95%"]
    user.press("left", "left")
    assert user.value("GC") == "0%"


def test_away_from_an_outlier_the_cursor_shows_what_was_logged():
    screen = User().answer("g", "09:01:35")
    assert "logs/access was rotated" in screen
    assert 'filter="(uid=ada)"  from 10.0.0.' in screen
    assert "▸" not in screen


def test_next_and_previous_go_by_the_clock():
    user = User()
    user.press("n")
    assert "unindexed search" in user.row("▸")
    assert "No later outlier" in user.press("n")
    user.press("p", "p")
    assert "sda 100% busy" in user.row("▸")


@pytest.mark.parametrize(("text", "complaint"), [("soon", "is not a time"), ("13:00", "only")])
def test_a_wrong_time_is_refused_and_can_be_mended(text, complaint):
    user = User()
    assert complaint in user.answer("g", text)
    user.press("ctrl+u", *"-60", "enter")
    assert int(user.state.viewport.cursor) == START + 13


def test_typed_times_are_read_in_the_screens_zone():
    span = Window(START - DAY, START + DAY)
    assert typed_time("10:05", START, span, ZoneInfo("Europe/Paris")) == START + 300
    assert typed_time("2026-03-05 09:00:07", START, span, UTC) == START + 7
    assert typed_time("23:00", START, span, UTC) == START - 10 * 3600
    assert typed_time("23:00", START, Window(START, START + DAY), UTC) == START + 14 * 3600
    with pytest.raises(UsageError):
        typed_time("25:00", START, span, UTC)


def test_pausing_holds_the_picture_while_time_goes_on():
    session = MadeUp(live=True)
    user = User(session)
    assert "LIVE" in user.look()
    user.press("space")
    held = user.row(" peak etime")
    session.engine.extend_charts(START, END + 30)
    assert "PAUSED" in user.look()
    assert user.row(" peak etime") == held
    assert "LIVE" in user.press("l")
    assert user.state.viewport.visible.end == END + 30


def test_playing_moves_now_and_holds_back_later_outliers():
    user = User(speed=10)
    assert "None so far" in user.look()
    user.now += 4
    assert "09:00:00–09:00:41" in user.look()
    assert "sda 100% busy" in user.look()
    assert "full GC" not in user.look()
    user.press("space")
    user.now += 100
    assert "full GC" not in user.look()
    assert "▶ 30×" in user.press(">", "space")
    user.now += 100
    assert "▶" not in user.look()
    assert "3 outliers" in user.look()


def test_next_reaches_an_outlier_that_has_not_been_played_yet():
    user = User(speed=1)
    user.press("n")
    assert "sda 100% busy" in user.row("▸")
    assert user.value("peak etime") == "900 ms"


def test_the_demo_is_labelled_and_starts_playing_with_a_spike_in_view():
    user = User(demo=True)
    assert "RECORDED ▶" in user.look()
    assert "D" in user.row("latest")


@pytest.fixture(scope="module")
def eight_days():
    """The incident, then a second of traffic every half hour. The detail is forgotten."""
    later = [tally("", epoch) for epoch in range(START + 1800, START + 8 * DAY, 1800)]
    session = MadeUp(access_log())
    server = session.engine.server("")
    for each in later:
        values = {"ops": [300], "ops_min": [300], "peak_ms": [5]}
        server.history.put(range(each.epoch, each.epoch + 1), values)
    session.engine.add([Coverage(Origin("", "access"), START, START + 8 * DAY)])
    session.engine.extend_charts(START, START + 8 * DAY)
    server.history.forget(START + 8 * DAY)
    server.timeline.forget_before(START + 8 * DAY - 3600)
    return session


def test_eight_days_fit_on_a_small_screen_without_losing_the_peak_or_the_dip(eight_days):
    user = User(eight_days, size=(80, 24))
    assert "2026-03-05 09:00 – 2026-03-13 09:00" in user.look()
    assert user.row("peak etime").endswith(" 3.2 s")
    assert user.row("throughput").endswith(" 0/s")


def test_zooming_into_forgotten_time_restores_its_seconds(eight_days):
    user = User(eight_days)
    assert eight_days.snapshot.finest_step("", START) == 60
    while user.state.viewport.axis.step > 1:
        user.press("+")
    assert user.value("peak etime") == "3.2 s"
    screen = user.press("right", "right")
    assert user.value("peak etime") == f"{tally('', START + 75).slowest[0].etime_ns // 10**6} ms"
    assert "At 09:01:15" in screen
    assert "(uid=ada)" in user.row("At 09:01:15", below=1)
