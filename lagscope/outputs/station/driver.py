"""Keeps the board showing the latest complete second, through unplugging and replugging."""

import errno
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from itertools import count
from math import inf
from threading import Event, Thread
from typing import NamedTuple, TypeVar

from lagscope.analysis.figures import Second, Seconds
from lagscope.analysis.gauges import weather_of
from lagscope.collector.sink import Sink
from lagscope.model.observations import Observation, Origin, Source
from lagscope.model.outliers import Outlier
from lagscope.outputs.station.board import Board, NotABoard, Pin, Refused
from lagscope.outputs.station.display import BEAT_S, Frame, blank_frame, frame_of
from lagscope.outputs.station.wiring import Wiring

# One second of alarm is easily missed by someone who is looking elsewhere.
ALARM_HOLDS_S = 10
_BEATS_PER_CHECK = 8
_BEATS_TO_REST = 2  # for a servo to get back to zero
_STRANGER_PATIENCE = 30  # times the usual pause: another device is not to be pestered
_REMEDIES: Mapping[int | None, str] = {
    errno.ENOENT: "plug the board in; lagscope doctor lists likely ports",
    errno.EACCES: "join the group that owns the port, often dialout",
    errno.EAGAIN: "another program has the port",
}
_Value = TypeVar("_Value")


class Pace(NamedTuple):
    beat_s: float = BEAT_S
    reply_s: float = 1
    retry_s: float = 2
    clock: Callable[[], float] = time.monotonic


_REAL_PACE = Pace()


class _Latest(NamedTuple):
    second: Second | None  # None: its access log told nothing
    arrived: float
    alarm: bool


class Station(Sink):
    """Only its own thread touches the port, and only from the first tick on."""

    name = "the station"
    wants_seconds = wants_outliers = True

    def __init__(
        self, port: str, wiring: Wiring, warn: Callable[[str], None], pace: Pace = _REAL_PACE
    ) -> None:
        self._port = port
        self._wiring = wiring
        self._warn = warn
        self._pace = pace
        self._sources: dict[Origin, Source] = {}
        self._alarm_until: dict[str, float] = {}
        self._latest: Mapping[str, _Latest] = {}  # replaced whole, so it needs no lock
        self._ongoing: Sequence[Outlier] = ()
        self._trouble = ""
        self._closing = Event()
        self._thread = Thread(target=self._keep_connecting, name="station", daemon=True)

    def observed(self, observations: Sequence[Observation]) -> None:
        self._sources.update((each.origin, each) for each in observations if type(each) is Source)

    def settled(self, servers: Sequence[Seconds]) -> None:
        self.show([each.second(epoch) for each in servers for epoch in each.span[-ALARM_HOLDS_S:]])

    def lasting(self, outliers: Sequence[Outlier]) -> None:
        self._ongoing = outliers

    def show(self, seconds: Sequence[Second]) -> None:
        latest = dict(self._latest)
        for second in seconds:
            if self._wiring.server in (None, second.server):
                ongoing = [each for each in self._ongoing if each.server == second.server]
                if weather_of(second, 0, self._wiring.gauges, ongoing).alarm:
                    self._alarm_until[second.server] = second.epoch + ALARM_HOLDS_S
                alarm = second.epoch < self._alarm_until.get(second.server, -inf)
                known = None if self._is_blind(second) else second
                latest[second.server] = _Latest(known, self._pace.clock(), alarm)
        self._latest = latest

    def ticked(self, now: float) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.ident is not None:
            self._thread.join(5 * self._pace.reply_s)

    def _is_blind(self, second: Second) -> bool:
        logs = [
            source
            for source in self._sources.values()
            if source.origin.server == second.server and source.kind in ("access", "unknown")
        ]
        return bool(logs) and ("ops" not in second.figures or all(log.waiting for log in logs))

    def _frame(self, beat: int) -> Frame:
        weathers, alarm = [], False
        for latest in self._latest.values():
            age_s = self._pace.clock() - latest.arrived
            weathers.append(weather_of(latest.second, age_s, self._wiring.gauges))
            alarm |= latest.alarm and not weathers[-1].stale
        return frame_of(self._wiring, weathers, alarm, beat)

    def _keep_connecting(self) -> None:
        pause_s = 0.0
        while not self._closing.wait(pause_s):
            pause_s = self._pace.retry_s
            try:
                with closing(Board(self._port, self._pace.reply_s)) as board:
                    self._drive(board)
            except (OSError, Refused) as error:
                if isinstance(error, NotABoard):
                    pause_s *= _STRANGER_PATIENCE
                if (trouble := _explained(error)) != self._trouble:
                    self._tell(f"{trouble}; still trying")
                    self._trouble = trouble

    def _drive(self, board: Board) -> None:
        board.reset()
        if self._trouble:
            self._tell("connected")
            self._trouble = ""
        panel = _Panel(board, self._wiring.pins, self._tell)
        for beat in count():
            panel.show(self._frame(beat))
            if beat % _BEATS_PER_CHECK == 0:
                board.synchronise()  # a steady picture would not notice an unplugged board
            if self._closing.wait(self._pace.beat_s):
                break
        # The board keeps its outputs after we exit, and a needle left standing would look current.
        with suppress(OSError, Refused):
            panel.show(blank_frame(self._wiring))
            time.sleep(_BEATS_TO_REST * self._pace.beat_s if self._wiring.servos else 0)
            board.reset()  # before firmware 1.4.2 nothing else stops a servo

    def _tell(self, text: str) -> None:
        self._warn(f"station on {self._port}: {text}")


class _Panel:
    """The pins of one connection. It sends only what changes, and does without refused pins."""

    def __init__(self, board: Board, pins: Sequence[Pin], tell: Callable[[str], None]) -> None:
        self._board = board
        self._tell = tell
        self._shown: dict[Pin, object] = {}
        self._refused: set[Pin] = set()
        self._send(lambda pin, _: board.make_output(pin), dict.fromkeys(pins, "output"))

    def show(self, frame: Frame) -> None:
        self._send(self._board.write, frame.lamps)
        self._send(self._board.point, frame.servos)

    def _send(self, command: Callable[[Pin, _Value], None], values: Mapping[Pin, _Value]) -> None:
        for pin, value in values.items():
            if pin not in self._refused and self._shown.get(pin) != value:
                try:
                    command(pin, value)
                except Refused as refusal:
                    self._refused.add(pin)
                    self._tell(f"pin {pin} is left out: {refusal}")
                self._shown[pin] = value


def _explained(error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number in _REMEDIES:
        return f"{os.strerror(number or 0)}: {_REMEDIES[number]}"
    return str(error)
