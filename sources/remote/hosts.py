"""The other hosts of this run: connecting to them, and what their clocks say."""

import atexit
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from math import inf
from queue import Empty, SimpleQueue
from threading import Lock, Thread

from lagscope.model.errors import UsageError
from lagscope.model.inputs import Input
from lagscope.sources.remote.failures import LinkFailure
from lagscope.sources.remote.files import RemoteFiles
from lagscope.sources.remote.link import Link
from lagscope.sources.remote.lookups import FIRST_SAMPLE, STAT
from lagscope.sources.remote.paths import HOSTS, RemotePath, host_name_in

_STRAGGLERS_S = 3
_CLOSE_ENOUGH_S = 0.05
_DRIFT_S = 1
_TOOLS = {"stat": f"{STAT} /", "head": "head -c 1 /dev/null", "dd": "dd ibs=1 obs=2 count=0"}


class Host:
    def __init__(self, name: str, command: Sequence[str]) -> None:
        self.name = name
        self.command = command
        self.link = Link(name, command)
        self.files = RemoteFiles(self.link)
        self.root = RemotePath(f"{name}:")
        self.was_tried = False
        self.down_at_start = ""  # why
        self.ahead_s = 0.0  # its clock, of ours
        self.page_bytes = 4096
        self._zone: tzinfo | None = None
        self._lock = Lock()
        self._booted_at = inf
        self._has_drifted = False
        atexit.register(self.link.close)

    def get_ready(self) -> None:
        """Check its tools, and read its clock and zone, once. It may wait for the link."""
        with self._lock:
            if self._zone:
                return
            tools = (f"{command} >&2 || echo {name}" for name, command in _TOOLS.items())
            asked = ("date +%z", "readlink /etc/localtime", "getconf PAGESIZE", *tools)
            offset, zone, page, *lacking = (os.fsdecode(o).strip() for o in self.link.run(*asked))
            if lacks := ", ".join(filter(None, [*lacking, "" if offset else "date"])):
                reason = f"{self.name}: it has no working {lacks}"
                raise LinkFailure(reason, "it needs Linux with coreutils or BusyBox")
            self.page_bytes = int(page or self.page_bytes)
            self.ahead_s = self._clock_offset()
            self._zone = _zone_of(offset, zone.rpartition("zoneinfo/")[2])
            self.link.keep_alive(self._check_clock)
            if abs(self.ahead_s) >= 0.5:
                way = "ahead of" if self.ahead_s > 0 else "behind"
                self.link.warn(
                    f"{self.name}: its clock is {abs(self.ahead_s):,.1f} s {way} this machine's; "
                    "its times are corrected for that"
                )

    def on_our_clock(self, given: Input) -> Input:
        """With its stamps read in the host's zone, and moved by the offset of its clock."""
        self.get_ready()
        options = given.options
        shift_s, zone = options.shift_s - self.ahead_s, options.log_tz or self._zone
        return given._replace(options=options._replace(shift_s=shift_s, log_tz=zone))

    def read_counters(self) -> float:
        """Begin a sample, and return its time.

        That comes from the uptime, so a slow link does not matter.
        """
        asked_at = time.time()
        self.files.kernel.begin_round(foreseen=FIRST_SAMPLE if self._booted_at == inf else ())
        uptime = float(self.files.content("/proc/uptime").partition(b" ")[0] or 0)
        read_at = max(min(self._booted_at + uptime, time.time()), asked_at)
        self._booted_at = read_at - uptime
        return read_at

    def _clock_offset(self) -> float:
        """Narrow the offset down over several readings.

        For BusyBox's whole seconds, use the tick.
        """
        least, most, began = -inf, inf, time.monotonic()
        while most - least > _CLOSE_ENOUGH_S and time.monotonic() - began < 1.1:
            time.sleep(0.03 if most < inf else 0)
            low, high = self._clock_bounds()
            least, most = max(least, low), min(most, high)
        offset, doubt = (least + most) / 2, max((most - least) / 2, _CLOSE_ENOUGH_S)
        # A tiny shift would move a whole-second stamp into the second before.
        return round(offset) if abs(offset - round(offset)) <= doubt else round(offset, 2)

    def _clock_bounds(self) -> tuple[float, float]:
        asked_at = time.time()
        whole, _, nanoseconds = self.link.run("date +%s.%N")[0].strip().partition(b".")
        is_exact = nanoseconds.isdigit() and len(nanoseconds) == 9
        clock = int(whole or 0) + (int(nanoseconds) / 1e9 if is_exact else 0)
        return clock - time.time(), clock + (not is_exact) - asked_at

    def _check_clock(self) -> None:
        least, most = self._clock_bounds()
        if not (self._has_drifted or least - _DRIFT_S < self.ahead_s < most + _DRIFT_S):
            self._has_drifted = True
            self.link.warn(
                f"{self.name}: its clock has moved by {(least + most) / 2 - self.ahead_s:+,.1f} s "
                "against this machine's; start lagscope again to correct for that"
            )


