from pathlib import Path

import pytest

from lab.processes import wait_for
from lagscope.analysis.figures import Second
from lagscope.analysis.gauges import weather_of
from lagscope.model.errors import UsageError
from lagscope.model.observations import Origin, Source
from lagscope.outputs.station.board import Pin
from lagscope.outputs.station.display import frame_of
from lagscope.outputs.station.driver import ALARM_HOLDS_S, Pace, Station
from lagscope.outputs.station.wiring import BARE_BOARD, Bar, Servo, Wiring, read_wiring
from tests.outputs.firmware import Firmware

EXAMPLE = Path(__file__).parents[2] / "examples/station.toml"
BAR = tuple(Pin("B", bit) for bit in range(8))
HALF_BAR = {"B0", "B1", "B2", "B3"}
WIRING = Wiring(alarm=Pin("A", 5), bars=(Bar("peak", BAR),), servos=(Servo("cpu", Pin("A", 0)),))


def second(epoch=100, server="", **figures):
    return Second(server, epoch, {"ops": 50, "cpu_pct": 50, **figures})


class Desk:
    def __init__(self, path):
        self.path = path
        self.now = 0
        self.warnings = []
        self.board = self.station = None

    def start(self, board=None, wiring=WIRING, reply_s=30, plugged=True):
        self.board = board or Firmware(self.path)
        if plugged:
            self.board.plug()
        pace = Pace(beat_s=0.005, reply_s=reply_s, retry_s=0.01, clock=lambda: self.now)
        self.station = Station(str(self.path), wiring, self.warnings.append, pace)
        self.station.show([second(peak_ms=100)])
        self.station.ticked(0)

    def sees(self, lit):
        wait_for(lambda: self.board.lit == lit, f"{lit} to be lit", 60)

    def hears(self, words):
        wait_for(lambda: any(words in each for each in self.warnings), words, 60)

    def sees_the_walking_dot(self):
        self.board.lit_history.clear()
        dots = [{str(pin)} for pin in BAR]
        wait_for(lambda: all(dot in self.board.lit_history for dot in dots), "the dot", 60)


@pytest.fixture
def desk(tmp_path):
    desk = Desk(tmp_path / "ttyACM0")
    yield desk
    desk.station.close()
    desk.board.unplug()


def test_the_board_is_confirmed_first_and_then_shows_the_latest_second(desk):
    desk.start()
    desk.sees(HALF_BAR)
    assert desk.board.commands[0] == "V"
    wait_for(lambda: desk.board.servos == {"A0": 5945}, "the needle at mid travel")
    desk.station.show([second(101, peak_ms=10, cpu_pct=0)])
    desk.sees({"B0", "B1"})
    wait_for(lambda: desk.board.servos == {"A0": 1}, "the needle at rest, yet powered")
    assert desk.board.errors == desk.warnings == []


def test_an_alarm_is_held_long_enough_to_be_noticed(desk):
    desk.start()
    desk.station.show([second(101, peak_ms=900), second(102, peak_ms=100)])
    desk.sees(HALF_BAR | {"A5"})
    desk.station.show([second(101 + ALARM_HOLDS_S, peak_ms=100)])
    desk.sees(HALF_BAR)


def test_when_seconds_stop_coming_the_outputs_keep_moving(desk):
    desk.start()
    desk.sees(HALF_BAR)
    desk.now = 6
    desk.sees_the_walking_dot()
    assert {4757, 7134} <= set(desk.board.pulses)


def test_a_log_that_has_gone_is_not_shown_as_an_idle_server(desk):
    desk.start()
    desk.station.observed([Source(Origin("", "access"), "access", waiting="it does not exist")])
    desk.station.show([second(101, ops=0)])
    desk.sees_the_walking_dot()


@pytest.mark.parametrize(("server", "lit"), [(None, HALF_BAR), ("b", {"B0", "B1"})])
def test_the_worst_server_is_shown_unless_one_is_named(desk, server, lit):
    desk.start(wiring=WIRING._replace(server=server))
    desk.station.show([second(101, "", ops=0), second(101, "a", peak_ms=100)])
    desk.station.show([second(101, "b", peak_ms=10)])
    desk.sees(lit)


def test_the_bare_boards_led_tells_calm_stale_and_alarm_apart():
    def lit_beats(weather):
        frames = (frame_of(BARE_BOARD, [weather], weather.alarm, beat) for beat in range(16))
        return sum(frame.lamps[Pin("C", 1)] for frame in frames)

    assert lit_beats(weather_of(second(peak_ms=1))) == 1
    assert lit_beats(weather_of(None)) == 8
    assert lit_beats(weather_of(second(peak_ms=900))) == 16


