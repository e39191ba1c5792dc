"""The Rust kernel behind the executor's interface."""

from array import array

from lagscope.model.etimes import BUCKET_FLOORS_NS, EtimeTable
from lagscope.parsers.access._kernel import Kernel
from lagscope.parsers.access.plan import KindCounts, Resolve, ScanPlan, Second, Unmatched
from lagscope.parsers.access.program import program_of


class NativeExecutor:
    def __init__(self, plan: ScanPlan, threads: int) -> None:
        self._kernel = Kernel(program_of(plan), BUCKET_FLOORS_NS, threads)

    @property
    def forgotten(self) -> int:
        return self._kernel.forgotten

    def set_unit(self, unit_ns: int) -> None:
        self._kernel.set_unit(unit_ns)

    def feed(self, lines: bytes | memoryview, resolve: Resolve, unmatched: Unmatched) -> None:
        self._kernel.feed(lines, resolve, unmatched)

    def drain(self, held_from: int, held_to: int) -> list[Second]:
        return [
            (epoch, [_kind_counts(*cell) for cell in cells], slots, slowest, first)
            for epoch, cells, slots, slowest, first in self._kernel.drain(held_from, held_to)
        ]


def _kind_counts(
    kind: int, ops: int, errors: int, server_errors: int, buckets: bytes, counts: bytes, *sums: int
) -> KindCounts:
    etimes = EtimeTable._make((array("H", buckets), array("I", counts), *sums))
    return kind, ops, errors, server_errors, etimes
