"""Seven days of a busy 389-ds, fed through the real monitor, then keys pressed in the real app.

The work is done by `python -m bench.week SECONDS`, so that the memory measured is its own.
"""

import asyncio
import gc
import json
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import product
from random import Random

from bench.following import COLUMNS, ROWS
from bench.logs import ordinary_etime_ns
from bench.measuring import BenchFailed, Row, Setup, timed_once
from lagscope.cli.main import OBJECTS_BETWEEN_COLLECTIONS
from lagscope.collector.engine import Engine
from lagscope.collector.live import LiveSession, Watch
from lagscope.collector.server import RunOptions
from lagscope.model.etimes import EtimeTable, merge_tables, table_of
from lagscope.model.observations import (
    SLOTS_PER_SECOND,
    SLOWEST_KEPT,
    Coverage,
    HostSample,
    KindTally,
    Observation,
    Operation,
    Origin,
    Source,
    Tally,
)
from lagscope.model.text import duration_text
from lagscope.sources.host.sampler import HostSampler, Watched
from lagscope.tui.app import LagscopeApp
from lagscope.tui.keys import KEYS
from lagscope.tui.options import ScreenOptions
from lagscope.tui.state.screen_state import State
from screenshots.frames import frame_of

_WEEK_S = 7 * 86_400
_OPS_PER_S = {"SEARCH": 3500, "MODIFY": 1000, "BIND": 500}
_OUTLIER_EVERY_S = 600
_BATCH_S = 120
_KEYS_THAT_WRITE = {"c", "d"}
_LOG = Origin("", "access")


def seven_days(setup: Setup) -> Iterator[Row]:
    seconds = round(_WEEK_S * setup.scale)
    timing = timed_once([sys.executable, "-m", "bench.week", seconds])
    waits_ms: dict[str, float] = json.loads(timing.output)
    slowest_ms = max(waits_ms.values())
    work = f"The slowest key, after {duration_text(seconds * 1000)} at 5,000 operations/s"
    is_met = slowest_ms < 100 and timing.megabytes < 150
    yield Row(work, f"{slowest_ms:.0f} ms", timing.megabytes, target="100 ms, 150 MB", met=is_met)


class _Server:
    """Seconds as the scanner and the sampler hand them over, each in memory of its own."""

    def __init__(self) -> None:
        random = Random(7)
        self._tables = {
            kind: table_of(Counter(ordinary_etime_ns(random) for _ in range(ops)))
            for kind, ops in _OPS_PER_S.items()
        }
        self._host = _real_host_sample()

    def second(self, epoch: int) -> list[Observation]:
        kinds = {kind: _copied(table) for kind, table in self._tables.items()}
        peak_ns = self._tables["SEARCH"].peak_ns
        if epoch % _OUTLIER_EVERY_S == 0:
            peak_ns = 10**8 + epoch % 977 * 10**6
            table = merge_tables([self._tables["SEARCH"], table_of({peak_ns: 1})])
            kinds["SEARCH"] = _copied(table)
        slowest = tuple(_operation(epoch, peak_ns >> 3 * rank) for rank in range(SLOWEST_KEPT))
        slots = (sum(_OPS_PER_S.values()) // SLOTS_PER_SECOND,) * SLOTS_PER_SECOND
        means = {name: value + epoch % 7 / 100 for name, value in self._host.means.items()}
        return [
            Tally(_LOG, epoch, kinds, slots, slowest, _operation(epoch, 10**6)),
            self._host._replace(epoch=epoch, means=means, peaks=dict(self._host.peaks)),
        ]


def _copied(table: EtimeTable) -> KindTally:
    return KindTally(table.timed, 0, 0, EtimeTable(table.buckets[:], table.counts[:], *table[2:]))


def _operation(epoch: int, etime_ns: int) -> Operation:
    head = f"[01/Jan/2026:00:00:00.500000000 +0000] conn=7 op={epoch}"
    request = f'SRCH base="ou=People,dc=example,dc=com" scope=2 filter="(uid=user.{epoch})"'
    line = f"{head} RESULT err=0 tag=101 nentries=1 wtime=0.000100000 optime=0.001000000 etime="
    return Operation(
        epoch + 0.5, etime_ns, "SEARCH", line + str(etime_ns), 0, f"{head} {request}", request
    )


def _real_host_sample() -> HostSample:
    """So that there are as many series as this host would give."""
    sampler = HostSampler({"": Watched((), None)}, loopback=False)
    samples: list[HostSample] = []
    while len(samples) < 2:
        samples += [each for each in sampler.sample(time.time()) if isinstance(each, HostSample)]
        time.sleep(0.1)
    sampler.close()
    return samples[-1]


def _feed(monitor: Engine, start: int, end: int) -> None:
    server = _Server()
    monitor.add([Source(_LOG, "access", "389ds", "389-ds", etime_step_ms=1e-6, stamp_step_s=1e-9)])
    for first in range(start, end, _BATCH_S):
        until = min(first + _BATCH_S, end)
        batch = [each for epoch in range(first, until) for each in server.second(epoch)]
        monitor.add([*batch, Coverage(_LOG, first, until)])
        monitor.settle(until)
        monitor.revise(until)
        monitor.forget_old()


async def _key_waits_ms(session: LiveSession) -> dict[str, float]:
    """Each key's longest wait for its rendered frame: live, zoomed out, and at the start."""
    app = LagscopeApp(State(session, ScreenOptions()))

    async def press(key: str) -> float:
        began = time.perf_counter()
        await app.action_press(key)
        frame_of(app)
        waited_ms = 1000 * (time.perf_counter() - began)
        if app.screen.is_modal:
            await app.pop_screen()
        return waited_ms

    waits_ms = dict.fromkeys(sorted(KEYS.keys() - _KEYS_THAT_WRITE), 0.0)
    async with app.run_test(size=(COLUMNS, ROWS)) as pilot:
        for place, key in product(("l,end", "a", "home"), waits_ms):
            for each in ("1", place, key, "escape"):
                waits_ms[each] = max(waits_ms[each], await press(each))
            await pilot.pause(0)
    return waits_ms


def _main(seconds: int) -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    session = LiveSession(Watch([]), RunOptions(charts=True, outliers=True))
    end = int(time.time())
    _feed(session.engine, end - seconds, end)
    if session.snapshot.span != (end - seconds, end):
        raise BenchFailed(f"only {session.snapshot.span} was charted")
    print(json.dumps(asyncio.run(_key_waits_ms(session))))


if __name__ == "__main__":
    _main(int(sys.argv[1]))
