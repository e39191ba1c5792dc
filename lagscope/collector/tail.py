"""Reads the end of a followed log, to learn what is usual before any new line comes."""

from math import floor

from lagscope.model.blocks import Block
from lagscope.model.inputs import Window
from lagscope.model.observations import Observation, Tally
from lagscope.model.tallies import ops_of
from lagscope.model.timeline import Timeline
from lagscope.sources.protocol import RawLog

# How far back each read reaches, so that a busy log is read for seconds and a quiet one for hours.
_REACHES_S = (2, 10, 40, 150, 600, 2400, 10_000, 40_000)
_ENOUGH_OPERATIONS = 20_000
_MOST_OPERATIONS = 200_000


def tail_of(log: RawLog, end: float) -> Timeline | None:
    """The whole seconds just before `end`. None if they have no operation."""
    reads: list[list[Observation]] = []
    total, until = 0, floor(end)
    for reach_s in _REACHES_S:
        window = Window(floor(end) - reach_s, until)
        read, ops = _read(log, window, _MOST_OPERATIONS - total)
        reads.append(read)
        total, until = total + ops, int(window.start)
        if total >= (_ENOUGH_OPERATIONS if reach_s >= 600 else _MOST_OPERATIONS):
            break
    timeline = Timeline(log.source.origin.server)
    for seen in (log.source, *(each for read in reversed(reads) for each in read)):
        timeline.add(seen)
    return timeline if timeline.ops else None


def _read(log: RawLog, window: Window, most_ops: int) -> tuple[list[Observation], int]:
    kept: list[Observation] = []
    ops = 0
    for seen in log.observations(window):
        if isinstance(seen, Tally) and window.holds(seen.epoch):
            ops += ops_of(seen)
            kept.append(seen)
        elif isinstance(seen, Block) and (block := seen.cut(*window)):
            ops += sum(block.seconds.ops)
            kept.append(block)
        elif not isinstance(seen, Tally | Block):
            kept.append(seen)
        if ops >= most_ops:
            break
    return kept, ops
