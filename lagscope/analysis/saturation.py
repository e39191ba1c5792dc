"""What was saturated during a part of a run."""

from statistics import fmean, median, quantiles
from typing import Literal

from lagscope.analysis.runs import Run
from lagscope.model.busy import BUSY

Limit = Literal["cpu", "core", "disk", "link", "gc", "none", "unknown"]

_GC_PCT = 25
_GC_WORTH_TELLING_PCT = 5
_THROTTLED_MS = 200
_LINK_PCT = BUSY["net_util_pct"]
_SLOWEST_LINK_BYTES = 10_000_000  # 100 Mb/s carries a little more
_ALL_CORES_FULL_PCT = 95
_BUSY_PCT = BUSY["cpu_pct"]
# Clients that wait for their answers leave gaps, so the CPU can be the limit before it is 100%
# busy.
_NEARLY_BUSY_PCT = 75
_CPU_PRESSURE_PCT = 40
_ONE_THREAD_PCT = (90, 106)
_ONE_THREAD_SPREAD_PCT = 8
_LIGHT_SERVER_PCT = 50
_LIGHT_RUN_QUEUE_MS = 150
_LONG_RUN_QUEUE_MS = 1000
_DISK_PCT = 80  # a disk that is merely busy still has room
_WAITED_FOR_DISK_PCT = 50
_IO_PRESSURE_PCT = 30
_BLOCKED_MS = 500


