"""One second while the portable executor counts in it. `native/src/second.rs` does the same."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from lagscope.model.blocks import BlockBuilder
from lagscope.model.etimes import NS_PER_MS, EtimeTable, table_of
from lagscope.model.operations import SLOTS_PER_SECOND, SLOWEST_KEPT, Cell
from lagscope.parsers.access.plan import MOST_CELLS, Pick
from lagscope.parsers.access.vocabulary import ERROR, SERVER_ERROR

_SLOT_MS = 1000 // SLOTS_PER_SECOND

# The back end, the one that failed before it, the upstream, connect and queue times, and a bit for
# each of those times that is missing.
Waits = tuple[str | None, str | None, int | None, int | None, int | None, int]
NO_WAITS: Waits = (None, None, None, None, None, 0b111)
Outcome = tuple[bool, int | None, Waits]  # whether the stamp has a fraction, and the result
_Rank = tuple[int, int]  # an operation's time, negated, and its place in the file


def _table_of(counts: Mapping[int | None, int]) -> EtimeTable:
    return table_of({ns: count for ns, count in counts.items() if ns is not None})


@lru_cache(maxsize=4096)
def _table_of_one(etime_ns: int | None) -> EtimeTable:
    """Most cells of a quiet log have a single operation."""
    return _table_of({etime_ns: 1})


class _OpenCell:
    __slots__ = ("backends", "etimes", "first_timers", "group", "pick", "result", "sums_ns")

    def __init__(self, pick: Pick, result: int | None, waits: Waits) -> None:
        self.pick = pick  # its first
        self.result, self.backends = result, waits[:2]
        self.etimes: dict[int | None, int] = {}
        self.group = pick.shape, pick.outcome & SERVER_ERROR  # each has its example
        self.first_timers, self.sums_ns = waits[2:5], [0, 0, 0]

    def closed(self, kinds: Sequence[str]) -> Cell:
        pick, counts, (upstream_ns, connect_ns, queue_ns) = self.pick, self.etimes, self.sums_ns
        ops, firsts = sum(counts.values()), self.first_timers
        return Cell(
            kinds[pick.kind],
            pick.shape,
            self.result,
            *self.backends,
            ops,
            ops if pick.outcome & ERROR else 0,
            ops if pick.outcome & SERVER_ERROR else 0,
            _table_of_one(pick.etime_ns) if ops == 1 else _table_of(counts),
            upstream_ns if firsts[0] is not None else None,
            connect_ns if firsts[1] is not None else None,
            queue_ns if firsts[2] is not None else None,
        )


class OpenSecond:
    def __init__(self, first: Pick, queue_outside: bool) -> None:
        self._queue_outside = queue_outside
        self._ops = 0
        self._cells: list[_OpenCell] = []
        self._cell_of: dict[tuple[object, ...], _OpenCell] = {}
        self._times_ms: list[int] | None = []
        self._kept = {0: first}  # by place in the file
        self._slowest: list[_Rank] = []
        self._examples: dict[tuple[str | None, int], _Rank] = {}
        self._retired: list[_Rank] = []  # the examples from before a renaming

    def count(self, pick: Pick, outcome: Outcome) -> None:
        has_fraction, result, waits = outcome
        backend, failed, upstream_ns, connect_ns, queue_ns, lacks = waits
        _, offset_ns, etime_ns, kind, flags, shape, _, _, _, _, _ = pick
        key = (kind, flags, shape, result, lacks, backend, failed)
        if not (cell := self._cell_of.get(key)):
            if len(self._cells) >= MOST_CELLS:
                key, waits = (*key[:5], None, None), (None, None, *waits[2:])
            if not (cell := self._cell_of.get(key)):
                cell = self._cell_of[key] = _OpenCell(pick, result, waits)
                self._cells.append(cell)
        cell.etimes[etime_ns] = cell.etimes.get(etime_ns, 0) + 1
        if upstream_ns or connect_ns or queue_ns:
            cell.sums_ns[0] += upstream_ns or 0
            cell.sums_ns[1] += connect_ns or 0
            cell.sums_ns[2] += queue_ns or 0
        if not has_fraction:
            self._times_ms = None
        elif self._times_ms is not None:
            self._times_ms.append(offset_ns // NS_PER_MS)
        rank, slowest, place = 1, self._slowest, self._ops
        self._ops += 1
        if etime_ns is not None:
            rank = -etime_ns - (queue_ns or 0) if self._queue_outside else -etime_ns
            if len(slowest) < SLOWEST_KEPT or -etime_ns < slowest[-1][0]:
                self._slowest = sorted([*slowest, (-etime_ns, place)])[:SLOWEST_KEPT]
                self._kept[place] = pick
        best = self._examples.get(cell.group)
        if best is None or rank < best[0]:
            self._examples[cell.group] = rank, place
            self._kept[place] = pick

    def rename(self, shapes: Mapping[str, str]) -> None:
        """What is counted from here on starts afresh, as an old name may come into use again."""

        def renamed(pick: Pick) -> Pick:
            return pick._replace(shape=shapes.get(pick.shape or "", pick.shape))

        for cell in self._cells:
            cell.pick = renamed(cell.pick)
        self._kept = {place: renamed(pick) for place, pick in self._kept.items()}
        self._retired += self._examples.values()
        self._cell_of, self._examples = {}, {}

    def close(self, builder: BlockBuilder, kinds: Sequence[str]) -> list[Pick]:
        """Adds the second to a block, and returns its examples."""
        places = {place for _, place in (*self._slowest, *self._examples.values(), *self._retired)}
        others = [self._kept[place] for place in sorted(places - {0})]
        picks = [self._kept[0], *sorted(others, key=lambda pick: -(pick.etime_ns or 0))]
        slots: list[list[int]] = [[] for _ in range(SLOTS_PER_SECOND if self._times_ms else 0)]
        for ms in self._times_ms or ():
            slots[ms // _SLOT_MS].append(ms)
        edges = [ms for slot in slots for ms in (min(slot, default=0), max(slot, default=0))]
        cells = [cell.closed(kinds) for cell in self._cells]
        builder.add(picks[0].epoch, cells, list(map(len, slots)), edges, picks)
        return picks
