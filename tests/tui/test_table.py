from tests.tui.made_up import SPIKES, MadeUp, outlier, two_servers
from tests.tui.user import User


def causes(user):
    return [each.verdict.cause for each in user.state.table.rows]


def test_sorting_keeps_the_selection():
    user = User()
    assert causes(user) == ["gc", "disk", "request"]
    assert "newest first" in user.press("s")
    assert causes(user) == ["request", "gc", "disk"]
    assert "full GC" in user.row("▸")


def test_finding_narrows_the_table_until_escape():
    user = User()
    assert "1 outlier with 'SDA'" in user.answer("f", "SDA")
    assert "None with 'nothing'" in user.answer("f", "nothing")
    assert "3 outliers" in user.press("escape")


def test_rows_hold_still_while_being_read_and_sort_again_when_live():
    session = MadeUp(live=True)
    user = User(session)
    user.press("down", "down", "down")
    grown = outlier(29, 8000, "disk")
    session.find([grown, *(outlier(*each) for each in SPIKES[1:]), outlier(140, 9000, "gc")])
    assert "1 new at the end" in user.look()
    assert [each.peak_ms for each in user.state.table.rows] == [400, 3200, 8000, 9000]
    assert user.state.table.selected == grown
    user.press("l")
    assert [each.peak_ms for each in user.state.table.rows] == [
        9000,
        400,
        8000,
        3200,
    ]  # the new, then the worst


def test_an_outlier_that_is_withdrawn_while_open_says_so():
    session = MadeUp(live=True)
    user = User(session)
    assert "Evidence" in user.press("enter")
    session.find([])
    assert "no outlier" in user.look()


def test_details_give_the_lines_the_pauses_and_the_processes():
    screen = User().press("enter")
    for text in ("SEARCH REQ conn=7", "etime=3200", "Pause Full (System.gc())", "java (pid 412)"):
        assert text in screen


def test_five_thousand_repeats_are_one_row_that_opens_and_scrolls():
    user = User(MadeUp(outliers=[outlier(n / 40, 5001 - n, "disk") for n in range(5000)]))
    assert "▶ 5,000 times" in user.row("▸")
    assert len(user.state.table.rows) == 1
    user.press("enter")
    assert "31/5,000" in user.press("pagedown", "pagedown", "pagedown")
    assert user.state.table.selected.peak_ms == 4971
    assert "5.0 s" in user.row("▸")
    assert "1/1" in user.press("o")


def test_going_to_a_repeat_that_is_folded_away_opens_its_row():
    user = User(MadeUp(outliers=[outlier(20 * n, 900 - n, "disk") for n in range(1, 5)]))
    user.press("n")
    assert "09:00:40" in user.row("▸")
    assert len(user.state.table.rows) == 4


def test_a_click_on_a_heading_sorts_by_it():
    user = User()
    assert "newest first" in user.click("start")
    assert causes(user) == ["request", "gc", "disk"]


def test_what_is_going_on_comes_first_however_small_and_is_said_at_the_top():
    session = MadeUp(live=True)
    user = User(session, size=(80, 24))
    old = [outlier(second, 9000, cause) for second, cause in ((1, "gc"), (20, "disk"))]
    session.find(old)
    assert "NO INCIDENT" in user.look()
    session.find(
        [*old, outlier(136, 300, "disk")._replace(ongoing=True, errors=148, sign="errors")]
    )
    assert "NOW 14 s  sda 100% busy; 148 errors" in user.look()
    assert "NOW 148 errors" in user.row("what happened", below=1)
    assert "NOW 14 s" in user.press("?")


def test_a_lasting_slowdown_stays_at_the_top_when_a_later_outlier_is_over():
    session = MadeUp(live=True)
    user = User(session, size=(80, 24))
    shift = outlier(100, 140, "disk")._replace(ongoing=True, sign="shift")
    session.find([outlier(130, 300, "request"), shift])
    assert "NOW 50 s  sda 100% busy  +1 more" in user.look()


def test_one_table_spans_the_servers_and_each_is_a_key_away():
    user = User(two_servers())
    assert "4 outliers" in user.look()
    assert "ldap1 +1" in user.row("▸09")
    screen = user.press("down", "1")
    assert "proxy: HAProxy" in screen
    assert "1 outlier " in screen
    assert "ldap1: OpenDJ" in user.press("]")
    assert "4 outliers" in user.press("escape")
