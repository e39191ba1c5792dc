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

    epochs: int = 0  # one for each operation
    etimes_ns: int = 0
    late: float = 0

    def add(self, block: Block) -> None:
        self.epochs += sum(map(mul, block.seconds.epoch, block.seconds.ops))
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
        self.checksum.late += sum(sum(each.columns.get("late", ())) for each in servers)
