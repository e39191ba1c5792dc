"""One server's operations, kept as blocks of columns and read as a tally for each second."""

from bisect import bisect_right, insort
from collections.abc import Iterator, Mapping
from copy import copy
from functools import reduce
from itertools import count
from math import ceil
from operator import attrgetter
from typing import Any, NamedTuple

from lagscope.model.blocks import Block, block_of
from lagscope.model.operations import Operation, Origin, Renaming, Tally
from lagscope.model.tallies import merge_tallies, ops_of

_TALLIES_CACHED = 1000


def filled_seconds(by_second: Mapping[int, object], start: float, end: float) -> list[int]:
    """The keys from `start` up to `end`, in order. A long gap does not make it slower."""
    keys = by_second.keys()
    if end - start > len(keys):
        return sorted([epoch for epoch in keys if start <= epoch < end])
    return list(filter(keys.__contains__, range(ceil(start), ceil(end))))


def drop_before(by_second: dict[int, Any], epoch: int) -> None:
    kept = {key: by_second[key] for key in by_second if key >= epoch}
    by_second.clear()
    by_second.update(kept)


class _Filed(NamedTuple):
    arrival: int
    start: int
    end: int
    block: Block


_END = attrgetter("end")


class Tallies(Mapping[int, Tally]):
    """Each second's tally, made on demand: it costs a hundred times more than its columns."""

    def __init__(self) -> None:
        self.ops: dict[int, int] = {}
        self._blocks: list[_Filed] = []  # by their ends
        self._arrivals = count()
        self._unpacked: dict[Origin, list[Tally]] = {}  # given as tallies, and in no block yet
        self._given: dict[int, Tally] = {}  # the seconds that came as tallies alone
        self._made: dict[int, Tally] = {}

    def __copy__(self) -> "Tallies":
        self._pack()
        twin = Tallies()
        for name in ("ops", "_blocks", "_given", "_made"):
            setattr(twin, name, copy(getattr(self, name)))
        return twin

    def __len__(self) -> int:
        return len(self.ops)

    def __iter__(self) -> Iterator[int]:
        return iter(self.ops)

    def __contains__(self, epoch: object) -> bool:
        return epoch in self.ops

    def keys(self) -> Any:
        return self.ops.keys()

    def __getitem__(self, epoch: int) -> Tally:
        if tally := self._given.get(epoch) or self._made.get(epoch):
            return tally
        if epoch not in self.ops:
            raise KeyError(epoch)
        if len(self._made) >= _TALLIES_CACHED:
            self._made = {}
        tally = reduce(merge_tallies, (block.tally(at) for block, at in self._places(epoch)))
        self._made[epoch] = tally
        return tally

    def slots(self, epoch: int) -> tuple[int, ...]:
        """Those of that second's tally, without the cost of making it."""
        parts = [block.slots_in(at) for block, at in self._places(epoch)]
        return tuple(map(sum, zip(*parts, strict=False)))

    def first(self, epoch: int) -> Operation | None:
        """As in that second's tally, which would describe all its other examples too."""
        if given := self._given.get(epoch):
            return given.first
        kept = (block.examples_in(at) for block, at in self._places(epoch))
        return next((each[0] for each in kept if each), None)

    def blocks_between(self, start: float, end: float) -> list[Block]:
        """Those that reach into these seconds, in order of arrival."""
        self._pack()
        later = self._blocks[bisect_right(self._blocks, start, key=_END) :]
        return [each.block for each in sorted(each for each in later if each.start < end)]

    def add_block(self, block: Block) -> None:
        self._pack()
        epochs, ops = block.seconds.epoch, block.seconds.ops.tolist()
        reached = self._blocks[-1].end if self._blocks else block.start
        for at, epoch in enumerate(epochs[: block.places(block.start, reached).stop]):
            ops[at] += self.ops.get(epoch, 0)
            self._given.pop(epoch, None)
            self._made.pop(epoch, None)
        self.ops.update(zip(epochs, ops, strict=True))
        self._file(block)

    def add_tally(self, tally: Tally) -> None:
        epoch = tally.epoch
        if earlier := self._given.get(epoch):
            self._given[epoch] = merge_tallies(earlier, tally)
        elif epoch not in self.ops:
            self._given[epoch] = tally
        self._made.pop(epoch, None)
        self._unpacked.setdefault(tally.origin, []).append(tally)
        self.ops[epoch] = self.ops.get(epoch, 0) + ops_of(tally)

    def rename(self, renaming: Renaming) -> None:
        self._pack()
        for place, each in enumerate(self._blocks):
            if each.block.origin == renaming.origin:
                self._blocks[place] = each._replace(block=each.block.renamed(renaming.shapes))
        self._made = {}
        self._given = {epoch: each for epoch, each in self._given.items() if not each.cells}

    def forget_before(self, epoch: int) -> None:
        for origin, tallies in self._unpacked.items():
            self._unpacked[origin] = [each for each in tallies if each.epoch >= epoch]
        for by_second in (self.ops, self._given, self._made):
            drop_before(by_second, epoch)
        del self._blocks[: bisect_right(self._blocks, epoch, key=_END)]

    def _places(self, epoch: int) -> Iterator[tuple[Block, int]]:
        for block in self.blocks_between(epoch, epoch + 1):
            if (at := block.place_of(epoch)) is not None:
                yield block, at

    def _pack(self) -> None:
        if self._unpacked:
            unpacked, self._unpacked = self._unpacked, {}
            for tallies in filter(None, unpacked.values()):
                self._file(block_of(tallies))

    def _file(self, block: Block) -> None:
        insort(self._blocks, _Filed(next(self._arrivals), block.start, block.end, block), key=_END)