class Saturation:
    """What was saturated during some rows of a run, what had room, and what is not known."""

    def __init__(self, run: Run, rows: range) -> None:
        self.saturated: list[tuple[Limit, str]] = []  # with words; the likeliest limit first
        self.harmless: list[str] = []  # sentences on what was busy and did not hold it back
        self.spare: list[str] = []
        self.not_checked: list[str] = []
        self._run, self._rows = run, rows
        self._collector()  # first, since collecting also fills the cores
        self._links()
        checks = [self._processors, self._disks]
        for check in reversed(checks) if self._disk_is_likelier() else checks:
            check()

    @property
    def limit(self) -> Limit:
        if self.saturated:
            return self.saturated[0][0]
        return "unknown" if {"CPU", "disks"} & set(self.not_checked) else "none"

    def _usual(self, name: str) -> float | None:
        """The median of a host counter, if it covers these rows and is fine enough for them."""
        values = self._run.known(name, self._rows)
        fine = self._run.host_interval_s <= len(self._rows) * self._run.step_s
        return median(values) if fine and 2 * len(values) >= len(self._rows) > 0 else None

    def _disk_is_likelier(self) -> bool:
        """Choose when both seem saturated: writes keep a disk looking busy, and I/O costs CPU."""
        own = self._usual("server_cpu_pct")
        if own is not None and own < _LIGHT_SERVER_PCT:
            return True
        busy = self._usual("cpu_pct") or 0
        return busy < min(self._usual("disk_util_pct") or 0, _ALL_CORES_FULL_PCT)

    def _saturated(self, limit: Limit, words: str) -> None:
        self.saturated.append((limit, words))

    def _collector(self) -> None:
        shares = self._run.known("gc_pct", self._rows)
        if 2 * len(shares) < len(self._rows) or not shares:
            self.not_checked.append("GC")
        elif (share := fmean(shares)) >= _GC_PCT:
            self._saturated("gc", f"the JVM was stopped {share:.0f}% of the time")
        else:
            self.spare.append(f"GC {share:.{int(share < _GC_WORTH_TELLING_PCT)}f}%")

    def _links(self) -> None:
        share = self._usual("net_util_pct")
        rates = [self._usual("net_rx_bytes"), self._usual("net_tx_bytes")]
        if share is not None and share >= _LINK_PCT:
            self._saturated("link", f"a network link was {share:.0f}% full")
        elif share is not None:
            self.spare.append(f"busiest link {share:.0f}%")
        elif any(rate is None or rate > _SLOWEST_LINK_BYTES for rate in rates):
            self.not_checked.append("links")

    def _disks(self) -> None:
        if (busy := self._usual("disk_util_pct")) is None:
            self.not_checked.append("disks")
            return
        name = next((name for name, _ in self._run.disk_load.most_common(1)), "a disk")
        pressure, blocked = (
            self._usual("io_pressure_pct") or 0,
            self._usual("server_blocked_ms") or 0,
        )
        waited_for = pressure >= _IO_PRESSURE_PCT or blocked >= _BLOCKED_MS
        if busy < (_WAITED_FOR_DISK_PCT if waited_for else _DISK_PCT):
            self.spare.append(f"busiest disk {busy:.0f}%")
            return
        words = f"{name} was {busy:.0f}% busy"
        if (wait := self._usual("disk_await_ms")) is not None:
            words += f", at {wait:.3g} ms an I/O"
        if (queue := self._usual("disk_queue")) is not None:
            words += f" with {queue:.1f} in flight"
        self._saturated("disk", words)

    def _processors(self) -> None:
        if (throttled := self._usual("server_throttled_ms") or 0) >= _THROTTLED_MS:
            self._saturated(
                "cpu", f"its CPU quota held the server back {throttled:.0f} ms a second"
            )
        if (busy := self._usual("cpu_pct")) is None:
            self.not_checked.append("CPU")
            return
        own, core = self._usual("server_cpu_pct"), self._usual("core_max_pct")
        cores = self._usual("cores") or 1
        # Niced work gives way, unless it is the server's own.
        taken = max(busy - (self._usual("nice_pct") or 0), min((own or 0) / cores, busy))
        if (self._usual("server_runq_ms") or 0) >= _LONG_RUN_QUEUE_MS:
            taken = busy  # whoever has the cores, they did not give way
        pressed = (self._usual("cpu_pressure_pct") or 0) >= _CPU_PRESSURE_PCT
        if self._server_has_room(own):
            self._no_limit(busy, f"the server used {own:.0f}% of one core and hardly waited")
        elif taken < _ALL_CORES_FULL_PCT and cores > 1 and self._is_one_thread():
            self._saturated("core", f"the server used a steady {own:.0f}% of one core")
        elif taken >= (_NEARLY_BUSY_PCT if pressed else _BUSY_PCT):
            share = "" if own is None else f", {own / cores:.0f} points of that the server's"
            self._saturated("cpu", f"all cores were {busy:.0f}% busy{share}")
        elif core is not None and core >= _BUSY_PCT and busy - taken < _BUSY_PCT / cores / 2:
            self._saturated("core", f"one core was {core:.0f}% busy, and all together {busy:.0f}%")
        else:
            self._no_limit(busy, f"{busy - taken:.0f} percentage points of that were niced work")
            if core is None:
                self.not_checked.append("single cores")

    def _no_limit(self, cpu_pct: float, reason: str) -> None:
        if cpu_pct >= _BUSY_PCT:
            self.harmless.append(f"The CPU was {cpu_pct:.0f}% busy, but {reason}.")
        else:
            self.spare.append(f"CPU {cpu_pct:.0f}%")

    def _server_has_room(self, own: float | None) -> bool:
        """A server that neither uses a core nor waits for one is not short of them."""
        waiting = self._usual("server_runq_ms")
        if own is None or waiting is None or self._run.work != "ops":
            return False
        return own < _LIGHT_SERVER_PCT and waiting < _LIGHT_RUN_QUEUE_MS

    def _is_one_thread(self) -> bool:
        """A busy thread moves between cores, so that none of them need look full."""
        values = self._run.known("server_cpu_pct", self._rows)
        if len(values) < 2:
            return False
        low, middle, high = quantiles(values)
        least, most = _ONE_THREAD_PCT
        return least <= middle <= most and high - low <= _ONE_THREAD_SPREAD_PCT
