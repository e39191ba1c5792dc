"""Who asked for what, and where the server's time went."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from lagscope.model.etimes import NS_PER_MS
from lagscope.model.observations import Operation, Tally

MOST_OPERATIONS = 500_000
MOST_NAMES = 5000
_LONGEST_NAME = 300


@dataclass(slots=True)
class Share:
    name: str | None  # None: the log did not say
    is_rest: bool = False  # all the names that came after the table was full
    ops: int = 0
    timed: int = 0
    sum_ns: int = 0
    peak_ns: int = 0

    @property
    def average_ms(self) -> float | None:
        return self.sum_ns / self.timed / NS_PER_MS if self.timed else None

    @property
    def peak_ms(self) -> float | None:
        return self.peak_ns / NS_PER_MS if self.timed else None

    def add(self, ops: int, timed: int, sum_ns: int, peak_ns: int) -> None:
        self.ops += ops
        self.timed += timed
        self.sum_ns += sum_ns
        self.peak_ns = max(self.peak_ns, peak_ns)


class Breakdown(NamedTuple):
    """Each list has the most time first, and accounts for every operation counted."""

    kinds: list[Share]
    clients: list[Share]
    shapes: list[Share]
    cut_at: float | None = None  # where counting stopped, if there were too many operations


class _Shares:
    def __init__(self) -> None:
        self._named: dict[str | None, Share] = {}
        self._rest = Share(None, is_rest=True)

    def of(self, name: str | None) -> Share:
        name = name and name[:_LONGEST_NAME]
        if name not in self._named:
            if len(self._named) >= MOST_NAMES:
                return self._rest
            self._named[name] = Share(name)
        return self._named[name]

    def ranked(self) -> list[Share]:
        shares = [each for each in (*self._named.values(), self._rest) if each.ops]
        return sorted(shares, key=lambda each: (-each.sum_ns, -each.ops, each.name or ""))


def break_down(operations: Iterable[Operation], limit: int = MOST_OPERATIONS) -> Breakdown:
    kinds, clients, shapes = _Shares(), _Shares(), _Shares()
    remaining = iter(operations)
    for operation in islice(remaining, limit):
        etime_ns = operation.etime_ns or 0
        amounts = (1, int(operation.etime_ns is not None), etime_ns, etime_ns)
        kinds.of(operation.kind).add(*amounts)
        clients.of(operation.client).add(*amounts)
        shapes.of(operation.shape).add(*amounts)
    left_out = next(remaining, None)
    cut_at = left_out.end if left_out else None
    return Breakdown(kinds.ranked(), clients.ranked(), shapes.ranked(), cut_at)


def break_down_tallies(tallies: Iterable[Tally]) -> Breakdown:
    """Without the raw lines, only the kind of operation is known."""
    kinds = _Shares()
    for tally in tallies:
        for name, kind in tally.kinds.items():
            etimes = kind.etimes
            kinds.of(name).add(kind.ops, etimes.timed, etimes.sum_ns, etimes.peak_ns)
    return Breakdown(kinds.ranked(), [], [])
