"""The serial protocol of the USB Bit Whacker's Firmware D, versions 1.1 to 1.4."""

import re
import termios
from typing import NamedTuple

import serial

_BANNER = re.compile(rb"UBW FW D\D*(\d+(?:\.\d+)+)")
_HAS_PIN_COMMANDS = (1, 2)
_ACKNOWLEDGES = (1, 4)  # 1.3 seems to as well, but its errors have no known form
_HAS_SERVOS = (1, 4)
_OVERRUNS = (b"!2", b"!3")
_LONGEST_PULSE = 11_890
_LONGEST_LINE = 200
# Something else may have talked to the port first, and left half a command behind.
_GREETINGS = 3
_STRAY_LINES = 8


class Pin(NamedTuple):
    port: str
    bit: int

    def __str__(self) -> str:
        return f"{self.port}{self.bit}"


_FIRMWARE_LED = Pin("C", 0)


class LostBoard(OSError):
    """It is silent or out of step. Connecting again may help."""


class NotABoard(OSError):
    """Some other device answered."""


class Refused(Exception):
    """The board is well, but will not do this."""


class Board:
    """An open port on which `V` was answered. Any `OSError` means that it has to be reopened."""

    def __init__(self, path: str, timeout_s: float) -> None:
        try:
            self._port = serial.Serial(
                path, 9600, timeout=timeout_s, write_timeout=timeout_s, exclusive=True
            )
        except termios.error as error:  # unplugged while being set up
            raise LostBoard(*error.args) from None
        self._outputs = {_FIRMWARE_LED}
        self._high: set[Pin] = set()
        try:
            self._banner, self.version = self._greet()
        except OSError:
            self.close()
            raise

    def reset(self) -> None:
        """Every pin an input, servos off, and `OK` replies on, whoever had the board before."""
        self._command("R")

    def make_output(self, pin: Pin) -> None:
        if self.version >= _HAS_PIN_COMMANDS:
            self._command(f"PD,{pin.port},{pin.bit},0")
            return
        if pin.port not in "ABC":
            raise Refused("firmware 1.1 has ports A to C only")
        self._outputs.add(pin)
        directions = ",".join(str(255 - byte) for byte in _port_bytes(self._outputs))
        try:
            self._command(f"C,{directions},0")
        except Refused:  # the count of analog inputs may be as new as the inputs themselves
            self._command(f"C,{directions}")

    def write(self, pin: Pin, high: bool) -> None:
        if self.version >= _HAS_PIN_COMMANDS:
            self._command(f"PO,{pin.port},{pin.bit},{high:d}")
            return
        self._high = self._high | {pin} if high else self._high - {pin}
        self._command("O," + ",".join(map(str, _port_bytes(self._high))))

    def point(self, pin: Pin, travel: float) -> None:
        """Turn a servo to a share of its travel."""
        if self.version < _HAS_SERVOS:
            raise Refused("a servo needs firmware 1.4")
        pulse = 1 + round(travel * (_LONGEST_PULSE - 1))  # 0 would switch it off
        self._command(f"RC,{pin.port},{pin.bit},{pulse}")

    def synchronise(self) -> bytes:
        """Ask for the version, and return whatever the board still had to say before it."""
        self._port.write(b"V\r")
        before = b""
        for _ in range(_STRAY_LINES):
            line = self._line()
            if _BANNER.search(line):
                return before + line.replace(self._banner, b"")
            before += line
        raise LostBoard("it keeps talking unasked")

    def close(self) -> None:
        self._port.close()

    def _greet(self) -> tuple[bytes, tuple[int, ...]]:
        line = b""
        for _ in range(_GREETINGS):
            self._port.read(self._port.in_waiting)
            self._port.write(b"V\r")
            if found := _BANNER.search(line := self._line()):
                return line, tuple(map(int, found[1].split(b".")))
        raise NotABoard(f"it is not a USB Bit Whacker: V was answered with {_quoted(line)}")

    def _command(self, command: str) -> None:
        self._port.write(command.encode() + b"\r")
        if self.version < _ACKNOWLEDGES:
            complaint = self.synchronise().replace(b"OK", b"")
        elif (reply := self._line()) == b"OK":
            return
        else:
            complaint = reply
            # One command can get two lines in reply. If an OK still follows, the complaint was
            # about another.
            if b"OK" in self.synchronise():
                return
        if complaint.startswith(_OVERRUNS):
            raise LostBoard("its buffer overran")
        if complaint:
            raise Refused(f"{command} was answered with {_quoted(complaint)}")

    def _line(self) -> bytes:
        if not (line := self._port.read_until(b"\n", _LONGEST_LINE)):
            raise LostBoard("it does not answer")
        return line.strip()


def _port_bytes(pins: set[Pin]) -> list[int]:
    return [sum(1 << pin.bit for pin in pins if pin.port == port) for port in "ABC"]


def _quoted(reply: bytes) -> str:
    return ascii(reply[:60].decode("latin-1"))
