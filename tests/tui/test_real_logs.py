"""Filters, top and dumps, on files that the real collector reads."""

import time
import zipfile

import pytest

from lagscope.collector.replay import ReplaySession
from lagscope.collector.server import RunOptions
from lagscope.model.inputs import Input, Window
from tests.recording.made import T0, Tape, tally
from tests.tui.made_up import START
from tests.tui.user import User

SECONDS = 200


def log_lines():
    """Each second has ten searches from one client and two binds from another."""

    def stamp(second, ms=0):
        return time.strftime(f"[%d/%b/%Y:%H:%M:%S.{ms:03} +0000]", time.gmtime(START + second))

    for conn in (1, 2):
        yield f"{stamp(0)} CONNECT conn={conn} from=10.0.0.{conn}:40 to=10.0.0.9:389 protocol=LDAP"
    for second in range(SECONDS):
        for number in range(12):
            kind, conn = ("SEARCH", 1) if number < 10 else ("BIND", 2)
            asked = 'base="dc=example" scope=sub filter="(uid=ada)" attrs="cn"'
            if kind == "BIND":
                asked = 'version=3 type=SIMPLE dn="uid=ada"'
            etime = 900 if (second, number) == (100, 9) else 2
            which = f"conn={conn} op={second * 12 + number} msgID=1"
            yield f"{stamp(second, number * 80)} {kind} REQ {which} {asked}"
            yield f"{stamp(second, number * 80)} {kind} RES {which} result=0 etime={etime}"


def replayed(path):
    session = ReplaySession(
        [Input(str(path))], RunOptions(charts=True, outliers=True, threshold_ms=500)
    )
    session.run()
    return session


@pytest.fixture
def user(tmp_path):
    log = tmp_path / "access"
    log.write_text("".join(f"{line}\n" for line in log_lines()))
    (tmp_path / "dumps").mkdir()
    return User(replayed(log), dump_dir=tmp_path / "dumps")


@pytest.mark.parametrize("condition", ["op=BIND", "client=10.0.0.2"])
def test_a_filter_applies_to_the_panes_and_the_table_until_escape(user, condition):
    assert (user.value("throughput"), user.value("peak etime")) == ("12/s", "900 ms")
    user.answer("/", condition)
    assert f"only {condition}" in user.look()
    assert (user.value("throughput"), user.value("peak etime")) == ("2/s", "2 ms")
    assert user.state.table.rows == []
    assert "1 outlier" in user.press("escape")


def test_a_filter_that_matches_nothing_draws_zero(user):
    user.answer("/", "client=10.9.9.9")
    assert user.value("throughput") == "0/s"


def test_a_filter_too_wide_to_read_at_once_says_so_and_follows_the_cursor(user, monkeypatch):
    monkeypatch.setattr("lagscope.tui.state.detail_loader._MOST_SECONDS", 120)
    assert "read for 09:00:40–09:02:40" in user.answer("/", "op=BIND")
    assert "░" in user.row(" 0┤")
    assert "read for 09:00:00–09:02:00" in user.press("home")
    assert user.value("throughput") == "2/s"


def test_a_wrong_filter_says_how_to_write_one(user):
    assert "cannot test 'colour'" in user.answer("/", "colour=red")
    assert user.state.loader.where is None


def test_a_row_of_top_becomes_the_filter(user):
    assert "2,400 operations" in user.press("escape", "t")
    assert "2,000" in user.row("SEARCH")
    assert "Top by client" in user.press("b", "b")
    assert user.row("10.0.0.1").split()[1:3] == ["2,000", "0"]
    assert "900 ms" in user.row("10.0.0.1")
    assert "only client=10.0.0.2" in user.press("down", "enter")
    assert user.value("throughput") == "2/s"


def test_top_of_a_dragged_range_is_held_against_the_time_before_it(user):
    user.press("escape", "t")
    axis, left = user.state.viewport.axis, user.place_of("┤")[0] + 1
    user.drag((left + axis.column_of(START + 99), 5), (left + axis.column_of(START + 104), 5))
    assert user.state.viewport.chosen == Window(START + 99, START + 105)
    assert "Top by shape in this range  09:01:39–09:01:45" in user.look()
    assert "×8.5" in user.row("SEARCH")  # 59 of 2 ms and one of 900, against 60 of 2 ms
    assert "×1 " in user.row("BIND")
    user.click("count")
    assert user.state.top.order == "count"


def test_d_dumps_around_the_selected_outlier_and_else_the_visible_window(user):
    assert "Dumped to" in user.press("d")
    user.press("escape", "d")
    around, visible = (replayed(path).snapshot for path in user.state.dumps)
    assert around.span.start < START + 60 < START + 140 < around.span.end < START + SECONDS
    assert [each.peak_ms for each in around.outliers()] == [900]
    assert visible.span == Window(START, START + SECONDS)


def test_capital_d_asks_for_range_place_and_redaction(user, tmp_path):
    target = tmp_path / "ticket.zip"
    for key, text in (("D", "09:01:00"), ("tab", "09:00:30"), ("tab", str(target))):
        user.press(key, "ctrl+u")
        user.type(text)
    assert "From must be before To" in user.press("tab", "space", "enter")
    user.press("up")
    user.answer("up", "09:02:00")
    assert replayed(target).snapshot.span == Window(START + 60, START + 120)
    with zipfile.ZipFile(target) as dump:
        assert not any(b"uid=ada" in dump.read(name) for name in dump.namelist())


def test_a_copied_verdict_is_redacted_when_dumps_are(user):
    user.press("c")
    assert "uid=ada" in user.app.clipboard
    user.state.options = user.state.options._replace(redact=True)
    user.press("c")
    assert "900 ms" in user.app.clipboard
    assert "uid=ada" not in user.app.clipboard
    assert "10.0.0.1" not in user.app.clipboard


def test_a_failed_dump_says_so_and_the_screen_goes_on(user, tmp_path):
    (tmp_path / "file").touch()
    user.state.options = user.state.options._replace(dump_dir=tmp_path / "file" / "below")
    assert "No dump:" in user.press("d")
    assert "No dump:" not in user.press("left")
    assert user.state.dumps == []


def test_without_raw_lines_top_counts_the_kinds_in_its_window(tmp_path):
    tape = Tape(tmp_path)
    for second in range(30):
        slowest = 900 if second == 20 else 2
        tape.tick([tally(T0 + second, [1, 2, slowest], "SEARCH"), tally(T0 + second, [3], "BIND")])
    tape.close()
    user = User(replayed(tmp_path))

    around_the_outlier = user.press("4")
    assert "120 operations" not in around_the_outlier
    assert "900 ms" in user.row("SEARCH")
    assert "120 operations" in user.press("escape", "escape", "4")
    assert user.row("BIND").split()[1] == "30"
    assert "needs the raw lines" in user.press("b", "b")