@pytest.mark.parametrize("version", ["1.1", "1.4.1"])
def test_exit_clears_the_outputs(desk, version):
    desk.start(Firmware(desk.path, version))
    desk.sees(HALF_BAR)
    desk.station.close()
    assert (desk.board.high, desk.board.outputs, desk.board.servos) == (set(), set(), {})
    assert desk.board.pulses[-1:] in ([], [1])


@pytest.mark.parametrize("version", ["1.1", "1.2", "1.3"])
def test_old_firmware_gets_its_lamps_and_the_user_hears_why_the_servo_is_still(desk, version):
    desk.start(Firmware(desk.path, version))
    desk.sees(HALF_BAR)
    desk.hears("pin A0 is left out: a servo needs firmware 1.4")
    assert desk.board.errors == []


def test_a_board_as_another_program_left_it_is_recognised(desk):
    board = Firmware(desk.path, "1.4.9", banner="Acme UBW FW D Bersion {} (modified)")
    board.leftover, board.acknowledges = "AT", False
    desk.start(board)
    desk.sees(HALF_BAR)
    assert board.commands[:3] == ["ATV", "V", "R"]


def test_a_refused_pin_is_reported_once_and_the_rest_carry_on(desk):
    desk.start(wiring=WIRING._replace(status=Pin("D", 0)))
    desk.sees(HALF_BAR)
    [warning] = desk.warnings
    assert "pin D0 is left out: PD,D,0,0 was answered with '!6" in warning


@pytest.mark.parametrize("reply", ["OK\r\n!7 Err: Extra parmater\r\n", "!3 Err: RX overrun\r\n"])
def test_a_passing_error_costs_no_pin(desk, reply):
    board = Firmware(desk.path)
    board.scripted["PD,B,1,0"] = reply
    desk.start(board)
    desk.sees(HALF_BAR)
    assert not board.scripted
    assert not any("left out" in warning for warning in desk.warnings)


def test_another_device_is_sent_nothing_but_v(desk):
    desk.start(Firmware(desk.path, banner="\x1b[2JERROR"))
    desk.hears(r"not a USB Bit Whacker: V was answered with '\x1b[2JERROR'")
    desk.station.close()
    assert set(desk.board.commands) == {"V"}


def test_a_silent_board_is_only_asked_for_its_version_until_it_answers(desk):
    board = Firmware(desk.path)
    board.silent = True
    desk.start(board, reply_s=0.2)
    wait_for(lambda: len(board.commands) >= 3, "several attempts")
    assert set(board.commands) == {"V"}
    assert desk.warnings == [f"station on {desk.path}: it does not answer; still trying"]
    board.silent = False
    desk.sees(HALF_BAR)


def test_plugging_in_late_unplugging_and_replugging(desk):
    desk.start(plugged=False)
    for _ in range(2):
        desk.hears("plug the board in")
        desk.board.plug()
        desk.sees(HALF_BAR)
        assert desk.warnings[-1].endswith("connected")
        desk.warnings.clear()
        desk.board.unplug()
        desk.station.show([second(101, peak_ms=100)])


def test_a_file_named_by_mistake_is_not_written_to(desk):
    desk.path.write_text("precious")
    desk.start(plugged=False)
    desk.hears("still trying")
    assert desk.path.read_text() == "precious"


def test_the_example_map_works_on_a_28_pin_board(desk):
    desk.start(wiring=read_wiring(EXAMPLE)._replace(status=None))
    desk.station.show([second(101, ops=20_000, avg_ms=0.1, peak_ms=1, gc_pct=20, cpu_pct=0)])
    desk.sees({"A3", "A4"})
    wait_for(lambda: desk.board.servos == {"A0": 11_890, "A1": 1, "A2": 11_890}, "the needles")
    assert desk.board.errors == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("status = ", "line 1|end of document"),
        ('status = "C2"', "'C2' is not a free pin"),
        ('status = "B0"\nalarm = "b0"', "pin B0 is used 2 times"),
        ('alram = "B0"', "cannot have 'alram'"),
        ('[bar]\ngauge = "gc"', "bar must be a list"),
        ('[[bar]]\ngauge = "gc"', "needs pins"),
        ('[[needle]]\ngauge = "rain"\npin = "A0"', "no gauge 'rain'"),
        ("[gauges]\npeak = 5", "must be a table"),
        ('[gauges.gc]\nhigh = "9"', "high must be a number"),
        ("[gauges.gc]\nhigh = 0", "make low less than high"),
        ("[gauges.peak]\nlow = 0", "raise low above 0"),
    ],
)
def test_a_faulty_map_is_explained(tmp_path, text, complaint):
    (path := tmp_path / "map.toml").write_text(text)
    with pytest.raises(UsageError, match=f"map.toml: .*({complaint})"):
        read_wiring(path)
