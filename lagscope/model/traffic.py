"""One server's operations, kept as blocks of columns and read as a tally for each second."""

from collections.abc import Iterator, Mapping
from copy import copy
from itertools import chain, count
from math import ceil
from typing import Any

from lagscope.model.blocks import Block, block_of
from lagscope.model.operations import Origin, Renaming, Tally
from lagscope.model.tallies import merge_tallies, ops_of

_TALLIES_CACHED = 1000


def filled_seconds(by_second: Mapping[int, object], start: float, end: float) -> list[int]:
    """The keys from `start` up to `end`, in order, at a cost that a long gap does not raise."""
    keys = by_second.keys()
    if end - start > len(keys):
        return sorted([epoch for epoch in keys if start <= epoch < end])
    return list(filter(keys.__contains__, range(ceil(start), ceil(end))))


def drop_before(by_second: dict[int, Any], epoch: int) -> None:
    for old in [key for key in by_second if key < epoch]:
        del by_second[old]


class Tallies(Mapping[int, Tally]):
    """A tally costs a hundred times what its second does in a block, so it is made on demand."""

    def __init__(self) -> None:
        self.ops: dict[int, int] = {}
        self._blocks: dict[int, Block] = {}  # by number, in order of arrival
        self._numbers: dict[int, tuple[int, ...]] = {}  # of the blocks that have each second
        self._next_number = count()
        self._unpacked: dict[Origin, list[Tally]] = {}  # given as tallies, and in no block yet
        self._given: dict[int, Tally] = {}  # the seconds that came as tallies alone
        self._made: dict[int, Tally] = {}

    def __copy__(self) -> "Tallies":
        self._pack()
        twin = Tallies()
        for name in ("ops", "_blocks", "_numbers", "_given", "_made"):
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
        if epoch in self.ops:
            self._pack()
        for number in self._numbers[epoch]:
            block = self._blocks[number]
            part = block.tally(block.places(epoch, epoch + 1).start)
            tally = merge_tallies(tally, part) if tally else part
        assert tally
        if len(self._made) >= _TALLIES_CACHED:
            self._made = {}
        self._made[epoch] = tally
        return tally

    def blocks_between(self, start: float, end: float) -> list[Block]:
        """Those that have any of these seconds. They may have others too."""
        self._pack()
        numbers = set(map(self._numbers.__getitem__, filled_seconds(self._numbers, start, end)))
        return [self._blocks[each] for each in sorted(set(chain.from_iterable(numbers)))]

    def add_block(self, block: Block) -> None:
        self._pack()
        seconds = block.seconds
        ops = dict(zip(seconds.epoch, seconds.ops, strict=True))
        for epoch in self._index(block):
            ops[epoch] += self.ops[epoch]
            self._given.pop(epoch, None)
            self._made.pop(epoch, None)
        self.ops.update(ops)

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
        for number, block in self._blocks.items():
            if block.origin == renaming.origin:
                self._blocks[number] = block.renamed(renaming.shapes)
        self._made = {}
        self._given = {epoch: each for epoch, each in self._given.items() if not each.cells}

    def forget_before(self, epoch: int) -> None:
        for origin, tallies in self._unpacked.items():
            self._unpacked[origin] = [each for each in tallies if each.epoch >= epoch]
        for by_second in (self.ops, self._numbers, self._given, self._made):
            drop_before(by_second, epoch)
        self._blocks = {number: each for number, each in self._blocks.items() if each.end > epoch}

    def _pack(self) -> None:
        if self._unpacked:
            unpacked, self._unpacked = self._unpacked, {}
            for tallies in filter(None, unpacked.values()):
                self._index(block_of(tallies))

    def _index(self, block: Block) -> set[int]:
        """Returns the seconds that earlier blocks have too."""
        number = next(self._next_number)
        self._blocks[number] = block
        numbers: dict[int, tuple[int, ...]] = dict.fromkeys(block.seconds.epoch, (number,))
        shared = numbers.keys() & self._numbers.keys()
        self._numbers.update(numbers | {each: (*self._numbers[each], number) for each in shared})
        return shared
