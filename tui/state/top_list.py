"""Where the time went in one range, against the range before it. Counted in the background."""

from collections.abc import Mapping
from itertools import pairwise
from math import ceil
from typing import NamedTuple, get_args

from lagscope.analysis.top import TopRow
from lagscope.collector.session import Session
from lagscope.collector.top import top_of
from lagscope.model.inputs import GroupKey, Window
from lagscope.model.operations import OTHER_SHAPE
from lagscope.model.where import Where, condition_for
from lagscope.tui.state.jobs import Jobs

SPARK_CELLS = 24
# By the heading that a click sorts on.
ORDERS: Mapping[str, str] = {
    "total": "total_ms",
    "count": "ops",
    "errors": "errors",
    "p50": "p50_ms",
    "p99": "p99_ms",
    "peak": "peak_ms",
}
_KEYS: tuple[GroupKey, ...] = get_args(GroupKey)
_JOB = "top"


class Counted(NamedTuple):
    rows: list[TopRow]
    before: Mapping[str | None, TopRow] = {}  # empty if nothing is known of that time
    caveat: str = ""


class TopList:
    def __init__(self, session: Session, jobs: Jobs) -> None:
        self.by: GroupKey = "shape"
        self.order = "total"
        self.window: Window | None = None
        self.counted: Counted | None = None
        self.place = 0
        self.by_median = False  # a lasting slowdown, which any spike before it would hide in a mean
        self._session = session
        self._jobs = jobs

    @property
    def step_s(self) -> int:
        return ceil((self.window.end - self.window.start) / SPARK_CELLS) if self.window else 1

    @property
    def rows(self) -> list[TopRow]:
        return self.counted.rows if self.counted else []

    @property
    def condition(self) -> str:
        """The one that selects the picked row, if there is one."""
        key = self.rows[self.place].key if self.rows else None
        return "" if key is None or key == OTHER_SHAPE else condition_for(self.by, key)

    def forget(self) -> None:
        self.window, self.counted, self.place = None, None, 0

    def step(self, rows: int) -> None:
        self.place = max(0, min(self.place + rows, len(self.rows) - 1))

    def next_key(self) -> None:
        self.by = _KEYS[(_KEYS.index(self.by) + 1) % len(_KEYS)]
        self.forget()

    def next_order(self) -> None:
        names = list(ORDERS)
        self.sort_by(dict(pairwise(names)).get(self.order, names[0]))

    def sort_by(self, heading: str) -> None:
        self.order, self.place = heading if heading in (*ORDERS, "change", self.by) else "total", 0
        if self.order in ORDERS:
            self.rows.sort(key=lambda row: -(getattr(row, ORDERS[self.order]) or 0))
        elif self.order == "change":
            self.rows.sort(key=lambda row: -(self.change(row) or 0))
        else:
            self.rows.sort(key=lambda row: row.key or "")

    def change(self, row: TopRow) -> float | None:
        """How many times as long it takes as in the time before."""
        before = self.counted.before.get(row.key) if self.counted else None
        now, then = (it and (it.p50_ms if self.by_median else it.avg_ms) for it in (row, before))
        return now / then if now and then else None

    def count(self, server: str, window: Window, where: Where | None) -> None:
        """Once, until `forget`: the rows must hold still while time moves on."""
        if self.window is not None or self._jobs.is_running(_JOB):
            return
        self.window = window
        session, by, step_s = self._session, self.by, self.step_s

        def work() -> Counted:
            top, caveat = top_of(session, server, window, by, where, step_s)
            earlier = Window(2 * window.start - window.end, window.start)
            before, _ = top_of(session, server, earlier, by, where)
            return Counted(top.rows(), {row.key: row for row in before.rows()}, caveat)

        def done(counted: Counted) -> None:
            if self.window is window:
                self.counted = counted
                self.sort_by(self.order)

        self._jobs.start(_JOB, work, done, lambda reason: done(Counted([], caveat=reason)))
