import socket
import sys

import pytest

from lab.processes import LOOPBACK, running, stop, wait_for
from lagscope.cli.main import main
from tests.outputs.firmware import Firmware
from tests.outputs.opendj_log import append


def test_a_slow_operation_in_the_log_sounds_the_alarm_and_exit_silences_it(tmp_path):
    log, wiring, errors = tmp_path / "access", tmp_path / "map.toml", tmp_path / "errors"
    append(log, [1])
    wiring.write_text('alarm = "B0"')
    board = Firmware(tmp_path / "ttyACM0")
    options = ["--station", board.path, "--station-map", wiring]
    command = [sys.executable, "-m", "lagscope", "watch", log, *options]
    with running(command, tmp_path / "out", errors=errors) as lagscope:
        wait_for(lambda: "plug the board in" in errors.read_text(), "the missing board's notice")
        board.plug()
        wait_for(lambda: append(log, [1, 900]) or board.lit == {"B0"}, "the alarm")
        assert stop(lagscope) == 0
    assert board.lit == set()
    board.unplug()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--station-map map.toml", "add --station"),
        ("--station tty --station-map nowhere.toml", "nowhere.toml: No such file"),
        ("--station tty --station-map map.toml", "no server is called 'ds2'"),
        ("--metrics {busy}", "Address already in use: choose another port"),
    ],
)
def test_a_gadget_that_cannot_work_ends_the_run_with_one_line(
    options, complaint, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    append(tmp_path / "access", [1])
    (tmp_path / "map.toml").write_text('server = "ds2"')
    with socket.create_server((LOOPBACK, 0)) as taken:
        typed = options.format(busy=taken.getsockname()[1]).split()
        assert main(["watch", "ds1=access", "--duration", "1s", *typed]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert complaint in err
