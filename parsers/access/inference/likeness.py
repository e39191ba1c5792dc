"""What a column's numbers look like, by themselves and beside another's."""

from collections.abc import Sequence
from statistics import median_low

from lagscope.parsers.access.declaration import Unit
from lagscope.parsers.access.inference.columns import Column
from lagscope.parsers.access.inference.units import seconds_per

LINES_TO_JUDGE = 5
_USUAL_S = 5
_MOST_HEADER_BYTES = 2000


def is_part(part: Column, whole: Column) -> bool:
    """It never exceeds the other, and is most of it on most lines.

    That includes the slowest line, unless the two are often equal, which is no chance.
    """
    pairs = _pairs(whole, part)
    if len(pairs) < LINES_TO_JUDGE or part.numbers == whole.numbers or spread(part) < 2:
        return False
    slowest, its_part = max(pairs)
    is_often_all = 4 * sum(ours == theirs > 0 for theirs, ours in pairs) > len(pairs)
    is_within = all(ours <= theirs for theirs, ours in pairs)
    return is_within and tracks(part, whole) and (2 * its_part >= slowest or is_often_all)


def tracks(part: Column, whole: Column) -> bool:
    """Whether it is between half and all of the other on most lines."""
    pairs = _pairs(whole, part)
    return 2 * sum(theirs <= 2 * ours <= 2 * theirs for theirs, ours in pairs) > len(pairs)


def is_coarser(coarse: Column, fine: Column) -> bool:
    """The same time, or a part of it, in a larger unit: Apache's %T or Tomcat's %F beside %D."""
    in_ms, in_s = (
        Column(["-" if each is None else str(int(each) // scale) for each in fine.numbers])
        for scale in (1000, 1_000_000)
    )
    is_same = any(fine.numbers) and coarse.numbers in (in_ms.numbers, in_s.numbers)
    return is_same or is_part(coarse, in_ms)


def _pairs(one: Column, other: Column) -> list[tuple[float, float]]:
    rows = zip(one.numbers, other.numbers, strict=True)
    return [(first, second) for first, second in rows if first is not None and second is not None]


def without_parts(timers: Sequence[Column]) -> list[Column]:
    """Such as the time to the first byte beside the whole request's, or one logged twice."""
    return [
        each
        for at, each in enumerate(timers)
        if not any(is_part(each, other) for other in timers)
        and not any(each.numbers == later.numbers for later in timers[at + 1 :])
    ]


def adds_headers(sent: Column, body: Column, least: int) -> bool:
    """Whether one is a size that is always a little larger than the other."""
    if spread(body) <= 2:
        return False
    rows = zip(sent.numbers, body.numbers, strict=True)
    extra = [(ours or 0) - (theirs or 0) for ours, theirs in rows]
    follows = 4 * (max(extra) - min(extra)) < body.sorted_numbers[-1] - body.sorted_numbers[0]
    return follows and min(extra) >= least and max(extra) < _MOST_HEADER_BYTES


def is_usual(column: Column, unit: Unit) -> bool:
    return typical(column) * seconds_per(unit) < _USUAL_S


def typical(column: Column) -> float:
    return median_low(column.sorted_numbers or [0])


def repeats(column: Column) -> bool:
    """A few large values over and over, such as process ids or the sizes of files."""
    few = min(len(column.present) / 2, 12) if len(column.present) >= LINES_TO_JUDGE else 0
    # A coarse clock gives a duration few values as well, but zero is one of them.
    return typical(column) >= 300 and len(set(column.present)) <= few and 0 not in column.numbers


def total(column: Column) -> float:
    return sum(column.sorted_numbers)


def spread(column: Column) -> float:
    numbers = column.sorted_numbers
    return (numbers[-1] + 1e-9) / (numbers[0] + 1e-9) if numbers else 1


def varies(column: Column) -> bool:
    """A port, a process id or a request's length stays within narrower bounds than a duration."""
    return len(column.present) < LINES_TO_JUDGE or spread(column) >= 2


def is_like_a_timer(column: Column) -> bool:
    """For few decimals. A compression ratio varies too, but seldom tenfold."""
    return column.is_complete and spread(column) >= 10


def has_lists(column: Column) -> bool:
    return any(" " in value for value in column.present)
