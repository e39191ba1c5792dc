"""Firmware D of the USB Bit Whacker as documented, behind a pseudo-terminal."""

import os
import select
import tty
from threading import Event, Lock, Thread

_SINCE = {"V": 1.1, "R": 1.1, "C": 1.1, "O": 1.1, "PD": 1.2, "PO": 1.2, "RC": 1.4}
_PIN = (range(3), range(8))
_ARGUMENTS = {
    "V": (),
    "R": (),
    "C": (range(256), range(256), range(256), range(13)),
    "O": (range(256), range(256), range(256)),
    "PD": (*_PIN, range(2)),
    "PO": (*_PIN, range(2)),
    "RC": (*_PIN, range(11_891)),
}


class Firmware:
    """`path` is a symlink that comes and goes, as /dev/ttyACM0 does."""

    def __init__(self, path, version="1.4.3", banner="UBW FW D Version {}"):
        self.path = path
        self.version = version
        self.banner = banner.format(version)
        self.silent = False
        self.scripted = {}  # a command, and the one reply that it gets in place of its own
        self.leftover = ""  # in the receive buffer when the port is opened
        self.acknowledges = True
        self.commands = []
        self.errors = []
        self.pulses = []  # every servo value ever set
        self.lit_history = []
        self._lock = Lock()
        self._thread = None
        self._power_on()

    @property
    def lit(self):
        with self._lock:
            return self.high & self.outputs

    def plug(self):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self._unplugged = Event()
        self._thread = Thread(target=self._serve, daemon=True)
        self._thread.start()
        self.path.symlink_to(os.ttyname(self._slave))

    def unplug(self):
        if self._thread:
            self.path.unlink()
            self._unplugged.set()
            self._thread.join()
            self._thread = None
            os.close(self._master)
            os.close(self._slave)
            self._power_on()

    def _power_on(self):
        self.outputs, self.high, self.servos = set(), set(), {}

    def _serve(self):
        pending = self.leftover
        while not self._unplugged.is_set():
            if select.select([self._master], [], [], 0.02)[0]:
                *lines, pending = (pending + os.read(self._master, 64).decode()).split("\r")
                for line in lines:
                    with self._lock:
                        self.commands.append(line)
                        reply = "" if self.silent else self._answer(line)
                        self.lit_history.append(self.high & self.outputs)
                    os.write(self._master, reply.encode())

    def _answer(self, line):
        name, *words = line.upper().split(",")
        generation = float(self.version[:3])
        if _SINCE.get(name, 9) > generation:
            return self._error("!8 Err: Unknown command")
        if len(words) < len(_ARGUMENTS[name]):
            return self._error("!4 Err: Missing parameter(s)")
        numbers = [ord(word) - ord("A") if word.isalpha() else int(word) for word in words]
        if any(each not in span for each, span in zip(numbers, _ARGUMENTS[name], strict=False)):
            return self._error("!6 Err: Invalid paramter value")
        self._run(name, numbers)
        if line in self.scripted:
            return self.scripted.pop(line)
        if name == "V":
            return self.banner + "\r\n"
        return "OK\r\n" if generation >= 1.3 and self.acknowledges else ""

    def _error(self, text):
        self.errors.append(text)
        return text + "\r\n" if self.version >= "1.4" else "?"

    def _run(self, name, numbers):
        if name == "R":
            self._power_on()
            self.acknowledges = True
        elif name == "C":
            self.outputs = _pins_set(255 - byte for byte in numbers[:3])
        elif name == "O":
            self.high = _pins_set(numbers)
        elif name != "V":
            pin, value = f"{'ABC'[numbers[0]]}{numbers[1]}", numbers[2]
            if name == "PD":
                self.outputs = self.outputs - {pin} if value else self.outputs | {pin}
            elif name == "PO":
                self.high = self.high | {pin} if value else self.high - {pin}
            elif pin in self.outputs:
                self.servos[pin] = value
                self.pulses.append(value)


def _pins_set(port_bytes):
    ports = zip("ABC", port_bytes, strict=True)
    return {f"{port}{bit}" for port, byte in ports for bit in range(8) if byte >> bit & 1}