def host_named(name: str, command: Sequence[str]) -> Host:
    """The same for all logs that are reached in the same way."""
    if f"{name}:" not in HOSTS:
        HOSTS[f"{name}:"] = Host(name, command)
    host = HOSTS[f"{name}:"]
    return host if host.command == command else host_named(f"{name}+", command)


def host_of(path: str) -> Host | None:
    return HOSTS.get(host_name_in(path) or "")


def on_our_clock(inputs: Sequence[Input]) -> list[Input]:
    return [host.on_our_clock(each) if (host := host_of(each.path)) else each for each in inputs]


def connect(inputs: Sequence[Input], warn: Callable[[str], None], *, following: bool) -> None:
    """All at once and without a terminal; then, in turn, those that have something to ask.

    Raises LinkFailure. When following, hosts that are merely down are tried again later, as
    long as one is up.
    """
    hosts = {each: host for each in inputs if (host := host_of(each.path))}
    places = {each.server: host for each, host in hosts.items()}
    for each, host in hosts.items():
        if places[each.server] is not host:
            raise UsageError(f"{each.server} is on two hosts: give each a name of its own")
    new = [host for host in dict.fromkeys(hosts.values()) if not host.was_tried]
    results: SimpleQueue[tuple[Host, LinkFailure | None]] = SimpleQueue()
    for host in new:
        host.was_tried, host.link.warn = True, warn
        Thread(
            target=lambda each: results.put((each, _try(each))), args=[host], daemon=True
        ).start()
    down: dict[Host, LinkFailure | None] = {h: LinkFailure(f"{h.name}: no answer") for h in new}
    ends_by = None
    with suppress(Empty):
        for _ in new:
            host, failure = results.get(timeout=ends_by and max(ends_by - time.monotonic(), 0))
            if failure and not failure.may_pass and _has_terminal():
                failure = _try(host, may_prompt=True)
            if failure and not (failure.may_pass and following):
                raise failure
            down[host] = failure
            if following and not failure:
                ends_by = time.monotonic() + _STRAGGLERS_S
    if all(down.values()) and (failure := next(iter(down.values()), None)):
        raise failure
    for host, failure in down.items():
        host.link.waits = following
        host.link.is_missed = bool(failure)
        host.down_at_start = failure.reason if failure else ""


def _try(host: Host, may_prompt: bool = False) -> LinkFailure | None:
    try:
        host.link.open(may_prompt=may_prompt)
        host.get_ready()
    except LinkFailure as failure:
        return failure
    return None


def _has_terminal() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _zone_of(offset: str, name: str) -> tzinfo:
    """By name if that fits, so that summer time is right in old logs."""
    from zoneinfo import ZoneInfo

    fixed = datetime.strptime(offset, "%z").tzinfo
    assert fixed
    with suppress(KeyError, ValueError, OSError):
        if datetime.now(named := ZoneInfo(name)).utcoffset() == fixed.utcoffset(None):
            return named
    return fixed
