import random

import pytest
from rich.cells import cell_len

from lagscope.model.observations import HostSample, Note, Origin, SeriesSample, Source
from lagscope.outputs.scales import Scale, scale_for
from lagscope.tui.charts.bars import bar_rows
from lagscope.tui.keys import KEYS, VIEWS
from lagscope.tui.launch import needs_ascii
from lagscope.tui.palette import GAP, UNWRITTEN, ZERO, in_ascii
from tests.tui.made_up import (
    END,
    START,
    MadeUp,
    access_log,
    everything,
    host_sample,
    two_servers,
)
from tests.tui.user import User

HOST = Source(Origin("", "host"), "host")


def test_bars_stand_on_zero_and_the_smallest_value_still_shows():
    assert bar_rows([0, 0.001, 50, 100], Scale(100), 2) == ["   ▇", "_▁██"]
    assert bar_rows([80, 80], scale_for(80), 1) == ["▇▇"]


def test_a_log_scale_gives_each_decade_about_the_same_height():
    shares = [Scale(10_000, log=True).share(ms) for ms in (0, 10, 100, 1000, 10_000)]
    assert shares == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.015)


def test_zero_a_gap_and_unwritten_seconds_all_differ():
    log = [*access_log(end=START + 90), *access_log(start=START + 100, end=END - 10)]
    session = MadeUp(log, live=True)
    session.engine.extend_charts(START, END)
    user = User(session)
    baseline = user.row(" 0┤")
    assert baseline.count(ZERO) == 3
    assert baseline.count(GAP) == 10
    assert baseline.count(UNWRITTEN) == 10
    assert "10 s ago" in user.look()
    assert len(set(in_ascii(f"{ZERO}{GAP}{UNWRITTEN} ▁"))) == 5


def test_a_pane_without_a_source_takes_no_room_and_the_sources_say_what_would_supply_it():
    user = User(MadeUp(access_log()), size=(80, 24))
    names = [row[:12].strip() for row in user.look().splitlines()]
    assert {"throughput", "errors", "peak etime"} <= set(names)
    assert not {"GC", "CPU", "oldest wait"} & set(names)
    user.press("i")
    assert "-Xlog:gc" in user.row("GC:")
    assert "no host counters: add sar data" in user.look()


def test_a_log_without_etimes_passes_on_its_advice():
    source = Source(Origin("", "access"), "access", advice=("Add $request_time to log_format.",))
    user = User(MadeUp([source, HOST, host_sample("", START)], []))
    assert "$request_time" in user.look().splitlines()[1]


def test_panes_appear_for_what_only_this_host_has():
    samples = [
        host_sample("", at, zfs_arc_hit_pct=97, ksm_pages_shared=12) for at in range(START, END)
    ]
    attached = [
        Note(HOST.origin, "device", "sdb was attached (1 GB)", START + 5),
        HostSample(HOST.origin, END, 1, {}, disks={"sdb": {"util_pct": 3}}),
    ]
    column = SeriesSample(Origin("", "load.csv"), START, {"tx/s": 400})
    screen = User(MadeUp([*access_log(), HOST, *samples, *attached, column])).look()
    for name in ("ARC hits", "KSM shared", "sdb busy", "tx/s"):
        assert f" {name} " in screen
    assert "sda busy" not in screen.replace("sda 100% busy", "")


def test_a_csv_column_keeps_its_dip_when_zoomed_out():
    origin = Origin("", "load.csv")
    rows = [
        SeriesSample(origin, at, {"tx": 7 if at == START + 73 else 400}) for at in range(START, END)
    ]
    assert User(MadeUp([*everything(), *rows])).value("tx") == "7"


def test_more_panes_come_with_a_larger_terminal():
    assert "ctx switch" not in User().look()
    assert "ctx switch" in User(size=(250, 70)).look()


def test_a_pane_can_be_hidden_enlarged_and_brought_back():
    user = User()
    assert "operations" not in user.press("tab", "x").split("outliers")[1]
    screen = user.press("tab", "tab", "z")
    assert " peak etime" in screen
    assert " all cores" not in screen
    screen = user.press("X")
    assert " throughput" in screen
    assert " all cores" in screen


def test_the_status_line_gives_lag_unread_lines_and_waiting():
    unread = Note(Origin("", "access"), "unread", "garbage", lines=1234)
    missing = Source(Origin("", "gc"), "unknown", waiting="gc.log does not exist yet")
    user = User(MadeUp([*access_log(), unread, missing], live=True))
    user.now = END + 42
    assert "OpenDJ lag 42 s 1,234 unread" in user.row("access")
    assert "waiting: gc.log does not exist yet" in user.row("access")


def test_a_new_warning_is_shown_once_and_stays_listed():
    user = User(MadeUp(live=True))
    user.session.engine.warn("the recording's disk is full")
    assert "disk is full" in user.look()
    assert "disk is full" not in user.press("left")
    assert "disk is full" in user.press("i")


def test_stale_gauges_do_not_look_calm():
    user = User(MadeUp(live=True))
    assert "CALM" in user.press("9")
    user.now += 60
    screen = user.look()
    assert "STALE" in screen
    assert "CALM" not in screen


@pytest.mark.parametrize("page", [*(keys[-1] for keys, _, _ in VIEWS), "i", "?", "enter", "D"])
def test_every_character_of_the_screen_has_an_ascii_form(page):
    screen = User(two_servers()).press("1", page)
    assert in_ascii(screen).count("?") == screen.count("?") + screen.count(GAP)
    assert User(two_servers(), ascii=True).press("1", page).isascii()


@pytest.mark.parametrize(
    ("environment", "encoding", "expected"),
    [
        ({"LANG": "en_US.UTF-8"}, "UTF-8", False),
        ({"LC_ALL": "C"}, "ANSI_X3.4-1968", True),
        ({"LANG": "de_DE"}, "ISO-8859-1", True),
        ({"LANG": "C", "LC_CTYPE": "C.UTF-8"}, "UTF-8", True),
        ({"LANG": "C.UTF-8", "TERM": "linux"}, "UTF-8", True),
    ],
)
def test_ascii_is_chosen_where_the_terminal_needs_it(environment, encoding, expected):
    assert needs_ascii(environment, encoding) is expected


SESSIONS = {
    "replay": MadeUp,
    "live": lambda: MadeUp(live=True),
    "servers": two_servers,
    "one second": lambda: MadeUp([HOST, host_sample("", START)], []),
    "nothing": lambda: MadeUp([], []),
}


@pytest.mark.parametrize("name", SESSIONS)
def test_any_keys_and_clicks_at_any_size_give_a_whole_screen(name, tmp_path):
    chance = random.Random(name)
    user = User(SESSIONS[name](), dump_dir=tmp_path)
    keys = [each.split(",")[0] for each in KEYS if each not in "dD"] + ["escape"] * 6
    for step in range(25):
        if step % 5 == 0:
            size = chance.choice([(80, 24), (40, 12), (5, 2), (47, 30), (106, 13), (250, 60)])
            user.resize(*size)
        user.now += chance.random()
        rows = user.press(chance.choice(keys)).split("\n")
        assert [cell_len(row) for row in rows] == [size[0]] * size[1]
        user.click((chance.randrange(size[0] - 2), chance.randrange(size[1] - 1)))
