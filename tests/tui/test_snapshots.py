"""Every view at two sizes, reached by keys. `pytest tests/tui --snapshot-update` renews them."""

import pytest

from lagscope.tui.app import LagscopeApp
from tests.tui.made_up import END, START, MadeUp, access_log, state_of, two_servers

SMALL, LARGE = (80, 24), (120, 36)
at_two_sizes = pytest.mark.parametrize("size", [SMALL, LARGE], ids=["small", "large"])

VIEWS = {
    "main": [],
    "outliers": ["2", "s"],
    "latency": ["3"],
    "top": ["escape", "4", "down"],
    "host": ["5"],
    "disks": ["down", "6"],
    "net": ["7"],
    "cores": ["8"],
    "gauges": ["9"],
    "details": ["enter"],
    "sources": ["i"],
    "help": ["question_mark"],
    "dump_form": ["D", "tab"],
}


@pytest.fixture
def looks_the_same(snap_compare):
    def compare(state, keys, size):
        async def press_and_wait(pilot):
            await pilot.press(*keys)
            state.jobs.wait()
            await pilot.app.redraw()
            await pilot.pause()

        return snap_compare(LagscopeApp(state), terminal_size=size, run_before=press_and_wait)

    return compare


@at_two_sizes
@pytest.mark.parametrize("view", VIEWS)
def test_view(looks_the_same, view, size):
    assert looks_the_same(state_of(MadeUp()), VIEWS[view], size)


@at_two_sizes
def test_servers(looks_the_same, size):
    assert looks_the_same(state_of(two_servers()), ["down"], size)


def test_following_a_buffered_log_alone(looks_the_same):
    session = MadeUp(access_log(end=END - 12, buffer_s=30), live=True)
    session.engine.extend_charts(START, END)
    assert looks_the_same(state_of(session), [], SMALL)


def test_enlarged_pane(looks_the_same):
    assert looks_the_same(state_of(MadeUp()), ["tab", "tab", "tab", "z", "plus"], SMALL)


def test_ascii_without_colour(looks_the_same, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert looks_the_same(state_of(MadeUp(), ascii=True), [], SMALL)
