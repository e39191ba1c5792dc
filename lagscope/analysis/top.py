"""Where the time goes: operations added up by a key, such as their shape or their client.

A log that is read with `ReadOptions.group_by` has that key in the place of the shape. So this
module only ever adds up shapes, whatever the key is.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lagscope.model.etimes import NS_PER_MS, Distribution, merge_tables
from lagscope.model.inputs import ALL_TIME, Window
from lagscope.model.observations import Block, Cell, Observation, Operation, Renaming, Tally
from lagscope.model.tallies import cells_of
from lagscope.parsers.access.totals import Total, totals

_PARTS_PER_MERGE = 50


class TopRow(NamedTuple):
    """Times are None where none of the operations was timed."""

    key: str | None  # None: the log did not say
    ops: int
    errors: int
    total_ms: float | None
    share_pct: float | None  # of the time that all operations took
    avg_ms: float | None
    p50_ms: float | None
    p99_ms: float | None
    peak_ms: float | None
    server_errors: int
    p95_ms: float | None
    stddev_ms: float | None
    example: Operation | None  # the slowest of those that were kept
    steps_ms: Mapping[int, float]  # `total_ms` by the start of each step, if a step was given


class _Group:
    __slots__ = ("example", "parts", "steps_ns")

    def __init__(self) -> None:
        self.parts: list[Cell | Total] = []
        self.example: Operation | None = None
        self.steps_ns: Counter[int] = Counter()

    @property
    def example_ns(self) -> int:
        return -1 if self.example is None else self.example.etime_ns or 0

    def add(self, part: Cell | Total) -> None:
        self.parts.append(part)
        if len(self.parts) > _PARTS_PER_MERGE:
            self.parts = [self.total()]

    def offer(self, example: Operation | None) -> None:
        """A recording keeps the text of only some requests, and those come first."""
        known = filter(None, (self.example, example))
        self.example = max(
            known,
            key=lambda each: (bool(each.request or each.line), each.etime_ns or 0),
            default=None,
        )

    def total(self) -> Total:
        return Total(
            sum(part.ops for part in self.parts),
            sum(part.errors for part in self.parts),
            sum(part.server_errors for part in self.parts),
            merge_tables(part.etimes for part in self.parts),
        )


class Top:
    """The totals of one server in one window. Its memory grows with the keys, not with time."""

    def __init__(self, window: Window = ALL_TIME, step_s: int | None = None) -> None:
        self.span: Window | None = None  # from the first second with an operation to the last
        self._window, self._step_s = window, step_s
        self._groups: dict[str | None, _Group] = {}
        self._folded: dict[str | None, str] = {}

    def add(self, observations: Iterable[Observation]) -> None:
        for seen in observations:
            if isinstance(seen, Block) and (block := seen.cut(*self._window)):
                self._add_block(block)
            elif isinstance(seen, Tally) and self._window.holds(seen.epoch):
                self._add_tally(seen)
            elif isinstance(seen, Renaming):
                self.fold(seen.shapes)

    def keys(self) -> list[str | None]:
        return [key for key, group in self._groups.items() if group.parts]

    def totals(self) -> dict[str | None, Total]:
        return {key: self._groups[key].total() for key in self.keys()}

    def rows(self, order: str = "total_ms") -> list[TopRow]:
        """Largest first by that field, or by key from A to Z."""
        found = self.totals()
        whole_ns = sum(total.etimes.sum_ns for total in found.values())
        rows = [_row(key, total, whole_ns, self._groups[key]) for key, total in found.items()]
        rows.sort(key=lambda row: (row.key is None, row.key))
        if order != "key":
            rows.sort(key=lambda row: (getattr(row, order) or 0, row.ops), reverse=True)
        return rows

    def _group(self, key: str | None) -> _Group:
        key = self._folded.get(key, key)
        if key not in self._groups:
            self._groups[key] = _Group()
        return self._groups[key]

    def _extend_span(self, start: int, end: int) -> None:
        known = self.span or Window(start, end)
        self.span = Window(min(known.start, start), max(known.end, end))

    def _add_tally(self, tally: Tally) -> None:
        self._extend_span(tally.epoch, tally.epoch + 1)
        for cell in cells_of(tally):
            group = self._group(cell.shape)
            group.add(cell)
            if step_s := self._step_s:
                group.steps_ns[tally.epoch // step_s * step_s] += cell.etimes.sum_ns
        for example in (*tally.slowest, *tally.examples):
            self._group(example.shape).offer(example)

    def _add_block(self, block: Block) -> None:
        self._extend_span(block.start, block.end)
        found = totals([block])
        for key, total in found.items():
            self._group(key).add(total)
        has_peak = any(self._group(k).example_ns < each.etimes.peak_ns for k, each in found.items())
        for key, at in block.slowest_examples().items() if has_peak else ():
            if block.example_etimes_ns[at] > self._group(key).example_ns:  # describing is slow
                self._group(key).offer(block.examples[at])
        if step_s := self._step_s:
            for start in {epoch // step_s * step_s for epoch in block.seconds.epoch}:
                for key, total in totals([block], start, start + step_s).items():
                    self._group(key).steps_ns[start] += total.etimes.sum_ns

    def fold(self, shapes: Mapping[str, str]) -> None:
        """Another log of the server, or a restarted recorder, may still use the old names."""
        self._folded = {old: shapes.get(new, new) for old, new in self._folded.items()}
        self._folded.update(shapes.items())
        for old in shapes:
            if group := self._groups.pop(old, None):
                folded = self._group(old)
                folded.add(group.total())
                folded.offer(group.example)
                folded.steps_ns.update(group.steps_ns)


def _row(key: str | None, total: Total, whole_ns: int, group: _Group) -> TopRow:
    etimes = Distribution([total.etimes])
    sum_ns = total.etimes.sum_ns
    return TopRow(
        key,
        total.ops,
        total.errors,
        sum_ns / NS_PER_MS if etimes.timed else None,
        100 * sum_ns / whole_ns if etimes.timed and whole_ns else None,
        etimes.average_ms,
        etimes.percentile_ms(50),
        etimes.percentile_ms(99),
        etimes.peak_ms,
        total.server_errors,
        etimes.percentile_ms(95),
        etimes.deviation_ms,
        group.example,
        {start: ns / NS_PER_MS for start, ns in sorted(group.steps_ns.items())},
    )
