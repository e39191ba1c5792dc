"""What someone who has read no manual would take the screen to mean."""

from threading import Event

import pytest
from textual import events

from lagscope.model.inputs import Window
from lagscope.model.observations import Coverage, Origin, Source
from lagscope.model.outliers import Impact
from lagscope.tui import actions
from lagscope.tui.state.viewport import axis_over
from tests.tui.made_up import END, START, MadeUp, access_log, outlier, pause, tally
from tests.tui.user import User


@pytest.mark.parametrize("columns", [53, 82, 204])
def test_all_of_a_span_fills_the_plot_whatever_its_length(columns):
    for seconds in (*range(20, 700), 7200, 90_000, 8 * 86_400):
        axis = axis_over(Window(START + 7, START + 7 + seconds), columns)
        assert axis.left_of(axis.index_of(START + 6 + seconds) + 1) >= 0.8 * columns
        assert axis.width <= columns
        assert axis.window.start <= START + 7
        assert axis.window.end >= START + 7 + seconds


def test_bars_of_uneven_width_keep_every_cell_under_its_cursor_and_its_click():
    axis = axis_over(Window(START, START + 60), 82)
    cells = "".join(chr(0x100 + index) for index in range(axis.cells))
    row = axis.stretched(cells)
    assert len(row) == 82
    for index in range(60):
        column = axis.column_of(START + index)
        assert row[column] == cells[index]
        assert axis.time_at(column) == START + index


def test_escape_ends_a_filter_that_is_still_being_computed():
    class Endless(MadeUp):
        begun, given_up = Event(), Event()

        def observations(self, window, where=None):
            self.begun.set()
            for _ in range(6000):
                where.matches(tally("", START).slowest[0])
                self.given_up.wait(0.01)
            self.given_up.set()
            return iter(())

    user = User(Endless())
    user.press("3")
    actions.set_filter(user.state, "client=nobody")
    user.look(patiently=False)
    assert user.session.begun.wait(60)
    assert "Esc cancels" in user.look(patiently=False)
    screen = user.press("escape")
    assert not user.session.given_up.is_set()
    assert "etime from" in screen
    assert "nobody" not in screen
    assert user.state.notice is None


def test_how_the_logs_were_found_is_a_note_and_no_warning():
    user = User(remarks=("following one", "following two"))
    assert "following one; following two" in user.look()
    assert "warning" not in user.look()
    assert "following two" in user.press("i")


def test_a_log_without_latency_is_not_said_to_be_answering_as_usual():
    user = User(MadeUp(access_log(etime_step_ms=None), outliers=[]))
    assert "Slow requests cannot be seen" in user.look()
    assert "usual response times" not in user.look()


def test_gauges_do_not_claim_calm_while_the_log_is_awaited():
    awaited = Source(Origin("", "log"), "unknown", waiting="logs/access does not exist")
    session = MadeUp([awaited, *gc_alone()], outliers=[])
    screen = User(session).press("9")
    assert "no log has been read" in screen
    assert "CALM" not in screen


def test_top_of_a_gc_log_alone_asks_for_an_access_log():
    screen = User(MadeUp(gc_alone(), outliers=[])).press("4", "down", "enter")
    assert "counted in an access log" in screen
    assert "0 operations" not in screen


def test_a_narrow_histogram_rounds_no_count_to_zero():
    assert "0k" not in User(size=(44, 16)).press("right", "right", "right", "3")


def test_in_ascii_the_arrow_keys_are_not_named_like_the_speed_keys():
    user = User(speed=1, ascii=True)
    user.press("?")
    assert "Lt Rt" in user.row("move the cursor")
    assert "< >" in user.row("replay slower")


def test_a_log_that_is_read_but_not_yet_charted_is_not_called_fully_loaded():
    session = MadeUp()
    session.progress = 0.999
    user = User(session)
    assert "loading 99%" in user.look()
    session.progress = 1
    assert "charting" in user.look()


def test_a_second_that_the_server_still_holds_back_is_not_said_to_be_empty():
    session = MadeUp(access_log(end=END - 20, buffer_s=30), outliers=[], live=True)
    session.engine.extend_charts(START, END)
    assert "not been written this far" in User(session).look()


def test_a_replay_has_no_now_even_if_its_log_ends_in_an_incident():
    shift = outlier(100, 140, "disk")._replace(ongoing=True, sign="shift")
    user = User(MadeUp(outliers=[shift, outlier(70, 3200, "gc")]))
    assert "NOW" not in user.look()
    assert "full GC" in user.row("what happened", below=1)
    assert "new, then" not in user.look()


def test_a_table_with_small_new_rows_on_top_does_not_claim_to_have_the_worst_first():
    assert "new, then worst first" in User(MadeUp(live=True)).look()


def test_a_count_by_cause_shows_that_it_leaves_some_out():
    assert "3 outliers  1 gc  1 disk …" in User(size=(80, 24)).look()


def test_whether_a_dump_will_be_redacted_is_said_in_words():
    user = User()
    user.press("D")
    assert user.row("Redact  ").endswith(" off")
    user.press("tab", "tab", "tab", "space")
    assert user.row("Redact  ").endswith(" on")


def test_tab_completes_among_keys_that_arrive_at_once():
    user = User()
    user.press("slash")
    for key in (*"stat", "tab", *"5xx"):
        user.app.post_message(events.Key(key, "\t" if key == "tab" else key))
    user.press("enter")
    assert user.state.condition == "status=5xx"


def test_the_details_of_a_web_incident_speak_of_requests():
    burst = outlier(70, 20, "disk")._replace(sign="errors", errors=9, slow_ops=0)
    burst = burst._replace(impact=Impact("http"))
    screen = User(MadeUp(access_log(protocol="http"), [burst])).press("enter")
    assert "9 requests failed" in screen
    assert "0 slow" not in screen


def test_a_sysstat_export_is_not_asked_for_socket_waits():
    user = User()
    user.press("i")
    assert "sockets" in user.row("oldest wait")


def test_a_filter_that_leaves_nothing_does_not_say_that_all_is_well():
    screen = User(MadeUp(access_log(end=START + 20), [])).answer("slash", "client=nobody")
    assert "None with 'client=nobody'. Esc shows all." in screen
    assert "nothing stands out" not in screen


def test_a_spike_before_a_lasting_slowdown_does_not_make_it_look_like_an_improvement():
    shift = outlier(100, 40_000, "disk")._replace(sign="shift")
    user = User(MadeUp(outliers=[shift]))
    user.press("4")
    [row] = user.state.top.rows
    before = row._replace(p50_ms=16, avg_ms=170)
    user.state.top.counted = user.state.top.counted._replace(before={row.key: before})
    assert user.state.top.change(row._replace(p50_ms=64, avg_ms=67)) == 4


def gc_alone():
    gc = Origin("", "gc")
    return [Source(gc, "gc", "hotspot", stops="gc"), Coverage(gc, START, END), pause("")]
