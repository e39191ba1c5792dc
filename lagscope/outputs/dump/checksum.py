"""Tells whether a dump's raw lines give the same operations as the logs that they came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul

from lagscope.analysis.figures import Seconds
from lagscope.collector.sink import Sink
from lagscope.model.blocks import Block
from lagscope.model.observations import Observation


@dataclass
class Checksum:
    """Sums, so that it does not matter how the seconds were batched."""

    ops: int = 0
    epochs: int = 0
    errors: int = 0
    etimes_ns: int = 0
    late: float = 0

    def add(self, block: Block) -> None:
        seconds = block.seconds
        self.ops += sum(seconds.ops)
        self.epochs += sum(map(mul, seconds.epoch, seconds.ops))
        self.errors += sum(seconds.errors)
        self.etimes_ns += sum(block.cells.sum_ns)


class Replayed(Sink):
    wants_seconds = skips_blank_seconds = True

    def __init__(self) -> None:
        self.checksum = Checksum()

    def observed(self, observations: Sequence[Observation]) -> None:
        for seen in observations:
            if isinstance(seen, Block):
                self.checksum.add(seen)

    def settled(self, servers: Sequence[Seconds]) -> None:
        self.checksum.late += sum(each.total("late") or 0 for each in servers)
